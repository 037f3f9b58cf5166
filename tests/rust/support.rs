//! A make-believe cluster that feeds the engine directly, and a way to run the binary.

use std::{
    collections::BTreeMap,
    io::Write,
    process::{Command, Output as ProcessOutput, Stdio},
    sync::Arc,
    time::Duration,
};

use kubewhy::{
    config,
    engine::{Engine, Options, Snapshots},
    model::*,
};
use serde_json::{Value, json};

pub const START: Time = Time(1_800_000_000_000_000);

pub struct World {
    pub engine: Engine,
    config: Arc<config::Config>,
    pub now: Time,
    revision: u64,
    pub objects: BTreeMap<String, Value>,
    pub records: Vec<Record>,
    pub spans: Vec<Span>,
    /// The state as a journal would hold it, and where a rewrite of that began.
    pub log: Vec<Vec<u8>>,
    rewrite_start: usize,
    series: BTreeMap<Key, Series>,
}

const OPTIONS: Options =
    Options { key: kubewhy::engine::HashKey([7; 16]), spans: true, verbose: false, state_was_lost: false, will_resume: true };

/// JSON merge patch.
pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        if value.is_null() { drop(target.as_object_mut().unwrap().remove(&key)) } else { merge(&mut target[key], value) }
    }
}

