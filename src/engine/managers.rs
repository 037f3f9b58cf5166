//! Reads from `managedFields` which program made a write.

use serde_json::Value;

use super::diff::Difference;
use crate::model::{Json, ManagedFields, Metadata, Step, Time};

/// Paths to try before giving up, so that a huge change stays cheap.
const PATHS_TRIED: usize = 8;

/// The time of the latest write that `managedFields` shows.
pub fn last_write(metadata: &Metadata) -> Time {
    // The API server writes them all in one format, which sorts as text.
    metadata.managed_fields.iter().map(|entry| &entry.time).max().and_then(|time| Time::parse(time)).unwrap_or_default()
}

/// The entry of the manager that made `differences`. A write takes over the fields that it changes. One that only removes
/// fields owns none of them, and shows at most as a time later than `previous_write`.
pub fn writer<'m, 'a>(
    metadata: &'m Metadata<'a>,
    differences: &[Difference],
    previous_write: Time,
) -> Option<&'m ManagedFields<'a>> {
    let is_status = differences.first()?.path.starts_with(&["status"]);
    let mut entries: Vec<_> = metadata.managed_fields.iter().collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(&entry.time));
    let owned: Vec<Value> = entries.iter().map(|entry| entry.fields.and_then(Json::parse).unwrap_or_default()).collect();
    let mut written = differences.iter().filter(|difference| difference.to.exists()).take(PATHS_TRIED);
    let owner = written.find_map(|difference| owned.iter().position(|fields| owns(fields, &difference.path.0)));
    let is_fresh = |entry: &ManagedFields| Time::parse(&entry.time).is_some_and(|time| time > previous_write);
    let fresh = || entries.iter().position(|entry| (entry.subresource == "status") == is_status && is_fresh(entry));
    owner.or_else(fresh).map(|index| entries[index])
}

/// The only manager that is left in the status, if there is just one. An overwrite drops the others with their fields.
pub fn sole_status_writer<'m, 'a>(metadata: &'m Metadata<'a>) -> Option<&'m ManagedFields<'a>> {
    let mut writers =
        metadata.managed_fields.iter().filter(|entry| entry.fields.is_some_and(|raw| raw.0.contains("\"f:status\"")));
    writers.next().filter(|_| writers.next().is_none())
}

fn owns(fields: &Value, path: &[Step]) -> bool {
    let Some(children) = fields.as_object() else { return false };
    match path {
        [] => true,
        // An atomic list or map is owned whole.
        _ if children.is_empty() => true,
        [Step::Field(name), rest @ ..] => children.get(&format!("f:{name}")).is_some_and(|child| owns(child, rest)),
        [Step::Item(key), rest @ ..] => {
            let is_index = key.parse::<usize>().is_ok();
            let quoted = format!(":\"{key}\"");
            children
                .iter()
                .any(|(name, child)| name.starts_with("k:") && (is_index || name.contains(&quoted)) && owns(child, rest))
        }
    }
}
