//! The specification's mapping, redaction and gating corpora, which pin the pure layer.

use serde_json::{Map, Value, json};

use super::{Draft, Mapper, todos};
use crate::aep::Capture;
use crate::capture::{Gate, Redactor};
use crate::dialect::plugin::{self, Message};
use crate::emitter::push_type;
use crate::form::{Choice, Field, Form, Kind};
use crate::moment::Todo;
use crate::{Channel, Config, Profile, Redaction};

#[expect(clippy::disallowed_methods, reason = "the corpora may not be copied into this repository")]
fn corpus(name: &str) -> Value {
    let shared = std::env::var("TAPLINE_SHARED")
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared").into());
    serde_json::from_str(
        &std::fs::read_to_string(format!("{shared}/aep/fixtures/{name}.json")).unwrap(),
    )
    .unwrap()
}

fn cases(list: &Value) -> &[Value] {
    list.as_array().filter(|cases| !cases.is_empty()).unwrap()
}

fn as_pinned(draft: &Draft<'_>, profile: &Profile) -> Value {
    let mut kind = String::new();
    push_type(&mut kind, profile.name, draft.kind);
    let mut pinned = json!({ "type": kind, "data": draft.data.finish().parse::<Value>().unwrap() });
    if let Some(subject) = draft.subject {
        pinned["subject"] = subject.into();
    }
    pinned
}

/// The fixture's moments have the shape of the plugin's lines.
fn map(moment: &Value, profile: &Profile, channel: Channel) -> Value {
    let line = moment.to_string();
    let Message::Frame(frame) = plugin::decode(&line).unwrap() else {
        panic!("{line} is no frame")
    };
    Mapper::new(&Config::new(*profile))
        .map(&frame, channel)
        .map_or(Value::Null, |draft| as_pinned(&draft, profile))
}

#[test]
#[ignore = "needs the AEP fixtures in ../shared"]
fn every_pinned_moment_maps_as_pinned() {
    for profile in Profile::ALL {
        let fixture = corpus(&format!("mappings/{}", profile.name));
        let moments = fixture["moments"].as_object().unwrap();
        assert!(moments.len() >= 18);
        for (name, pin) in moments.iter().chain([(&"fallback".to_owned(), &fixture["fallback"])]) {
            assert_eq!(
                map(&pin["input"], profile, Channel::Plugin),
                pin["expected"],
                "{} {name}",
                profile.name
            );
        }
        for (name, modes) in fixture["sse_modes"]["modes"].as_object().unwrap() {
            for (mode, channel) in
                [("companion", Channel::Companion), ("primary", Channel::Primary)]
            {
                assert_eq!(
                    map(&moments[name]["input"], profile, channel),
                    modes[mode],
                    "{} {name} {mode}",
                    profile.name
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the AEP fixtures in ../shared"]
fn todo_snapshots_diff_as_pinned() {
    for profile in Profile::ALL {
        let pin = &corpus(&format!("mappings/{}", profile.name))["todos"];
        let [before, after] = ["prev", "next"].map(|name| pin["input"][name].to_string());
        let [before, after] =
            [&before, &after].map(|json| serde_json::from_str::<Vec<Todo<'_>>>(json).unwrap());
        let (known, _) = todos::diff(&todos::Tasks::new(), &before, "salt");
        let (_, changes) = todos::diff(&known, &after, "salt");
        let mapper = Mapper::new(&Config::new(*profile));
        let events: Value =
            changes.iter().map(|change| as_pinned(&mapper.task(change), profile)).collect();
        assert_eq!(events, pin["expected"]);
    }
}

#[test]
#[ignore = "needs the AEP fixtures in ../shared"]
fn the_redaction_corpus_passes() {
    let corpus = corpus("redaction/cases");
    for case in cases(&corpus["text_cases"]).iter().chain(cases(&corpus["value_cases"])) {
        let redactor = Redactor::new(Redaction {
            secrets: serde_json::from_value(case["opts"]["secretValues"].clone())
                .unwrap_or_default(),
            home: case["opts"]["home"].as_str().map(str::to_owned),
            pii: case["opts"]["pii"] != false,
        });
        let redacted =
            match Gate::new(Capture::Redacted, &redactor).value(case["input"].clone()).unwrap() {
                Value::String(text) => text,
                value => value.to_string(),
            };
        for (key, wanted) in [("must_contain", true), ("must_not_contain", false)] {
            for part in cases(&case[key]) {
                assert_eq!(
                    redacted.contains(part.as_str().unwrap()),
                    wanted,
                    "{}: {part} in {redacted}",
                    case["name"]
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the AEP fixtures in ../shared"]
fn the_capture_gating_corpus_passes() {
    let redactor = Redactor::new(Redaction::default());
    for case in cases(&corpus("capture-gating/cases")["cases"]) {
        let form = Form {
            title: None,
            fields: cases(&case["fields"]).iter().map(field).collect(),
            answerable: true,
        };
        let gate = Gate::new(case["ceiling"].as_str().unwrap().parse().unwrap(), &redactor);
        let gated: Map<_, _> = form.gate(case["values"].as_object().unwrap(), &gate);
        assert_eq!(Value::from(gated), case["expect"], "{}", case["name"]);
    }
}

fn field(spec: &Value) -> Field {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let choice = |choice: &Value| Choice {
        id: text(&choice["id"]),
        label: text(&choice["label"]),
        value: text(&choice["label"]),
    };
    let kind = match spec["type"].as_str().unwrap() {
        "string" => Kind::Text,
        "boolean" => Kind::Boolean,
        "number" => Kind::Number { min: None, max: None, whole: false },
        _ => Kind::Select {
            choices: cases(&spec["choices"]).iter().map(choice).collect(),
            multi: spec["multi"] == true,
            other: spec["other"] == true,
        },
    };
    Field {
        id: text(&spec["id"]),
        key: None,
        label: text(&spec["label"]),
        required: spec["required"] == true,
        kind,
    }
}
