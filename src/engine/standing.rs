//! Turns verdicts, which see one moment, into a status, which has a past and a clock.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::verdict::{State, UNOBSERVED, Verdict, pod::BACKOFF_RESET};
use crate::model::{Status, Text, Time, human_duration};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub status: Status,
    pub reason: Text,
    pub since: Time,
    /// When the present generation arrived; zero if it was there at first sight.
    pub generation_at: Time,
    pending_since: Time,
    error: Option<Box<OngoingError>>,
    well_since: Option<Time>,
    /// A new generation arrived while it was Failed or Timeout, and the fault that it still shows is the old one's.
    carries_old_fault: bool,
    /// Failed holds through retries.
    latched: bool,
    /// Our timeout did not apply to the last verdict, so its clock starts with the next.
    was_patient: bool,
    recovered_at: Option<Time>,
    /// It failed again soon after it seemed to have recovered, so it has to prove itself for longer.
    has_relapsed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OngoingError {
    since: Time,
    reason: Text,
    /// Since when it has given way to progress, as between two retries.
    paused_at: Option<Time>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Duration,
    pub fail_after: Duration,
}

pub struct Outcome {
    pub detail: Text,
    /// When the status may change by the clock alone.
    pub review_at: Option<Time>,
}

impl Standing {
    pub fn new(now: Time) -> Self {
        Self {
            status: Status::None,
            reason: Text::default(),
            since: now,
            generation_at: Time::default(),
            pending_since: now,
            error: None,
            well_since: None,
            carries_old_fault: false,
            latched: false,
            was_patient: false,
            recovered_at: None,
            has_relapsed: false,
        }
    }

    pub fn new_generation(&mut self, now: Time) {
        let carries_old_fault = self.status.is_bad() || self.carries_old_fault;
        let (status, reason, since) = (self.status, std::mem::take(&mut self.reason), self.since);
        *self = Self { status, reason, since, generation_at: now, carries_old_fault, ..Self::new(now) };
    }

    /// The controller has spoken since the generation changed.
    pub fn trust_status(&mut self) {
        self.carries_old_fault = false;
    }

    pub fn advance(&mut self, verdict: &Verdict, limits: Limits, now: Time) -> Outcome {
        self.carries_old_fault &= verdict.is_fault() || verdict.reason == UNOBSERVED;
        if std::mem::replace(&mut self.was_patient, verdict.patient)
            || matches!(self.status, Status::Successful | Status::Skipped)
        {
            self.pending_since = now;
        }
        if verdict.state != State::Successful {
            self.well_since = None;
        }
        let (status, review_at) = self.by_the_clock(verdict, limits, now);
        let (status, reason, detail) = match status {
            Status::Pending | Status::Timeout if self.latched => {
                let detail = format!("not recovered yet; now {}. {}", verdict.reason, verdict.detail);
                (Status::Failed, self.reason.clone(), detail.trim_end().into())
            }
            Status::Failed if verdict.state == State::Successful => {
                let detail =
                    format!("looks well again; it counts as recovered after {}", human_duration(self.probation(verdict)));
                (status, self.reason.clone(), detail.into())
            }
            Status::Timeout if verdict.state != State::Timeout => {
                let detail = format!("still pending after {}. {}", human_duration(limits.timeout), verdict.detail);
                (status, verdict.reason.clone(), detail.trim_end().into())
            }
            _ => (status, verdict.reason.clone(), verdict.detail.clone()),
        };
        if status != self.status {
            self.since = now;
            self.has_relapsed = status == Status::Failed && self.recovered_at.is_some_and(|time| now.since(time) < BACKOFF_RESET);
            self.recovered_at = if self.latched { Some(now) } else { self.recovered_at };
        }
        (self.status, self.reason, self.latched) = (status, reason, status == Status::Failed);
        Outcome { detail, review_at: review_at.filter(|time| *time > now) }
    }

    fn probation(&self, verdict: &Verdict) -> Duration {
        if self.has_relapsed && !verdict.probation().is_zero() { BACKOFF_RESET } else { verdict.probation() }
    }

    fn by_the_clock(&mut self, verdict: &Verdict, limits: Limits, now: Time) -> (Status, Option<Time>) {
        let timeout_at = if verdict.patient { Time::MAX } else { self.pending_since + limits.timeout };
        let pending = if now >= timeout_at { Status::Timeout } else { Status::Pending };
        let probation = self.probation(verdict);
        match verdict.state {
            State::Successful if self.latched && now < *self.well_since.get_or_insert(now) + probation => {
                (Status::Failed, self.well_since.map(|since| since + probation))
            }
            State::Successful | State::Skipped => {
                (self.error, self.well_since) = (None, None);
                (verdict.status(), None)
            }
            State::Pending => {
                self.error.iter_mut().for_each(|error| error.paused_at = error.paused_at.or(Some(now)));
                (pending, Some(timeout_at))
            }
            State::Error | State::Failed if self.latched => (Status::Failed, None),
            State::Timeout | State::Failed if !self.carries_old_fault => (verdict.status(), None),
            State::Error | State::Timeout | State::Failed => {
                let is_retried =
                    |error: &OngoingError, pause: Time| error.reason == verdict.reason && now.since(pause) < limits.fail_after;
                let ongoing = self.error.take().filter(|error| error.paused_at.is_none_or(|pause| is_retried(error, pause)));
                let since = ongoing.map_or(now, |error| error.since);
                self.error = Some(Box::new(OngoingError { since, reason: verdict.reason.clone(), paused_at: None }));
                let fail_at = since + limits.fail_after;
                let review_at = if pending == Status::Timeout { fail_at } else { fail_at.min(timeout_at) };
                if now >= fail_at { (verdict.status(), None) } else { (pending, Some(review_at)) }
            }
        }
    }
}
