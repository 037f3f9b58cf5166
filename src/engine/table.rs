//! A map that remembers which of its rows the journal has not seen yet.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::model::{Key, Map};

pub struct Table<V> {
    /// Its rows lie close together, so that large ones waste no room.
    rows: IndexMap<Key, Row<V>, RandomState>,
    /// For each changed row, whether the journal holds an earlier version.
    changed: Map<Key, bool>,
    /// Counts the batches.
    batch: u64,
    /// What the latest versions of all rows take in the journal.
    pub stored_bytes: usize,
}

struct Row<V> {
    value: V,
    /// Spares a second lookup for a row that changes again.
    changed_in: u64,
    stored_bytes: usize,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { rows: IndexMap::default(), changed: Map::default(), batch: 1, stored_bytes: 0 }
    }
}

impl<V> Table<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.rows.get(key).map(|row| &row.value)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.rows.contains_key(key)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Key, &V)> {
        self.rows.iter().map(|(key, row)| (key, &row.value))
    }

    /// In order, so that what follows from them does not depend on when they were added.
    pub fn keys_where(&self, mut wanted: impl FnMut(&str, &V) -> bool) -> Vec<Key> {
        let mut keys: Vec<Key> = self.iter().filter(|(key, value)| wanted(key, value)).map(|(key, _)| key.clone()).collect();
        keys.sort_unstable();
        keys
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut V> {
        let index = self.rows.get_index_of(key)?;
        Some(self.change(index))
    }

    pub fn get_or_insert(&mut self, key: &str, new: impl FnOnce() -> V) -> &mut V {
        let index = self.rows.get_index_of(key).unwrap_or_else(|| {
            self.insert(key.into(), new());
            self.rows.len() - 1
        });
        self.change(index)
    }

    fn change(&mut self, index: usize) -> &mut V {
        if std::mem::replace(&mut self.rows[index].changed_in, self.batch) != self.batch {
            self.changed.extend(self.rows.get_index(index).map(|(key, _)| (key.clone(), true)));
        }
        &mut self.rows[index].value
    }

    pub fn insert(&mut self, key: Key, value: V) {
        let former = self.rows.insert(key.clone(), Row { value, changed_in: self.batch, stored_bytes: 0 });
        self.stored_bytes -= former.as_ref().map_or(0, |row| row.stored_bytes);
        self.changed.entry(key).or_insert(former.is_some());
    }

    pub fn remove(&mut self, key: &str) -> Option<V> {
        let (key, row) = self.rows.swap_remove_entry(key)?;
        self.stored_bytes -= row.stored_bytes;
        if !*self.changed.entry(key.clone()).or_insert(true) {
            self.changed.remove(&key);
        }
        Some(row.value)
    }

    pub fn remove_where(&mut self, unwanted: impl FnMut(&str, &V) -> bool) {
        self.keys_where(unwanted).iter().for_each(|key| drop(self.remove(key)));
    }

    /// Adds a row that came from the journal.
    pub fn restore(&mut self, key: Key, value: V, stored_bytes: usize) {
        self.stored_bytes += stored_bytes;
        self.rows.insert(key, Row { value, changed_in: 0, stored_bytes });
    }

    /// Changes a row while loading, which the journal need not hear of.
    pub fn restored_mut(&mut self, key: &str) -> Option<&mut V> {
        self.rows.get_mut(key).map(|row| &mut row.value)
    }

    /// The rows that changed since `forget_changes`; None for one that was removed.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = (&Key, Option<&V>)> {
        self.changed.keys().map(|key| (key, self.get(key)))
    }

    /// Has `store` write each of those, and say how many bytes that took.
    pub fn store_changes(&mut self, mut store: impl FnMut(&str, Option<&V>) -> usize) {
        for key in self.changed.keys() {
            let row = self.rows.get_mut(key);
            let bytes = store(key, row.as_ref().map(|row| &row.value));
            if let Some(row) = row {
                self.stored_bytes = self.stored_bytes + bytes - std::mem::replace(&mut row.stored_bytes, bytes);
            }
        }
    }

    /// Counts a row as changed, and says how large it is.
    pub fn touch(&mut self, key: &str) -> usize {
        let Some(index) = self.rows.get_index_of(key) else { return 0 };
        self.change(index);
        self.rows[index].stored_bytes
    }

    pub fn forget_changes(&mut self) {
        self.changed.clear();
        self.batch += 1;
    }
}
