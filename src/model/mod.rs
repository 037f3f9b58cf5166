//! Plain data that passes between the other modules.

mod batch;
mod health;
mod json;
mod kind;
mod metric;
mod object;
mod observation;
mod path;
mod record;
mod span;
mod text;
mod time;

pub use batch::{Batch, Output, StateChanges};
pub use health::{WatchHealth, WatchState, Watches};
pub use json::{Expected, Json, JsonReader, Nesting, as_whole};
pub use kind::{Builtin, Identity, Kind, Resource};
pub use metric::{Metric, MetricType, Series};
pub use object::{ManagedFields, Metadata, RawObject};
pub use observation::{EventType, GapReason, Observation, Refusal, Stream, stream_key};
pub use path::{Path, PathPattern, Step};
pub use record::*;
pub use span::{Span, SpanId, SpanRole, TraceId};
pub use text::{TRUNCATED, by_whom, clip, hex, join_some, nearest, printable};
pub use time::{Time, human_duration};

/// A string that is inline while it is short, as most names are.
pub type Text = compact_str::CompactString;
/// An object's UID, or another key that many tables share.
pub type Key = std::sync::Arc<str>;
pub type Map<K, V> = foldhash::HashMap<K, V>;
pub type Set<T> = foldhash::HashSet<T>;
