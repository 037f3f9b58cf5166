//! Gathers the records that make up one object's story: its own, those of what it owns, their causes, and gaps.

use super::{Filter, Item, MAX_LIMIT, MAX_SCANNED, Page, answer};
use crate::{
    journal::{Lookup, NameKey, Reader, Tier},
    model::{ObjectRef, Record, RecordType, Set, Status, Time},
};

/// The object that a query names, by its latest record.
pub struct Subject {
    pub latest: Record,
    pub object: ObjectRef,
}

impl Subject {
    pub fn is_told_by(&self, record: &Record) -> bool {
        record.name == self.object.name
            && record.kind == self.object.kind
            && record.api_group == self.object.api_group
            && record.namespace == self.latest.namespace
    }

    fn top(&self) -> &ObjectRef {
        self.latest.owner.as_ref().unwrap_or(&self.object)
    }

    /// All that a cluster-scoped object owns may be in any namespace.
    fn lookup(&self, name: &str, is_by_object: bool, least_tier: Tier) -> Lookup {
        let key = NameKey::new(&self.latest.namespace, name);
        Lookup {
            keys: if self.latest.namespace.is_empty() { key.in_any_namespace() } else { (key, key) },
            is_by_object,
            least_tier,
        }
    }

    /// A pod owns nothing, so the records of its many siblings need not be read.
    fn family(&self, least_tier: Tier) -> Lookup {
        let is_by_object = self.object.kind == "Pod" && self.top().name != self.object.name;
        self.lookup(if is_by_object { &self.object.name } else { &self.top().name }, is_by_object, least_tier)
    }

    /// Keeps the records of the subject and of all that it owns.
    fn keep_family(&self, items: &mut Vec<Item>) {
        let key = |object: &ObjectRef| (object.api_group.clone(), object.kind.clone(), object.name.clone());
        let is_near = |record: &Record| self.latest.namespace.is_empty() || record.namespace == self.latest.namespace;
        let mut family = Set::from_iter([key(&self.object)]);
        let is_owned = |record: &Record, family: &Set<_>| {
            record.owner.iter().chain(&record.parent).any(|owner| family.contains(&key(owner)))
        };
        loop {
            let found: Vec<_> =
                items.iter().filter(|item| is_owned(&item.record, &family)).map(|item| key(&item.record.object())).collect();
            let known = family.len();
            family.extend(found);
            if family.len() == known {
                return items.retain(|item| is_near(&item.record) && family.contains(&key(&item.record.object())));
            }
        }
    }
}

/// Up to `limit` records, newest first, and where to go on if there are more.
fn gather(
    reader: &Reader,
    filter: &Filter,
    lookup: Lookup,
    before: i64,
    limit: usize,
    mut wanted: impl FnMut(&Record) -> bool,
) -> anyhow::Result<(Vec<Item>, Option<i64>)> {
    let (mut items, mut next, mut scanned) = (Vec::new(), None, 0);
    reader.look_up(lookup, before, |entry| {
        scanned += 5;
        let is_over = filter.is_well_before_range(&entry);
        next = (!is_over && (items.len() >= limit || scanned > MAX_SCANNED)).then_some(entry.seq + 1);
        if next.is_none() {
            items.extend(Item::read(&entry).filter(|item| filter.is_in_range(&item.record) && wanted(&item.record)));
        }
        next.is_none() && !is_over
    })?;
    Ok((items, next))
}

fn find_subject(reader: &Reader, filter: &Filter, namespace: Option<&str>) -> anyhow::Result<Option<Subject>> {
    let name = &filter.query.name;
    let key = NameKey::new(namespace.unwrap_or_default(), name);
    let keys = if namespace.is_some() { (key, key) } else { key.in_any_namespace() };
    let is_named = |record: &Record| record.name == *name && filter.is_of_kind(&record.api_group, &record.kind);
    // An owner that is not itself watched, or has never changed, shows only in its objects' records.
    let names_owner = |record: &Record| {
        record.owner.as_ref().is_some_and(|owner| owner.name == *name && filter.is_of_kind(&owner.api_group, &owner.kind))
    };
    let mut found = Vec::new();
    for is_by_object in [true, false] {
        let lookup = Lookup { keys, is_by_object, least_tier: Tier::Routine };
        let is_in_scope = |record: &Record| namespace.is_none_or(|namespace| record.namespace == namespace);
        found.extend(
            gather(reader, filter, lookup, i64::MAX, 1, |record| {
                is_in_scope(record) && (is_named(record) || names_owner(record))
            })?
            .0,
        );
    }
    Ok(found.into_iter().max_by_key(|item| item.seq).and_then(|Item { record, .. }| {
        Some(Subject { object: if is_named(&record) { record.object() } else { record.owner.clone()? }, latest: record })
    }))
}

