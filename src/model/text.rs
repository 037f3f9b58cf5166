//! Small helpers for text that people read.

use std::borrow::Cow;

use super::Text;

pub const TRUNCATED: &str = "…[truncated]";

/// At most `limit` bytes of `text`, with a mark where it was cut.
pub fn clip(text: &str, limit: usize) -> Text {
    if text.len() <= limit {
        return text.into();
    }
    compact_str::format_compact!("{}{TRUNCATED}", &text[..text.floor_char_boundary(limit)])
}

/// `text` with whatever a terminal would act on, or that reorders a line, written as a JSON escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |character: char| character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let escape = |character: char| match character {
        '\n' => "\\n".into(),
        _ if is_unsafe(character) => compact_str::format_compact!("\\u{:04x}", u32::from(character)),
        _ => Text::from_iter([character]),
    };
    text.chars().map(escape).collect::<String>().into()
}

/// The lowest digits of `number`, as many as `digits` has room for. Every record has three such ids, and `{:x}` is slow.
pub fn hex(number: u128, digits: &mut [u8]) -> &str {
    let nibbles = number.to_le_bytes().into_iter().flat_map(|byte| [byte & 15, byte >> 4]);
    digits.iter_mut().rev().zip(nibbles).for_each(|(digit, nibble)| *digit = b"0123456789abcdef"[usize::from(nibble)]);
    str::from_utf8(digits).unwrap_or_default()
}

/// The first `limit` items, and how many more there are.
pub fn join_some<T: AsRef<str>>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<T> = items.by_ref().take(limit).collect();
    let shown = shown.iter().map(T::as_ref).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// " by kubectl", or nothing where that is not known.
pub fn by_whom(actor: &str) -> String {
    if actor.is_empty() { String::new() } else { format!(" by {actor}") }
}

/// The candidate that `typed` is most likely a slip for, and the number of edits between them.
pub fn nearest<T: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let typed = typed.to_lowercase();
    let edits = |candidate: &T| strsim::damerau_levenshtein(&typed, &candidate.as_ref().to_lowercase());
    candidates.into_iter().map(|candidate| (edits(&candidate), candidate)).min_by_key(|pair| pair.0).map(|pair| (pair.1, pair.0))
}
