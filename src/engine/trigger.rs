//! Names the likeliest cause of a status change, from the owner graph and the order of changes.

use std::{sync::Arc, time::Duration};

use super::{
    Engine,
    privacy::{Digest, HashKey},
    report::Applied,
    store::Object,
    tree::Node,
    verdict::vocabulary::words,
};
use crate::model::{Confidence, Identity, Key, Map, Relation, Status, Text, Time, Trigger};

/// A controller reacts to another object's change within moments, or not to that change.
const REACTION: Duration = Duration::from_secs(10);
/// Working through a change of desired state can take longer.
const WORK: Duration = Duration::from_mins(10);
/// A name such as `default` is in every namespace.
const MAX_NAMESAKES: usize = 16;
const MAX_PATHS: usize = 8;

/// A change that may set off others.
pub struct Stimulus {
    id: Arc<Identity>,
    sequence: u64,
    time: Time,
    change: &'static str,
    revision: Text,
    manager: Text,
    paths: Box<[Text]>,
}

impl Stimulus {
    pub const CREATED: &str = "created";
    pub const APPLIED: &str = "applied";
    pub const STATUS: &str = "status";
    pub const DELETED: &str = "deleted";
}

#[derive(Default)]
struct Activity {
    /// Its latest creation, change of desired state, or deletion.
    applied: Option<Arc<Stimulus>>,
    latest: Option<Arc<Stimulus>>,
    /// The latest change to something that it owns, and how many there were since its last status record.
    owned: Option<Arc<Stimulus>>,
    owned_count: usize,
    /// Stimuli up to this one came before its last status record.
    answered: u64,
}

#[derive(Default)]
pub struct Triggers {
    sequence: u64,
    activity: Map<Key, Activity>,
    /// Latest changes by the digest of the object's name, since that is all that is kept of a name in a spec.
    by_name: Map<Digest, Vec<Arc<Stimulus>>>,
}

impl Triggers {
    pub fn forget(&mut self, uid: &str) {
        self.activity.remove(uid);
    }

    pub fn sweep(&mut self, now: Time) {
        let is_within =
            |stimulus: &Option<Arc<Stimulus>>, span| stimulus.as_ref().is_some_and(|found| now.since(found.time) <= span);
        self.activity.retain(|_, found| {
            is_within(&found.applied, WORK) || is_within(&found.latest, REACTION) || is_within(&found.owned, REACTION)
        });
        self.by_name.retain(|_, stimuli| {
            stimuli.retain(|stimulus| now.since(stimulus.time) <= REACTION);
            !stimuli.is_empty()
        });
    }

    /// Recent changes to objects that `value`, a part of the spec under the key `holder`, refers to by name.
    fn referenced<'a>(&'a self, from: &Identity, key: &HashKey, holder: &str, value: Node, found: &mut Vec<&'a Arc<Stimulus>>) {
        value.items().filter(|item| item.is_map()).for_each(|item| self.referenced(from, key, holder, item, found));
        for (name, child) in value.fields() {
            if child.is_map() || child.items().next().is_some_and(Node::is_map) {
                self.referenced(from, key, name, child, found);
                continue;
            }
            let digests = child.items().chain([child]).filter_map(|node| node.digest().or_else(|| Some(key.digest(node.str()?))));
            let hint = if name == "name" { holder } else { name };
            for stimulus in digests.filter_map(|digest| self.by_name.get(&digest)).flatten() {
                let target = &stimulus.id;
                let is_in_reach =
                    target.namespace.is_empty() || target.namespace == from.namespace || value.get("namespace").exists();
                if is_in_reach
                    && target.uid != from.uid
                    && names_kind(hint, value.get("kind").str().filter(|_| name == "name"), &target.kind.name)
                {
                    found.push(stimulus);
                }
            }
        }
    }
}

/// Whether a field such as `secretName`, `configMapRef` or `dependsOn` can be a reference to an object of `kind`.
fn names_kind(field: &str, stated_kind: Option<&str>, kind: &str) -> bool {
    if let Some(stated) = stated_kind {
        return stated == kind;
    }
    let noun = words(kind).last().unwrap_or_default();
    let names_a_builtin =
        words(field).any(|word| matches!(word.as_str(), "secret" | "map" | "claim" | "node" | "account" | "field"));
    words(field).any(|word| {
        word.trim_end_matches('s') == noun.trim_end_matches('s')
            || (!names_a_builtin && matches!(word.as_str(), "ref" | "refs" | "depends" | "prerequisites"))
    })
}

