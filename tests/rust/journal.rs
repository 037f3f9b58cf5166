//! The journal against a model of it, and its retention.

use std::{fs, path::Path, time::Duration};

use kubewhy::{journal::*, model::*};
use proptest::prelude::*;

use crate::{properties::seeded, support::START};

const ROOMY: Retention = Retention { age: Duration::MAX, bytes: u64::MAX };

pub fn open(directory: &Path, retention: Retention, cluster: &str) -> anyhow::Result<Journal> {
    let location =
        Location { directory: directory.into(), is_durable: false, cluster: Some(cluster.into()), had_predecessor: false };
    Journal::open(&location, retention, &[Sink::Stdout], START, |_| Ok(())).map(|opened| opened.0)
}

fn record(number: usize, status: Status, timestamp: Time) -> Output {
    let record = Record {
        id: number.to_string().into(),
        previous: Some(Status::Pending),
        status: Some(status),
        timestamp,
        detail: "x".repeat(500).into(),
        ..Record::default()
    };
    Output::Record(record)
}

fn entries(outputs: Vec<Output>) -> Entries {
    let mut entries = Entries::default();
    outputs.iter().for_each(|output| entries.push(output, START));
    entries
}

pub fn commit(journal: &mut Journal, outputs: Vec<Output>, now: Time) {
    journal.commit(&Commit { entries: entries(outputs), now, ..Commit::default() }).unwrap();
}

fn ids_after(directory: &Path, mut position: i64, head: i64) -> Vec<usize> {
    let (reader, mut ids) = (Reader::open(directory).unwrap(), Vec::new());
    while position < head {
        let (entries, reached) = reader.next_for(Sink::Stdout, position, head).unwrap();
        ids.extend(entries.iter().map(|entry| serde_json::from_str::<Record>(&entry.body).unwrap().id.parse::<usize>().unwrap()));
        position = reached;
    }
    ids
}

#[derive(Clone, Debug)]
enum Step {
    Commit {
        records: usize,
        is_rewrite: bool,
    },
    Acknowledge(i64),
    /// The process dies in the middle of a commit, of whose bytes only this share reached the log.
    Crash(f64),
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    records: usize,
    /// Newest first.
    state: Vec<Vec<u8>>,
    position: i64,
    seconds: u64,
}

fn read_back(journal: &Journal, seconds: u64) -> Model {
    let mut state = Vec::new();
    let load = |changes: &[u8]| {
        state.push(changes.to_vec());
        Ok::<_, String>(())
    };
    journal.load_state(load).unwrap();
    let ids = ids_after(&journal.progress.directory, 0, journal.progress.head());
    assert!(ids.iter().copied().eq(0..ids.len()), "{ids:?}");
    Model { records: ids.len(), state, position: journal.progress.cursors[0].position(), seconds }
}

