//! All the evidence on one deletion, and the questions that the rules ask of it.

use std::{cell::OnceCell, time::Duration};

use super::{
    Blindness, Evidence, Explanation, Mark,
    context::NodeState,
    controller::Intent,
    member::{Departure, Disruption, Member},
    notes::{Note, Topic},
    order::{SKEW, Sequence},
    set::SetHistory,
};
use crate::model::{self, Builtin, Confidence, DeletionReason, Identity, Time, clip};

/// Whoever sets `DisruptionTarget` deletes within moments. An older one is left from an attempt that failed.
const FRESH_DISRUPTION: Duration = Duration::from_secs(5);
/// The namespace controller waits five seconds before it begins.
const NAMESPACE_DELAY: Duration = Duration::from_secs(4);
/// A deletion that arrives this long after it was requested came in a burst, where times of arrival mean nothing.
const LATE: Duration = Duration::from_secs(4);

pub struct Case<'a> {
    pub evidence: &'a Evidence,
    pub pod: &'a Identity,
    pub member: &'a Member,
    pub departure: &'a Departure,
    pub set: Option<&'a SetHistory>,
    siblings: OnceCell<Vec<&'a Member>>,
    pub blindness: Blindness,
    pub intent: Option<Intent<'a>>,
}

impl<'a> Case<'a> {
    pub fn new(evidence: &'a Evidence, pod: &'a Identity, blindness: Blindness) -> Option<Self> {
        let member = evidence.members.get(&pod.uid)?;
        let (departure, set) = (member.departure.as_deref()?, evidence.sets.get(&member.set.uid));
        let case = Self { evidence, pod, member, departure, set, siblings: OnceCell::new(), blindness, intent: None };
        Some(Self { intent: case.find_intent(), ..case })
    }

    /// The set's pods, present and recent, this one included. A large set can lose all at once, and most cases need none.
    pub fn siblings(&self) -> &[&'a Member] {
        let (evidence, set) = (self.evidence, &self.member.set.uid);
        let members = || evidence.members_of.get(set).into_iter().flatten().filter_map(|uid| evidence.members.get(uid));
        self.siblings.get_or_init(|| members().collect())
    }

    /// Where a change to an object of `kind` stands relative to the deletion.
    pub fn sequence(&self, kind: Builtin, mark: Mark) -> Sequence {
        self.evidence.order.compare(kind, mark, self.departure.mark)
    }

    pub fn is_late(&self) -> bool {
        self.departure.requested_at.is_some_and(|requested| self.departure.mark.time.distance(requested) > LATE)
    }

    /// The API server sets the grace period to zero for a pod that runs nowhere.
    fn chosen_grace(&self) -> Option<i64> {
        self.departure
            .grace
            .filter(|_| self.departure.was_watched && !self.departure.node.is_empty() && !self.departure.is_terminal)
    }

    /// Controllers never choose a grace period.
    pub fn has_a_clients_grace(&self) -> bool {
        self.chosen_grace().is_some_and(|grace| grace != self.departure.default_grace)
    }

    pub fn is_forced(&self) -> bool {
        self.has_a_clients_grace() && self.chosen_grace() == Some(0)
    }

