//! `status` and `apply` records.

use std::{borrow::Cow, time::Duration};

use compact_str::format_compact;

use super::{
    Engine,
    diff::Difference,
    ids, lost, managers,
    standing::Limits,
    store::Object,
    streams::Origin,
    timers::Timer,
    tree::Node,
    trigger::Stimulus,
    verdict::{self, NO_STATUS, State, Verdict},
};
use crate::model::{
    Change, Condition, EventType, Key, Level, Metadata, Metric, ObjectRef, RawObject, Record, RecordType, Status, Text, Time,
    clip,
};

const MAX_CHANGES: usize = 100;
const MAX_CONDITIONS: usize = 64;
const MAX_MESSAGE: usize = 1024;

#[derive(Clone, Default)]
pub struct Applied {
    pub changes: Vec<Change>,
    pub truncated: usize,
    pub manager: Text,
    pub subresource: Text,
}

#[derive(Default)]
pub struct StatusChange {
    pub changes: Vec<Change>,
    truncated: usize,
    lost: Vec<Change>,
    /// Which containers restarted, and why.
    restarts: String,
}

fn bounded(differences: &[Difference]) -> (Vec<Change>, usize) {
    (differences.iter().take(MAX_CHANGES).map(Difference::change).collect(), differences.len().saturating_sub(MAX_CHANGES))
}

impl Applied {
    pub fn new(differences: &[Difference], metadata: &Metadata, previous_write: Time) -> Self {
        let (changes, truncated) = bounded(differences);
        let writer = managers::writer(metadata, differences, previous_write);
        let (manager, subresource) =
            writer.map(|entry| (clip(&entry.manager, 128), clip(&entry.subresource, 128))).unwrap_or_default();
        Self { changes, truncated, manager, subresource }
    }
}

impl StatusChange {
    pub fn new(differences: &[Difference], mut lost: Vec<Change>, restarts: String) -> Self {
        let (changes, truncated) = bounded(differences);
        lost.truncate(MAX_CHANGES);
        Self { changes, truncated, lost, restarts }
    }
}

/// Why an object's status is being worked out again.
pub enum Cause {
    Event(Origin, StatusChange),
    Clock,
    /// One of its pods began or ceased to block it. The text tells this occasion from all others.
    Pod(Origin, Text),
}

/// The conditions as a record shows them, and how many were left out.
pub fn conditions(status: Node) -> (Vec<Condition>, usize) {
    let mut all = verdict::Condition::all(status);
    let shown = all.by_ref().take(MAX_CONDITIONS).map(|found| Condition {
        r#type: clip(found.r#type, 256),
        status: found.status().into(),
        reason: clip(found.reason, 256),
        message: clip(found.message, MAX_MESSAGE),
    });
    (shown.collect(), all.count())
}

pub fn level(status: Status) -> Level {
    if status.is_bad() { Level::Warn } else { Level::Info }
}

impl Engine {
    /// The fields that all records about an object share. `role` tells it from the others of the same revision.
    pub(super) fn record(&self, object: &Object, r#type: RecordType, role: &str, origin: Origin) -> Record {
        let chain = self.store.chain(object);
        let (trace_id, span_id) = self.rollouts.ids(&object.id.uid).unzip();
        // After an etcd restore, revisions are handed out a second time.
        let occasion = if origin == Origin::Inferred { format_compact!("{}", self.now.0) } else { Text::default() };
        Record {
            timestamp: self.now,
            id: ids::record(&[&object.id.uid, &object.revision, role, &occasion]),
            r#type,
            owner: Some(ObjectRef::from(&**chain.last().unwrap_or(&object.id))),
            parent: chain.first().filter(|_| chain.len() > 1).map(|parent| ObjectRef::from(&**parent)),
            labels: object.labels.iter().cloned().collect(),
            revision: object.revision.clone(),
            generation: object.generation,
            initial: origin == Origin::Initial,
            inferred: origin == Origin::Inferred,
            trace_id,
            span_id,
            ..Record::about(&object.id)
        }
    }

    pub(super) fn report_event(&mut self, uid: &Key, event: EventType, mut changes: Vec<Change>) {
        let Some(object) = self.store.get(uid).filter(|object| object.reported) else { return };
        let detail =
            if changes.is_empty() && event == EventType::Modified { "only metadata or the order of keys changed" } else { "" };
        let truncated = changes.len().saturating_sub(MAX_CHANGES);
        changes.truncate(MAX_CHANGES);
        let reason = format!("{event:?}").to_uppercase().into();
        let record = self.record(object, RecordType::Watch, "watch", Origin::Watched);
        self.emit(Record {
            level: Level::Debug,
            message: "Watch event".into(),
            reason,
            detail: detail.into(),
            changes,
            truncated,
            ..record
        });
    }

