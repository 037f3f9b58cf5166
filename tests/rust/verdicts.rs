//! Verdicts on single objects.

use kubewhy::model::Status::{self, *};
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn assert_verdict(object: Value, status: Status, field: &str) {
    let record = judge(&object);
    assert_eq!((record.status, record.field.as_str()), (Some(status), field), "{object}");
}

#[test]
fn conditions_are_read_by_polarity_and_words() {
    for (text, status, decider) in [
        ("Ready=True, Degraded=False, Upgradeable=False/Busy", Successful, "Ready"),
        ("Ready=True, Active=False/ScalerNotActive, Warning=True", Successful, "Ready"),
        ("Available=True, Progressing=True/NewReplicaSetAvailable", Successful, "Available"),
        ("Ready=True/Available, Synced=False/ReconcileError", Failed, "Synced"),
        ("Ready=True, Degraded=True", Failed, "Degraded"),
        ("Ready=False/SecretNotFound", Failed, "Ready"),
        ("Ready=False/QuotaPolicy", Failed, "Ready"),
        ("Available=Degraded/SomePodsNotReady", Failed, "Available"),
        ("Ready=False/DependencyNotReady", Pending, "Ready"),
        ("Ready=False", Pending, "Ready"),
        ("Ready=False/DoesNotMatch, Issuing=True", Pending, "Issuing"),
        ("Ready=Unknown/RevisionMissing", Pending, "Ready"),
        ("NotReady=True/Creating", Pending, "NotReady"),
        ("Created=True/JobCreated, Running=True/JobRunning", Pending, "Running"),
        ("Ready=False/Creating, Synced=False/ReconcilePaused", Skipped, "Synced"),
    ] {
        assert_verdict(widget("w", conditions(text)), status, &format!("status.conditions[{decider}]"));
    }
}

#[test]
fn plain_fields_are_read_by_their_words() {
    let route = |text| json!({"parents": [{"parentRef": {"name": "gw"}, "conditions": conditions(text)["conditions"]}]});
    for (status, expected, field) in [
        (json!({"phase": "Running"}), Successful, "status.phase"),
        (json!({"phase": "Running", "startedAt": "2027-01-01T00:00:00Z"}), Pending, "status.phase"),
        (json!({"state": "PartiallyFailed"}), Failed, "status.state"),
        (json!({"phase": "Ready", "health": "red"}), Failed, "status.health"),
        (json!({"phase": "Ready", "ceph": {"health": "HEALTH_ERR"}}), Failed, "status.ceph.health"),
        (
            json!({"state": "ready", "conditions": conditions("error=True, ready=True")["conditions"]}),
            Successful,
            "status.conditions[ready]",
        ),
        (json!({"readyToUse": false}), Pending, "status.readyToUse"),
        (json!({"readyToUse": false, "error": {"message": "no space"}}), Failed, "status.error"),
        (json!({"members": 3, "readyMembers": 1}), Pending, "status.readyMembers"),
        (json!({"observedGeneration": 1, "expectedNodes": 2}), Pending, "status.expectedNodes"),
        (json!({"ancestors": []}), Pending, "status"),
        (json!({"lastError": "long ago", "address": "a"}), Successful, "status"),
        (route("Accepted=True, ResolvedRefs=False/BackendNotFound"), Failed, "status.parents[0].conditions[ResolvedRefs]"),
        (route("Accepted=True, ResolvedRefs=True"), Successful, "status.parents[0].conditions[Accepted]"),
    ] {
        assert_verdict(widget("w", status), expected, field);
    }
}

#[test]
fn a_pause_and_a_stale_status_come_first() {
    let with = |rest: Value| {
        let mut object = widget("w", conditions("Stalled=True"));
        merge(&mut object, rest);
        object
    };
    let deleted =
        json!({"metadata": {"generation": 2, "deletionTimestamp": "2027-01-01T00:00:00Z"}, "status": {"observedGeneration": 1}});
    assert_verdict(with(deleted), Failed, "status.conditions[Stalled]");
    assert_verdict(with(json!({"spec": {"suspend": true}})), Skipped, "spec.suspend");
    assert_verdict(
        with(json!({"metadata": {"generation": 2}, "status": {"observedGeneration": "1"}})),
        Pending,
        "status.observedGeneration",
    );
}

