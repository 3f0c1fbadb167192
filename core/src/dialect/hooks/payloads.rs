//! Reads the parts of a hook's payload whose shape differs from agent to agent.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Line;
use crate::dialect::{ToolMetadata, leniently};
use crate::moment::{Exit, Fault, Moment, Stage, Text, Todo, Tool};

/// Some versions of Copilot give the arguments as a string of JSON.
pub(super) fn input(line: &Line<'_>) -> Value {
    match leniently(line.payload.tool_input) {
        Value::String(json) => json.parse().unwrap_or(json!({ "input": json })),
        input => input,
    }
}

pub(super) fn todos<'a>(line: &Line<'a>) -> Option<Vec<Todo<'a>>> {
    let is_list = ["TodoWrite", "todo_write"].contains(&&*line.payload.tool_name);
    leniently::<ToolMetadata<'a>>(line.payload.tool_input.filter(|_| is_list)).todos
}

/// Most agents give a command's status only in the words that the model gets.
pub(super) fn exit(response: &Value) -> Exit {
    let words = response["llmContent"]
        .as_str()
        .or(response["textResultForLlm"].as_str())
        .unwrap_or_default();
    let told = ["\nExit Code: ", " completed with exit code "].into_iter().find_map(|lead| {
        words
            .rsplit_once(lead)?
            .1
            .split(|letter: char| !letter.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    });
    response["exit_code"]
        .as_i64()
        .or(told)
        .filter(|code| *code != 0)
        .map_or(Exit::Clean, Exit::Code)
}

/// `error` is a word, or an object with a type and a message.
pub(super) fn fault(error: &Value, details: &Value) -> Fault {
    let kind = error.as_str().or(error["type"].as_str()).or(error["name"].as_str());
    let message = error["message"].as_str().or(details.as_str());
    Fault { kind: kind.map(Text::owned), message: message.map(Text::owned), ..Fault::default() }
}

pub(super) fn tool<'a>(
    call: &str,
    name: Option<Text<'a>>,
    arguments: Option<&'a RawValue>,
    stage: Stage<'a>,
) -> Moment<'a> {
    Moment::Tool(Box::new(Tool {
        call: Text::owned(call),
        message: None,
        name,
        arguments,
        stage,
        millis: None,
    }))
}
