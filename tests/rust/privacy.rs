//! What must stay out of records and out of the stored state.

use kubewhy::model::*;
use serde_json::{Value, json};

use crate::support::*;

/// Applies the patch twice, with a different secret in it each time. Returns the changes of the second, as `path=to`.
fn changes(config: &str, object: Value, patch: fn(&str) -> Value) -> Vec<String> {
    let mut world = World::new(config);
    world.add(object).patch("a", patch("s3cret-one"));
    let before = world.records.len();
    world.patch("a", patch("s3cret-two"));
    let stored = world.log.iter().map(|row| String::from_utf8_lossy(row)).collect::<String>();
    let everything = format!("{stored} {:?} {:?}", world.records, world.spans);
    assert!(!everything.contains("s3cret"), "{everything}");
    let changes = world.records[before..].iter().flat_map(|record| &record.changes);
    changes.map(|change| format!("{}={}", change.path, change.to.as_ref().unwrap().to_string().trim_matches('"'))).collect()
}

#[test]
fn secrets_and_config_maps_show_only_their_keys_whatever_the_config_says() {
    for kind in ["Secret", "ConfigMap"] {
        let found = changes(
            "kinds: [{kind: secrets, show: [data]}]",
            object("v1", kind, "a", json!({})),
            |secret| json!({"data": {"image": secret}}),
        );
        assert_eq!(found, ["data.image=<redacted>"]);
    }
}

#[test]
fn a_desired_state_shows_paths_numbers_and_harmless_strings() {
    let found = changes("kinds: [{kind: widgets, show: [spec.branch]}]", widget("a", json!({})), |secret| {
        let (tag, annotations) =
            (&secret[7..], json!({"kubectl.kubernetes.io/last-applied-configuration": secret, "note": secret}));
        let container = json!({"name": "c", "image": tag, "args": [secret], "env": [{"name": "K", "value": secret}]});
        json!({"metadata": {"annotations": annotations}, "spec": {"branch": tag, "containers": [container], "size": i32::from(tag == "two")}})
    });
    let expected = [
        "metadata.annotations.note=<redacted>",
        "spec.branch=two",
        r#"spec.containers[c].args=["<redacted>"]"#,
        "spec.containers[c].env[K].value=<redacted>",
        "spec.containers[c].image=two",
        "spec.size=1",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_status_hides_credentials_by_key_by_look_and_by_the_config() {
    let found = changes("kinds: [{kind: widgets, hide: [status.note]}]", widget("a", json!({})), |secret| {
        let message = format!("dial postgres://app:{secret}@db failed");
        let conditions = json!([{"type": "Stalled", "status": "True", "message": message}]);
        let results = json!([{"name": "apiToken", "value": secret}]);
        json!({"status": {"adminPassword": secret, "conditions": conditions, "note": secret, "outputs": {"url": secret}, "results": results}})
    });
    assert_eq!(
        found,
        ["adminPassword", "note", "outputs.url", "results[apiToken].value"].map(|path| format!("status.{path}=<redacted>"))
    );
}

#[test]
fn an_unreadable_object_is_reported_without_its_content() {
    let good = json!({"type": "ADDED", "object": widget("w", json!({}))});
    let output =
        kubewhy(&["replay", "-"], format!("{}\n{good}\n", json!({"type": "ADDED", "object": {"metadata": "s3cret"}})).as_bytes());
    assert!(output.status.success() && !format!("{output:?}").contains("s3cret"), "{output:?}");
    let records = records(&output);
    assert!(
        records[0].r#type == RecordType::Gap
            && records[0].detail.starts_with("line 1")
            && records.iter().any(Record::is_transition)
    );
}

#[test]
fn a_secret_inside_another_object_is_hidden_too() {
    let found = changes(
        "",
        widget("a", json!({})),
        |secret| json!({"status": {"manifest": {"apiVersion": "v1", "data": {"k": secret}, "kind": "Secret"}}}),
    );
    assert_eq!(found, ["status.manifest.data.k=<redacted>"]);
}
