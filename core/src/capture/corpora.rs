//! The specification's redaction and gating corpora.
#![expect(
    clippy::disallowed_methods,
    reason = "the corpora may not be copied into this repository"
)]

use serde_json::{Map, Value};

use super::{Gate, Redactor};
use crate::Redaction;
use crate::aep::Capture;
use crate::form::{Choice, Field, Form, Kind};

pub(crate) fn shared(name: &str) -> String {
    let beside_checkout = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared").into();
    format!("{}/aep/{name}", std::env::var("TAPLINE_SHARED").unwrap_or(beside_checkout))
}

pub(crate) fn shared_json(name: &str) -> Value {
    std::fs::read_to_string(shared(name)).unwrap().parse().unwrap()
}

fn cases(list: &Value) -> &[Value] {
    list.as_array().filter(|cases| !cases.is_empty()).unwrap()
}

#[test]
#[ignore = "needs the AEP fixtures in ../shared"]
fn the_redaction_corpus_passes() {
    let corpus = shared_json("fixtures/redaction/cases.json");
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
    for case in cases(&shared_json("fixtures/capture-gating/cases.json")["cases"]) {
        let fields = cases(&case["fields"]).iter().map(field).collect();
        let form = Form { fields, ..Form::new(None) };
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
        description: String::new(),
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
