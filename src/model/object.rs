//! One Kubernetes object, decoded no further than its metadata. The rest stays borrowed JSON.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Expected, Json, JsonReader, Kind, Text};

#[derive(Debug, Default)]
pub struct RawObject<'a> {
    pub api_version: Text,
    pub kind: Text,
    pub metadata: Metadata<'a>,
    pub status: Option<Json<'a>>,
    /// Every other top-level field: `spec` for most kinds, `data` or `rules` for some.
    pub fields: Vec<(Text, Json<'a>)>,
}

#[derive(Debug, Default)]
pub struct Metadata<'a> {
    pub name: Text,
    pub namespace: Text,
    pub uid: Text,
    pub resource_version: Text,
    pub generation: Option<i64>,
    pub creation_timestamp: Text,
    pub deletion_timestamp: Text,
    pub deletion_grace_period_seconds: Option<i64>,
    pub labels: Option<Json<'a>>,
    pub annotations: Option<Json<'a>>,
    pub finalizers: Vec<Text>,
    owner_references: Vec<OwnerReference>,
    pub managed_fields: Vec<ManagedFields<'a>>,
}

#[derive(Debug, Default)]
pub struct OwnerReference {
    api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub uid: Text,
    controller: bool,
}

#[derive(Debug, Default)]
pub struct ManagedFields<'a> {
    pub manager: Text,
    pub subresource: Text,
    pub time: Text,
    pub fields: Option<Json<'a>>,
}

impl<'a> RawObject<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Box<Self>, String> {
        JsonReader::over(bytes, Self::read)
    }

    pub fn read(reader: &mut JsonReader<'a>) -> Expected<Box<Self>> {
        let mut object = Box::<Self>::default();
        reader.map("a Kubernetes object", |key, reader| {
            match key {
                "apiVersion" => object.api_version = reader.text()?,
                "kind" => object.kind = reader.text()?,
                "metadata" => _ = reader.nullable(|reader| object.metadata.read(reader))?,
                "status" => object.status = reader.nullable(JsonReader::value)?,
                _ => object.fields.push((key.into(), reader.value()?)),
            }
            Ok(())
        })?;
        Ok(object)
    }

    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    pub fn field(&self, name: &str) -> Option<Json<'a>> {
        if name == "status" { self.status } else { self.fields.iter().find(|field| field.0 == name).map(|field| field.1) }
    }

    /// A top-level field as `T`; the default if it is absent or of another shape.
    pub fn parse<T: Deserialize<'a> + Default>(&self, name: &str) -> T {
        self.field(name).and_then(Json::parse).unwrap_or_default()
    }

    /// A top-level field as a JSON tree. This is slow, and only for what users configure.
    pub fn value(&self, name: &str) -> Value {
        if name != "metadata" {
            return self.parse(name);
        }
        let metadata = &self.metadata;
        let mut value = serde_json::json!({
            "name": metadata.name,
            "namespace": metadata.namespace,
            "generation": metadata.generation.unwrap_or_default(),
            "labels": metadata.labels(),
            "annotations": metadata.annotations(),
            "finalizers": metadata.finalizers,
        });
        if metadata.is_deleting() {
            value["deletionTimestamp"] = metadata.deletion_timestamp.as_str().into();
        }
        value
    }
}

pub type Strings<'a> = BTreeMap<Text, Cow<'a, str>>;

impl<'a> Metadata<'a> {
    fn read(&mut self, reader: &mut JsonReader<'a>) -> Expected<()> {
        reader.map("metadata as a map", |key, reader| {
            match key {
                "name" => self.name = reader.text()?,
                "namespace" => self.namespace = reader.text()?,
                "uid" => self.uid = reader.text()?,
                "resourceVersion" => self.resource_version = reader.text()?,
                "generation" => self.generation = reader.whole_number()?,
                "creationTimestamp" => self.creation_timestamp = reader.text()?,
                "deletionTimestamp" => self.deletion_timestamp = reader.text()?,
                "deletionGracePeriodSeconds" => self.deletion_grace_period_seconds = reader.whole_number()?,
                "labels" => self.labels = reader.nullable(JsonReader::value)?,
                "annotations" => self.annotations = reader.nullable(JsonReader::value)?,
                "finalizers" => self.finalizers = reader.list(JsonReader::text)?,
                "ownerReferences" => self.owner_references = reader.list(OwnerReference::read)?,
                "managedFields" => self.managed_fields = reader.list(ManagedFields::read)?,
                _ => _ = reader.value()?,
            }
            Ok(())
        })
    }

