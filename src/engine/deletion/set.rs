//! The recent past of one StatefulSet: its specs, who changed them, and what its controller had seen.

use serde::{Deserialize, Serialize};

use super::{Evidence, HISTORY, Mark, drop_past, owning_set, prune};
use crate::{
    engine::{report::Applied, store::Object, tree::Node},
    model::{EventType, RawObject, Text, clip, join_some},
};

const MAX_EDITS: usize = 16;
const MAX_REVISIONS: usize = 32;
const MAX_SPECS: usize = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SetHistory {
    pub specs: Vec<Spec>,
    /// Each write of the status, and the generation that it reported on.
    pub syncs: Vec<(Mark, i64)>,
    pub edits: Vec<Edit>,
    revisions: Vec<Revision>,
    /// Since when its controller no longer touches its pods.
    pub deleting: Option<Mark>,
    /// Since when the garbage collector deletes its pods.
    pub collecting: Option<Mark>,
    pub gone: Option<Mark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub mark: Mark,
    pub generation: i64,
    pub ordinals: std::ops::Range<i64>,
    /// The lowest ordinal that a rolling update replaces.
    pub partition: i64,
    pub is_on_delete: bool,
    pub is_parallel: bool,
    /// Only an API server with that feature keeps the field.
    pub max_unavailable: Option<i64>,
    pub min_ready_seconds: u32,
    template: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub generation: i64,
    pub what: Edited,
    /// "kubectl-edit", "an HPA"; empty if `managedFields` does not tell.
    pub by: Text,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Edited {
    Ordinals { from: std::ops::Range<i64>, to: std::ops::Range<i64> },
    Partition { from: i64, to: i64 },
    Template { summary: Text, is_restart: bool, is_known: bool },
}

#[derive(Debug, Serialize, Deserialize)]
struct Revision {
    name: Text,
    template: Option<u64>,
    number: Option<i64>,
    /// Its number went up, which happens when an old template comes back.
    is_reused: bool,
}

impl Spec {
    fn read(spec: Node, generation: i64, mark: Mark) -> Self {
        let (start, replicas) = (spec.at("ordinals.start").count(), spec.get("replicas").int().unwrap_or(1));
        let rolling = spec.at("updateStrategy.rollingUpdate");
        let share = |text: &str| Some(text.strip_suffix('%')?.parse::<i64>().ok()?.saturating_mul(replicas) / 100);
        let max_unavailable = rolling.get("maxUnavailable");
        Self {
            mark,
            generation,
            ordinals: start..start.saturating_add(replicas),
            partition: start.saturating_add(rolling.get("partition").count()),
            is_on_delete: spec.at("updateStrategy.type").text() == "OnDelete",
            is_parallel: spec.get("podManagementPolicy").text() == "Parallel",
            max_unavailable: max_unavailable.int().or_else(|| share(max_unavailable.text())).map(|count| count.max(1)),
            min_ready_seconds: spec.get("minReadySeconds").count().try_into().unwrap_or_default(),
            template: siphasher::sip::SipHasher13::new().hash(spec.get("template").bytes()),
        }
    }
}

impl SetHistory {
    fn revision_mut(&mut self, name: &str) -> &mut Revision {
        let known = self.revisions.iter().position(|revision| revision.name == name).map(|index| self.revisions.remove(index));
        self.revisions.drain(..self.revisions.len().saturating_sub(MAX_REVISIONS));
        self.revisions.push_mut(known.unwrap_or(Revision {
            name: clip(name, 512),
            template: None,
            number: None,
            is_reused: false,
        }))
    }

    /// The revision that `spec` asks for, once its controller has named it.
    pub fn update_revision(&self, spec: &Spec) -> Option<&str> {
        self.revisions.iter().rfind(|revision| revision.template == Some(spec.template)).map(|revision| revision.name.as_str())
    }

    /// Whether a pod of `revision` is outdated under `spec`. None if that cannot be known.
    pub fn is_outdated(&self, spec: &Spec, revision: &str) -> Option<bool> {
        let is_of_another_template = || self.revisions.iter().any(|known| known.name == revision && known.template.is_some());
        self.update_revision(spec).map(|wanted| wanted != revision).or_else(|| is_of_another_template().then_some(true))
    }

    pub fn is_reused(&self, spec: &Spec) -> bool {
        self.revisions.iter().any(|revision| revision.is_reused && revision.template == Some(spec.template))
    }

    pub fn vanish(&mut self, mark: Mark) {
        // An orphaning deletion has released the pods by now.
        [&mut self.deleting, &mut self.collecting, &mut self.gone].into_iter().for_each(|since| *since = since.or(Some(mark)));
    }

    fn add_spec(&mut self, spec: Spec, applied: Option<&Applied>) {
        if let Some(last) = self.specs.last() {
            let mut edited = Vec::new();
            if last.ordinals != spec.ordinals {
                edited.push(Edited::Ordinals { from: last.ordinals.clone(), to: spec.ordinals.clone() });
            }
            let partitions = [last, &spec].map(|spec| spec.partition.saturating_sub(spec.ordinals.start));
            if partitions[0] != partitions[1] {
                edited.push(Edited::Partition { from: partitions[0], to: partitions[1] });
            }
            if last.template != spec.template {
                edited.push(template_edit(applied, self.update_revision(&spec).is_some()));
            }
            let by = match applied.map(|applied| (applied.manager.as_str(), applied.subresource.as_str())).unwrap_or_default() {
                ("kube-controller-manager", "scale") => "an HPA",
                (manager, _) => manager,
            };
            self.edits.extend(edited.into_iter().map(|what| Edit { generation: spec.generation, what, by: by.into() }));
            self.trim_edits();
        }
        self.specs.push(spec);
    }

    /// An HPA's many edits must not push out the one change of the template.
    fn trim_edits(&mut self) {
        while self.edits.len() > MAX_EDITS {
            let sort = |edit: &Edit| std::mem::discriminant(&edit.what);
            let has_successor =
                |index: &usize| self.edits[index + 1..].iter().any(|later| sort(later) == sort(&self.edits[*index]));
            self.edits.remove((0..self.edits.len()).find(has_successor).unwrap_or_default());
        }
    }
}

fn template_edit(applied: Option<&Applied>, is_known: bool) -> Edited {
    let changes = applied.iter().flat_map(|applied| &applied.changes).filter(|change| change.path.starts_with("spec.template."));
    let is_restart =
        changes.clone().count() > 0 && changes.clone().all(|change| change.path.contains("restartedAt") && change.to.is_some());
    // An item's name is in its path already.
    let described = changes.filter(|change| !change.path.ends_with("].name")).map(|change| {
        let path = change.path.trim_start_matches("spec.template.");
        let shown =
            |value: &Option<serde_json::Value>| value.as_ref()?.as_str().filter(|text| !text.starts_with('<')).map(str::to_owned);
        shown(&change.from).zip(shown(&change.to)).map_or(path.to_owned(), |(from, to)| format!("{path} {from} → {to}"))
    });
    Edited::Template { summary: clip(&join_some(described, 4), 1024), is_restart, is_known }
}

impl Evidence {
    pub(super) fn observe_set(
        &mut self,
        object: &Object,
        event: EventType,
        raw: &RawObject,
        applied: Option<&Applied>,
        mark: Mark,
    ) {
        let set = self.sets.get_or_insert(&object.id.uid, SetHistory::default);
        let spec = Spec::read(object.desired.root().get("spec"), object.generation.unwrap_or_default(), mark);
        let is_new_spec = set.specs.last().is_none_or(|last| *last != Spec { mark: last.mark, ..spec.clone() });
        if is_new_spec {
            set.add_spec(spec, applied);
        }
        let (observed, status) = (object.observed_generation().unwrap_or_default(), object.status.root());
        if (!is_new_spec && applied.is_none() && !raw.metadata.is_deleting() && event != EventType::Deleted)
            || set.syncs.is_empty()
        {
            set.syncs.push((mark, observed));
        }
        if let Some(template) = set.specs.iter().rfind(|spec| spec.generation == observed).map(|spec| spec.template)
            && let Some(name) = status.get("updateRevision").str()
        {
            set.revision_mut(name).template = Some(template);
        }
        prune(&mut set.syncs, mark.time, |sync| sync.0.time);
        // The controller may still be at work on the spec that it last reported on.
        let is_past = |spec: &Spec| spec.generation <= observed && mark.time.since(spec.mark.time) > HISTORY;
        drop_past(&mut set.specs, MAX_SPECS, is_past);

        if raw.metadata.is_deleting() {
            set.deleting.get_or_insert(mark);
            if raw.metadata.finalizers.iter().any(|name| name == "foregroundDeletion") {
                set.collecting.get_or_insert(mark);
            }
        }
        if event == EventType::Deleted {
            set.vanish(mark);
        }
    }

    pub(super) fn observe_revision(&mut self, event: EventType, raw: &RawObject) {
        if let Some(set) = owning_set(raw).filter(|_| event != EventType::Deleted).and_then(|uid| self.sets.get_mut(uid)) {
            let number = raw.parse("revision");
            let revision = set.revision_mut(&raw.metadata.name);
            revision.is_reused |= revision.number.is_some() && revision.number < number;
            revision.number = number;
        }
    }
}
