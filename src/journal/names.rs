//! The index from names to records.
//!
//! An index that is kept up row by row has each commit touch a page for nearly every record. This one is written a bucket
//! of sequence numbers at a time, in order, once the bucket is full. The last bucket is searched without it.

use rusqlite::{Connection, params};

use crate::model::{Record, RecordType};

pub const BUCKET_BITS: u32 = 12;

/// A hash of a name above one of its namespace, so that a range finds the name in every namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NameKey(pub i64);

impl NameKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        let hash = |text: &str, bits: u32| (siphasher::sip::SipHasher13::new().hash(text.as_bytes()) >> (64 - bits)) as i64;
        Self(hash(name, 31) << 16 | hash(namespace, 16))
    }

    pub fn in_any_namespace(self) -> (Self, Self) {
        (Self(self.0 & !0xffff), Self(self.0 | 0xffff))
    }
}

/// The keys of a record's top owner and of its object. An object that is its own top owner is found under that alone, and
/// gaps under the empty name.
pub fn keys(record: &Record) -> (Option<i64>, Option<i64>) {
    let key = |name: &str| NameKey::new(&record.namespace, name).0;
    match &record.owner {
        _ if record.r#type == RecordType::Gap => (Some(NameKey::new("", "").0), None),
        _ if matches!(record.r#type, RecordType::Summary | RecordType::Watch) => (None, None),
        Some(owner) if owner.name != record.name => (Some(key(&owner.name)), Some(key(&record.name))),
        _ => (Some(key(&record.name)), None),
    }
}

/// The first and the last sequence number of a bucket.
pub fn span(bucket: i64) -> (i64, i64) {
    (bucket << BUCKET_BITS, ((bucket + 1) << BUCKET_BITS) - 1)
}

/// Indexes the buckets that the journal has left behind on its way from one head to the next.
pub fn index(connection: &Connection, former_head: i64, head: i64) -> rusqlite::Result<()> {
    for bucket in former_head >> BUCKET_BITS..head >> BUCKET_BITS {
        let (first, last) = span(bucket);
        let statement = "WITH bucket AS MATERIALIZED (SELECT seq, tier, owner, object FROM records WHERE seq BETWEEN ?2 AND ?3)
            INSERT OR FAIL INTO names SELECT ?1, false, owner, seq, tier FROM bucket WHERE owner NOT NULL
            UNION ALL SELECT ?1, true, object, seq, tier FROM bucket WHERE object NOT NULL ORDER BY 2, 3, 4";
        connection.prepare_cached(statement)?.execute([bucket, first, last])?;
    }
    Ok(())
}

/// Drops the entries of a bucket whose records are gone, and all from before the first record.
pub fn purge(connection: &Connection, bucket: i64) -> rusqlite::Result<()> {
    // One pass over what is left, since a lookup for each entry would read a page for each.
    let (first, last) = span(bucket);
    let statement = "DELETE FROM names WHERE bucket = ?1 AND seq NOT IN (SELECT seq FROM records WHERE seq BETWEEN ?2 AND ?3)";
    connection.execute(statement, [bucket, first, last])?;
    connection.execute("DELETE FROM names WHERE bucket < (SELECT min(seq) FROM records) >> ?1", params![BUCKET_BITS]).map(drop)
}
