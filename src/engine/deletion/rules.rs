//! The reasons, as rules in the order in which they are tried.

use super::{
    Explanation,
    case::Case,
    context::Taint,
    controller::{self, Intent, Turn},
    member::Disruption,
    notes::Topic,
    order::Sequence,
    set::Edited,
};
use crate::model::{Builtin, Confidence, DeletionReason::*, by_whom};

type Rule = fn(&Case) -> Option<Explanation>;

pub const RULES: &[Rule] = &[
    // The pod had already ended, and its controller only cleared it away.
    collected_from_lost_node,
    rejected_by_kubelet,
    evicted_by_kubelet,
    preempted_by_kubelet,
    node_shut_down,
    terminated,
    // Whoever deleted it said so on the pod.
    evicted,
    preempted,
    tainted,
    // Something around it called for its deletion.
    owner_deleted,
    scaled_down,
    rolled,
    namespace_deleted,
    // Nothing did, as far as we can know.
    missed,
    undecidable,
    deleted_directly,
];

const DISRUPTION: &str = "status.conditions[DisruptionTarget].reason";

fn ended(case: &Case, reason: crate::model::DeletionReason, detail: &str) -> Explanation {
    let (departure, pod) = (case.departure, &case.pod.name);
    let detail = if departure.message.is_empty() { detail.to_owned() } else { format!("{detail}: {}", departure.message) };
    let explanation = case.because(reason, true, detail).citing("Pod", pod, "status.phase", &departure.phase);
    if departure.reason.is_empty() { explanation } else { explanation.citing("Pod", pod, "status.reason", &departure.reason) }
}

fn disrupted(case: &Case, disruption: &Disruption, explanation: Explanation) -> Explanation {
    // The pod collector's mark ends the pod, so it does not matter who then deletes it.
    let is_certain = case.follows_at_once(disruption) || case.departure.is_terminal;
    let confidence = if is_certain { explanation.confidence } else { Confidence::Likely };
    Explanation { confidence, ..explanation.citing("Pod", &case.pod.name, DISRUPTION, &disruption.reason) }
}

fn collected_from_lost_node(case: &Case) -> Option<Explanation> {
    let (departure, node) = (case.departure, &case.departure.node);
    let collector = departure.disruption.as_ref().filter(|disruption| disruption.reason == "DeletionByPodGC");
    let is_lost =
        departure.is_terminal && (departure.reason == "NodeLost" || (departure.reason.is_empty() && case.is_node_deleted()));
    match collector {
        Some(disruption) => {
            Some(disrupted(case, disruption, case.because(NodeLost, true, format!("its node {node} no longer exists"))))
        }
        None => is_lost.then(|| ended(case, NodeLost, &format!("its node {node} is gone"))),
    }
}

/// Before evictions, since a rejection can have the reason `Evicted` too.
fn rejected_by_kubelet(case: &Case) -> Option<Explanation> {
    let departure = case.departure;
    let is_rejected = departure.message.starts_with("Pod was rejected")
        || departure.reason.starts_with("OutOf")
        || departure.reason == "UnexpectedAdmissionError";
    (departure.is_terminal && is_rejected)
        .then(|| ended(case, KubeletRejected, &format!("the kubelet on {} refused it ({})", departure.node, departure.reason)))
}

fn evicted_by_kubelet(case: &Case) -> Option<Explanation> {
    let departure = case.departure;
    (departure.is_terminal && departure.reason == "Evicted")
        .then(|| ended(case, KubeletEviction, &format!("the kubelet on {} evicted it", departure.node)))
}

fn preempted_by_kubelet(case: &Case) -> Option<Explanation> {
    let departure = case.departure;
    (departure.is_terminal && departure.reason == "Preempting")
        .then(|| ended(case, Preempted, &format!("the kubelet on {} made room", departure.node)))
}

fn node_shut_down(case: &Case) -> Option<Explanation> {
    let departure = case.departure;
    let is_shutdown = matches!(departure.reason.as_str(), "Terminated" | "Shutdown" | "NodeShutdown")
        || departure.message.contains("node shutdown");
    (departure.is_terminal && is_shutdown).then(|| ended(case, NodeShutdown, &format!("its node {} shut down", departure.node)))
}

fn terminated(case: &Case) -> Option<Explanation> {
    let departure = case.departure;
    let cause = if departure.reason.is_empty() { String::new() } else { format!(" ({})", departure.reason) };
    // An ended pod can wait long for its turn, and go for another reason meanwhile.
    let is_replaced =
        departure.is_terminal && owner_deleted(case).or_else(|| namespace_deleted(case)).or_else(|| scaled_down(case)).is_none();
    is_replaced.then(|| {
        ended(case, PodTerminated, &format!("it reached phase {}{cause}, so its controller replaced it", departure.phase))
    })
}

