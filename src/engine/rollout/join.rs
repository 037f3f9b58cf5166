//! How objects come to take part in a rollout, and leave it.

use std::{sync::Arc, time::Duration};

use compact_str::format_compact;

use super::{Closing, Engine, Participant, State, Timer};
use crate::model::{Identity, Key, Status, Text, Time};

/// How long a new object waits for an owner that its watch has not delivered yet.
const OWNER_WAIT: Duration = Duration::from_secs(2);

impl Engine {
    pub(in crate::engine) fn join_created(&mut self, uid: &Key) {
        let Some(object) = self.store.get(uid) else { return };
        let top = self.store.top(object);
        if self.store.get(&top.uid).is_none() && self.streams.may_deliver(&top.kind) {
            return self.timers.set(Timer::Owner, uid, Some(self.now + OWNER_WAIT));
        }
        if self.join(uid, Some("created")) {
            self.mark_applied(uid);
        }
        // These were seen before their owner.
        let mut early: Vec<Key> = self.store.children(uid).cloned().collect();
        while let Some(child) = early.pop() {
            if self.timers.is_set(Timer::Owner, &child) {
                self.timers.set(Timer::Owner, &child, None);
                self.place(&child);
                early.extend(self.store.children(&child).cloned());
            }
        }
    }

    /// Lets an object that waited for its owner join, in the state that it has reached meanwhile.
    pub(in crate::engine) fn place(&mut self, uid: &Key) {
        if self.join(uid, Some("created")) {
            self.mark_applied(uid);
            let detail = self.store.get(uid).map(|object| object.verdict.detail.clone()).unwrap_or_default();
            self.join_status(uid, true, "placed", &detail);
            self.review_rollout_of(uid);
        }
    }

    pub(in crate::engine) fn join_applied(&mut self, uid: &Key, is_new_generation: bool) {
        // A rollout that one of its objects opened, whose watch ran ahead, is this one.
        let has_taken_part = self
            .rollouts
            .participants
            .get(uid)
            .is_some_and(|found| found.root == *uid && (found.applied || found.state.is_some()));
        if is_new_generation && has_taken_part {
            self.close_rollout(uid, Closing::Superseded);
        }
        if self.join(uid, is_new_generation.then_some("generation")) {
            self.mark_applied(uid);
            if is_new_generation {
                let detail = self.store.get(uid).map(|object| object.verdict.detail.clone()).unwrap_or_default();
                self.enter_state(uid, "generation", &detail, Some(Status::Successful));
            }
        }
    }

    pub(in crate::engine) fn join_status(&mut self, uid: &Key, is_transition: bool, role: &str, detail: &Text) {
        if self.join(uid, is_transition.then_some(role)) {
            let status =
                |engine: &Self| engine.rollouts.participants.get(uid).and_then(|found| Some(found.state.as_ref()?.status));
            let before = status(self);
            self.enter_state(uid, role, detail, None);
            if is_transition && status(self) != before {
                self.failure_span(uid);
            }
        }
    }

    pub(in crate::engine) fn join_ending(&mut self, uid: &Key) {
        if self.rollouts.open.contains(uid) {
            self.close_rollout(uid, Closing::Superseded);
        }
        if self.join(uid, Some("ending")) {
            self.set_state(uid, Status::Pending, "Terminating".into(), Text::default(), "ending");
        }
    }

    /// The object is gone, or no longer watched.
    pub(in crate::engine) fn leave_rollout(&mut self, uid: &Key) {
        let Some(root) = self.rollouts.participants.get(uid).filter(|found| !found.has_left).map(|found| found.root.clone())
        else {
            return;
        };
        let is_deleted = self.store.get(uid).is_some_and(|object| object.gone);
        let (status, reason) = if is_deleted { (Status::Successful, "Deleted") } else { (Status::Skipped, "NoLongerWatched") };
        self.set_state(uid, status, reason.into(), Text::default(), "left");
        let Some(roster) = self.rollouts.rosters.get_mut(&root) else { return };
        roster.enter(&root, uid, false);
        // An owner's span stays open for its objects'. The others go now, so that a long rollout holds only what exists.
        let can_go = is_deleted && root != *uid && !self.store.has_children(uid);
        if let Some(mut rollout) = self.rollouts.open.get(&root).cloned()
            && let Some(mut participant) = self.rollouts.participants.get(uid).cloned()
        {
            self.tally(&mut rollout, &participant, None);
            self.deletion_span(&rollout, &participant, self.now);
            participant.has_left = true;
            if can_go {
                self.finish_spans(&rollout, &participant, self.moment_of(uid));
                self.rollouts.participants.remove(uid);
                self.rollouts.rosters.get_mut(&root).into_iter().for_each(|roster| roster.remove(uid));
            } else {
                self.rollouts.participants.insert(uid.clone(), participant);
            }
            self.rollouts.open.insert(root.clone(), rollout);
        }
        self.schedule_closing(&root);
    }

