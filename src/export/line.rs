//! Records as sentences, for the `events` printer, the table and the page.

use std::fmt::Write;

use crate::model::{Action, Change, Confidence, Record, RecordType, Status, Trigger, by_whom, join_some};

fn verb(action: Option<Action>) -> &'static str {
    match action {
        Some(Action::Apply) => "apply",
        Some(Action::Prune) => "prune",
        Some(Action::Delete) => "delete",
        Some(Action::Wait) | None => "reconcile",
    }
}

fn word(status: Option<Status>) -> String {
    status.map_or("", Status::as_str).to_lowercase()
}

/// `Reason, detail`, or whichever there is.
pub fn cause(record: &Record) -> String {
    let likely = if record.confidence == Some(Confidence::Likely) && record.reason != "Unknown" { " (likely)" } else { "" };
    let separator = if record.reason.is_empty() || record.detail.is_empty() { "" } else { ", " };
    format!("{}{likely}{separator}{}", record.reason, record.detail)
}

/// What the record says, without the object that it says it of.
pub fn predicate(record: &Record) -> String {
    let count = |count: Option<u64>| count.unwrap_or_default();
    let by = by_whom(&record.manager);
    let (head, tail) = match record.r#type {
        RecordType::Status | RecordType::Delete => (format!("{} {}", verb(record.action), word(record.status)), cause(record)),
        RecordType::Apply if record.changes.is_empty() => ("apply successful".into(), format!("created{by}")),
        RecordType::Apply => {
            ("apply successful".into(), format!("{} changed{by}", join_some(record.changes.iter().map(|change| &change.path), 3)))
        }
        RecordType::Group => (format!("{} phase {}", verb(record.action), word(record.status)), word(record.result)),
        RecordType::Summary => {
            let [all, successful, skipped, failed, timeout] =
                [record.count, record.successful, record.skipped, record.failed, record.timeout].map(count);
            let pending = record.pending.map(|pending| format!(", {pending} pending")).unwrap_or_default();
            let tail = format!(
                "{all} attempted, {successful} successful, {skipped} skipped, {failed} failed, {timeout} timed out{pending}"
            );
            (format!("{} result", verb(record.action)), tail)
        }
        RecordType::Gap => (record.since.map_or("gap".into(), |since| format!("gap since {since}")), cause(record)),
        RecordType::Churn if record.count.is_some() => ("hot loop".into(), format!("{} changes folded", count(record.count))),
        RecordType::Churn => ("hot loop".into(), format!("{} ({})", join_some(&record.paths, 5), record.detail)),
        RecordType::Watch => (format!("watch {} at {}", record.reason, record.revision), record.detail.to_string()),
    };
    let mark = if record.inferred { " (inferred after a gap)" } else { "" };
    if tail.is_empty() { format!("{head}{mark}") } else { format!("{head}: {tail}{mark}") }
}

/// `statefulset.apps/db`; the kind alone for a gap; nothing for a record about a whole command.
pub fn subject(record: &Record) -> String {
    record.object().to_string().trim_end_matches('/').to_owned()
}

pub fn sentence(record: &Record) -> String {
    format!("{} {}", subject(record), predicate(record)).trim_start().to_owned()
}

pub fn value(value: &Option<serde_json::Value>) -> String {
    match value {
        None => "(absent)".into(),
        Some(serde_json::Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

pub fn trigger(trigger: &Trigger) -> String {
    let object =
        crate::model::ObjectRef { api_group: trigger.api_group.clone(), kind: trigger.kind.clone(), name: trigger.name.clone() };
    let mut text = match trigger.change.as_str() {
        "status" => format!("the status of {object}"),
        "applied" => format!("{} of {object}, changed", join_some(&trigger.paths, 2)),
        change => format!("{object}, {change}"),
    };
    text += &by_whom(&trigger.manager);
    if trigger.others > 0 {
        let _ = write!(text, " (or {} more)", trigger.others);
    }
    text
}

pub fn losses(record: &Record) -> impl Iterator<Item = String> {
    let lost = record.lost.iter().map(|lost| {
        let by = if lost.manager.is_empty() { String::new() } else { format!(", in a write by {}", lost.manager) };
        format!("lost {}, which was {}{by}", lost.path, value(&lost.from))
    });
    lost.chain(record.missing.iter().map(|path| format!("missing {path}")))
}

/// The lines that go under the sentence.
pub fn particulars(record: &Record) -> Vec<String> {
    const MAX_CHANGES: usize = 8;
    let change = |change: &Change| {
        let noise = if change.noise.is_empty() { String::new() } else { format!(" (noise: {})", change.noise) };
        format!("{}: {} → {}{noise}", change.path, value(&change.from), value(&change.to))
    };
    let shown = if record.r#type == RecordType::Watch { usize::MAX } else { MAX_CHANGES };
    // An item's key is in its path already.
    let repeats_its_key = |change: &&Change| change.path.ends_with("].name") || change.path.ends_with("].type");
    let mut changes = record.changes.iter().filter(|change| !repeats_its_key(change));
    let mut lines: Vec<String> = changes.by_ref().take(shown).map(change).collect();
    let more = changes.count() + record.truncated;
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines.extend(losses(record));
    lines.extend(
        record.trigger.iter().filter(|_| record.is_transition()).map(|found| format!("likely trigger: {}", trigger(found))),
    );
    let evidence = record.evidence.iter().filter(|_| record.status != Some(Status::Successful) || record.inferred);
    lines.extend(evidence.map(|found| format!("evidence: {} {} {} = {}", found.kind, found.name, found.field, found.value)));
    lines
}
