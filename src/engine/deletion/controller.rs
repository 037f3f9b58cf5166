//! What the StatefulSet controller would have done with a pod, at the moment that it was deleted.
//!
//! The controller works from caches, so the spec and the pods that it saw may be a little older than the true ones.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Mark,
    case::Case,
    member::{Member, Stage},
    order::Sequence,
    set::{SetHistory, Spec},
};
use crate::model::{Builtin, DeletionReason, Time};

/// How long a delete can follow the view of the pods that it was decided on, since the controller's calls are throttled.
const SLOW_SYNC: Duration = Duration::from_secs(1);
/// How far its caches can be behind when it begins a sync.
const CACHE_LAG: Duration = Duration::from_millis(100);
/// How long it can go on acting on a spec that has been replaced.
const STALE_SPEC: Duration = Duration::from_secs(5);
/// The longer a pod has been due, the likelier it is that a client got there first.
const PROMPT: Duration = Duration::from_millis(250);
const MAX_INSTANTS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    Due(DeletionReason),
    /// The controller wants it gone, but is waiting for this pod.
    WaitingFor(String),
    /// The controller wants it gone, after others.
    Later,
    /// Whether it is outdated cannot be known.
    Unknown,
    Kept,
}

/// The pods of a set at one instant, by ordinal.
pub struct Pods<'a> {
    pub by_ordinal: BTreeMap<i64, (&'a Member, Stage)>,
    /// By the API server's clock.
    pub now: Time,
}

impl Pods<'_> {
    fn is_available(&self, spec: &Spec, ordinal: i64) -> bool {
        let warm_up = Duration::from_secs(spec.min_ready_seconds.into());
        matches!(self.by_ordinal.get(&ordinal), Some((_, Stage::Ready { since })) if warm_up.is_zero() || *since + warm_up <= self.now)
    }

    /// The first of `ordinals` that is missing or not available. Every miss ends the search, so it is bounded by the pods.
    fn first_unavailable(&self, spec: &Spec, mut ordinals: impl Iterator<Item = i64>) -> Option<i64> {
        ordinals.find(|ordinal| !self.is_available(spec, *ordinal))
    }
}

/// Why the controller would want the pod gone under `spec`, in its turn.
pub fn grounds(set: &SetHistory, spec: &Spec, pod: &Member) -> Turn {
    match pod.ordinal {
        None => Turn::Kept,
        Some(ordinal) if !spec.ordinals.contains(&ordinal) => Turn::Due(DeletionReason::ScaleDown),
        Some(ordinal) if spec.is_on_delete || ordinal < spec.partition => Turn::Kept,
        Some(_) => match set.is_outdated(spec, &pod.revision) {
            Some(true) => Turn::Due(DeletionReason::RollingUpdate),
            Some(false) => Turn::Kept,
            None => Turn::Unknown,
        },
    }
}

pub fn turn(set: &SetHistory, spec: &Spec, pod: &Member, pods: &Pods) -> Turn {
    let grounds = grounds(set, spec, pod);
    let (Turn::Due(reason), Some(ordinal)) = (&grounds, pod.ordinal) else { return grounds };
    if !pods.by_ordinal.get(&ordinal).is_some_and(|found| std::ptr::eq(found.0, pod)) {
        return Turn::Kept;
    }
    let waiting_for = |ordinal: i64| Turn::WaitingFor(format!("{}-{ordinal}", pod.set.name));
    let mut condemned = pods.by_ordinal.keys().copied().filter(|ordinal| !spec.ordinals.contains(ordinal));
    let unavailable_replica = pods.first_unavailable(spec, spec.ordinals.clone()).filter(|_| !spec.is_parallel);

    if *reason == DeletionReason::ScaleDown {
        if spec.is_parallel {
            return grounds;
        }
        // Highest first. One that is unavailable goes only if no lower one is.
        let first_unavailable = pods.first_unavailable(spec, condemned.clone()).filter(|_| !pods.is_available(spec, ordinal));
        return match condemned.next_back() {
            Some(highest) if highest != ordinal && pods.by_ordinal[&highest].1 == Stage::Terminating => waiting_for(highest),
            Some(highest) if highest != ordinal => Turn::Later,
            _ => unavailable_replica.or(first_unavailable.filter(|first| *first != ordinal)).map_or(grounds, waiting_for),
        };
    }

    let is_outdated = |(member, stage): &(&Member, Stage)| {
        *stage != Stage::Terminating && set.is_outdated(spec, &member.revision) == Some(true)
    };
    let above = ordinal.saturating_add(1)..spec.ordinals.end;
    let ahead = pods.by_ordinal.range(above.clone()).filter(|(_, found)| is_outdated(found)).count() as i64;
    if ahead >= spec.max_unavailable.unwrap_or(1) {
        return Turn::Later;
    }
    // With `maxUnavailable`, one sync deletes several, so those of this batch are already terminating.
    let budget_blocker = |limit: i64| {
        let is_of_this_batch = |found: i64| {
            found > ordinal
                && pods.by_ordinal.get(&found).is_some_and(|(member, stage)| {
                    *stage == Stage::Terminating && set.is_outdated(spec, &member.revision) == Some(true)
                })
        };
        let mut unavailable = spec.ordinals.clone().filter(|found| !pods.is_available(spec, *found));
        if spec.is_parallel {
            return unavailable.nth(usize::try_from(limit - ahead - 1).unwrap_or_default().min(pods.by_ordinal.len()));
        }
        let batch: Vec<i64> = unavailable.by_ref().take(pods.by_ordinal.len() + 1).collect();
        batch
            .iter()
            .copied()
            .find(|found| !is_of_this_batch(*found))
            .or(batch.first().copied().filter(|_| batch.len() as i64 + ahead >= limit))
    };
    let blocker = match spec.max_unavailable {
        Some(limit) => budget_blocker(limit),
        None => unavailable_replica.or_else(|| pods.first_unavailable(spec, above.rev())),
    };
    blocker.or(condemned.next_back().filter(|_| !spec.is_parallel)).map_or(grounds, waiting_for)
}

