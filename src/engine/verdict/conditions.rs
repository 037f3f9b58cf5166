//! General rules for a list of conditions.

use super::{
    State, Verdict, View,
    vocabulary::{Polarity, Tone, bare_type, polarity, tells_of_failure, tone, words},
};
use crate::{engine::tree::Node, model::Text};

/// Types that sum up an object, best first.
const SUMMARIES: [&str; 12] = [
    "Ready",
    "Succeeded",
    "Reconciled",
    "Available",
    "Healthy",
    "Complete",
    "Completed",
    "Successful",
    "Programmed",
    "Accepted",
    "Admitted",
    "Synced",
];

#[derive(Clone, Copy)]
pub struct Condition<'a> {
    pub r#type: &'a str,
    /// None for Unknown.
    pub holds: Option<bool>,
    pub reason: &'a str,
    pub message: &'a str,
    pub node: Node<'a>,
}

impl<'a> Condition<'a> {
    pub fn all(holder: Node<'a>) -> impl Iterator<Item = Self> + Clone {
        holder.get("conditions").items().map(Self::read).filter(|condition| !condition.r#type.is_empty())
    }

    pub fn find(holder: Node<'a>, wanted: &str) -> Option<Self> {
        holder.get("conditions").items().find(|node| node.get("type").text() == wanted).map(Self::read)
    }

    /// The condition of this type, if its status is `holds`.
    pub fn with(holder: Node<'a>, wanted: &str, holds: bool) -> Option<Self> {
        Self::find(holder, wanted).filter(|condition| condition.holds == Some(holds))
    }

    fn read(node: Node<'a>) -> Self {
        let mut condition = Self { r#type: "", holds: None, reason: "", message: "", node };
        for (name, value) in node.fields() {
            match name {
                "type" => condition.r#type = value.text(),
                "status" => condition.holds = value.flag(),
                "reason" => condition.reason = value.text(),
                "message" => condition.message = value.text(),
                _ => {}
            }
        }
        condition
    }

    /// The status as Kubernetes spells it, also where it was written as a boolean.
    pub fn status(&self) -> &'static str {
        self.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" })
    }

    pub fn verdict(&self, state: State) -> Verdict {
        self.verdict_at("status", state)
    }

    fn verdict_at(&self, path: &str, state: State) -> Verdict {
        let negation = if self.holds == Some(true) { "" } else { "Not" };
        let reason =
            if self.reason.is_empty() { Text::from_iter([negation, bare_type(self.r#type)]) } else { self.reason.into() };
        Verdict::new(state, &reason, Text::from_iter([path, ".conditions[", self.r#type, "]"])).detail(self.message)
    }

    fn is(&self, wanted: &str) -> bool {
        bare_type(self.r#type).eq_ignore_ascii_case(wanted)
    }

    fn summary_rank(&self) -> Option<usize> {
        SUMMARIES.iter().position(|summary| self.is(summary))
    }

    fn is_side_issue(&self) -> bool {
        let is_mild = words(self.r#type).any(|word| matches!(word.as_str(), "missing" | "mismatch" | "expired" | "conflict"));
        self.holds == Some(true) && words(bare_type(self.r#type)).count() > 1 && (is_mild || tone(self.reason) == Tone::Good)
    }

    /// One step on the way, such as Created or Scheduled, which alone does not say that the object has arrived.
    fn is_milestone(&self) -> bool {
        let names = ["Created", "Launched", "Registered", "Scheduled", "Started", "Submitted", "Running"];
        names.iter().any(|name| self.is(name)) && !words(self.reason).any(|word| word.starts_with("succe") || word == "ready")
    }

    /// The tone of the reason, or of the message where the reason tells nothing definite.
    fn tone(&self) -> Tone {
        let by_reason = tone(self.reason);
        if by_reason >= Tone::Busy {
            return by_reason;
        }
        match tone(self.message) {
            Tone::Bad if tells_of_failure(self.message) || by_reason == Tone::Neutral => Tone::Bad,
            Tone::Busy => Tone::Busy,
            Tone::Lacking if by_reason == Tone::Neutral => Tone::Lacking,
            _ if self.node.get("severity").text() == "Error" => Tone::Bad,
            _ => by_reason,
        }
    }
}

/// What one list of conditions says.
#[derive(Default)]
pub struct Reading {
    /// A fault, a pause or work in progress that a condition states outright.
    pub stated: Option<Verdict>,
    /// What is left to conclude if no other field knows better.
    pub implied: Option<Verdict>,
    /// A condition such as Ready is True.
    pub is_vouched_for: bool,
    pub has_summary: bool,
    /// `stated` is a complaint about one part, in mild words, which may not matter to the whole.
    pub is_side_issue: bool,
}

struct Conditions<'a> {
    all: Vec<(Condition<'a>, Polarity)>,
    summary: Option<Condition<'a>>,
    path: &'a str,
    is_deleting: bool,
}

pub fn read(holder: Node, path: &str, view: View) -> Reading {
    let mut all: Vec<_> = Condition::all(holder).map(|condition| (condition, polarity(condition.r#type))).collect();
    // Where the phase is the name of a condition and none is False, the conditions are a log of past phases.
    let is_phase = |condition: &Condition| ["phase", "state"].iter().any(|name| condition.is(holder.get(name).text()));
    if all.iter().all(|entry| entry.0.holds == Some(true)) && all.iter().any(|entry| is_phase(&entry.0)) {
        all.retain(|entry| is_phase(&entry.0));
    }
    keep_latest(&mut all);
    let summary =
        all.iter().map(|entry| entry.0).filter_map(|found| Some((found.summary_rank()?, found))).min_by_key(|pair| pair.0);
    let conditions = Conditions { all, summary: summary.map(|pair| pair.1), path, is_deleting: view.is_deleting() };
    let fault = conditions.fault();
    let is_side_issue = fault.as_ref().is_some_and(|(condition, _)| condition.is_side_issue());
    let fault = fault.map(|(condition, state)| conditions.verdict(condition, state));
    let stale = || {
        let summary = conditions.summary.filter(|_| !((view.status_is_newer || view.is_deleting()) && fault.is_some()))?;
        view.unobserved(
            summary.node.get("observedGeneration"),
            &format!("{path}.conditions[{}].observedGeneration", summary.r#type),
        )
    };
    let mut reading = Reading {
        stated: stale().or(fault).or_else(|| conditions.pause()).or_else(|| conditions.progress()),
        implied: None,
        has_summary: conditions.summary.is_some(),
        is_side_issue,
        is_vouched_for: conditions.summary.is_some_and(|summary| summary.holds == Some(true)),
    };
    if reading.stated.is_none() {
        reading.implied = conditions.outcome();
    }
    // Something that runs to completion is not late for running long, and is not mended afterwards.
    let completion =
        conditions.summary.filter(|summary| ["Complete", "Completed", "Succeeded"].iter().any(|name| summary.is(name)));
    if let Some((completion, verdict)) = completion.zip(reading.stated.as_mut().or(reading.implied.as_mut())) {
        verdict.patient = true;
        verdict.finished = completion.holds == Some(true) || verdict.state == State::Failed;
    }
    reading
}

/// Some operators append to the list as to a log. Then only the last entry of a type counts, and Ready ends NotReady.
fn keep_latest(all: &mut Vec<(Condition, Polarity)>) {
    let is_ready_last = all.last().is_some_and(|(last, _)| last.is("Ready") && last.holds == Some(true));
    let mut seen = crate::model::Set::default();
    all.reverse();
    all.retain(|(condition, _)| {
        seen.insert(condition.r#type) && !(is_ready_last && (condition.is("NotReady") || condition.is("PartiallyReady")))
    });
    all.reverse();
}

impl<'a> Conditions<'a> {
    fn of(&self, wanted: Polarity, holds: Option<bool>) -> impl Iterator<Item = Condition<'a>> {
        self.all.iter().filter(move |(condition, polarity)| *polarity == wanted && condition.holds == holds).map(|entry| entry.0)
    }

    fn verdict(&self, condition: Condition, state: State) -> Verdict {
        condition.verdict_at(self.path, state)
    }

    /// Once the thing itself is said to be well, only the other summaries can say otherwise.
    fn counts(&self, condition: &Condition) -> bool {
        let says_so =
            |summary: Condition| summary.is("Ready") || (summary.is("Available") && !tells_of_failure(condition.reason));
        let is_well = self.summary.is_some_and(|summary| summary.holds == Some(true) && says_so(summary));
        !is_well || self.is_deleting || condition.summary_rank().is_some() || bare_type(condition.r#type).ends_with("Synced")
    }

    fn unmet(&self) -> impl Iterator<Item = Condition<'a>> {
        let others = self.of(Polarity::Positive, Some(false)).filter(|condition| self.counts(condition));
        self.summary.filter(|summary| summary.holds == Some(false)).into_iter().chain(others)
    }

    fn fault(&self) -> Option<(Condition<'a>, State)> {
        let is_final = |condition: &Condition| ["Stalled", "Failed", "Failure", "Terminal"].iter().any(|name| condition.is(name));
        if let Some(condition) = self.of(Polarity::Negative, Some(true)).find(is_final) {
            return Some((condition, State::Failed));
        }
        // While the summary tells of progress, a part that is merely amiss is part of that progress.
        let is_underway = self.summary.is_some_and(|summary| summary.holds != Some(true) && tone(summary.reason) == Tone::Busy);
        let is_at_fault = |condition: &Condition| {
            condition.tone() == Tone::Bad
                && (!is_underway || tells_of_failure(condition.reason) || tells_of_failure(condition.message))
        };
        let is_raised = |condition: &Condition| tone(condition.r#type) == Tone::Bad || condition.tone() != Tone::Busy;
        // Some operators have a fourth status, Degraded.
        let has_given_up =
            |condition: &Condition| tells_of_failure(condition.reason) || tells_of_failure(condition.node.get("status").text());
        let activities = self.all.iter().filter(|(_, polarity)| *polarity == Polarity::Activity).map(|entry| entry.0);
        // A controller that sums up as paused, or as still at work, has left the other conditions from its last attempt.
        let are_left_over = self
            .summary
            .is_some_and(|summary| summary.holds.is_none() && (summary.is("Reconciled") || tone(summary.reason) == Tone::Paused));
        let condition = (self.unmet().filter(|_| !are_left_over).find(is_at_fault))
            .or_else(|| self.of(Polarity::Negative, Some(true)).find(is_raised))
            .or_else(|| activities.chain(self.summary.filter(|summary| summary.holds.is_none())).find(has_given_up))?;
        let state = match condition.reason {
            "ProgressDeadlineExceeded" => State::Timeout,
            // A run that did not succeed is over.
            _ if condition.is("Succeeded") && condition.holds == Some(false) => State::Failed,
            _ => State::Error,
        };
        Some((condition, state))
    }

    fn pause(&self) -> Option<Verdict> {
        let unsure = self.all.iter().filter(|(condition, polarity)| condition.holds.is_none() && *polarity != Polarity::Neutral);
        let mut unsettled = self.unmet().chain(unsure.map(|entry| entry.0));
        let condition =
            self.of(Polarity::Pause, Some(true)).next().or_else(|| unsettled.find(|found| tone(found.reason) == Tone::Paused))?;
        Some(self.verdict(condition, State::Skipped))
    }

    fn progress(&self) -> Option<Verdict> {
        // A Deployment's Progressing, and those modelled on it, stay True after the rollout, with a reason that says so.
        let is_over = |condition: &Condition| {
            let last_word = words(condition.reason).last().unwrap_or_default();
            tone(&last_word) == Tone::Good
                && last_word != "running"
                && last_word != "created"
                && tone(condition.reason) != Tone::Lacking
        };
        // Beside a summary that is True, only the usual names mean that the object as a whole is not there yet.
        let is_general = |condition: &Condition| {
            self.summary.is_none_or(|summary| summary.holds != Some(true))
                || words(condition.r#type).any(|word| {
                    matches!(
                        word.as_str(),
                        "reconciling" | "progressing" | "progress" | "updating" | "upgrading" | "pending" | "rolling"
                    )
                })
        };
        let condition = (self.of(Polarity::Activity, Some(true)).find(|found| !is_over(found) && is_general(found)))
            .or_else(|| self.summary.filter(|summary| summary.holds.is_none()))
            .or_else(|| {
                self.of(Polarity::Activity, None).find(|found| found.is("Progressing") && found.node.get("status").exists())
            })
            .or_else(|| {
                self.unmet()
                    .chain(self.of(Polarity::Positive, None).filter(|found| self.counts(found)))
                    .find(|found| found.tone() == Tone::Busy)
            })
            .or_else(|| self.of(Polarity::Negative, Some(true)).next())?;
        Some(self.verdict(condition, State::Pending))
    }

    fn outcome(&self) -> Option<Verdict> {
        if let Some(condition) = self.unmet().next() {
            // By convention Unknown is for work in progress. False with a reason of its own is a refusal.
            let is_refusal =
                condition.summary_rank().is_some() && !condition.reason.is_empty() && condition.tone() == Tone::Neutral;
            return Some(self.verdict(condition, if is_refusal { State::Error } else { State::Pending }));
        }
        let unsure = || self.of(Polarity::Positive, None).find(|condition| self.counts(condition));
        let met =
            || self.summary.or_else(|| self.of(Polarity::Positive, Some(true)).filter(|found| !found.is_milestone()).last());
        (unsure().map(|found| self.verdict(found, State::Pending)))
            .or_else(|| met().map(|found| self.verdict(found, State::Successful)))
            .or_else(|| self.of(Polarity::Positive, Some(true)).last().map(|found| self.verdict(found, State::Pending).patient()))
            .or_else(|| self.of(Polarity::Negative, Some(false)).next().map(|found| self.verdict(found, State::Successful)))
    }
}
