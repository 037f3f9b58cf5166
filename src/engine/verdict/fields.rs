//! General rules for the plain fields of a status: phases, flags, error texts and counts.

use super::{
    State, Verdict,
    vocabulary::{Tone, tone, words},
};
use crate::{engine::tree::Node, model::Text};

const PHASE_NAMES: [&str; 4] = ["phase", "state", "status", "health"];

fn last_word(name: &str) -> Text {
    words(name).last().unwrap_or_default()
}

/// Whether a field tells of the past or of what is wanted, rather than of the present.
pub fn is_not_about_now(name: &str) -> bool {
    words(name)
        .any(|word| matches!(word.as_str(), "desired" | "target" | "previous" | "prev" | "last" | "history" | "expected" | "old"))
}

/// The text that goes with a phase.
pub fn message<'a>(holder: Node<'a>) -> &'a str {
    let names = ["message", "errorMessage", "failureMessage", "error", "phaseReason", "statusMessage", "description", "reason"];
    names.iter().map(|name| holder.get(name).text()).find(|text| !text.is_empty()).unwrap_or_default()
}

/// What the words of a phase mean, if we know them.
pub fn state_of(phase: &str) -> Option<State> {
    Some(match tone(phase) {
        Tone::Bad if matches!(last_word(phase).as_str(), "failed" | "failure") => State::Failed,
        Tone::Bad => State::Error,
        Tone::Paused => State::Skipped,
        Tone::Busy | Tone::Lacking => State::Pending,
        Tone::Good => State::Successful,
        Tone::Neutral => return None,
    })
}

/// The verdict of `phase`, `state` and their like. Fields with just such a name outrank those that only end in one.
pub fn phase(holder: Node, path: &str) -> Option<Verdict> {
    let phases = holder.fields().filter_map(|(name, value)| {
        let text = value.str()?;
        let is_plain =
            PHASE_NAMES.contains(&name) || matches!(name, "currentState" | "currentPhase" | "overallStatus" | "compliant");
        let is_phase = is_plain || (PHASE_NAMES.contains(&last_word(name).as_str()) && !is_not_about_now(name));
        // That some part is missing may be how it should be.
        let tone = || if !is_plain && text.eq_ignore_ascii_case("missing") { Tone::Lacking } else { tone(text) };
        is_phase.then(|| (is_plain, tone(), name, text)).filter(|phase| phase.1 != Tone::Neutral)
    });
    let (_, tone, name, text) = phases.max_by_key(|(is_plain, tone, ..)| (*is_plain || *tone == Tone::Bad, *tone))?;
    let is_run = || {
        holder.fields().any(|(name, _)| matches!(name, "startedAt" | "startTime" | "succeeded" | "completionTime" | "finishedAt"))
    };
    let is_running_once = text.eq_ignore_ascii_case("running") && is_run();
    let state = if is_running_once || tone == Tone::Lacking { State::Pending } else { state_of(text)? };
    let own_reason = holder.get("reason").str().filter(|reason| tone == Tone::Bad && !reason.is_empty() && !reason.contains(' '));
    let verdict = Verdict::new(state, own_reason.unwrap_or(text), format!("{path}.{name}")).detail(message(holder));
    Some(Verdict { patient: is_running_once, finished: state == State::Failed && is_run(), ..verdict })
}

/// A message that is the one word Pending, as a controller writes it before it has anything to say.
pub fn placeholder(holder: Node, path: &str) -> Option<Verdict> {
    (holder.get("message").text() == "Pending").then(|| Verdict::new(State::Pending, "Pending", format!("{path}.message")))
}

