//! `delete` records: a deletion begins, may get stuck, and ends.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Engine,
    deletion::{Blindness, DECISION_DELAY, Explanation, Mark},
    ids,
    report::{Applied, Cause, level},
    store::Object,
    streams::Origin,
    timers::Timer,
    trigger::Stimulus,
    verdict::{Condition, pod},
};
use crate::model::{
    Action, Builtin, Key, Kind, Metadata, Metric, Record, RecordType, Status, Text, Time, human_duration, join_some,
};

/// What a kubelet may need, beyond a pod's grace period, to kill it and clean up.
const POD_MARGIN: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub began: Moment,
    ended: Option<Moment>,
    overdue_at: Time,
    finalizers: Vec<Text>,
    /// Its owner was gone or going, so that the garbage collector removes it.
    is_pruned: bool,
    is_of_a_reported_set: bool,
    /// Its records are held back until the reason is decided, so that all of them carry it.
    pub awaits_reason: bool,
    pub explanation: Option<Explanation>,
    /// What holds it, once it is overdue.
    pub stuck: Option<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    pub time: Time,
    revision: Text,
    origin: Origin,
}

impl Ending {
    pub fn ended_at(&self) -> Option<Time> {
        self.ended.as_ref().map(|moment| moment.time)
    }

    pub fn action(&self) -> Action {
        if self.explanation.as_ref().map_or(self.is_pruned, Explanation::is_by_garbage_collector) {
            Action::Prune
        } else {
            Action::Delete
        }
    }
}

impl Object {
    /// Whoever watches a StatefulSet is told why its pods go.
    pub fn is_told_of(&self) -> bool {
        self.reported || self.ending.as_ref().is_some_and(|ending| ending.is_of_a_reported_set)
    }
}

impl Engine {
    /// `metadata` is None for an object that was found missing.
    pub(super) fn begin_ending(&mut self, uid: &Key, metadata: Option<&Metadata>, origin: Origin) {
        let Some(object) = self.store.get(uid) else { return };
        let is_going = |owner: &Object| owner.gone || owner.ending.is_some();
        let ending = Ending {
            began: Moment { time: self.now, revision: object.revision.clone(), origin },
            ended: None,
            overdue_at: Time::MAX,
            finalizers: Vec::new(),
            is_pruned: !object.owners.is_empty()
                && object.owners.iter().all(|owner| self.store.get(&owner.uid).is_some_and(is_going)),
            is_of_a_reported_set: object
                .stateful_set()
                .is_some_and(|set| self.store.get(&set.uid).is_some_and(|set| set.reported)),
            awaits_reason: self.evidence.is_member(uid),
            explanation: None,
            stuck: None,
        };
        let awaits_reason = ending.awaits_reason;
        self.store.get_mut(uid).into_iter().for_each(|object| object.ending = Some(Box::new(ending.clone())));
        metadata.inspect(|metadata| self.follow_ending(uid, metadata));
        if origin != Origin::Initial {
            self.stimulate(uid, Stimulus::DELETED, &Applied::default());
            self.join_ending(uid);
        }
        if awaits_reason {
            self.timers.set(Timer::Reason, uid, Some(self.now + DECISION_DELAY));
        } else if metadata.is_some_and(Metadata::is_deleting) {
            self.report_deletion(uid, Status::Pending);
        }
    }

