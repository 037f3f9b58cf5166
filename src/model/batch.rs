//! What the engine hands to the journal. One batch is one transaction.

use super::{Key, Record, Span};

#[derive(Debug)]
pub enum Output {
    Record(Box<Record>),
    Span(Box<Span>),
}

/// The tables of engine state. The numbers are part of the journal's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableId {
    Streams = 1,
    Series = 2,
    Objects = 3,
    Rollouts = 4,
    Participants = 5,
    Sets = 6,
    Members = 7,
    Nodes = 8,
    Namespaces = 9,
    Notes = 10,
}

#[derive(Debug)]
pub struct Row {
    pub table: TableId,
    pub key: Key,
    /// None removes the row.
    pub value: Option<Vec<u8>>,
}

#[derive(Debug, Default)]
pub struct Batch {
    pub outputs: Vec<Output>,
    pub rows: Vec<Row>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty() && self.rows.is_empty()
    }

    pub fn into_records(self) -> impl Iterator<Item = Record> {
        self.outputs.into_iter().filter_map(|output| if let Output::Record(record) = output { Some(*record) } else { None })
    }
}
