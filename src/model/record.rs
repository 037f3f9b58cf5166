//! The records that kubewhy reports. Their JSON form is the public contract, described in docs/records.md.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Identity, Key, Kind, SpanId, TRUNCATED, Text, Time, TraceId, clip};

/// Declares a closed vocabulary whose words are the names of its variants.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $word:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name { $($(#[$attribute])* $word),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$word),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$word => stringify!($word)),* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}

words! {
    /// The five statuses of an object, best first, and three words that only records use.
    Status {
        Successful, Skipped, Pending, Timeout, Failed,
        /// What a new object was before its first record.
        None,
        /// Of a `group` record.
        Started,
        /// Of a `group` record.
        Finished,
    }
}

words!(Action { Apply, Prune, Delete, Wait });
words!(Confidence { Certain, Likely });
words!(
    /// How a trigger relates to the object that changed.
    Relation { Own, Owner, Owned, Referenced }
);
words!(DeletionReason {
    ScaleDown,
    RollingUpdate,
    OwnerDeleted,
    NamespaceDeleted,
    NodeDrain,
    Evicted,
    Preempted,
    NodeTaint,
    NodeLost,
    NodeShutdown,
    KubeletEviction,
    KubeletRejected,
    PodTerminated,
    DirectDelete,
    Unknown,
});

impl Status {
    pub fn is_bad(self) -> bool {
        matches!(self, Self::Failed | Self::Timeout)
    }
}

