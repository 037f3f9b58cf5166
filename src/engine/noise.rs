//! Tells heartbeats and timestamps from changes in substance.

use std::{borrow::Cow, hash::BuildHasher, sync::LazyLock};

use regex::Regex;

use super::{privacy::pattern, tree::Node};

/// Annotations in which Kubernetes' own controllers keep their books.
const BOOKKEEPING: [&str; 4] = [
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "control-plane.alpha.kubernetes.io/leader",
    "endpoints.kubernetes.io/last-change-trigger-time",
];

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?";
    let iso = format!(
        r"[0-9]{{4}}[-/][0-9]{{2}}[-/][0-9]{{2}}[T ]{clock}(?:Z| ?[-+][0-9]{{2}}:?[0-9]{{2}})?(?: UTC)?(?: m=[-+][0-9.]+)?"
    );
    let http = format!(r"[A-Z][a-z]{{2}}, [0-9]{{2}} [A-Z][a-z]{{2}} [0-9]{{4}} {clock} [A-Z]{{3}}");
    pattern(&format!("{iso}|{http}"))
});

pub fn is_bookkeeping(annotation: &str) -> bool {
    BOOKKEEPING.iter().any(|prefix| annotation.starts_with(prefix))
}

pub fn without_timestamps(text: &str) -> Cow<'_, str> {
    TIMESTAMP.replace_all(text, "")
}

/// Whether the scalar `value` of the field `name` only tells the time.
pub fn is_timestamp(name: &str, value: Node) -> bool {
    const ENDINGS: [&str; 9] = ["Time", "Timestamp", "At", "Heartbeat", "Seen", "_time", "_at", "Unix", "Millis"];
    let is_named_so =
        || matches!(name, "time" | "timestamp" | "heartbeat" | "uptime") || ENDINGS.iter().any(|end| name.ends_with(end));
    let is_epoch = || name.starts_with("last") && value.int().is_some_and(|number| number > 1_500_000_000);
    let starts_with_digit = value.scalar().is_some_and(|text| text.starts_with(|first: char| first.is_ascii_digit()));
    (starts_with_digit && (is_named_so() || is_epoch()))
        || value.str().is_some_and(|text| text.len() > 18 && without_timestamps(text).is_empty())
}

/// A hash of `value` that neither order, timestamps nor empty fields affect.
pub fn substance(name: &str, value: Node) -> u64 {
    let hasher = foldhash::quality::FixedState::default();
    let mixed = |label: &str, hash: u64| if hash == 0 { 0 } else { hasher.hash_one((label, hash)) };
    if value.is_map() {
        value.fields().map(|(name, value)| mixed(name, substance(name, value))).fold(0, u64::wrapping_add)
    } else if value.is_list() {
        value.items().map(|item| mixed("[]", substance(name, item))).fold(0, u64::wrapping_add)
    } else if value.is_empty() || is_timestamp(name, value) {
        0
    } else {
        value.str().map_or_else(|| hasher.hash_one(value.bytes()), |text| hasher.hash_one(without_timestamps(text)))
    }
}
