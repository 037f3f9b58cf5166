//! Where observations come from: a cluster, or a file.

mod api;
mod discovery;
pub mod documents;
mod event;
mod frames;
mod inbox;
mod plan;
pub mod recording;
mod supervisor;
mod watch;

pub use api::{Cluster, unreachable_cluster};
pub use discovery::Discovery;
pub use inbox::{Inbox, Pace};
pub use supervisor::Source;

/// The most that one object, or one watch event, may take as JSON. etcd holds 1.5 MiB by default.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

fn too_large() -> crate::model::Observation<'static> {
    crate::model::Observation::Refused(
        crate::model::Refusal::TooLarge,
        format!("an object is over {} MiB", MAX_OBJECT_BYTES >> 20),
    )
}