impl DeletionReason {
    pub fn is_planned(self) -> bool {
        matches!(self, Self::ScaleDown | Self::RollingUpdate | Self::OwnerDeleted | Self::NamespaceDeleted | Self::NodeDrain)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    Debug,
    #[default]
    Info,
    Warn,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RecordType {
    #[default]
    Status,
    Apply,
    Delete,
    Group,
    Summary,
    Gap,
    Churn,
    Watch,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a JSON object whose absent fields are left out, as are empty ones.
macro_rules! sparse {
    ($(#[$doc:meta])* $name:ident { $(always $($(#[$head_attribute:meta])* $head:ident: $head_type:ty),*;)? optional $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $($($(#[$head_attribute])* pub $head: $head_type,)*)?
            $($(#[$attribute])* #[serde(skip_serializing_if = "is_default")] pub $field: $type,)*
        }
    };
}

sparse!(Record {
    always timestamp: Time, level: Level, id: Text, r#type: RecordType, message: Text;
    optional
    cluster: Text,
    api_group: Text,
    version: Text,
    kind: Text,
    namespace: Text,
    name: Text,
    uid: Key,
    owner: Option<ObjectRef>,
    /// The direct owner, where that is not the top one.
    parent: Option<ObjectRef>,
    labels: BTreeMap<Text, Text>,
    revision: Text,
    generation: Option<i64>,
    observed_generation: Option<i64>,
    action: Option<Action>,
    previous: Option<Status>,
    status: Option<Status>,
    result: Option<Status>,
    reason: Text,
    detail: Text,
    field: Text,
    confidence: Option<Confidence>,
    planned: Option<bool>,
    forced: Option<bool>,
    actor: Text,
    stateful_set: Text,
    node: Text,
    evidence: Vec<Evidence>,
    manager: Text,
    subresource: Text,
    changes: Vec<Change>,
    conditions: Vec<Condition>,
    lost: Vec<Change>,
    missing: Vec<Text>,
    paths: Vec<Text>,
    trigger: Option<Trigger>,
    count: Option<u64>,
    successful: Option<u64>,
    skipped: Option<u64>,
    failed: Option<u64>,
    timeout: Option<u64>,
    pending: Option<u64>,
    since: Option<Time>,
    until: Option<Time>,
    initial: bool,
    inferred: bool,
    /// How many changes and conditions were left out to bound the record's size.
    truncated: usize,
    trace_id: Option<TraceId>,
    span_id: Option<SpanId>,
});

sparse!(ObjectRef {
    optional
    api_group: Text,
    kind: Text,
    name: Text,
});

sparse!(Change {
    always path: Text;
    optional
    from: Option<Value>,
    to: Option<Value>,
    manager: Text,
    /// Why this is no change in substance. Only `watch` records hold such changes.
    noise: Text,
});

sparse!(Condition {
    always r#type: Text, status: Text;
    optional
    reason: Text,
    message: Text,
});

sparse!(Trigger {
    optional
    api_group: Text,
    kind: Text,
    name: Text,
    relation: Option<Relation>,
    change: Text,
    revision: Text,
    manager: Text,
    paths: Vec<Text>,
    confidence: Option<Confidence>,
    /// How many other candidates there were.
    others: usize,
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: Text,
    pub name: Text,
    pub field: Text,
    pub value: Text,
}

impl From<&Identity> for ObjectRef {
    fn from(id: &Identity) -> Self {
        Self { api_group: id.kind.group.clone(), kind: id.kind.name.clone(), name: id.name.clone() }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", Kind { group: self.api_group.clone(), name: self.kind.clone(), ..Kind::default() }, self.name)
    }
}

impl Record {
    pub fn about(id: &Identity) -> Self {
        Self {
            api_group: id.kind.group.clone(),
            version: id.kind.version.clone(),
            kind: id.kind.name.clone(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            uid: id.uid.clone(),
            ..Self::default()
        }
    }

    /// Turns `base` into a `group` record; `status` is Started or Finished.
    pub fn phase(action: Action, status: Status, base: Self) -> Self {
        let message = if status == Status::Started { "Rollout started" } else { "Rollout finished" }.into();
        Self { r#type: RecordType::Group, message, action: Some(action), status: Some(status), ..base }
    }

    pub fn object(&self) -> ObjectRef {
        ObjectRef { api_group: self.api_group.clone(), kind: self.kind.clone(), name: self.name.clone() }
    }

    /// The record with its bulk taken out, and marked so.
    pub fn without_values(&self) -> Self {
        let mut record = self.clone();
        for change in record.changes.iter_mut().chain(&mut record.lost) {
            change.path = clip(&change.path, 128);
            [&mut change.from, &mut change.to].into_iter().flatten().for_each(|value| *value = TRUNCATED.into());
        }
        record.conditions.iter_mut().for_each(|condition| condition.message = clip(&condition.message, 64));
        record
    }

    pub fn is_transition(&self) -> bool {
        self.r#type == RecordType::Status && self.previous.is_some() && self.previous != self.status
    }

    /// An object turned out Failed or Timeout, or its deletion is stuck.
    pub fn is_failure(&self) -> bool {
        self.status.is_some_and(Status::is_bad) && self.previous != self.status
    }

    pub fn is_explained_deletion(&self) -> bool {
        self.r#type == RecordType::Delete && !self.stateful_set.is_empty()
    }
}

/// How many objects ended in each status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally([u64; 5]);

impl Tally {
    pub fn add(&mut self, status: Status) {
        if let Some(count) = self.0.get_mut(status as usize) {
            *count += 1;
        }
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub fn worst(&self) -> Option<Status> {
        self.0.iter().rposition(|count| *count > 0).map(|index| Status::ALL[index])
    }

    /// Turns `base` into the `summary` record of `action`.
    pub fn summary(&self, action: Action, base: Record) -> Record {
        let [successful, skipped, pending, timeout, failed] = self.0;
        Record {
            r#type: RecordType::Summary,
            message: "Summary".into(),
            level: if failed + timeout > 0 { Level::Warn } else { Level::Info },
            action: Some(action),
            count: Some(self.total()),
            successful: Some(successful),
            skipped: Some(skipped),
            failed: Some(failed),
            timeout: Some(timeout),
            pending: (pending > 0).then_some(pending),
            ..base
        }
    }
}
