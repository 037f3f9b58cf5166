//! What a source tells the engine.

use serde::{Deserialize, Serialize};

use super::{RawObject, Resource, Text, Time};

/// One list-and-watch: a kind, in one namespace or in all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    pub resource: Resource,
    /// Empty for all namespaces.
    pub namespace: Text,
    /// False for a kind that is watched only as evidence.
    pub reported: bool,
}

impl Stream {
    /// A new short name or category makes no difference to a watch.
    pub fn is_same_watch(&self, other: &Self) -> bool {
        let essence =
            |stream: &Self| (stream.resource.kind.clone(), stream.resource.has_status, stream.namespace.clone(), stream.reported);
        essence(self) == essence(other)
    }

    pub fn key(&self) -> Text {
        stream_key(&self.resource.kind.group, &self.resource.kind.name, &self.namespace)
    }
}

pub fn stream_key(group: &str, kind: &str, namespace: &str) -> Text {
    Text::from_iter([group, "/", kind, "/", namespace])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    /// Found by a list, so it may have changed at any time before.
    Listed,
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapReason {
    /// The API server no longer holds the changes since our position.
    Expired,
    /// Our position is ahead of the cluster, as after an etcd restore.
    PositionInFuture,
    /// The scope of the watch changed, so that its position says nothing about some objects.
    ScopeChanged,
    /// The state directory could not be used.
    StateLost,
    /// The kind is new, and we learnt of it a moment late.
    KindAdded,
    /// The kind is no longer served.
    KindRemoved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Undecodable,
    TooLarge,
}

#[derive(Debug)]
pub enum Observation<'a> {
    Object(EventType, Box<RawObject<'a>>),
    /// `absent_at` is the last time at which the kind was known not to exist.
    ListStarted {
        reason: GapReason,
        absent_at: Option<Time>,
    },
    ListFinished {
        revision: Text,
    },
    /// The watch is open, and may have some catching up to do.
    Opened,
    /// The watch has delivered everything so far; up to `revision`, if that is given.
    Alive {
        revision: Option<Text>,
    },
    /// The watch is broken, or not open yet. Until it is back, silence means nothing.
    Interrupted,
    Refused(Refusal, String),
    /// The cluster no longer serves the kind.
    Removed,
    /// The config no longer asks for the stream.
    Abandoned,
}
