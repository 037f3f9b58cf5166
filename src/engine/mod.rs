//! Turns observations into records. It does no I/O and reads no clock: the caller says what time it is.

mod attention;
mod churn;
mod deletion;
mod diff;
mod ending;
mod gaps;
mod ids;
mod ingest;
mod listing;
mod lost;
mod managers;
mod metrics;
mod noise;
mod privacy;
mod report;
mod rollout;
mod snapshot;
mod standing;
mod storage;
mod store;
mod streams;
mod survey;
mod table;
mod timers;
mod tree;
mod trigger;
mod verdict;

use std::{sync::Arc, time::Duration};

pub use ids::record as record_id;
pub use privacy::HashKey;
pub use snapshot::Snapshots;

use self::timers::{Timer, Timers};
use crate::{
    config::Config,
    model::{Key, Metric, Output, Record, Time},
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How long a timer waits when its object's watch is down, since what it would report may long be over.
const BLIND_RETRY: Duration = Duration::from_secs(2);
/// The room for more than this, which a burst took, is given back.
const USUAL_OUTPUTS: usize = 128;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub key: HashKey,
    pub spans: bool,
    /// Also report each watch event, with its noise.
    pub verbose: bool,
    /// There was earlier state, but it could not be used.
    pub state_was_lost: bool,
    /// A later run may load the state. Otherwise batches leave it out.
    pub will_resume: bool,
}

pub struct Engine {
    config: Arc<Config>,
    options: Options,
    now: Time,
    next_sweep: Time,
    streams: streams::Streams,
    store: store::Store,
    timers: Timers,
    metrics: metrics::Metrics,
    attention: attention::Attention,
    evidence: deletion::Evidence,
    rollouts: rollout::Rollouts,
    triggers: trigger::Triggers,
    hot_loops: churn::HotLoops,
    outputs: Vec<Output>,
    storage: storage::Storage,
}

impl Engine {
    pub fn new(config: Arc<Config>, options: Options) -> Self {
        Self {
            config,
            options,
            now: Time::default(),
            next_sweep: Time::default(),
            streams: Default::default(),
            store: Default::default(),
            timers: Default::default(),
            metrics: Default::default(),
            attention: Default::default(),
            evidence: Default::default(),
            rollouts: Default::default(),
            triggers: Default::default(),
            hot_loops: Default::default(),
            outputs: Vec::new(),
            storage: Default::default(),
        }
    }

    /// Rebuilds all that follows from the loaded state.
    pub fn resume(&mut self, now: Time) {
        self.now = now;
        self.finish_loading();
        self.streams.resume(&self.config);
        self.evidence.resume();
        self.metrics.recount();
        self.metrics.expire(|key, _| matches!(Metric::split_key(key), Some((Metric::Objects | Metric::FailingSince, _))));
        for uid in self.store.objects.keys_where(|_, _| true) {
            self.resume_object(&uid);
        }
        self.restore_attention();
        self.resume_rollouts();
    }

    /// Moves the clock forward, never back, and fires the timers on the way.
    pub fn advance(&mut self, now: Time) {
        while self.step_towards(now) {}
    }

    /// One step of `advance`, for a caller that takes the outputs in between. False once it is there.
    pub fn step_towards(&mut self, now: Time) -> bool {
        // Time stands still while a list is settled, so its records do not depend on how long that takes.
        let horizon = if self.streams.settling.is_empty() { now } else { self.now };
        if let Some((due, timer, uid)) = self.timers.pop(horizon) {
            self.now = self.now.max(due);
            if self.is_blind_to(timer, &uid) {
                self.timers.set(timer, &uid, Some(now.max(self.now) + BLIND_RETRY));
            } else {
                self.fire(timer, &uid);
            }
            return true;
        }
        if self.settle_one() {
            return true;
        }
        self.now = self.now.max(now);
        if self.now >= self.next_sweep {
            self.next_sweep = self.now + SWEEP_INTERVAL;
            let now = self.now;
            self.metrics.expire(|_, series| series.expires.is_some_and(|time| time <= now));
            self.sweep_attention();
            self.evidence.sweep(now);
            self.triggers.sweep(now);
        }
        false
    }

    fn is_blind_to(&self, timer: Timer, uid: &Key) -> bool {
        let is_down = |object: &store::Object| !self.streams.is_current(&object.id.kind, &object.id.namespace, self.now);
        match timer {
            Timer::Standing | Timer::Stuck | Timer::Rollout => self.store.get(uid).is_some_and(is_down),
            Timer::Reason => self.streams.is_starting(self.now),
            Timer::Owner | Timer::Churn => false,
        }
    }

    fn fire(&mut self, timer: Timer, uid: &Key) {
        match timer {
            Timer::Reason => self.explain_deletion(uid),
            Timer::Stuck => self.report_stuck(uid),
            Timer::Standing => self.restate(uid, report::Cause::Clock),
            Timer::Owner => self.place(uid),
            Timer::Churn => self.summarise_churn(uid),
            Timer::Rollout => self.close_rollout(uid, rollout::Closing::Due),
        }
    }

    /// The input has ended: decides what is still open. Timeouts that have not run out stay unfired.
    pub fn finish(&mut self) {
        for timer in [Timer::Reason, Timer::Owner, Timer::Churn] {
            for uid in self.timers.all(timer) {
                self.timers.set(timer, &uid, None);
                self.fire(timer, &uid);
            }
        }
        self.timers.all(Timer::Rollout).iter().for_each(|root| self.close_rollout(root, rollout::Closing::InputEnded));
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Whether a StatefulSet is at work. The reasons for its deletions rest on how promptly its controller acts.
    pub fn needs_precise_times(&self) -> bool {
        self.evidence.is_astir(self.now)
    }

    /// The latest time by which `advance` should be called again.
    pub fn next_wake(&self) -> Time {
        if self.streams.settling.is_empty() { self.timers.next().unwrap_or(Time::MAX).min(self.next_sweep) } else { self.now }
    }

    /// Hands over the records and spans since the last call.
    pub fn take_outputs(&mut self, take: impl FnMut(&Output)) {
        self.outputs.iter().for_each(take);
        self.outputs.clear();
        self.outputs.shrink_to(USUAL_OUTPUTS);
    }

    fn has_many_outputs(&self) -> bool {
        self.outputs.len() >= USUAL_OUTPUTS
    }

    fn emit(&mut self, mut record: Record) {
        record.cluster.clone_from(&self.config.cluster);
        self.outputs.push(Output::Record(record));
    }
}
