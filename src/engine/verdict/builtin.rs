//! Chooses the exact rules for a built-in kind, and holds the short ones.

use super::{Condition, NO_STATUS, State, Verdict, View, general::suspended, pod, vocabulary::tells_of_failure, workload};
use crate::model::Builtin;

/// None where the general rules are right as they are.
pub fn judge(builtin: Builtin, view: View) -> Option<Verdict> {
    Some(match builtin {
        Builtin::Pod => pod::judge(view),
        Builtin::StatefulSet => workload::stateful_set(view),
        Builtin::Deployment => workload::deployment(view),
        Builtin::ReplicaSet | Builtin::ReplicationController => workload::replica_set(view),
        Builtin::DaemonSet => workload::daemon_set(view),
        Builtin::Job => workload::job(view),
        // Its Jobs answer for its runs.
        Builtin::CronJob => suspended(view).unwrap_or_else(|| Verdict::new(State::Successful, "Scheduled", "spec.schedule")),
        Builtin::PersistentVolumeClaim => claim(view),
        Builtin::PersistentVolume | Builtin::Namespace => by_phase(view),
        Builtin::Node => node(view),
        Builtin::Service if view.spec.get("type").text() != "LoadBalancer" => {
            Verdict::new(State::Successful, "Exists", "spec.type")
        }
        Builtin::Service => load_balancer(view),
        // Many ingress controllers never write an address.
        Builtin::Ingress => load_balancer(view).patient(),
        Builtin::HorizontalPodAutoscaler => autoscaler(view),
        Builtin::PodDisruptionBudget => disruption_budget(view),
        Builtin::CustomResourceDefinition => definition(view),
        Builtin::APIService => match Condition::find(view.status, "Available") {
            Some(available) => available.verdict(if available.holds == Some(true) { State::Successful } else { State::Error }),
            None => no_status(),
        },
        _ => return None,
    })
}

fn no_status() -> Verdict {
    Verdict::new(State::Pending, NO_STATUS, "status")
}

fn by_phase(view: View) -> Verdict {
    let Some(phase) = view.status.get("phase").str() else { return no_status() };
    let state = match phase {
        "Failed" | "Lost" => State::Failed,
        "Pending" | "Terminating" => State::Pending,
        _ => State::Successful,
    };
    Verdict::new(state, phase, "status.phase").detail(view.status.get("message").text())
}

fn claim(view: View) -> Verdict {
    let verdict = by_phase(view);
    if verdict.state == State::Pending {
        // Provisioning has been asked for once either annotation is there. Before that, it waits for its first consumer.
        let annotations = view.raw.metadata.annotations();
        let is_asked_for = annotations.keys().any(|key| key.ends_with("/storage-provisioner") || key.ends_with("/selected-node"));
        return if is_asked_for {
            verdict.detail("waiting for its provisioner")
        } else {
            verdict.detail("waiting for a consumer or a volume").patient()
        };
    }
    let resizing = Condition::all(view.status).filter(|condition| condition.holds == Some(true)).filter_map(|condition| {
        match condition.r#type {
            "ControllerResizeError" | "NodeResizeError" | "ModifyVolumeError" => Some(condition.verdict(State::Error)),
            "Resizing" | "ModifyingVolume" => Some(condition.verdict(State::Pending)),
            // It waits for a pod to mount it.
            "FileSystemResizePending" => Some(condition.verdict(State::Pending).patient()),
            _ => None,
        }
    });
    resizing.chain([verdict]).max_by_key(|verdict| verdict.state).unwrap_or_default()
}

fn node(view: View) -> Verdict {
    let Some(ready) = Condition::find(view.status, "Ready") else { return no_status() };
    let troubles = ["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"];
    match troubles.iter().find_map(|name| Condition::with(view.status, name, true)) {
        _ if ready.holds != Some(true) => ready.verdict(State::Error),
        Some(trouble) => trouble.verdict(State::Error),
        None => ready.verdict(State::Successful),
    }
}

fn load_balancer(view: View) -> Verdict {
    let field = "status.loadBalancer.ingress";
    if view.status.at("loadBalancer.ingress").is_empty() {
        Verdict::new(State::Pending, "WaitingForAddress", field)
    } else {
        Verdict::new(State::Successful, "HasAddress", field)
    }
}

fn autoscaler(view: View) -> Verdict {
    // autoscaling/v1 keeps the conditions in an annotation.
    let annotations = view.raw.metadata.annotations();
    let annotated =
        annotations.get("autoscaling.alpha.kubernetes.io/conditions").and_then(|text| serde_json::from_str(text).ok());
    let annotated: Vec<crate::model::Condition> = annotated.unwrap_or_default();
    let listed = Condition::all(view.status).map(|found| (found.r#type, found.status(), found.reason, found.message));
    let all = listed
        .chain(annotated.iter().map(|found| (found.r#type.as_str(), found.status.as_str(), &*found.reason, &*found.message)));
    let verdicts = all.filter(|found| matches!(found.0, "AbleToScale" | "ScalingActive" | "ScalingLimited")).map(
        |(name, status, reason, message)| {
            let state = match reason {
                "ScalingDisabled" => State::Skipped,
                _ if tells_of_failure(reason) || reason == "AmbiguousSelector" => State::Error,
                _ if status == "False" && name != "ScalingLimited" && !reason.starts_with("Backoff") => State::Pending,
                _ => State::Successful,
            };
            Verdict::new(state, reason, format!("status.conditions[{name}]")).detail(crate::engine::privacy::scrub(message))
        },
    );
    verdicts.max_by_key(|verdict| verdict.state).unwrap_or_else(no_status)
}

fn disruption_budget(view: View) -> Verdict {
    if !view.status.get("observedGeneration").exists() {
        return no_status();
    }
    let [healthy, wanted] = ["currentHealthy", "desiredHealthy"].map(|name| view.status.get(name).count());
    let (state, reason) =
        if healthy < wanted { (State::Pending, "InsufficientPods") } else { (State::Successful, "SufficientPods") };
    (view.unobserved_status())
        .or_else(|| {
            Condition::all(view.status).find(|found| found.reason == "SyncFailed").map(|found| found.verdict(State::Error))
        })
        .unwrap_or_else(|| {
            Verdict::new(state, reason, "status.currentHealthy").detail(format!("{healthy} pods healthy, {wanted} needed"))
        })
}

fn definition(view: View) -> Verdict {
    let with = |name, holds, state| Condition::with(view.status, name, holds).map(|found| found.verdict(state));
    let is_installing = Condition::find(view.status, "Established").is_some_and(|found| found.reason == "Installing");
    (with("NamesAccepted", false, State::Failed))
        .or_else(|| with("NonStructuralSchema", true, State::Failed))
        .or_else(|| with("Established", true, State::Successful))
        .or_else(|| with("Established", false, if is_installing { State::Pending } else { State::Error }))
        .unwrap_or_else(no_status)
}