    pub(super) fn report_creation(&mut self, uid: &Key, raw: &RawObject, origin: Origin) {
        let Some(object) = self.store.get_mut(uid) else { return };
        object.standing.generation_at = self.now;
        let creator =
            raw.metadata.managed_fields.iter().filter(|entry| entry.subresource.is_empty()).min_by_key(|entry| &entry.time);
        let manager = creator.map(|entry| clip(&entry.manager, 128)).unwrap_or_default();
        self.stimulate(uid, Stimulus::CREATED, &Applied { manager: manager.clone(), ..Applied::default() });
        self.join_created(uid);
        // What an owner creates is told by its first status record.
        if let Some(object) = self.store.get(uid).filter(|object| object.reported && object.owners.is_empty()) {
            self.emit(Record { message: "Created".into(), manager, ..self.record(object, RecordType::Apply, "apply", origin) });
        }
    }

    /// A generation can change with no visible difference, if the config ignores the path.
    pub(super) fn report_apply(&mut self, uid: &Key, applied: Option<Applied>, is_new_generation: bool, origin: Origin) {
        applied.iter().for_each(|applied| self.stimulate(uid, Stimulus::APPLIED, applied));
        if applied.as_ref().is_some_and(|applied| self.fold(uid, &applied.changes, true)) {
            return;
        }
        self.join_applied(uid, is_new_generation);
        if let Some((object, applied)) = self.store.get(uid).filter(|object| object.reported).zip(applied) {
            let Applied { changes, truncated, manager, subresource } = applied;
            let record = self.record(object, RecordType::Apply, "apply", origin);
            self.emit(Record { message: "Desired state changed".into(), changes, truncated, manager, subresource, ..record });
        }
    }

    /// The object's own verdict, unless something that it cannot see knows better.
    pub(super) fn verdict_in_context<'a>(&'a self, object: &'a Object) -> Cow<'a, Verdict> {
        let own = &object.verdict;
        if let Some(stuck) = object.ending.as_ref().and_then(|ending| ending.stuck.as_ref()).filter(|_| !own.is_fault()) {
            return Cow::Owned(Verdict::new(State::Timeout, "StuckTerminating", "metadata.deletionTimestamp").detail(stuck));
        }
        // A crashing pod is ready between crashes, and then its owner looks well too.
        let can_be_blocked = match own.state {
            State::Successful => object.standing.status == Status::Failed,
            State::Pending => object.ending.is_none() && own.reason != verdict::UNOBSERVED,
            State::Timeout => true,
            State::Skipped | State::Error | State::Failed => false,
        };
        let Some((pod, is_current)) = can_be_blocked.then(|| self.store.blocker(object)).flatten() else {
            return Cow::Borrowed(own);
        };
        // A new generation may be the very fix for that pod, so it gets some time.
        let is_final = is_current && pod.standing.since >= object.standing.generation_at;
        let (state, reason) = match own.state {
            // It has raised its alarm already.
            State::Timeout => (State::Timeout, &own.reason),
            _ => (if is_final { State::Failed } else { State::Error }, &pod.standing.reason),
        };
        let cause = if pod.verdict.is_fault() { &pod.verdict.detail } else { &pod.standing.reason };
        Cow::Owned(Verdict::new(state, reason, &own.field).detail(format!("blocked by pod {}: {cause}", pod.id.name)))
    }

    fn limits(&self, object: &Object) -> Limits {
        let defaults = Default::default();
        let rules = self.streams.profile(&object.id.kind).map_or(&defaults, |profile| &profile.rules);
        // Some kinds declare a status that nothing ever writes. A Timeout proves that this one has had one, before a restart.
        let never_has_status = object.verdict.reason == NO_STATUS
            && rules.timeout.is_none()
            && !self.streams.has_had_status(&object.id.kind)
            && object.standing.status != Status::Timeout;
        Limits { timeout: if never_has_status { Duration::MAX } else { rules.timeout() }, fail_after: rules.fail_after() }
    }

    pub(super) fn resume_object(&mut self, uid: &Key) {
        self.count_object(uid, 1.);
        self.resume_ending(uid);
        let Some(object) = self.store.get(uid).filter(|object| !object.gone) else { return };
        if !object.status.root().is_empty() && object.builtin().is_none() {
            self.streams.note_status(&object.id.kind);
        }
        if !matches!(object.standing.status, Status::Successful | Status::Skipped) {
            self.timers.set(Timer::Standing, uid, Some(self.now));
        }
    }

