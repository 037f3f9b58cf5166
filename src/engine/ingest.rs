//! Takes in one version of an object: works out what changed, stores it, and sets off all that follows.

use std::{hash::Hasher, sync::Arc};

use compact_str::format_compact;

use super::{
    Engine, attention,
    deletion::{self, Mark},
    diff::{Differ, Difference, Part},
    lost, managers,
    privacy::{LAST_APPLIED, Policy},
    report::{Applied, Cause, StatusChange},
    standing::Standing,
    store::Object,
    streams::{Origin, Profile},
    timers::Timer,
    tree::{Packer, Tree},
    verdict::{self, Condition, View},
};
use crate::model::{Builtin, Change, EventType, Identity, Key, Kind, Metric, RawObject, Resource, Status, Stream, Time, clip};

const MAX_OWNERS: usize = 16;

/// What one version changed.
#[derive(Default)]
struct Delta {
    applied: Option<Applied>,
    status: StatusChange,
    is_new_generation: bool,
    /// Every difference, for `-v`.
    with_noise: Vec<Change>,
}

/// Objects from a file may have no UID.
fn uid_of(kind: &Kind, namespace: &str, name: &str, uid: &str) -> Key {
    if uid.is_empty() { format!("{kind}/{namespace}/{name}").into() } else { uid.into() }
}

impl Engine {
    pub(super) fn ingest(
        &mut self,
        stream: &Stream,
        profile: &Profile,
        event: EventType,
        raw: &RawObject,
    ) -> serde_json::Result<()> {
        let metadata = &raw.metadata;
        let known = self.store.get(&metadata.uid).map(|object| object.id.uid.clone());
        let uid = known.unwrap_or_else(|| uid_of(&stream.resource.kind, &metadata.namespace, &metadata.name, &metadata.uid));
        // An etcd restore can bring a deleted object back, and without UIDs a successor looks the same.
        if self.store.get(&uid).is_some_and(|object| object.gone) {
            self.timers.set(Timer::Reason, &uid, None);
            self.explain_deletion(&uid);
            self.evidence.forget(&uid);
            self.store.remove(&uid);
        }
        let stored = self.store.get(&uid);
        let origin = self.streams.origin(stream, event, raw, &uid, stored.is_some());
        let mark = Mark::new(self.now, &metadata.resource_version, event == EventType::Listed);
        let is_covered = self.config.covers(&metadata.namespace);
        if is_covered {
            self.evidence.observe_context(profile.builtin, event, raw, mark)?;
        }

        // Once its deletion has begun, an object is followed to the end even if it leaves a selector.
        let ending = stored.filter(|object| object.ending.is_some());
        let reported = stream.reported && (ending.is_some_and(|object| object.reported) || profile.rules.selects(raw));
        if !is_covered || !(reported || ending.is_some() || deletion::is_evidence(profile.builtin, raw)) {
            self.forget(&uid);
            return Ok(());
        }
        let is_new = stored.is_none();
        let (delta, former_status) = self.update(&uid, stream, profile, raw, reported)?;
        let Some(object) = self.store.get(&uid) else { return Ok(()) };
        self.evidence.observe_workload(object, event, raw, delta.applied.as_ref(), mark, origin);

        let starts_ending = (metadata.is_deleting() || event == EventType::Deleted) && object.ending.is_none();
        let is_news = is_new || starts_ending || delta.applied.is_some() || !delta.status.changes.is_empty();
        if origin == Origin::Inferred && is_news {
            self.streams.count_inferred(stream);
        }
        if self.options.verbose && event != EventType::Listed {
            self.report_event(&uid, event, delta.with_noise);
        }
        if is_new && origin != Origin::Initial {
            self.report_creation(&uid, raw, origin);
        }
        if delta.applied.is_some() || delta.is_new_generation {
            self.report_apply(&uid, delta.applied, delta.is_new_generation, origin);
        }
        if starts_ending {
            self.begin_ending(&uid, Some(metadata), origin);
        } else if metadata.is_deleting() {
            self.follow_ending(&uid, metadata);
        }
        self.count_conditions(&uid, &former_status, &delta.status);
        self.restate(&uid, Cause::Event(origin, delta.status));
        if event == EventType::Deleted {
            self.end(&uid, Origin::Watched);
        }
        Ok(())
    }

