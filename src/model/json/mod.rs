//! Picks an object's JSON apart into pieces. A piece is parsed, and so checked, only when something needs it.

mod nesting;

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};

pub use nesting::Nesting;

use super::Text;

/// One value that has not been parsed.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(pub &'a str);

impl<'a> Json<'a> {
    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0).ok()
    }

    #[inline]
    fn string(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inside.bytes().any(|byte| byte == b'\\') { self.parse::<String>().map(Cow::Owned) } else { Some(inside.into()) }
    }
}

/// Some tools write 3 as `3.0`, which the API server would not.
pub fn as_whole(number: f64) -> Option<i64> {
    // The cast saturates, and the largest i64 rounds up to a float that it is not.
    Some(number as i64).filter(|whole| *whole as f64 == number && *whole != i64::MAX)
}

/// The error is what was expected. It never quotes the text, which may be private.
pub type Expected<T> = Result<T, &'static str>;

pub struct JsonReader<'a> {
    rest: &'a str,
}

impl<'a> JsonReader<'a> {
    /// Has `read` take all of `bytes`.
    pub fn over<T>(bytes: &'a [u8], read: impl FnOnce(&mut Self) -> Expected<T>) -> Result<T, String> {
        let text = str::from_utf8(bytes).map_err(|error| error.to_string())?;
        let mut reader = Self { rest: text };
        let value = read(&mut reader).and_then(|value| reader.rest.trim_ascii().is_empty().then_some(value).ok_or("the end"));
        // A parser has better words for broken syntax.
        let syntax_error = || serde_json::from_str::<IgnoredAny>(text).err().map(|error| error.to_string());
        value.map_err(|expected| syntax_error().unwrap_or_else(|| format!("expected {expected}")))
    }

    #[inline]
    fn skip(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn value(&mut self) -> Expected<Json<'a>> {
        self.rest = self.rest.trim_ascii_start();
        let bytes = self.rest.as_bytes();
        let length = match bytes.first() {
            Some(b'{' | b'[') => Nesting::default().close_to(0, bytes),
            Some(b'"') => string_length(bytes),
            _ => bytes.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte)),
        };
        let (value, rest) = length.filter(|length| *length > 0).and_then(|at| self.rest.split_at_checked(at)).ok_or("a value")?;
        self.rest = rest;
        Ok(Json(value))
    }

    /// None for null.
    pub fn nullable<T>(&mut self, read: impl FnOnce(&mut Self) -> Expected<T>) -> Expected<Option<T>> {
        if self.skip("null") { Ok(None) } else { read(self).map(Some) }
    }

    /// Hand-written YAML has numbers and nulls where the API has strings.
    pub fn text(&mut self) -> Expected<Text> {
        let Some(value) = self.nullable(Self::value)? else { return Ok(Text::default()) };
        let number = || value.parse::<serde_json::Number>().map(|_| value.0.into());
        value.string().map(Text::from).or_else(number).ok_or("a string")
    }

    pub fn whole_number(&mut self) -> Expected<Option<i64>> {
        let text = self.text()?;
        Ok(text.parse().ok().or_else(|| as_whole(text.parse().ok()?)))
    }

    /// Calls `read` with each key of a map. It must take the value.
    pub fn map(&mut self, name: &'static str, mut read: impl FnMut(&str, &mut Self) -> Expected<()>) -> Expected<()> {
        self.sequence(["{", "}"], name, |reader| {
            let key = reader.value()?.string().filter(|_| reader.skip(":")).ok_or("a key")?;
            read(&key, reader)
        })
    }

    /// Null is an empty list.
    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Expected<T>) -> Expected<Vec<T>> {
        let mut items = Vec::new();
        self.nullable(|reader| reader.sequence(["[", "]"], "a list", |reader| read(reader).map(|item| items.push(item))))?;
        Ok(items)
    }

    #[inline]
    fn sequence(
        &mut self,
        [opening, closing]: [&str; 2],
        name: &'static str,
        mut read: impl FnMut(&mut Self) -> Expected<()>,
    ) -> Expected<()> {
        self.skip(opening).then_some(()).ok_or(name)?;
        let mut is_first = true;
        while !self.skip(closing) {
            (std::mem::take(&mut is_first) || self.skip(",")).then_some(()).ok_or("a comma")?;
            read(self)?;
        }
        Ok(())
    }
}

/// With both its quotes.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}
