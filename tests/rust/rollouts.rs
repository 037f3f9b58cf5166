//! Triggers, rollouts and their traces.

use kubewhy::model::{Status::*, *};
use serde_json::json;

use crate::{
    deletions::{pod, settled},
    support::*,
};

fn results(world: &World, uid: &str) -> Vec<Status> {
    world.of(RecordType::Group, uid).iter().filter_map(|record| record.result).collect()
}

fn trigger(world: &World, uid: &str) -> (Relation, String) {
    let trigger = world.last(RecordType::Status, uid).trigger.clone().unwrap();
    (trigger.relation.unwrap(), format!("{} {}", trigger.name, trigger.change))
}

#[test]
fn a_trigger_is_the_objects_own_change_or_else_the_latest_of_a_relative() {
    let (mut world, parent) = (
        World::new(""),
        object("example.com/v1", "Widget", "w", json!({"spec": {"configMapRef": {"name": "settings"}, "note": "other"}})),
    );
    let map = |name| object("v1", "ConfigMap", name, json!({"data": {"a": "1"}}));
    world
        .add(parent.clone())
        .add(owned_by(widget("child", json!({})), &parent))
        .add(map("settings"))
        .add(map("other"))
        .pass(700.);

    world
        .patch("w", json!({"metadata": {"labels": {"a": "b"}}}))
        .status("child", conditions("Ready=True"))
        .status("w", json!({"turn": 1}));
    assert_eq!(trigger(&world, "child"), (Relation::Owner, "w applied".into()));
    assert_eq!(trigger(&world, "w"), (Relation::Own, "w applied".into()));
    assert_eq!(world.last(RecordType::Status, "w").trigger.as_ref().unwrap().others, 1);

    world
        .patch("settings", json!({"data": {"a": "2"}}))
        .patch("other", json!({"data": {"a": "2"}}))
        .status("w", json!({"turn": 2}));
    assert_eq!(trigger(&world, "w"), (Relation::Referenced, "settings applied".into()));
    assert_eq!(trigger(world.remove("child").status("w", json!({"turn": 3})), "w"), (Relation::Owned, "child deleted".into()));
    assert_eq!(world.pass(60.).status("w", json!({"turn": 4})).last(RecordType::Status, "w").trigger, Option::None);
}

#[test]
fn a_new_generation_supersedes_an_open_rollout() {
    let mut world = World::new("");
    world
        .add(widget("w", conditions("Ready=Unknown")))
        .patch("w", json!({"spec": {"size": 2}}))
        .status("w", conditions("Ready=True"))
        .pass(5.);
    assert_eq!(results(&world, "w"), [Skipped, Successful]);
    assert_whole(&world.spans);
}

#[test]
fn a_failure_is_exported_at_once_and_a_later_crash_is_a_new_trace() {
    let mut world = settled("", json!({}));
    let first = world.last(RecordType::Status, "db-1").trace_id;
    let crashing = json!({"containerStatuses": [{"name": "db", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]});
    world.pass(3600.).spans.clear();
    let later = world.status("db-1", crashing).last(RecordType::Status, "db-1").trace_id;
    assert!(first.is_some() && later.is_some() && later != first);
    assert!(matches!(&world.spans[..], [span] if span.role == SpanRole::Failure && Some(span.trace) == later));
    assert_whole(&world.pass(60.).spans);
}

#[test]
fn a_rollout_that_is_open_for_an_hour_goes_on_in_a_linked_trace() {
    let mut world = World::new("");
    world
        .add(object("batch/v1", "Job", "long", json!({"status": {"active": 1}})))
        .pass(4000.)
        .status("long", conditions("Complete=True"))
        .pass(5.);
    let roots: Vec<_> = world.spans.iter().filter(|span| span.role == SpanRole::Rollout).collect();
    assert_eq!(results(&world, "long"), [Pending, Successful]);
    assert_eq!(roots[1].link, Some((roots[0].trace, roots[0].id)));
    assert_eq!(roots[0].end.since(roots[0].start).as_secs(), 3600);
    assert_whole(&world.spans);
}

#[test]
fn children_before_parents_cycles_and_unwatched_owners_each_make_one_whole_trace() {
    let [a, b, c] = ["a", "b", "c"].map(|name| widget(name, conditions("Ready=True")));
    let early = vec![owned_by(c.clone(), &b), owned_by(b.clone(), &a), a.clone()];
    let cycle = vec![owned_by(b.clone(), &a), owned_by(a.clone(), &b)];
    let unwatched = vec![owned_by(b.clone(), &a), owned_by(c, &a)];
    for objects in [early, cycle, unwatched] {
        let (mut world, count) = (World::new(""), objects.len());
        for object in objects {
            world.add(object);
        }
        assert_eq!(results(world.pass(10.), "a"), [Successful]);
        assert_eq!(world.last(RecordType::Summary, "a").count, Some(count as u64));
        assert_eq!(world.spans.iter().map(|span| span.trace).collect::<Set<_>>().len(), 1);
        assert_whole(&world.spans);
    }
}

#[test]
fn a_pod_watch_that_runs_ahead_does_not_split_the_rollout() {
    let mut world = settled("", json!({}));
    world.records.clear();
    world.begin_deleting("db-2", 30).remove("db-2").patch("db", json!({"spec": {"minReadySeconds": 1}}));
    let mut successor = pod("db-2", "r1");
    successor["metadata"]["uid"] = "db-2b".into();
    world.add(successor).patch("db", json!({"status": {"observedGeneration": 2}})).pass(10.);
    assert_eq!(world.records.iter().map(|record| record.trace_id.unwrap()).collect::<Set<_>>().len(), 1);
    let summaries = world.of(RecordType::Summary, "db").into_iter().map(|record| (record.action.unwrap(), record.count.unwrap()));
    assert_eq!(summaries.collect::<Vec<_>>(), [(Action::Apply, 2), (Action::Delete, 1), (Action::Wait, 2)]);
}

#[test]
fn a_pods_spans_end_when_it_went_and_not_when_its_reason_was_decided() {
    let mut world = settled("", json!({}));
    world.spans.clear();
    let gone = world.begin_deleting("db-2", 30).pass(0.5).remove("db-2").now;
    let ends: Vec<_> = world.pass(10.).spans.iter().map(|span| span.end).collect();
    assert_eq!(ends, [gone; 4]);
}
