//! What bounds memory, the state log and the Lease when a cluster is large or lives long.

use kubewhy::{journal::Checkpoint, model::*};
use serde_json::json;

use crate::support::*;

fn logged_bytes(world: &World) -> usize {
    world.log.iter().map(Vec::len).sum()
}

fn stored_uids(world: &mut World) -> Vec<Key> {
    world.restart();
    // An object that is still stored is found as its owner's.
    let mut uids = world.objects.keys().map(|uid| Key::from(format!("owner of {uid}"))).collect::<Set<_>>();
    world.engine.add_owned(&mut uids);
    uids.into_iter().filter(|uid| !uid.starts_with("owner of")).collect()
}

#[test]
fn one_large_and_busy_object_neither_inflates_the_state_log_nor_loses_the_others() {
    let mut world = World::new("");
    for number in 0..300 {
        world.add(widget(&format!("w{number}"), conditions("Ready=True")));
    }
    let (small, filling) = (logged_bytes(&world), "x".repeat(20_000));
    for beat in 0..200 {
        world.status("w0", json!({"beat": beat, "filling": filling}));
        assert!(logged_bytes(&world) < 4 * small + (512 << 10), "at beat {beat}");
    }
    world.restart();
    world.patch("w7", json!({"spec": {"size": 2}}));
    let changes = &world.last(RecordType::Apply, "w7").changes;
    assert_eq!(changes, &[Change { path: "spec.size".into(), from: Some(1.into()), to: Some(2.into()), ..Change::default() }]);
}

#[test]
fn a_rewrite_takes_large_objects_a_few_at_a_time() {
    let (mut world, filling) = (World::new(""), "x".repeat(100_000));
    for beat in 0..100 {
        let object = widget(&format!("w{}", beat % 20), json!({"beat": beat, "filling": filling}));
        world.send(if beat < 20 { EventType::Added } else { EventType::Modified }, object);
        assert!(world.log.iter().all(|batch| batch.len() < 600_000), "at beat {beat}");
    }
    assert!(logged_bytes(&world) < 80 * filling.len(), "nothing was rewritten");
}

#[test]
fn a_list_that_misses_many_objects_tells_of_them_in_slices_and_holds_its_position_back_until_the_last() {
    let widgets: Vec<_> = (0..1000).map(|number| widget(&format!("w{number}"), conditions("Ready=True"))).collect();
    let deletions = |world: &World| world.records.iter().filter(|record| record.r#type == RecordType::Delete).count();
    for is_killed in [false, true] {
        let mut world = World::new("");
        world.list(&widgets[0], widgets.clone());
        world.list(&widgets[0], Vec::new());
        assert!((1..200).contains(&deletions(&world)));
        assert_eq!(world.engine.positions()[0].1, None);
        if is_killed {
            world.restart();
            world.list(&widgets[0], Vec::new());
        }
        world.pass(0.);
        assert_eq!((deletions(&world), world.of(RecordType::Gap, "").len()), (1000, 1));
        assert!(world.engine.positions()[0].1.is_some());
    }
}

#[test]
fn an_event_does_not_overtake_the_list_before_it() {
    let widgets: Vec<_> = (0..500).map(|number| widget(&format!("w{number}"), conditions("Ready=True"))).collect();
    let mut world = World::new("");
    world.list(&widgets[0], widgets.clone());
    world.list(&widgets[0], Vec::new());
    world.signal(&widgets[0], Observation::Alive { revision: Some("9000".into()) });
    assert_eq!(world.pass(1.).engine.positions()[0].1.as_deref(), Some("9000"));
}

#[test]
fn deleted_objects_that_own_each_other_are_let_go() {
    let mut world = World::new("");
    for (name, owner) in [("a", "b"), ("b", "a"), ("self", "self")] {
        let mut object = owned_by(widget(name, json!({})), &widget(owner, json!({})));
        let outside = json!({"apiVersion": "v1", "kind": "Node", "name": "n", "uid": format!("owner of {name}")});
        object["metadata"]["ownerReferences"].as_array_mut().unwrap().push(outside);
        world.add(object);
    }
    assert_eq!(stored_uids(world.remove("a")).len(), 3);
    assert_eq!(stored_uids(world.remove("b").remove("self")), []);
}

#[test]
fn a_checkpoint_of_very_many_streams_fits_a_lease_and_never_claims_too_much() {
    let revision = |number: u64| 1_000_000_000 + number * 7919 % 5000;
    let streams = (0..5000)
        .map(|number| (stream_key("widgets.platform.example.com", "Widget", &format!("team-{number}")), revision(number)));
    let text = serde_json::to_string(&Checkpoint::new(START, streams.collect())).unwrap();
    assert!(text.len() < 32 << 10);
    let checkpoint: Checkpoint = serde_json::from_str(&text).unwrap();
    for number in 0..5000 {
        let reached = checkpoint.reached("widgets.platform.example.com", "Widget", &format!("team-{number}"));
        assert_eq!(reached, Some(revision(number).min(1_000_000_200)));
    }
}

#[test]
fn a_table_of_very_many_rows_keeps_the_failed_ones_and_counts_what_it_leaves_out() {
    let line = |number| {
        let phase = if number == 0 { "Failed" } else { "Bound" };
        format!(
            r#"{{"apiVersion":"v1","kind":"PersistentVolume","metadata":{{"name":"v{number}"}},"status":{{"phase":"{phase}"}}}}"#
        )
    };
    let output = kubewhy(&["check", "-o", "table", "-"], (0..50_001).map(line).collect::<String>().as_bytes());
    let table = String::from_utf8(output.stdout).unwrap();
    assert!(table.contains("persistentvolume/v0 ") && table.contains("\nand 5000 more\n"));
    assert_eq!(table.matches("persistentvolume/").count(), 45_001);
}