fn apply(journal: &mut Journal, model: &mut Model, records: usize, is_rewrite: bool) {
    let outputs = (model.records..model.records + records).map(|number| record(number, Status::Successful, START)).collect();
    model.records += records;
    let state =
        StateChanges { bytes: model.records.to_le_bytes().repeat(1000), begins_rewrite: is_rewrite, ends_rewrite: is_rewrite };
    model.state.truncate(if is_rewrite { 0 } else { usize::MAX });
    model.state.insert(0, state.bytes.clone());
    (model.position, model.seconds) = (journal.progress.cursors[0].position(), model.seconds + 1);
    let now = START + Duration::from_secs(model.seconds);
    journal
        .commit(&Commit { entries: entries(outputs), batch: Batch { state, series: Vec::new() }, now, checkpoint: None })
        .unwrap();
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn after_a_crash_the_journal_holds_whole_commits_and_no_others(steps in prop::collection::vec(prop_oneof![
        3 => (0..20_usize, prop::bool::weighted(0.2)).prop_map(|(records, is_rewrite)| Step::Commit { records, is_rewrite }),
        1 => (0..30_i64).prop_map(Step::Acknowledge),
        1 => prop_oneof![0.0..1.0, Just(1.0)].prop_map(Step::Crash),
    ], 1..25)) {
        let mut directory = tempfile::tempdir().unwrap();
        let (mut journal, mut model) = (open(directory.path(), ROOMY, "a").unwrap(), Model::default());
        for step in steps {
            match step {
                Step::Commit { records, is_rewrite } => apply(&mut journal, &mut model, records, is_rewrite),
                Step::Acknowledge(count) => {
                    let cursor = &journal.progress.cursors[0];
                    cursor.acknowledge((cursor.position() + count).min(journal.progress.head()), 0, 0);
                }
                Step::Crash(share) => {
                    let log = directory.path().join("journal.db-wal");
                    let (before, mut next) = (fs::read(&log).unwrap().len(), model.clone());
                    apply(&mut journal, &mut next, 9, true);
                    // A copy, since closing the journal would tidy up as a crash does not.
                    let (image, bytes) = (tempfile::tempdir().unwrap(), fs::read(&log).unwrap());
                    for name in ["journal.db", "key"] {
                        fs::copy(directory.path().join(name), image.path().join(name)).unwrap();
                    }
                    fs::write(image.path().join("journal.db-wal"), &bytes[..before + ((bytes.len() - before) as f64 * share) as usize]).unwrap();
                    (journal, directory) = (open(image.path(), ROOMY, "a").unwrap(), image);
                    model = if share == 1.0 { next } else { model };
                    prop_assert!(!journal.has_lost_state);
                    prop_assert_eq!(&read_back(&journal, model.seconds), &model);
                }
            }
        }
        prop_assert_eq!(Model { position: model.position, ..read_back(&journal, model.seconds) }, model);
    }
}

/// Writes 20,000 records, each `one_in`th a failure, to a journal with room for about 1,500.
fn overfill(directory: &Path, one_in: usize, is_delivered: bool) -> (Journal, Vec<usize>) {
    let mut journal = open(directory, Retention { bytes: 1 << 20, ..ROOMY }, "a").unwrap();
    for first in (0..20_000).step_by(100) {
        let status = |number: usize| if number.is_multiple_of(one_in) { Status::Failed } else { Status::Successful };
        commit(&mut journal, (first..first + 100).map(|number| record(number, status(number), START)).collect(), START);
        assert!(journal.progress.condition.borrow().bytes <= 1 << 20);
        if is_delivered {
            journal.progress.cursors[0].acknowledge(journal.progress.head(), 100, 0);
        }
    }
    let ids = ids_after(directory, 0, 20_000);
    (journal, ids)
}

#[test]
fn churn_pushes_out_routine_records_and_no_failure() {
    let directory = tempfile::tempdir().unwrap();
    let (journal, ids) = overfill(directory.path(), 100, true);
    assert!(ids.iter().copied().filter(|id| id % 100 == 0).eq((0..20_000).step_by(100)));
    assert_eq!((ids.last(), journal.progress.cursors[0].values()[3]), (Some(&19_999), 0));
}

#[test]
fn a_journal_full_of_failures_still_passes_routine_records_on() {
    let directory = tempfile::tempdir().unwrap();
    assert_eq!(overfill(directory.path(), 2, true).0.progress.cursors[0].values()[3], 0);
}

#[test]
fn what_a_dead_sink_will_never_get_is_counted() {
    let directory = tempfile::tempdir().unwrap();
    let (journal, ids) = overfill(directory.path(), 100, false);
    assert_eq!(journal.progress.cursors[0].values()[3] as usize + ids.len(), 20_000);
}

#[test]
fn records_go_by_age_whatever_their_sort() {
    let (directory, day) = (tempfile::tempdir().unwrap(), Duration::from_hours(24));
    let mut journal = open(directory.path(), Retention { age: day, ..ROOMY }, "a").unwrap();
    commit(&mut journal, vec![record(0, Status::Failed, START), record(1, Status::Successful, START + day)], START + day);
    journal.progress.cursors[0].acknowledge(2, 2, 0);
    commit(&mut journal, Vec::new(), START + day + day / 2);
    assert_eq!((ids_after(directory.path(), 0, 2), journal.progress.condition.borrow().oldest), (vec![1], Some(START + day)));
}

