//! The few Events that say something about a pod. They corroborate, or name an actor; their absence proves nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Evidence, Mark};
use crate::{
    engine::{privacy::scrub, store::Object, tree::Node, verdict::pod::Container},
    model::{Map, RawObject, Text, Time, clip},
};

/// An add-on may announce an eviction and then retry it for minutes.
pub const LIFETIME: Duration = Duration::from_mins(10);
const MAX_NOTES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topic {
    DeletedByController,
    Preempted,
    EvictedByAddOn,
    DeletedByAddOn,
    FailedProbe,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub mark: Mark,
    pub topic: Topic,
    /// Empty where the Event names the pod only by name.
    pub uid: Text,
    pub event: Text,
    /// The add-on, or the preempting pod.
    pub actor: Text,
    pub message: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    api_version: Text,
    kind: Text,
    namespace: Text,
    name: Text,
    uid: Text,
}

fn key(namespace: &str, pod: &str) -> String {
    format!("{namespace}/{pod}")
}

impl Evidence {
    pub(super) fn observe_event(&mut self, raw: &RawObject, mark: Mark) {
        let reason: Text = raw.parse("reason");
        let message = || raw.parse::<String>("message");
        let (topic, actor) = match reason.as_str() {
            "SuccessfulDelete" => (Topic::DeletedByController, Text::default()),
            "Preempted" => {
                let Reference { namespace, name, .. } = raw.parse("related");
                (Topic::Preempted, if name.is_empty() { name } else { key(&namespace, &name).into() })
            }
            "Killing" if message().contains(" probe") => (Topic::FailedProbe, Text::default()),
            "ScaleDown" => (Topic::EvictedByAddOn, "cluster-autoscaler".into()),
            "EvictedByVPA" => (Topic::EvictedByAddOn, "VPA".into()),
            // The kubelet uses the same reason, with other words.
            "Evicted" if message().starts_with("Evicted pod") => (Topic::EvictedByAddOn, "Karpenter".into()),
            "Disrupted" => (Topic::DeletedByAddOn, "Karpenter".into()),
            _ if reason != "EvictionFailed" && raw.parse::<Text>("action") == "Descheduled" => {
                (Topic::EvictedByAddOn, "descheduler".into())
            }
            _ => return,
        };
        let (subject, message) = (raw.parse::<Reference>("involvedObject"), message());
        let (pod, uid) = match (topic, subject.kind.as_str()) {
            (Topic::DeletedByController, "StatefulSet") if subject.api_version.starts_with("apps/") => (
                message.split_once("elete Pod ").and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default(),
                Text::default(),
            ),
            (Topic::DeletedByController, _) => return,
            (_, "Pod") => (subject.name.as_str(), subject.uid),
            _ => return,
        };
        let note = Note { mark, topic, uid, event: raw.metadata.name.clone(), actor, message: clip(&scrub(&message), 512) };
        let notes = self.notes.get_or_insert(&key(&raw.metadata.namespace, pod), Vec::new);
        notes.drain(..notes.len().saturating_sub(MAX_NOTES - 1));
        notes.push(note);
    }

    /// Newest first.
    pub(super) fn notes_on<'a>(&'a self, pod: &'a crate::model::Identity, topic: Topic) -> impl Iterator<Item = &'a Note> {
        let notes = self.notes.get(&key(&pod.namespace, &pod.name)).into_iter().flatten().rev();
        notes.filter(move |note| note.topic == topic && (note.uid.is_empty() || *note.uid == *pod.uid))
    }

    /// Which of the pod's containers restarted on the way to `status`, and why.
    pub fn describe_restarts(&self, pod: &Object, status: Node, now: Time) -> String {
        let before: Map<&str, i64> =
            Container::all(pod.status.root()).map(|container| (container.name(), container.restarts())).collect();
        let restarted = Container::all(status)
            .filter(|container| before.get(container.name()).is_some_and(|count| *count < container.restarts()));
        let described = restarted.take(8).map(|container| {
            let (name, exit) = (container.name(), container.previous_exit());
            // An Event from before this run began is about an earlier one.
            let is_of_this_run =
                |note: &&Note| now.since(note.mark.time) < LIFETIME && exit.started().is_none_or(|start| note.mark.time > start);
            let probe = self.notes_on(&pod.id, Topic::FailedProbe).filter(is_of_this_run).find_map(|note| {
                let (_, rest) = note.message.split_once(&format!("ontainer {name} failed "))?;
                rest.split_once(" probe").map(|(probe, _)| format!(", killed after it failed its {probe} probe"))
            });
            format!("container {name} restarted: {exit}{}", probe.unwrap_or_default())
        });
        described.collect::<Vec<_>>().join("; ")
    }
}
