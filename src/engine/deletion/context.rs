//! What is kept of Nodes and Namespaces.

use serde::{Deserialize, Serialize};

use super::{Evidence, Mark, prune};
use crate::{
    engine::attention,
    model::{EventType, Key, RawObject, Text, Time},
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NodeHistory {
    pub uid: Key,
    pub versions: Vec<(Mark, NodeState)>,
    pub deleted: Option<Mark>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeState {
    pub unschedulable: bool,
    pub taints: Vec<Taint>,
    pub is_deleting: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Text,
}

impl Taint {
    /// Set because the node is gone or broken, rather than by someone's choice.
    pub fn means_lost(&self) -> bool {
        matches!(self.key.strip_prefix("node.kubernetes.io/"), Some("unreachable" | "not-ready" | "out-of-service"))
    }

    /// The add-on that marks a node for removal with this taint.
    pub fn remover(&self) -> Option<&'static str> {
        match self.key.as_str() {
            "ToBeDeletedByClusterAutoscaler" => Some("cluster-autoscaler"),
            "karpenter.sh/disrupted" | "karpenter.sh/disruption" => Some("Karpenter"),
            _ => None,
        }
    }
}

impl std::fmt::Display for Taint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(formatter, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

impl NodeState {
    /// A spec that cannot be read must not pass for one with no taints.
    pub fn read(node: &RawObject) -> serde_json::Result<Self> {
        let spec: Option<Self> = serde_json::from_str(node.field("spec").map_or("null", |spec| spec.0))?;
        Ok(Self { is_deleting: node.metadata.is_deleting(), ..spec.unwrap_or_default() })
    }

    /// The field that says that the node is being emptied, and its value.
    pub fn drain_sign(&self) -> Option<(&'static str, String)> {
        let marked = self.taints.iter().find(|taint| taint.remover().is_some()).map(|taint| ("spec.taints", taint.to_string()));
        (marked.or_else(|| self.unschedulable.then(|| ("spec.unschedulable", "true".into()))))
            .or_else(|| self.is_deleting.then(|| ("metadata.deletionTimestamp", "set".into())))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NamespaceState {
    pub uid: Key,
    muted: bool,
    /// The first sign of its deletion, and the time that it states.
    pub terminating: Option<(Mark, Option<Time>)>,
    pub gone: Option<Mark>,
    /// `terminating` and `gone` of the last namespace of this name.
    pub former: Option<((Mark, Option<Time>), Mark)>,
}

impl NamespaceState {
    pub fn end(&mut self, mark: Mark) {
        self.terminating.get_or_insert((mark, None));
        self.gone.get_or_insert(mark);
    }
}

impl Evidence {
    pub(super) fn observe_node(&mut self, event: EventType, raw: &RawObject, state: NodeState, mark: Mark) {
        let metadata = &raw.metadata;
        let is_known =
            |node: &NodeHistory| *node.uid == *metadata.uid && node.versions.last().is_some_and(|last| last.1 == state);
        if event != EventType::Deleted && self.nodes.get(&metadata.name).is_some_and(is_known) {
            return;
        }
        let node = self.nodes.get_or_insert(&metadata.name, NodeHistory::default);
        (node.uid, node.deleted) = (metadata.uid.as_str().into(), (event == EventType::Deleted).then_some(mark));
        node.versions.push((mark, state));
        prune(&mut node.versions, mark.time, |version| version.0.time);
    }

    pub(super) fn observe_namespace(&mut self, event: EventType, raw: &RawObject, mark: Mark) {
        let metadata = &raw.metadata;
        let namespace = self.namespaces.get_or_insert(&metadata.name, NamespaceState::default);
        // A namespace that is made anew at once must not take the blame off its predecessor.
        if *namespace.uid != *metadata.uid {
            let former = namespace.terminating.zip(namespace.gone);
            *namespace = NamespaceState { uid: metadata.uid.as_str().into(), former, ..NamespaceState::default() };
        }
        namespace.muted = attention::is_muted(metadata);
        if metadata.is_deleting() {
            namespace.terminating.get_or_insert((mark, Time::parse(&metadata.deletion_timestamp)));
        }
        if event == EventType::Deleted {
            namespace.end(mark);
        }
    }

    pub fn is_muted(&self, namespace: &str) -> bool {
        self.namespaces.get(namespace).is_some_and(|namespace| namespace.muted)
    }

    /// Why the kubelet on `node` may not have finished a deletion.
    pub fn describe_silent_node(&self, node: &str) -> String {
        let history = self.nodes.get(node);
        let taint = history.and_then(|node| node.versions.last()?.1.taints.iter().find(|taint| taint.means_lost()));
        match taint {
            _ if history.is_some_and(|node| node.deleted.is_some()) => format!("its node {node} was deleted"),
            Some(taint) => format!("its node {node} is silent ({}), so no kubelet confirms that it stopped", taint.key),
            None => format!("the kubelet on node {node} has not confirmed that it stopped"),
        }
    }
}
