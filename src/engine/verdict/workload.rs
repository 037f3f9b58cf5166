//! Rules for the built-in kinds that run pods.

use super::{Condition, State, Verdict, View, general::suspended, vocabulary::tells_of_failure};

/// Pending if the count in the status field `name` is short of `wanted`.
fn short_of(view: View, name: &str, wanted: i64, reason: &str, what: &str) -> Option<Verdict> {
    let count = view.status.get(name).count();
    (count < wanted).then(|| {
        Verdict::new(State::Pending, reason, format!("status.{name}")).detail(format!("{count} of {wanted} pods {what}"))
    })
}

fn surplus(view: View, wanted: i64, reason: &str) -> Option<Verdict> {
    let count = view.status.get("replicas").count();
    (count > wanted).then(|| {
        Verdict::new(State::Pending, reason, "status.replicas").detail(format!("{count} pods where {wanted} are wanted"))
    })
}

fn unobserved(view: View) -> Option<Verdict> {
    let is_new = view.raw.metadata.generation.is_some() && view.status.get("observedGeneration").count() == 0;
    let new = || {
        Verdict::new(State::Pending, super::UNOBSERVED, "status.observedGeneration").detail("its controller has not seen it yet")
    };
    view.unobserved_status().or_else(|| is_new.then(new))
}

fn replicas(view: View) -> i64 {
    view.spec.get("replicas").int().unwrap_or(1)
}

fn ready(wanted: i64, field: &str) -> Verdict {
    Verdict::new(State::Successful, "Ready", field).detail(format!("{wanted} of {wanted} pods ready"))
}

fn is_on_delete(view: View) -> bool {
    view.spec.at("updateStrategy.type").text() == "OnDelete"
}

pub fn stateful_set(view: View) -> Verdict {
    let wanted = replicas(view);
    let partition = view.spec.at("updateStrategy.rollingUpdate.partition").count();
    let is_rolling = !is_on_delete(view) && view.status.get("currentRevision") != view.status.get("updateRevision");
    let knows_availability = view.status.get("availableReplicas").exists();
    let updating =
        || short_of(view, "updatedReplicas", wanted.saturating_sub(partition), "RollingUpdate", "updated").filter(|_| is_rolling);
    // After a rollback the revisions agree again while pods of the abandoned one are left.
    let rolling_back = || {
        let has_strays = partition == 0 && !is_on_delete(view) && view.status.get("updatedReplicas").exists();
        short_of(view, "updatedReplicas", wanted, "RollingUpdate", "updated").filter(|_| has_strays)
    };
    (unobserved(view))
        .or_else(|| surplus(view, wanted, "ScalingDown"))
        .or_else(updating)
        .or_else(|| short_of(view, "readyReplicas", wanted, "WaitingForReplicas", "ready"))
        .or_else(|| short_of(view, "availableReplicas", wanted, "WaitingForReplicas", "available").filter(|_| knows_availability))
        .or_else(rolling_back)
        .unwrap_or_else(|| ready(wanted, "status.readyReplicas"))
}

pub fn deployment(view: View) -> Verdict {
    let wanted = replicas(view);
    let progressing = Condition::find(view.status, "Progressing");
    let late =
        || progressing.filter(|found| found.reason == "ProgressDeadlineExceeded").map(|found| found.verdict(State::Timeout));
    let verdict = (suspended(view).or_else(|| unobserved(view)).or_else(late))
        .or_else(|| Condition::with(view.status, "ReplicaFailure", true).map(|found| found.verdict(State::Error)))
        .or_else(|| progressing.filter(|found| tells_of_failure(found.reason)).map(|found| found.verdict(State::Error)))
        .or_else(|| short_of(view, "updatedReplicas", wanted, "RollingUpdate", "updated"))
        .or_else(|| surplus(view, wanted, "RollingUpdate"))
        .or_else(|| short_of(view, "availableReplicas", wanted, "WaitingForReplicas", "available"))
        .or_else(|| progressing.filter(|found| found.holds == Some(false)).map(|found| found.verdict(State::Pending)))
        .or_else(|| Condition::with(view.status, "Available", false).map(|found| found.verdict(State::Pending)))
        .unwrap_or_else(|| ready(wanted, "status.availableReplicas"));
    // Its own deadline runs only during a rollout.
    let has_deadline = progressing.is_some_and(|found| found.holds == Some(true) && found.reason != "NewReplicaSetAvailable");
    if has_deadline { verdict.patient() } else { verdict }
}

pub fn replica_set(view: View) -> Verdict {
    let wanted = replicas(view);
    let verdict = (unobserved(view))
        .or_else(|| Condition::with(view.status, "ReplicaFailure", true).map(|found| found.verdict(State::Error)))
        .or_else(|| surplus(view, wanted, "ScalingDown"))
        .or_else(|| short_of(view, "availableReplicas", wanted, "WaitingForReplicas", "available"))
        .unwrap_or_else(|| ready(wanted, "status.availableReplicas"));
    // Its Deployment keeps the deadline.
    if view.raw.metadata.owners().any(|owner| owner.kind == "Deployment") { verdict.patient() } else { verdict }
}

pub fn daemon_set(view: View) -> Verdict {
    let wanted = view.status.get("desiredNumberScheduled").count();
    (unobserved(view))
        .or_else(|| short_of(view, "updatedNumberScheduled", wanted, "RollingUpdate", "updated").filter(|_| !is_on_delete(view)))
        .or_else(|| short_of(view, "numberAvailable", wanted, "WaitingForReplicas", "available"))
        .unwrap_or_else(|| ready(wanted, "status.numberAvailable"))
}

pub fn job(view: View) -> Verdict {
    let holding = |name| Condition::with(view.status, name, true);
    if let Some(failed) = holding("Failed").or_else(|| holding("FailureTarget")) {
        return failed.verdict(if failed.reason == "DeadlineExceeded" { State::Timeout } else { State::Failed }).finished();
    }
    let running = || {
        let [active, succeeded, failed] = ["active", "succeeded", "failed"].map(|name| view.status.get(name).count());
        let detail = format!("{active} pods active, {succeeded} succeeded, {failed} failed");
        Verdict::new(State::Pending, "Running", "status.active").detail(detail).patient()
    };
    holding("Complete")
        .map(|found| found.verdict(State::Successful).finished())
        .or_else(|| suspended(view))
        .unwrap_or_else(running)
}
