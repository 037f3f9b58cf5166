//! Writes the engine's tables as a log of changed rows, and reads them back.
//!
//! Appending costs a few pages for each commit, where updating rows in place costs one or two for each row. Once most of
//! the log is superseded, the engine writes all rows again, a few with each batch, and the journal drops what came before.
//!
//! A row is its table's number, its key and its value or nil, in MessagePack. Structs are arrays, so a field can be added at
//! the end of one, with `#[serde(default)]`, in the same format version.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Engine, store::Store, table::Table};
use crate::model::{Batch, Key, Series, Set, StateChanges};

type DecodeError = rmp_serde::decode::Error;

const TABLES: usize = 11;
const OBJECTS: usize = 0;
/// The log is rewritten once it is this many times the size of the state, and not small.
const MAX_GROWTH: usize = 3;
const SMALL_LOG_BYTES: usize = 256 << 10;
/// What a batch rewrites at least. A busy one rewrites as much as it changes, so that the rewrite is sure to end.
const MIN_REWRITTEN_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Storage {
    logged_bytes: usize,
    /// What the last batch took for its own changes.
    changed_bytes: usize,
    /// While the log is being rewritten: the rows still to come, and how large the log was when that began.
    rewrite: Option<(Vec<(usize, Key)>, usize)>,
    /// While loading: the rows whose latest version has been read.
    loaded: [Set<Key>; TABLES],
}

#[derive(Serialize, Deserialize)]
struct Row<'a>(usize, &'a str, #[serde(borrow, with = "serde_bytes")] Option<&'a [u8]>);

/// What is done to all tables alike.
trait Stored {
    /// Returns the key, shared with the table.
    fn load(&mut self, key: &str, value: &[u8]) -> Result<Key, DecodeError>;
    fn write_changes(&mut self, table: usize, log: &mut Vec<u8>);
    fn forget_changes(&mut self);
    /// Has the row written again, and says how large it is.
    fn touch(&mut self, key: &str) -> usize;
    fn keys(&self) -> Vec<Key>;
    fn bytes(&self) -> usize;
    fn changed_rows(&self) -> usize;
}

/// Returns the size of the key and the value.
fn write_row(table: usize, key: &str, value: Option<&impl Serialize>, buffer: &mut Vec<u8>, log: &mut Vec<u8>) -> usize {
    buffer.clear();
    // Plain data written to memory cannot fail.
    let value = value.and_then(|value| rmp_serde::encode::write(buffer, value).ok());
    let _ = rmp_serde::encode::write(log, &Row(table, key, value.map(|()| &buffer[..])));
    key.len() + buffer.len()
}

impl<V: Serialize + DeserializeOwned> Stored for Table<V> {
    fn load(&mut self, key: &str, value: &[u8]) -> Result<Key, DecodeError> {
        let key = Key::from(key);
        self.restore(key.clone(), rmp_serde::from_slice(value)?, key.len() + value.len());
        Ok(key)
    }

    fn write_changes(&mut self, table: usize, log: &mut Vec<u8>) {
        let mut buffer = Vec::new();
        self.store_changes(|key, value| write_row(table, key, value, &mut buffer, log));
    }

    fn forget_changes(&mut self) {
        Table::forget_changes(self);
    }

    fn touch(&mut self, key: &str) -> usize {
        Table::touch(self, key)
    }

    fn keys(&self) -> Vec<Key> {
        self.iter().map(|(key, _)| key.clone()).collect()
    }

    fn bytes(&self) -> usize {
        self.stored_bytes
    }

    fn changed_rows(&self) -> usize {
        self.changes().len()
    }
}

/// The table of desired states.
impl Stored for Store {
    fn load(&mut self, key: &str, value: &[u8]) -> Result<Key, DecodeError> {
        let key = self.uid(key);
        self.loaded_desires.push((key.clone(), rmp_serde::from_slice(value)?));
        Ok(key)
    }

    fn write_changes(&mut self, table: usize, log: &mut Vec<u8>) {
        let mut buffer = Vec::new();
        for uid in &self.new_desires {
            write_row(table, uid, self.get(uid).map(|object| &object.desired), &mut buffer, log);
        }
    }

