//! One test for each deletion rule. These are NOT recordings: the objects are built by hand from Kubernetes' and the
//! add-ons' source, for paths that the lab cannot produce (node pressure, shutdown, add-ons) and for exact timing.

use kubewhy::model::{Confidence::*, *};
use serde_json::{Value, json};

use crate::support::*;

pub fn set(spec: Value) -> Value {
    let status =
        json!({"observedGeneration": 1, "replicas": 3, "readyReplicas": 3, "currentRevision": "r1", "updateRevision": "r1"});
    let template = json!({"spec": {"containers": [{"name": "db", "image": "db:1"}]}});
    let mut set =
        object("apps/v1", "StatefulSet", "db", json!({"spec": {"replicas": 3, "template": template}, "status": status}));
    merge(&mut set["spec"], spec);
    set
}

pub fn pod(name: &str, revision: &str) -> Value {
    let rest =
        json!({"metadata": {"labels": {"controller-revision-hash": revision}}, "spec": {"nodeName": "n1"}, "status": running()});
    owned_by(object("v1", "Pod", name, rest), &set(json!({})))
}

/// A settled set of three on one node.
pub fn settled(config: &str, spec: Value) -> World {
    let mut world = World::new(config);
    let node = object("v1", "Node", "n1", json!({"metadata": {"namespace": null}, "status": conditions("Ready=True")}));
    world.add(node).add(set(spec)).add(pod("db-0", "r1")).add(pod("db-1", "r1")).add(pod("db-2", "r1")).pass(60.);
    world
}

fn explained(world: &mut World, uid: &str) -> Record {
    world.pass(3.).last(RecordType::Delete, uid).clone()
}

#[track_caller]
fn assert_reason(record: &Record, reason: &str, confidence: Confidence, words: &str) {
    assert_eq!((record.reason.as_str(), record.confidence), (reason, Some(confidence)), "{record:#?}");
    assert!(record.detail.contains(words) && (reason == "Unknown" || !record.evidence.is_empty()), "{record:#?}");
}

fn disrupt(world: &mut World, reason: &str) {
    let mut status = running();
    let condition =
        json!({"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": world.now.to_string()});
    status["conditions"].as_array_mut().unwrap().push(condition);
    world.status("db-1", status);
}

fn event(reason: &str, message: &str, rest: Value) -> Value {
    let mut event = object(
        "v1",
        "Event",
        "e",
        json!({"reason": reason, "message": message, "involvedObject": {"kind": "Pod", "name": "db-1", "uid": "db-1"}}),
    );
    merge(&mut event, rest);
    event
}

fn taint(key: &str, effect: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": effect}]}})
}

fn new_image(world: &mut World) {
    let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {"k:{\"name\":\"db\"}": {"f:image": {}}}}}}});
    let template = json!({"spec": {"containers": [{"name": "db", "image": "db:2"}]}});
    world.patch(
        "db",
        json!({"metadata": {"managedFields": [{"manager": "helm", "fieldsV1": fields}]}, "spec": {"template": template}}),
    );
}

fn controller_reports(world: &mut World) {
    let generation = world.objects["db"]["metadata"]["generation"].clone();
    world.patch("db", json!({"status": {"observedGeneration": generation, "updateRevision": "r2", "readyReplicas": 2}}));
}

#[test]
fn what_the_kubelet_ended_is_told_by_its_reason() {
    for (phase, kubelets, message, reason) in [
        ("Failed", "Evicted", "The node was low on resource: memory. ", "KubeletEviction"),
        ("Failed", "Evicted", "Pod was rejected: The node had condition: [DiskPressure]. ", "KubeletRejected"),
        ("Failed", "OutOfcpu", "Pod was rejected: Node didn't have enough resource: cpu", "KubeletRejected"),
        ("Failed", "NodeShutdown", "Pod was rejected: the node is shutting down", "KubeletRejected"),
        ("Failed", "Preempting", "Preempted in order to admit critical pod", "Preempted"),
        ("Succeeded", "Terminated", "Pod was terminated in response to imminent node shutdown.", "NodeShutdown"),
        ("Failed", "DeadlineExceeded", "Pod was active on the node longer than the specified deadline", "PodTerminated"),
    ] {
        let mut world = settled("", json!({}));
        world
            .status("db-1", json!({"phase": phase, "reason": kubelets, "message": message}))
            .begin_deleting("db-1", 0)
            .remove("db-1");
        assert_reason(&explained(&mut world, "db-1"), reason, Certain, message.trim());
    }
}

