//! Decodes a watch event or a list item, borrowing from its bytes.

use serde::Deserialize;

use crate::model::{EventType, Observation, RawObject, Refusal, Text, Time};

#[derive(Deserialize)]
#[serde(expecting = "a watch event, with a type and an object")]
pub struct WatchEvent<'a> {
    pub r#type: Text,
    #[serde(borrow)]
    pub object: Box<RawObject<'a>>,
    /// Only recordings have it.
    pub time: Option<Time>,
}

/// Checking the text once is faster than letting serde check each string.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    serde_json::from_str(str::from_utf8(bytes).map_err(|error| error.to_string())?).map_err(|error| {
        // The text of a serde error can quote a value, which may be private.
        let message = error.to_string();
        let expected = message.split_once(", expected ").filter(|_| message.starts_with("invalid "));
        expected.map_or(message.clone(), |(_, expected)| format!("expected {expected}"))
    })
}

pub fn undecodable<'a>(error: String) -> Observation<'a> {
    Observation::Refused(Refusal::Undecodable, error)
}

impl<'a> WatchEvent<'a> {
    pub fn is(&self, r#type: &str) -> bool {
        self.r#type.eq_ignore_ascii_case(r#type)
    }

    pub fn into_observation(self) -> Observation<'a> {
        let types = [("MODIFIED", EventType::Modified), ("ADDED", EventType::Added), ("DELETED", EventType::Deleted)];
        match types.into_iter().find(|(name, _)| self.is(name)) {
            Some((_, event)) => Observation::Object(event, self.object),
            None if self.is("BOOKMARK") => Observation::Alive { revision: Some(self.object.metadata.resource_version) },
            None if self.is("ERROR") => undecodable(format!("the watch failed: {}", self.object.parse::<String>("message"))),
            None => undecodable(format!("the type {:?} is not ADDED, MODIFIED or DELETED", crate::model::clip(&self.r#type, 32))),
        }
    }
}
