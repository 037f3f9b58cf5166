//! Recordings of a real control plane, labelled from its audit log.

use std::{fs, path::PathBuf, time::Duration};

use kubewhy::model::*;
use serde_json::Value;

use crate::support::*;

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/recordings").join(name)
}

fn events(name: &str) -> Vec<Value> {
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(fs::File::open(path(&format!("{name}.jsonl.gz"))).unwrap()))
        .unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn names() -> Vec<String> {
    let files = fs::read_dir(path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<String> = files.filter_map(|file| file.strip_suffix(".jsonl.gz").map(str::to_owned)).collect();
    assert!(names.len() >= 40);
    names
}

fn replay(events: &[Value], more: &[&str]) -> Vec<Record> {
    let output = kubewhy(
        &[&["replay", "-"], more].concat(),
        events.iter().map(|event| format!("{event}\n")).collect::<String>().as_bytes(),
    );
    assert!(output.status.success(), "{output:?}");
    records(&output)
}

fn with_pods_shifted(mut events: Vec<Value>, shift: fn(Time, Duration) -> Time) -> Vec<Value> {
    for event in events.iter_mut().filter(|event| event["object"]["kind"] == "Pod") {
        event["time"] =
            shift(Time::parse(event["time"].as_str().unwrap()).unwrap(), Duration::from_secs(1)).timestamp().to_string().into();
    }
    events.sort_by_key(|event| Time::parse(event["time"].as_str().unwrap()));
    events
}

fn assert_every_reason(alter: fn(Vec<Value>) -> Vec<Value>) {
    for name in names() {
        let expected: Vec<Value> = serde_json::from_slice(&fs::read(path(&format!("{name}.expected.json"))).unwrap()).unwrap();
        let records = replay(&alter(events(&name)), &[]);
        let found: Set<_> = records
            .iter()
            .filter(|record| record.is_explained_deletion())
            .map(|record| (&*record.uid, record.reason.as_str()))
            .collect();
        let wanted: Set<_> = expected.iter().map(|pod| (pod["uid"].as_str().unwrap(), pod["reason"].as_str().unwrap())).collect();
        assert_eq!(found, wanted, "{name}");
        assert_eq!(records.iter().map(|record| &record.id).collect::<Set<_>>().len(), records.len(), "{name} repeats an id");
    }
}

#[test]
fn reasons_are_right_as_recorded() {
    assert_every_reason(|events| events);
}

#[test]
fn reasons_survive_pods_a_second_early() {
    assert_every_reason(|events| with_pods_shifted(events, std::ops::Sub::sub));
}

#[test]
fn reasons_survive_pods_a_second_late() {
    assert_every_reason(|events| with_pods_shifted(events, std::ops::Add::add));
}

#[test]
fn reasons_survive_the_loss_of_every_event() {
    assert_every_reason(|events| events.into_iter().filter(|event| event["object"]["kind"] != "Event").collect());
}

#[test]
fn reasons_survive_events_in_an_etcd_of_their_own() {
    assert_every_reason(|mut events| {
        for (number, event) in events.iter_mut().filter(|event| event["object"]["kind"] == "Event").enumerate() {
            event["object"]["metadata"]["resourceVersion"] = (number + 1).to_string().into();
        }
        events
    });
}

#[test]
fn ordinary_operations_page_nobody() {
    for name in ["scale-down", "rolling-update", "drain", "eviction", "direct-delete", "owner-deleted"] {
        let records = replay(&events(name), &[]);
        assert!(records.iter().any(Record::is_transition));
        let alarming: Vec<_> = records.iter().filter(|record| record.level == Level::Warn || !record.lost.is_empty()).collect();
        assert!(alarming.is_empty(), "{name}: {alarming:#?}");
    }
}

#[test]
fn a_password_reaches_neither_the_output_nor_the_state_directory() {
    const PASSWORD: &str = "canary-must-not-leak";
    let (events, directory) = (events("rolling-update"), tempfile::tempdir().unwrap());
    assert!(events.iter().any(|event| event.to_string().contains(PASSWORD)));
    let records = replay(&events, &["-v", "--state-dir", directory.path().to_str().unwrap()]);
    let printed = serde_json::to_string(&records).unwrap();
    assert!(printed.contains("env[DB_PASSWORD].value") && !printed.contains(PASSWORD));
    for file in fs::read_dir(directory.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).contains(PASSWORD));
    }
}

/// Plays a recording with the engine rebuilt from its stored state after every `interval` events.
fn play(name: &str, interval: usize) -> World {
    let mut world = World::new("");
    (world.now, world.engine) =
        (Time::default(), kubewhy::engine::Engine::new(kubewhy::config::parse("", "").unwrap().into(), Default::default()));
    world.restart();
    for (index, event) in events(name).into_iter().enumerate() {
        world.pass(Time::parse(event["time"].as_str().unwrap()).unwrap().since(world.now).as_secs_f64());
        let text = event["object"].to_string();
        let r#type =
            [("ADDED", EventType::Added), ("DELETED", EventType::Deleted)].into_iter().find(|found| event["type"] == found.0);
        world.signal(
            &event["object"],
            Observation::Object(r#type.map_or(EventType::Modified, |found| found.1), RawObject::decode(text.as_bytes()).unwrap()),
        );
        if index % interval == interval - 1 {
            world.restart();
        }
    }
    world.pass(4000.).engine.finish();
    world.collect();
    world
}

#[test]
fn restarts_change_no_transition_reason_or_counter_and_leave_every_trace_whole() {
    for name in names() {
        let [steady, interrupted] = [usize::MAX, 7].map(|interval| play(&name, interval));
        let told = |world: &World| {
            let told = world.records.iter().filter(|record| record.is_transition() || record.r#type == RecordType::Delete);
            told.map(|record| (record.id.clone(), record.status, record.reason.clone()))
                .collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(told(&steady), told(&interrupted), "{name}");
        for metric in [Metric::Transitions, Metric::PodDeletions, Metric::Objects] {
            let values = |world: &World| {
                world.series(metric).into_iter().map(|(labels, series)| (labels, series.value)).collect::<Vec<_>>()
            };
            assert_eq!(values(&steady), values(&interrupted), "{name}");
        }
        assert_whole(&steady.spans);
        assert_whole(&interrupted.spans);
    }
}
