//! `explain` on the journal of the demo's recording.

use kubewhy::{
    export::history::{Query, search},
    journal::Reader,
    model::*,
};
use tempfile::TempDir;

use crate::support::*;

fn journal() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let recording = concat!(env!("CARGO_MANIFEST_DIR"), "/src/cli/demo.jsonl.gz");
    assert!(kubewhy(&["replay", recording, "--state-dir", directory.path().to_str().unwrap()], b"").status.success());
    directory
}

fn explain(directory: &TempDir, arguments: &[&str]) -> std::process::Output {
    kubewhy(&[&["explain", "--state-dir", directory.path().to_str().unwrap()], arguments].concat(), b"")
}

#[test]
fn the_answer_comes_first() {
    let directory = journal();
    for (object, words) in [
        ("pod/db-2", &["pod/db-2 was deleted at", "ScaleDown, replicas 3 → 2 by kubectl"][..]),
        ("po/db-0", &["NodeDrain", "Its successor is Successful"]),
        ("deploy/web", &["deployment.apps/web has been Failed since", "OOMKilled", "blocked by pod web-"]),
        ("sts/db", &["statefulset.apps/db is Successful", "Its pod/db-2 was deleted"]),
    ] {
        let output = String::from_utf8(explain(&directory, &[object, "-o", "events"]).stdout).unwrap();
        let answer = output.lines().next().unwrap();
        assert!(words.iter().all(|word| answer.contains(word)), "{answer}");
    }
}

#[test]
fn a_pods_story_spans_its_uids_and_holds_its_owners_changes_but_not_its_siblings() {
    let records = records(&explain(&journal(), &["pod/db-2", "-n", "shop"]));
    let deletions =
        records.iter().filter(|record| record.r#type == RecordType::Delete && record.status == Some(Status::Successful));
    assert_eq!(deletions.map(|record| record.reason.as_str()).collect::<Vec<_>>(), ["RollingUpdate", "NodeDrain", "ScaleDown"]);
    assert!(
        records.iter().any(|record| record.name == "db" && record.changes.iter().any(|change| change.path == "spec.replicas"))
    );
    assert!(
        records.iter().all(|record| matches!(record.name.as_str(), "db" | "db-2"))
            && records.is_sorted_by_key(|record| record.timestamp)
    );
}

#[test]
fn with_no_name_it_lists_failures_and_deletions_and_with_a_wrong_one_it_says_what_to_do() {
    let directory = journal();
    let listed = records(&explain(&directory, &[]));
    assert_eq!(listed.iter().filter(|record| record.is_explained_deletion()).count(), 7);
    assert!(listed.iter().any(|record| record.is_failure() && record.name == "web"));
    let output = explain(&directory, &["pod/db-2", "-n", "other"]);
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("pod/db-2 -n shop?"),
        "{output:?}"
    );
}

#[test]
fn pages_add_up_to_the_whole() {
    let directory = journal();
    let reader = Reader::open(directory.path()).unwrap();
    for name in ["db", ""] {
        let mut query = Query { name: name.into(), limit: Some(2000), ..Query::default() };
        let seqs = |query: &Query| {
            search(&reader, query).map(|page| (page.items.iter().map(|item| item.seq).collect::<Vec<_>>(), page.next)).unwrap()
        };
        let (mut whole, mut paged) = (seqs(&query).0, Vec::new());
        (query.limit, query.before) = (Some(3), Some(i64::MAX));
        while query.before.is_some() {
            let (page, next) = seqs(&query);
            paged.extend(page);
            query.before = next;
        }
        [&mut whole, &mut paged].into_iter().for_each(|seqs| seqs.sort_unstable());
        assert!(whole.len() > 6);
        assert_eq!(paged, whole);
    }
}
