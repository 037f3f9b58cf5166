//! Kinds, their names, and the identity of one object.

use std::{fmt, sync::Arc};

use compact_str::format_compact;
use serde::{Deserialize, Serialize};

use super::{Key, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kind {
    pub group: Text,
    pub version: Text,
    pub name: Text,
}

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Self {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        Self { group: group.into(), version: version.into(), name: name.into() }
    }

    pub fn api_version(&self) -> Text {
        if self.group.is_empty() { self.version.clone() } else { format_compact!("{}/{}", self.group, self.version) }
    }

    /// The same kind, in whichever version.
    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name && self.group == other.group
    }

    pub fn builtin(&self) -> Option<Builtin> {
        BUILTINS.iter().find(|entry| entry.name == self.name && entry.group == self.group).map(|entry| entry.builtin)
    }
}

/// `statefulset.apps`, as kubectl prints it.
impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(formatter, "{}{dot}{}", self.name.to_lowercase(), self.group)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub kind: Arc<Kind>,
    pub namespace: Text,
    pub name: Text,
    pub uid: Key,
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind, self.name)
    }
}

/// A kind as discovery describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    pub kind: Kind,
    pub plural: Text,
    /// The singular and the short names.
    pub aliases: Vec<Text>,
    pub categories: Vec<Text>,
    pub namespaced: bool,
    pub has_status: bool,
}

impl Resource {
    /// The best description without a cluster to ask. A custom resource is taken to have a status.
    pub fn guess(kind: Kind) -> Self {
        let entry = BUILTINS.iter().find(|entry| entry.name == kind.name && entry.group == kind.group);
        let singular = kind.name.to_lowercase();
        let plural = match singular.as_bytes() {
            b"endpoints" => singular.clone(),
            [.., b's' | b'x'] | [.., b'c' | b's', b'h'] => format_compact!("{singular}es"),
            [.., before, b'y'] if !b"aeiou".contains(before) => format_compact!("{}ies", singular.trim_end_matches('y')),
            _ => format_compact!("{singular}s"),
        };
        let short = entry.into_iter().flat_map(|entry| entry.short.split_whitespace().map(Text::from));
        Self {
            plural,
            aliases: short.chain([singular]).collect(),
            categories: Vec::new(),
            namespaced: entry.is_none_or(|entry| entry.namespaced),
            has_status: match entry {
                Some(entry) => entry.has_status,
                None => !kind.group.is_empty() && !GROUPS_WITHOUT_STATUS.contains(&kind.group.as_str()),
            },
            kind,
        }
    }

    pub fn builtins() -> impl Iterator<Item = Self> {
        BUILTINS
            .iter()
            .map(|entry| Self::guess(Kind { group: entry.group.into(), version: "v1".into(), name: entry.name.into() }))
    }

    /// Every lower-case name that kubectl takes for it.
    pub fn names(&self) -> impl Iterator<Item = Text> {
        [self.plural.clone(), self.kind.name.to_lowercase()].into_iter().chain(self.aliases.iter().cloned())
    }

    /// `statefulsets.apps`.
    pub fn full_name(&self) -> Text {
        if self.kind.group.is_empty() { self.plural.clone() } else { format_compact!("{}.{}", self.plural, self.kind.group) }
    }
}

const GROUPS_WITHOUT_STATUS: [&str; 7] = [
    "rbac.authorization.k8s.io",
    "admissionregistration.k8s.io",
    "discovery.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

struct Entry {
    builtin: Builtin,
    group: &'static str,
    name: &'static str,
    short: &'static str,
    namespaced: bool,
    has_status: bool,
}

macro_rules! builtins {
    ($($name:ident $group:literal $short:literal namespaced: $namespaced:literal status: $has_status:literal,)*) => {
        /// The kinds of Kubernetes itself that kubewhy has rules or names for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Builtin { $($name),* }

        const BUILTINS: &[Entry] = &[$(Entry {
            builtin: Builtin::$name,
            group: $group,
            name: stringify!($name),
            short: $short,
            namespaced: $namespaced,
            has_status: $has_status,
        }),*];
    };
}

builtins! {
    Pod "" "po" namespaced: true status: true,
    StatefulSet "apps" "sts" namespaced: true status: true,
    Deployment "apps" "deploy" namespaced: true status: true,
    ReplicaSet "apps" "rs" namespaced: true status: true,
    DaemonSet "apps" "ds" namespaced: true status: true,
    ControllerRevision "apps" "" namespaced: true status: false,
    ReplicationController "" "rc" namespaced: true status: true,
    Job "batch" "" namespaced: true status: true,
    CronJob "batch" "cj" namespaced: true status: true,
    PersistentVolumeClaim "" "pvc" namespaced: true status: true,
    PersistentVolume "" "pv" namespaced: false status: true,
    Node "" "no" namespaced: false status: true,
    Namespace "" "ns" namespaced: false status: true,
    Service "" "svc" namespaced: true status: true,
    Event "" "ev" namespaced: true status: false,
    Secret "" "" namespaced: true status: false,
    ConfigMap "" "cm" namespaced: true status: false,
    ServiceAccount "" "sa" namespaced: true status: false,
    Endpoints "" "ep" namespaced: true status: false,
    ResourceQuota "" "quota" namespaced: true status: true,
    Ingress "networking.k8s.io" "ing" namespaced: true status: true,
    HorizontalPodAutoscaler "autoscaling" "hpa" namespaced: true status: true,
    PodDisruptionBudget "policy" "pdb" namespaced: true status: true,
    CustomResourceDefinition "apiextensions.k8s.io" "crd crds" namespaced: false status: true,
    APIService "apiregistration.k8s.io" "" namespaced: false status: true,
    Lease "coordination.k8s.io" "" namespaced: true status: false,
}

impl Builtin {
    /// Keeps a number of pods running, and so is held up by one that fails.
    pub fn keeps_pods(self) -> bool {
        matches!(self, Self::StatefulSet | Self::Deployment | Self::ReplicaSet | Self::DaemonSet | Self::ReplicationController)
    }
}
