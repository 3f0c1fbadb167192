//! The logs in which agents with hooks keep what no hook tells.

use std::time::Duration;

use serde_json::json;
use tapline_core::{Effect, Errand, Id, Input};

use crate::hooks::agent;

#[test]
fn a_line_with_half_a_surrogate_pair_is_read() {
    let mut host = agent("copilot-cli");
    for (number, event) in (0..).zip(["userPromptSubmitted", "permissionRequest", "notification"]) {
        let id = Id::plugin(number);
        let payload = json!({
            "sessionId": "a-1", "cwd": "/p", "toolName": "bash", "notification_type": "permission_prompt",
        });
        host.input(Input::PluginConnected { id });
        host.tell(id, json!({ "kind": "hook", "event": event, "home": "/h", "payload": payload }));
    }
    host.wait(Duration::from_secs(1));

    let read = host.effects.iter().find_map(|effect| match effect {
        Effect::Local { id, errand: Errand::Read { .. } } => Some(*id),
        _ => None,
    });
    let id = read.unwrap();
    let line = r#"{"type":"permission.completed","timestamp":"2100-01-01T00:00:00Z","data":{"result":{"kind":"approved","note":"\ud83d"}}}"#;
    host.input(Input::Data { id, bytes: format!("{line}\n").as_bytes() });
    host.input(Input::Done { id, result: Ok(()) });
    assert_eq!(host.last("attention.resolved")["data"]["decision"], "allowed");
}
