//! The specification's mapping pins, through a whole machine.
//!
//! A pin is of one moment alone. The machine knows its session too, so it gets the frames that
//! would precede the moment, and may add to what is pinned: totals, causes, and lines of a prompt.

use serde_json::{Value, json};
use tapline_core::{Mode, Profile};

use crate::sim::{DIRECTORY, Host, bridge, bus, daemon, text};

/// What the machine adds to a pinned payload.
const ADDED: [&str; 7] = [
    "duration_ms",
    "latency_ms",
    "decision",
    "via",
    "cost",
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.output_tokens",
];

#[expect(clippy::disallowed_methods, reason = "the pins may not be copied into this repository")]
pub(crate) fn fixture(profile: &Profile) -> Value {
    let shared = std::env::var("TAPLINE_SHARED")
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared").into());
    std::fs::read_to_string(format!("{shared}/aep/fixtures/mappings/{}.json", profile.name))
        .unwrap()
        .parse()
        .unwrap()
}

/// The events of the last line, by the plugin or in a mode of the bridge.
fn events(profile: &Profile, mode: Option<Mode>, lines: &[&Value]) -> Vec<Value> {
    let mut config = mode.map_or_else(daemon, bridge);
    config.profile = *profile;
    let mut host = if mode.is_some() { Host::attached(config) } else { Host::new(config) };
    let (plugin, mut seen) = (host.plug(1), 0);
    for line in lines {
        let mut line = (*line).clone();
        (line["directory"], seen) = (DIRECTORY.into(), host.events.len());
        if mode.is_some() { host.frame(&line["event"]) } else { host.tell(plugin, line) }
    }
    // An ask waits for its call, which no pin has.
    host.wait_seconds(8);
    host.events.split_off(seen)
}

#[track_caller]
pub(crate) fn assert_pinned(events: &[Value], pin: &Value, name: &str) {
    let Some(kind) = pin["type"].as_str() else {
        let opens = |event: &&Value| {
            ["attention.requested", "progress.task.planned"].contains(&text(&event["type"]))
        };
        return assert_eq!(events.iter().find(opens), None, "{name}");
    };
    let event = events
        .iter()
        .find(|event| event["type"] == kind)
        .unwrap_or_else(|| panic!("{name}: {events:?}"));
    let mut data = event["data"].as_object().unwrap().clone();
    data.retain(|key, _| pin["data"].get(key).is_some() || !ADDED.contains(&key.as_str()));
    // A question that cannot be answered from here says so (AEP-0008). The pin is silent.
    data.retain(|key, value| key != "respond_via" || *value != json!(["oob"]));
    if let Some(prompt) = data.get_mut("prompt") {
        *prompt = text(prompt).lines().next().into();
    }
    assert_eq!(Value::from(data), pin["data"], "{name}");
    // On the wire, the subject of a request's end is the request's event.
    if kind != "attention.resolved" {
        assert_eq!(event["subject"], pin["subject"], "{name}");
    }
}

#[test]
#[ignore = "needs the AEP fixtures in ../shared"]
fn every_pinned_moment_maps_as_pinned() {
    for profile in Profile::ALL {
        let fixture = fixture(profile);
        let (moments, modes) =
            (fixture["moments"].as_object().unwrap(), &fixture["sse_modes"]["modes"]);
        assert!(moments.len() >= 18);
        for (name, pin) in moments.iter().chain([(&"fallback".to_owned(), &fixture["fallback"])]) {
            let in_modes = [(Mode::Companion, "companion"), (Mode::Primary, "primary")]
                .into_iter()
                .filter_map(|(mode, key)| Some((Some(mode), modes.get(name)?.get(key)?)));
            for (mode, expected) in in_modes.chain([(None, &pin["expected"])]) {
                let before = match (name.as_str(), mode) {
                    ("session_idle", _) => Some("message_user"),
                    ("permission_updated", None) => Some("permission_ask"),
                    ("permission_replied", _) => Some("permission_updated"),
                    ("question_replied", _) => Some("question_asked"),
                    ("tool_after", _) => Some("tool_before"),
                    ("todo_updated", _) => Some("todo_updated"),
                    _ => None,
                };
                let lines = Vec::from_iter(
                    before.map(|name| &moments[name]["input"]).into_iter().chain([&pin["input"]]),
                );
                assert_pinned(
                    &events(profile, mode, &lines),
                    expected,
                    &format!("{} {name} {mode:?}", profile.name),
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the AEP fixtures in ../shared"]
fn todo_snapshots_diff_as_pinned() {
    for profile in Profile::ALL {
        let pin = &fixture(profile)["todos"];
        let [before, after] = ["prev", "next"].map(|name| {
            bus::forwarded(bus::event("todo.updated", json!({ "todos": pin["input"][name] })))
        });
        let tasks = events(profile, None, &[&before, &after])
            .into_iter()
            .filter(|event| !text(&event["type"]).starts_with("x."));
        let tasks = tasks.map(|event| json!({ "type": event["type"], "data": event["data"], "subject": event["subject"] }));
        assert_eq!(tasks.collect::<Value>(), pin["expected"]);
    }
}