/// A field such as `error` or `failureMessage` that is filled in.
pub fn error(holder: Node, path: &str) -> Option<Verdict> {
    let (name, value) = holder.fields().find(|(name, value)| {
        let is_filled = !value.is_empty() && value.flag() != Some(false) && value.int() != Some(0) && value.text() != "none";
        let mut words = words(name).filter(|word| !matches!(word.as_str(), "message" | "msg" | "reason" | "messages"));
        let names_an_error = |word: Text| matches!(word.as_str(), "error" | "errors" | "err" | "failure");
        let lists_failures = name.starts_with("failed") && (value.is_list() || value.is_map());
        is_filled
            && !value.is_number()
            && (lists_failures || words.by_ref().last().is_some_and(names_an_error))
            && !is_not_about_now(name)
    })?;
    let first = value.items().next().unwrap_or(value);
    Some(Verdict::new(State::Error, "Error", format!("{path}.{name}")).detail(first.str().unwrap_or_else(|| message(first))))
}

/// A boolean such as `ready` or `healthy`.
pub fn flag(holder: Node, path: &str) -> Option<Verdict> {
    let verdicts = holder.fields().filter_map(|(name, value)| {
        let (if_false, reason) = match name {
            "ready" | "isReady" | "readyToUse" | "available" | "synced" | "reconciled" | "provisioned" => {
                (State::Pending, "Ready")
            }
            "healthy" | "isHealthy" | "valid" => (State::Error, "Healthy"),
            "success" | "successful" | "pass" | "passed" | "ok" => (State::Error, "Successful"),
            _ => return None,
        };
        let (state, negation) = if value.flag()? { (State::Successful, "") } else { (if_false, "Not") };
        Some(Verdict::new(state, &format!("{negation}{reason}"), format!("{path}.{name}")).detail(message(holder)))
    });
    verdicts.max_by_key(|verdict| verdict.state)
}

/// Compares counts such as `readyReplicas` with the number that is wanted.
pub fn replicas(spec: Node, holder: Node, path: &str) -> Option<Verdict> {
    const REACHED: [&str; 4] = ["ready", "available", "updated", "healthy"];
    let counts = || holder.fields().filter(|(_, value)| value.is_number()).map(|(name, value)| (name, value.count()));
    let noun = |name| words(name).filter(|word| !REACHED.contains(&word.as_str())).collect::<Text>();
    let wanted_of = |noun: &str| {
        let desired =
            || counts().find(|(name, _)| name.starts_with("desired") || name.starts_with("expected")).map(|count| count.1);
        spec.get(noun).int().or_else(desired).or_else(|| holder.get(noun).int())
    };
    let is_partitioned = || {
        spec.fields()
            .any(|(_, strategy)| strategy.get("partition").exists() || strategy.at("rollingUpdate.partition").count() > 0)
    };
    let reached =
        counts().filter(|(name, _)| words(name).any(|word| REACHED.contains(&word.as_str())) && !is_not_about_now(name));
    let reached = reached.filter(|(name, _)| !(name.starts_with("updated") && is_partitioned())).take(16);
    let verdicts = reached.filter_map(|(name, count)| {
        let wanted = wanted_of(&noun(name))?;
        let (state, reason) =
            if count < wanted { (State::Pending, "WaitingForReplicas") } else { (State::Successful, "ReplicasReady") };
        Some(Verdict::new(state, reason, format!("{path}.{name}")).detail(format!("{name} is {count} of {wanted}")))
    });
    verdicts.max_by_key(|verdict| verdict.state).or_else(|| {
        // A count of zero is left out, so a wish that stands alone is not met.
        let alone = counts().filter(|(name, _)| *name != "observedGeneration").collect::<Vec<_>>();
        let (name, present, wanted) = match alone[..] {
            [(name, wanted)] if holder.fields().count() <= 2 && (name.starts_with("expected") || name.starts_with("desired")) => {
                (name, 0, wanted)
            }
            _ => ("replicas", holder.get("replicas").int()?, spec.get("replicas").int()?),
        };
        let verdict = Verdict::new(State::Pending, "WaitingForReplicas", format!("{path}.{name}"));
        (present != wanted).then(|| verdict.detail(format!("{present} of {wanted} are there")))
    })
}
