//! Ids that follow from what the cluster did, and so are the same on every replica and retry.

use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher13};

use crate::model::{SpanId, Text, TraceId, hex};

pub fn hash(parts: &[&str]) -> u128 {
    let mut hasher = SipHasher13::new();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write(&[0xff]);
    }
    hasher.finish128().as_u128()
}

pub fn record(parts: &[&str]) -> Text {
    hex(hash(parts) >> 32, &mut [0; 24]).into()
}

pub fn span(trace: TraceId, parts: &[&str]) -> SpanId {
    SpanId(((trace.0 ^ hash(parts)) as u64).max(1))
}