fn evicted(case: &Case) -> Option<Explanation> {
    let disruption = case.disrupted_by("EvictionByEvictionAPI")?;
    let (node, note) = (&case.departure.node, case.note(Topic::EvictedByAddOn));
    let (states, is_sure) = case.node_states();
    let drained = states.iter().find_map(|state| Some((*state, state.drain_sign()?)));
    let is_agreed =
        is_sure || (!states.is_empty() && states.iter().all(|state| state.drain_sign().is_some() == drained.is_some()));
    let marker = drained.as_ref().and_then(|(state, _)| state.taints.iter().find_map(Taint::remover));
    let actor = note.map(|note| note.actor.as_str()).or(marker).unwrap_or_default();
    let by = by_whom(actor);
    let is_certain = (is_agreed || node.is_empty()) && case.intent.is_none();
    let explanation = match drained {
        Some((_, (field, value))) => {
            let state = if field == "spec.unschedulable" { "cordoned" } else { "marked for removal" };
            case.because(NodeDrain, is_certain, format!("evicted{by} from node {node}, which was {state}"))
                .citing("Node", node, field, value)
        }
        None if actor.is_empty() => {
            case.because(Evicted, is_certain, "evicted through the Eviction API; only the API audit log can name the caller")
        }
        None => case.because(Evicted, is_certain, format!("evicted{by}: {}", note.map_or("", |note| &note.message))),
    };
    Some(disrupted(case, disruption, explanation).citing_note(note).by(actor))
}

fn preempted(case: &Case) -> Option<Explanation> {
    let (disruption, note) = (case.disrupted_by("PreemptionByScheduler")?, case.note(Topic::Preempted));
    let preemptor = note.map(|note| note.actor.as_str()).filter(|name| !name.is_empty());
    let whom = preemptor.map_or("a pod of higher priority".into(), |name| format!("pod {name}, which has a higher priority"));
    let explanation =
        case.because(Preempted, true, format!("the scheduler made room on node {} for {whom}", case.departure.node));
    Some(disrupted(case, disruption, explanation).citing_note(note))
}

fn tainted(case: &Case) -> Option<Explanation> {
    if let Some(disruption) = case.disrupted_by("DeletionByDeviceTaintManager") {
        return Some(disrupted(case, disruption, case.because(NodeTaint, true, "a device that it uses got a NoExecute taint")));
    }
    let (disruption, node) = (case.disrupted_by("DeletionByTaintManager")?, &case.departure.node);
    // Of several taints, the one that the pod bears for the shortest time acts first.
    let borne_for = |taint: &Taint| {
        let tolerations = case.departure.tolerations.iter();
        let mut fitting = tolerations.filter(|found| {
            (found.key.is_empty() || found.key == taint.key) && found.value.as_ref().is_none_or(|value| *value == taint.value)
        });
        fitting.next().map_or(Some(-1), |toleration| toleration.seconds)
    };
    let taint = case.recent_node_states().into_iter().find_map(|state| {
        let taints = state.taints.iter().filter(|taint| taint.effect == "NoExecute");
        taints.filter_map(|taint| Some((borne_for(taint)?, taint))).min_by_key(|found| found.0).map(|found| found.1)
    });
    let explanation = match taint {
        Some(taint) if taint.means_lost() => case.because(NodeLost, true, format!("its node {node} was lost ({})", taint.key)),
        Some(taint) => case.because(NodeTaint, true, format!("node {node} got the taint {taint}, which it does not tolerate")),
        None if case.departure.has_lost_its_node => {
            case.because(NodeLost, false, format!("its node {node} stopped reporting, and a taint evicted it"))
        }
        None => case.because(NodeTaint, false, format!("node {node} got a NoExecute taint")),
    };
    let explanation =
        taint.into_iter().fold(explanation, |explanation, taint| explanation.citing("Node", node, "spec.taints", taint));
    Some(disrupted(case, disruption, explanation))
}