    /// A later delete can shorten the grace period, and finalizers drop off.
    pub(super) fn follow_ending(&mut self, uid: &Key, metadata: &Metadata) {
        let Some(object) = self.store.get(uid) else { return };
        let timeout = self.streams.profile(&object.id.kind).map(|profile| profile.rules.timeout()).unwrap_or(Duration::MAX);
        let allowance = if object.builtin() == Some(Builtin::Pod) { POD_MARGIN } else { timeout };
        let grace = Duration::from_secs(metadata.deletion_grace_period_seconds.unwrap_or_default().max(0).unsigned_abs());
        let now = self.now;
        let Some(ending) = self.store.get_mut(uid).and_then(|object| object.ending.as_mut()) else { return };
        // Our own clock is safe from skew, but it can only time what we saw begin.
        let stated = Time::parse(&metadata.deletion_timestamp).filter(|_| ending.began.origin != Origin::Watched);
        ending.overdue_at =
            ending.overdue_at.min(stated.unwrap_or(now + grace) + allowance).max(ending.began.time + DECISION_DELAY);
        ending.finalizers = metadata.finalizers.iter().take(16).map(|name| crate::model::clip(name, 256)).collect();
        self.resume_stuck_timer(uid);
    }

    fn resume_stuck_timer(&mut self, uid: &Key) {
        let ending = self.store.get(uid).and_then(|object| object.ending.as_ref());
        let overdue_at = ending.filter(|ending| ending.stuck.is_none() && ending.ended.is_none()).map(|ending| ending.overdue_at);
        self.timers.set(Timer::Stuck, uid, overdue_at);
    }

    pub(super) fn resume_ending(&mut self, uid: &Key) {
        if let Some(awaits_reason) =
            self.store.get(uid).and_then(|object| object.ending.as_ref()).map(|ending| ending.awaits_reason)
        {
            self.timers.set(Timer::Reason, uid, awaits_reason.then_some(self.now + DECISION_DELAY));
            self.resume_stuck_timer(uid);
        }
    }

    /// The object is missing from a list.
    pub(super) fn vanish(&mut self, uid: &Key) {
        let Some(object) = self.store.get(uid) else { return };
        self.evidence.observe_vanished(object, Mark::new(self.now, "", true));
        if object.ending.is_none() {
            self.begin_ending(uid, None, Origin::Inferred);
        }
        self.end(uid, Origin::Inferred);
    }

    pub(super) fn end(&mut self, uid: &Key, origin: Origin) {
        self.count_object(uid, -1.);
        self.timers.set(Timer::Churn, uid, None);
        self.summarise_churn(uid);
        let now = self.now;
        self.store.set_desired(uid, Default::default());
        let Some(object) = self.store.get_mut(uid) else { return };
        let moment = Moment { time: now, revision: object.revision.clone(), origin };
        let Some(ending) = object.ending.as_mut() else { return };
        (object.gone, ending.ended) = (true, Some(moment));
        object.status = Default::default();
        let (awaits_reason, id, standing) = (ending.awaits_reason, object.id.clone(), object.standing.clone());
        if object.reported {
            self.observe_duration(&id, standing.status, standing.since);
        }
        [Timer::Standing, Timer::Stuck, Timer::Owner].into_iter().for_each(|timer| self.timers.set(timer, uid, None));
        self.stimulate(uid, Stimulus::DELETED, &Applied::default());
        self.attend(uid, false);
        if self.store.review_blocking(uid) {
            self.restate_owners(uid, origin, Status::None);
        }
        if !awaits_reason {
            self.conclude(uid);
        }
    }

    fn conclude(&mut self, uid: &Key) {
        self.report_deletion(uid, Status::Successful);
        self.leave_rollout(uid);
        if !self.store.has_children(uid) {
            self.triggers.forget(uid);
        }
        self.store.release(uid);
    }

