//! One Kubernetes object, decoded no further than its metadata. The rest stays borrowed JSON.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use compact_str::ToCompactString;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::{Kind, Text};

#[derive(Debug, Default)]
pub struct RawObject<'a> {
    pub api_version: Text,
    pub kind: Text,
    pub metadata: Metadata<'a>,
    pub status: Option<&'a RawValue>,
    /// Every other top-level field: `spec` for most kinds, `data` or `rules` for some.
    pub fields: Vec<(Text, &'a RawValue)>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "metadata as a map")]
pub struct Metadata<'a> {
    #[serde(deserialize_with = "scalar")]
    pub name: Text,
    #[serde(deserialize_with = "scalar")]
    pub namespace: Text,
    #[serde(deserialize_with = "scalar")]
    pub uid: Text,
    #[serde(deserialize_with = "scalar")]
    pub resource_version: Text,
    #[serde(deserialize_with = "integer")]
    pub generation: Option<i64>,
    #[serde(deserialize_with = "scalar")]
    pub creation_timestamp: Text,
    #[serde(deserialize_with = "scalar")]
    pub deletion_timestamp: Text,
    #[serde(deserialize_with = "integer")]
    pub deletion_grace_period_seconds: Option<i64>,
    #[serde(borrow)]
    pub labels: Option<&'a RawValue>,
    #[serde(borrow)]
    pub annotations: Option<&'a RawValue>,
    #[serde(deserialize_with = "nullable")]
    pub finalizers: Vec<Text>,
    #[serde(deserialize_with = "nullable")]
    pub owner_references: Vec<OwnerReference>,
    #[serde(borrow, deserialize_with = "nullable")]
    pub managed_fields: Vec<ManagedFields<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: Text,
    pub kind: Text,
    #[serde(deserialize_with = "scalar")]
    pub name: Text,
    #[serde(deserialize_with = "scalar")]
    pub uid: Text,
    #[serde(deserialize_with = "nullable")]
    pub controller: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ManagedFields<'a> {
    #[serde(deserialize_with = "scalar")]
    pub manager: Text,
    #[serde(deserialize_with = "scalar")]
    pub subresource: Text,
    #[serde(deserialize_with = "scalar")]
    pub time: Text,
    #[serde(borrow, rename = "fieldsV1")]
    pub fields: Option<&'a RawValue>,
}

impl<'a> RawObject<'a> {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    pub fn field(&self, name: &str) -> Option<&'a RawValue> {
        if name == "status" { self.status } else { self.fields.iter().find(|field| field.0 == name).map(|field| field.1) }
    }

    /// A top-level field as `T`; the default if it is absent or of another shape.
    pub fn parse<T: Deserialize<'a> + Default>(&self, name: &str) -> T {
        self.field(name).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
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

fn strings(map: Option<&RawValue>) -> Strings<'_> {
    let values: BTreeMap<Text, &RawValue> = map.and_then(|map| serde_json::from_str(map.get()).ok()).unwrap_or_default();
    values.into_iter().map(|(key, value)| (key, serde_json::from_str(value.get()).unwrap_or(value.get().into()))).collect()
}

impl<'de: 'a, 'a> Deserialize<'de> for RawObject<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields;

        impl<'de> Visitor<'de> for Fields {
            type Value = RawObject<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a Kubernetes object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut object = RawObject::default();
                while let Some(key) = map.next_key::<Text>()? {
                    match key.as_str() {
                        "apiVersion" => object.api_version = map.next_value()?,
                        "kind" => object.kind = map.next_value()?,
                        "metadata" => object.metadata = map.next_value::<Option<_>>()?.unwrap_or_default(),
                        "status" => object.status = map.next_value()?,
                        _ => object.fields.push((key, map.next_value()?)),
                    }
                }
                Ok(object)
            }
        }

        deserializer.deserialize_map(Fields)
    }
}

/// Hand-written YAML has numbers and nulls where the API has strings.
fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    struct Scalar;

    impl Visitor<'_> for Scalar {
        type Value = Text;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_str<E>(self, text: &str) -> Result<Text, E> {
            Ok(text.into())
        }

        fn visit_u64<E>(self, number: u64) -> Result<Text, E> {
            Ok(number.to_compact_string())
        }

        fn visit_i64<E>(self, number: i64) -> Result<Text, E> {
            Ok(number.to_compact_string())
        }

        fn visit_f64<E>(self, number: f64) -> Result<Text, E> {
            Ok(number.to_compact_string())
        }

        fn visit_unit<E>(self) -> Result<Text, E> {
            Ok(Text::default())
        }
    }

    deserializer.deserialize_any(Scalar)
}

fn integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    Ok(scalar(deserializer)?.parse().ok())
}

fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
