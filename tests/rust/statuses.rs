//! What counts as a change, and how statuses move over time.

use kubewhy::model::{Status::*, *};
use serde_json::{Value, json};

use crate::{deletions::settled, support::*};

/// The record for the step from one status to another, if there is one.
fn step(config: &str, from: Value, to: Value) -> Option<Record> {
    let mut world = World::new(config);
    world.add(widget("w", from)).status("w", to).of(RecordType::Status, "w").get(1).copied().cloned()
}

fn paths(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| change.path.as_str()).collect()
}

#[test]
fn heartbeats_timestamps_order_and_empty_values_are_no_changes() {
    let [early, late] = ["2027-01-01T00:00:00Z", "2027-01-01T00:05:00.5+01:00"];
    for (from, to) in [
        (
            json!({"conditions": [{"type": "Ready", "lastHeartbeatTime": early}]}),
            json!({"conditions": [{"type": "Ready", "lastHeartbeatTime": late}]}),
        ),
        (conditions("A=True, B=False"), conditions("B=False, A=True")),
        (json!({"a": 1}), json!({"a": 1, "synced": late, "lastSeen": 1_800_000_000, "b": [], "c": {}, "d": ""})),
        (json!({"message": format!("last synced at {early}")}), json!({"message": format!("last synced at {late}")})),
        (
            json!({"ips": ["a", "b"], "rows": [{"x": 1, "at": early}, {"x": 2}]}),
            json!({"ips": ["b", "a"], "rows": [{"x": 2}, {"x": 1, "at": late}]}),
        ),
    ] {
        assert_eq!(step("", from, to), Option::None);
    }
    assert_eq!(
        step("kinds: [{kind: widgets, ignore: [status.load]}]", json!({"load": {"a": 1}}), json!({"load": {"a": 2}})),
        Option::None
    );
}

#[test]
fn changes_are_named_by_natural_key() {
    let record =
        step("", conditions("A=True, Ready=False/Installing:same"), conditions("Ready=False/Initializing:same, A=True")).unwrap();
    assert_eq!(paths(&record.changes), ["status.conditions[Ready].reason"]);
    assert_eq!(
        (record.previous, record.status, &record.changes[0].to),
        (Some(Pending), Some(Pending), &Some("Initializing".into()))
    );
    let record = step(
        "",
        json!({"message": "m", "state": {"waiting": {}}}),
        json!({"message": "m", "state": {"running": {"startedAt": "2027-01-01T00:00:00Z"}}}),
    );
    assert_eq!(paths(&record.unwrap().changes), ["status.state.running"]);
}

#[test]
fn only_fields_that_should_last_are_lost() {
    let passing = json!({"readyReplicas": 1, "currentUpdate": {"name": "u"}, "error": "x", "ok": true, "unhealthyNodes": ["a"], "lastSyncTime": "2027-01-01T00:00:00Z"});
    let mut before = json!({"address": "10.0.0.7", "db": {"port": 5432, "host": "h"}, "conditions": conditions("Ready=True, Reconciling=True, Scanned=True")["conditions"]});
    merge(&mut before, passing);
    let record = step("", before, conditions("Ready=True")).unwrap();
    assert_eq!(paths(&record.lost), ["status.conditions[Scanned]", "status.address", "status.db"]);
    assert_eq!(record.lost[1].from, Some("10.0.0.7".into()));
}

#[test]
fn an_expected_field_is_missing_only_from_a_successful_object() {
    let config = "kinds: [{kind: widgets, expect: [status.compliance, 'status.conditions[Ready]']}]";
    assert_eq!(step(config, json!({}), conditions("Ready=True")).unwrap().missing, ["status.compliance"]);
    assert!(step(config, json!({}), conditions("Ready=Unknown")).unwrap().missing.is_empty());
}

#[test]
fn an_error_is_failed_once_it_has_lasted_and_stays_so_through_retries() {
    let mut world = World::new("");
    let (error, retry) = (conditions("Ready=False/ConnectionFailed"), conditions("Ready=False/Connecting"));
    world.add(widget("w", error.clone())).pass(5.).status("w", conditions("Ready=True")).pass(900.);
    assert_eq!(world.path("w"), [Pending, Successful]);
    for _ in 0..4 {
        world.status("w", error.clone()).pass(30.).status("w", retry.clone()).pass(30.);
    }
    assert_eq!(world.pass(900.).path("w"), [Pending, Successful, Pending, Failed]);
    assert_eq!(world.patch("w", json!({"spec": {"size": 2}})).path("w").pop(), Some(Pending));
}

#[test]
fn timeout_fires_from_the_clock_but_not_for_what_may_wait() {
    let mut world = World::new("");
    world.add(widget("slow", conditions("Ready=Unknown")));
    world.add(object("monitoring.example.com/v1", "Rule", "statusless", json!({})));
    world.add(object("v1", "PersistentVolumeClaim", "unclaimed", json!({"status": {"phase": "Pending"}})));
    world.add(object("batch/v1", "Job", "long", json!({"status": {"active": 1}})));
    assert_eq!(world.pass(599.).path("slow"), [Pending]);
    world.restart();
    world.pass(7200.);
    assert_eq!(
        ["slow", "statusless", "unclaimed", "long"].map(|uid| world.path(uid)),
        [vec![Pending, Timeout], vec![Pending], vec![Pending], vec![Pending]]
    );
}