    /// Stores the version. Returns what it changed, and the status that it replaced.
    fn update(
        &mut self,
        uid: &Key,
        stream: &Stream,
        profile: &Profile,
        raw: &RawObject,
        reported: bool,
    ) -> serde_json::Result<(Delta, Tree)> {
        let metadata = &raw.metadata;
        let policy = Policy { key: &self.options.key, rules: &profile.rules, builtin: profile.builtin };
        let status = Packer::status(policy, raw)?;
        let desired_hash = self.desired_hash(profile, raw);
        let stored = self.store.get(uid);
        let is_same_desire = stored.is_some_and(|object| object.desired_hash == desired_hash);
        let desired = if is_same_desire { None } else { Some(Packer::desired(policy, raw)?) };
        let delta = stored.map(|object| self.compare(object, desired.as_ref(), &status, profile, raw)).unwrap_or_default();

        if stored.is_none() {
            let kind = self.store.shared_kind(&stream.resource.kind);
            self.store.insert(self.blank(uid, kind, raw, reported));
        }
        desired.into_iter().for_each(|desired| self.store.set_desired(uid, desired));
        self.update_owners(uid, raw);
        self.set_reported(uid, reported);
        if !status.root().is_empty() && profile.builtin.is_none() {
            self.streams.note_status(&stream.resource.kind);
        }
        let Some(object) = self.store.get_mut(uid) else { return Ok(Default::default()) };
        if object.id.kind.version != stream.resource.kind.version {
            Arc::make_mut(&mut object.id).kind = stream.resource.kind.clone().into();
        }
        if !is_same_desire {
            object.labels = self.config.copied_labels(metadata);
            (object.desired_hash, object.muted) = (desired_hash, attention::is_muted(metadata));
        }
        let was_behind = object.observed_generation() < object.generation;
        let former_status = std::mem::replace(&mut object.status, status);
        // Without a revision, as in a hand-written recording, the time keeps record ids apart.
        object.revision = if metadata.resource_version.is_empty() {
            format_compact!("t{}", self.now.0)
        } else {
            clip(&metadata.resource_version, 64)
        };
        (object.generation, object.last_write) = (metadata.generation, managers::last_write(metadata));
        if delta.is_new_generation {
            object.standing.new_generation(self.now);
            object.status_is_older = true;
        }
        if !delta.status.changes.is_empty() {
            object.status_is_older = false;
            // Kubernetes' own controllers can confirm a generation while they still show the former one's fault.
            if profile.builtin.is_none() {
                object.standing.trust_status();
            }
        }
        let has_seen_generation_change = object.standing.generation_at != Time::default();
        let view = View {
            spec: object.desired.root().get("spec"),
            status: object.status.root(),
            raw,
            has_status: stream.resource.has_status,
            status_is_newer: has_seen_generation_change && !object.status_is_older,
        };
        object.verdict = verdict::judge(profile.builtin, &profile.rules, view);

        let has_caught_up =
            was_behind && object.observed_generation().is_some() && object.observed_generation() >= object.generation;
        if has_caught_up && has_seen_generation_change && reported && object.ending.is_none() {
            let (kind, lag) = (&stream.resource.kind, self.now.since(object.standing.generation_at));
            self.metrics.add(Metric::GenerationLag, &[&kind.group, &kind.name], lag.as_secs_f64(), self.now);
        }
        Ok((delta, former_status))
    }

    fn desired_hash(&self, profile: &Profile, raw: &RawObject) -> u64 {
        let mut hasher = self.options.key.hasher();
        hasher.write_u64(profile.scope);
        let maps = [("labels", raw.metadata.labels), ("annotations", raw.metadata.annotations)];
        for (name, value) in maps.into_iter().chain(raw.fields.iter().map(|(name, value)| (name.as_str(), Some(*value)))) {
            hasher.write(name.as_bytes());
            hasher.write(value.map_or("", |value| value.0).as_bytes());
        }
        hasher.finish()
    }

    fn blank(&self, uid: &Key, kind: Arc<Kind>, raw: &RawObject, reported: bool) -> Box<Object> {
        let (namespace, name) = (clip(&raw.metadata.namespace, 512), clip(&raw.metadata.name, 512));
        Box::new(Object {
            id: Arc::new(Identity { kind, namespace, name, uid: uid.clone() }),
            owners: Box::default(),
            revision: Default::default(),
            generation: None,
            labels: Box::default(),
            muted: false,
            reported,
            gone: false,
            desired: Tree::default(),
            desired_hash: 0,
            status: Tree::default(),
            last_write: Time::default(),
            status_is_older: false,
            verdict: Default::default(),
            standing: Standing::new(self.now),
            ending: None,
            rate: Default::default(),
        })
    }