    /// Makes the object and its owners take part in their rollout. If there is none, a `cause` opens one.
    fn join(&mut self, uid: &Key, cause: Option<&str>) -> bool {
        // One that comes back has been counted, and its spans have been sent.
        if let Some(participant) = self.rollouts.participants.get(uid) {
            return !participant.has_left;
        }
        let Some(object) = self.store.get(uid).filter(|_| !self.timers.is_set(Timer::Owner, uid)) else { return false };
        let mut line = self.store.chain(object);
        line.reverse();
        line.push(object.id.clone());
        // An owner that was adopted in mid-rollout stays in the rollout that it began in.
        let anchor = line.iter().rposition(|id| self.rollouts.participants.contains(&id.uid));
        if anchor.is_none() {
            let Some(cause) = cause.filter(|_| object.is_told_of()) else { return false };
            let revision = object.revision.clone();
            self.open_rollout(&line[0], &[uid, &revision, cause], &revision, None);
            self.add_participant(&line[0], &line[0].uid, None);
        }
        let line = &line[anchor.unwrap_or_default()..];
        let Some(root) = self.rollouts.participants.get(&line[0].uid).map(|participant| participant.root.clone()) else {
            return false;
        };
        line.windows(2).for_each(|pair| self.add_participant(&pair[1], &root, Some(pair[0].uid.clone())));
        true
    }

    pub(super) fn add_participant(&mut self, id: &Arc<Identity>, root: &Key, parent: Option<Key>) {
        let participant = Participant {
            id: id.clone(),
            root: root.clone(),
            parent,
            joined: self.now,
            state: None,
            applied: false,
            has_left: false,
        };
        self.rollouts.participants.insert(id.uid.clone(), participant);
        self.enlist(&id.uid);
    }

    pub(super) fn carry_over(&mut self, participant: Participant) {
        let uid = &participant.id.uid;
        if let Some(state) = participant.state.filter(|_| self.join(uid, None)) {
            self.set_state(uid, state.status, state.reason, state.detail, "carried over");
        }
    }

    fn mark_applied(&mut self, uid: &Key) {
        self.rollouts.participants.get_mut(uid).into_iter().for_each(|participant| participant.applied = true);
    }

    /// Takes the object's standing as its state; with `only`, just if the standing is that and stays so.
    fn enter_state(&mut self, uid: &Key, role: &str, detail: &Text, only: Option<Status>) {
        let Some(object) = self.store.get(uid) else { return };
        let (status, reason) = (object.standing.status, object.standing.reason.clone());
        if only.is_none_or(|only| only == status && only == object.verdict.status()) {
            self.set_state(uid, status, reason, detail.clone(), role);
        }
    }

    /// Now, unless the object went a moment ago and has only been waiting for its reason.
    fn moment_of(&self, uid: &Key) -> Time {
        self.store.get(uid).and_then(|object| object.ending.as_ref()?.ended_at()).unwrap_or(self.now)
    }

    fn set_state(&mut self, uid: &Key, status: Status, reason: Text, detail: Text, role: &str) {
        let Some(participant) = self.rollouts.participants.get(uid) else { return };
        let is_same = participant.state.as_ref().is_some_and(|state| state.status == status && state.reason == reason);
        let (root, now) = (participant.root.clone(), self.moment_of(uid));
        if !is_same {
            self.state_span(uid, now);
            let occasion = format_compact!("{} {role}", self.store.get(uid).map_or("", |object| &object.revision));
            let state = State { status, reason, detail, since: now, occasion };
            self.rollouts.participants.get_mut(uid).into_iter().for_each(|participant| participant.state = Some(state.clone()));
        }
        self.rollouts.open.get_mut(&root).into_iter().for_each(|rollout| rollout.last_change = rollout.last_change.max(now));
        self.enlist(uid);
    }
}