#[test]
fn no_timer_fires_while_its_watch_is_down() {
    let (mut world, slow) = (World::new(""), widget("w", conditions("Ready=Unknown")));
    world.list(&slow, Vec::new());
    world.add(slow.clone()).signal(&slow, Observation::Interrupted);
    world.pass(900.).signal(&slow, Observation::Opened);
    assert_eq!(world.status("w", conditions("Ready=True")).pass(60.).path("w"), [Pending, Successful]);
}

#[test]
fn a_crash_loop_is_one_failure_of_the_pod_and_one_page_for_its_owner() {
    let mut world = settled("labels: [team]", json!({}));
    world.patch("db", json!({"metadata": {"labels": {"team": "data"}}}));
    let container = |restarts: u32, state: Value| {
        let mut status = running();
        merge(
            &mut status["containerStatuses"][0],
            json!({"restartCount": restarts, "state": null, "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}),
        );
        status["containerStatuses"][0]["state"] = state;
        status
    };
    for restarts in 1..6 {
        world
            .status("db-1", container(restarts, json!({"waiting": {"reason": "CrashLoopBackOff"}})))
            .patch("db", json!({"status": {"readyReplicas": 2}}))
            .pass(20.);
        world
            .status("db-1", container(restarts + 1, json!({"running": {}})))
            .patch("db", json!({"status": {"readyReplicas": 3}}))
            .pass(5.);
    }
    let failure = *world.of(RecordType::Status, "db").iter().find(|record| record.is_failure()).unwrap();
    assert!(
        failure.reason == "OOMKilled" && failure.detail.contains("pod db-1") && failure.detail.contains("exit code 137"),
        "{failure:#?}"
    );
    assert_eq!([world.pass(60.).path("db-1"), world.path("db")], [[Successful, Failed, Successful]; 2]);

    let pages = world.pass(800.).series(Metric::LastFailure);
    assert_eq!(pages.keys().collect::<Vec<_>>(), ["apps,StatefulSet,shop,db,OOMKilled"]);
    assert_eq!(pages.values().next().unwrap().routing, [("label_team".into(), "data".into())]);
    assert!(world.pass(100.).series(Metric::LastFailure).is_empty() && world.series(Metric::FailingSince).is_empty());
}

#[test]
fn a_pod_that_fails_because_it_is_deleted_has_not_failed() {
    let mut world = settled("", json!({}));
    world.begin_deleting("db-1", 30).status("db-1", json!({"phase": "Failed"})).remove("db-1");
    assert_eq!(world.path("db-1"), [Successful, Pending]);
}

#[test]
fn a_namespace_opts_out_also_in_mid_failure() {
    let mut world = World::new("");
    world.add(widget("w", conditions("Stalled=True")));
    world.add(object(
        "v1",
        "Namespace",
        "shop",
        json!({"metadata": {"namespace": null, "annotations": {"kubewhy/alerts": "false"}}}),
    ));
    assert_eq!(world.pass(6.).series(Metric::LastFailure).values().next().unwrap().routing, [("muted".into(), "true".into())]);
}

#[test]
fn a_hot_loop_is_said_once_and_folded_but_for_transitions() {
    let mut world = World::new("");
    world.add(widget("w", conditions("Ready=True")));
    for turn in 0..500 {
        world.patch("w", json!({"status": {"turn": turn}}));
    }
    world.patch("w", json!({"status": conditions("Stalled=True")})).pass(200.);
    let (told, churn) = (world.of(RecordType::Status, "w").len() as u64, world.of(RecordType::Churn, "w"));
    assert_eq!((churn.len(), &churn[0].paths[..], churn[0].level), (2, &["status.turn".into()][..], Level::Warn));
    assert_eq!((told + churn[1].count.unwrap(), told < 130), (502, true));
    assert_eq!(world.path("w"), [Successful, Failed]);
}

#[test]
fn a_first_list_gives_no_transitions_and_a_later_one_only_net_changes() {
    let mut world = World::new("");
    let [same, broken, gone, new] = ["same", "broken", "gone", "new"].map(|name| widget(name, conditions("Ready=True")));
    let stalled = |name| widget(name, conditions("Stalled=True"));
    world.list(&same, vec![same.clone(), broken, gone, stalled("old")]);
    assert!(matches!(&world.records[..], [only] if only.initial && only.previous.is_none() && &*only.uid == "old"));
    assert!(world.series(Metric::Transitions).is_empty() && world.series(Metric::LastFailure).is_empty());

    world.list(&same, vec![same.clone(), stalled("broken"), stalled("old"), new]);
    let inferred =
        world.records.iter().filter(|record| record.inferred).map(|record| format!("{} {:?}", record.name, record.r#type));
    assert_eq!(inferred.collect::<Vec<_>>(), ["broken Status", "new Apply", "new Status", "gone Delete"]);
    assert_eq!(world.last(RecordType::Gap, "").count, Some(3));

    let unchanged = ["same", "broken", "old", "new"].map(|uid| world.objects[uid].clone());
    world.pass(1000.).list(&same, unchanged.into());
    assert!(world.last(RecordType::Gap, "").level == Level::Info && world.series(Metric::LastGap).is_empty());
}

#[test]
fn labels_from_the_cluster_are_bounded() {
    let mut world = World::new("");
    for number in 0..300_u32 {
        let letters: String = number.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
        world.add(widget(&letters, conditions(&format!("Ready=True/Because{letters}"))));
    }
    let series = world.series(Metric::Transitions);
    assert_eq!((series.len(), series["example.com,Widget,shop,None,Successful,Other"].value), (201, 100.));
    assert!(world.pass(90_000.).series(Metric::Transitions).is_empty());
}

#[test]
fn nothing_is_kept_of_what_is_long_gone() {
    let mut world = settled("", json!({}));
    for uid in ["db", "db-0", "db-1", "db-2", "n1"] {
        world.begin_deleting(uid, 30).remove(uid);
    }
    world.pass(10.).pass(90_000.);
    // Enough other changes for the log to be rewritten, which leaves only what the engine still holds.
    world.add(widget("w", json!({})));
    for turn in 0..1000 {
        world.status("w", json!({"turn": turn, "padding": "x".repeat(1000)})).pass(1.);
    }
    let stored = world.log.iter().map(|changes| String::from_utf8_lossy(changes)).collect::<String>();
    assert!(stored.len() < 300_000 && !stored.contains("db") && !stored.contains("n1"));
    world.restart();
    assert_eq!(world.status("w", json!({"turn": 0})).last(RecordType::Status, "w").changes[0].from, Some(999.into()));
}

#[test]
fn the_timeout_starts_when_a_patient_wait_ends() {
    let mut world = World::new("");
    world.add(object("v1", "PersistentVolumeClaim", "c", json!({"status": {"phase": "Pending"}}))).pass(900.);
    world.patch("c", json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "n1"}}}));
    assert_eq!(world.pass(590.).path("c"), [Pending]);
    assert_eq!(world.pass(20.).path("c"), [Pending, Timeout]);
}