    /// Works out the object's status and reports whatever is new about it.
    pub(super) fn restate(&mut self, uid: &Key, cause: Cause) {
        let Some(object) = self.store.get(uid).filter(|object| !object.gone) else { return };
        let (previous, previous_since) = (object.standing.status, object.standing.since);
        let verdict = self.verdict_in_context(object);
        let mut standing = object.standing.clone();
        let outcome = standing.advance(&verdict, self.limits(object), self.now);
        let (status, field) = (standing.status, verdict.field.clone());
        let (is_transition, is_new_reason) = (status != previous, standing.reason != object.standing.reason);
        let (id, reported) = (object.id.clone(), object.reported);
        let is_changed = standing != object.standing;
        self.timers.set(Timer::Standing, uid, outcome.review_at);

        let (origin, change, role, is_by_pod) = match cause {
            Cause::Event(origin, change) => (origin, change, Text::const_new("status"), false),
            Cause::Clock => (Origin::Watched, StatusChange::default(), format_compact!("clock {status}"), false),
            Cause::Pod(origin, occasion) => (origin, StatusChange::default(), occasion, true),
        };
        let is_initial = origin == Origin::Initial;
        if is_transition {
            self.count_object(uid, -1.);
        }
        if is_changed && let Some(object) = self.store.get_mut(uid) {
            object.standing = standing.clone();
        }
        if is_transition {
            self.count_object(uid, 1.);
        }
        if is_transition && reported && !is_initial {
            let (group, kind) = (id.kind.group.as_str(), id.kind.name.as_str());
            self.metrics.add(
                Metric::Transitions,
                &[group, kind, &id.namespace, previous.as_str(), status.as_str(), &standing.reason],
                1.,
                self.now,
            );
            self.observe_duration(&id, previous, previous_since);
        }
        if is_transition || is_new_reason {
            self.attend(uid, is_transition && status == Status::Failed && !is_initial);
            if !is_initial {
                self.join_status(uid, is_transition, &role, &outcome.detail);
            }
        }

        let has_news = is_transition || !change.changes.is_empty() || (is_by_pod && is_new_reason);
        if has_news && !self.fold(uid, &change.changes, !is_transition && change.lost.is_empty()) {
            let record =
                Record { previous: (!is_initial).then_some(previous), detail: outcome.detail, field, ..Record::default() };
            self.report_status(uid, origin, &role, change, record);
        }
        self.review_rollout_of(uid);
        if self.store.review_blocking(uid) {
            self.restate_owners(uid, origin, status);
        }
    }

    pub(super) fn observe_duration(&mut self, id: &crate::model::Identity, status: Status, since: Time) {
        if status != Status::None {
            let seconds = self.now.since(since).as_secs_f64();
            self.metrics.add(Metric::StatusDuration, &[&id.kind.group, &id.kind.name, status.as_str()], seconds, self.now);
        }
    }

    pub(super) fn restate_owners(&mut self, uid: &Key, origin: Origin, status: Status) {
        let Some(pod) = self.store.get(uid) else { return };
        let occasion = format_compact!("{uid} {} {status}", pod.revision);
        for owner in self.store.chain(pod).iter().filter(|owner| owner.kind.builtin().is_some_and(|kind| kind.keeps_pods())) {
            self.restate(&owner.uid, Cause::Pod(origin, occasion.clone()));
        }
    }

    /// `judged` holds `previous`, `detail` and `field`.
    fn report_status(&mut self, uid: &Key, origin: Origin, role: &str, change: StatusChange, judged: Record) {
        let is_initial = origin == Origin::Initial;
        let trigger = if is_initial { None } else { self.take_trigger(uid, judged.previous) };
        let Some(object) = self.store.get(uid).filter(|object| object.reported) else { return };
        let status = object.standing.status;
        let expected =
            self.streams.profile(&object.id.kind).filter(|_| status == Status::Successful).map(|profile| &profile.rules.expect);
        let missing = expected.map(|expected| lost::missing(expected, object.status.root())).unwrap_or_default();
        if is_initial && status == Status::Successful && missing.is_empty() {
            return;
        }
        let (conditions, conditions_left_out) = conditions(object.status.root());
        let detail = match (change.restarts.as_str(), judged.detail) {
            ("", detail) => detail,
            (restarts, detail) if detail.is_empty() => restarts.into(),
            (restarts, detail) => format_compact!("{restarts}; {detail}"),
        };
        let record = Record {
            level: level(status),
            message: "Status updated".into(),
            observed_generation: object.observed_generation(),
            previous: judged.previous,
            status: Some(status),
            reason: object.standing.reason.clone(),
            detail,
            field: judged.field,
            truncated: change.truncated + conditions_left_out,
            changes: change.changes,
            lost: change.lost,
            conditions,
            missing,
            trigger,
            ..self.record(object, RecordType::Status, role, origin)
        };
        let id = object.id.clone();
        if !record.lost.is_empty() {
            self.metrics.add(
                Metric::LostFields,
                &[&id.kind.group, &id.kind.name, &id.namespace],
                record.lost.len() as f64,
                self.now,
            );
        }
        if !record.lost.is_empty() || !record.missing.is_empty() {
            self.flag_object(Metric::LastLostFields, &id);
        }
        self.emit(record);
    }
}
