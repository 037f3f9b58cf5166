//! The two pages: what failed or was deleted lately, and one object's story. The templates escape all that they show.

use askama::Template;

use super::lanes::{self, Rollout};
use crate::{
    export::{
        history::{self, Item, Page, Query},
        line,
    },
    journal::Reader,
    model::{ObjectRef, Record, RecordType, Status, Time, printable},
};

#[derive(Template)]
#[template(path = "recent.html")]
struct Recent<'a> {
    query: &'a Query,
    page: &'a Page,
    older: Option<String>,
}

#[derive(Template)]
#[template(path = "story.html")]
struct Story<'a> {
    query: &'a Query,
    page: &'a Page,
    older: Option<String>,
    owner: Option<(String, String)>,
    rollouts: Vec<Rollout<'a>>,
}

pub fn render(reader: &Reader, mut query: Query) -> anyhow::Result<String> {
    let mut page = history::search(reader, &query)?;
    // A shared link must go on leading to its record when newer ones have filled the first page.
    if let Some(open) = query.open.filter(|open| query.before.is_none() && page.items.iter().all(|item| item.seq != *open)) {
        query.before = Some(open.saturating_add(1));
        page = history::search(reader, &query)?;
    }
    let (query, page) = (&query, &page);
    let older = page.next.map(|next| url(&Query { before: Some(next), open: None, ..query.clone() }));
    if query.name.is_empty() {
        return Ok(Recent { query, page, older }.render()?);
    }
    let own = page.items.iter().map(|item| &item.record).rfind(|record| record.name == query.name);
    let owner = own.and_then(|record| Some((record, record.owner.as_ref().filter(|owner| **owner != record.object())?)));
    let owner = owner.map(|(record, owner)| (owner.to_string(), url(&about(owner, &record.namespace))));
    Ok(Story { query, page, older, owner, rollouts: lanes::rollouts(&page.items) }.render()?)
}

fn about(object: &ObjectRef, namespace: &str) -> Query {
    let kind = object.to_string().split('/').next().unwrap_or_default().to_owned();
    Query { kind, namespace: namespace.into(), name: object.name.to_string(), ..Query::default() }
}

fn url(query: &Query) -> String {
    format!("/?{}{}", query.to_query_string(), query.open.map(|seq| format!("#r{seq}")).unwrap_or_default())
}

/// The story of the record's object, with the record open.
fn link_to(item: &Item) -> String {
    url(&Query { open: Some(item.seq), ..about(&item.record.object(), &item.record.namespace) })
}

/// This same page, with another record open.
fn opening(query: &Query, item: &Item) -> String {
    url(&Query { open: Some(item.seq), ..query.clone() })
}

/// Control characters show as their escapes.
fn text(value: impl ToString) -> String {
    printable(&value.to_string()).into_owned()
}

fn clock(time: Time) -> String {
    time.timestamp().strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// A style class and a sign, so that colour is never the only cue.
fn look(record: &Record) -> (&'static str, &'static str) {
    match (record.r#type, record.result.or(record.status)) {
        (RecordType::Gap, _) => ("gap", "⚠"),
        (RecordType::Apply, _) => ("apply", "✎"),
        (_, Some(Status::Failed)) => ("failed", "✖"),
        (_, Some(Status::Timeout)) => ("timeout", "◷"),
        (RecordType::Delete, _) => ("deleted", "⊘"),
        (_, Some(Status::Successful)) => ("successful", "✔"),
        (_, Some(Status::Skipped)) => ("skipped", "‖"),
        _ => ("pending", "…"),
    }
}