/// Unless its namespace went first, and took the set with it.
fn owner_deleted(case: &Case) -> Option<Explanation> {
    let collecting = case.set?.collecting?;
    let sequence = case.sequence(Builtin::StatefulSet, collecting);
    let is_by_namespace = case
        .namespace_deletion()
        .is_some_and(|namespace| case.evidence.order.compare(Builtin::Namespace, namespace, collecting) != Sequence::After);
    let is_doubtful = sequence == Sequence::Unclear && case.intent.is_some();
    if sequence == Sequence::After || is_by_namespace || is_doubtful || case.has_a_clients_grace() {
        return None;
    }
    let name = &case.member.set.name;
    let is_certain = sequence == Sequence::Before && case.intent.is_none() && !case.blindness.namespaces;
    Some(case.because(OwnerDeleted, is_certain, format!("its StatefulSet {name} was deleted")).citing(
        "StatefulSet",
        name,
        "metadata.uid",
        format!("{} (deleted)", case.member.set.uid),
    ))
}

fn scaled_down(case: &Case) -> Option<Explanation> {
    let (set, ordinal) = (case.set?, case.member.ordinal?);
    // After a gap, an ordinal that is out of range now would have gone whatever else happened.
    let out_of_range =
        set.specs.last().filter(|spec| !case.departure.was_watched && !spec.ordinals.contains(&ordinal) && !case.blindness.sets);
    let intent = case.intent.as_ref().filter(|intent| intent.reason == ScaleDown);
    let (spec, is_clear) = intent.map(|intent| (intent.spec, intent.is_clear)).or(out_of_range.map(|spec| (spec, false)))?;
    let edit = set.edits.iter().filter(|edit| edit.generation <= spec.generation).rev().find_map(|edit| match &edit.what {
        Edited::Ordinals { from, to } if from.contains(&ordinal) && !to.contains(&ordinal) => Some((from, to, edit.by.as_str())),
        _ => None,
    });
    let size = |range: &std::ops::Range<i64>| range.end.saturating_sub(range.start);
    let detail = match edit {
        Some((from, to, by)) if from.start == to.start => format!("replicas {} → {}{}", size(from), size(to), by_whom(by)),
        Some((from, to, by)) => {
            format!("ordinals.start {} → {}, replicas {} → {}{}", from.start, to.start, size(from), size(to), by_whom(by))
        }
        None => format!("its ordinal is outside the {} replicas that start at {}", size(&spec.ordinals), spec.ordinals.start),
    };
    let name = &case.member.set.name;
    let mut explanation =
        case.because(ScaleDown, is_clear, detail).citing("StatefulSet", name, "spec.replicas", size(&spec.ordinals));
    if spec.ordinals.start != 0 {
        explanation = explanation.citing("StatefulSet", name, "spec.ordinals.start", spec.ordinals.start);
    }
    Some(
        explanation
            .citing("StatefulSet", name, "metadata.generation", spec.generation)
            .citing_note(case.controller_note())
            .by(edit.map_or("", |edit| edit.2)),
    )
}

fn rolled(case: &Case) -> Option<Explanation> {
    let (set, &Intent { spec, is_clear, .. }) =
        (case.set?, case.intent.as_ref().filter(|intent| intent.reason == RollingUpdate)?);
    let wanted = set.update_revision(spec).unwrap_or("a new revision");
    let edits = || set.edits.iter().rev().filter(|edit| edit.generation <= spec.generation);
    let template = edits().find_map(|edit| {
        let Edited::Template { summary, is_restart, is_known } = &edit.what else { return None };
        let detail = match () {
            () if *is_known || set.is_reused(spec) => format!("rollback to {wanted}{}: {summary}", by_whom(&edit.by)),
            () if *is_restart => format!("restart{}", by_whom(&edit.by)),
            () => format!("template changed{}: {summary}", by_whom(&edit.by)),
        };
        Some((edit, detail))
    });
    let released =
        edits().take_while(|edit| template.as_ref().is_none_or(|found| edit.generation > found.0.generation)).find_map(|edit| {
            let Edited::Partition { from, to } = edit.what else { return None };
            let index = case.member.ordinal?.saturating_sub(spec.ordinals.start);
            (to..from).contains(&index).then(|| format!("partition {from} → {to}{}; ", by_whom(&edit.by)))
        });
    let (actor, cause) = template
        .map_or(("", format!("its revision {} is not {wanted}", case.member.revision)), |(edit, detail)| (&edit.by, detail));
    let name = &case.member.set.name;
    let explanation = (case.because(RollingUpdate, is_clear, format!("{}{cause}", released.unwrap_or_default())))
        .citing("Pod", &case.pod.name, "metadata.labels.controller-revision-hash", &case.member.revision)
        .citing("StatefulSet", name, "status.updateRevision", wanted)
        .citing("StatefulSet", name, "metadata.generation", spec.generation);
    Some(explanation.citing_note(case.controller_note()).by(actor))
}

