//! Reads the parts of a hook's payload whose shape differs from agent to agent.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Line, Payload, calls};
use crate::dialect::values::{counts, text};
use crate::dialect::{ToolMetadata, leniently};
use crate::moment::{Exit, Fault, Moment, Stage, Text, Todo, Tool, Usage};

/// Of Gemini's request to its model, which also has the whole conversation.
#[derive(Default, Deserialize)]
struct ModelRequest {
    model: Option<String>,
}

pub(super) fn input(line: &Line<'_>) -> Value {
    calls::unquoted(leniently(line.payload.tool_input))
}

/// What a call that has succeeded does to the agent's list of tasks.
pub(super) fn todos(line: &Line<'_>, response: &Value) -> Option<Moment<'static>> {
    let todo = |id: &Value, task: &Value| Todo {
        id: text(id),
        content: text(&task["subject"]).unwrap_or_default(),
        status: text(&task["status"]).unwrap_or_default(),
    };
    Some(match &*line.payload.tool_name {
        "TodoWrite" | "todo_write" => {
            let todos = leniently::<ToolMetadata<'_>>(line.payload.tool_input).todos?;
            Moment::Todos(todos.iter().map(Todo::owned).collect())
        }
        "TaskCreate" => Moment::TodoChanged(todo(&response["task"]["id"], &input(line))),
        "TaskUpdate" if response["success"] == true => {
            Moment::TodoChanged(todo(&response["taskId"], &input(line)))
        }
        "TaskList" => {
            let tasks = response["tasks"].as_array()?;
            Moment::Todos(tasks.iter().map(|task| todo(&task["id"], task)).collect())
        }
        _ => return None,
    })
}

/// Gemini's hook fires for each piece of an answer, with the totals so far.
pub(super) fn tokens(payload: &Payload<'_>, run_began: u64) -> Moment<'static> {
    let ModelRequest { model } = leniently(payload.llm_request);
    let response: Value = leniently(payload.llm_response);
    let names = ["promptTokenCount", "candidatesTokenCount", "totalTokenCount"];
    let [input, said, total] = counts(&response["usageMetadata"], names);
    // Only the total has its reasoning.
    let usage = Usage::of_tokens([input, 0, said.max(total.saturating_sub(input))]);
    Moment::tokens(Text(format!("{run_began}-{input}").into()), usage.by(model.as_deref()))
}

/// Most agents give a command's status only in the words that the model gets.
pub(super) fn exit(response: &Value) -> Exit {
    let words = response["llmContent"].as_str().or(response["textResultForLlm"].as_str());
    let told = ["\nExit Code: ", " completed with exit code "].into_iter().find_map(|lead| {
        let (_, rest) = words?.rsplit_once(lead)?;
        rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
    });
    Exit::with(response["exit_code"].as_i64().or(told))
}

/// `error` is a word, or an object with a type and a message.
pub(super) fn fault(error: &Value, details: &Value) -> Fault {
    let kind = error.as_str().or(error["type"].as_str()).or(error["name"].as_str());
    Fault::new(kind, error["message"].as_str().or(details.as_str()))
}

/// A call as the hook that has its `payload` tells of it.
pub(super) fn tool(
    call: &str,
    payload: Option<&Payload<'_>>,
    stage: Stage<'static>,
    millis: Option<u64>,
) -> Moment<'static> {
    Moment::Tool(Box::new(Tool {
        call: Text::owned(call),
        message: None,
        subagent: payload.and_then(|payload| {
            let own_session = payload.parent.as_ref().map(|_| &payload.session_id);
            payload.agent_id.as_ref().or(own_session).map(|id| Text::owned(id))
        }),
        name: payload.map(|payload| Text::owned(&payload.tool_name)),
        arguments: owned(payload.and_then(|payload| payload.tool_input)),
        stage,
        millis,
    }))
}

pub(super) fn owned(json: Option<&RawValue>) -> Option<Cow<'static, RawValue>> {
    json.map(|json| Cow::Owned(json.to_owned()))
}