/// The controller was due to delete the pod.
pub struct Intent<'a> {
    pub reason: DeletionReason,
    pub spec: &'a Spec,
    /// It was due by the true state, it acted as soon as it was, and no other reason fits.
    pub is_clear: bool,
}

impl<'a> Case<'a> {
    /// The specs that the controller may have been acting on, likeliest first.
    pub fn candidate_specs(&self) -> Vec<&'a Spec> {
        let Some(set) = self.set else { return Vec::new() };
        let sequence = |mark| self.sequence(Builtin::StatefulSet, mark);
        // Syncs are serial, so none acts on a spec older than the last one reported on.
        let floor = set.syncs.iter().rfind(|sync| sequence(sync.0) == Sequence::Before).map_or(0, |sync| sync.1);
        let next_report = set.syncs.iter().find(|sync| sequence(sync.0) == Sequence::After).map(|sync| sync.1);
        let mut candidates = Vec::new();
        for (index, spec) in set.specs.iter().enumerate().rev().filter(|(_, spec)| sequence(spec.mark) != Sequence::After) {
            let replaced = set.specs.get(index + 1).map(|next| next.mark).filter(|mark| sequence(*mark) == Sequence::Before);
            let is_in_reach = |replaced: Mark| {
                spec.generation >= floor && self.departure.mark.time.since(replaced.time) <= STALE_SPEC && !replaced.is_listed
            };
            if replaced.is_none_or(is_in_reach) {
                candidates.push(spec);
            }
        }
        candidates.sort_by_key(|spec| Some(spec.generation) != next_report);
        candidates
    }

    pub fn pods_before(&self, mark: Mark) -> Pods<'a> {
        self.pods_among(self.siblings(), mark)
    }

    fn pods_among(&self, members: &[&'a Member], mark: Mark) -> Pods<'a> {
        let present = members.iter().filter_map(|member| Some((member.ordinal?, (*member, member.stage_before(mark)?))));
        Pods { by_ordinal: present.collect(), now: self.departure.requested_at.unwrap_or(mark.time) }
    }

    /// Marks of changes to the set's pods before the deletion, newest first.
    fn changes(&self) -> impl Iterator<Item = Mark> {
        let deletion = self.departure.mark;
        self.siblings()
            .iter()
            .flat_map(|member| &member.stages)
            .map(|stage| stage.0)
            .filter(move |mark| *mark < deletion && !mark.is_listed)
    }

    /// Whether a sync that ended in this deletion can have seen `spec` together with the pods as they were before `change`.
    fn may_have_missed(&self, set: &SetHistory, spec: &Spec, change: Mark) -> bool {
        let age = self.departure.mark.time.since(change.time);
        let relative = |mark| self.evidence.order.compare(Builtin::StatefulSet, mark, change);
        let saw_both =
            relative(spec.mark) != Sequence::After || age <= CACHE_LAG || spec.mark.time.distance(change.time) <= CACHE_LAG;
        let has_synced_since = set
            .syncs
            .iter()
            .any(|sync| relative(sync.0) == Sequence::After && self.sequence(Builtin::StatefulSet, sync.0) == Sequence::Before);
        age <= CACHE_LAG || (age <= SLOW_SYNC && saw_both && !has_synced_since)
    }

    /// Whether the controller was at work, and something had just happened that made it look at the set.
    fn is_prompt(&self, set: &SetHistory, spec: &Spec) -> bool {
        let (deletion, warm_up) = (self.departure.mark.time, Duration::from_secs(spec.min_ready_seconds.into()));
        // After `minReadySeconds` it wakes by a timer, up to a second late, which leaves a client time to get there first.
        let has_just_warmed_up = |(mark, stage): &(Mark, Stage)| {
            matches!(stage, Stage::Ready { .. }) && mark.time <= deletion && deletion.since(mark.time) <= warm_up + 2 * SLOW_SYNC
        };
        let Some((report, _)) = set.syncs.iter().find(|sync| self.sequence(Builtin::StatefulSet, sync.0) == Sequence::After)
        else {
            return false;
        };
        // The spec and the report that follows the deletion are on one watch, so no skew comes between them.
        let was_prompted = (!spec.mark.is_listed && report.time.since(spec.mark.time) <= 2 * PROMPT)
            || self.changes().any(|change| deletion.since(change.time) <= PROMPT);
        was_prompted && (warm_up.is_zero() || !self.siblings().iter().flat_map(|member| &member.stages).any(has_just_warmed_up))
    }

    pub fn find_intent(&self) -> Option<Intent<'a>> {
        let set = self.set.filter(|set| {
            set.deleting.is_none_or(|mark| {
                self.sequence(Builtin::StatefulSet, mark) != Sequence::Before
                    || mark.time.distance(self.departure.mark.time) <= CACHE_LAG
            })
        })?;
        let mut specs = self.candidate_specs();
        specs.retain(|spec| matches!(grounds(set, spec, self.member), Turn::Due(_)));
        if specs.is_empty() || !self.departure.was_watched || self.has_a_clients_grace() {
            return None;
        }
        let due_in = |pods: &Pods, spec: &'a Spec| {
            if let Turn::Due(reason) = turn(set, spec, self.member, pods) { Some((reason, spec)) } else { None }
        };
        // A parallel scale-down waits for no other pod, and may take thousands at once.
        let waits_for_none =
            |spec: &&Spec| spec.is_parallel && grounds(set, spec, self.member) == Turn::Due(DeletionReason::ScaleDown);
        let pods = self.pods_among(
            if specs.iter().all(waits_for_none) { std::slice::from_ref(&self.member) } else { self.siblings() },
            self.departure.mark,
        );
        let due: Vec<_> = specs.iter().filter_map(|spec| due_in(&pods, spec)).collect();
        if let Some(&(reason, spec)) = due.first() {
            let is_newest =
                set.specs.iter().rfind(|found| self.sequence(Builtin::StatefulSet, found.mark) != Sequence::After).is_some_and(
                    |newest| {
                        self.sequence(Builtin::StatefulSet, newest.mark) == Sequence::Before
                            && due.iter().any(|found| std::ptr::eq(found.1, newest))
                    },
                );
            let is_unrivalled = due.iter().all(|other| other.0 == reason);
            let is_clear = is_unrivalled
                && (self.controller_note().is_some() || (is_newest && !self.is_late() && self.is_prompt(set, spec)));
            return Some(Intent { reason, spec, is_clear });
        }
        let mut changes: Vec<Mark> =
            self.changes().filter(|change| self.departure.mark.time.since(change.time) <= SLOW_SYNC && !self.is_late()).collect();
        changes.sort_unstable_by(|first, second| second.cmp(first));
        let on_a_stale_view = changes.into_iter().take(MAX_INSTANTS).find_map(|change| {
            let pods = self.pods_before(change);
            specs.iter().filter(|spec| self.may_have_missed(set, spec, change)).find_map(|spec| due_in(&pods, spec))
        });
        // Where it says that it did, our picture of its order is wrong, as for a version that works differently.
        let on_its_word = || {
            self.controller_note().and_then(|_| {
                if let Turn::Due(reason) = grounds(set, specs[0], self.member) { Some((reason, specs[0])) } else { None }
            })
        };
        on_a_stale_view.or_else(on_its_word).map(|(reason, spec)| Intent { reason, spec, is_clear: false })
    }
}
