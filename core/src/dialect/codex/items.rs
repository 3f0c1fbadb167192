//! The items of a turn: messages and tool calls. Tools have the names that Codex's hooks give them.

use std::borrow::Cow;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Note, Topic};
use crate::dialect::values::{list, text, word};
use crate::moment::{Exit, Fault, Stage, Tool};

/// A shell anywhere else could be any program.
const SHELL_FOLDERS: [&str; 4] = ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

pub(crate) fn note(thread: &str, turn: &str, item: &Value, is_over: bool) -> Option<Note> {
    let (name, arguments, output) = match word(&item["type"]) {
        "userMessage" => {
            let parts = list(&item["content"]).filter_map(|it| it["text"].as_str());
            let id = item["clientId"].as_str().or(item["id"].as_str());
            let body = json!({ "id": id, "text": Vec::from_iter(parts).join("\n") });
            return Some(Note::new(thread, Topic::Prompt, body));
        }
        "agentMessage" | "plan" if is_over => {
            let note = Note::new(thread, Topic::Said, json!({ "id": item["id"] }));
            return Some(Note { content: Some(item["text"].clone()), ..note });
        }
        "contextCompaction" if is_over => {
            return Some(Note::new(thread, Topic::Compacted, Value::Null));
        }
        "commandExecution" => {
            let arguments = json!({ "command": script(word(&item["command"])) });
            ("Bash".to_owned(), arguments, &item["aggregatedOutput"])
        }
        "fileChange" => {
            ("apply_patch".to_owned(), json!({ "changes": item["changes"] }), &Value::Null)
        }
        "mcpToolCall" => {
            (mcp_name(&item["server"], &item["tool"]), item["arguments"].clone(), &item["result"])
        }
        "dynamicToolCall" => {
            (word(&item["tool"]).to_owned(), item["arguments"].clone(), &item["contentItems"])
        }
        "collabAgentToolCall" => {
            let name = word(&item["tool"]).replace("Agent", "_agent").replace("Input", "_input");
            (name, json!({ "message": item["prompt"] }), &item["agentsStates"])
        }
        "webSearch" => ("web_search".to_owned(), json!({ "query": item["query"] }), &Value::Null),
        "imageView" => ("view_image".to_owned(), json!({ "path": item["path"] }), &Value::Null),
        _ => return None,
    };
    let status = match item["status"].as_str() {
        _ if !is_over => "inProgress",
        _ if was_refused(item) => "declined",
        status => status.unwrap_or("completed"),
    };
    let body = json!({
        "id": item["id"], "turn": turn, "name": name, "status": status, "exit": item["exitCode"],
        "error": item["error"]["message"], "millis": item["durationMs"],
    });
    let note = Note::new(thread, Topic::Call, body);
    Some(Note { arguments: Some(arguments), content: Some(output.clone()), ..note })
}

/// An MCP call has no status for it.
pub(crate) fn was_refused(item: &Value) -> bool {
    let refusals = ["user rejected MCP tool call", "user cancelled MCP tool call"];
    item["status"] == "declined" || refusals.contains(&word(&item["error"]["message"]))
}

pub(super) fn tool<'a>(
    call: &Value,
    arguments: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
) -> Option<Tool<'a>> {
    let completed =
        |exit| Stage::Completed { output: output.map(Cow::Borrowed), exit, todos: None };
    let stage = match (word(&call["status"]), call["exit"].as_i64()) {
        ("inProgress", _) => Stage::Running,
        ("completed", code) => completed(Exit::with(code)),
        ("failed", Some(code)) => completed(Exit::Code(code)),
        (status, _) => {
            let fault = Fault::new(call["status"].as_str(), call["error"].as_str());
            Stage::Failed(Fault { is_refusal: status == "declined", ..fault })
        }
    };
    let tool = Tool::new(text(&call["id"])?, text(&call["name"]), arguments, stage);
    Some(Tool { message: text(&call["turn"]), millis: call["millis"].as_u64(), ..tool })
}

pub(super) fn mcp_name(server: &Value, tool: &Value) -> String {
    format!("mcp__{}__{}", word(server), word(tool))
}

/// What the model wrote, without the system's shell that Codex wraps it in.
pub(super) fn script(command: &str) -> String {
    let is_shell = |path: &str| {
        path.rsplit_once('/').is_some_and(|(folder, name)| {
            SHELL_FOLDERS.contains(&folder) && ["bash", "zsh", "sh"].contains(&name)
        })
    };
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_shell(shell) && (flag == "-lc" || flag == "-c") => {
            script.clone()
        }
        _ => command.to_owned(),
    }
}
