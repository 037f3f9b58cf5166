//! What the engine hands to the journal. One batch is one transaction.

use super::{Key, Record, Series, Span};

#[derive(Debug)]
pub enum Output {
    Record(Box<Record>),
    Span(Box<Span>),
}

#[derive(Debug, Default)]
pub struct Batch {
    pub outputs: Vec<Output>,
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

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty() && self.state.bytes.is_empty()
    }

    pub fn into_records(self) -> impl Iterator<Item = Record> {
        self.outputs.into_iter().filter_map(|output| if let Output::Record(record) = output { Some(*record) } else { None })
    }
}
