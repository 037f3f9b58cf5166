//! The SQLite file between the engine and the sinks. Records, the state that they came from and the watch positions
//! go in together or not at all, which is what makes a restart exact.

mod directory;
mod entries;
mod names;
mod progress;
mod reader;
mod retention;
mod schema;
mod state;
mod writer;

pub use directory::Location;
pub use entries::Entries;
pub use names::NameKey;
pub use progress::{Checkpoint, Cursor, Progress, Sink};
pub use reader::{Entry, Lookup, Reader};
pub use retention::Retention;
pub use schema::Tier;
pub use writer::{Commit, Journal};

/// Why a journal cannot be used as it is.
#[derive(Debug)]
pub struct Unusable(pub String);

impl std::fmt::Display for Unusable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unusable {}
