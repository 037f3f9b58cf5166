//! Judges one version of an object, with no clock and no history. docs/verdicts.md describes the rules.

mod builtin;
mod conditions;
mod fields;
mod general;
pub mod pod;
pub mod vocabulary;
mod workload;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use conditions::Condition;

use super::{privacy::scrub, tree::Node};
use crate::{
    config::Rules,
    model::{Builtin, RawObject, Status, Text, clip},
};

const MAX_DETAIL: usize = 1024;
const MAX_REASON: usize = 128;
pub const UNOBSERVED: &str = "GenerationNotObserved";
pub const NO_STATUS: &str = "NoStatus";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    Successful,
    Skipped,
    #[default]
    Pending,
    /// Past its own deadline.
    Timeout,
    /// An error that may pass. It is Failed once it has lasted.
    Error,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub state: State,
    pub reason: Text,
    pub detail: Text,
    /// The field that decided it.
    pub field: Text,
    /// Our timeout does not apply: it may be Pending for as long as it likes, or has a deadline of its own.
    pub patient: bool,
    /// It ran once and is over, so nothing will mend it.
    pub finished: bool,
    /// After a failure, how many seconds it must stay Successful to count as recovered.
    pub probation_seconds: u16,
}

impl Verdict {
    pub fn new(state: State, reason: &str, field: impl AsRef<str>) -> Self {
        Self { state, reason: clip(reason, MAX_REASON), field: clip(field.as_ref(), MAX_DETAIL), ..Self::default() }
    }

    pub fn detail(self, detail: impl AsRef<str>) -> Self {
        Self { detail: clip(detail.as_ref(), MAX_DETAIL), ..self }
    }

    fn patient(self) -> Self {
        Self { patient: true, ..self }
    }

    fn finished(self) -> Self {
        Self { finished: true, ..self }
    }

    pub fn is_fault(&self) -> bool {
        self.state >= State::Timeout
    }

    pub fn probation(&self) -> Duration {
        Duration::from_secs(self.probation_seconds.into())
    }

    /// The status with none of our timers applied.
    pub fn status(&self) -> Status {
        match self.state {
            State::Successful => Status::Successful,
            State::Skipped => Status::Skipped,
            State::Pending => Status::Pending,
            State::Timeout => Status::Timeout,
            State::Error | State::Failed => Status::Failed,
        }
    }
}

/// What the rules may look at.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub spec: Node<'a>,
    pub status: Node<'a>,
    pub raw: &'a RawObject<'a>,
    pub has_status: bool,
    /// The status was seen to change after the generation did, so it is current whatever `observedGeneration` says.
    pub status_is_newer: bool,
}

impl View<'_> {
    fn is_deleting(&self) -> bool {
        self.raw.metadata.is_deleting()
    }

    /// Pending, if `observed` is behind the object's generation. Zero is what a controller writes that does not track it.
    fn unobserved(&self, observed: Node, field: &str) -> Option<Verdict> {
        let (generation, observed) = (self.raw.metadata.generation?, observed.int()?);
        let detail = || format!("generation {generation} is not observed yet; the status is of generation {observed}");
        (observed != 0 && observed < generation).then(|| Verdict::new(State::Pending, UNOBSERVED, field).detail(detail()))
    }

    fn unobserved_status(&self) -> Option<Verdict> {
        self.unobserved(self.status.get("observedGeneration"), "status.observedGeneration")
    }
}

fn terminating() -> Verdict {
    Verdict::new(State::Pending, "Terminating", "metadata.deletionTimestamp").patient()
}

pub fn judge(builtin: Option<Builtin>, rules: &Rules, view: View) -> Verdict {
    let verdict = match builtin {
        // Whatever such an object reports now is an effect of its deletion.
        Some(_) if view.is_deleting() => terminating(),
        _ => builtin.and_then(|builtin| builtin::judge(builtin, view)).unwrap_or_else(|| general::judge(view)),
    };
    let Some((rule, detail)) = rules.overriding(view.raw) else { return verdict };
    let state = match rule.status {
        Status::Successful => State::Successful,
        Status::Skipped => State::Skipped,
        Status::Timeout => State::Timeout,
        Status::Failed if rule.is_final => State::Failed,
        Status::Failed => State::Error,
        _ => State::Pending,
    };
    let overridden = Verdict::new(state, rule.reason.as_ref().unwrap_or(&verdict.reason), format!("CEL: {}", rule.when.source));
    let detail = detail.map_or(verdict.detail, |detail| scrub(&detail).into());
    Verdict { patient: verdict.patient && verdict.state == state, finished: verdict.finished, ..overridden.detail(detail) }
}
