//! A refusal by a project's handler is recorded, and changes nothing else.

use serde_json::{Value, json};
use tapline_core::Input;
use tapline_core::aep::Capture;

use crate::hooks::agent;
use crate::sim::commands::choose;
use crate::sim::{DIRECTORY, Host, SESSION, bus, daemon, text};

const REFUSED: &str = "x.tapline.guard.refused";

fn refuse(host: &mut Host, agent: &str, command: &str) -> Value {
    let call = json!({
        "event": "pre_tool_use", "session": SESSION, "tool_name": "bash", "command": command,
        "paths": [],
    });
    let line = json!({
        "kind": "refusal", "agent": agent, "directory": DIRECTORY, "guard": "tapline.toml:3",
        "failed": false, "reason": "not on main", "call": call,
    });
    host.input(Input::Missed(host.trace(&line).as_bytes()));
    host.last(REFUSED)
}

#[test]
fn it_joins_its_run_and_leaves_the_session_with_its_plugin() {
    let mut host = Host::new(daemon());
    let plugin = host.plug(1);
    host.forward(plugin, [bus::prompt("msg_1"), bus::busy(), bus::ask("per_1")]);
    let event = refuse(&mut host, "opencode", "git push");
    assert_eq!(
        [&event["session"], &event["run"]],
        [&json!(SESSION), &host.last("run.started")["run"]]
    );
    let data = &event["data"];
    let told = [&data["guard"], &data["command"], &data["reason"]];
    assert_eq!(told, ["tapline.toml:3", "git push", "not on main"]);

    host.command(&choose("c1", &host.request(), "once"));
    assert_eq!(host.obey(plugin)["decision"], "once");
}

#[test]
fn that_of_a_session_which_is_not_watched_begins_none() {
    for (mut host, name) in [(agent("claude-code"), "claude-code"), (Host::new(daemon()), "vibe")] {
        let event = refuse(&mut host, name, "git push");
        assert!(
            text(&event["session"])
                .starts_with(&format!("tapline-{}-guards-", host.config.profile.name))
        );
        assert_eq!([&event["data"]["agent"], &event["data"]["session"]], [name, SESSION]);
        assert!(host.all("session.started").is_empty());
    }
}

#[test]
fn it_shows_no_more_than_a_request_would() {
    let command = format!("deploy --token ghp_{}", "a1B2".repeat(9));
    let event = refuse(&mut Host::new(daemon()), "opencode", &command);
    assert!(!event.to_string().contains("a1B2"));
    assert_eq!(event["data"]["incomplete"], json!(["redacted"]));

    let mut config = daemon();
    config.redaction.secrets.push(DIRECTORY.to_owned());
    let event = refuse(&mut Host::new(config), "opencode", "git push");
    assert_eq!(event["data"]["project"], "[REDACTED:secret]");

    let mut config = daemon();
    config.attention_capture = Capture::Metadata;
    let event = refuse(&mut Host::new(config), "opencode", &command).to_string();
    assert!(!event.contains("deploy") && !event.contains("not on main"));
}
