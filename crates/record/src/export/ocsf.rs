//! The projection onto OCSF (AEP-0005 §4).

use serde_json::{Map, Value, json};
use tapline_core::aep::{Capture, Event, Severity};

use super::surviving_data;
use crate::values::{authority, time};

const VERSION: &str = "1.8.0";

const AUTHENTICATION: u32 = 3002;
const PROCESS_ACTIVITY: u32 = 1007;
const DETECTION_FINDING: u32 = 2004;

const BLOCKED: u8 = 2;
const NO_ACTION: u8 = 16;

pub(super) fn line(event: &Event, ceiling: Capture) -> Option<String> {
    let (class, activity, status, disposition) = match event.kind() {
        "session.started" => (AUTHENTICATION, 1, Some(1), None),
        "session.ended" => (AUTHENTICATION, 2, Some(1), None),
        "tool.requested" => (PROCESS_ACTIVITY, 1, None, None),
        "tool.completed" => (PROCESS_ACTIVITY, 2, Some(1), None),
        "tool.failed" => (PROCESS_ACTIVITY, 2, Some(2), None),
        "tool.denied" => (PROCESS_ACTIVITY, 1, Some(2), Some(BLOCKED)),
        "attention.requested" => (DETECTION_FINDING, 1, Some(1), None),
        "attention.answered" => (DETECTION_FINDING, 2, Some(2), None),
        "attention.resolved" => (DETECTION_FINDING, 3, Some(4), None),
        "attention.timeout" => (DETECTION_FINDING, 3, None, Some(NO_ACTION)),
        _ => return None,
    };
    let data = Value::from(surviving_data(event, ceiling));
    let is_dismissed = event.kind() == "attention.resolved" && data["resolution"] == "dismissed";
    let disposition = disposition.or(is_dismissed.then_some(NO_ACTION));
    let envelope = serde_json::from_str::<Envelope>(event.json()).ok()?.attributes;

    let mut record = json!({
        "class_uid": class,
        "category_uid": class / 1000,
        "activity_id": activity,
        "type_uid": class * 100 + activity,
        "time": time(event).as_millisecond(),
        "severity_id": severity(event.severity()),
        "message": event.kind(),
        "metadata": {
            "version": VERSION,
            "uid": event.id(),
            "original_time": event.time(),
            "product": { "name": event.agent() },
        },
        "unmapped": { "aep": envelope },
    });
    put(&mut record, "status_id", status);
    put(&mut record, "disposition_id", disposition);
    put(&mut record["metadata"], "profiles", disposition.map(|_| ["security_control"]));
    put(&mut record["metadata"], "correlation_uid", event.cause());
    match class {
        AUTHENTICATION => {
            record["user"] = json!({ "name": event.agent() });
            record["session"] = json!({ "uid": event.session() });
        }
        PROCESS_ACTIVITY => {
            record["actor"] = json!({ "app_name": event.agent() });
            record["device"] = match authority(event.source()) {
                Some(host) => json!({ "type_id": 0, "hostname": host }),
                None => json!({ "type_id": 0, "name": event.source() }),
            };
            record["process"] = json!({});
            put(&mut record["process"], "name", event.subject());
            put(&mut record["process"], "uid", data["tool"]["call_id"].as_str());
        }
        _ => {
            let request = event.subject().filter(|_| event.kind() != "attention.requested");
            let request = request.unwrap_or(event.id());
            record["finding_info"] = json!({ "uid": request, "title": event.kind() });
        }
    }
    put(&mut record["unmapped"], "data", Some(data).filter(|data| *data != json!({})));
    Some(record.to_string())
}

/// The payload is passed over unread, so that no depth of it can cost the record.
#[derive(serde::Deserialize)]
struct Envelope {
    #[serde(default, rename = "data")]
    _data: serde::de::IgnoredAny,
    #[serde(flatten)]
    attributes: Map<String, Value>,
}

fn severity(severity: Severity) -> u8 {
    match severity {
        Severity::Notice => 2,
        Severity::Warning => 3,
        Severity::Error => 4,
        Severity::Critical => 5,
        _ => 1,
    }
}

fn put(object: &mut Value, name: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        object[name] = value.into();
    }
}
