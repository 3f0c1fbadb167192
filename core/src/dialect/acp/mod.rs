//! The Agent Client Protocol, version 1: JSON-RPC, a message a line.
//!
//! Each part of a message is read by itself, so that what a newer agent adds costs only that part.

pub(crate) mod calls;
pub(crate) mod requests;
pub(crate) mod settings;

use agent_client_protocol_schema::{
    self as acp, ContentBlock, ContentChunk, ErrorCode, PromptResponse, StopReason, ToolCallUpdate,
};
use serde::Deserialize;
use serde_json::Value;

use super::values::{count, list, member, string, text, word};
use crate::moment::{Canceller, Fault, Outcome, Text, Todo, Usage};

/// What the agent tells of a session while it works.
#[derive(Debug)]
pub(crate) enum Update {
    /// A piece of a reply, and the id of its message.
    Words(String, Option<String>),
    Call(Box<ToolCallUpdate>),
    Plan(Vec<Todo<'static>>),
    Title(Text<'static>),
    /// In dollars, of the whole session so far.
    Cost(f64),
}

pub(crate) fn read<'a, T: Deserialize<'a>>(part: &'a Value) -> Option<T> {
    T::deserialize(part).ok()
}

impl Update {
    pub(crate) fn read(update: &Value) -> Option<Self> {
        Some(match word(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                let ContentChunk { content, message_id, .. } = read(update)?;
                let ContentBlock::Text(content) = content else { return None };
                Self::Words(content.text, message_id.map(|id| id.to_string()))
            }
            "tool_call" | "tool_call_update" => Self::Call(Box::new(read(update)?)),
            "plan" => Self::Plan(list(&update["entries"]).filter_map(todo).collect()),
            "session_info_update" => Self::Title(text(&update["title"])?),
            "usage_update" => {
                let cost = read::<acp::Cost>(&update["cost"]).filter(|it| it.currency == "USD")?;
                Self::Cost(cost.amount)
            }
            _ => return None,
        })
    }
}

fn todo(entry: &Value) -> Option<Todo<'static>> {
    Some(Todo { id: None, content: text(&entry["content"])?, status: text(&entry["status"])? })
}

/// Agents differ in whether the input includes its cached part, and the output its reasoning. The
/// total has each once.
pub(crate) fn tokens(usage: &Value) -> Option<Usage> {
    let acp::Usage { total_tokens: total, input_tokens: input, output_tokens: said, .. } =
        read(usage)?;
    let thought = count(&usage["thoughtTokens"]);
    let output = said.saturating_add(thought).min(total.saturating_sub(input)).max(said);
    let input = input.max(total.saturating_sub(output));
    Some(Usage::of_tokens([input, count(&usage["cachedReadTokens"]), output]))
}

/// How a turn ended, by the answer to its prompt.
pub(crate) fn outcome(result: &Value) -> Outcome {
    match read::<PromptResponse>(result).map(|response| response.stop_reason) {
        Some(StopReason::EndTurn) => Outcome::Finished,
        Some(StopReason::Cancelled) => Outcome::Cancelled(Canceller::User),
        _ => Outcome::Failed(Fault::new(result["stopReason"].as_str(), None)),
    }
}

pub(crate) const SIGNED_OUT: &str = "signed-out";

/// The error in an answer. Its message is often no more than "Internal error".
pub(crate) fn fault(error: &Value) -> Fault {
    let is_signed_out = read(&error["code"]) == Some(ErrorCode::AuthRequired);
    let details = member(&error["data"], &["details", "message", "error"]);
    let message = match details.or(string(&error["data"])) {
        Some(details) => format!("{}: {details}", word(&error["message"])),
        None => word(&error["message"]).to_owned(),
    };
    let kind = if is_signed_out { SIGNED_OUT } else { "agent-error" };
    Fault::new(Some(kind), Some(&message))
}