    /// The disruption that caused this deletion.
    pub fn disruption(&self) -> Option<&'a Disruption> {
        let departure = self.departure;
        let is_fresh = |disruption: &&Disruption| {
            let by_the_cluster = disruption
                .stated_time
                .zip(departure.requested_at)
                .is_some_and(|(set, deleted)| deleted.since(set) <= FRESH_DISRUPTION);
            // A second writer replaces the reason and keeps the time.
            let by_our_clock = !disruption.seen.is_listed
                && !self.is_late()
                && departure.mark.time.since(disruption.seen.time) <= FRESH_DISRUPTION;
            by_the_cluster || (by_our_clock && departure.was_watched)
        };
        departure.disruption.as_ref().filter(is_fresh)
    }

    /// Only the Eviction API passes on a grace period of its caller's.
    pub fn disrupted_by(&self, reason: &str) -> Option<&'a Disruption> {
        self.disruption()
            .filter(|disruption| disruption.reason == reason && (reason.starts_with("Eviction") || !self.has_a_clients_grace()))
    }

    /// Whether the deletion followed the mark so closely that nobody else is likely to have come between.
    pub fn follows_at_once(&self, disruption: &Disruption) -> bool {
        !disruption.seen.is_listed && self.departure.mark.time.since(disruption.seen.time) <= SKEW
    }

    /// The states that the pod's node may have been in, newest first, and whether the first is sure to be the one.
    pub fn node_states(&self) -> (Vec<&'a NodeState>, bool) {
        let versions = self
            .evidence
            .nodes
            .get(&self.departure.node)
            .filter(|_| !self.blindness.nodes)
            .map_or(&[][..], |node| &node.versions);
        let mut states = Vec::new();
        for (mark, state) in versions.iter().rev() {
            match self.sequence(Builtin::Node, *mark) {
                Sequence::After => {}
                Sequence::Unclear => states.push(state),
                Sequence::Before => {
                    let is_sure = states.is_empty();
                    states.push(state);
                    return (states, is_sure);
                }
            }
        }
        (states, false)
    }

    /// The states that the node was in during the last moments, newest first.
    pub fn recent_node_states(&self) -> Vec<&'a NodeState> {
        let versions = self.evidence.nodes.get(&self.departure.node).map_or(&[][..], |node| &node.versions);
        let until_then =
            versions.iter().filter(|version| self.sequence(Builtin::Node, version.0) != Sequence::After).collect::<Vec<_>>();
        let recent = until_then
            .iter()
            .rev()
            .take_while(|version| self.departure.mark.time.since(version.0.time) <= FRESH_DISRUPTION)
            .count();
        until_then.iter().rev().take(recent + 1).map(|version| &version.1).collect()
    }

    pub fn is_node_deleted(&self) -> bool {
        let deleted = self.evidence.nodes.get(&self.departure.node).and_then(|node| node.deleted);
        deleted.is_some_and(|mark| self.sequence(Builtin::Node, mark) != Sequence::After)
    }

    /// When the pod's namespace began to terminate, if that was long enough before the deletion to have caused it.
    pub fn namespace_deletion(&self) -> Option<Mark> {
        let is_too_soon = |stated: Option<Time>| {
            stated.zip(self.departure.requested_at).is_some_and(|(began, deleted)| deleted.since(began) < NAMESPACE_DELAY)
        };
        self.terminating_namespace().filter(|(_, stated)| !is_too_soon(*stated)).map(|(mark, _)| mark)
    }

    pub fn terminating_namespace(&self) -> Option<(Mark, Option<Time>)> {
        let namespace = self.evidence.namespaces.get(&self.pod.namespace)?;
        let born = self.member.stages.first()?.0;
        let former =
            namespace.former.filter(|former| self.evidence.order.compare(Builtin::Namespace, former.1, born) == Sequence::After);
        let is_earlier = |since: &(Mark, Option<Time>)| self.sequence(Builtin::Namespace, since.0) != Sequence::After;
        former.map(|former| former.0).filter(is_earlier).or(namespace.terminating.filter(is_earlier))
    }

    pub fn note(&self, topic: Topic) -> Option<&'a Note> {
        self.evidence.notes_on(self.pod, topic).next()
    }

    /// The controller's Event for this very deletion. It has only the name, which the next pod takes over within moments.
    pub fn controller_note(&self) -> Option<&'a Note> {
        self.note(Topic::DeletedByController)?;
        let namesakes = self.siblings().iter().filter(|other| other.ordinal == self.member.ordinal);
        let others: Vec<Mark> = namesakes
            .filter_map(|other| Some(other.departure.as_ref()?.mark))
            .filter(|mark| *mark != self.departure.mark)
            .collect();
        self.evidence.notes_on(self.pod, Topic::DeletedByController).find(|note| {
            let relative = |mark: &Mark| self.evidence.order.compare(Builtin::Event, note.mark, *mark);
            let is_anothers = others.iter().any(|other| {
                if *other > self.departure.mark {
                    relative(other) != Sequence::Before
                } else {
                    other.time.distance(note.mark.time) <= SKEW && relative(&self.departure.mark) == Sequence::Unclear
                }
            });
            relative(&self.departure.mark) != Sequence::Before
                && note.mark.time + 2 * SKEW >= self.departure.mark.time
                && !is_anothers
        })
    }

    /// Starts an explanation. It is Certain only if the deletion was seen as it happened.
    pub fn because(&self, reason: DeletionReason, is_certain: bool, detail: impl AsRef<str>) -> Explanation {
        Explanation {
            reason,
            confidence: if is_certain && self.departure.was_watched { Confidence::Certain } else { Confidence::Likely },
            planned: reason.is_planned(),
            forced: None,
            actor: Default::default(),
            detail: detail.as_ref().into(),
            evidence: Vec::new(),
            set: self.member.set.name.clone(),
            node: self.departure.node.clone(),
        }
    }

    /// Adds which evidence was out of reach, where it could have changed the answer.
    pub fn complete(&self, mut explanation: Explanation) -> Explanation {
        use DeletionReason::{DirectDelete, Evicted, NodeLost, NodeTaint, OwnerDeleted, PodTerminated, Preempted, Unknown};
        let (Blindness { sets, nodes, namespaces, events }, reason) = (self.blindness, explanation.reason);
        let missing = [
            (sets && matches!(reason, Unknown), "StatefulSets"),
            (nodes && matches!(reason, Evicted | NodeTaint | NodeLost | PodTerminated), "Nodes"),
            (namespaces && matches!(reason, DirectDelete | OwnerDeleted | Unknown), "Namespaces"),
            (events && matches!(reason, Evicted | Preempted | DirectDelete), "Events"),
        ];
        let missing: Vec<&str> = missing.into_iter().filter_map(|(is_missing, kind)| is_missing.then_some(kind)).collect();
        if !missing.is_empty() {
            explanation.detail.push_str(&format!(". kubewhy cannot read {}, which might tell more", missing.join(" or ")));
        }
        Explanation { detail: clip(&explanation.detail, 2048), ..explanation }
    }
}

impl Explanation {
    pub(super) fn citing(mut self, kind: &str, name: &str, field: &str, value: impl ToString) -> Self {
        self.evidence.push(model::Evidence {
            kind: kind.into(),
            name: name.into(),
            field: field.into(),
            value: clip(&value.to_string(), 1024),
        });
        self
    }

    pub(super) fn citing_note(self, note: Option<&Note>) -> Self {
        note.into_iter().fold(self, |explanation, note| explanation.citing("Event", &note.event, "message", &note.message))
    }

    pub(super) fn by(self, actor: &str) -> Self {
        Self { actor: actor.into(), ..self }
    }
}
