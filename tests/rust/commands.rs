//! The commands that need no cluster, as a user runs them.

use kubewhy::model::*;
use serde_json::json;

use crate::support::*;

const YAML: &str =
    "apiVersion: a.io/v1\nkind: Widget\nmetadata:\n  name: 1\nstatus:\n  conditions:\n  - {type: Ready, status: True}\n";

fn verdicts(input: &[u8]) -> (Option<i32>, Vec<Status>, String) {
    let output = kubewhy(&["check", "-"], input);
    let statuses = records(&output).iter().filter_map(|record| record.status).collect();
    (output.status.code(), statuses, String::from_utf8(output.stderr).unwrap())
}

#[test]
fn check_reads_files_as_people_save_them() {
    let object = widget("w", conditions("Ready=True"));
    let two = format!("---\n# a comment\n---\n{YAML}--- # another\n{YAML}---\n");
    let utf16: Vec<u8> = format!("\u{feff}{two}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let indented = YAML.lines().map(|line| format!("  {line}\n")).collect::<String>();
    let texts = [
        format!("\u{feff}{}", two.replace('\n', "\r\n")),
        format!("kind: List\nitems:\n-\n{indented}-\n{indented}"),
        format!("{object}\n\n{object:#}"),
        json!([object, object]).to_string(),
        json!({"kind": "ConfigMapList", "apiVersion": "v1", "items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]})
            .to_string(),
        "kind: service\n---\n{kind: Secret}".into(),
    ];
    for input in texts.into_iter().map(String::into_bytes).chain([utf16]) {
        assert_eq!(
            verdicts(&input),
            (Some(0), vec![Status::Successful; 2], String::new()),
            "{}",
            String::from_utf8_lossy(&input)
        );
    }
}

#[test]
fn check_takes_a_whole_number_however_it_is_written() {
    for spelling in ["2", "2.0", "2.00", "2e0", "\"2\""] {
        let behind = format!(
            r#"{{"kind": "Widget", "metadata": {{"generation": {spelling}}}, "status": {{"observedGeneration": 1.0, "phase": "Ready"}}}}"#
        );
        for input in [behind.clone(), format!("---\n{behind}")] {
            let records = records(&kubewhy(&["check", "-"], input.as_bytes()));
            assert!(records.iter().any(|record| record.reason == "GenerationNotObserved"), "{input}");
        }
    }
}

#[test]
fn check_names_the_line_that_it_cannot_read_and_goes_on() {
    let object = widget("w", conditions("Ready=True"));
    let deep = format!("{{\"kind\": \"A\", \"status\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for (input, complaint) in [
        (format!("{YAML}---\nkind: [Pod\n---\n{YAML}"), "- line 9"),
        (format!("{YAML}---\nKind: Pod\n---\n{YAML}"), "line 9: the key \"Kind\" must be spelled \"kind\""),
        (format!("{object}\n{{\"kind\": \n{object}\n"), "- line 2"),
        (format!("{object}\n{deep}\n{object}\n"), "line 2: recursion limit"),
    ] {
        let (code, statuses, errors) = verdicts(input.as_bytes());
        assert!(code == Some(2) && statuses.len() == 2 && errors.contains(complaint), "{code:?} {statuses:?} {errors}");
    }
}

#[test]
fn check_exits_1_on_a_failure_and_every_printer_ends_with_the_summary_and_keeps_text_as_text() {
    let input = widget("w", conditions("Stalled=True/Broken:\u{1b}[2J\u{9b}1m\u{202e}")).to_string();
    for (printer, summary) in [("events", "1 failed, 0 timed out"), ("table", "1 failed, 0 timed out"), ("json", "\"failed\":1")]
    {
        let output = kubewhy(&["check", "-o", printer, "-"], input.as_bytes());
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.code() == Some(1) && text.lines().last().unwrap().contains(summary), "{text}");
        assert!(text.contains("Broken") && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{text:?}");
    }
}

#[test]
fn bad_input_exits_2_with_the_place_and_the_right_spelling() {
    for (arguments, input, words) in [
        (&["run", "--wacth", "pods"][..], "", &["--wacth", "--watch"][..]),
        (&["run", "--watch", "statefullsets"], "", &["--watch", "\"statefulsets\""]),
        (&["run", "--config", "-"], "watch: [pods]\nlables: [a]", &["line 2", "\"labels\""]),
        (&["run", "--history-listen", "0.0.0.0:1"], "", &["loopback"]),
        (&["run", "--kubeconfig", "absent"], "", &["no cluster to reach", "absent", "kubewhy demo"]),
        (&["replay", "-"], YAML, &["no watch events", "--output-watch-events"]),
        (&["explain", "--state-dir", "absent"], "", &["no journal in absent"]),
    ] {
        let output = kubewhy(arguments, input.as_bytes());
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && words.iter().all(|word| errors.contains(word)), "{arguments:?}: {errors}");
    }
}

#[test]
fn replay_takes_kubectls_indented_events_without_times_and_shows_noise_with_v() {
    let event = |r#type, time| format!("{:#}\r\n", json!({"type": r#type, "object": widget("w", json!({"seen": time}))}));
    let input = event("ADDED", "2027-01-01T00:00:00Z") + &event("MODIFIED", "2027-01-01T00:00:10Z");
    let records = records(&kubewhy(&["replay", "-v", "-"], input.as_bytes()));
    assert_eq!(records.iter().filter(|record| record.r#type == RecordType::Status).count(), 1);
    let heartbeat = &records.iter().rfind(|record| record.r#type == RecordType::Watch).unwrap().changes[0];
    assert_eq!((heartbeat.path.as_str(), heartbeat.noise.as_str()), ("status.seen", "timestamp"));
}

#[test]
fn replay_takes_a_slow_first_list_for_one_until_it_pauses() {
    let added = |second: u32| {
        let mut object = widget(&format!("w{second}"), conditions("Ready=True"));
        object["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z".into();
        format!("{}\n", json!({"time": format!("2027-01-01T00:00:{second:02}Z"), "type": "ADDED", "object": object}))
    };
    let records = records(&kubewhy(&["replay", "-"], [0, 3, 6, 9, 12, 30].map(added).concat().as_bytes()));
    assert_eq!(records.iter().filter(|record| record.is_transition()).map(|record| &*record.name).collect::<Vec<_>>(), ["w30"]);
}

#[test]
fn replay_says_so_when_its_journal_turns_out_corrupt() {
    use std::process::{Command, Stdio};
    let directory = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubewhy"));
    command.args(["replay", "-", "--state-dir"]).arg(directory.path()).env_clear();
    let mut replay = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _open_input = replay.stdin.take();
    while !directory.path().join("key").exists() {
        assert_eq!(replay.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    // As a reader that meets corruption does.
    std::fs::write(directory.path().join("corrupt"), "").unwrap();
    let output = replay.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(2) && errors.contains("the journal is corrupt"), "{errors}");
}
