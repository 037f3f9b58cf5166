//! A map that remembers which of its rows the journal has not seen yet.

use crate::model::{Key, Map};

pub struct Table<V> {
    rows: Map<Key, V>,
    /// For each changed row, whether the journal holds an earlier version.
    changed: Map<Key, bool>,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { rows: Map::default(), changed: Map::default() }
    }
}

impl<V> Table<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.rows.get(key)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.rows.contains_key(key)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Key, &V)> {
        self.rows.iter()
    }

    /// In order, so that what follows from them does not depend on hashing.
    pub fn keys_where(&self, mut wanted: impl FnMut(&str, &V) -> bool) -> Vec<Key> {
        let mut keys: Vec<Key> = self.rows.iter().filter(|(key, value)| wanted(key, value)).map(|(key, _)| key.clone()).collect();
        keys.sort_unstable();
        keys
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut V> {
        if !self.changed.contains_key(key) {
            self.changed.insert(self.rows.get_key_value(key)?.0.clone(), true);
        }
        self.rows.get_mut(key)
    }

    pub fn get_or_insert(&mut self, key: &str, new: impl FnOnce() -> V) -> &mut V {
        let known = self.rows.get_key_value(key).map(|(key, _)| key.clone());
        let is_stored = known.is_some();
        let key = known.unwrap_or_else(|| key.into());
        self.changed.entry(key.clone()).or_insert(is_stored);
        self.rows.entry(key).or_insert_with(new)
    }

    pub fn insert(&mut self, key: Key, value: V) {
        let is_stored = self.rows.insert(key.clone(), value).is_some();
        self.changed.entry(key).or_insert(is_stored);
    }

    pub fn remove(&mut self, key: &str) -> Option<V> {
        let (key, value) = self.rows.remove_entry(key)?;
        if !*self.changed.entry(key.clone()).or_insert(true) {
            self.changed.remove(&key);
        }
        Some(value)
    }

    pub fn remove_where(&mut self, unwanted: impl FnMut(&str, &V) -> bool) {
        self.keys_where(unwanted).iter().for_each(|key| drop(self.remove(key)));
    }

    /// Adds a row that came from the journal.
    pub fn restore(&mut self, key: Key, value: V) {
        self.rows.insert(key, value);
    }

    /// The rows that changed since `forget_changes`; None for one that was removed.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = (&Key, Option<&V>)> {
        self.changed.keys().map(|key| (key, self.rows.get(key)))
    }

    pub fn forget_changes(&mut self) {
        self.changed.clear();
    }
}
