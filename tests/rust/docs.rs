//! The reference pages name exactly the flags, keys, metrics and reasons that the code has.

use std::collections::BTreeSet;

use clap::CommandFactory;
use kubewhy::{cli::Cli, config, model::*};

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The cells of each table row under a heading whose first cell is code, without the backticks.
fn rows(page: &str, heading: &str) -> Vec<Vec<String>> {
    let section = page.split_once(&format!("# {heading}\n")).unwrap().1.split("\n## ").next().unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    rows.map(|line| line.trim_matches('|').split('|').map(|cell| cell.trim().replace('`', "")).collect()).collect()
}

fn names(page: &str, heading: &str) -> BTreeSet<String> {
    rows(page, heading).into_iter().map(|row| row[0].clone()).collect()
}

#[test]
fn flags() {
    let mut in_code = BTreeSet::new();
    for command in Cli::command().get_subcommands() {
        in_code.extend(command.get_arguments().filter_map(|flag| Some(format!("{} --{}", command.get_name(), flag.get_long()?))));
    }
    let mut in_docs = BTreeSet::new();
    for row in rows(&page("configuration"), "Flags") {
        let flag = row[0].split([' ', ',']).find(|word| word.starts_with("--")).unwrap();
        in_docs.extend(row[1].split(", ").map(|command| format!("{command} {flag}")));
    }
    assert_eq!(in_docs, in_code);
}

#[test]
fn config_keys_and_the_full_example() {
    let mut in_code = BTreeSet::new();
    for (prefix, template) in [
        ("", "?"),
        ("namespaces.", "namespaces: ?"),
        ("retention.", "retention: ?"),
        ("kinds[].", "kinds: [?]"),
        ("kinds[].verdicts[].", "kinds: [{verdicts: [?]}]"),
    ] {
        let error = config::parse("", &template.replace('?', "{zzz: 1}")).unwrap_err();
        in_code.extend(error.split_once("The keys here are ").unwrap().1.split(", ").map(|key| format!("{prefix}{key}")));
    }
    let page = page("configuration");
    let holders = ["namespaces", "retention", "kinds", "kinds[].verdicts"].map(String::from);
    assert_eq!(names(&page, "Config keys").into_iter().chain(holders).collect::<BTreeSet<_>>(), in_code);

    let example = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    config::parse("example", example).unwrap();
    in_code
        .iter()
        .for_each(|key| assert!(example.contains(&format!("{}:", key.rsplit('.').next().unwrap())), "the example lacks {key}"));
}

#[test]
fn metrics() {
    let page = page("metrics");
    let rows = ["Counters and histograms", "What needs attention", "kubewhy's own health"]
        .into_iter()
        .flat_map(|heading| rows(&page, heading));
    let in_docs: BTreeSet<_> = rows.map(|row| (row[0].clone(), row[1].clone())).collect();
    assert_eq!(in_docs, Metric::ALL.iter().map(|metric| (metric.name().to_owned(), metric.labels().join(", "))).collect());
}

#[test]
fn deletion_reasons() {
    assert_eq!(names(&page("deletions"), "Reasons"), DeletionReason::ALL.iter().map(ToString::to_string).collect());
}
