//! Decodes a watch event, borrowing from its bytes.

use crate::model::{EventType, JsonReader, Observation, RawObject, Refusal, Text, Time};

const EXPECTED: &str = "a watch event, with a type and an object";

pub struct WatchEvent<'a> {
    r#type: Text,
    pub object: Box<RawObject<'a>>,
    /// Only recordings have it.
    pub time: Option<Time>,
}

pub fn undecodable<'a>(error: String) -> Observation<'a> {
    Observation::Refused(Refusal::Undecodable, error)
}

impl<'a> WatchEvent<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, String> {
        JsonReader::over(bytes, |reader| {
            let (mut r#type, mut object, mut time) = (None, None, None);
            let read_time = |reader: &mut JsonReader| Time::parse(&reader.text()?).ok_or("a time such as 2027-01-02T12:00:00Z");
            reader.map(EXPECTED, |key, reader| {
                match key {
                    "type" => r#type = Some(reader.text()?),
                    "object" => object = Some(RawObject::read(reader)?),
                    "time" => time = reader.nullable(read_time)?,
                    _ => _ = reader.value()?,
                }
                Ok(())
            })?;
            r#type.zip(object).map(|(r#type, object)| Self { r#type, object, time }).ok_or(EXPECTED)
        })
    }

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