    pub(super) fn explain_deletion(&mut self, uid: &Key) {
        let Some(object) = self.store.get(uid) else { return };
        let is_blind_to = |builtin: Builtin, api_version| {
            let is_open = self.streams.is_open(&Kind::new(api_version, &format!("{builtin:?}")), &object.id.namespace);
            !is_open || self.config.without_evidence.contains(&builtin)
        };
        let blindness = Blindness {
            sets: is_blind_to(Builtin::StatefulSet, "apps/v1"),
            nodes: is_blind_to(Builtin::Node, "v1"),
            namespaces: is_blind_to(Builtin::Namespace, "v1"),
            events: is_blind_to(Builtin::Event, "v1"),
        };
        let explanation = self.evidence.explain(&object.id, blindness);
        let (namespace, is_reported) = (object.id.namespace.clone(), object.is_told_of());
        let Some(ending) =
            self.store.get_mut(uid).and_then(|object| object.ending.as_mut()).filter(|ending| ending.awaits_reason)
        else {
            return;
        };
        (ending.awaits_reason, ending.explanation) = (false, explanation.clone());
        let (origin, ended) = (ending.began.origin, ending.ended.clone());
        let was_found_missing = origin == Origin::Inferred && ended.as_ref().is_some_and(|ended| ended.time == ending.began.time);
        if let Some(Explanation { set, reason, planned, .. }) = explanation.filter(|_| is_reported && origin != Origin::Initial) {
            self.metrics.add(Metric::PodDeletions, &[&namespace, &set, reason.as_str(), &planned.to_string()], 1., self.now);
            if !planned {
                self.flag(Metric::LastUnplannedDeletion, &[&namespace, &set, reason.as_str()], uid);
            }
        }
        if !was_found_missing {
            self.report_deletion(uid, Status::Pending);
        }
        if ended.is_some() {
            self.conclude(uid);
        }
    }

    pub(super) fn report_stuck(&mut self, uid: &Key) {
        self.explain_deletion(uid);
        let Some((object, ending)) = self.store.get(uid).and_then(|object| Some((object, object.ending.as_ref()?))) else {
            return;
        };
        let node = object.desired.root().at("spec.nodeName").text();
        let mut holders = Vec::new();
        if object.builtin() == Some(Builtin::Pod) && !node.is_empty() && !pod::is_terminal(object.status.root()) {
            holders.push(self.evidence.describe_silent_node(node));
        }
        if !ending.finalizers.is_empty() {
            holders.push(format!("held by finalizer {}", join_some(&ending.finalizers, 8)));
        }
        if object.builtin() == Some(Builtin::Namespace) {
            let remaining = Condition::all(object.status.root()).filter(|condition| condition.holds == Some(true));
            holders.extend(remaining.map(|condition| condition.message.to_owned()));
        }
        let holders = if holders.is_empty() { "nothing visible holds it".into() } else { holders.join("; ") };
        let stuck = format!("still terminating after {}: {holders}", human_duration(self.now.since(ending.began.time)));
        let ending = self.store.get_mut(uid).and_then(|object| object.ending.as_mut());
        ending.into_iter().for_each(|ending| ending.stuck = Some(crate::model::clip(&stuck, 2048)));
        self.report_deletion(uid, Status::Timeout);
        self.restate(uid, Cause::Clock);
    }

    fn report_deletion(&mut self, uid: &Key, status: Status) {
        let Some(object) = self.store.get(uid).filter(|object| object.is_told_of()) else { return };
        let Some(ending) = &object.ending else { return };
        let overdue = Moment { time: self.now, ..ending.began.clone() };
        let (moment, message) = match status {
            Status::Pending => (&ending.began, "Deletion began"),
            Status::Timeout => (&overdue, "Deletion is stuck"),
            _ => (ending.ended.as_ref().unwrap_or(&overdue), "Deleted"),
        };
        let mut record = Record {
            timestamp: moment.time,
            id: ids::record(&[uid, &moment.revision, "delete", status.as_str()]),
            level: level(status),
            message: message.into(),
            revision: moment.revision.clone(),
            action: Some(ending.action()),
            status: Some(status),
            ..self.record(object, RecordType::Delete, "", moment.origin)
        };
        if let Some(explanation) = ending.explanation.clone() {
            record = explanation.fill(record);
        }
        if let Some(stuck) = ending.stuck.as_ref().filter(|_| status == Status::Timeout) {
            record.detail = if record.detail.is_empty() {
                stuck.clone()
            } else {
                format!("{stuck}. Deleted because: {}", record.detail).into()
            };
        }
        self.emit(record);
    }
}