#[test]
fn built_in_kinds() {
    let waiting =
        |reason| json!({"phase": "Pending", "containerStatuses": [{"name": "a", "state": {"waiting": {"reason": reason}}}]});
    let counts = |updated, ready| json!({"observedGeneration": 1, "replicas": 2, "updatedReplicas": updated, "readyReplicas": ready, "availableReplicas": ready, "currentRevision": "a", "updateRevision": "b"});
    let partitioned = json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}});
    let mut late = conditions("Progressing=False/ProgressDeadlineExceeded");
    late["observedGeneration"] = 1.into();
    for (api_version, kind, spec, status, expected) in [
        ("v1", "Pod", json!({}), running(), Successful),
        ("v1", "Pod", json!({}), waiting("ContainerCreating"), Pending),
        ("v1", "Pod", json!({}), waiting("ImagePullBackOff"), Failed),
        ("v1", "Pod", json!({}), conditions("PodScheduled=False/SchedulingGated"), Skipped),
        ("apps/v1", "StatefulSet", json!({"replicas": 2}), counts(1, 2), Pending),
        ("apps/v1", "StatefulSet", partitioned, counts(1, 2), Successful),
        ("apps/v1", "StatefulSet", json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}}), counts(0, 2), Successful),
        ("apps/v1", "Deployment", json!({"replicas": 2}), counts(2, 2), Successful),
        ("apps/v1", "Deployment", json!({}), late, Timeout),
        ("apps/v1", "ReplicaSet", json!({"replicas": 2}), counts(0, 1), Pending),
        ("apps/v1", "DaemonSet", json!({}), json!({"observedGeneration": 1, "desiredNumberScheduled": 0}), Successful),
        ("batch/v1", "Job", json!({}), conditions("Failed=True/BackoffLimitExceeded"), Failed),
        ("batch/v1", "Job", json!({}), conditions("Failed=True/DeadlineExceeded"), Timeout),
        ("batch/v1", "CronJob", json!({"suspend": true}), json!({}), Skipped),
        ("v1", "PersistentVolumeClaim", json!({}), json!({"phase": "Lost"}), Failed),
        ("v1", "PersistentVolume", json!({}), json!({"phase": "Released"}), Successful),
        ("v1", "Node", json!({"unschedulable": true}), conditions("Ready=True, DiskPressure=False"), Successful),
        ("v1", "Node", json!({}), conditions("Ready=Unknown/NodeStatusUnknown"), Failed),
        ("v1", "Service", json!({"type": "LoadBalancer"}), json!({"loadBalancer": {}}), Pending),
        ("v1", "Namespace", json!({}), json!({"phase": "Active"}), Successful),
        ("v1", "ConfigMap", json!(null), json!(null), Successful),
        ("networking.k8s.io/v1", "Ingress", json!({}), json!({"loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}}), Successful),
        (
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            json!({}),
            conditions("AbleToScale=True, ScalingActive=False/FailedGetResourceMetric"),
            Failed,
        ),
        (
            "policy/v1",
            "PodDisruptionBudget",
            json!({}),
            json!({"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1}),
            Successful,
        ),
        (
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            json!({}),
            conditions("NamesAccepted=False/PluralConflict"),
            Failed,
        ),
        ("apiregistration.k8s.io/v1", "APIService", json!({}), conditions("Available=False/MissingEndpoints"), Failed),
        ("example.com/v1", "Widget", json!({}), json!(null), Pending),
    ] {
        let object = object(api_version, kind, "a", json!({"spec": spec, "status": status}));
        assert_eq!(judge(&object).status, Some(expected), "{object}");
    }
}

#[test]
fn shipped_rules_cover_what_words_cannot() {
    let ready = |more: Value| {
        let mut status = json!({"conditions": [{"type": "Ready", "status": true, "observedGeneration": 1}]});
        merge(&mut status, more);
        status
    };
    let promoter = "promoter.argoproj.io/v1alpha1";
    let commits = |active| json!({"active": {"dry": {"sha": active}}, "proposed": {"dry": {"sha": "b"}}});
    for (api_version, kind, status, expected) in [
        ("gloo.solo.io/v1", "Upstream", json!({"state": 2}), Failed),
        ("gateway.solo.io/v1", "Gateway", json!({"state": 1}), Successful),
        ("karpenter.sh/v1", "NodePool", conditions("Ready=False/NotReady"), Failed),
        ("argoproj.io/v1alpha1", "Experiment", json!({"phase": "Running"}), Pending),
        (promoter, "CommitStatus", ready(json!({"phase": "failure"})), Successful),
        (promoter, "GitCommitStatus", ready(json!({"environments": [{"phase": "failure"}]})), Failed),
        (promoter, "ChangeTransferPolicy", ready(commits("a")), Pending),
        (promoter, "PromotionStrategy", ready(json!({"environments": [commits("b")]})), Successful),
    ] {
        assert_eq!(judge(&object(api_version, kind, "a", json!({"status": status}))).status, Some(expected), "{kind}");
    }
}

#[test]
fn a_users_rule_comes_before_all_others() {
    let rule = "{when: 'status.lag > spec.size', status: Failed, reason: Lagging, detail: \"'lag is ' + string(status.lag)\"}";
    let mut world = World::new(&format!("kinds: [{{kind: widgets, verdicts: [{rule}]}}]"));
    world.add(widget("w", conditions("Ready=True"))).patch("w", json!({"status": {"lag": 5}}));
    let record = world.last(kubewhy::model::RecordType::Status, "w");
    assert_eq!((world.path("w"), &*record.reason, &*record.detail), (vec![Successful, Failed], "Lagging", "lag is 5"));
}
