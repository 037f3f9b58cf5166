//! Groups the changes under one top owner into a rollout, which is one trace and ends in a summary.

mod join;
mod roster;
mod spans;

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use self::roster::Roster;
use super::{Engine, ids, report::level, table::Table, timers::Timer};
use crate::model::{Action, Identity, Key, Map, Metric, ObjectRef, Record, SpanId, Status, Tally, Text, Time, TraceId, hex};

/// How long a rollout in which all is settled stays open for watches that lag.
const LINGER: Duration = Duration::from_secs(2);
/// How long after its top owner succeeded a rollout waits for the rest, such as old pods that are still stopping.
const STRAGGLERS: Duration = Duration::from_mins(1);
const AFTER_FAILURE: Duration = Duration::from_secs(3);
const MAX_LENGTH: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollout {
    root: Arc<Identity>,
    trace: TraceId,
    /// The revision that opened it.
    revision: Text,
    action: Action,
    started: Time,
    last_change: Time,
    /// The trace that this one goes on from.
    continues: Option<TraceId>,
    /// Of the participants that have left, by action. Empty until one has.
    tallies: Vec<Tally>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Participant {
    id: Arc<Identity>,
    root: Key,
    parent: Option<Key>,
    joined: Time,
    /// None for an owner that only holds the tree together.
    state: Option<State>,
    applied: bool,
    /// It is gone and counted, and stays only as the parent of others' spans.
    has_left: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    status: Status,
    reason: Text,
    detail: Text,
    since: Time,
    /// Tells it from the object's other states.
    occasion: Text,
}

#[derive(Default)]
pub struct Rollouts {
    /// By the UID of the top owner.
    pub open: Table<Rollout>,
    /// An object takes part in one rollout at a time.
    pub participants: Table<Participant>,
    rosters: Map<Key, Roster>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    Due,
    Superseded,
    InputEnded,
}

impl Rollouts {
    pub fn ids(&self, uid: &str) -> Option<(TraceId, SpanId)> {
        let trace = self.open.get(&self.participants.get(uid)?.root)?.trace;
        Some((trace, ids::span(trace, &[uid])))
    }

    /// When the rollout that the object takes part in began.
    pub fn start(&self, uid: &str) -> Option<Time> {
        Some(self.open.get(&self.participants.get(uid)?.root)?.started)
    }

    fn root_state(&self, root: &str) -> Option<&State> {
        self.participants.get(root)?.state.as_ref()
    }
}

impl Engine {
    pub(super) fn resume_rollouts(&mut self) {
        for uid in self.rollouts.participants.keys_where(|_, _| true) {
            self.enlist(&uid);
        }
        self.rollouts.open.keys_where(|_, _| true).iter().for_each(|root| self.schedule_closing(root));
    }

    /// Keeps the roster in step with a participant.
    fn enlist(&mut self, uid: &Key) {
        let Some(participant) = self.rollouts.participants.get(uid) else { return };
        let is_ending =
            self.store.get(uid).and_then(|object| object.ending.as_ref()).is_some_and(|ending| ending.stuck.is_none());
        let is_unsettled =
            !participant.has_left && participant.state.as_ref().is_some_and(|state| state.status == Status::Pending || is_ending);
        self.rollouts.rosters.entry(participant.root.clone()).or_default().enter(&participant.root, uid, is_unsettled);
    }

    fn open_rollout(&mut self, root: &Arc<Identity>, seed: &[&str], revision: &Text, continues: Option<TraceId>) {
        let is_deletion = self.store.get(&root.uid).is_some_and(|root| root.ending.is_some());
        let rollout = Rollout {
            root: root.clone(),
            trace: TraceId(ids::hash(&[&[&*root.uid], seed].concat())),
            revision: revision.clone(),
            action: if is_deletion { Action::Delete } else { Action::Wait },
            started: self.now,
            last_change: self.now,
            continues,
            tallies: Default::default(),
        };
        self.emit(Record::phase(rollout.action, Status::Started, self.about_rollout(&rollout, "started")));
        self.rollouts.open.insert(root.uid.clone(), rollout);
    }

    fn about_rollout(&self, rollout: &Rollout, role: &str) -> Record {
        let root = self.store.get(&rollout.root.uid);
        Record {
            timestamp: self.now,
            id: ids::record(&[hex(rollout.trace.0, &mut [0; 32]), role]),
            owner: Some(ObjectRef::from(&*rollout.root)),
            labels: root.iter().flat_map(|root| root.labels.iter().cloned()).collect(),
            revision: root.map(|root| root.revision.clone()).unwrap_or_default(),
            trace_id: Some(rollout.trace),
            span_id: Some(ids::span(rollout.trace, &[&rollout.root.uid])),
            ..Record::about(&rollout.root)
        }
    }

    /// Call this once the records of a change are out, since it may end the rollout that they belong to.
    pub(super) fn review_rollout_of(&mut self, uid: &Key) {
        if let Some(root) = self.rollouts.participants.get(uid).map(|participant| participant.root.clone()) {
            self.schedule_closing(&root);
        }
    }

    fn schedule_closing(&mut self, root: &Key) {
        let Some((rollout, roster)) = self.rollouts.open.get(root).zip(self.rollouts.rosters.get(root)) else { return };
        let state = self.rollouts.root_state(root).filter(|_| !roster.is_root_unsettled);
        let is_alone = roster.has_only_root() && !self.store.has_children(root);
        let is_gone = self.store.get(root).is_none_or(|object| object.gone);
        let due = match state {
            // Nothing else is to come. A rollout that has only just begun may yet see its controller react.
            Some(state) if is_alone && (state.since > rollout.started || is_gone) => self.now,
            _ if roster.is_settled() => rollout.last_change + LINGER,
            Some(state) => state.since + if state.status.is_bad() { AFTER_FAILURE } else { STRAGGLERS },
            None => Time::MAX,
        };
        self.timers.set(Timer::Rollout, root, Some(due.min(rollout.started + MAX_LENGTH)));
    }

    pub(super) fn close_rollout(&mut self, root: &Key, closing: Closing) {
        self.timers.set(Timer::Rollout, root, None);
        let Some(mut rollout) = self.rollouts.open.remove(root) else { return };
        let roster = self.rollouts.rosters.remove(root).unwrap_or_default();
        let root_status = self.rollouts.root_state(root).map(|state| state.status);
        let is_cut_short = roster.is_root_unsettled || (root_status.is_none() && !roster.is_settled());
        let is_superseded = closing == Closing::Superseded && is_cut_short;
        let end = if roster.is_settled() { rollout.last_change } else { self.now };

        let mut unsettled = Vec::new();
        let mut root_participant = None;
        for (uid, is_unsettled) in roster.into_members(root) {
            let Some(participant) = self.rollouts.participants.remove(&uid) else { continue };
            let status =
                if is_unsettled && is_superseded { Some(Status::Skipped) } else { is_unsettled.then_some(Status::Pending) };
            if !participant.has_left {
                self.tally(&mut rollout, &participant, status);
            }
            self.finish_spans(&rollout, &participant, end);
            if is_unsettled {
                unsettled.push(participant.clone());
            }
            if uid == *root {
                root_participant = Some(participant);
            }
        }
        let result = match root_status {
            _ if is_superseded => Status::Skipped,
            _ if is_cut_short => Status::Pending,
            Some(status) => status,
            None => rollout.tallies.iter().filter_map(Tally::worst).max().unwrap_or(Status::Successful),
        };
        self.report_end(&rollout, root_participant.as_ref(), result, end);

        // What is still under way goes on in the next rollout.
        if closing == Closing::Superseded || (closing == Closing::Due && is_cut_short) {
            let revision = self.store.get(root).map_or(rollout.revision.clone(), |object| object.revision.clone());
            let continues = (closing == Closing::Due).then_some(rollout.trace);
            let seed = continues.map_or_else(|| revision.to_string(), |trace| trace.to_string());
            self.open_rollout(&rollout.root, &[&seed, "next"], &revision, continues);
            self.add_participant(&rollout.root, root, None);
            unsettled.into_iter().for_each(|participant| self.carry_over(participant));
            self.schedule_closing(root);
        }
    }

    /// `unsettled` is the status to count it under if it is not done.
    fn tally(&self, rollout: &mut Rollout, participant: &Participant, unsettled: Option<Status>) {
        rollout.tallies.resize(Action::ALL.len(), Tally::default());
        let mut add = |action: Action, status| rollout.tallies[action as usize].add(status);
        if participant.applied {
            add(Action::Apply, Status::Successful);
        }
        let Some(state) = &participant.state else { return };
        let ending = self.store.get(&participant.id.uid).and_then(|object| object.ending.as_ref());
        add(ending.map_or(Action::Wait, |ending| ending.action()), unsettled.unwrap_or(state.status));
    }

    fn report_end(&mut self, rollout: &Rollout, root: Option<&Participant>, result: Status, end: Time) {
        let state = root.and_then(|root| root.state.as_ref());
        let (reason, detail) =
            state.filter(|_| result.is_bad()).map(|state| (state.reason.clone(), state.detail.clone())).unwrap_or_default();
        self.root_span(rollout, result, &reason, &detail, end);
        let kind = &rollout.root.kind;
        self.metrics.add(
            Metric::RolloutDuration,
            &[&kind.group, &kind.name, result.as_str()],
            end.since(rollout.started).as_secs_f64(),
            self.now,
        );
        self.emit(Record {
            level: level(result),
            result: Some(result),
            reason,
            detail,
            since: Some(rollout.started),
            until: Some(end),
            ..Record::phase(rollout.action, Status::Finished, self.about_rollout(rollout, "finished"))
        });
        for (action, tally) in Action::ALL.iter().zip(&rollout.tallies).filter(|(_, tally)| tally.total() > 0) {
            self.emit(tally.summary(*action, self.about_rollout(rollout, action.as_str())));
        }
    }
}
