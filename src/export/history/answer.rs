//! The sentence or two that come before a timeline.

use super::{Item, Page, Query, story::Subject};
use crate::{
    export::line,
    model::{Record, RecordType, Status, Time},
};

fn at(time: Time) -> String {
    time.timestamp().strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

fn because(record: &Record) -> String {
    let cause = line::cause(record);
    if cause.is_empty() { ".".into() } else { format!(": {}.", cause.trim_end_matches('.')) }
}

fn event(record: &Record, subject: &str) -> String {
    let what = match (record.r#type, record.status) {
        (RecordType::Delete, Some(Status::Timeout)) => "got stuck terminating",
        (RecordType::Delete, _) if record.inferred => "was found deleted",
        (RecordType::Delete, _) => "was deleted",
        (_, Some(Status::Timeout)) => "timed out",
        _ => "failed",
    };
    format!("{subject} {what} at {}{}", at(record.timestamp), because(record))
}

/// `own` holds the subject's latest records, and `notable` its family's failures and deletions; both newest first.
pub fn story(subject: &Subject, own: &[Item], notable: &[Item]) -> String {
    let name = subject.object.to_string();
    let states =
        || own.iter().map(|item| &item.record).filter(|record| matches!(record.r#type, RecordType::Status | RecordType::Delete));
    // A pod's delete records can come after its successor's first ones.
    let present = states()
        .max_by_key(|record| record.timestamp)
        .and_then(|last| states().find(|record| record.timestamp == last.timestamp));
    let notable = || notable.iter().map(|item| &item.record);
    // A deletion is dated by its beginning.
    let beginning = |last: &Record| {
        notable()
            .rfind(|first| {
                last.r#type == RecordType::Delete && !last.is_failure() && first.r#type == last.r#type && first.uid == last.uid
            })
            .unwrap_or(last)
            .clone()
    };
    let last_own = notable().find(|record| subject.is_told_by(record)).map(beginning);
    let last_of_owned = notable().find(|record| !subject.is_told_by(record)).map(beginning);
    let of_owned = |record: Record| event(&record, &format!("Its {}", record.object()));

    let sentences = match (present, last_own) {
        (Some(present), _) if present.r#type == RecordType::Status && present.status.is_some_and(Status::is_bad) => {
            let since = notable().find(|record| subject.is_told_by(record) && record.is_failure()).unwrap_or(present);
            vec![format!(
                "{name} has been {} since {}{}",
                since.status.unwrap_or(Status::Failed),
                at(since.timestamp),
                because(since)
            )]
        }
        (Some(present), Some(last)) if last.r#type == RecordType::Delete && present.uid == last.uid => vec![event(&last, &name)],
        (Some(present), last) if present.r#type == RecordType::Delete => {
            [event(present, &name)].into_iter().chain(last.map(|last| event(&last, "Before that, it"))).collect()
        }
        (Some(present), Some(last)) => {
            let who = if present.uid == last.uid { "It" } else { "Its successor" };
            vec![
                event(&last, &name),
                format!("{who} is {} as of {}.", present.status.unwrap_or(Status::Pending), at(present.timestamp)),
            ]
        }
        (Some(present), None) => {
            let state = format!(
                "{name} is {} as of {}{}",
                present.status.unwrap_or(Status::Pending),
                at(present.timestamp),
                because(present)
            );
            vec![state, last_of_owned.map_or("No failure or StatefulSet pod deletion is on record for it.".into(), of_owned)]
        }
        (None, last) => {
            let last = last.map(|last| event(&last, &name));
            vec![
                last.unwrap_or(format!("No change of status is on record for {name} itself.")),
                last_of_owned.map(of_owned).unwrap_or_default(),
            ]
        }
    };
    sentences.join(" ").trim_end().to_owned()
}

pub fn nothing_known(query: &Query, namesake: Option<&Subject>, oldest: Option<Time>) -> String {
    let place = if query.namespace.is_empty() { String::new() } else { format!(" in namespace {}", query.namespace) };
    let period = query.since.map(|since| format!(" since {}", at(since))).unwrap_or_default();
    let advice = match (namesake, oldest) {
        (Some(Subject { object, latest }), _) if latest.namespace.is_empty() => format!("Did you mean {object}?"),
        (Some(Subject { object, latest }), _) => format!("Did you mean {object} -n {}?", latest.namespace),
        (None, Some(oldest)) => format!(
            "The journal goes back to {}, and holds only what changed in the watched kinds; check the name and the config.",
            at(oldest)
        ),
        (None, None) => "The journal is empty: nothing has changed since kubewhy started.".into(),
    };
    format!("No history of {}{place}{period}. {advice}", format!("{}/{}", query.kind, query.name).trim_start_matches('/'))
}

pub fn overview(page: &Page, query: &Query) -> String {
    let failures = page.items.iter().filter(|item| item.record.is_failure()).count();
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let period = query.since.map(|since| format!(" since {}", at(since))).unwrap_or_default();
    let more = if page.next.is_some() { ", and older ones" } else { "" };
    format!(
        "{} and {}{period}{more}.",
        counted(failures, "failure"),
        counted(page.items.len() - failures, "StatefulSet pod deletion")
    )
}