pub(super) fn tell(reader: &Reader, filter: &Filter) -> anyhow::Result<Page> {
    let namespace = filter.query.namespace.as_str();
    let scopes = if namespace.is_empty() { vec![None] } else { vec![Some(namespace), Some("")] };
    let Some(subject) = scopes.into_iter().find_map(|scope| find_subject(reader, filter, scope).transpose()).transpose()? else {
        let of_any_kind = Filter { kind: None, ..*filter };
        let namesake =
            find_subject(reader, filter, None).transpose().or_else(|| find_subject(reader, &of_any_kind, None).transpose());
        return Ok(Page {
            answer: answer::nothing_known(filter.query, namesake.transpose()?.as_ref(), reader.oldest()?),
            ..Page::default()
        });
    };
    // What an object in the middle of a family owns was reported in its own time, which may be long past.
    let is_top = *subject.top() == subject.object;
    let own = |least_tier, limit| {
        let lookup = subject.lookup(&subject.object.name, subject.top().name != subject.object.name, least_tier);
        gather(reader, filter, lookup, i64::MAX, limit, |record| subject.is_told_by(record)).map(|found| found.0)
    };
    let (latest, mut notable) = (own(Tier::Routine, 16)?, own(Tier::Notable, 16)?);
    let is_over = latest
        .first()
        .filter(|item| !is_top && item.record.r#type == RecordType::Delete && item.record.status == Some(Status::Successful));
    let end = is_over.map_or(i64::MAX, |item| item.seq + MAX_LIMIT as i64);
    let family = |least_tier, before: i64, limit: usize| {
        let reach = if is_top || subject.object.kind == "Pod" { limit } else { MAX_SCANNED };
        let (mut items, next) = gather(reader, filter, subject.family(least_tier), before.min(end), reach, |_| true)?;
        subject.keep_family(&mut items);
        let next = items.get(limit).map(|item| item.seq + 1).or(next);
        items.truncate(limit);
        anyhow::Ok((items, next))
    };
    let (mut items, next) = family(Tier::Routine, filter.before, filter.limit)?;
    notable.extend(family(Tier::Notable, i64::MAX, 16)?.0.into_iter().filter(|item| !subject.is_told_by(&item.record)));
    let mut answer = answer::story(&subject, &latest, &notable);
    if namespace.is_empty() && !subject.latest.namespace.is_empty() {
        let is_namesake = |record: &Record| record.object() == subject.object && record.namespace != subject.latest.namespace;
        let lookup = Lookup {
            keys: NameKey::new("", &subject.object.name).in_any_namespace(),
            is_by_object: !is_top,
            least_tier: Tier::Context,
        };
        if let Some(other) = gather(reader, filter, lookup, i64::MAX, 1, is_namesake)?.0.pop() {
            answer += &format!(
                " That is the one in namespace {}; there is another in {}.",
                subject.latest.namespace, other.record.namespace
            );
        }
    }
    if items.is_empty() && filter.before == i64::MAX {
        items = latest;
    }

    items.extend(causes(reader, filter, &subject, &items)?);
    let start =
        if next.is_some() { items.iter().map(|item| item.record.timestamp).min().unwrap_or_default() } else { Time::default() };
    let kinds: Set<_> = items
        .iter()
        .map(|item| &item.record)
        .chain([&subject.latest])
        .map(|record| (record.api_group.clone(), record.kind.clone()))
        .collect();
    let gaps = Lookup { keys: (NameKey::new("", ""), NameKey::new("", "")), is_by_object: false, least_tier: Tier::Context };
    let concerns_it = |gap: &Record| {
        gap.timestamp >= start && filter.is_in_namespace(gap) && kinds.contains(&(gap.api_group.clone(), gap.kind.clone()))
    };
    items.extend(gather(reader, filter, gaps, filter.before, 50, concerns_it)?.0);
    Ok(Page { answer, items, next })
}

/// The changes to its owners that set off what happened to the subject: those of the same rollout, or that a deletion cites.
fn causes(reader: &Reader, filter: &Filter, subject: &Subject, items: &[Item]) -> anyhow::Result<Vec<Item>> {
    let (Some(newest), true) = (items.iter().map(|item| item.seq).max(), *subject.top() != subject.object) else {
        return Ok(Vec::new());
    };
    let traces: Set<_> = items.iter().filter_map(|item| item.record.trace_id).collect();
    let by_controller = items.iter().filter(|item| matches!(item.record.reason.as_str(), "ScaleDown" | "RollingUpdate"));
    let cited = by_controller.flat_map(|item| &item.record.evidence).filter(|evidence| evidence.field == "metadata.generation");
    let cited: Set<_> =
        cited.filter_map(|evidence| Some((evidence.name.as_str(), evidence.value.parse::<i64>().ok()?))).collect();
    let owners: Vec<&ObjectRef> = subject.latest.parent.iter().chain([subject.top()]).collect();
    let is_cause = |record: &Record| {
        let is_linked = record.trace_id.is_some_and(|trace| traces.contains(&trace))
            || record.generation.is_some_and(|number| cited.contains(&(&*record.name, number)));
        record.r#type == RecordType::Apply && is_linked && owners.contains(&&record.object())
    };
    Ok(gather(
        reader,
        filter,
        subject.lookup(&subject.top().name, false, Tier::Context),
        newest,
        traces.len() + cited.len(),
        is_cause,
    )?
    .0)
}
