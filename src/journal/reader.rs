//! Reads the journal, also from another process and while it is being written.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, OptionalExtension, config::DbConfig, params};

use super::{
    NameKey, Sink, Tier,
    directory::{DATABASE, mark_corrupt},
    names::{self, BUCKET_BITS},
    schema,
    writer::is_corruption,
};
use crate::model::Time;

/// Bounds on one read for a sink. The bytes keep an OTLP request under the 4 MiB that collectors take.
const MAX_ENTRIES: usize = 2048;
const MAX_BYTES: usize = 1 << 20;

pub struct Reader {
    connection: Connection,
    directory: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub seq: i64,
    pub time: Time,
    pub body: String,
}

/// The records filed under a name.
#[derive(Clone, Copy)]
pub struct Lookup {
    pub keys: (NameKey, NameKey),
    /// Records about the object of that name, where it is not a top owner. Otherwise all under the top owner of that name.
    pub is_by_object: bool,
    pub least_tier: Tier,
}

fn entry(row: &rusqlite::Row) -> rusqlite::Result<Entry> {
    Ok(Entry { seq: row.get(0)?, time: Time(row.get(1)?), body: row.get(2)? })
}

impl Reader {
    pub fn open(directory: &Path) -> anyhow::Result<Self> {
        let path = directory.join(DATABASE);
        anyhow::ensure!(
            path.is_file(),
            "there is no journal in {}: give the directory that `kubewhy run` had as --state-dir",
            directory.display()
        );
        let connect = |options: &str| {
            let name = percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), percent_encoding::NON_ALPHANUMERIC);
            let connection = Connection::open_with_flags(
                format!("file:{name}{options}"),
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?;
            schema::is_set_up(&connection).map(|is_set_up| (connection, is_set_up))
        };
        // SQLite wants to make its log even to read, which a copy in a read-only place does not allow, or need.
        let opened = connect("")
            .or_else(|error| if path.with_extension("db-wal").exists() { Err(error) } else { connect("?immutable=1") });
        let (connection, is_set_up) = opened.map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
        anyhow::ensure!(is_set_up, "the journal in {} is empty", directory.display());
        connection.pragma_update(None, "cache_size", -256)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Self { connection, directory: directory.into() })
    }

    /// The next entries for `sink` after `position`, up to `head`, and the position that they reach.
    pub fn next_for(&self, sink: Sink, position: i64, head: i64) -> rusqlite::Result<(Vec<Entry>, i64)> {
        let read = || {
            let query = "SELECT seq, time, body FROM records WHERE seq > ?1 AND seq <= ?2 AND (tier = 0) = ?3 ORDER BY seq";
            let (mut entries, mut bytes) = (Vec::new(), 0);
            for found in self.connection.prepare_cached(query)?.query_map(params![position, head, sink == Sink::Traces], entry)? {
                let found = entries.push_mut(found?);
                let reached = found.seq;
                bytes += found.body.len();
                if entries.len() >= MAX_ENTRIES || bytes >= MAX_BYTES {
                    return Ok((entries, reached));
                }
            }
            Ok((entries, head))
        };
        read().inspect_err(|error| self.note_corruption(error))
    }

    /// Lets the daemon know, which then starts afresh.
    fn note_corruption(&self, error: &rusqlite::Error) {
        if is_corruption(error) {
            mark_corrupt(&self.directory);
        }
    }

    /// Visits matching records before `before`, newest first, for as long as `visit` says to go on.
    pub fn look_up(&self, lookup: Lookup, before: i64, mut visit: impl FnMut(Entry) -> bool) -> rusqlite::Result<()> {
        // One snapshot, so that the writer cannot fill the last bucket between two queries.
        let _snapshot = self.connection.unchecked_transaction()?;
        let bounds = "SELECT ifnull((SELECT min(seq) FROM records), 1), ifnull((SELECT max(seq) FROM records), 0)";
        let (first, last): (i64, i64) = self.connection.query_one(bounds, [], |row| row.try_into())?;
        let indexed = "SELECT seq FROM names WHERE bucket = ?1 AND is_of_object = ?2 AND key BETWEEN ?3 AND ?4 AND tier >= ?5";
        let unindexed = "SELECT seq FROM records WHERE seq >= ?1 AND iif(?2, object, owner) BETWEEN ?3 AND ?4 AND tier >= ?5";
        let mut by_seq = self.connection.prepare_cached("SELECT seq, time, body FROM records WHERE seq = ?1")?;
        for bucket in (first >> BUCKET_BITS..=last.min(before) >> BUCKET_BITS).rev() {
            let (query, place) =
                if bucket == last >> BUCKET_BITS { (unindexed, names::span(bucket).0) } else { (indexed, bucket) };
            let parameters = [place, lookup.is_by_object.into(), lookup.keys.0.0, lookup.keys.1.0, lookup.least_tier as i64];
            let mut found = self
                .connection
                .prepare_cached(query)?
                .query_map(parameters, |row| row.get(0))?
                .collect::<Result<Vec<i64>, _>>()?;
            found.sort_unstable();
            for seq in found.into_iter().rev().filter(|seq| *seq < before) {
                // The index can outlast a record.
                if by_seq.query_one([seq], entry).optional()?.is_some_and(|found| !visit(found)) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Visits failures and StatefulSet pod deletions before `before`, newest first, for as long as `visit` says to go on.
    pub fn notable(&self, before: i64, mut visit: impl FnMut(Entry) -> bool) -> rusqlite::Result<()> {
        let mut statement = self
            .connection
            .prepare("SELECT seq, time, body FROM records INDEXED BY notable WHERE tier = 3 AND seq < ?1 ORDER BY seq DESC")?;
        for found in statement.query_map([before], entry)? {
            if !visit(found?) {
                break;
            }
        }
        Ok(())
    }

    pub fn oldest(&self) -> rusqlite::Result<Option<Time>> {
        super::retention::oldest(&self.connection)
    }
}
