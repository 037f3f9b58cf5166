//! A compact, read-only form of JSON, which is all that the engine keeps of an object's status and desired state.
//!
//! A value is a tag byte, then for strings, numbers, lists and maps a length and that many bytes. A map holds keys and
//! values in turn. Common words are a single byte. Equal subtrees have equal bytes, so a diff passes over them quickly.

mod pack;
pub mod words;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use pack::Packer;

use super::privacy::{Digest, REDACTED};
use crate::model::{Path, Step, TRUNCATED, Text, clip};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const NUMBER: u8 = 3;
const STRING: u8 = 4;
const HIDDEN: u8 = 5;
const LIST: u8 = 6;
const MAP: u8 = 7;
const FIRST_WORD: u8 = 8;

/// Bounds on a value as a record shows it.
const SHOWN_BYTES: usize = 1024;
const SHOWN_VALUES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tree(#[serde(with = "serde_bytes")] Box<[u8]>);

impl Tree {
    pub fn root(&self) -> Node<'_> {
        Node(&self.0)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }
}

/// One value in a tree. What is absent is a node too, so that lookups chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node<'a>(&'a [u8]);

/// Where the body of the first value in `bytes` starts and ends.
fn extent(bytes: &[u8]) -> Option<(usize, usize)> {
    if !(NUMBER..=MAP).contains(bytes.first()?) {
        return Some((1, 1));
    }
    let mut length = 0;
    for (index, byte) in bytes.iter().skip(1).take(4).enumerate() {
        length |= usize::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            return Some((index + 2, index + 2 + length));
        }
    }
    None
}

#[derive(Clone)]
pub struct Nodes<'a>(&'a [u8]);

impl<'a> Iterator for Nodes<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        let (first, rest) = self.0.split_at_checked(extent(self.0)?.1)?;
        self.0 = rest;
        Some(Node(first))
    }
}

impl<'a> Node<'a> {
    fn body(self, tag: u8) -> Option<&'a [u8]> {
        if *self.0.first()? == tag { self.0.get(extent(self.0)?.0..) } else { None }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn exists(self) -> bool {
        !matches!(self.0, [] | [NULL])
    }

    /// Absent, or an empty string, list or map.
    pub fn is_empty(self) -> bool {
        matches!(self.0, [] | [NULL] | [STRING | LIST | MAP, 0])
    }

    pub fn is_map(self) -> bool {
        self.0.first() == Some(&MAP)
    }

    pub fn is_list(self) -> bool {
        self.0.first() == Some(&LIST)
    }

    pub fn items(self) -> Nodes<'a> {
        Nodes(self.body(LIST).unwrap_or_default())
    }

    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> + Clone {
        let mut nodes = Nodes(self.body(MAP).unwrap_or_default());
        std::iter::from_fn(move || Some((nodes.next()?, nodes.next()?)))
    }

    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        self.entries().map(|(key, value)| (key.text(), value))
    }

    pub fn get(self, name: &str) -> Self {
        let is_wanted = |key: Self| match key.0 {
            [word] => words::word(*word) == Some(name),
            _ => key.body(STRING) == Some(name.as_bytes()),
        };
        self.entries().find(|entry| is_wanted(entry.0)).map(|entry| entry.1).unwrap_or_default()
    }

    /// Follows field names separated by dots.
    pub fn at(self, path: &str) -> Self {
        path.split('.').fold(self, Self::get)
    }

    /// Whether something is at `steps`, where `*` and a missing list step stand for any.
    pub fn has(self, steps: &[Step]) -> bool {
        match steps {
            [] => self.exists(),
            [Step::Item(key), rest @ ..] => self
                .items()
                .any(|item| (key == "*" || item.fields().any(|(_, value)| value.scalar() == Some(key))) && item.has(rest)),
            _ if self.is_list() => self.items().any(|item| item.has(steps)),
            [Step::Field(name), rest @ ..] => self.fields().any(|(key, value)| (name == "*" || name == key) && value.has(rest)),
        }
    }

    pub fn str(self) -> Option<&'a str> {
        match self.0 {
            [word] => words::word(*word),
            _ => str::from_utf8(self.body(STRING)?).ok(),
        }
    }

    /// The string, or an empty one.
    pub fn text(self) -> &'a str {
        self.str().unwrap_or_default()
    }

    /// A string, number or boolean as text.
    pub fn scalar(self) -> Option<&'a str> {
        match self.0 {
            [FALSE] => Some("false"),
            [TRUE] => Some("true"),
            [NUMBER, ..] => str::from_utf8(self.body(NUMBER)?).ok(),
            _ => self.str(),
        }
    }

    pub fn is_number(self) -> bool {
        self.0.first() == Some(&NUMBER)
    }

    /// A whole number, also one that was written as a string.
    pub fn int(self) -> Option<i64> {
        self.scalar()?.parse().ok()
    }

    /// Kubernetes leaves out a count of zero.
    pub fn count(self) -> i64 {
        self.int().unwrap_or_default()
    }

    /// A boolean, also one that was written as `True` or `False`.
    pub fn flag(self) -> Option<bool> {
        let text = self.scalar()?;
        [true, false].into_iter().find(|flag| text.eq_ignore_ascii_case(if *flag { "true" } else { "false" }))
    }

    pub fn is_true(self) -> bool {
        self.flag() == Some(true)
    }

    /// What stands for a value that may not be kept.
    pub fn digest(self) -> Option<Digest> {
        self.body(HIDDEN)?.try_into().ok()
    }

    /// The value for a record: bounded in size, with hidden parts marked.
    pub fn shown(self) -> Option<Value> {
        self.exists().then(|| self.shown_within(&mut { SHOWN_VALUES }))
    }

    fn shown_within(self, budget: &mut usize) -> Value {
        *budget = budget.saturating_sub(1);
        match self.0 {
            [] | [NULL] => Value::Null,
            [FALSE | TRUE] => self.is_true().into(),
            [HIDDEN, ..] => REDACTED.into(),
            [NUMBER, ..] => self.scalar().and_then(|text| text.parse().ok()).map_or(Value::Null, Value::Number),
            [LIST, ..] => {
                let mut items: Vec<_> = self.items().map_while(|item| (*budget > 0).then(|| item.shown_within(budget))).collect();
                items.extend(self.items().nth(items.len()).map(|_| TRUNCATED.into()));
                items.into()
            }
            [MAP, ..] => {
                let field =
                    |(key, value): (&str, Self)| (*budget > 0).then(|| (clip(key, 256).into(), value.shown_within(budget)));
                let mut fields: serde_json::Map<_, _> = self.fields().map_while(field).collect();
                fields.extend(self.fields().nth(fields.len()).map(|_| (TRUNCATED.into(), true.into())));
                fields.into()
            }
            _ => clip(self.text(), SHOWN_BYTES).into_string().into(),
        }
    }
}

/// A path as a record shows it.
pub fn shown_path(path: &Path) -> Text {
    let text = Text::from(path.text());
    if text.len() > SHOWN_BYTES { clip(&text, SHOWN_BYTES) } else { text }
}