    /// Its controller comes first.
    pub fn owners(&self) -> impl Iterator<Item = &OwnerReference> + Clone {
        let those = |controller| self.owner_references.iter().filter(move |owner| owner.controller == controller);
        those(true).chain(those(false))
    }

    pub fn is_deleting(&self) -> bool {
        !self.deletion_timestamp.is_empty()
    }

    pub fn labels(&self) -> Strings<'a> {
        strings(self.labels)
    }

    pub fn annotations(&self) -> Strings<'a> {
        strings(self.annotations)
    }
}

fn strings(map: Option<Json<'_>>) -> Strings<'_> {
    let values: BTreeMap<Text, &RawValue> = map.and_then(Json::parse).unwrap_or_default();
    values.into_iter().map(|(key, value)| (key, serde_json::from_str(value.get()).unwrap_or(value.get().into()))).collect()
}

impl OwnerReference {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    fn read(reader: &mut JsonReader) -> Expected<Self> {
        let mut owner = Self::default();
        reader.map("an owner reference as a map", |key, reader| {
            match key {
                "apiVersion" => owner.api_version = reader.text()?,
                "kind" => owner.kind = reader.text()?,
                "name" => owner.name = reader.text()?,
                "uid" => owner.uid = reader.text()?,
                "controller" => owner.controller = reader.value()?.0 == "true",
                _ => _ = reader.value()?,
            }
            Ok(())
        })?;
        Ok(owner)
    }
}

impl<'a> ManagedFields<'a> {
    fn read(reader: &mut JsonReader<'a>) -> Expected<Self> {
        let mut entry = Self::default();
        reader.map("an entry of managedFields as a map", |key, reader| {
            match key {
                "manager" => entry.manager = reader.text()?,
                "subresource" => entry.subresource = reader.text()?,
                "time" => entry.time = reader.text()?,
                "fieldsV1" => entry.fields = reader.nullable(JsonReader::value)?,
                _ => _ = reader.value()?,
            }
            Ok(())
        })?;
        Ok(entry)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    const TEXT: &str = r#"[a{}\[\]:,"\\\né ]{0,40}"#;

    fn value() -> impl Strategy<Value = Value> {
        let leaf =
            prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::from), Just(json!(-1.5e30)), TEXT.prop_map(Value::from)];
        leaf.prop_recursive(4, 40, 5, |inner| {
            prop_oneof![
                collection::vec(inner.clone(), 0..5).prop_map(Value::from),
                collection::vec((TEXT, inner), 0..5).prop_map(Value::from_iter)
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn decoding_finds_what_a_parser_does_and_refuses_what_is_cut_off(
            [spec, status, fields] in [value(), value(), value()], key in TEXT, name in TEXT, cut in any::<prop::sample::Index>()
        ) {
            let metadata = json!({"name": name, "generation": 7, "managedFields": [{"fieldsV1": fields, "manager": name}]});
            let whole = json!({"metadata": metadata, &key: spec, "status": status});
            for text in [format!("{whole}"), format!("{whole:#}").replace('\n', "\r\n")] {
                let object = RawObject::decode(text.as_bytes()).unwrap();
                let (metadata, entry) = (&object.metadata, &object.metadata.managed_fields[0]);
                prop_assert_eq!((&*metadata.name, &*entry.manager, metadata.generation), (&*name, &*name, Some(7)));
                prop_assert_eq!(&entry.fields.and_then(Json::parse::<Value>).unwrap_or_default(), &fields);
                prop_assert_eq!((&object.value(&key), &object.value("status")), (&spec, &status));
                prop_assert!(RawObject::decode(&text.as_bytes()[..cut.index(text.len())]).is_err());
            }
        }
    }

    #[test]
    fn an_error_names_what_was_expected_and_quotes_nothing() {
        for (text, error) in [
            (r#"{"metadata": "hunter2"}"#, "expected metadata as a map"),
            (r#"{"metadata": {"name": ["hunter2"]}}"#, "expected a string"),
            (r#"{"kind": "A" "spec": {}}"#, "expected `,` or `}` at line 1 column 14"),
            (r#"{"kind": "A"} {}"#, "trailing characters at line 1 column 15"),
        ] {
            assert_eq!(RawObject::decode(text.as_bytes()).unwrap_err(), error);
        }
    }
}
