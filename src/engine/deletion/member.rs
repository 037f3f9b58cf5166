//! The recent past of one StatefulSet pod, and how it stood at the first sign of its deletion.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Evidence, Mark, prune};
use crate::{
    engine::{
        store::{Object, enter},
        streams::Origin,
        tree::Node,
        verdict::{Condition, pod::is_terminal},
    },
    model::{EventType, Identity, RawObject, Text, Time, clip},
};

#[derive(Debug, Serialize, Deserialize)]
pub struct Member {
    pub set: Arc<Identity>,
    pub ordinal: Option<i64>,
    pub revision: Text,
    pub stages: Vec<(Mark, Stage)>,
    disruption: Option<Disruption>,
    pub departure: Option<Box<Departure>>,
    pub is_decided: bool,
}

/// A pod as the StatefulSet controller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Unready,
    Ready { since: Time },
    Terminal,
    Terminating,
    Gone,
}

/// A `DisruptionTarget` condition that is True.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Disruption {
    pub reason: Text,
    pub message: Text,
    pub seen: Mark,
    pub stated_time: Option<Time>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Departure {
    pub mark: Mark,
    /// False if the deletion began out of our sight.
    pub was_watched: bool,
    /// By the API server's clock, in whole seconds.
    pub requested_at: Option<Time>,
    pub grace: Option<i64>,
    pub default_grace: i64,
    pub node: Text,
    pub is_terminal: bool,
    pub phase: Text,
    pub reason: Text,
    pub message: Text,
    pub disruption: Option<Disruption>,
    /// Marked unready while its containers were not, which is what the node controller does.
    pub has_lost_its_node: bool,
    pub tolerations: Vec<Toleration>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Toleration {
    /// Empty for any.
    pub key: Text,
    /// None for any.
    pub value: Option<Text>,
    /// None for ever.
    pub seconds: Option<i64>,
}

impl Member {
    pub fn gone(&self) -> Option<Mark> {
        self.stages.last().filter(|last| last.1 == Stage::Gone).map(|last| last.0)
    }

    /// Its stage just before `mark`; None if it did not exist.
    pub fn stage_before(&self, mark: Mark) -> Option<Stage> {
        self.stages.iter().rfind(|stage| stage.0 < mark).map(|stage| stage.1).filter(|stage| *stage != Stage::Gone)
    }

    pub fn vanish(&mut self, pod: &Object, mark: Mark) {
        self.depart(pod, mark, None);
        self.stages.push((mark, Stage::Gone));
    }

    /// Only the first version that shows the deletion tells its cause. Later ones show its effects.
    fn depart(&mut self, pod: &Object, mark: Mark, seen: Option<(&RawObject, Origin)>) {
        if self.departure.is_some() {
            return;
        }
        let (spec, status) = (pod.desired.root().get("spec"), pod.status.root());
        let grace = seen.and_then(|(raw, _)| raw.metadata.deletion_grace_period_seconds);
        let deadline = seen.and_then(|(raw, _)| Time::parse(&raw.metadata.deletion_timestamp));
        let was_watched = seen.is_some_and(|(_, origin)| origin == Origin::Watched);
        let tolerations = spec.get("tolerations").items().filter(|found| matches!(found.get("effect").text(), "" | "NoExecute"));
        self.departure = Some(Box::new(Departure {
            mark,
            was_watched,
            requested_at: deadline
                .map(|deadline| deadline - Duration::from_secs(grace.unwrap_or_default().max(0).unsigned_abs())),
            grace,
            default_grace: spec.get("terminationGracePeriodSeconds").int().unwrap_or(30),
            node: clip(spec.get("nodeName").text(), 253),
            // Found later, a terminal phase may as well be the deletion's effect, unless the kubelet gave a reason for it.
            is_terminal: is_terminal(status) && (was_watched || seen.is_none() || status.get("reason").exists()),
            phase: clip(status.get("phase").text(), 64),
            reason: clip(status.get("reason").text(), 128),
            message: clip(status.get("message").text().trim(), 1024),
            disruption: self.disruption.clone(),
            has_lost_its_node: Condition::with(status, "Ready", false).is_some()
                && Condition::with(status, "ContainersReady", true).is_some(),
            tolerations: tolerations.take(64).map(toleration).collect(),
        }));
    }
}

fn toleration(node: Node) -> Toleration {
    let value = (node.get("operator").text() != "Exists").then(|| node.get("value").text().into());
    Toleration { key: node.get("key").text().into(), value, seconds: node.get("tolerationSeconds").int() }
}

fn stated_time(condition: Condition) -> Option<Time> {
    Time::parse(condition.node.get("lastTransitionTime").text())
}

impl Evidence {
    pub(super) fn observe_pod(&mut self, pod: &Object, event: EventType, raw: &RawObject, mark: Mark, origin: Origin) {
        let (uid, status) = (&pod.id.uid, pod.status.root());
        // Released, or adopted by another set. One that is already going stays with the set that it went from.
        let set_uid = pod.stateful_set().map(|set| &set.uid);
        if self.members.get(uid).is_some_and(|member| member.departure.is_none() && Some(&member.set.uid) != set_uid) {
            self.forget(uid);
        }
        if let Some(set) = pod.stateful_set().filter(|_| !self.members.contains(uid)) {
            let ordinal = pod.id.name.strip_prefix(set.name.as_str()).and_then(|rest| rest.strip_prefix('-')?.parse().ok());
            let member = Member {
                set: set.clone(),
                ordinal,
                revision: Text::default(),
                stages: Vec::new(),
                disruption: None,
                departure: None,
                is_decided: false,
            };
            self.members.insert(uid.clone(), member);
            enter(&mut self.members_of, &set.uid, uid, true);
        }
        let Some(member) = self.members.get_mut(uid) else { return };
        member.revision = clip(pod.desired.root().at("metadata.labels.controller-revision-hash").text(), 512);
        member.disruption = Condition::with(status, "DisruptionTarget", true).map(|condition| {
            let (reason, message, stated_time) =
                (clip(condition.reason, 128), clip(condition.message, 1024), stated_time(condition));
            let known = member.disruption.take().filter(|known| known.reason == reason && known.stated_time == stated_time);
            known.unwrap_or(Disruption { reason, message, seen: mark, stated_time })
        });
        let ready = Condition::with(status, "Ready", true).filter(|_| status.get("phase").text() == "Running");
        let stage = match ready {
            _ if event == EventType::Deleted => Stage::Gone,
            _ if raw.metadata.is_deleting() => Stage::Terminating,
            _ if is_terminal(status) => Stage::Terminal,
            Some(ready) => Stage::Ready { since: stated_time(ready).unwrap_or_default() },
            None => Stage::Unready,
        };
        if matches!(stage, Stage::Terminating | Stage::Gone) {
            member.depart(pod, mark, Some((raw, origin)));
        }
        if member.stages.last().is_none_or(|last| last.1 != stage) {
            member.stages.push((mark, stage));
            prune(&mut member.stages, mark.time, |stage| stage.0.time);
        }
    }
}
