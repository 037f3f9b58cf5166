//! Why a StatefulSet's pod was deleted. Evidence is gathered as it arrives, and weighed a moment after the deletion.
//! docs/deletions.md describes the reasons.

mod case;
mod context;
mod controller;
mod member;
mod notes;
mod order;
mod rules;
mod set;

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

pub use order::Mark;

use super::{
    report::Applied,
    store::{Object, enter},
    streams::Origin,
    table::Table,
};
use crate::model::{
    self, Builtin, Confidence, DeletionReason, EventType, Identity, Key, Map, RawObject, Record, Set, Text, Time,
};

/// Long enough for other watches that run a second behind, and for the Event.
pub const DECISION_DELAY: Duration = Duration::from_secs(2);
/// How long former versions are kept, for decisions that are still open.
const HISTORY: Duration = Duration::from_secs(15);
/// Long enough to span a pod's usual grace period, and the start of the next pod.
const ASTIR_FOR: Duration = Duration::from_mins(1);
/// How long a deleted node or namespace is remembered. Pods outlive both.
const AFTERLIFE: Duration = Duration::from_mins(15);

#[derive(Default)]
pub struct Evidence {
    pub sets: Table<set::SetHistory>,
    pub members: Table<member::Member>,
    /// By name, as pods refer to them.
    pub nodes: Table<context::NodeHistory>,
    pub namespaces: Table<context::NamespaceState>,
    /// Events, by the namespace and name of the pod that they are about.
    pub notes: Table<Vec<notes::Note>>,
    members_of: Map<Key, BTreeSet<Key>>,
    order: order::Order,
    /// When a StatefulSet or one of its pods last changed.
    stirred_at: Time,
}

/// The kinds that cannot be read at present.
#[derive(Clone, Copy)]
pub struct Blindness {
    pub sets: bool,
    pub nodes: bool,
    pub namespaces: bool,
    pub events: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub reason: DeletionReason,
    confidence: Confidence,
    pub planned: bool,
    forced: Option<bool>,
    actor: Text,
    pub detail: Text,
    evidence: Vec<model::Evidence>,
    pub set: Text,
    node: Text,
}

impl Explanation {
    pub fn is_by_garbage_collector(&self) -> bool {
        self.reason == DeletionReason::OwnerDeleted
    }

    pub fn fill(self, record: Record) -> Record {
        let Self { reason, confidence, planned, forced, actor, detail, evidence, set, node } = self;
        let (reason, confidence, planned) = (reason.as_str().into(), Some(confidence), Some(planned));
        Record { reason, confidence, planned, forced, actor, detail, evidence, stateful_set: set, node, ..record }
    }
}

/// Whether an object is worth keeping even if it is not reported.
pub fn is_evidence(builtin: Option<Builtin>, raw: &RawObject) -> bool {
    match builtin {
        Some(Builtin::StatefulSet) => true,
        Some(Builtin::Pod) => owning_set(raw).is_some(),
        _ => false,
    }
}

/// The UID of the object's StatefulSet.
fn owning_set<'a>(raw: &'a RawObject) -> Option<&'a str> {
    let owner = raw.metadata.owners().next().filter(|owner| owner.kind().builtin() == Some(Builtin::StatefulSet))?;
    Some(&owner.uid)
}

/// Drops the versions that no open decision can need: all but the last of those older than `HISTORY`.
fn prune<T>(versions: &mut Vec<T>, now: Time, time: impl Fn(&T) -> Time) {
    const MAX_VERSIONS: usize = 128;
    drop_past(versions, MAX_VERSIONS, |version| now.since(time(version)) > HISTORY);
}

/// Keeps at most `limit` versions. The last of the past ones stays, as it held when the next one came.
fn drop_past<T>(versions: &mut Vec<T>, limit: usize, is_past: impl Fn(&T) -> bool) {
    let past = versions.iter().take_while(|version| is_past(version)).count();
    versions.drain(..past.saturating_sub(1).max(versions.len().saturating_sub(limit)));
}

impl Evidence {
    pub fn resume(&mut self) {
        for (uid, member) in self.members.iter() {
            enter(&mut self.members_of, &member.set.uid, uid, true);
        }
    }

