//! Packs JSON into a tree in one pass. What may not be kept is replaced on the way in, so it can leak nowhere later.

use std::{borrow::Cow, fmt};

use compact_str::ToCompactString;
use serde::{
    Deserialize,
    de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::{FALSE, HIDDEN, LIST, MAP, NULL, NUMBER, STRING, TRUE, Tree, words};
use crate::{
    engine::privacy::{Exposure, Policy, is_credential_key, scrub},
    model::{Json, RawObject, as_whole},
};

pub struct Packer<'a> {
    policy: Policy<'a>,
    bytes: Vec<u8>,
    fields: Vec<Cow<'a, str>>,
}

impl<'a> Packer<'a> {
    fn new(policy: Policy<'a>) -> Self {
        Self { policy, bytes: Vec::with_capacity(4096), fields: Vec::with_capacity(16) }
    }

    pub fn status(policy: Policy<'a>, object: &'a RawObject) -> serde_json::Result<Tree> {
        let mut packer = Self::new(policy);
        if let Some(status) = object.status {
            packer.fields.push("status".into());
            let exposure = policy.field(&packer.fields, false, Exposure::Shown).unwrap_or(Exposure::Sealed);
            packer.json(status, exposure)?;
        }
        Ok(Tree(packer.bytes.as_slice().into()))
    }

    /// Labels, annotations and every top-level field but the status.
    pub fn desired(policy: Policy<'a>, object: &'a RawObject) -> serde_json::Result<Tree> {
        let mut packer = Self::new(policy);
        let root = packer.open(MAP);
        packer.string("metadata");
        packer.fields.push("metadata".into());
        let metadata = packer.open(MAP);
        for (name, map) in [("labels", object.metadata.labels), ("annotations", object.metadata.annotations)] {
            map.map_or(Ok(()), |map| packer.desired_field(name, map))?;
        }
        packer.close(metadata);
        packer.fields.clear();
        object.fields.iter().try_for_each(|(name, value)| packer.desired_field(name, *value))?;
        packer.close(root);
        Ok(Tree(packer.bytes.as_slice().into()))
    }

    fn desired_field(&mut self, name: &'a str, value: Json<'a>) -> serde_json::Result<()> {
        self.fields.push(name.into());
        if let Some(exposure) = self.policy.field(&self.fields, false, Exposure::Guarded) {
            self.string(name);
            self.json(value, exposure)?;
        }
        self.fields.pop();
        Ok(())
    }

    fn json(&mut self, json: Json<'a>, exposure: Exposure) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(json.0);
        Value { packer: self, exposure, is_item: false }.deserialize(&mut parser)?;
        parser.end()
    }

    fn open(&mut self, tag: u8) -> usize {
        self.bytes.extend([tag, 0]);
        self.bytes.len()
    }

    /// Writes the length of the body that began at `start`, making room if that takes more than a byte.
    fn close(&mut self, start: usize) {
        let (mut length, mut at) = (self.bytes.len() - start, start - 1);
        while length >= 0x80 {
            self.bytes.insert(at, length as u8 | 0x80);
            (length, at) = (length >> 7, at + 1);
        }
        self.bytes[at] = length as u8;
    }

    fn sized(&mut self, tag: u8, body: &[u8]) {
        let start = self.open(tag);
        self.bytes.extend_from_slice(body);
        self.close(start);
    }

    fn string(&mut self, text: &str) {
        match words::code(text) {
            Some(code) => self.bytes.push(code),
            None => self.sized(STRING, text.as_bytes()),
        }
    }

    fn hidden(&mut self, text: &str) {
        self.sized(HIDDEN, &self.policy.key.digest(text));
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

struct Value<'p, 'a> {
    packer: &'p mut Packer<'a>,
    exposure: Exposure,
    is_item: bool,
}

impl Value<'_, '_> {
    fn number<E>(self, number: impl ToCompactString) -> Result<(), E> {
        let text = number.to_compact_string();
        match self.exposure {
            Exposure::Hidden | Exposure::Sealed => self.packer.hidden(&text),
            _ => self.packer.sized(NUMBER, text.as_bytes()),
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.packer.bytes.push(NULL);
        Ok(())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        match self.exposure {
            Exposure::Sealed => self.packer.hidden(&flag.to_compact_string()),
            _ => self.packer.bytes.push(if flag { TRUE } else { FALSE }),
        }
        Ok(())
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.number(number)
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.number(number)
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        match as_whole(number) {
            Some(whole) => self.number(whole),
            None => self.number(number),
        }
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        match (self.exposure, text.is_empty()) {
            (Exposure::Shown | Exposure::ShownHere, _) | (_, true) => match words::code(text) {
                Some(code) => self.packer.bytes.push(code),
                None => self.packer.sized(STRING, scrub(text).as_bytes()),
            },
            _ => self.packer.hidden(text),
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let start = self.packer.open(LIST);
        while items.next_element_seed(Value { packer: self.packer, exposure: self.exposure, is_item: true })?.is_some() {}
        self.packer.close(start);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { packer, exposure: parent, is_item } = self;
        let start = packer.open(MAP);
        // As in `{name: password, value: …}`.
        let mut name_at = None;
        // An object inside another may be a Secret. Its kind comes only after its data.
        let mut is_manifest = false;
        while let Some(FieldName(key)) = map.next_key()? {
            let field_start = packer.bytes.len();
            let is_name = is_item && parent == Exposure::Shown && matches!(&*key, "name" | "key");
            let is_credential = |range: std::ops::Range<usize>| is_credential_key(super::Node(&packer.bytes[range]).text());
            is_manifest |= key == "apiVersion";
            let inherited = match &*key {
                "value" if name_at.clone().is_some_and(is_credential) => Exposure::Hidden,
                "data" | "binaryData" if is_manifest => Exposure::Sealed,
                _ => parent,
            };
            packer.string(&key);
            packer.fields.push(key);
            let value_start = packer.bytes.len();
            match packer.policy.field(&packer.fields, is_item, inherited) {
                Some(exposure) => map.next_value_seed(Value { packer, exposure, is_item: false })?,
                None => map.next_value::<IgnoredAny>().map(drop)?,
            }
            packer.fields.pop();
            if matches!(packer.bytes[value_start..], [] | [NULL]) {
                packer.bytes.truncate(field_start);
            } else if is_name {
                name_at = Some(value_start..packer.bytes.len());
            }
        }
        packer.close(start);
        Ok(())
    }
}