#[test]
fn a_journal_is_locked_while_in_use_and_set_aside_for_another_cluster() {
    let directory = tempfile::tempdir().unwrap();
    let mut journal = open(directory.path(), ROOMY, "a").unwrap();
    commit(&mut journal, vec![record(0, Status::Failed, START)], START);
    assert!(open(directory.path(), ROOMY, "a").err().unwrap().to_string().contains("in use"));
    drop(journal);
    let journal = open(directory.path(), ROOMY, "b").unwrap();
    assert!(journal.has_lost_state && journal.progress.head() == 0);
    let aside = fs::read_dir(directory.path()).unwrap().map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).unwrap();
    assert_eq!(ids_after(&aside, 0, 1), [0]);
}

#[test]
fn an_oversized_record_is_cut_and_marked() {
    let directory = tempfile::tempdir().unwrap();
    let mut journal = open(directory.path(), ROOMY, "a").unwrap();
    let change = Change { path: "status.a".into(), to: Some("x".repeat(30_000).into()), ..Change::default() };
    commit(&mut journal, vec![Output::Record(Record { changes: vec![change; 100], ..Record::default() })], START);
    let body = &Reader::open(directory.path()).unwrap().next_for(Sink::Stdout, 0, 1).unwrap().0[0].body;
    assert!(body.len() < 10_000 && body.matches("status.a").count() == 100 && body.contains(TRUNCATED));
}

#[test]
fn a_dead_collector_costs_standard_output_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let location = Location { directory: directory.path().into(), is_durable: false, cluster: None, had_predecessor: false };
    let retention = Retention { bytes: 1 << 20, age: Duration::ZERO };
    let mut journal = Journal::open(&location, retention, &[Sink::Stdout, Sink::Logs], START, |_| Ok(())).unwrap().0;
    for first in (0..5000).step_by(100) {
        commit(&mut journal, (first..first + 100).map(|number| record(number, Status::Successful, Time(0))).collect(), START);
        assert_eq!(ids_after(directory.path(), first as i64, first as i64 + 100).len(), 100);
        journal.progress.cursors[0].acknowledge(journal.progress.head(), 100, 0);
    }
    assert!(journal.progress.cursors[1].values()[3] > 0);
}

#[test]
fn a_journal_that_was_emptied_owes_a_gap_until_one_is_committed() {
    let directory = tempfile::tempdir().unwrap();
    let owes_gap = || open(directory.path(), ROOMY, "a").unwrap().has_lost_state;
    assert!(!owes_gap());
    fs::write(directory.path().join("journal.db"), "").unwrap();
    assert!(owes_gap() && owes_gap());
    let gap = Record { r#type: RecordType::Gap, reason: "StateLost".into(), ..Record::default() };
    commit(&mut open(directory.path(), ROOMY, "a").unwrap(), vec![Output::Record(gap)], START);
    assert!(!owes_gap());
}

#[test]
fn a_name_finds_its_records_in_full_buckets_and_in_the_last_and_none_that_are_gone() {
    let directory = tempfile::tempdir().unwrap();
    let mut journal = open(directory.path(), Retention { bytes: 2 << 20, ..ROOMY }, "a").unwrap();
    for first in (0..30_000).step_by(500) {
        let named = |number: usize| Record {
            id: number.to_string().into(),
            name: (number % 100).to_string().into(),
            ..Record::default()
        };
        commit(&mut journal, (first..first + 500).map(|number| Output::Record(named(number))).collect(), START);
        journal.progress.cursors[0].acknowledge(journal.progress.head(), 500, 0);
    }
    let (key, mut found) = (NameKey::new("", "7"), Vec::new());
    let visit = |entry: Entry| *found.push_mut(entry.seq as usize - 1) > 0;
    let lookup = Lookup { keys: (key, key), is_by_object: false, least_tier: Tier::Routine };
    Reader::open(directory.path()).unwrap().look_up(lookup, i64::MAX, visit).unwrap();
    let kept = ids_after(directory.path(), 0, 30_000);
    assert!((9000..29_000).contains(&kept.len()));
    assert_eq!(found, kept.into_iter().rev().filter(|id| id % 100 == 7).collect::<Vec<_>>());
}