#[test]
fn two_short_errors_far_apart_are_no_failure() {
    let (mut world, error) = (World::new(""), conditions("Ready=False/ConnectionFailed"));
    world
        .add(widget("w", error.clone()))
        .pass(5.)
        .status("w", conditions("Ready=False/Installing"))
        .pass(145.)
        .status("w", error);
    assert_eq!(world.pass(5.).path("w"), [Pending]);
}

#[test]
fn a_run_that_is_given_a_new_generation_can_fail_again() {
    let (mut world, run) = (World::new(""), |phase| json!({"phase": phase, "startTime": "2027-01-01T00:00:00Z"}));
    world
        .add(widget("w", run("Failed")))
        .patch("w", json!({"spec": {"size": 2}}))
        .status("w", run("Running"))
        .status("w", run("Failed"));
    assert_eq!(world.path("w"), [Failed, Pending, Failed]);
}

#[test]
fn a_pod_that_relapses_must_prove_itself_for_ten_minutes() {
    let mut world = settled("", json!({}));
    let container = |state| json!({"status": {"containerStatuses": [{"name": "db", "restartCount": 3, "state": state}]}});
    for seconds in [70., 200., 500., 610.] {
        world.patch("db-1", container(json!({"waiting": {"reason": "CrashLoopBackOff"}}))).pass(20.);
        world.patch("db-1", container(json!({"running": {}}))).pass(seconds);
    }
    assert_eq!(world.path("db-1"), [Successful, Failed, Successful, Failed, Successful]);
}

#[test]
fn a_first_list_that_broke_off_leaves_no_ghost() {
    let (mut world, ghost) = (World::new(""), widget("ghost", conditions("Ready=Unknown")));
    world.signal(&ghost, Observation::ListStarted { reason: GapReason::ScopeChanged, absent_at: Option::None });
    world.send(EventType::Listed, ghost.clone()).restart();
    world.list(&ghost, Vec::new());
    assert!(world.pass(900.).last(RecordType::Delete, "ghost").inferred && world.series(Metric::Objects).is_empty());
    assert_eq!(world.last(RecordType::Gap, "").count, Some(1));
}

#[test]
fn a_timeout_for_lack_of_a_status_outlasts_a_restart() {
    let mut world = World::new("");
    world.add(widget("served", conditions("Ready=True"))).add(widget("ignored", json!({}))).pass(700.).remove("served").restart();
    assert_eq!(world.pass(10.).path("ignored"), [Pending, Timeout]);
}