#[test]
fn an_eviction_names_the_add_on_that_shows_itself() {
    let descheduled =
        event("RemoveDuplicates", "pod eviction from n1 node by sigs.k8s.io/descheduler", json!({"action": "Descheduled"}));
    for (node, event, reason, actor) in [
        (taint("ToBeDeletedByClusterAutoscaler", "NoSchedule"), None, "NodeDrain", "cluster-autoscaler"),
        (
            taint("karpenter.sh/disrupted", "NoSchedule"),
            Some(event("Evicted", "Evicted pod: Drifted", json!({}))),
            "NodeDrain",
            "Karpenter",
        ),
        (taint("DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule"), Some(descheduled), "Evicted", "descheduler"),
        (json!({}), Some(event("EvictedByVPA", "Pod was evicted by VPA Updater", json!({}))), "Evicted", "VPA"),
        (json!({}), Some(event("EvictionFailed", "", json!({"action": "Descheduled"}))), "Evicted", ""),
    ] {
        let mut world = settled("", json!({}));
        disrupt(world.patch("n1", node), "EvictionByEvictionAPI");
        world.begin_deleting("db-1", 30);
        event.map(|event| world.add(event));
        let record = explained(&mut world, "db-1");
        assert_reason(&record, reason, Certain, actor);
        assert_eq!((record.actor.as_str(), record.planned), (actor, Some(reason == "NodeDrain")));
    }
}

#[test]
fn a_taint_is_told_from_a_lost_node() {
    for (key, reason) in [
        ("maintenance", "NodeTaint"),
        ("node.kubernetes.io/not-ready", "NodeLost"),
        ("node.kubernetes.io/out-of-service", "NodeLost"),
    ] {
        let mut world = settled("", json!({}));
        disrupt(world.patch("n1", taint(key, "NoExecute")), "DeletionByTaintManager");
        assert_reason(&explained(world.begin_deleting("db-1", 30), "db-1"), reason, Certain, key);
    }
}

#[test]
fn a_disruption_on_the_pod_names_its_cause() {
    for (disruption, reason, words) in [
        ("DeletionByDeviceTaintManager", "NodeTaint", "device"),
        ("DeletionByPodGC", "NodeLost", "no longer exists"),
        ("PreemptionByScheduler", "Preempted", "pod batch/urgent"),
    ] {
        let mut world = settled("", json!({}));
        disrupt(&mut world, disruption);
        world.begin_deleting("db-1", 30).add(event(
            "Preempted",
            "",
            json!({"related": {"namespace": "batch", "name": "urgent"}}),
        ));
        assert_reason(&explained(&mut world, "db-1"), reason, Certain, words);
    }
}

#[test]
fn a_disruption_that_is_stale_or_unknown_explains_nothing() {
    for (disruption, wait, words) in [("EvictionByEvictionAPI", 60., "audit log"), ("ChaosMonkey", 0., "ChaosMonkey")] {
        let mut world = settled("", json!({}));
        disrupt(&mut world, disruption);
        assert_reason(&explained(world.pass(wait).begin_deleting("db-1", 30), "db-1"), "DirectDelete", Likely, words);
    }
}

