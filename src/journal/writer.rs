//! Opens the journal and commits batches to it.

use std::{fmt::Display, sync::Arc, time::Duration};

use rusqlite::{Connection, ErrorCode, config::DbConfig, params};
use tokio::sync::mpsc;
use tracing::{error, info, warn};

use super::{
    Checkpoint, Cursor, Entries, Location, Progress, Retention, Sink, Unusable,
    directory::{DATABASE, Directory, mark_corrupt},
    names,
    progress::Condition,
    retention::{self, Ledger, PAGE_BYTES},
    schema,
    state::StateLog,
};
use crate::model::{Batch, Time};

const CURSOR_INTERVAL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Commit {
    pub entries: Entries,
    pub batch: Batch,
    /// The engine's time, by which records age.
    pub now: Time,
    pub checkpoint: Option<Checkpoint>,
}

impl Commit {
    fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.batch.state.bytes.is_empty()
    }
}

pub struct Journal {
    connection: Connection,
    directory: Arc<Directory>,
    retention: Retention,
    ledger: Ledger,
    state: StateLog,
    cursors_stored_at: Time,
    stored_cursors: Vec<[i64; 4]>,
    pub progress: Arc<Progress>,
    pub key: [u8; 16],
    /// There was earlier state that this journal lacks, and no gap has been reported for that yet.
    pub has_lost_state: bool,
}

pub fn is_corruption(error: &rusqlite::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        || matches!(error, InvalidColumnType(..) | FromSqlConversionFailure(..) | Utf8Error(..))
}

