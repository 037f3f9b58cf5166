//! Journal entries as OTLP messages. docs/traces.md lists the attributes.

use opentelemetry_proto::tonic::{
    collector::{logs::v1::ExportLogsServiceRequest, trace::v1::ExportTraceServiceRequest},
    common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value},
    logs::v1::{LogRecord, ResourceLogs, ScopeLogs, SeverityNumber},
    resource::v1::Resource,
    trace::v1::{self as otlp, ResourceSpans, ScopeSpans, span::SpanKind, status::StatusCode},
};

use crate::{
    journal::{Entry, Sink},
    model::{Builtin, Identity, Kind, Level, Record, Span, SpanRole, Status, Time},
};

/// The W3C flag for "sampled".
const SAMPLED: u32 = 1;

#[derive(Clone)]
pub enum Request {
    Traces(ExportTraceServiceRequest),
    Logs(ExportLogsServiceRequest),
}

pub fn request(sink: Sink, resource: &[(String, String)], entries: &[Entry]) -> Request {
    let attributes = attributes(resource.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    let resource = Some(Resource { attributes, ..Resource::default() });
    let scope =
        Some(InstrumentationScope { name: "kubewhy".into(), version: env!("CARGO_PKG_VERSION").into(), ..Default::default() });
    if sink == Sink::Traces {
        let spans = entries.iter().filter_map(|entry| serde_json::from_str(&entry.body).ok()).map(span).collect();
        let scope_spans = vec![ScopeSpans { scope, spans, ..Default::default() }];
        Request::Traces(ExportTraceServiceRequest {
            resource_spans: vec![ResourceSpans { resource, scope_spans, ..Default::default() }],
        })
    } else {
        let log_records =
            entries.iter().filter_map(|entry| Some(log(&serde_json::from_str(&entry.body).ok()?, &entry.body))).collect();
        let scope_logs = vec![ScopeLogs { scope, log_records, ..Default::default() }];
        Request::Logs(ExportLogsServiceRequest {
            resource_logs: vec![ResourceLogs { resource, scope_logs, ..Default::default() }],
        })
    }
}

fn text(value: &str) -> Option<AnyValue> {
    Some(AnyValue { value: Some(any_value::Value::StringValue(value.into())) })
}

fn attributes<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<KeyValue> {
    let pairs = pairs.into_iter().filter(|(key, value)| !key.is_empty() && !value.is_empty());
    pairs.map(|(key, value)| KeyValue { key: key.into(), value: text(value), ..KeyValue::default() }).collect()
}

fn object_attributes(
    object: &Identity,
    revision: &str,
    status: Option<Status>,
    reason: &str,
    more: [(&str, &str); 2],
) -> Vec<KeyValue> {
    use Builtin::{CronJob, DaemonSet, Deployment, Job, Node, Pod, ReplicaSet, StatefulSet};
    let has_convention =
        matches!(object.kind.builtin(), Some(Pod | Node | Deployment | ReplicaSet | StatefulSet | DaemonSet | Job | CronJob));
    let [name_key, uid_key] = ["name", "uid"]
        .map(|field| if has_convention { format!("k8s.{}.{field}", object.kind.name.to_lowercase()) } else { String::new() });
    let api_version = object.kind.api_version();
    let common = [
        ("k8s.namespace.name", object.namespace.as_str()),
        ("k8s.object.api_version", &api_version),
        ("k8s.object.kind", &object.kind.name),
        ("k8s.object.name", &object.name),
        ("k8s.object.uid", &object.uid),
        ("k8s.object.resource_version", revision),
        (&name_key, &object.name),
        (&uid_key, &object.uid),
        ("kubewhy.status", status.map_or("", Status::as_str)),
        ("kubewhy.reason", reason),
    ];
    attributes(common.into_iter().chain(more))
}

fn nanos(time: Time) -> u64 {
    time.0.max(0).unsigned_abs().saturating_mul(1000)
}

fn span(span: Span) -> otlp::Span {
    let (object, status) = (&span.object, span.status.map_or("", Status::as_str));
    let (role, name) = match span.role {
        SpanRole::Rollout => ("rollout", format!("rollout {object}")),
        SpanRole::Object => ("object", object.to_string()),
        SpanRole::State => ("state", format!("{status} {}", span.reason)),
        SpanRole::Deletion => ("deletion", format!("delete {}", span.reason)),
        SpanRole::Failure => ("failure", format!("{object} {status}")),
    };
    let is_error = span.status.is_some_and(Status::is_bad) && span.role != SpanRole::State;
    let error = || otlp::Status {
        code: StatusCode::Error.into(),
        message: if span.detail.is_empty() { &span.reason } else { &span.detail }.to_string(),
    };
    let link = |(trace, id): (crate::model::TraceId, crate::model::SpanId)| otlp::span::Link {
        trace_id: trace.0.to_be_bytes().into(),
        span_id: id.0.to_be_bytes().into(),
        ..Default::default()
    };
    otlp::Span {
        trace_id: span.trace.0.to_be_bytes().into(),
        span_id: span.id.0.to_be_bytes().into(),
        parent_span_id: span.parent.map(|parent| parent.0.to_be_bytes().into()).unwrap_or_default(),
        flags: SAMPLED,
        name: name.trim_end().into(),
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: nanos(span.start),
        end_time_unix_nano: nanos(span.end),
        attributes: object_attributes(
            object,
            &span.revision,
            span.status,
            &span.reason,
            [("kubewhy.span", role), ("kubewhy.detail", &span.detail)],
        ),
        links: span.link.map(link).into_iter().collect(),
        status: is_error.then(error),
        ..Default::default()
    }
}

/// The body is the JSON line, so that one query language serves both ways of shipping logs.
fn log(record: &Record, json: &str) -> LogRecord {
    let kind = Kind { group: record.api_group.clone(), version: record.version.clone(), name: record.kind.clone() };
    let object =
        Identity { kind: kind.into(), namespace: record.namespace.clone(), name: record.name.clone(), uid: record.uid.clone() };
    let (severity, severity_text) = match record.level {
        Level::Debug => (SeverityNumber::Debug, "DEBUG"),
        Level::Info => (SeverityNumber::Info, "INFO"),
        Level::Warn => (SeverityNumber::Warn, "WARN"),
    };
    let r#type = format!("{:?}", record.r#type).to_lowercase();
    LogRecord {
        time_unix_nano: nanos(record.timestamp),
        observed_time_unix_nano: nanos(record.timestamp),
        severity_number: severity.into(),
        severity_text: severity_text.into(),
        event_name: format!("kubewhy.{type}"),
        body: text(json),
        attributes: object_attributes(
            &object,
            &record.revision,
            record.status,
            &record.reason,
            [("log.record.uid", &record.id), ("kubewhy.type", &r#type)],
        ),
        trace_id: record.trace_id.map(|trace| trace.0.to_be_bytes().into()).unwrap_or_default(),
        span_id: record.span_id.map(|span| span.0.to_be_bytes().into()).unwrap_or_default(),
        flags: if record.trace_id.is_some() { SAMPLED } else { 0 },
        ..Default::default()
    }
}
