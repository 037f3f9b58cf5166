//! The log of the engine's state.

use rusqlite::Connection;

use crate::model::StateChanges;

/// Obsolete entries to drop with each commit.
const SLICE: i64 = 32;

#[derive(Clone, Copy)]
pub struct StateLog {
    pub bytes: i64,
    first: i64,
    next: i64,
    rewrite_began_at: i64,
    /// Entries before this one are obsolete. They go oldest first, so the log is whole at whichever one a crash stops that.
    needed_from: i64,
}

impl StateLog {
    pub fn open(connection: &Connection) -> rusqlite::Result<Self> {
        let query = "SELECT ifnull(sum(length(changes)), 0), ifnull(min(id), 1), ifnull(max(id), 0) + 1 FROM state";
        let (bytes, first, next) = connection.query_one(query, [], |row| row.try_into())?;
        Ok(Self { bytes, first, next, rewrite_began_at: first, needed_from: first })
    }

    pub fn append(&mut self, connection: &Connection, changes: &StateChanges) -> rusqlite::Result<()> {
        if changes.begins_rewrite {
            self.rewrite_began_at = self.next;
        }
        if !changes.bytes.is_empty() {
            connection.prepare_cached("INSERT OR FAIL INTO state VALUES (?1, ?2)")?.execute((self.next, &changes.bytes[..]))?;
            (self.next, self.bytes) = (self.next + 1, self.bytes + changes.bytes.len() as i64);
        }
        if changes.ends_rewrite {
            self.needed_from = self.rewrite_began_at;
        }
        if self.first < self.needed_from {
            self.first = self.needed_from.min(self.first + SLICE);
            let size = "SELECT ifnull(sum(length(changes)), 0) FROM state WHERE id < ?1";
            self.bytes -= connection.prepare_cached(size)?.query_one([self.first], |row| row.get::<_, i64>(0))?;
            connection.prepare_cached("DELETE FROM state WHERE id < ?1")?.execute([self.first])?;
        }
        Ok(())
    }
}
