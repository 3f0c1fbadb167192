//! Events as OTLP log records (AEP-0005 §3), gathered into one request.

use std::collections::BTreeMap;

use serde_json::Value;
use tapline_common::names::unhex;
use tapline_core::aep::{Attribute, Capture, Event, Severity};

use super::messages::{
    AnyValue, ArrayValue, ExportLogsServiceRequest, InstrumentationScope, KeyValue, KeyValueList,
    LogRecord, Resource, ResourceLogs, ScopeLogs, Typed,
};
use crate::export::surviving_data;
use crate::values::time;

pub(super) const BATCH_EVENTS: usize = 512;
/// Of the events' own JSON.
pub(super) const BATCH_BYTES: usize = 512 << 10;
/// A level takes three messages, and Protobuf's parsers stop at 100. What is deeper becomes JSON text.
const DEEPEST: usize = 24;
pub(super) const SERVICE_NAME: &str = "service.name";

const ATTRIBUTES: [(&str, &str); 10] = [
    ("agent", "aep.agent_id"),
    ("id", "aep.event_id"),
    ("source", "aep.source"),
    ("session", "aep.session_id"),
    ("run", "aep.run_id"),
    ("step", "aep.step"),
    ("seq", "aep.sequence"),
    ("epoch", "aep.epoch"),
    ("cause", "aep.causation_id"),
    ("subject", "aep.subject"),
];

#[derive(Default)]
pub(super) struct Batch {
    pub(super) events: Vec<Event>,
    pub(super) bytes: usize,
}

impl Batch {
    /// An empty batch has room for anything.
    pub(super) fn has_room(&self, event: &Event, events: usize, bytes: usize) -> bool {
        self.events.is_empty()
            || (self.events.len() < events && self.bytes + event.json().len() <= bytes)
    }

    pub(super) fn add(&mut self, event: Event) {
        self.bytes += event.json().len();
        self.events.push(event);
    }

    /// Each agent is a service of its name, unless `resource` names the service.
    pub(super) fn into_request(
        self,
        ceiling: Capture,
        resource: &BTreeMap<String, String>,
    ) -> ExportLogsServiceRequest {
        let mut by_agent = BTreeMap::<_, Vec<_>>::new();
        for event in &self.events {
            by_agent.entry(event.agent().to_owned()).or_default().push(record(event, ceiling));
        }
        let logs = by_agent.into_iter().map(|(agent, log_records)| {
            let mut attributes = resource.clone();
            attributes.entry(SERVICE_NAME.to_owned()).or_insert(agent);
            let attributes = attributes.into_iter().map(|(key, text)| pair(key, text.into(), 0));
            let (name, version) = ("tapline".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
            let scope = InstrumentationScope { name, version };
            ResourceLogs {
                resource: Resource { attributes: attributes.collect() },
                scope_logs: vec![ScopeLogs { scope, log_records }],
            }
        });
        ExportLogsServiceRequest { resource_logs: logs.collect() }
    }
}

fn record(event: &Event, ceiling: Capture) -> LogRecord {
    let envelope = ATTRIBUTES.into_iter().filter_map(|(name, key)| {
        let value = match event.attribute(name)? {
            Attribute::Integer(number) => number.into(),
            _ => event.text(name)?.into(),
        };
        Some(pair(key.to_owned(), value, 0))
    });
    let data = surviving_data(event, ceiling).into_iter().map(|(key, value)| pair(key, value, 1));
    let (hoisted, body): (Vec<_>, Vec<_>) = data.partition(|pair| pair.key.starts_with("gen_ai."));
    let capture = pair("aep.capture".to_owned(), event.capture().as_str().into(), 0);
    let (severity_text, severity_number) = match event.severity() {
        Severity::Debug => ("DEBUG", 5),
        Severity::Notice => ("INFO2", 10),
        Severity::Warning => ("WARN", 13),
        Severity::Error => ("ERROR", 17),
        Severity::Critical => ("FATAL", 21),
        _ => ("INFO", 9),
    };
    let trace = |part| event.text("traceparent")?.split('-').nth(part);
    // 0 says that the time is unknown.
    let time_unix_nano = time(event).as_nanosecond().try_into().unwrap_or(0);
    let body = Some(body).filter(|members| !members.is_empty());
    LogRecord {
        time_unix_nano,
        observed_time_unix_nano: time_unix_nano,
        event_name: format!("dev.aep.{}", event.kind()),
        severity_number,
        severity_text: severity_text.to_owned(),
        attributes: envelope.chain([capture]).chain(hoisted).collect(),
        body: body.map(|values| AnyValue { value: Some(Typed::Map(KeyValueList { values })) }),
        trace_id: trace(1).and_then(unhex::<16>).map(Vec::from).unwrap_or_default(),
        span_id: trace(2).and_then(unhex::<8>).map(Vec::from).unwrap_or_default(),
        flags: trace(3).and_then(unhex).map(|[flags]| flags.into()),
    }
}

fn pair(key: String, value: Value, depth: usize) -> KeyValue {
    KeyValue { key, value: any(value, depth) }
}

fn any(value: Value, depth: usize) -> AnyValue {
    let value = match value {
        Value::Null => None,
        Value::Bool(flag) => Some(Typed::Boolean(flag)),
        Value::Number(number) => {
            number.as_i64().map(Typed::Integer).or(number.as_f64().map(Typed::Double))
        }
        Value::String(text) => Some(Typed::Text(text)),
        nested if depth >= DEEPEST => Some(Typed::Text(nested.to_string())),
        Value::Array(items) => {
            let values = items.into_iter().map(|item| any(item, depth + 1)).collect();
            Some(Typed::Array(ArrayValue { values }))
        }
        Value::Object(members) => {
            let values = members.into_iter().map(|(key, it)| pair(key, it, depth + 1)).collect();
            Some(Typed::Map(KeyValueList { values }))
        }
    };
    AnyValue { value }
}
