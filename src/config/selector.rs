//! Label and field selectors.
//!
//! kubewhy applies them itself. An API server reports an object that leaves a selector as deleted, and would hide evidence.

use std::str::FromStr;

use crate::model::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: Text,
    /// None asks only that the key exists.
    values: Option<Vec<Text>>,
    negated: bool,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn and(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }

    pub fn matches<V: AsRef<str>>(&self, lookup: impl Fn(&str) -> Option<V>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let is_listed = |found: V| values.as_ref().is_none_or(|values| values.iter().any(|value| value == found.as_ref()));
            lookup(key).is_some_and(is_listed) != *negated
        })
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_parentheses = false;
        let terms = text.split(|character| {
            in_parentheses = (in_parentheses || character == '(') && character != ')';
            character == ',' && !in_parentheses
        });
        let requirements = terms.map(str::trim).filter(|term| !term.is_empty()).map(|term| {
            requirement(term).ok_or_else(|| format!("{term:?} is not a selector such as app=db, tier!=cache or env in (a,b)"))
        });
        requirements.collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_./:".contains(character);
    let bare = term.strip_prefix('!').unwrap_or(term).trim_start();
    let (key, rest) = bare.split_at(bare.find(|character| !is_plain(character)).unwrap_or(bare.len()));
    let rest = rest.trim_start();
    let (values, negated) = if rest.is_empty() {
        (None, term.starts_with('!'))
    } else if term.starts_with('!') {
        return None;
    } else if let Some(value) = ["!=", "==", "="].iter().find_map(|operator| rest.strip_prefix(operator)) {
        (Some(vec![Text::from(value.trim())]), rest.starts_with('!'))
    } else {
        let list = rest.strip_prefix("notin").or(rest.strip_prefix("in"))?.trim().strip_prefix('(')?.strip_suffix(')')?;
        (Some(list.split(',').map(|value| value.trim().into()).collect()), rest.starts_with("notin"))
    };
    let is_valid = !key.is_empty() && values.iter().flatten().all(|value| value.chars().all(is_plain));
    is_valid.then(|| Requirement { key: key.into(), values, negated })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_as_kubernetes_does() {
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(|key| (key == "app").then_some("db"));
        for text in ["", "app", "app=db", "app == db, !tier", "app in (web, db),tier notin (a)", "tier!=cache"] {
            assert!(matches(text), "{text}");
        }
        for text in ["tier", "!app", "app!=db", "app notin (db)", "app=db,tier=a", "app="] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_no_selector() {
        for text in ["=a", "app in db", "app in (a", "!app=db", "app: db", "a=b=c"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
