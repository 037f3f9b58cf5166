//! Paths into an object, and the patterns with which users name them.

use std::{borrow::Cow, str::FromStr};

use super::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Field(Text),
    /// A list item, by its natural key or else its index.
    Item(Text),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn last_field(&self) -> &str {
        self.fields().next_back().unwrap_or_default()
    }

    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|step| if let Step::Field(name) = step { Some(name.as_str()) } else { None })
    }

    pub fn text(&self) -> String {
        let mut text = String::with_capacity(64);
        for (index, step) in self.0.iter().enumerate() {
            text.extend(match step {
                Step::Field(name) if name.is_empty() || name.bytes().any(|byte| b".[]".contains(&byte)) => ["[\"", name, "\"]"],
                Step::Field(name) => [if index == 0 { "" } else { "." }, name, ""],
                Step::Item(key) => ["[", key, "]"],
            });
        }
        text
    }

    pub fn starts_with(&self, names: &[&str]) -> bool {
        self.fields().take(names.len()).eq(names.iter().copied())
    }
}

/// A path as records print it, where `*` stands for any field or item. It covers all that lies below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern(pub Path);

impl PathPattern {
    /// A pattern that names no item of a list passes through all of them.
    pub fn covers(&self, path: &Path) -> bool {
        let mut steps = path.0.iter();
        self.0.0.iter().all(|wanted| match wanted {
            Step::Item(key) => matches!(steps.next(), Some(Step::Item(found)) if key == "*" || key == found),
            Step::Field(name) => {
                matches!(steps.find(|step| matches!(step, Step::Field(_))), Some(Step::Field(found)) if name == "*" || name == found)
            }
        })
    }

    /// Whether it ends exactly at these fields, in whichever list items.
    pub fn names(&self, fields: &[Cow<str>]) -> bool {
        self.0.fields().count() == fields.len() && self.0.fields().zip(fields).all(|(name, found)| name == "*" || name == found)
    }

    pub fn picks_an_item(&self) -> bool {
        self.0.0.iter().any(|step| matches!(step, Step::Item(key) if key != "*"))
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not a path such as status.conditions[Ready].message");
        let mut rest = text.trim().trim_start_matches('$');
        let mut steps = Vec::new();
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let (key, after) = inside.split_once(']').ok_or_else(invalid)?;
                let unquoted = key.trim_matches(['"', '\'']);
                steps.push(match key {
                    "" => Step::Item("*".into()),
                    _ if unquoted.len() < key.len() => Step::Field(unquoted.into()),
                    _ => Step::Item(key.into()),
                });
                rest = after;
            } else {
                let field = rest.strip_prefix('.').unwrap_or(rest);
                let (name, after) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
                if name.is_empty() || name.contains([']', ' ']) {
                    return Err(invalid());
                }
                steps.push(Step::Field(name.into()));
                rest = after;
            }
        }
        if steps.is_empty() { Err(invalid()) } else { Ok(Self(Path(steps))) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> PathPattern {
        text.parse().unwrap()
    }

    #[test]
    fn a_printed_path_reads_back() {
        for text in ["status.conditions[Ready].message", r#"metadata.labels["app.kubernetes.io/name"]"#] {
            assert_eq!(pattern(text).0.text(), text);
        }
    }

    #[test]
    fn a_pattern_covers_what_lies_below_it() {
        let path = pattern("status.conditions[Ready].message").0;
        for covering in
            [".status", "status.conditions[Ready]", "status.conditions[*].message", "status.conditions.message", "status.*"]
        {
            assert!(pattern(covering).covers(&path), "{covering}");
        }
        for other in ["spec", "status.conditions[Synced]", "status.condition", "status.conditions[Ready].message.text"] {
            assert!(!pattern(other).covers(&path), "{other}");
        }
    }

    #[test]
    fn malformed_paths_are_refused() {
        for text in ["", "status..a", "status[a", "status.a b"] {
            assert!(text.parse::<PathPattern>().is_err(), "{text}");
        }
    }
}
