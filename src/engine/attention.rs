//! The series that alerts read. They carry an object's name, and so exist only while it needs attention or just did.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use compact_str::format_compact;

use super::{
    Engine,
    store::{Object, enter},
};
use crate::model::{Builtin, Identity, Key, Map, Metadata, Metric, Status, Text};

const KEPT_FOR: Duration = Duration::from_mins(15);
const MUTE_ANNOTATION: &str = "kubewhy/alerts";

#[derive(Default)]
pub struct Attention {
    /// The series and the top owner of each object that is Failed or Timeout.
    failing: Map<Key, (String, Key)>,
    failing_under: Map<Key, BTreeSet<Key>>,
    /// The series of each top owner that has failed lately.
    episodes: Map<Key, String>,
}

pub fn is_muted(metadata: &Metadata) -> bool {
    let says_no = |value: &str| ["false", "off", "no", "disabled"].iter().any(|no| value.trim().eq_ignore_ascii_case(no));
    metadata.annotations.is_some_and(|raw| raw.0.contains(MUTE_ANNOTATION))
        && metadata.annotations().get(MUTE_ANNOTATION).is_some_and(|value| says_no(value))
}

fn naming(id: &Identity) -> [&str; 4] {
    [&id.kind.group, &id.kind.name, &id.namespace, &id.name]
}

impl Engine {
    /// Brings the series up to date after an object's status changed or it went away.
    pub(super) fn attend(&mut self, uid: &Key, has_just_failed: bool) {
        let former_top = self.attention.failing.remove(uid).map(|(key, top)| {
            self.metrics.remove(Metric::FailingSince, &key);
            enter(&mut self.attention.failing_under, &top, uid, false);
            top
        });
        if let Some(object) =
            self.store.get(uid).filter(|object| object.reported && !object.gone && object.standing.status.is_bad())
        {
            let (id, standing, top) = (object.id.clone(), object.standing.clone(), self.store.top(object));
            // A finished run stays as it ended, beside newer ones. And a Job decides itself whether a failed pod matters.
            let is_past_run = object.verdict.finished && !object.owners.is_empty();
            let is_job_attempt = is_past_run && object.owners[0].kind.builtin() == Some(Builtin::Job);
            if has_just_failed && !is_job_attempt {
                self.raise_failure(uid, &top, &standing.reason);
            }
            if !is_past_run {
                let rest = [standing.status.as_str(), &standing.reason, &top.kind.name, &top.name];
                let key = self.metrics.key(Metric::FailingSince, &[naming(&id), rest].concat());
                self.set_alert(Metric::FailingSince, &key, uid, standing.since.seconds(), false);
                self.attention.failing.insert(uid.clone(), (key, top.uid.clone()));
                enter(&mut self.attention.failing_under, &top.uid, uid, true);
            }
            self.review_episode(&top.uid);
        }
        former_top.iter().chain([uid]).for_each(|top| self.review_episode(top));
    }

    /// One series for the whole workload. It keeps its first reason, since another label would be another alert.
    fn raise_failure(&mut self, uid: &Key, top: &Arc<Identity>, reason: &str) {
        let earlier = self.attention.episodes.remove(&top.uid);
        let is_open = |key: &String| self.metrics.series.get(key).is_some_and(|series| series.expires.is_none());
        let key = match earlier {
            Some(key) if is_open(&key) => key,
            _ => {
                earlier.inspect(|key| self.metrics.remove(Metric::LastFailure, key));
                self.metrics.key(Metric::LastFailure, &[&naming(top)[..], &[reason]].concat())
            }
        };
        self.set_alert(Metric::LastFailure, &key, uid, self.now.seconds(), false);
        self.attention.episodes.insert(top.uid.clone(), key);
    }

    fn review_episode(&mut self, top: &Key) {
        if self.attention.failing_under.contains_key(top) {
            return;
        }
        let is_retrying =
            self.store.get(top).is_some_and(|top| top.reported && !top.gone && top.standing.status == Status::Pending);
        let series = self.attention.episodes.get(top).filter(|_| !is_retrying).and_then(|key| self.metrics.series.get_mut(key));
        series.map(|series| series.expires.get_or_insert(self.now + KEPT_FOR));
    }

    /// Sets a series that names the object itself, to now, for a while.
    pub(super) fn flag_object(&mut self, metric: Metric, id: &Identity) {
        self.flag(metric, &naming(id), &id.uid);
    }

    pub(super) fn flag(&mut self, metric: Metric, labels: &[&str], uid: &Key) {
        let key = self.metrics.key(metric, labels);
        self.set_alert(metric, &key, uid, self.now.seconds(), true);
    }

    fn set_alert(&mut self, metric: Metric, key: &str, uid: &Key, value: f64, expires: bool) {
        let subjects = self.store.get(uid).map(|object| [uid.clone(), self.store.top(object).uid.clone()]);
        let routing = subjects.as_ref().map(|subjects| self.routing(subjects)).unwrap_or_default();
        let series = self.metrics.entry(metric, key);
        (series.value, series.expires) = (value, expires.then(|| self.now + KEPT_FOR));
        (series.routing, series.subjects) = (routing, subjects);
    }

    /// The copied labels, where the top owner's win, and `muted`.
    fn routing(&self, subjects: &[Key; 2]) -> Vec<(Text, Text)> {
        let objects: Vec<&Object> = subjects.iter().filter_map(|uid| self.store.get(uid)).collect();
        let label_name =
            |name: &str| format_compact!("label_{}", name.replace(|character: char| !character.is_ascii_alphanumeric(), "_"));
        let labels = objects.iter().flat_map(|object| &object.labels).map(|(name, value)| (label_name(name), value.clone()));
        let is_muted = objects.iter().any(|object| object.muted || self.evidence.is_muted(&object.id.namespace));
        labels
            .chain(is_muted.then(|| ("muted".into(), "true".into())))
            .collect::<std::collections::BTreeMap<_, _>>()
            .into_iter()
            .collect()
    }

    /// Follows changes of labels and of the opt-out, also in the middle of a failure.
    pub(super) fn sweep_attention(&mut self) {
        let mut rerouted = Vec::new();
        for (key, series) in self.metrics.series.iter() {
            let Some(subjects) = &series.subjects else { continue };
            let routing = self.routing(subjects);
            // Once the object is gone, what it contributed can no longer be read.
            let is_complete = self.store.get(&subjects[0]).is_some() || routing.len() > series.routing.len();
            if routing != series.routing && is_complete {
                rerouted.push((key.clone(), routing));
            }
        }
        for (key, routing) in rerouted {
            if let Some(series) = self.metrics.series.get_mut(&key) {
                series.routing = routing;
            }
        }
        self.attention.episodes.retain(|_, key| self.metrics.series.contains(key));
    }

    pub(super) fn restore_attention(&mut self) {
        let is_episode = |key: &str| key.starts_with(Metric::LastFailure.name());
        let episodes = self.metrics.series.iter().filter(|(key, _)| is_episode(key));
        let episodes = episodes.filter_map(|(key, series)| Some((series.subjects.clone()?[1].clone(), key.to_string())));
        self.attention.episodes = episodes.collect();
        self.store.objects.keys_where(|_, object| object.standing.status.is_bad()).iter().for_each(|uid| self.attend(uid, false));
    }
}
