//! Every request that tapline makes of the app server.

use serde_json::{Value, json};

use crate::dialect::values::{list, word};
use crate::tasks::{Prompt, Task, TaskMode};

/// Floods of which the finished item says the same.
const UNWANTED: [&str; 10] = [
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
    "item/plan/delta",
    "item/reasoning/summaryPartAdded",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/textDelta",
    "turn/diff/updated",
    "account/rateLimits/updated",
    "hook/started",
    "hook/completed",
];

pub(crate) const START_SERVER: [&str; 4] = ["codex", "app-server", "daemon", "start"];
pub(crate) const INITIALIZED: &str = r#"{"method":"initialized"}"#;

/// A method and its parameters.
pub(crate) type Call = (&'static str, Value);

/// Only the experimental part has the calls of a turn that have yet to end.
pub(crate) fn initialize() -> Call {
    let client = json!({ "name": "tapline", "version": env!("CARGO_PKG_VERSION") });
    let capabilities = json!({ "experimentalApi": true, "optOutNotificationMethods": UNWANTED });
    ("initialize", json!({ "clientInfo": client, "capabilities": capabilities }))
}

pub(crate) fn loaded() -> Call {
    ("thread/loaded/list", json!({}))
}

/// Subscribes, and changes no setting. The thread's open requests follow the answer.
pub(crate) fn join(thread: &str) -> Call {
    let latest = json!({ "limit": 1, "itemsView": "full" });
    let params = json!({ "threadId": thread, "excludeTurns": true, "initialTurnsPage": latest });
    ("thread/resume", params)
}

pub(crate) fn leave(thread: &str) -> Call {
    ("thread/unsubscribe", json!({ "threadId": thread }))
}

pub(crate) fn interrupt(thread: &str, turn: &str) -> Call {
    ("turn/interrupt", json!({ "threadId": thread, "turnId": turn }))
}

/// The commands that are still running, which an interruption leaves so.
pub(crate) fn commands(thread: &str) -> Call {
    ("thread/backgroundTerminals/list", json!({ "threadId": thread }))
}

pub(crate) fn terminate(thread: &str, process: &Value) -> Call {
    ("thread/backgroundTerminals/terminate", json!({ "threadId": thread, "processId": process }))
}

pub(crate) fn account() -> Call {
    ("account/read", json!({}))
}

pub(crate) fn is_signed_out(account: &Value) -> bool {
    account["account"].is_null() && account["requiresOpenaiAuth"] == true
}

pub(crate) fn hooks(folder: &str) -> Call {
    ("hooks/list", json!({ "cwds": [folder] }))
}

/// Codex skips a hook without a word until the person has reviewed it.
pub(crate) fn runs_our_hooks(hooks: &Value) -> bool {
    let is_ours = |hook: &&Value| word(&hook["command"]).contains("tapline");
    let runs = |hook: &Value| {
        hook["enabled"] == true && matches!(word(&hook["trustStatus"]), "trusted" | "managed")
    };
    let mut ours = list(&hooks["data"][0]["hooks"]).filter(is_ours).peekable();
    ours.peek().is_some() && ours.all(runs)
}

/// Whatever the user's settings say, it asks a person before it leaves its sandbox.
pub(crate) fn open(task: &Task) -> Call {
    let sandbox = if task.mode == TaskMode::Edits { "workspace-write" } else { "read-only" };
    let params = json!({
        "cwd": task.folder, "model": task.model, "sandbox": sandbox,
        "approvalPolicy": "on-request", "approvalsReviewer": "user",
    });
    ("thread/start", params)
}

/// `opened` is the answer to [`open`].
pub(crate) fn first_prompt(task: &Task, id: &str, opened: &Value) -> Call {
    let (method, mut params) = prompt(word(&opened["thread"]["id"]), id, &task.prompt);
    if task.mode == TaskMode::Plan {
        let settings =
            json!({ "model": opened["model"], "reasoning_effort": opened["reasoningEffort"] });
        params["collaborationMode"] = json!({ "mode": "plan", "settings": settings });
    }
    (method, params)
}

/// A busy thread takes it into the turn under way.
pub(crate) fn prompt(thread: &str, id: &str, Prompt { text, images }: &Prompt) -> Call {
    let mut input = input(text);
    input.extend(images.iter().map(|image| json!({ "type": "image", "url": image.data_url() })));
    ("turn/start", json!({ "threadId": thread, "clientUserMessageId": id, "input": input }))
}

/// A refusal has no place for a reason, so that goes into the turn ahead of it.
pub(crate) fn explain(thread: &str, turn: &str, reason: &str) -> Call {
    let input = input(&format!("I rejected that request: {reason}"));
    ("turn/steer", json!({ "threadId": thread, "expectedTurnId": turn, "input": input }))
}

fn input(text: &str) -> Vec<Value> {
    vec![json!({ "type": "text", "text": text })]
}
