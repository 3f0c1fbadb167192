//! The lines of each agent's log.

use serde_json::Value;

use super::{Entry, key};
use crate::dialect::values::{count, counts, list, string, word};
use crate::moment::{Fault, Usage};
use crate::profile::Hooked;

/// `line` is called only for a `kind` of line that is of use.
pub(super) fn entries(agent: Hooked, kind: &str, line: impl Fn() -> Value) -> Vec<Entry> {
    let entries = match (agent, kind) {
        (Hooked::Claude, "assistant") => claude_answer(&line()),
        (Hooked::Claude, "user" | "system" | "api-request" | "queue-operation") => {
            vec![claude_other(&line())]
        }
        (Hooked::Codex, "event_msg" | "response_item" | "token_usage_record") => {
            vec![codex(&line())]
        }
        (Hooked::Qwen, "assistant" | "user" | "system") => qwen(&line()),
        (Hooked::Copilot, _) => copilot(&line()),
        (Hooked::Gemini, _) => gemini(&line()),
        _ => Vec::new(),
    };
    entries.into_iter().flatten().collect()
}

fn claude_answer(line: &Value) -> Vec<Option<Entry>> {
    let message = &line["message"];
    if line["isApiErrorMessage"] == true {
        return vec![Some(Entry::Error(joined(&message["content"])))];
    }
    // Claude Code makes such a line up, to close a turn that it has found cut off.
    if message["model"] == "<synthetic>" {
        return Vec::new();
    }
    let names =
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
    let [fresh, written, cached, output] = counts(&message["usage"], names);
    let input = fresh.saturating_add(written).saturating_add(cached);
    let id = if line["uuid"].is_string() { &line["uuid"] } else { &message["id"] };
    let calls = list(&message["content"]).filter(|block| block["type"] == "tool_use");
    let calls = calls.flat_map(|call| {
        let command = string(&call["id"]).filter(|_| call["name"] == "Bash");
        let command = command.map(|id| Entry::Command { call: id, input: call["input"].clone() });
        [string(&call["id"]).map(Entry::Call), command]
    });
    let usage = Usage { written_tokens: written, ..Usage::of_tokens([input, cached, output]) };
    let spent = answer(&message["id"], usage.by(message["model"].as_str()));
    [spent, words(id, &message["content"])].into_iter().chain(calls).collect()
}

fn claude_other(line: &Value) -> Option<Entry> {
    match word(&line["type"]) {
        "user" if line["origin"]["kind"] == "human" => {
            prompt(&line["uuid"], &line["message"]["content"])
        }
        "system" if line["subtype"] == "api_error" => {
            Some(Entry::Retry(count(&line["retryAttempt"]).saturating_add(1)))
        }
        "queue-operation" if line["operation"] == "enqueue" => {
            string(&line["content"]).map(Entry::Queued)
        }
        "api-request" => string(&line["requestDigest"]).map(Entry::Request),
        _ => None,
    }
}

fn codex(line: &Value) -> Option<Entry> {
    let (payload, item) = (&line["payload"], &line["payload"]["item"]);
    let error = &payload["error"];
    match word(&payload["type"]) {
        "item_completed" if item["type"] == "AgentMessage" => words(&item["id"], &item["content"]),
        "item_completed" if item["type"] == "UserMessage" => prompt(&item["id"], &item["content"]),
        "function_call" | "custom_tool_call" => string(&payload["call_id"]).map(Entry::Call),
        "task_complete" if error.is_object() => Some(Entry::Failed(Fault::new(
            error["codex_error_info"].as_str(),
            error["message"].as_str(),
        ))),
        _ if line["type"] == "token_usage_record" => {
            let names = ["input_tokens", "cached_input_tokens", "output_tokens"];
            spent(counts(&payload["usage"], names), &payload["model"])
        }
        _ => None,
    }
}

