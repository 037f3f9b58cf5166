//! How each watch is doing, for the probes and metrics.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::{Text, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchState {
    Listing,
    Watching,
    Retrying,
    Forbidden,
    Missing,
    Unavailable,
}

#[derive(Clone, Debug)]
pub struct WatchHealth {
    pub group: Text,
    pub kind: Text,
    pub namespace: Text,
    pub state: WatchState,
    pub problem: String,
    /// When it was last known to be current, or else when it was set up.
    pub contact: Time,
    /// It has been listed, or reported as unavailable, at least once.
    pub has_answered: bool,
}

#[derive(Clone, Default)]
pub struct Watches(Arc<Mutex<BTreeMap<Text, WatchHealth>>>);

impl Watches {
    pub fn lock(&self) -> MutexGuard<'_, BTreeMap<Text, WatchHealth>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn are_ready(&self) -> bool {
        self.lock().values().all(|watch| watch.has_answered)
    }
}