#[test]
fn a_scale_down_names_the_hpa() {
    let mut world = settled("", json!({}));
    let entry = json!({"manager": "kube-controller-manager", "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}});
    world.patch("db", json!({"metadata": {"managedFields": [entry]}, "spec": {"replicas": 2}})).begin_deleting("db-2", 30);
    world.patch("db", json!({"status": {"observedGeneration": 2}}));
    assert_reason(&explained(&mut world, "db-2"), "ScaleDown", Certain, "replicas 3 → 2 by an HPA");
}

#[test]
fn a_spec_that_was_reverted_still_explains() {
    let mut world = settled("", json!({}));
    world.patch("db", json!({"spec": {"replicas": 2}})).patch("db", json!({"spec": {"replicas": 3}})).begin_deleting("db-2", 30);
    assert_reason(&explained(&mut world, "db-2"), "ScaleDown", Likely, "replicas 3 → 2");
}

#[test]
fn a_rolling_update_names_the_fields_and_the_manager() {
    let mut world = settled("", json!({}));
    new_image(&mut world);
    controller_reports(world.begin_deleting("db-2", 30));
    assert_reason(&explained(&mut world, "db-2"), "RollingUpdate", Certain, "by helm: spec.containers[db].image db:1 → db:2");
}

#[test]
fn a_person_who_deletes_in_mid_rollout_is_told_from_the_controller() {
    let mut world = settled("", json!({}));
    new_image(&mut world);
    world.pass(20.).begin_deleting("db-2", 30).pass(5.).begin_deleting("db-1", 30).begin_deleting("db-0", 0);
    assert_reason(&explained(&mut world, "db-2"), "RollingUpdate", Likely, "db:2");
    assert_reason(&explained(&mut world, "db-1"), "DirectDelete", Likely, "waiting for db-2");
    assert_eq!(explained(&mut world, "db-0").forced, Some(true));
}

#[test]
fn deleting_an_outdated_pod_under_on_delete_is_planned() {
    let mut world = settled("", json!({"updateStrategy": {"type": "OnDelete"}}));
    new_image(&mut world);
    controller_reports(&mut world);
    let record = explained(world.begin_deleting("db-2", 30), "db-2");
    assert_reason(&record, "DirectDelete", Certain, "OnDelete");
    assert_eq!(record.planned, Some(true));
    assert!(world.series(Metric::LastUnplannedDeletion).is_empty());
}

#[test]
fn whichever_went_first_of_set_and_namespace_is_the_reason() {
    let namespace = object("v1", "Namespace", "shop", json!({"metadata": {"namespace": null}}));
    let mut world = settled("", json!({}));
    world.add(namespace).begin_deleting("shop", 0).pass(5.).remove("db").begin_deleting("db-1", 30);
    assert_reason(&explained(&mut world, "db-1"), "NamespaceDeleted", Certain, "shop");

    let mut world = settled("", json!({}));
    let record = explained(world.remove("db").begin_deleting("db-1", 30), "db-1");
    assert_reason(&record, "OwnerDeleted", Certain, "db");
    assert_eq!(record.action, Some(Action::Prune));
}

#[test]
fn missing_evidence_is_said_to_be_missing() {
    let mut world = settled("withoutEvidence: [nodes]", json!({}));
    disrupt(&mut world, "EvictionByEvictionAPI");
    assert_reason(&explained(world.begin_deleting("db-1", 30), "db-1"), "Evicted", Likely, "cannot read Nodes");

    world.list(&set(json!({})), vec![set(json!({}))]);
    world.signal(&set(json!({})), Observation::Interrupted);
    assert_reason(&explained(world.begin_deleting("db-0", 30), "db-0"), "Unknown", Likely, "cannot read StatefulSets");
}

#[test]
fn a_pod_that_went_in_a_gap_is_unknown() {
    let mut world = settled("", json!({}));
    let pods = |world: &World, names: &[&str]| names.iter().map(|name| world.objects[*name].clone()).collect();
    world.list(&pod("", ""), pods(&world, &["db-0", "db-1", "db-2"]));
    world.list(&pod("", ""), pods(&world, &["db-0", "db-2"]));
    let record = explained(&mut world, "db-1");
    assert_reason(&record, "Unknown", Likely, "not watching");
    assert!(record.inferred && world.of(RecordType::Delete, "db-1").len() == 1);
}

#[test]
fn openkruises_stateful_set_gets_none_of_our_reasons() {
    let (mut world, kruise) =
        (World::new(""), object("apps.kruise.io/v1beta1", "StatefulSet", "db", json!({"spec": {"replicas": 1}})));
    world.add(kruise.clone()).add(owned_by(pod("db-2", "r1"), &kruise)).begin_deleting("db-2", 30);
    assert!(!explained(&mut world, "db-2").is_explained_deletion() && world.series(Metric::PodDeletions).is_empty());
}

#[test]
fn a_stuck_deletion_names_what_holds_it() {
    let mut world = settled("", json!({}));
    world.patch("n1", taint("node.kubernetes.io/unreachable", "NoExecute")).begin_deleting("db-1", 30).pass(59.);
    assert_eq!(world.last(RecordType::Delete, "db-1").status, Some(Status::Pending));
    let stuck = explained(&mut world, "db-1");
    assert!(stuck.status == Some(Status::Timeout) && stuck.detail.contains("n1 is silent"), "{stuck:#?}");

    world
        .add(widget("w", json!({})))
        .patch("w", json!({"metadata": {"finalizers": ["example.com/hold"]}}))
        .begin_deleting("w", 0)
        .pass(600.);
    assert!(explained(&mut world, "w").detail.contains("finalizer example.com/hold"));
}

#[test]
fn a_restart_gives_its_exit_code_and_the_failed_probe() {
    let mut world = settled("", json!({}));
    let mut status = running();
    merge(
        &mut status["containerStatuses"][0],
        json!({"restartCount": 1, "lastState": {"terminated": {"exitCode": 137, "reason": "Error"}}}),
    );
    world.add(event("Killing", "Container db failed liveness probe, will be restarted", json!({}))).status("db-1", status);
    let detail = &world.last(RecordType::Status, "db-1").detail;
    assert_eq!(detail, "container db restarted: exit code 137 (Error), killed after it failed its liveness probe");
}

#[test]
fn a_namespace_deletes_nothing_in_its_first_seconds() {
    let mut world = settled("", json!({}));
    world.add(object("v1", "Namespace", "shop", json!({"metadata": {"namespace": null}}))).begin_deleting("shop", 0);
    assert_reason(&explained(world.pass(1.).begin_deleting("db-1", 30), "db-1"), "DirectDelete", Likely, "audit log");
}

#[test]
fn a_due_pod_that_goes_late_or_just_after_min_ready_seconds_is_only_likely() {
    let mut world = settled("", json!({}));
    new_image(&mut world);
    controller_reports(world.pass(1.2).begin_deleting("db-2", 30).pass(1.));
    assert_reason(&explained(&mut world, "db-2"), "RollingUpdate", Likely, "db:2");

    let mut world = settled("", json!({"minReadySeconds": 1}));
    world.status("db-0", json!({})).status("db-0", running()).pass(1.);
    new_image(&mut world);
    controller_reports(world.begin_deleting("db-2", 30));
    assert_reason(&explained(&mut world, "db-2"), "RollingUpdate", Likely, "db:2");
}

#[test]
fn a_force_delete_is_a_clients_whatever_the_scheduler_had_marked() {
    let mut world = settled("", json!({}));
    disrupt(&mut world, "PreemptionByScheduler");
    assert_reason(&explained(world.begin_deleting("db-1", 0), "db-1"), "DirectDelete", Certain, "force-deleted");
}

#[test]
fn an_ended_pod_that_waited_its_turn_goes_with_its_owner() {
    let mut world = settled("", json!({}));
    world.status("db-1", json!({"phase": "Failed"})).pass(48.).remove("db").begin_deleting("db-1", 0);
    assert_reason(&explained(&mut world, "db-1"), "OwnerDeleted", Certain, "db");
}

#[test]
fn without_uids_a_successor_hides_neither_its_predecessors_deletion_nor_its_own() {
    let (mut world, mut nameless) = (settled("", json!({"replicas": 4})), pod("db-3", "r1"));
    nameless["metadata"]["uid"] = Value::Null;
    world.add(nameless.clone()).pass(60.).send(EventType::Deleted, nameless.clone()).add(nameless.clone()).pass(60.);
    world.patch("db", json!({"spec": {"replicas": 3}})).send(EventType::Deleted, nameless).pass(3.);
    let deletions = world.of(RecordType::Delete, "pod/shop/db-3");
    let reasons = deletions.iter().filter(|record| record.status == Some(Status::Successful)).map(|record| &*record.reason);
    assert_eq!(reasons.collect::<Vec<_>>(), ["DirectDelete", "ScaleDown"]);
}

#[test]
fn a_node_that_cannot_be_read_is_a_gap_and_stays_cordoned() {
    let mut world = settled("", json!({}));
    world.patch("n1", json!({"spec": {"unschedulable": true}})).patch("n1", json!({"spec": {"taints": 7}})).pass(10.);
    assert_eq!(world.last(RecordType::Gap, "").reason, "Undecodable");
    disrupt(&mut world, "EvictionByEvictionAPI");
    assert_eq!(explained(world.begin_deleting("db-1", 30), "db-1").reason, "NodeDrain");
}