fn qwen(line: &Value) -> Vec<Option<Entry>> {
    let (parts, event) = (&line["message"]["parts"], &line["systemPayload"]["uiEvent"]);
    match word(&line["type"]) {
        "assistant" => {
            let calls = list(parts).filter_map(|part| part.get("functionCall"));
            let calls = calls.map(|call| Some(Entry::Call(key(&call["args"]))));
            [words(&line["uuid"], parts)].into_iter().chain(calls).collect()
        }
        "user" if line["provenance"] == "real_user" => vec![prompt(&line["uuid"], parts)],
        // Unlike an answer's own line, this is there for a subagent's answers too.
        _ if event["event.name"] == "qwen-code.api_response" => {
            let names = ["input_token_count", "cached_content_token_count", "total_token_count"];
            let [input, cached, total] = counts(event, names);
            let output = count(&event["output_token_count"]).max(total.saturating_sub(input));
            vec![spent([input, cached, output], &event["model"])]
        }
        _ => Vec::new(),
    }
}

fn copilot(line: &Value) -> Vec<Option<Entry>> {
    let data = &line["data"];
    let entry = match word(&line["type"]) {
        "assistant.message" => {
            let calls = list(&data["toolRequests"]);
            let calls = calls.map(|call| Some(Entry::Call(key(&call["arguments"]))));
            return [words(&line["id"], &data["content"])].into_iter().chain(calls).collect();
        }
        "user.message" => prompt(&line["id"], &data["content"]),
        "session.usage_record" => {
            let names = ["inputTokens", "cacheReadTokens", "outputTokens"];
            spent(
                counts(&data["usage"], names),
                data.get("model").unwrap_or(&data["usage"]["model"]),
            )
        }
        "session.error" => Some(Entry::Failed(Fault {
            status: data["statusCode"].as_u64(),
            ..Fault::new(data["errorType"].as_str(), data["message"].as_str())
        })),
        "permission.completed" => Some(Entry::Answered {
            is_allowed: word(&data["result"]["kind"]).starts_with("approved"),
        }),
        // Esc before the first word of a reply takes the turn back, and leaves only this.
        "session.usage_checkpoint" => {
            let source = &data["promptCacheBreakState"][0]["pendingRewriteSources"][0];
            (source == "rewind").then_some(Entry::Cancelled)
        }
        // The start of the stop hook, which comes after the last of the reply.
        "hook.start" => {
            let is_own = data["input"]["parentAgentId"].is_null();
            (is_own && data["input"]["stopReason"].is_string()).then_some(Entry::TurnOver)
        }
        "abort" => Some(Entry::Cancelled),
        _ => None,
    };
    vec![entry]
}

/// It writes a message again whenever one of its calls moves on.
fn gemini(line: &Value) -> Vec<Option<Entry>> {
    let content = &line["content"];
    match word(&line["type"]) {
        "gemini" => {
            let is_cancelled = list(&line["toolCalls"]).any(|call| call["status"] == "cancelled");
            // Its hooks tell the other tokens, and those of subagents too.
            let cached = Usage::of_tokens([0, count(&line["tokens"]["cached"]), 0]);
            let cached = answer(&line["id"], cached.by(line["model"].as_str()));
            vec![cached, words(&line["id"], content), is_cancelled.then_some(Entry::Cancelled)]
        }
        "user" if !word(&content[0]["text"]).starts_with("<session_context>") => {
            vec![prompt(&line["id"], content)]
        }
        "error" => vec![string(content).map(Entry::Error)],
        "info" if content == "Request cancelled." => vec![Some(Entry::Cancelled)],
        _ => Vec::new(),
    }
}

fn answer(id: &Value, usage: Usage) -> Option<Entry> {
    Some(Entry::Answer { id: string(id)?, usage })
}

fn spent(tokens: [u64; 3], model: &Value) -> Option<Entry> {
    Some(Entry::Spent(Usage::of_tokens(tokens).by(model.as_str())))
}

fn words(id: &Value, content: &Value) -> Option<Entry> {
    let text = Some(joined(content)).filter(|text| !text.trim().is_empty())?;
    Some(Entry::Words { id: string(id)?, text })
}

fn prompt(id: &Value, content: &Value) -> Option<Entry> {
    Some(Entry::Prompt { id: string(id)?, text: joined(content) })
}

/// The text of a message, which is a string or a list of parts. Reasoning is left out.
fn joined(content: &Value) -> String {
    let parts = list(content).filter(|part| part["thought"] != true);
    string(content).unwrap_or_else(|| parts.filter_map(|part| part["text"].as_str()).collect())
}
