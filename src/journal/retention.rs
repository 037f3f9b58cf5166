//! Drops old records, a slice with each commit, keeping longest what people come looking for.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use rusqlite::{Connection, OptionalExtension, params};

use super::{Cursor, Sink, Tier, names};
use crate::model::Time;

/// Twice the usual size, which halves the system calls of a commit.
pub const PAGE_BYTES: i64 = 8192;
/// How many entries go at once. Larger slices spare most commits the work, but would take too much of a small journal.
const SLICES: std::ops::RangeInclusive<u64> = 64..=512;
/// Beyond the number of entries that a commit adds, so that a backlog of old ones shrinks.
const EXTRA_PER_COMMIT: usize = 1024;
const TYPICAL_ENTRY_BYTES: u64 = 600;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub age: Duration,
    /// Of the records. The state of objects comes on top.
    pub bytes: u64,
}

/// What changes with a commit. It is a copy, so that a commit that fails leaves no trace.
#[derive(Clone, Default)]
pub struct Ledger {
    pub head: i64,
    /// For each bucket of the name index, how many of its records have gone since it was purged.
    thinned: BTreeMap<i64, usize>,
    /// For each tier, the sequence number up to which it is empty.
    swept: [i64; 4],
    /// For each sink, how many of its entries this commit dropped before it had them.
    pub expired: Vec<i64>,
}

pub fn bytes_in_use(connection: &Connection) -> rusqlite::Result<u64> {
    let pragma = |statement| connection.prepare_cached(statement)?.query_one([], |row| row.get::<_, i64>(0));
    Ok(((pragma("PRAGMA page_count")? - pragma("PRAGMA freelist_count")?) * PAGE_BYTES).unsigned_abs())
}

pub fn oldest(connection: &Connection) -> rusqlite::Result<Option<Time>> {
    connection
        .prepare_cached("SELECT time FROM records ORDER BY seq LIMIT 1")?
        .query_one([], |row| row.get(0).map(Time))
        .optional()
}

impl Ledger {
    pub fn new(head: i64) -> Self {
        Self { head, ..Self::default() }
    }

    /// Returns the bytes that are in use afterwards.
    pub fn trim(
        &mut self,
        connection: &Connection,
        limits: Retention,
        cursors: &[Arc<Cursor>],
        (added, state_bytes): (usize, u64),
        now: Time,
    ) -> rusqlite::Result<u64> {
        let slice = (limits.bytes >> 20).clamp(*SLICES.start(), *SLICES.end()) as i64;
        self.expired = vec![0; cursors.len()];
        let mut allowance = added + EXTRA_PER_COMMIT;
        let cutoff = now - limits.age;
        // A short backlog is only what a sink is about to read. That must get out, however old it is or full the journal.
        let is_keeping_up = |position: &i64| (self.head - position).unsigned_abs() * TYPICAL_ENTRY_BYTES <= limits.bytes / 4;
        let reach = cursors.iter().map(|cursor| cursor.position()).filter(is_keeping_up).min().unwrap_or(self.head);
        while allowance > 0 && oldest(connection)?.is_some_and(|time| time < cutoff) {
            let statement =
                "DELETE FROM records WHERE seq IN (SELECT seq FROM records WHERE seq <= ?1 ORDER BY seq LIMIT ?2) AND time < ?3";
            match self.delete(connection, cursors, statement, params![reach, slice, cutoff.0])?.len() {
                0 => break,
                dropped => allowance = allowance.saturating_sub(dropped),
            }
        }
        let mut in_use = bytes_in_use(connection)?;
        while allowance > 0 && in_use.saturating_sub(state_bytes) > limits.bytes {
            match self.drop_least_needed(connection, reach, slice, cursors)? {
                0 => break,
                dropped => (allowance, in_use) = (allowance.saturating_sub(dropped), bytes_in_use(connection)?),
            }
        }
        let is_spread_thin = self.thinned.len() > 8;
        let mut due = self.thinned.extract_if(.., |_, dropped| is_spread_thin || *dropped >= 1 << (names::BUCKET_BITS - 1));
        due.try_for_each(|(bucket, _)| names::purge(connection, bucket))?;
        Ok(in_use)
    }

    fn drop_least_needed(
        &mut self,
        connection: &Connection,
        reach: i64,
        slice: i64,
        cursors: &[Arc<Cursor>],
    ) -> rusqlite::Result<usize> {
        for (tier, up_to) in [(Tier::Routine, reach), (Tier::Context, reach), (Tier::Notable, reach), (Tier::Notable, self.head)]
        {
            let statement = "DELETE FROM records WHERE seq IN (SELECT seq FROM records WHERE seq > ?1 AND seq <= ?2 AND tier <= ?3 ORDER BY seq LIMIT ?4)";
            let swept = self.swept[tier as usize];
            let dropped = self.delete(connection, cursors, statement, params![swept, up_to, tier as i64, slice])?;
            self.swept[tier as usize] = dropped.iter().copied().max().unwrap_or(up_to).max(swept);
            if !dropped.is_empty() {
                return Ok(dropped.len());
            }
        }
        Ok(0)
    }

    /// Runs a DELETE and accounts for what it dropped. Returns their sequence numbers.
    fn delete(
        &mut self,
        connection: &Connection,
        cursors: &[Arc<Cursor>],
        statement: &str,
        parameters: impl rusqlite::Params,
    ) -> rusqlite::Result<Vec<i64>> {
        let mut statement = connection.prepare_cached(&format!("{statement} RETURNING seq, tier"))?;
        let dropped = statement.query_map(parameters, |row| {
            let (seq, tier): (i64, i64) = row.try_into()?;
            *self.thinned.entry(seq >> names::BUCKET_BITS).or_default() += 1;
            for (cursor, expired) in cursors.iter().zip(&mut self.expired) {
                *expired += i64::from(seq > cursor.position() && (cursor.sink == Sink::Traces) == (tier == Tier::Span as i64));
            }
            Ok(seq)
        });
        dropped?.collect()
    }
}
