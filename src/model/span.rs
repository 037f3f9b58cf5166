//! A finished span, and the ids that tie records to it.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{Identity, Status, Text, Time, hex};

macro_rules! hex_id {
    ($name:ident, $integer:ty, $digits:literal) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $integer);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(hex(self.0.into(), &mut [0; $digits]))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(hex(self.0.into(), &mut [0; $digits]))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$integer>::from_str_radix(&Text::deserialize(deserializer)?, 16).map(Self).map_err(D::Error::custom)
            }
        }
    };
}

hex_id!(TraceId, u128, 32);
hex_id!(SpanId, u64, 16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SpanRole {
    Rollout,
    Object,
    State,
    Deletion,
    Failure,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub trace: TraceId,
    pub id: SpanId,
    pub parent: Option<SpanId>,
    /// The root of the trace that this one continues.
    pub link: Option<(TraceId, SpanId)>,
    pub role: SpanRole,
    pub start: Time,
    pub end: Time,
    pub object: Arc<Identity>,
    pub revision: Text,
    pub status: Option<Status>,
    pub reason: Text,
    pub detail: Text,
}
