//! Writes the engine's tables as a log of changed rows, and reads them back.
//!
//! Appending costs a few pages for each commit, where updating rows in place costs one or two for each row. Once most of
//! the log is superseded, the engine writes all rows again, a few with each batch, and the journal drops what came before.
//!
//! A row is its table's number, its key and its value or nil, in MessagePack. Structs are arrays, so a field can be added at
//! the end of one, with `#[serde(default)]`, in the same format version.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Engine, table::Table};
use crate::model::{Batch, Key, Series, Set, StateChanges};

pub type DecodeError = rmp_serde::decode::Error;

const TABLES: usize = 10;
const OBJECTS: usize = 0;
/// The log is rewritten once it is this many times the size of the state, and not small.
const MAX_GROWTH: usize = 3;
const SMALL_LOG_BYTES: usize = 256 << 10;
const MIN_REWRITTEN_ROWS: usize = 256;

#[derive(Default)]
pub struct Storage {
    logged_bytes: usize,
    /// For each table, the number and the size of the rows that have been seen, which gives a typical row's size.
    samples: [(usize, usize); TABLES],
    /// While the log is being rewritten: the rows still to come, and how large the log was when that began.
    rewrite: Option<(Vec<(usize, Key)>, usize)>,
    /// While loading: the rows whose latest version has been read.
    loaded: [Set<Key>; TABLES],
}

#[derive(Serialize, Deserialize)]
struct Row<'a>(usize, &'a str, #[serde(borrow, with = "serde_bytes")] Option<&'a [u8]>);

/// What is done to all tables alike.
trait Stored {
    fn load(&mut self, key: Key, value: &[u8]) -> Result<(), DecodeError>;
    fn write_changes(&self, table: usize, log: &mut Vec<u8>);
    fn forget_changes(&mut self);
    fn touch(&mut self, key: &str);
    fn keys(&self) -> Vec<Key>;
    fn rows(&self) -> usize;
    fn changed_rows(&self) -> usize;
}

impl<V: Serialize + DeserializeOwned> Stored for Table<V> {
    fn load(&mut self, key: Key, value: &[u8]) -> Result<(), DecodeError> {
        self.restore(key, rmp_serde::from_slice(value)?);
        Ok(())
    }

    fn write_changes(&self, table: usize, log: &mut Vec<u8>) {
        let mut buffer = Vec::new();
        // Plain data written to memory cannot fail.
        for (key, value) in self.changes() {
            buffer.clear();
            let value = value.and_then(|value| rmp_serde::encode::write(&mut buffer, value).ok());
            let _ = rmp_serde::encode::write(log, &Row(table, key, value.map(|()| &buffer[..])));
        }
    }

    fn forget_changes(&mut self) {
        Table::forget_changes(self);
    }

    fn touch(&mut self, key: &str) {
        self.get_mut(key);
    }

    fn keys(&self) -> Vec<Key> {
        self.iter().map(|(key, _)| key.clone()).collect()
    }

    fn rows(&self) -> usize {
        self.iter().len()
    }

    fn changed_rows(&self) -> usize {
        self.changes().len()
    }
}

impl Engine {
    /// A table's place here is its number in the journal's format.
    fn tables(&mut self) -> [&mut dyn Stored; TABLES] {
        [
            &mut self.store.objects,
            &mut self.streams.positions,
            &mut self.metrics.series,
            &mut self.rollouts.open,
            &mut self.rollouts.participants,
            &mut self.evidence.sets,
            &mut self.evidence.members,
            &mut self.evidence.nodes,
            &mut self.evidence.namespaces,
            &mut self.evidence.notes,
        ]
    }

    /// Takes the state of one earlier batch. Call it for each, newest first, and then `resume`.
    pub fn load(&mut self, changes: &[u8]) -> Result<(), DecodeError> {
        self.storage.logged_bytes += changes.len();
        let mut rows = rmp_serde::Deserializer::from_read_ref(changes);
        let count = usize::deserialize(&mut rows)?;
        for _ in 0..count {
            let Row(table, key, value) = Row::deserialize(&mut rows)?;
            if self.storage.loaded.get(table).is_none_or(|loaded| loaded.contains(key)) {
                continue;
            }
            let key = match value {
                Some(value) if table == OBJECTS => self.store.restore(rmp_serde::from_slice(value)?),
                Some(value) => self.tables()[table].load(key.into(), value).map(|()| key.into())?,
                None => key.into(),
            };
            let sample = &mut self.storage.samples[table];
            *sample = value.map_or(*sample, |value| (sample.0 + 1, sample.1 + key.len() + value.len()));
            self.storage.loaded[table].insert(key);
        }
        Ok(())
    }

    pub(super) fn finish_loading(&mut self) {
        self.storage.loaded = Default::default();
    }

    pub fn series(&self) -> impl Iterator<Item = (Key, Series)> {
        self.metrics.series.iter().map(|(key, series)| (key.clone(), series.clone()))
    }

    /// How many records and rows the next batch would hold, at least.
    pub fn batch_size(&mut self) -> usize {
        self.outputs.len()
            + usize::from(self.storage.rewrite.is_some())
            + self.tables().iter().map(|table| table.changed_rows()).sum::<usize>()
    }

    /// The records since the last batch, and the state that goes with them.
    pub fn take_batch(&mut self) -> Batch {
        let series = self.metrics.series.changes().map(|(key, series)| (key.clone(), series.cloned())).collect();
        let state = if self.options.will_resume { self.take_state() } else { StateChanges::default() };
        self.tables().into_iter().for_each(Stored::forget_changes);
        Batch { outputs: std::mem::take(&mut self.outputs), state, series }
    }

    fn take_state(&mut self) -> StateChanges {
        let mut storage = std::mem::take(&mut self.storage);
        let mut tables = self.tables();
        let mut changes = StateChanges::default();
        let live_bytes: usize =
            tables.iter().zip(storage.samples).map(|(table, (rows, bytes))| table.rows() * (bytes / rows.max(1))).sum();
        if storage.rewrite.is_none() && storage.logged_bytes > MAX_GROWTH * live_bytes + SMALL_LOG_BYTES {
            let rows =
                tables.iter().enumerate().flat_map(|(number, table)| table.keys().into_iter().map(move |key| (number, key)));
            (storage.rewrite, changes.begins_rewrite) = (Some((rows.collect(), storage.logged_bytes)), true);
        }
        if let Some((waiting, obsolete_bytes)) = &mut storage.rewrite {
            let share = tables.iter().map(|table| table.changed_rows()).sum::<usize>().max(MIN_REWRITTEN_ROWS);
            waiting.drain(waiting.len().saturating_sub(share)..).for_each(|(number, key)| tables[number].touch(&key));
            if waiting.is_empty() {
                storage.logged_bytes -= *obsolete_bytes;
                (storage.rewrite, changes.ends_rewrite) = (None, true);
            }
        }
        let count: usize = tables.iter().map(|table| table.changed_rows()).sum();
        if count > 0 {
            let _ = rmp_serde::encode::write(&mut changes.bytes, &count);
        }
        for (number, (table, sample)) in tables.iter().zip(&mut storage.samples).enumerate() {
            let start = changes.bytes.len();
            table.write_changes(number, &mut changes.bytes);
            *sample = (sample.0 + table.changed_rows(), sample.1 + changes.bytes.len() - start);
        }
        storage.logged_bytes += changes.bytes.len();
        self.storage = storage;
        changes
    }
}