    /// Takes note of the kinds that surround a pod.
    pub fn observe_context(
        &mut self,
        builtin: Option<Builtin>,
        event: EventType,
        raw: &RawObject,
        mark: Mark,
    ) -> serde_json::Result<()> {
        let Some(builtin) = builtin else { return Ok(()) };
        self.order.observe(builtin, mark);
        match builtin {
            Builtin::Node => self.observe_node(event, raw, context::NodeState::read(raw)?, mark),
            Builtin::Namespace => self.observe_namespace(event, raw, mark),
            Builtin::Event if event != EventType::Deleted => self.observe_event(raw, mark),
            Builtin::ControllerRevision => self.observe_revision(event, raw),
            _ => {}
        }
        Ok(())
    }

    /// Takes note of StatefulSets and their pods.
    pub fn observe_workload(
        &mut self,
        object: &Object,
        event: EventType,
        raw: &RawObject,
        applied: Option<&Applied>,
        mark: Mark,
        origin: Origin,
    ) {
        match object.builtin() {
            Some(Builtin::StatefulSet) => self.observe_set(object, event, raw, applied, mark),
            Some(Builtin::Pod) => self.observe_pod(object, event, raw, mark, origin),
            _ => return,
        }
        if !mark.is_listed && (self.is_member(&object.id.uid) || self.sets.contains(&object.id.uid)) {
            self.stirred_at = mark.time;
        }
    }

    pub fn is_astir(&self, now: Time) -> bool {
        now.since(self.stirred_at) <= ASTIR_FOR
    }

    pub fn observe_vanished(&mut self, object: &Object, mark: Mark) {
        self.sets.get_mut(&object.id.uid).into_iter().for_each(|set| set.vanish(mark));
        self.members.get_mut(&object.id.uid).into_iter().for_each(|member| member.vanish(object, mark));
    }

    /// After a gap: the nodes or namespaces that a list did not hold are gone.
    pub fn note_unlisted(&mut self, builtin: Option<Builtin>, listed: &Set<Key>, now: Time) {
        let mark = Mark::new(now, "", true);
        match builtin {
            Some(Builtin::Node) => {
                for name in self.nodes.keys_where(|_, node| !listed.contains(&node.uid)) {
                    self.nodes.get_mut(&name).map(|node| node.deleted.get_or_insert(mark));
                }
            }
            Some(Builtin::Namespace) => {
                for name in self.namespaces.keys_where(|_, namespace| !listed.contains(&namespace.uid)) {
                    self.namespaces.get_mut(&name).into_iter().for_each(|namespace| namespace.end(mark));
                }
            }
            _ => {}
        }
    }

    pub fn is_member(&self, uid: &str) -> bool {
        self.members.contains(uid)
    }

    pub fn forget(&mut self, uid: &Key) {
        self.sets.remove(uid);
        if let Some(member) = self.members.remove(uid) {
            enter(&mut self.members_of, &member.set.uid, uid, false);
        }
    }

    pub fn sweep(&mut self, now: Time) {
        let is_past = |mark: Option<Mark>, span| mark.is_some_and(|mark| now.since(mark.time) > span);
        self.members
            .keys_where(|_, member| member.is_decided && is_past(member.gone(), HISTORY))
            .iter()
            .for_each(|uid| self.forget(uid));
        self.sets.remove_where(|uid, set| is_past(set.gone, HISTORY) && !self.members_of.contains_key(uid));
        self.nodes.remove_where(|_, node| is_past(node.deleted, AFTERLIFE));
        self.namespaces.remove_where(|_, namespace| is_past(namespace.gone, AFTERLIFE));
        self.notes.remove_where(|_, notes| notes.last().is_none_or(|note| now.since(note.mark.time) > notes::LIFETIME));
    }

    /// The first rule that applies gives the reason.
    pub fn explain(&mut self, pod: &Identity, blindness: Blindness) -> Option<Explanation> {
        self.members.get_mut(&pod.uid)?.is_decided = true;
        let case = case::Case::new(self, pod, blindness)?;
        rules::RULES.iter().find_map(|rule| rule(&case)).map(|explanation| case.complete(explanation))
    }
}
