//! Journals that earlier builds wrote. Each holds the first `STORED_EVENTS` of the recording of a rolling update, and was
//! copied while `replay` still waited for more, so that a deletion and a rollout are open in it.

use std::{fs, io::Read};

use flate2::read::GzDecoder;
use kubewhy::model::*;

use crate::support::*;

const STORED_EVENTS: usize = 60;

fn unzip(path: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(fs::File::open(format!("{}/tests/{path}.gz", env!("CARGO_MANIFEST_DIR"))).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

#[test]
fn a_journal_of_format_1_goes_on_as_if_never_stopped() {
    let (directory, recording) = (tempfile::tempdir().unwrap(), unzip("recordings/rolling-update.jsonl"));
    for name in ["journal.db", "key"] {
        fs::write(directory.path().join(name), unzip(&format!("journals/1/{name}"))).unwrap();
    }
    let rest: Vec<u8> = recording.split_inclusive(|byte| *byte == b'\n').skip(STORED_EVENTS).flatten().copied().collect();
    let state = ["--state-dir", directory.path().to_str().unwrap()];
    assert!(kubewhy(&[&["replay", "-"], &state[..]].concat(), &rest).stderr.is_empty());

    let essence = |records: Vec<Record>| {
        let told =
            records.into_iter().filter(|record| record.namespace.starts_with("shop") && record.r#type != RecordType::Summary);
        told.map(|record| (record.id, record.status, record.reason, record.trace_id.map(|id| id.0), record.changes.len()))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let resumed = essence(records(&kubewhy(&[&["explain", "sts/db", "--limit", "2000"], &state[..]].concat(), b"")));
    assert_eq!(resumed, essence(records(&kubewhy(&["replay", "-"], &recording))));
    assert_eq!(resumed.iter().filter(|record| record.2 == "RollingUpdate" && record.1 == Some(Status::Successful)).count(), 3);
}