pub fn stream(object: &Value) -> Stream {
    let kind = Kind::new(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    let reported = !matches!(kind.builtin(), Some(Builtin::Event | Builtin::Namespace | Builtin::ControllerRevision));
    Stream { resource: Resource::guess(kind), namespace: Text::default(), reported }
}

impl World {
    pub fn new(config: &str) -> Self {
        let config = Arc::new(config::parse("test", config).unwrap());
        let mut engine = Engine::new(config.clone(), OPTIONS);
        engine.resume(START);
        let (objects, records, spans, log, rewrite_start, series) = Default::default();
        Self { engine, config, now: START, revision: 100, objects, records, spans, log, rewrite_start, series }
    }

    pub fn collect(&mut self) {
        self.engine.take_outputs(|output| match output {
            Output::Record(record) => self.records.push(record.clone()),
            Output::Span(span) => self.spans.push(span.clone()),
        });
        let batch = self.engine.take_batch();
        for (key, series) in batch.series {
            match series {
                Some(series) => self.series.insert(key, series),
                None => self.series.remove(&key),
            };
        }
        if batch.state.begins_rewrite {
            self.rewrite_start = self.log.len();
        }
        self.log.extend(Some(batch.state.bytes).filter(|bytes| !bytes.is_empty()));
        if batch.state.ends_rewrite {
            self.log.drain(..self.rewrite_start);
        }
    }

    /// A new engine that knows only what was stored.
    pub fn restart(&mut self) {
        self.engine = Engine::new(self.config.clone(), OPTIONS);
        self.log.iter().rev().for_each(|changes| self.engine.load(changes).unwrap());
        self.engine.resume(self.now);
        self.series = self.engine.series().collect();
    }

    pub fn pass(&mut self, seconds: f64) -> &mut Self {
        self.now = self.now + Duration::from_secs_f64(seconds);
        self.engine.advance(self.now);
        self.collect();
        self
    }

    pub fn signal(&mut self, like: &Value, observation: Observation) {
        self.engine.observe(&stream(like), observation);
        self.collect();
    }

    pub fn send(&mut self, event: EventType, mut object: Value) -> &mut Self {
        self.pass(0.01);
        if event != EventType::Listed || object["metadata"]["resourceVersion"].is_null() {
            self.revision += 1;
            object["metadata"]["resourceVersion"] = self.revision.to_string().into();
        }
        let text = object.to_string();
        self.signal(&object, Observation::Object(event, RawObject::decode(text.as_bytes()).unwrap()));
        self.objects.insert(object["metadata"]["uid"].as_str().unwrap_or_default().into(), object);
        self
    }

    pub fn add(&mut self, object: Value) -> &mut Self {
        self.send(EventType::Added, object)
    }

    /// A change of the spec bumps the generation.
    pub fn patch(&mut self, uid: &str, patch: Value) -> &mut Self {
        let mut object = self.objects[uid].clone();
        if patch.get("spec").is_some() {
            object["metadata"]["generation"] = (object["metadata"]["generation"].as_i64().unwrap_or(0) + 1).into();
        }
        merge(&mut object, patch);
        self.send(EventType::Modified, object)
    }

    pub fn status(&mut self, uid: &str, status: Value) -> &mut Self {
        let mut object = self.objects[uid].clone();
        object["status"] = status;
        self.send(EventType::Modified, object)
    }

    pub fn begin_deleting(&mut self, uid: &str, grace: u64) -> &mut Self {
        let deadline = format!("{:.0}", (self.now + Duration::from_secs(grace)).timestamp());
        self.patch(uid, json!({"metadata": {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}}))
    }

    pub fn remove(&mut self, uid: &str) -> &mut Self {
        self.send(EventType::Deleted, self.objects[uid].clone())
    }

    /// A whole list of one kind, as after a 410.
    pub fn list(&mut self, like: &Value, items: Vec<Value>) {
        self.signal(like, Observation::ListStarted { reason: GapReason::Expired, absent_at: None });
        for item in items {
            self.send(EventType::Listed, item);
        }
        self.signal(like, Observation::ListFinished { revision: self.revision.to_string().into() });
    }

    pub fn of(&self, r#type: RecordType, uid: &str) -> Vec<&Record> {
        self.records.iter().filter(|record| record.r#type == r#type && &*record.uid == uid).collect()
    }

    pub fn last(&self, r#type: RecordType, uid: &str) -> &Record {
        self.of(r#type, uid).pop().unwrap_or_else(|| panic!("no {type:?} record for {uid} in {:#?}", self.records))
    }

    /// The statuses that the object went through.
    pub fn path(&self, uid: &str) -> Vec<Status> {
        self.of(RecordType::Status, uid)
            .iter()
            .filter(|record| record.is_transition())
            .filter_map(|record| record.status)
            .collect()
    }

    /// The series of a metric, by their label values joined with commas.
    pub fn series(&self, metric: Metric) -> BTreeMap<String, Series> {
        let found = self
            .series
            .iter()
            .filter_map(|(key, series)| Some((Metric::split_key(key).filter(|found| found.0 == metric)?.1, series)));
        found.map(|(labels, series)| (labels.collect::<Vec<_>>().join(","), series.clone())).collect()
    }
}

/// An object in namespace `shop` whose UID is its name.
pub fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop", "uid": name, "generation": 1}});
    merge(&mut object, rest);
    object
}

pub fn widget(name: &str, status: Value) -> Value {
    object("example.com/v1", "Widget", name, json!({"spec": {"size": 1}, "status": status}))
}

pub fn owned_by(mut child: Value, owner: &Value) -> Value {
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"], "controller": true});
    child["metadata"]["ownerReferences"] = json!([reference]);
    child
}

/// A status from a shorthand such as `Ready=False/Reason:message, Stalled=True`.
pub fn conditions(text: &str) -> Value {
    let condition = |text: &str| {
        let (text, message) = text.split_once(':').unwrap_or((text, ""));
        let (name, rest) = text.trim().split_once('=').unwrap();
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        json!({"type": name, "status": status, "reason": reason, "message": message})
    };
    json!({"conditions": text.split(',').map(condition).collect::<Vec<_>>()})
}

pub fn running() -> Value {
    let container = json!({"name": "db", "ready": true, "restartCount": 0, "state": {"running": {}}});
    json!({"phase": "Running", "conditions": conditions("Ready=True, ContainersReady=True")["conditions"], "containerStatuses": [container]})
}

pub fn judge(object: &Value) -> Record {
    let (text, config) = (object.to_string(), Arc::new(config::parse("", "").unwrap()));
    Snapshots::new(config).judge(&RawObject::decode(text.as_bytes()).unwrap(), START).unwrap()
}

pub fn kubewhy(arguments: &[&str], input: &[u8]) -> ProcessOutput {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubewhy"));
    let mut child =
        command.args(arguments).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // A command that refuses its arguments reads nothing.
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    })
}

pub fn records(output: &ProcessOutput) -> Vec<Record> {
    output
        .stdout
        .split(|byte| *byte == b'\n')
        .filter(|line| !line.is_empty())
        .map(|line| serde_json::from_slice(line).unwrap())
        .collect()
}

/// Each span's parent is there, and no id is used twice.
pub fn assert_whole(spans: &[Span]) {
    let mut by_id = Map::default();
    for span in spans {
        assert_eq!(by_id.insert((span.trace, span.id), span), None, "the id is also that of {span:?}");
    }
    for span in spans {
        assert!(span.parent.is_none_or(|parent| by_id.contains_key(&(span.trace, parent))) && span.start <= span.end, "{span:?}");
    }
}
