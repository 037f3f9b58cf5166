//! What the writer, the sinks and the metrics share: how far the journal goes, and how far each sink has got.

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::model::{Key, Series, Text, Time, stream_key};

const MAX_CHECKPOINTS: usize = 300;
const MAX_NAMED_STREAMS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    Stdout,
    Traces,
    Logs,
}

impl Sink {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Traces => "otlp_traces",
            Self::Logs => "otlp_logs",
        }
    }
}

/// A place in the journal, in terms that another replica can find in its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub time: Time,
    /// By stream.
    revisions: BTreeMap<Text, u64>,
    /// What the streams that are left out have reached at least.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    others: Option<u64>,
}

impl Checkpoint {
    /// It has to fit into a Lease, so of very many streams it names only those that are furthest behind.
    pub fn new(time: Time, mut revisions: Vec<(Text, u64)>) -> Self {
        revisions.sort_unstable_by_key(|stream| stream.1);
        let others = revisions.get(MAX_NAMED_STREAMS).map(|stream| stream.1);
        Self { time, revisions: revisions.into_iter().take(MAX_NAMED_STREAMS).collect(), others }
    }

    /// None if nothing is known of that stream.
    pub fn reached(&self, group: &str, kind: &str, namespace: &str) -> Option<u64> {
        let named = [namespace, ""].iter().find_map(|namespace| self.revisions.get(&stream_key(group, kind, namespace)));
        named.copied().or(self.others)
    }
}

pub struct Cursor {
    pub sink: Sink,
    /// The position, and how many entries were delivered, rejected and expired.
    values: [AtomicI64; 4],
    checkpoints: Mutex<VecDeque<(i64, Arc<Checkpoint>)>>,
}

impl Cursor {
    pub(super) fn new(sink: Sink, values: [i64; 4]) -> Self {
        Self { sink, values: values.map(AtomicI64::new), checkpoints: Mutex::default() }
    }

    /// The position, and how many entries were delivered, rejected and expired.
    pub fn values(&self) -> [i64; 4] {
        self.values.each_ref().map(|value| value.load(Relaxed))
    }

    pub fn position(&self) -> i64 {
        self.values[0].load(Relaxed)
    }

    /// The journal stores it with its next commit. After a crash before that, the entries are sent again.
    pub fn acknowledge(&self, position: i64, delivered: usize, rejected: usize) {
        self.values[1].fetch_add(delivered as i64, Relaxed);
        self.values[2].fetch_add(rejected as i64, Relaxed);
        self.values[0].fetch_max(position, Relaxed);
    }

    pub(super) fn count_expired(&self, count: i64) {
        self.values[3].fetch_add(count, Relaxed);
    }

    /// The latest checkpoint that this sink has passed.
    pub fn checkpoint(&self) -> Option<Arc<Checkpoint>> {
        let mut checkpoints = self.checkpoints.lock().unwrap_or_else(PoisonError::into_inner);
        let passed = checkpoints.iter().take_while(|checkpoint| checkpoint.0 <= self.position()).count();
        checkpoints.drain(..passed.checked_sub(1)?);
        checkpoints.front().map(|checkpoint| checkpoint.1.clone())
    }

    pub(super) fn add_checkpoint(&self, head: i64, checkpoint: Arc<Checkpoint>) {
        self.checkpoint();
        let mut checkpoints = self.checkpoints.lock().unwrap_or_else(PoisonError::into_inner);
        checkpoints.truncate(MAX_CHECKPOINTS);
        checkpoints.push_back((head, checkpoint));
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Condition {
    /// The last sequence number that is committed.
    pub head: i64,
    pub bytes: u64,
    pub oldest: Option<Time>,
    /// Why commits fail, while they do.
    pub problem: Option<String>,
}

pub struct Progress {
    pub directory: PathBuf,
    pub cursors: Vec<Arc<Cursor>>,
    pub condition: watch::Sender<Condition>,
    /// As committed, so that no scrape sees a count that a crash could take back.
    pub(super) series: Mutex<BTreeMap<Key, Series>>,
}

impl Progress {
    pub fn head(&self) -> i64 {
        self.condition.borrow().head
    }

    /// In the order of their keys, so that a metric's series come together.
    pub fn series(&self) -> Vec<(Key, Series)> {
        self.series
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .map(|(key, series)| (key.clone(), series.clone()))
            .collect()
    }

    pub fn update_series(&self, changes: impl Iterator<Item = (Key, Option<Series>)>) {
        let mut all = self.series.lock().unwrap_or_else(PoisonError::into_inner);
        for (key, series) in changes {
            match series {
                Some(series) => all.insert(key, series),
                None => all.remove(&key),
            };
        }
    }

    pub fn backlog(&self, cursor: &Cursor) -> i64 {
        (self.head() - cursor.position()).max(0)
    }

    /// Waits until there is something for `cursor`.
    pub async fn wait_beyond(&self, cursor: &Cursor) {
        // The sender is in `self`, so the channel cannot close.
        let _ = self.condition.subscribe().wait_for(|condition| condition.head > cursor.position()).await;
    }
}