impl Engine {
    pub(super) fn stimulate(&mut self, uid: &Key, change: &'static str, applied: &Applied) {
        let Some(object) = self.store.get(uid) else { return };
        let triggers = &mut self.triggers;
        triggers.sequence += 1;
        let stimulus = Arc::new(Stimulus {
            id: object.id.clone(),
            sequence: triggers.sequence,
            time: self.now,
            change,
            revision: object.revision.clone(),
            manager: applied.manager.clone(),
            paths: applied.changes.iter().take(MAX_PATHS).map(|change| change.path.clone()).collect(),
        });
        for owner in &object.owners {
            let activity = triggers.activity.entry(owner.uid.clone()).or_default();
            (activity.owned, activity.owned_count) = (Some(stimulus.clone()), activity.owned_count + 1);
        }
        // Specs do not refer to pods, which are most of what changes.
        if object.builtin() != Some(crate::model::Builtin::Pod) {
            let namesakes = triggers.by_name.entry(self.options.key.digest(&object.id.name)).or_default();
            namesakes.retain(|namesake| namesake.id.uid != *uid);
            namesakes.drain(..namesakes.len().saturating_sub(MAX_NAMESAKES));
            namesakes.reserve_exact(1);
            namesakes.push(stimulus.clone());
        }
        let activity = triggers.activity.entry(uid.clone()).or_default();
        if change != Stimulus::STATUS {
            activity.applied = Some(stimulus.clone());
        }
        activity.latest = Some(stimulus);
    }

    /// The trigger for a status record that is about to be made. The record becomes a stimulus in its turn.
    pub(super) fn take_trigger(&mut self, uid: &Key, previous: Option<Status>) -> Option<Trigger> {
        let trigger = self.trigger(self.store.get(uid)?, previous);
        self.stimulate(uid, Stimulus::STATUS, &Applied::default());
        let activity = self.triggers.activity.get_mut(uid)?;
        (activity.answered, activity.owned_count) = (self.triggers.sequence, 0);
        trigger
    }

    fn trigger(&self, object: &Object, previous: Option<Status>) -> Option<Trigger> {
        let (triggers, idle) = (&self.triggers, Activity::default());
        let activity = triggers.activity.get(&object.id.uid).unwrap_or(&idle);
        let is_fresh = |stimulus: &Stimulus, span| stimulus.sequence > activity.answered && self.now.since(stimulus.time) <= span;

        let mut others: Vec<(Relation, &Arc<Stimulus>)> =
            activity.owned.iter().map(|stimulus| (Relation::Owned, stimulus)).collect();
        for owner in &object.owners {
            let Some(theirs) = triggers.activity.get(&owner.uid) else { continue };
            // The status of a built-in owner only reflects what it owns.
            let stimulus = if owner.kind.builtin().is_some() { &theirs.applied } else { &theirs.latest };
            others.extend(stimulus.iter().map(|stimulus| (Relation::Owner, stimulus)));
        }
        let mut referenced = Vec::new();
        if !triggers.by_name.is_empty() {
            triggers.referenced(&object.id, &self.options.key, "spec", object.desired.root().get("spec"), &mut referenced);
        }
        for stimulus in referenced {
            if others.iter().all(|other| other.1.id.uid != stimulus.id.uid) {
                others.push((Relation::Referenced, stimulus));
            }
        }
        // An owner can take its time to get round to one of its many objects.
        let rollout_start =
            self.rollouts.start(&object.id.uid).filter(|_| object.ending.is_some() || previous == Some(Status::None));
        let is_rolling = |stimulus: &Stimulus| rollout_start.is_some_and(|start| start <= stimulus.time);
        others.retain(|(relation, stimulus)| {
            is_fresh(stimulus, if *relation == Relation::Owner && is_rolling(stimulus) { WORK } else { REACTION })
        });

        let own = activity.applied.as_ref().filter(|own| self.now.since(own.time) <= WORK).map(|own| (Relation::Own, own));
        let fresh_own = own.filter(|own| is_fresh(own.1, WORK));
        // That an object was created or deleted says less than who did it, where that was its owner.
        let by_owner = others
            .iter()
            .find(|other| other.0 == Relation::Owner)
            .filter(|_| fresh_own.is_some_and(|own| own.1.change != Stimulus::APPLIED));
        let latest_other = others.iter().max_by_key(|other| other.1.sequence);
        let (relation, stimulus) =
            (by_owner.copied().or(fresh_own).or(latest_other.copied())).or(own.filter(|_| previous == Some(Status::Pending)))?;

        let owned =
            if others.iter().any(|other| other.0 == Relation::Owned) { activity.owned_count.saturating_sub(1) } else { 0 };
        Some(Trigger {
            api_group: stimulus.id.kind.group.clone(),
            kind: stimulus.id.kind.name.clone(),
            name: stimulus.id.name.clone(),
            relation: Some(relation),
            change: stimulus.change.into(),
            revision: stimulus.revision.clone(),
            manager: stimulus.manager.clone(),
            paths: stimulus.paths.to_vec(),
            confidence: Some(Confidence::Likely),
            others: (others.len() + owned + usize::from(fresh_own.is_some())).saturating_sub(1),
        })
    }
}
