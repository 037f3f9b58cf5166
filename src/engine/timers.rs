//! When to look at something again, with no watch event to prompt it.

use std::collections::BTreeSet;

use crate::model::{Key, Map, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Timer {
    /// Decide why a StatefulSet's pod is going.
    Reason,
    /// A deletion is overdue.
    Stuck,
    /// `timeout`, `failAfter`, or the end of a probation.
    Standing,
    /// Stop waiting for an owner that has not been seen.
    Owner,
    Churn,
    Rollout,
}

#[derive(Default)]
pub struct Timers {
    due: Map<(Timer, Key), Time>,
    queue: BTreeSet<(Time, Timer, Key)>,
}

impl Timers {
    /// Each object has at most one timer of a sort. `None` cancels it.
    pub fn set(&mut self, timer: Timer, uid: &Key, time: Option<Time>) {
        let time = time.filter(|time| *time < Time::MAX);
        let before = match time {
            Some(time) => self.due.insert((timer, uid.clone()), time),
            None => self.due.remove(&(timer, uid.clone())),
        };
        if before != time {
            before.map(|before| self.queue.remove(&(before, timer, uid.clone())));
            time.map(|time| self.queue.insert((time, timer, uid.clone())));
        }
    }

    pub fn is_set(&self, timer: Timer, uid: &Key) -> bool {
        self.due.contains_key(&(timer, uid.clone()))
    }

    pub fn next(&self) -> Option<Time> {
        self.queue.first().map(|entry| entry.0)
    }

    pub fn pop(&mut self, now: Time) -> Option<(Time, Timer, Key)> {
        self.next().filter(|time| *time <= now)?;
        let (time, timer, uid) = self.queue.pop_first()?;
        self.due.remove(&(timer, uid.clone()));
        Some((time, timer, uid))
    }

    pub fn all(&self, wanted: Timer) -> Vec<Key> {
        self.queue.iter().filter(|entry| entry.1 == wanted).map(|entry| entry.2.clone()).collect()
    }
}
