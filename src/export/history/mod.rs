//! Answers questions about the past from the journal, for `explain`, the page and the JSON API.

mod answer;
mod story;

use serde::{Deserialize, Serialize};

use crate::{
    config::KindSpec,
    journal::{Entry, Reader},
    model::{Kind, Record, RecordType, Resource, Time},
};

pub const DEFAULT_LIMIT: usize = 200;
pub const MAX_LIMIT: usize = 2000;
/// How many entries one page looks at before it hands back what it has, with a `next`.
const MAX_SCANNED: usize = 50_000;

/// Empty fields match anything.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// In any spelling that does not need the cluster.
    pub kind: String,
    pub namespace: String,
    /// Without a name, the query is for recent failures and deletions.
    pub name: String,
    /// `failures` or `deletions`.
    pub only: String,
    pub reason: String,
    pub since: Option<Time>,
    /// The `next` of the page before.
    pub before: Option<i64>,
    pub limit: Option<usize>,
    /// The record that the page shows opened.
    pub open: Option<i64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub answer: String,
    /// Oldest first.
    pub items: Vec<Item>,
    /// Pass it as `before` for older records.
    pub next: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub seq: i64,
    pub record: Record,
}

impl Item {
    fn read(entry: &Entry) -> Option<Self> {
        Some(Self { seq: entry.seq, record: serde_json::from_str(&entry.body).ok()? })
    }
}

/// A query that has been checked.
struct Filter<'a> {
    query: &'a Query,
    kind: Option<KindSpec>,
    before: i64,
    limit: usize,
}

impl Filter<'_> {
    fn is_of_kind(&self, group: &str, name: &str) -> bool {
        let resource = || Resource::guess(Kind { group: group.into(), version: Default::default(), name: name.into() });
        self.kind.as_ref().is_none_or(|kind| kind.matches(&resource()))
    }

    /// A cluster-scoped object is in every namespace.
    fn is_in_namespace(&self, record: &Record) -> bool {
        self.query.namespace.is_empty()
            || record.namespace == self.query.namespace
            || (record.namespace.is_empty() && !self.query.name.is_empty())
    }

    /// A deletion's record is stamped a little before its place in the journal, so the end of a search allows for that.
    fn is_well_before_range(&self, entry: &Entry) -> bool {
        self.query.since.is_some_and(|since| entry.time + std::time::Duration::from_mins(1) < since)
    }

    fn is_in_range(&self, record: &Record) -> bool {
        self.query.since.is_none_or(|since| record.timestamp >= since)
    }
}

impl Query {
    /// The message is for the user.
    pub fn check(&self) -> Result<Option<KindSpec>, String> {
        if !matches!(self.only.as_str(), "" | "failures" | "deletions") {
            return Err("only must be failures or deletions".into());
        }
        Some(self.kind.trim()).filter(|kind| !kind.is_empty()).map(str::parse).transpose()
    }

    pub fn to_query_string(&self) -> String {
        let numbers = [
            ("since", self.since.map(|time| time.to_string())),
            ("before", self.before.map(|seq| seq.to_string())),
            ("open", self.open.map(|seq| seq.to_string())),
            ("limit", self.limit.map(|count| count.to_string())),
        ];
        let texts = [
            ("kind", &self.kind),
            ("namespace", &self.namespace),
            ("name", &self.name),
            ("only", &self.only),
            ("reason", &self.reason),
        ];
        let pairs = texts.into_iter().chain(numbers.iter().filter_map(|(key, value)| Some((*key, value.as_ref()?))));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs.filter(|pair| !pair.1.is_empty())).finish()
    }
}

/// This blocks on the journal.
pub fn search(reader: &Reader, query: &Query) -> anyhow::Result<Page> {
    let (before, limit) = (query.before.unwrap_or(i64::MAX), query.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT));
    let filter = Filter { query, kind: query.check().map_err(anyhow::Error::msg)?, before, limit };
    let mut page = if query.name.is_empty() { recent(reader, &filter)? } else { story::tell(reader, &filter)? };
    page.items.sort_by_key(|item| (item.record.timestamp, item.seq));
    Ok(page)
}

fn recent(reader: &Reader, filter: &Filter) -> anyhow::Result<Page> {
    let query = filter.query;
    // Looking for the text first spares decoding most of what does not match.
    let needles = [&query.namespace, &query.reason].map(|text| serde_json::Value::from(text.as_str()).to_string());
    let mut kinds = crate::model::Map::default();
    let (mut page, mut scanned) = (Page::default(), 0);
    reader.notable(filter.before, |entry| {
        if filter.is_well_before_range(&entry) {
            return false;
        }
        if page.items.len() >= filter.limit || scanned >= MAX_SCANNED {
            page.next = Some(entry.seq + 1);
            return false;
        }
        let may_match = needles.iter().all(|needle| needle == "\"\"" || entry.body.contains(needle));
        scanned += if may_match { 5 } else { 1 };
        page.items.extend(may_match.then(|| Item::read(&entry)).flatten().filter(|Item { record, .. }| {
            let is_deletion = record.r#type == RecordType::Delete;
            // A deletion is listed once, by its first record.
            let is_headline = record.is_failure() || record.status == Some(crate::model::Status::Pending) || record.inferred;
            let mut is_of_kind = |object: &crate::model::ObjectRef| {
                *kinds
                    .entry((object.api_group.clone(), object.kind.clone()))
                    .or_insert_with(|| filter.is_of_kind(&object.api_group, &object.kind))
            };
            is_headline
                && filter.is_in_range(record)
                && filter.is_in_namespace(record)
                && (query.reason.is_empty() || record.reason == query.reason)
                && (query.only.is_empty()
                    || (query.only == "deletions" && is_deletion)
                    || (query.only == "failures" && record.is_failure()))
                && (is_of_kind(&record.object()) || record.owner.as_ref().is_some_and(is_of_kind))
        }));
        true
    })?;
    page.answer = answer::overview(&page, query);
    Ok(page)
}