    fn update_owners(&mut self, uid: &Key, raw: &RawObject) {
        let references = raw.metadata.owners().take(MAX_OWNERS);
        let stored = self.store.get(uid).into_iter().flat_map(|object| &object.owners);
        if stored.map(|owner| &*owner.uid).eq(references.clone().map(|reference| reference.uid.as_str())) {
            return;
        }
        let owners = references.map(|reference| {
            self.store.identity(&reference.uid).cloned().unwrap_or_else(|| {
                let kind = reference.kind();
                let namespace = if Resource::guess(kind.clone()).namespaced { raw.metadata.namespace.as_str() } else { "" };
                let uid = uid_of(&kind, namespace, &reference.name, &reference.uid);
                Arc::new(Identity { kind: kind.into(), namespace: namespace.into(), name: clip(&reference.name, 512), uid })
            })
        });
        self.store.set_owners(uid, owners.collect());
    }

    fn compare(&self, object: &Object, desired: Option<&Tree>, status: &Tree, profile: &Profile, raw: &RawObject) -> Delta {
        let metadata = &raw.metadata;
        let mut with_noise = Vec::new();
        let mut diff = |part, from, to| {
            let mut differences =
                Differ::new(part, &self.options.key, &profile.rules.ignore, self.options.verbose).between(from, to);
            if self.options.verbose {
                with_noise.extend(differences.iter().map(Difference::change));
                differences.retain(|difference| difference.noise.is_none());
            }
            differences
        };
        let mut wishes = desired.map(|desired| diff(Part::Desired, object.desired.root(), desired.root())).unwrap_or_default();
        // It changes along with whatever kubectl applies.
        if wishes.len() > 1 {
            wishes.retain(|difference| difference.path.last_field() != LAST_APPLIED);
        }
        let applied = (!wishes.is_empty()).then(|| Applied::new(&wishes, metadata, object.last_write));

        let differences = diff(Part::Status, object.status.root(), status.root());
        // Kubernetes' own controllers write whole, typed statuses.
        let may_lose = profile.builtin.is_none() && !metadata.is_deleting() && !differences.is_empty();
        let mut lost = if may_lose { lost::lost(&differences) } else { Vec::new() };
        if !lost.is_empty() {
            let writer =
                managers::writer(metadata, &differences, object.last_write).or_else(|| managers::sole_status_writer(metadata));
            lost.iter_mut().for_each(|field| field.manager = writer.map(|entry| entry.manager.clone()).unwrap_or_default());
        }
        let has_restarted =
            profile.builtin == Some(Builtin::Pod) && differences.iter().any(|found| found.path.last_field() == "restartCount");
        let restarts =
            if has_restarted { self.evidence.describe_restarts(object, status.root(), self.now) } else { String::new() };
        let status = StatusChange::new(&differences, lost, restarts);

        // A deletion bumps the generation too, and nothing mends a Job or pod that is over.
        let has_generation_changed = metadata.generation != object.generation && object.generation.is_some();
        Delta {
            applied,
            status,
            is_new_generation: has_generation_changed
                && !metadata.is_deleting()
                && !(object.verdict.finished && profile.builtin.is_some()),
            with_noise,
        }
    }

    fn count_conditions(&mut self, uid: &Key, former: &Tree, change: &StatusChange) {
        let Some(object) = self.store.get(uid).filter(|object| object.reported && !change.changes.is_empty()) else { return };
        let before: crate::model::Map<_, _> =
            Condition::all(former.root()).map(|condition| (condition.r#type, condition.holds)).collect();
        for condition in
            Condition::all(object.status.root()).filter(|condition| before.get(condition.r#type) != Some(&condition.holds))
        {
            let labels = [&object.id.kind.group, &object.id.kind.name, condition.r#type, condition.status()];
            self.metrics.add(Metric::ConditionChanges, &labels, 1., self.now);
        }
    }

    fn set_reported(&mut self, uid: &Key, reported: bool) {
        if self.store.get(uid).is_some_and(|object| object.reported != reported) {
            self.count_object(uid, -1.);
            self.store.get_mut(uid).into_iter().for_each(|object| object.reported = reported);
            self.count_object(uid, 1.);
            self.attend(uid, false);
        }
    }

    pub(super) fn count_object(&mut self, uid: &Key, amount: f64) {
        if let Some(Object { id, standing, .. }) = self.store.get(uid).filter(|object| object.reported && !object.gone)
            && standing.status != Status::None
        {
            let labels = [&id.kind.group, &id.kind.name, &id.namespace, standing.status.as_str()];
            self.metrics.add(Metric::Objects, &labels, amount, self.now);
        }
    }

    /// Drops an object that still exists but is no longer ours to watch.
    pub(super) fn forget(&mut self, uid: &Key) {
        if self.store.get(uid).is_none() {
            return;
        }
        self.set_reported(uid, false);
        self.leave_rollout(uid);
        self.evidence.forget(uid);
        self.triggers.forget(uid);
        self.timers.set(Timer::Standing, uid, None);
        for owner in self.store.remove(uid).iter().flat_map(|object| &object.owners) {
            self.store.release(&owner.uid);
        }
    }
}
