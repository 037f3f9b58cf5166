//! Notices an object whose controller is in a hot loop, and folds its repeats into counted summaries.

use std::{collections::BTreeMap, time::Duration};

use super::{Engine, streams::Origin, timers::Timer};
use crate::model::{Builtin, Change, Key, Level, Map, Metric, Record, RecordType, Status, Text, Time};

const WINDOW: Duration = Duration::from_mins(1);
const HOT_CHANGES: u32 = 120;
const MAX_PATHS: usize = 20;

#[derive(Debug, Default)]
pub struct Rate {
    since: Time,
    changes: u32,
}

#[derive(Default)]
pub struct HotLoop {
    since: Time,
    changes: u32,
    folded: u64,
    /// The latest change of each path.
    paths: BTreeMap<Text, Change>,
}

pub type HotLoops = Map<Key, HotLoop>;

impl Engine {
    /// Counts a change. True if it is folded into a summary and so gets no record of its own.
    pub(super) fn fold(&mut self, uid: &Key, changes: &[Change], may_fold: bool) -> bool {
        let now = self.now;
        // A large workload counts its pods up one by one.
        let is_counting = |builtin: Builtin| {
            builtin.keeps_pods() || matches!(builtin, Builtin::Job | Builtin::PodDisruptionBudget | Builtin::ResourceQuota)
        };
        let is_watched = |object: &super::store::Object| {
            object.reported
                && !(object.builtin().is_some_and(is_counting) && changes.iter().all(|change| change.path.starts_with("status")))
        };
        if changes.is_empty() || !self.store.get(uid).is_some_and(is_watched) {
            return false;
        }
        if let Some(hot) = self.hot_loops.get_mut(uid) {
            hot.changes += 1;
            hot.folded += u64::from(may_fold);
            for change in changes {
                if hot.paths.len() < MAX_PATHS || hot.paths.contains_key(&change.path) {
                    hot.paths.insert(change.path.clone(), change.clone());
                }
            }
            return may_fold;
        }
        let Some(rate) = self.store.get_mut(uid).map(|object| &mut object.rate) else { return false };
        if now.since(rate.since) > WINDOW {
            *rate = Rate { since: now, changes: 0 };
        }
        rate.changes += 1;
        if rate.changes >= HOT_CHANGES {
            let since = std::mem::take(rate).since;
            self.hot_loops.insert(uid.clone(), HotLoop { since: now, ..HotLoop::default() });
            self.timers.set(Timer::Churn, uid, Some(now + WINDOW));
            let detail = format!(
                "{HOT_CHANGES} changes within a minute; from now on, changes that are no transition are summed up once a minute"
            );
            let paths = changes.iter().take(MAX_PATHS).map(|change| change.path.clone()).collect();
            let notice = Record {
                level: Level::Warn,
                message: "Hot loop".into(),
                detail: detail.into(),
                paths,
                since: Some(since),
                ..Record::default()
            };
            self.report_churn(uid, notice);
        }
        false
    }

    pub(super) fn summarise_churn(&mut self, uid: &Key) {
        let Some(hot) = self.hot_loops.remove(uid) else { return };
        if hot.changes >= HOT_CHANGES / 2 && self.store.get(uid).is_some_and(|object| !object.gone) {
            self.hot_loops.insert(uid.clone(), HotLoop { since: self.now, ..HotLoop::default() });
            self.timers.set(Timer::Churn, uid, Some(self.now + WINDOW));
        }
        let Some(id) = self.store.get(uid).map(|object| object.id.clone()).filter(|_| hot.changes > 0) else { return };
        self.metrics.add(Metric::FoldedChanges, &[&id.kind.group, &id.kind.name, &id.namespace], hot.folded as f64, self.now);
        let (paths, changes) = hot.paths.into_iter().unzip();
        let summary = Record {
            message: "Changes folded".into(),
            count: Some(hot.folded),
            paths,
            changes,
            since: Some(hot.since),
            ..Record::default()
        };
        self.report_churn(uid, summary);
    }

    fn report_churn(&mut self, uid: &Key, told: Record) {
        let Some(object) = self.store.get(uid) else { return };
        let Record { level, message, detail, count, paths, changes, since, .. } = told;
        let base = self.record(object, RecordType::Churn, &message, Origin::Watched);
        let (id, status) = (object.id.clone(), Some(object.standing.status).filter(|status| *status != Status::None));
        self.emit(Record {
            level,
            message,
            detail,
            count,
            paths,
            changes,
            since,
            until: Some(self.now),
            previous: status,
            status,
            ..base
        });
        self.flag_object(Metric::LastHotLoop, &id);
    }
}
