//! Which of two changes on different watches came first.
//!
//! Kinds that share an etcd share one counter of resourceVersions, which then gives the true order. Nothing promises
//! that they do, so a kind whose numbers contradict the times of arrival is ordered by time for a while.

use std::{collections::VecDeque, time::Duration};

use serde::{Deserialize, Serialize};

use crate::model::{Builtin, Map, Time};

/// How far two healthy watches can be out of step.
pub const SKEW: Duration = Duration::from_millis(1500);
/// A contradiction over more than this is not skew.
const PROOF: Duration = Duration::from_secs(3);
const DISTRUST: Duration = Duration::from_hours(1);
/// Numbers further apart than this may well come from two counters, and time can tell them apart anyway.
const MAX_DISTANCE: u64 = 50_000;

/// When a version arrived, and where it stands in its kind's sequence. Within one watch, marks sort in their true order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub time: Time,
    /// Zero if it is no number.
    revision: u64,
    /// It came from a list, and so may be much older than `time`.
    pub is_listed: bool,
}

impl Mark {
    pub fn new(time: Time, revision: &str, is_listed: bool) -> Self {
        Self { time, revision: revision.parse().unwrap_or_default(), is_listed }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequence {
    Before,
    Unclear,
    After,
}

#[derive(Default)]
pub struct Order {
    /// A few recent marks of each kind, the first of them older than `PROOF` if any is.
    samples: Map<Builtin, VecDeque<Mark>>,
    distrusted_until: Map<Builtin, Time>,
}

impl Order {
    pub fn observe(&mut self, kind: Builtin, mark: Mark) {
        const CONTEXT: [Builtin; 4] = [Builtin::StatefulSet, Builtin::Node, Builtin::Namespace, Builtin::Event];
        if mark.is_listed || mark.revision == 0 || !(kind == Builtin::Pod || CONTEXT.contains(&kind)) {
            return;
        }
        let is_old = |sample: &Mark| mark.time.since(sample.time) > PROOF;
        for other in if kind == Builtin::Pod { &CONTEXT[..] } else { &[Builtin::Pod] } {
            let floor = self.samples.get(other).and_then(|samples| samples.iter().rfind(|sample| is_old(sample)));
            if floor.is_some_and(|floor| floor.revision >= mark.revision) {
                self.distrusted_until.insert(if kind == Builtin::Pod { *other } else { kind }, mark.time + DISTRUST);
            }
        }
        let samples = self.samples.entry(kind).or_default();
        if samples.back().is_none_or(|last| mark.time.since(last.time) > PROOF / 12) {
            samples.push_back(mark);
        }
        while samples.get(1).is_some_and(is_old) {
            samples.pop_front();
        }
    }

    /// Where `mark`, of `kind`, stands relative to a pod's mark.
    pub fn compare(&self, kind: Builtin, mark: Mark, pod: Mark) -> Sequence {
        let is_trusted = self.distrusted_until.get(&kind).is_none_or(|until| *until < pod.time);
        if is_trusted && mark.revision != 0 && pod.revision != 0 && mark.revision.abs_diff(pod.revision) <= MAX_DISTANCE {
            return if mark.revision <= pod.revision { Sequence::Before } else { Sequence::After };
        }
        match mark.time {
            time if time + SKEW < pod.time => Sequence::Before,
            time if time > pod.time + SKEW && !mark.is_listed => Sequence::After,
            _ => Sequence::Unclear,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(millis: i64, revision: u64) -> Mark {
        Mark { time: Time(millis * 1000), revision, is_listed: false }
    }

    #[test]
    fn revisions_beat_the_time_of_arrival() {
        assert_eq!(Order::default().compare(Builtin::Node, mark(11_000, 5), mark(10_000, 6)), Sequence::Before);
    }

    #[test]
    fn a_kind_with_its_own_counter_is_ordered_by_time() {
        let mut order = Order::default();
        order.observe(Builtin::Pod, mark(1_000, 900));
        order.observe(Builtin::Event, mark(9_000, 7));
        assert_eq!(order.compare(Builtin::Event, mark(12_000, 8), mark(10_000, 901)), Sequence::After);
        assert_eq!(order.compare(Builtin::Event, mark(10_100, 8), mark(10_000, 901)), Sequence::Unclear);
        assert_eq!(order.compare(Builtin::Node, mark(12_000, 8), mark(10_000, 901)), Sequence::Before);
    }
}
