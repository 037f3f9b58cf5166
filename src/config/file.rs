//! The YAML config file, described in docs/configuration.md.

use std::{str::FromStr, time::Duration};

use compact_str::format_compact;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::{Config, KindRules, KindSpec, Override, Rules, Selector, parse_duration, parse_namespace, units::parse_size};
use crate::model::{Builtin, PathPattern, Resource, Status, Text, nearest};

pub const SHIPPED: &str = "<shipped rules>";

/// A scalar that is checked after parsing, and still knows its line.
type Value = Spanned<String>;
/// A key with nothing after it is an empty list.
type List = Option<Vec<Value>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct File {
    cluster: Option<Text>,
    watch: List,
    namespaces: Option<Namespaces>,
    labels: Option<Vec<Text>>,
    without_evidence: List,
    timeout: Option<Value>,
    fail_after: Option<Value>,
    retention: Option<Retention>,
    kinds: Option<Vec<KindEntry>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Namespaces {
    include: List,
    exclude: List,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Retention {
    age: Option<Value>,
    size: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct KindEntry {
    kind: Value,
    label_selector: Option<Value>,
    field_selector: Option<Value>,
    timeout: Option<Value>,
    fail_after: Option<Value>,
    ignore: List,
    hide: List,
    show: List,
    expect: List,
    verdicts: Option<Vec<VerdictEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VerdictEntry {
    when: Value,
    status: Value,
    reason: Option<Text>,
    detail: Option<Value>,
    r#final: Option<bool>,
}

/// Reads the config in `text`; `name` is the file's, for error messages. An empty text gives the defaults.
pub fn parse(name: &str, text: &str) -> Result<Config, String> {
    let mut config = Checker { name }.config(text)?;
    config.kinds.extend(Checker { name: SHIPPED }.config(include_str!("shipped.yaml"))?.kinds);
    Ok(config)
}

struct Checker<'a> {
    name: &'a str,
}

impl Checker<'_> {
    fn config(&self, text: &str) -> Result<Config, String> {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let documents =
            serde_saphyr::from_multiple_with_options::<Option<File>>(text, options).map_err(|error| self.explain(&error))?;
        let mut documents = documents.into_iter().flatten();
        let file = documents.next().unwrap_or_default();
        if documents.next().is_some() {
            return Err(format!("{}: it holds several YAML documents; merge them into one", self.name));
        }
        let (namespaces, retention) = (file.namespaces.unwrap_or_default(), file.retention.unwrap_or_default());
        let mut kinds = file.kinds.iter().flatten().map(|entry| self.kind_rules(entry)).collect::<Result<Vec<_>, _>>()?;
        let timeout = self.optional(&file.timeout, parse_duration)?;
        let fail_after = self.optional(&file.fail_after, parse_duration)?;
        kinds.push(KindRules { kind: None, rules: Rules { timeout, fail_after, ..Rules::default() } });
        Ok(Config {
            cluster: file.cluster.unwrap_or_default(),
            watch: file.watch.iter().flatten().map(|value| self.kind(value)).collect::<Result<_, _>>()?,
            include_namespaces: self.list(&namespaces.include, parse_namespace)?,
            exclude_namespaces: self.list(&namespaces.exclude, parse_namespace)?,
            labels: file.labels.unwrap_or_default(),
            selector: Selector::default(),
            without_evidence: self.list(&file.without_evidence, evidence_kind)?,
            kinds,
            retention_age: self.optional(&retention.age, parse_duration)?.unwrap_or(Duration::from_hours(14 * 24)),
            retention_bytes: self.optional(&retention.size, parse_size)?.unwrap_or(1 << 30),
        })
    }

    fn kind_rules(&self, entry: &KindEntry) -> Result<KindRules, String> {
        let rules = Rules {
            labels: self.optional(&entry.label_selector, str::parse)?.unwrap_or_default(),
            fields: self.optional(&entry.field_selector, field_selector)?.unwrap_or_default(),
            timeout: self.optional(&entry.timeout, parse_duration)?,
            fail_after: self.optional(&entry.fail_after, parse_duration)?,
            ignore: self.list(&entry.ignore, str::parse)?,
            hide: self.list(&entry.hide, str::parse)?,
            show: self.list(&entry.show, shown_path)?,
            expect: self.list(&entry.expect, expected_path)?,
            verdicts: entry.verdicts.iter().flatten().map(|verdict| self.verdict(verdict)).collect::<Result<_, _>>()?,
        };
        Ok(KindRules { kind: Some(self.kind(&entry.kind)?), rules })
    }

    fn verdict(&self, entry: &VerdictEntry) -> Result<Override, String> {
        Ok(Override {
            when: self.check(&entry.when, str::parse)?,
            status: self.check(&entry.status, status)?,
            reason: entry.reason.clone(),
            detail: self.optional(&entry.detail, str::parse)?,
            is_final: entry.r#final.unwrap_or(true),
        })
    }

    fn kind(&self, value: &Value) -> Result<KindSpec, String> {
        let mut kind = self.check(value, KindSpec::from_str)?;
        kind.place = self.place(value);
        Ok(kind)
    }

    fn place(&self, value: &Value) -> Text {
        format_compact!("{} line {}", self.name, value.referenced.line())
    }

    fn check<T>(&self, value: &Value, parse: fn(&str) -> Result<T, String>) -> Result<T, String> {
        parse(&value.value).map_err(|error| format!("{}: {error}", self.place(value)))
    }

    fn optional<T>(&self, value: &Option<Value>, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
        value.as_ref().map(|value| self.check(value, parse)).transpose()
    }

    fn list<T>(&self, values: &List, parse: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
        values.iter().flatten().map(|value| self.check(value, parse)).collect()
    }

    fn explain(&self, error: &serde_saphyr::Error) -> String {
        match error {
            serde_saphyr::Error::SerdeUnknownField { field, expected, location } => {
                let right = nearest(field, expected).map(|(right, _)| *right).unwrap_or_default();
                let (name, line, keys) = (self.name, location.line(), expected.join(", "));
                format!("{name} line {line}: unknown key {field:?}. Did you mean {right:?}? The keys here are {keys}")
            }
            other => format!("{}: {other}", self.name),
        }
    }
}

fn status(text: &str) -> Result<Status, String> {
    let statuses = Status::ALL.iter().copied().filter(|status| *status <= Status::Failed);
    statuses.clone().find(|status| status.as_str().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
        let right = nearest(text, statuses.map(Status::as_str)).unwrap_or_default().0;
        format!("{text:?} is not Pending, Successful, Skipped, Failed or Timeout. Did you mean {right:?}?")
    })
}

fn evidence_kind(text: &str) -> Result<Builtin, String> {
    let spec: KindSpec = text.parse()?;
    let builtin =
        Resource::builtins().find(|resource| spec.is_named() && spec.matches(resource)).and_then(|found| found.kind.builtin());
    builtin
        .filter(|builtin| matches!(builtin, Builtin::Node | Builtin::Namespace | Builtin::Event | Builtin::ControllerRevision))
        .ok_or_else(|| format!("{text:?} is not one of nodes, namespaces, events and controllerrevisions"))
}

fn field_selector(text: &str) -> Result<Selector, String> {
    let selector: Selector = text.parse()?;
    let is_field = |key: &str| key == "type" || key.contains('.');
    if selector.keys().all(is_field) {
        Ok(selector)
    } else {
        Err(format!("{text:?} does not select by fields, as spec.nodeName=a does"))
    }
}

fn shown_path(text: &str) -> Result<PathPattern, String> {
    let pattern: PathPattern = text.parse()?;
    if pattern.picks_an_item() { Err(format!("{text:?}: show applies to all items of a list; write [*]")) } else { Ok(pattern) }
}

fn expected_path(text: &str) -> Result<PathPattern, String> {
    let pattern: PathPattern = text.parse()?;
    if pattern.0.starts_with(&["status"]) { Ok(pattern) } else { Err(format!("{text:?} must start with \"status.\"")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        parse("k.yaml", text).unwrap_err()
    }

    #[test]
    fn a_wrong_key_names_its_line_and_the_right_spelling() {
        let message = error("cluster: a\nkinds:\n  - kind: pods\n    failafter: 1m\n");
        assert!(message.starts_with("k.yaml line 4: unknown key \"failafter\". Did you mean \"failAfter\"?"), "{message}");
    }

    #[test]
    fn a_wrong_value_names_its_line() {
        let rule = |body: &str| format!("kinds:\n  - kind: pods\n    verdicts:\n      - {body}\n");
        assert!(error("\ntimeout: soon").starts_with("k.yaml line 2: \"soon\" is not a duration"));
        assert!(error(&rule("{when: 'status.phase ==', status: Failed}")).starts_with("k.yaml line 4: this is not valid CEL"));
        assert!(error(&rule("{when: 'staus.phase == 1', status: Failed}")).contains("line 4: CEL knows no \"staus\""));
        assert!(error(&rule("{when: 'true', status: Faild}")).contains("Did you mean \"Failed\"?"));
    }

    #[test]
    fn empty_documents_and_keys_are_the_defaults() {
        for text in ["", "# nothing\n", "---\n", "---\nwatch:\nkinds:\n---\n"] {
            assert_eq!(parse("k.yaml", text).unwrap().retention_bytes, 1 << 30, "{text:?}");
        }
    }

    #[test]
    fn a_kinds_setting_beats_the_general_one() {
        let config = parse("k.yaml", "timeout: 1m\r\nkinds:\r\n- {kind: Pods, timeout: 5s}\r\n").unwrap();
        let timeouts: Vec<_> = Resource::builtins().take(2).map(|resource| config.rules(&resource).timeout().as_secs()).collect();
        assert_eq!(timeouts, [5, 60]);
    }
}