fn namespace_deleted(case: &Case) -> Option<Explanation> {
    let mark = case.namespace_deletion().filter(|_| !case.has_a_clients_grace())?;
    let is_certain = case.sequence(Builtin::Namespace, mark) == Sequence::Before;
    let name = &case.pod.namespace;
    Some(case.because(NamespaceDeleted, is_certain, format!("its namespace {name} was deleted")).citing(
        "Namespace",
        name,
        "status.phase",
        "Terminating",
    ))
}

fn missed(case: &Case) -> Option<Explanation> {
    let newest = case.set.and_then(|set| Some((set, set.specs.last()?)));
    let is_outdated = newest.is_some_and(|(set, spec)| controller::grounds(set, spec, case.member) == Turn::Due(RollingUpdate));
    let hint = if is_outdated { "; its revision is outdated, so a rolling update would have replaced it" } else { "" };
    (!case.departure.was_watched)
        .then(|| case.because(Unknown, false, format!("its deletion began while kubewhy was not watching{hint}")))
}

fn undecidable(case: &Case) -> Option<Explanation> {
    let specs = case.candidate_specs();
    let is_unknowable = |set| specs.iter().any(|spec| controller::grounds(set, spec, case.member) == Turn::Unknown);
    let detail = match case.set {
        _ if case.has_a_clients_grace() => return None,
        _ if case.blindness.sets || specs.is_empty() => "the state of its StatefulSet at that moment is not known",
        Some(set) if is_unknowable(set) => "its StatefulSet's controller had not reported on the latest spec",
        _ if case.controller_note().is_some() => "its controller says that it deleted the pod, but no spec called for that",
        _ => return None,
    };
    Some(case.because(Unknown, false, detail).citing_note(case.controller_note()))
}

fn deleted_directly(case: &Case) -> Option<Explanation> {
    let (departure, pod) = (case.departure, case.pod);
    let specs = case.candidate_specs();
    let awaited = specs.iter().find_map(|spec| {
        let set = case.set.filter(|set| matches!(controller::grounds(set, spec, case.member), Turn::Due(_)))?;
        let turn = controller::turn(set, spec, case.member, &case.pods_before(departure.mark));
        if let Turn::WaitingFor(other) = turn { Some(other) } else { None }
    });
    let is_update_on_delete = case
        .set
        .zip(specs.first())
        .is_some_and(|(set, spec)| spec.is_on_delete && set.is_outdated(spec, &case.member.revision) == Some(true));
    let note =
        case.note(Topic::DeletedByAddOn).or(case.note(Topic::EvictedByAddOn).filter(|note| note.actor == "cluster-autoscaler"));

    let mut detail = format!(
        "{} {} it",
        note.map_or("a client", |note| &note.actor),
        if case.is_forced() { "force-deleted" } else { "deleted" }
    );
    if is_update_on_delete {
        detail += ", which is how a pod is updated under OnDelete";
    } else if let Some(other) = &awaited {
        detail += &format!(" while its controller was waiting for {other}");
    } else if case.node_states().0.first().is_some_and(|node| node.drain_sign().is_some()) {
        detail += &format!(" while its node {} was cordoned", departure.node);
    }
    if let Some(disruption) = case.disruption() {
        detail += &format!(" after marking it {} ({})", disruption.reason, disruption.message);
    }
    let time = departure.requested_at.unwrap_or(departure.mark.time);
    detail += &format!(
        ". Only the API audit log can name the client: search around {:.0} for verb=delete or deletecollection, objectRef.resource=pods, objectRef.namespace={}, objectRef.name={}",
        time.timestamp(),
        pod.namespace,
        pod.name
    );
    let has_other_suspects = awaited.is_some()
        || departure.disruption.is_some()
        || case.blindness.namespaces
        || case.terminating_namespace().is_some()
        || specs.iter().any(|spec| case.sequence(Builtin::StatefulSet, spec.mark) == Sequence::Unclear);
    let mut explanation = case.because(DirectDelete, case.has_a_clients_grace() || !has_other_suspects, detail).citing(
        "Pod",
        &pod.name,
        "metadata.deletionTimestamp",
        format!("requested at {:.0}", time.timestamp()),
    );
    if let Some(grace) = departure.grace {
        explanation = explanation.citing("Pod", &pod.name, "metadata.deletionGracePeriodSeconds", grace);
    }
    if let Some(spec) = specs.first() {
        explanation = explanation.citing("StatefulSet", &case.member.set.name, "metadata.generation", spec.generation);
    }
    Some(Explanation {
        forced: Some(case.is_forced()),
        planned: is_update_on_delete,
        ..explanation.citing_note(note).by(note.map_or("", |note| &note.actor))
    })
}
