//! Lays a story out as rollouts, each with a lane for every object.

use std::time::Duration;

use crate::{
    export::history::Item,
    model::{Map, Record, RecordType, Status, Time, TraceId, human_duration},
};

pub struct Rollout<'a> {
    pub start: Time,
    end: Time,
    pub finish: Option<&'a Record>,
    pub lanes: Vec<Lane<'a>>,
    pub items: Vec<&'a Item>,
}

pub struct Lane<'a> {
    pub label: String,
    /// Each state that it was in, with its left and right edge in percent.
    pub stretches: Vec<(&'a Item, f64, f64)>,
    /// Changes of desired state, deletions and gaps, with their place in percent.
    pub marks: Vec<(&'a Item, f64)>,
}

/// Newest first. Records that belong to no rollout are grouped with their like, and a gap with the rollout that it cuts.
pub fn rollouts(items: &[Item]) -> Vec<Rollout<'_>> {
    let mut groups: Vec<Vec<&Item>> = Vec::new();
    let mut by_trace = Map::<TraceId, usize>::default();
    let is_open = |group: &Vec<&Item>| group.iter().all(|item| item.record.status != Some(Status::Finished));
    for item in items {
        let last = groups
            .last()
            .filter(|last| last[0].record.trace_id.is_none() || (item.record.r#type == RecordType::Gap && is_open(last)));
        let index = item
            .record
            .trace_id
            .map_or(groups.len() - usize::from(last.is_some()), |trace| *by_trace.entry(trace).or_insert(groups.len()));
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(item);
    }
    groups.into_iter().rev().map(Rollout::new).collect()
}

impl<'a> Rollout<'a> {
    fn new(mut items: Vec<&'a Item>) -> Self {
        let finish = items.iter().map(|item| &item.record).find(|record| record.status == Some(Status::Finished));
        let start = items.first().map(|item| item.record.timestamp).unwrap_or_default();
        items.retain(|item| item.record.r#type != RecordType::Group);
        let end = items.last().map_or(start, |item| item.record.timestamp);
        let mut rollout = Self { start, end, finish, lanes: Vec::new(), items };
        rollout.lanes = rollout.lay_out();
        rollout
    }

    pub fn length(&self) -> String {
        human_duration(self.end.since(self.start))
    }

    /// The last tenth is left for the states that objects end in.
    fn place(&self, time: Time) -> f64 {
        1. + 89. * time.since(self.start).as_secs_f64() / self.end.since(self.start).max(Duration::from_millis(1)).as_secs_f64()
    }

    /// A lane follows a name, so a pod and its successor share one.
    fn lay_out(&self) -> Vec<Lane<'a>> {
        let mut lanes = std::collections::BTreeMap::new();
        for item in &self.items {
            let (record, place) = (&item.record, self.place(item.record.timestamp));
            let label = crate::export::line::subject(record);
            let depth = usize::from(record.owner.as_ref() != Some(&record.object())) + usize::from(record.parent.is_some());
            let lane = lanes.entry((depth, label.clone())).or_insert(Lane { label, stretches: Vec::new(), marks: Vec::new() });
            let current = lane.stretches.last_mut().filter(|last| last.0.record.uid == record.uid && last.2 >= 100.);
            match (record.r#type, current) {
                (RecordType::Status, Some(last))
                    if (last.0.record.status, &last.0.record.reason) == (record.status, &record.reason) => {}
                (RecordType::Status, last) => {
                    last.into_iter().for_each(|last| last.2 = place);
                    lane.stretches.push((item, place, 100.));
                }
                (RecordType::Delete, Some(last)) if record.status == Some(Status::Successful) => last.2 = place,
                _ => lane.marks.push((item, place)),
            }
        }
        lanes.into_values().collect()
    }
}
