//! `tapline export`, and AEP's fixtures for it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tapline_core::aep::Event;
use tapline_scenarios::json_lines;

use crate::journal::Folder;

pub(crate) fn shared(name: &str) -> String {
    let folder = std::env::var("TAPLINE_SHARED").expect("TAPLINE_SHARED names the corpora");
    fs::read_to_string(Path::new(&folder).join("aep/fixtures").join(name)).unwrap()
}

/// A state folder whose one log is AEP's golden stream, and those events.
pub(crate) fn golden() -> (Folder, Vec<Value>) {
    let (folder, lines) = (Folder::new(), shared("golden/golden.jsonl"));
    folder.log("golden", "s").append(&lines);
    (folder, json_lines(&lines))
}

#[test]
#[ignore = "needs the AEP corpora in $TAPLINE_SHARED"]
fn the_ocsf_fixtures_pass() {
    let (folder, events) = golden();
    let records = folder.objects("export --format ocsf");
    let pins: Value = shared("ocsf/ocsf-expected.json").parse().unwrap();
    assert_eq!(pins.as_object().unwrap().len(), 8);
    for (index, pin) in pins.as_object().unwrap() {
        let id = &events[index.parse::<usize>().unwrap()]["id"];
        assert_eq!(records.iter().find(|record| record["metadata"]["uid"] == *id), Some(pin));
    }

    let schema: Value = shared("ocsf/ocsf-classes.json").parse().unwrap();
    let own = Folder::released().objects("export --format ocsf --capture full");
    for record in records.iter().chain(&own) {
        let class = &schema["classes"][record["class_uid"].to_string()];
        assert_eq!(record["category_uid"], class["category_uid"]);
        assert_eq!(record["metadata"]["version"], schema["version"]);
        for (name, value) in record.as_object().unwrap() {
            assert!(class["attributes"].as_array().unwrap().contains(&json!(name)), "{name}");
            if let Some(scale) = name.strip_suffix("_id") {
                assert!(class[scale][value.to_string()].is_string(), "{name} {value}");
            }
        }
    }
}

#[test]
fn ocsf_has_only_its_three_families_and_claims_no_decision() {
    let records = Folder::released().objects("export --format ocsf");
    let count = |class: u32| records.iter().filter(|record| record["class_uid"] == class).count();
    assert_eq!(([3002, 1007, 2004].map(count), records.len()), ([4, 7, 9], 20));
    let resolved = records.iter().filter(|record| record["message"] == "attention.resolved");
    let dispositions: Vec<_> = resolved
        .map(|record| json!([record["unmapped"]["data"]["resolution"], record["disposition_id"]]))
        .collect();
    assert_eq!(
        json!(dispositions),
        json!([["answered", null], ["dismissed", 16], ["answered", null]])
    );
}

#[test]
fn no_text_leaves_unless_it_is_asked_for() {
    let folder = Folder::new();
    let mut log = folder.log("opencode", "s");
    log.ask("REDACTED-TEXT");
    let data = json!({ "tool": { "name": "bash" }, "args": { "command": "FULL-TEXT" } });
    log.event("tool.requested", json!({ "capture": "full", "subject": "bash", "data": data }));
    log.event("tool.completed", json!({ "subject": "bash", "data": { "status": "METADATA" } }));

    for format in ["jsonl", "ocsf"].into_iter().chain(cfg!(feature = "otlp").then_some("otlp")) {
        for (flag, expected) in [
            (" --capture none", [false, false, false]),
            ("", [true, false, false]),
            (" --capture redacted", [true, true, false]),
            (" --capture full", [true, true, true]),
        ] {
            let text = folder.says(&format!("export --format {format}{flag}"));
            let found = ["METADATA", "REDACTED-TEXT", "FULL-TEXT"].map(|word| text.contains(word));
            assert_eq!(found, expected, "{format}{flag}");
        }
    }
}

#[test]
fn jsonl_is_the_journal_as_valid_events() {
    let folder = Folder::released();
    let logs = tapline_journal::Home::new(folder.path("")).logs().unwrap();
    let stored: String = logs.iter().map(|log| fs::read_to_string(&log.path).unwrap()).collect();
    assert_eq!(folder.says("export --format jsonl --capture full"), stored);

    let lowered = folder.says("export --format jsonl");
    assert_eq!(lowered.lines().count(), stored.lines().count());
    assert!(
        lowered.lines().all(|line| Event::parse(line).unwrap().capture().as_str() == "metadata")
    );
    let last =
        folder.objects("export --format jsonl --since 2026-12-26T08:39:53Z --severity notice");
    assert_eq!(
        last.iter().map(|event| &event["type"]).collect::<Vec<_>>(),
        ["attention.requested"]
    );
}

#[test]
fn a_file_is_private_and_replaced_whole() {
    let folder = Folder::released();
    fs::write(folder.path("out"), "x".repeat(100_000)).unwrap();
    let output = folder.run("export --format ocsf --output out");
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "tapline: wrote 20 records to out\n");
    assert_eq!(
        fs::read_to_string(folder.path("out")).unwrap(),
        folder.says("export --format ocsf")
    );
    assert_eq!(folder.path("out").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let failed = folder.run("export --format ocsf --output missing/out");
    assert_eq!(failed.status.code(), Some(1));
    assert!(String::from_utf8(failed.stderr).unwrap().contains("cannot write missing/out"));
}
