//! Flags and the config file, checked once.

mod expression;
mod file;
mod kinds;
mod rules;
mod selector;
mod units;

use std::time::Duration;

pub use file::parse;
pub use kinds::KindSpec;
pub use rules::{KindRules, Override, Rules};
pub use selector::Selector;
pub use units::parse_duration;

use crate::model::{Builtin, Metadata, Resource, Text, clip};

#[derive(Clone, Debug)]
pub struct Config {
    pub cluster: Text,
    /// Empty if the user named none.
    pub watch: Vec<KindSpec>,
    pub include_namespaces: Vec<Text>,
    pub exclude_namespaces: Vec<Text>,
    /// Labels to copy onto records.
    pub labels: Vec<Text>,
    /// Applies to every reported kind.
    pub selector: Selector,
    pub without_evidence: Vec<Builtin>,
    /// Those of the user first, then the shipped ones. For each setting the first that has it wins.
    pub kinds: Vec<KindRules>,
    pub retention_age: Duration,
    pub retention_bytes: u64,
}

impl Config {
    pub fn rules(&self, resource: &Resource) -> Rules {
        let mut rules = Rules { labels: self.selector.clone(), ..Rules::default() };
        for entry in self.kinds.iter().filter(|entry| entry.kind.as_ref().is_none_or(|kind| kind.matches(resource))) {
            rules.extend(&entry.rules);
        }
        rules
    }

    /// Those of an object's labels that go onto its records.
    pub fn copied_labels<C: FromIterator<(Text, Text)>>(&self, metadata: &Metadata) -> C {
        let labels = if self.labels.is_empty() { Default::default() } else { metadata.labels() };
        self.labels.iter().filter_map(|name| Some((name.clone(), clip(labels.get(name)?, 253)))).collect()
    }

    /// Every kind that the user wrote.
    pub fn named_kinds(&self) -> impl Iterator<Item = &KindSpec> {
        let with_rules = self.kinds.iter().filter_map(|entry| entry.kind.as_ref());
        self.watch.iter().chain(with_rules.filter(|spec| !spec.place.starts_with(file::SHIPPED)))
    }

    /// Whether objects in `namespace` are watched. Cluster-scoped ones always are.
    pub fn covers(&self, namespace: &str) -> bool {
        let among = |names: &[Text]| names.iter().any(|name| name == namespace);
        namespace.is_empty()
            || (!among(&self.exclude_namespaces) && (self.include_namespaces.is_empty() || among(&self.include_namespaces)))
    }
}

/// A namespace's name, which goes into URLs.
pub fn parse_namespace(text: &str) -> Result<Text, String> {
    let name = text.trim().to_ascii_lowercase();
    if name.is_empty() || name.len() > 63 || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(format!("{text:?} is not a namespace's name, which has only letters, digits and '-'"));
    }
    Ok(name.into())
}
