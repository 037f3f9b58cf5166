//! Reads objects from files as people save them: YAML, JSON, JSON Lines, and Lists of any of these.

use std::{fs::File, io::Read, path::Path};

use anyhow::Context;
use serde_json::value::RawValue;

use super::MAX_OBJECT_BYTES;
use crate::model::{JsonReader, Kind, RawObject, Resource};

/// Opens a file, a gzipped one by its name, or standard input for `-`, as UTF-8 whatever byte order mark it has.
pub fn open(path: &Path) -> anyhow::Result<impl Read + Send + use<>> {
    let file = || File::open(path).with_context(|| format!("cannot open {}", path.display()));
    let input: Box<dyn Read + Send> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        Some(name) if name.ends_with(".gz") => Box::new(flate2::read::MultiGzDecoder::new(file()?)),
        _ => Box::new(file()?),
    };
    Ok(encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(input))
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    std::io::read_to_string(open(path)?).with_context(|| format!("cannot read {}", path.display()))
}

/// A built-in kind as the API spells it, also if it was typed in another case or with no apiVersion.
pub fn tidy(kind: Kind) -> Kind {
    let is_meant = |builtin: &Kind| {
        builtin.name.eq_ignore_ascii_case(&kind.name)
            && (kind.version.is_empty() || builtin.group.eq_ignore_ascii_case(&kind.group))
    };
    match kind.builtin().map_or_else(|| Resource::builtins().map(|resource| resource.kind).find(is_meant), |_| None) {
        Some(builtin) if kind.version.is_empty() => builtin,
        Some(builtin) => Kind { version: kind.version, ..builtin },
        None => kind,
    }
}

/// Calls `visit` with each object in order, and returns what could not be read, each with its line.
pub fn each_object(text: &str, mut visit: impl FnMut(RawObject) -> Result<(), String>) -> Vec<String> {
    let mut errors = Vec::new();
    let mut first_line = 1;
    for document in yaml_documents(text) {
        let mut report = |line: usize, message: String| errors.push(format!("line {}: {message}", first_line + line - 1));
        let start = document.trim_start().trim_start_matches(['[', '{', ' ', '\t', '\r', '\n']);
        if document.trim_start().starts_with(['{', '[']) && start.starts_with(['"', '}', ']']) {
            json_documents(document, &mut visit, &mut report);
        } else {
            let content_line = document
                .lines()
                .position(|line| !matches!(line.trim_start().bytes().next(), None | Some(b'#')) && line.trim_end() != "---");
            match yaml_to_json(document) {
                Ok(json) => objects(&json, &Kind::default(), &mut visit, &mut |message| {
                    report(content_line.unwrap_or_default() + 1, message)
                }),
                Err((line, message)) => report(line, message),
            }
        }
        first_line += document.matches('\n').count();
    }
    errors
}

/// Parsed one by one, a broken document does not take the rest with it. YAML allows the marker in no other place.
fn yaml_documents(text: &str) -> impl Iterator<Item = &str> {
    let is_marker =
        |at: &usize| text[..*at].ends_with(['\n', '\r']) && text.as_bytes().get(at + 3).is_none_or(u8::is_ascii_whitespace);
    let starts = text.match_indices("---").map(|(at, _)| at).filter(is_marker);
    starts.chain([text.len()]).scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

fn yaml_to_json(document: &str) -> Result<String, (usize, String)> {
    // Memory is bounded by the text itself; aliases, which could multiply it, keep their own limits.
    let budget = serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX, max_total_scalar_bytes: usize::MAX, max_depth: 128 };
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    serde_saphyr::from_str_with_options::<Option<serde_json::Value>>(document, options)
        .map(|value| value.unwrap_or_default().to_string())
        .map_err(|error| {
            let message = error.to_string();
            (
                error.location().map_or(1, |location| location.line().max(1) as usize),
                message.split(" at line ").next().unwrap_or_default().to_owned(),
            )
        })
}

fn json_documents(text: &str, visit: &mut impl FnMut(RawObject) -> Result<(), String>, report: &mut impl FnMut(usize, String)) {
    let (mut rest, mut line) = (text, 1);
    let mut skip = |rest: &mut &str, length: usize| {
        let (skipped, after) = rest.split_at(length);
        (*rest, line) = (after, line + skipped.matches('\n').count());
        line
    };
    loop {
        let blank = rest.len() - rest.trim_start().len();
        let start = skip(&mut rest, blank);
        let length = match serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next() {
            None => return,
            Some(Ok(value)) => {
                objects(value.get(), &Kind::default(), visit, &mut |message| report(start, message));
                value.get().len()
            }
            Some(Err(error)) => {
                let length = rest.find("\n{").unwrap_or(rest.len());
                let lines_in = (error.line().max(1) - 1).min(rest[..length].matches('\n').count());
                report(start + lines_in, error.to_string().split(" at line ").next().unwrap_or_default().to_owned());
                length
            }
        };
        skip(&mut rest, length);
    }
}

/// `implied` is the kind of a typed List's items, which the API server leaves out of them.
fn objects(json: &str, implied: &Kind, visit: &mut impl FnMut(RawObject) -> Result<(), String>, report: &mut dyn FnMut(String)) {
    let (items, kind) = match json.as_bytes().first() {
        _ if json == "null" => return,
        Some(b'[') => (json, Kind::default()),
        _ => match RawObject::decode(json.as_bytes()).map(|object| *object) {
            Ok(list)
                if list.field("items").is_some()
                    && (list.kind.is_empty() || list.kind.to_lowercase().ends_with("list"))
                    && list.metadata.name.is_empty() =>
            {
                (
                    list.field("items").map_or("", |items| items.0),
                    Kind::new(&list.api_version, list.kind.strip_suffix("List").unwrap_or_default()),
                )
            }
            object => {
                return object.and_then(|object| checked(object, implied, json.len())).and_then(visit).unwrap_or_else(report);
            }
        },
    };
    match JsonReader::over(items.as_bytes(), |reader| reader.list(JsonReader::value)) {
        Ok(items) => items.iter().enumerate().for_each(|(index, item)| {
            let result = RawObject::decode(item.0.as_bytes())
                .and_then(|object| checked(*object, &kind, item.0.len()))
                .and_then(&mut *visit);
            result.unwrap_or_else(|message| report(format!("item {}: {message}", index + 1)));
        }),
        Err(_) => report("its items are not a list".into()),
    }
}

fn checked<'a>(mut object: RawObject<'a>, implied: &Kind, size: usize) -> Result<RawObject<'a>, String> {
    if size > MAX_OBJECT_BYTES {
        return Err(format!("the object is over {} MiB", MAX_OBJECT_BYTES >> 20));
    }
    for (key, _) in &object.fields {
        if let Some(right) = ["apiVersion", "kind", "metadata", "spec", "status"]
            .iter()
            .find(|right| key.eq_ignore_ascii_case(right) && key != *right)
        {
            return Err(format!("the key {key:?} must be spelled {right:?}"));
        }
    }
    let kind = tidy(if object.kind.is_empty() && !implied.name.is_empty() { implied.clone() } else { object.kind() });
    if kind.name.is_empty() && object.status.is_none() {
        return Err("this is no Kubernetes object: it has no kind".into());
    }
    (object.api_version, object.kind) = (kind.api_version(), kind.name);
    Ok(object)
}
