//! Rules for Pods.

use std::time::Duration;

use super::{Condition, State, Verdict, View};
use crate::{engine::tree::Node, model::Time};

/// The kubelet forgets a container's crashes once it has run this long.
pub const BACKOFF_RESET: Duration = Duration::from_mins(10);
const MIN_PROBATION: Duration = Duration::from_mins(1);

#[derive(Clone, Copy)]
pub struct Container<'a> {
    list: &'static str,
    node: Node<'a>,
}

impl<'a> Container<'a> {
    pub fn all(status: Node<'a>) -> impl Iterator<Item = Self> {
        let lists = ["initContainerStatuses", "containerStatuses"].into_iter();
        lists.flat_map(move |list| status.get(list).items().map(move |node| Self { list, node }))
    }

    pub fn name(self) -> &'a str {
        self.node.get("name").text()
    }

    pub fn restarts(self) -> i64 {
        self.node.get("restartCount").count()
    }

    fn field(self, below: &str) -> String {
        format!("status.{}[{}].{below}", self.list, self.name())
    }

    /// How it ended the last time that it did.
    fn last_exit(self) -> Exit<'a> {
        let now = Exit(self.node.at("state.terminated"));
        if now.exists() { now } else { self.previous_exit() }
    }

    /// How the run before the present one ended.
    pub fn previous_exit(self) -> Exit<'a> {
        Exit(self.node.at("lastState.terminated"))
    }

    fn verdict(self) -> Option<Verdict> {
        let state = self.node.get("state");
        let (waiting, ended, name) = (state.get("waiting"), Exit(state.get("terminated")), self.name());
        let (reason, exit) = (waiting.get("reason").text(), self.last_exit());
        // The kubelet can take its time to say CrashLoopBackOff; it is backing off from a second quick crash in a row.
        let is_crash = |exit: Exit| exit.is_failure() && !exit.reason().contains("Unknown");
        let ends_again = is_crash(ended) && is_crash(self.previous_exit()) && ended.run_time() < BACKOFF_RESET;
        if reason == "CrashLoopBackOff" || ends_again {
            let reason = if exit.reason() == "OOMKilled" { "OOMKilled" } else { "CrashLoopBackOff" };
            let detail = format!("container {name} keeps crashing: {exit}, restart count {}", self.restarts());
            return Some(Verdict::new(State::Failed, reason, self.field("state")).detail(detail));
        }
        if ended.is_failure() {
            return Some(
                Verdict::new(State::Error, ended.reason(), self.field("state.terminated"))
                    .detail(format!("container {name} ended: {ended}")),
            );
        }
        let state = match reason {
            "" => return None,
            "ContainerCreating" | "PodInitializing" => State::Pending,
            _ if super::vocabulary::tells_of_failure(reason)
                || reason.ends_with("BackOff")
                || reason.ends_with("Unavailable") =>
            {
                State::Error
            }
            _ => State::Pending,
        };
        let message = waiting.get("message").str().unwrap_or("waiting to start");
        Some(Verdict::new(state, reason, self.field("state.waiting")).detail(format!("container {name}: {message}")))
    }
}

/// A container's `terminated` state.
#[derive(Clone, Copy)]
pub struct Exit<'a>(Node<'a>);

impl<'a> Exit<'a> {
    fn exists(self) -> bool {
        self.0.exists()
    }

    fn is_failure(self) -> bool {
        self.0.get("exitCode").count() != 0
    }

    fn reason(self) -> &'a str {
        self.0.get("reason").str().unwrap_or("Error")
    }

    /// A container that could not start has the epoch as its start.
    pub fn started(self) -> Option<Time> {
        Time::parse(self.0.get("startedAt").text()).filter(|start| start.0 > 0)
    }

    fn run_time(self) -> Duration {
        Time::parse(self.0.get("finishedAt").text()).zip(self.started()).map(|(end, start)| end.since(start)).unwrap_or_default()
    }
}

impl std::fmt::Display for Exit<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.exists() {
            return formatter.write_str("exit code unknown");
        }
        write!(formatter, "exit code {} ({})", self.0.get("exitCode").count(), self.reason())
    }
}

pub fn is_terminal(status: Node) -> bool {
    matches!(status.get("phase").text(), "Succeeded" | "Failed")
}

pub fn judge(view: View) -> Verdict {
    let status = view.status;
    let phase = status.get("phase").text();
    let runs_once = matches!(view.spec.get("restartPolicy").text(), "Never" | "OnFailure");
    match phase {
        "Succeeded" => return Verdict::new(State::Successful, "Completed", "status.phase").finished(),
        "Failed" => return failed(status).finished(),
        _ => {}
    }
    // Of equally grave containers, an init container is the cause.
    let containers = Container::all(status).filter_map(Container::verdict);
    let verdict = (containers.reduce(|first, next| if next.state > first.state { next } else { first }))
        .or_else(|| unscheduled(status))
        .unwrap_or_else(|| match Condition::find(status, "Ready") {
            Some(ready) if ready.holds == Some(true) && phase == "Running" => Verdict {
                probation_seconds: probation(status),
                ..Verdict::new(State::Successful, "Ready", "status.conditions[Ready]")
            },
            Some(ready) if ready.holds != Some(true) => ready.verdict(State::Pending),
            _ => Verdict::new(State::Pending, if phase.is_empty() { "Pending" } else { phase }, "status.phase"),
        });
    // A batch pod need never become ready: it may have no probe that passes, or one container that is done.
    if runs_once && phase == "Running" { verdict.patient() } else { verdict }
}

fn failed(status: Node) -> Verdict {
    let (reason, message) = (status.get("reason").text(), status.get("message").text());
    match Container::all(status).find(|container| container.last_exit().is_failure()).filter(|_| reason.is_empty()) {
        Some(container) => {
            let exit = container.last_exit();
            Verdict::new(State::Failed, exit.reason(), "status.phase")
                .detail(format!("container {} ended: {exit}", container.name()))
        }
        None => Verdict::new(State::Failed, if reason.is_empty() { "Failed" } else { reason }, "status.phase").detail(message),
    }
}

fn unscheduled(status: Node) -> Option<Verdict> {
    let condition = Condition::with(status, "PodScheduled", false)?;
    Some(condition.verdict(if condition.reason == "SchedulingGated" { State::Skipped } else { State::Error }))
}

/// A crashing container looks well between crashes. It has recovered once it has run twice as long as it last did.
fn probation(status: Node) -> u16 {
    let exits =
        Container::all(status).filter(|container| container.restarts() > 0 && container.node.at("state.running").exists());
    let longest =
        exits.map(|container| container.last_exit().run_time().saturating_mul(2).clamp(MIN_PROBATION, BACKOFF_RESET)).max();
    longest.unwrap_or_default().as_secs() as u16
}