    fn forget_changes(&mut self) {
        self.new_desires.clear();
    }

    fn touch(&mut self, key: &str) -> usize {
        self.new_desires.insert(self.uid(key));
        key.len() + self.get(key).map_or(0, |object| object.desired.size())
    }

    fn keys(&self) -> Vec<Key> {
        self.objects.keys()
    }

    fn bytes(&self) -> usize {
        self.desired_bytes
    }

    fn changed_rows(&self) -> usize {
        self.new_desires.len()
    }
}

impl Engine {
    /// By its number in the journal's format.
    fn table(&mut self, number: usize) -> &mut dyn Stored {
        match number {
            OBJECTS => &mut self.store.objects,
            1 => &mut self.store,
            2 => &mut self.streams.positions,
            3 => &mut self.metrics.series,
            4 => &mut self.rollouts.open,
            5 => &mut self.rollouts.participants,
            6 => &mut self.evidence.sets,
            7 => &mut self.evidence.members,
            8 => &mut self.evidence.nodes,
            9 => &mut self.evidence.namespaces,
            _ => &mut self.evidence.notes,
        }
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
                Some(value) if table == OBJECTS => self.store.restore(rmp_serde::from_slice(value)?, key.len() + value.len()),
                Some(value) => self.table(table).load(key, value)?,
                None => key.into(),
            };
            self.storage.loaded[table].insert(key);
        }
        Ok(())
    }

    pub(super) fn finish_loading(&mut self) {
        self.storage.loaded = Default::default();
        self.store.finish_loading();
    }

    pub fn series(&self) -> impl Iterator<Item = (Key, Series)> {
        self.metrics.series.iter().map(|(key, series)| (key.clone(), series.clone()))
    }

    fn changed_rows(&mut self) -> usize {
        (0..TABLES).map(|number| self.table(number).changed_rows()).sum()
    }

    /// How many rows the next batch would hold, at least.
    pub fn batch_size(&mut self) -> usize {
        usize::from(self.storage.rewrite.is_some()) + self.changed_rows()
    }

    /// Take the outputs first, so that no state is stored without them.
    pub fn take_batch(&mut self) -> Batch {
        let series = self.metrics.series.changes().map(|(key, series)| (key.clone(), series.cloned())).collect();
        let state = if self.options.will_resume { self.take_state() } else { StateChanges::default() };
        (0..TABLES).for_each(|number| self.table(number).forget_changes());
        Batch { state, series }
    }

    fn take_state(&mut self) -> StateChanges {
        let mut storage = std::mem::take(&mut self.storage);
        let mut changes = StateChanges::default();
        let live_bytes: usize = (0..TABLES).map(|number| self.table(number).bytes()).sum();
        if storage.rewrite.is_none() && storage.logged_bytes > MAX_GROWTH * live_bytes + SMALL_LOG_BYTES {
            let rows = (0..TABLES).flat_map(|number| self.table(number).keys().into_iter().map(move |key| (number, key)));
            (storage.rewrite, changes.begins_rewrite) = (Some((rows.collect(), storage.logged_bytes)), true);
        }
        let mut rewritten_bytes = 0;
        if let Some((waiting, obsolete_bytes)) = &mut storage.rewrite {
            while rewritten_bytes < storage.changed_bytes.max(MIN_REWRITTEN_BYTES)
                && let Some((number, key)) = waiting.pop()
            {
                rewritten_bytes += self.table(number).touch(&key);
            }
            if waiting.is_empty() {
                storage.logged_bytes -= *obsolete_bytes;
                (storage.rewrite, changes.ends_rewrite) = (None, true);
            }
        }
        let count = self.changed_rows();
        if count > 0 {
            changes.bytes.reserve((storage.changed_bytes + rewritten_bytes) * 5 / 4);
            let _ = rmp_serde::encode::write(&mut changes.bytes, &count);
        }
        (0..TABLES).for_each(|number| self.table(number).write_changes(number, &mut changes.bytes));
        storage.changed_bytes = changes.bytes.len().saturating_sub(rewritten_bytes);
        storage.logged_bytes += changes.bytes.len();
        self.storage = storage;
        changes
    }
}
