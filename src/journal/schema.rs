//! The journal's format.

use rusqlite::Connection;

use super::Unusable;
use crate::model::{Record, RecordType, Status};

/// Stored as `user_version`. Raise it, and migrate, whenever an earlier release could misread what we write.
const FORMAT_VERSION: i64 = 1;

const TABLES: &str = "
    CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE sinks (name TEXT PRIMARY KEY, position INTEGER, delivered INTEGER, rejected INTEGER, expired INTEGER) WITHOUT ROWID;
    CREATE TABLE state (id INTEGER PRIMARY KEY, changes BLOB NOT NULL);
    CREATE TABLE records (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, tier INTEGER NOT NULL, owner INTEGER, object INTEGER, body TEXT NOT NULL);
    CREATE TABLE names (bucket, is_of_object, key, seq, tier, PRIMARY KEY (bucket, is_of_object, key, seq)) WITHOUT ROWID;
    CREATE INDEX notable ON records (tier) WHERE tier = 3;
";

/// Retention drops the lower tiers first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Span = 0,
    Routine = 1,
    /// What sets a failure or a deletion off, or ends one.
    Context = 2,
    /// Failures and StatefulSet pod deletions.
    Notable = 3,
}

impl Tier {
    pub fn of(record: &Record) -> Self {
        match record.r#type {
            _ if record.is_failure() || record.is_explained_deletion() => Self::Notable,
            RecordType::Apply if record.kind != "Pod" && record.kind != "ReplicaSet" => Self::Context,
            RecordType::Gap => Self::Context,
            RecordType::Status if record.is_transition() && record.previous.is_some_and(Status::is_bad) => Self::Context,
            _ => Self::Routine,
        }
    }
}

/// False for a database that is still empty.
pub fn is_set_up(connection: &Connection) -> anyhow::Result<bool> {
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        FORMAT_VERSION => Ok(true),
        0 if connection.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? => Ok(false),
        0 => Err(Unusable("it is not a kubewhy journal".into()).into()),
        version => Err(Unusable(format!("its format is {version}, and this release knows only {FORMAT_VERSION}")).into()),
    }
}

pub fn set_up(connection: &Connection, owes_gap: bool) -> rusqlite::Result<()> {
    connection.execute_batch(&format!(
        "BEGIN; {TABLES} INSERT INTO meta VALUES ('owes_gap', {owes_gap}); PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
    ))
}
