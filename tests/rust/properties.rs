//! Properties of the decoder, the diff and the engine, on seeded random input. `PROPTEST_CASES` makes a longer run.

use kubewhy::model::*;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::support::*;

pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |text| text.parse().unwrap());
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() }
}

const KEYS: &str = "conditions type status reason message name phase replicas readyReplicas observedGeneration containerStatuses state \
    waiting terminated lastState exitCode restartCount startedAt finishedAt template updateStrategy rollingUpdate partition maxUnavailable \
    ordinals start minReadySeconds podManagementPolicy updateRevision nodeName tolerations taints health error a.b é";
const WORDS: &str = "Ready True False Failed Running CrashLoopBackOff Parallel OnDelete DisruptionTarget EvictionByEvictionAPI 50% n1 \
    0001-01-01T00:00:00Z 9999-12-30T00:00:00Z";

fn word(words: &'static str) -> impl Strategy<Value = String> + Clone {
    select(words.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
}

fn nested(
    leaf: impl Strategy<Value = Value> + 'static,
    key: impl Strategy<Value = String> + Clone + 'static,
) -> impl Strategy<Value = Value> {
    leaf.prop_recursive(4, 40, 6, move |inner| {
        let map = prop::collection::vec((key.clone(), inner.clone()), 0..6)
            .prop_map(|fields| Value::Object(fields.into_iter().collect()));
        prop_oneof![1 => prop::collection::vec(inner, 0..4).prop_map(Value::from), 3 => map]
    })
}

/// Anything, with a leaning to the words that the rules look for and to numbers that overflow.
fn anything() -> impl Strategy<Value = Value> {
    let numbers = select(vec![0, 1, 2, -1, i64::MAX, i64::MIN]).prop_map(Value::from);
    let scalars = prop_oneof![
        word(WORDS).prop_map(Value::from),
        numbers,
        any::<bool>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        Just(Value::Null),
        Just(json!(1e300))
    ];
    nested(scalars, word(KEYS))
}

fn reversed(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().rev().map(reversed).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), reversed(value))).collect(),
        other => other.clone(),
    }
}

fn plain() -> impl Strategy<Value = Value> {
    nested(prop_oneof![(1..4).prop_map(Value::from), word("x y z").prop_map(Value::from)], word("name type a b c"))
}

/// Adds ten to the first number, if there is one.
fn bump(value: &mut Value) -> bool {
    match value {
        Value::Array(items) => items.iter_mut().any(bump),
        Value::Object(fields) => fields.values_mut().any(bump),
        other => other.as_i64().map(|number| *other = (number + 10).into()).is_some(),
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn reordering_a_status_is_never_a_change_and_altering_a_number_always_is(status in plain()) {
        let mut world = World::new("");
        let mut other = reversed(&status);
        world.add(widget("w", json!({}))).status("w", json!({"part": status})).records.clear();
        world.status("w", json!({"part": other}));
        prop_assert!(world.of(RecordType::Status, "w").is_empty());
        if bump(&mut other) {
            world.status("w", json!({"part": other}));
            prop_assert!(!world.last(RecordType::Status, "w").changes.is_empty());
        }
    }

    #[test]
    fn no_history_of_objects_breaks_the_engine(steps in prop::collection::vec((0..6_usize, 0..8_usize, 0..9_u8, anything(), anything(), select(vec![0., 0.5, 3., 700.])), 1..25)) {
        let kinds = [("apps/v1", "StatefulSet", "db"), ("v1", "Pod", "db-0"), ("v1", "Pod", "db-1"), ("v1", "Node", "n1"), ("a.io/v1", "Widget", "a"), ("a.io/v1", "Widget", "b")];
        let (mut world, mut lives) = (World::new("failAfter: 2s"), [0; 6]);
        let blank = |index: usize, life: u32| {
            let (api_version, kind, name) = kinds[index];
            object(api_version, kind, name, json!({"metadata": {"uid": format!("{name}.{life}")}}))
        };
        for (index, owner, action, spec, status, seconds) in steps {
            let uid = format!("{}.{}", kinds[index].2, lives[index]);
            let mut object = world.objects.get(&uid).cloned().unwrap_or_else(|| blank(index, lives[index]));
            if action < 2 || !world.objects.contains_key(&uid) {
                object = owned_by(object, &blank(owner % 6, lives[owner % 6]));
                (object["spec"], object["metadata"]["generation"]) = (spec, (object["metadata"]["generation"].as_i64().unwrap() + 1).into());
            }
            object["status"] = if action % 2 == 0 { status } else { conditions(["Ready=True", "Stalled=True", "Ready=Unknown"][owner % 3]) };
            world.send(if world.objects.contains_key(&uid) { EventType::Modified } else { EventType::Added }, object).pass(seconds);
            match action {
                6 => drop(world.begin_deleting(&uid, 30)),
                7 => (world.remove(&uid), lives[index] += 1).1,
                8 => world.restart(),
                _ => {}
            }
        }
        world.pass(10.).engine.finish();
        world.collect();
        assert_whole(&world.spans);
        prop_assert_eq!(world.records.iter().map(|record| &record.id).collect::<Set<_>>().len(), world.records.len());
        for uid in world.objects.keys() {
            let statuses = world.of(RecordType::Status, uid);
            prop_assert!(statuses.windows(2).all(|pair| pair[0].status == pair[1].previous), "{statuses:#?}");
        }
        let counted: f64 = world.series(Metric::Transitions).values().map(|series| series.value).sum();
        prop_assert_eq!(counted as usize, world.records.iter().filter(|record| record.is_transition()).count());
    }

    #[test]
    fn no_damage_to_a_file_breaks_the_decoder(status in anything(), damage in prop::collection::vec((any::<prop::sample::Index>(), select(b"{}[]\",:\\\n -&*!\xff0".to_vec())), 0..4)) {
        let mut bytes = json!({"kind": "List", "items": [widget("w", status)]}).to_string().into_bytes();
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        let mut snapshots = kubewhy::engine::Snapshots::new(kubewhy::config::parse("", "").unwrap().into());
        let mut read = 0;
        let errors = kubewhy::source::documents::each_object(&String::from_utf8_lossy(&bytes), |object| {
            read += 1;
            snapshots.judge(&object, START).map(drop).map_err(|error| error.to_string())
        });
        prop_assert!(read + errors.len() > 0 && errors.iter().all(|error| error.starts_with("line ")));
    }
}
