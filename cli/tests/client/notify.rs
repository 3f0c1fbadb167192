//! `tapline up --notify`.

use std::fs;

use serde_json::json;

use crate::peer::{detail, event, named, permission, resolved};
use crate::support::{World, ids, json_lines, until};

/// One top-level run, in which a subagent's request is answered at once.
const RECORDING: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/recordings/opencode-1.19.5/subagent.sse");
const RECORD: &str = r#"cat >> "$AEP_HOME/alerts""#;

fn up(command: &str) -> World {
    let mut world = World::without_relay();
    world.serve(&["up", "--replay", RECORDING, "--notify", command]);
    world
}

/// Waits for this many alerts, and returns all so far.
fn alerts(world: &World, count: usize) -> String {
    let read = || fs::read_to_string(world.home.path().join("alerts")).unwrap_or_default();
    until("the alerts", || read().matches('\n').count() >= count);
    read()
}

#[test]
fn it_alerts_once_for_each_thing_that_needs_a_person() {
    let world = up(RECORD);
    let finished = json_lines(&alerts(&world, 1)).remove(0);
    assert_eq!(finished["type"], "run.finished");
    assert_eq!(finished["session"], "ses_d51f90da6ffe2d7fGX66HpaIkH", "the parent's");

    let waiting = permission("ses_1", "waiting", "$(touch \"$AEP_HOME/injected\")");
    let mut emitter = world.emitter();
    emitter.emit([
        &event("ses_1", "old", "run.finished", json!({ "time": "2020-01-01T00:00:00Z" })),
        &permission("ses_1", "quick", "ls"),
        &resolved("ses_1", "quick"),
        &waiting,
        &waiting,
    ]);
    assert_eq!(json_lines(&alerts(&world, 2))[1], waiting);

    emitter.emit([&waiting, &permission("ses_1", "last", "ls")]);
    assert_eq!(ids(&alerts(&world, 3))[1..], ["waiting", "last"]);
    assert!(!world.home.path().join("injected").exists());
}

#[test]
fn an_alert_names_the_project_and_task_and_says_what_is_asked_or_went_wrong() {
    let world = up(RECORD);
    alerts(&world, 1);
    let failure = json!({ "data": { "error": { "type": "APIError", "status": 401 } } });
    let _emitter = world.emit(&[
        named("ses_1", "shop", "Fix login"),
        event("ses_1", "failed", "run.failed", failure),
        detail("ses_1", "ask", json!({ "tool": "bash", "kind": "command", "command": "make" })),
        permission("ses_1", "ask", "bash"),
    ]);
    let words = |alert: &serde_json::Value| {
        json!([alert["data"]["tapline"]["summary"], alert["data"]["tapline"]["body"]])
    };
    let raised: Vec<_> = json_lines(&alerts(&world, 3)).iter().map(words).collect();
    assert!(raised.contains(&json!(["opencode failed: shop: Fix login", "APIError, HTTP 401"])));
    assert!(
        raised
            .contains(&json!(["opencode is waiting: shop: Fix login", "bash wants to run:\nmake"]))
    );
}

#[test]
fn a_slow_command_delays_no_other_and_a_failing_one_is_reported() {
    let hold = r#"while [ -e "$AEP_HOME/alerts" ] && [ ! -e "$AEP_HOME/go" ]; do sleep 0.1; done"#;
    let world = up(&format!("{RECORD}; {hold}; exit 7"));
    alerts(&world, 1);
    world.emitter().emit(&[event("ses_1", "failed", "run.failed", json!({}))]);
    assert_eq!(ids(&alerts(&world, 2))[1], "failed");

    let log = &world.relay.as_ref().unwrap().stderr;
    assert!(!log.text().contains("--notify"), "the first command still runs");
    fs::write(world.home.path().join("go"), "").unwrap();
    log.wait_for("the --notify command failed (exit status: 7)");
}
