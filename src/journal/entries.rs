//! Records and spans in the form in which they are stored.

use rusqlite::{Connection, params, types::ValueRef};

use super::{Tier, names};
use crate::model::{Output, Record, RecordType, Time};

/// A record that would be larger keeps its paths and loses its values.
const MAX_RECORD_BYTES: usize = 256 << 10;

/// Those of one commit. Each is encoded as soon as it is made, while it is still in the processor's cache.
#[derive(Default)]
pub struct Entries {
    heads: Vec<Head>,
    bodies: Vec<u8>,
    reports_lost_state: bool,
}

struct Head {
    time: Time,
    tier: Tier,
    owner: Option<i64>,
    object: Option<i64>,
    body: std::ops::Range<usize>,
}

impl Entries {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    /// Leaves room for as much again, which the next commit is likely to need.
    pub fn take(&mut self) -> Self {
        let (heads, bodies) = (Vec::with_capacity(self.heads.len()), Vec::with_capacity(self.bodies.len() * 5 / 4));
        std::mem::replace(self, Self { heads, bodies, reports_lost_state: false })
    }

    /// A span ages from `now`.
    pub fn push(&mut self, output: &Output, now: Time) {
        let start = self.bodies.len();
        let (time, tier, (owner, object)) = match output {
            Output::Span(span) => {
                self.write(span);
                (now, Tier::Span, (None, None))
            }
            Output::Record(record) => {
                self.write_record(record);
                (record.timestamp, Tier::of(record), names::keys(record))
            }
        };
        self.heads.push(Head { time, tier, owner, object, body: start..self.bodies.len() });
    }

    fn write_record(&mut self, record: &Record) {
        let start = self.bodies.len();
        self.write(record);
        if self.bodies.len() - start > MAX_RECORD_BYTES {
            self.bodies.truncate(start);
            self.write(&record.without_values());
        }
        self.reports_lost_state |= record.r#type == RecordType::Gap && record.reason == "StateLost";
    }

    fn write(&mut self, body: &impl serde::Serialize) {
        // Plain data written to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.bodies, body);
    }

    /// Numbers them on from `head`, and returns the new one.
    pub(super) fn insert(&self, connection: &Connection, head: i64) -> rusqlite::Result<i64> {
        let mut statement = connection.prepare_cached("INSERT OR FAIL INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?;
        for (seq, Head { time, tier, owner, object, body }) in (head + 1..).zip(&self.heads) {
            statement.execute(params![seq, time.0, *tier as i64, owner, object, ValueRef::Text(&self.bodies[body.clone()])])?;
        }
        if self.reports_lost_state {
            connection.execute("DELETE FROM meta WHERE key = 'owes_gap'", [])?;
        }
        Ok(head + self.len() as i64)
    }
}
