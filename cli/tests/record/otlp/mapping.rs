//! Events as log records.

use serde_json::{Value, json};

use super::rig::records;
use crate::export::{golden, shared};
use crate::journal::Folder;

fn exported(folder: &Folder) -> Vec<Value> {
    folder.objects("export --format otlp").iter().flat_map(records).collect()
}

#[test]
#[ignore = "needs the AEP corpora in $TAPLINE_SHARED"]
fn the_otlp_fixtures_pass() {
    let (folder, events) = golden();
    let records = exported(&folder);
    assert_eq!(records.len(), events.len());
    let pins: Value = shared("otlp/otlp-expected.json").parse().unwrap();
    assert_eq!(pins.as_object().unwrap().len(), 4);
    for (index, pin) in pins.as_object().unwrap() {
        let id = &events[index.parse::<usize>().unwrap()]["id"];
        let record = records.iter().find(|it| it["attributes"]["aep.event_id"] == *id).unwrap();
        let mut as_pinned = json!({
            "time_unix_nano": record["timeUnixNano"].as_str().unwrap().parse::<u64>().unwrap(),
            "event_name": record["eventName"],
            "severity_text": record["severityText"],
            "severity_number": record["severityNumber"],
            "resource": record["resource"],
            "attributes": record["attributes"],
            "trace_id": record["traceId"],
            "span_id": record["spanId"],
            "flags": record["flags"],
            "body": record["body"],
        });
        as_pinned.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(as_pinned, *pin);
    }
}

#[test]
fn every_severity_and_kind_of_value_has_its_form() {
    let folder = Folder::new();
    let mut log = folder.log("test", "s");
    let body = json!({ "list": [1, -2.5, null, true, "é", {}, []], "zero": 0 });
    let mut data = body.clone();
    data["gen_ai.usage.input_tokens"] = 7.into();
    for severity in ["debug", "info", "notice", "warning", "error", "critical"] {
        log.event("x.acme.thing.done", json!({ "severity": severity, "data": data }));
    }
    log.event(
        "x.acme.thing.done",
        json!({ "time": "1969-01-01T00:00:00Z", "capture": "none", "data": data }),
    );

    let records = exported(&folder);
    let levels = records
        .iter()
        .map(|it| format!("{} {}", it["severityText"].as_str().unwrap(), it["severityNumber"]));
    assert_eq!(
        levels.collect::<Vec<_>>(),
        ["DEBUG 5", "INFO 9", "INFO2 10", "WARN 13", "ERROR 17", "FATAL 21", "INFO 9"]
    );
    assert_eq!(records[0]["body"], body);
    assert_eq!(records[0]["attributes"]["gen_ai.usage.input_tokens"], 7);
    assert_eq!(json!([records[6]["body"], records[6]["timeUnixNano"]]), json!([null, "0"]));
}

#[test]
fn a_long_journal_takes_several_lines() {
    let folder = Folder::new();
    let ids = super::rig::emit(&mut folder.log("test", "s"), 1100);
    assert_eq!(folder.objects("export --format otlp").len(), 3);
    let records = exported(&folder);
    assert!(records.iter().map(|record| &record["attributes"]["aep.event_id"]).eq(&ids));
}
