//! What users can set for a kind.

use std::time::Duration;

use super::{KindSpec, Selector, expression::Expression};
use crate::model::{PathPattern, RawObject, Status, Text};

#[derive(Clone, Debug)]
pub struct KindRules {
    /// None for settings that hold for every kind.
    pub kind: Option<KindSpec>,
    pub rules: Rules,
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub labels: Selector,
    pub fields: Selector,
    pub timeout: Option<Duration>,
    pub fail_after: Option<Duration>,
    pub ignore: Vec<PathPattern>,
    pub hide: Vec<PathPattern>,
    pub show: Vec<PathPattern>,
    pub expect: Vec<PathPattern>,
    pub verdicts: Vec<Override>,
}

#[derive(Clone, Debug)]
pub struct Override {
    pub when: Expression,
    pub status: Status,
    pub reason: Option<Text>,
    pub detail: Option<Expression>,
    /// Whether Failed holds at once, rather than after `failAfter`.
    pub is_final: bool,
}

impl Rules {
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_mins(10))
    }

    pub fn fail_after(&self) -> Duration {
        self.fail_after.unwrap_or(Duration::from_mins(2))
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.labels.and(&other.labels);
        self.fields.and(&other.fields);
        self.timeout = self.timeout.or(other.timeout);
        self.fail_after = self.fail_after.or(other.fail_after);
        self.ignore.extend_from_slice(&other.ignore);
        self.hide.extend_from_slice(&other.hide);
        self.show.extend_from_slice(&other.show);
        self.expect.extend_from_slice(&other.expect);
        self.verdicts.extend_from_slice(&other.verdicts);
    }

    pub fn selects(&self, object: &RawObject) -> bool {
        let labels_match = || {
            let labels = object.metadata.labels();
            self.labels.matches(|key| labels.get(key))
        };
        // As on the API server, an absent field is the empty string.
        let field = |path: &str| {
            let mut names = path.split('.');
            let top = object.value(names.next().unwrap_or_default());
            Some(match names.fold(&top, |value, name| &value[name]) {
                serde_json::Value::Null => String::new(),
                serde_json::Value::String(text) => text.clone(),
                other => other.to_string(),
            })
        };
        (self.labels.is_empty() || labels_match()) && self.fields.matches(field)
    }

    /// The first override that holds for `object`, and its detail.
    pub fn overriding(&self, object: &RawObject) -> Option<(&Override, Option<String>)> {
        if self.verdicts.is_empty() {
            return None;
        }
        let expressions = self.verdicts.iter().flat_map(|rule| [Some(&rule.when), rule.detail.as_ref()]).flatten();
        let context = Expression::context(expressions, object);
        let rule = self.verdicts.iter().find(|rule| rule.when.holds(&context))?;
        Some((rule, rule.detail.as_ref().and_then(|detail| detail.text(&context))))
    }
}
