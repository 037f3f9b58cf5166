//! Status fields that vanished although nothing in a controller's normal life removes them.

use super::{
    diff::Difference,
    noise,
    tree::{Node, shown_path},
    verdict::vocabulary::{self, Polarity},
};
use crate::model::{Change, Path, PathPattern, Step, Text};

/// Words that mark a field as being about work in progress or about a fault, and so as meant to go away.
#[rustfmt::skip]
const PASSING: &[&str] = &[
    "current", "pending", "active", "running", "next", "progress", "operation", "ongoing", "inflight", "waiting", "queued",
    "previous", "attempted", "attempt", "attempts", "retry", "retries", "backoff", "error", "errors", "err", "failure", "failures",
    "failed", "warning", "warnings", "message", "messages", "msg", "reason", "last", "pause", "paused",
    "suspended", "abort", "lock", "canary", "preview", "upgrade", "nominated", "unready",
];
const FACTS: &[&str] = &["version", "revision", "image", "url", "address", "primary", "state", "phase", "commit"];
const COUNTED: &[&str] =
    &["count", "ready", "available", "unavailable", "healthy", "total", "number", "size", "index", "lag", "percent"];

/// The fields that `differences` lose, with their last values.
pub fn lost(differences: &[Difference]) -> Vec<Change> {
    let mut vanished: Vec<(&[Step], Node)> = Vec::new();
    for difference in differences {
        let subtree = difference.vanished.map(|(length, value)| (&difference.path.0[..length], value));
        vanished.extend(subtree.filter(|subtree| vanished.last().is_none_or(|last| last.0 != subtree.0)));
    }
    let lost = vanished.into_iter().filter(|(path, value)| is_lost(path, *value));
    lost.map(|(path, value)| Change { path: shown_path(&Path(path.to_vec())), from: value.shown(), ..Change::default() })
        .collect()
}

fn is_lost(path: &[Step], value: Node) -> bool {
    let is_lasting_condition = |condition: Node| {
        vocabulary::polarity(condition.get("type").text()) == Polarity::Positive && condition.get("status").is_true()
    };
    match path {
        [_, Step::Field(list)] if list == "conditions" => value.items().any(is_lasting_condition),
        [_, Step::Field(list), Step::Item(_)] if list == "conditions" => is_lasting_condition(value),
        // Items come and go, and what is inside one is written with it.
        _ if path.iter().any(|step| matches!(step, Step::Item(_))) => false,
        [_, holders @ .., Step::Field(name)] => {
            // `currentUpdate` ends, but `currentVersion` only changes.
            let is_a_fact = |name: &Text| vocabulary::words(name).last().is_some_and(|word| FACTS.contains(&word.as_str()));
            let is_passing = |name: &Text| {
                vocabulary::words(name).any(|word| {
                    PASSING.contains(&word.as_str()) && !(matches!(word.as_str(), "current" | "last") && is_a_fact(name))
                })
            };
            !is_passing(name)
                && !holders.iter().any(|step| matches!(step, Step::Field(name) if is_passing(name)))
                && is_lasting(name, value)
        }
        _ => false,
    }
}

/// False for what a serialiser leaves out once it is zero, false or empty.
fn is_lasting(name: &str, value: Node) -> bool {
    if value.is_map() {
        return value.fields().any(|(name, value)| is_lasting(name, value));
    }
    let is_count =
        |word: Text| COUNTED.contains(&word.as_str()) || word.ends_with('s') || word.ends_with("ed") || word.ends_with("ing");
    let may_have_emptied = if value.is_number() {
        value.int() == Some(0) || vocabulary::words(name).last().is_some_and(is_count)
    } else if value.is_list() {
        // `unhealthyNodes`, `resizingVolumes`
        vocabulary::tone(name).is_unsettled()
    } else {
        value.flag().is_some() && value.str().is_none()
    };
    !value.is_empty() && !may_have_emptied && !noise::is_timestamp(name, value)
}

/// The paths of `expected` that `status` lacks.
pub fn missing(expected: &[PathPattern], status: Node) -> Vec<Text> {
    let is_absent = |pattern: &&PathPattern| !status.has(pattern.0.0.get(1..).unwrap_or_default());
    expected.iter().filter(is_absent).map(|pattern| shown_path(&pattern.0)).collect()
}