impl Journal {
    /// Opens the journal and has `load` read it. If either finds it unusable, it is set aside and a new one begun.
    pub fn open<T>(
        location: &Location,
        retention: Retention,
        sinks: &[Sink],
        now: Time,
        load: impl Fn(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<(Self, T)> {
        let directory = Arc::new(Directory::lock(&location.directory)?);
        let attempt = |was_set_aside| {
            let journal = Self::connect(directory.clone(), location, retention, sinks, was_set_aside)?;
            load(&journal).map(|loaded| (journal, loaded))
        };
        let is_unusable = |error: &anyhow::Error| error.is::<Unusable>() || error.downcast_ref().is_some_and(is_corruption);
        match attempt(false) {
            Err(error) if is_unusable(&error) => {
                let aside = directory.set_aside(&now.timestamp().strftime("%Y%m%dT%H%M%SZ").to_string())?;
                warn!(
                    "the journal cannot be used: {error}. It was moved aside to {}; starting afresh, with a gap",
                    aside.display()
                );
                attempt(true)
            }
            result => {
                result.map_err(|error| error.context(format!("cannot open the journal in {}", location.directory.display())))
            }
        }
    }

    fn connect(
        directory: Arc<Directory>,
        location: &Location,
        retention: Retention,
        sinks: &[Sink],
        was_set_aside: bool,
    ) -> anyhow::Result<Self> {
        anyhow::ensure!(!directory.is_marked_corrupt(), Unusable("it is corrupt".into()));
        let connection = Connection::open(directory.path.join(DATABASE))?;
        // Otherwise SQLite plans a statement anew whenever its parameters change.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        let is_set_up = schema::is_set_up(&connection)?;
        let synchronous = if location.is_durable { "FULL" } else { "OFF" };
        connection.execute_batch(&format!(
            "PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA synchronous = {synchronous}; PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY;
             PRAGMA journal_size_limit = 16777216;"
        ))?;
        if !is_set_up {
            // The key is made after the tables, so it shows that there was a journal.
            let had_state = was_set_aside || location.had_predecessor || directory.has_key();
            schema::set_up(&connection, had_state)?;
        }
        let key = directory.key()?;
        let fingerprint = format!("{:x}", siphasher::sip::SipHasher13::new_with_key(&key).hash(b"fingerprint"));
        for (name, value, complaint) in [
            ("cluster", location.cluster.as_ref(), "it belongs to another cluster"),
            ("key", Some(&fingerprint), "the key file that goes with it is missing or another's"),
        ] {
            let Some(value) = value else { continue };
            connection.execute("INSERT OR IGNORE INTO meta VALUES (?1, ?2)", [name, value])?;
            let is_ours: bool =
                connection.query_one("SELECT value = ?2 FROM meta WHERE key = ?1", [name, value], |row| row.get(0))?;
            anyhow::ensure!(is_ours, Unusable(complaint.into()));
        }
        let head = "SELECT max(ifnull((SELECT max(seq) FROM records), 0), ifnull((SELECT max(position) FROM sinks), 0))";
        let ledger = Ledger::new(connection.query_one(head, [], |row| row.get(0))?);
        let has_lost_state =
            connection.query_one("SELECT count(*) FROM meta WHERE key = 'owes_gap' AND value", [], |row| row.get(0))?;
        let mut stored_cursors = Vec::new();
        for sink in sinks {
            connection.execute("INSERT OR IGNORE INTO sinks VALUES (?1, ?2, 0, 0, 0)", params![sink.name(), ledger.head])?;
            let query = "SELECT position, delivered, rejected, expired FROM sinks WHERE name = ?1";
            stored_cursors.push(connection.query_one(query, [sink.name()], |row| <(i64, i64, i64, i64)>::try_from(row))?.into());
        }
        let cursors = sinks.iter().zip(&stored_cursors).map(|(sink, values)| Arc::new(Cursor::new(*sink, *values))).collect();
        let condition =
            tokio::sync::watch::Sender::new(condition(&connection, ledger.head, retention::bytes_in_use(&connection)?)?);
        let progress = Arc::new(Progress { directory: directory.path.clone(), cursors, condition, series: Default::default() });
        let (state, cursors_stored_at) = (StateLog::open(&connection)?, Time::default());
        Ok(Self {
            connection,
            directory,
            retention,
            ledger,
            state,
            cursors_stored_at,
            stored_cursors,
            progress,
            key,
            has_lost_state,
        })
    }

    /// Passes the state of each stored batch to `load`, newest first.
    pub fn load_state<E: Display>(&self, mut load: impl FnMut(&[u8]) -> Result<(), E>) -> anyhow::Result<()> {
        let mut statement = self.connection.prepare("SELECT changes FROM state ORDER BY id DESC")?;
        let mut rows = statement.query([])?;
        let corrupt = |error: &dyn Display| Unusable(format!("it is corrupt ({error})"));
        while let Some(row) = rows.next()? {
            load(row.get_ref(0)?.as_blob().map_err(|error| corrupt(&error))?).map_err(|error| corrupt(&error))?;
        }
        Ok(())
    }

    /// Commits what arrives until the channel closes. While commits fail, it keeps trying and takes no more, which
    /// holds the watches back. Only corruption ends it early.
    pub fn run(mut self, mut commits: mpsc::Receiver<Commit>) -> anyhow::Result<()> {
        while let Some(commit) = commits.blocking_recv() {
            while let Err(failure) = self.commit(&commit) {
                if is_corruption(&failure) {
                    mark_corrupt(&self.directory.path);
                }
                anyhow::ensure!(
                    !self.directory.is_marked_corrupt(),
                    "the journal is corrupt ({failure}); the next start sets it aside"
                );
                let problem = Some(failure.to_string());
                if self.progress.condition.borrow().problem.is_none() {
                    error!(
                        "cannot write the journal in {}: {failure}. Is the disk full? Watching resumes once it can",
                        self.directory.path.display()
                    );
                }
                self.progress.condition.send_modify(|condition| condition.problem = problem);
                // Emptying the log may give back just enough room.
                let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
                std::thread::sleep(RETRY);
            }
            anyhow::ensure!(
                !commit.is_empty() || !self.directory.is_marked_corrupt(),
                "the journal is corrupt; the next start sets it aside"
            );
        }
        Ok(())
    }

    pub fn commit(&mut self, commit: &Commit) -> rusqlite::Result<()> {
        let (cursors, mut ledger, mut state) = (&self.progress.cursors, self.ledger.clone(), self.state);
        // A transaction that writes nothing costs no sync.
        let transaction = self.connection.transaction()?;
        ledger.head = commit.entries.insert(&transaction, ledger.head)?;
        names::index(&transaction, self.ledger.head, ledger.head)?;
        state.append(&transaction, &commit.batch.state)?;
        let bytes =
            ledger.trim(&transaction, self.retention, cursors, (commit.entries.len(), state.bytes.unsigned_abs()), commit.now)?;
        let mut stored = self.stored_cursors.clone();
        // Positions can wait a moment, which saves a page in most commits.
        let stores_cursors = commit.is_empty() || commit.now.distance(self.cursors_stored_at) >= CURSOR_INTERVAL;
        for ((cursor, stored), newly_expired) in cursors.iter().zip(&mut stored).zip(&ledger.expired) {
            let [position, delivered, rejected, expired] = cursor.values();
            let values = [position, delivered, rejected, expired + newly_expired];
            if (stores_cursors || *newly_expired > 0) && std::mem::replace(stored, values) != values {
                let row = params![cursor.sink.name(), position, delivered, rejected, values[3]];
                transaction.prepare_cached("REPLACE INTO sinks VALUES (?1, ?2, ?3, ?4, ?5)")?.execute(row)?;
            }
        }
        let condition = condition(&transaction, ledger.head, bytes)?;
        transaction.commit()?;

        let checkpoint = commit.checkpoint.clone().map(Arc::new);
        for (cursor, expired) in cursors.iter().zip(&ledger.expired) {
            cursor.count_expired(*expired);
            checkpoint.iter().for_each(|checkpoint| cursor.add_checkpoint(ledger.head, checkpoint.clone()));
        }
        (self.ledger, self.state, self.stored_cursors) = (ledger, state, stored);
        if stores_cursors {
            self.cursors_stored_at = commit.now;
        }
        self.progress.update_series(commit.batch.series.iter().cloned());
        if self.progress.condition.send_replace(condition).problem.is_some() {
            info!("the journal can be written again");
        }
        Ok(())
    }
}

fn condition(connection: &Connection, head: i64, bytes: u64) -> rusqlite::Result<Condition> {
    Ok(Condition { head, bytes, oldest: retention::oldest(connection)?, problem: None })
}
