//! What the engine hands to the journal.

use super::{Key, Record, Series, Span};

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "outputs are taken as they are made, and most are records")]
pub enum Output {
    Record(Record),
    Span(Span),
}

/// What the engine has come to know since the last batch. It goes in one transaction with the outputs of that time.
#[derive(Debug, Default)]
pub struct Batch {
    pub state: StateChanges,
    /// The series that changed, for /metrics. None removes one.
    pub series: Vec<(Key, Option<Series>)>,
}

/// The rows of engine state that changed. The journal appends them to a log, in which the latest version of a row counts.
#[derive(Debug, Default)]
pub struct StateChanges {
    pub bytes: Vec<u8>,
    /// From this batch on, the engine writes every row once more.
    pub begins_rewrite: bool,
    /// It has done so, and the log from before that began is obsolete.
    pub ends_rewrite: bool,
}
