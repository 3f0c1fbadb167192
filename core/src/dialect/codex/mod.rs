//! The JSON-RPC of Codex's app server, as seen on 0.177.3.
//!
//! One of its messages seldom says enough alone, so the feed restates each as a [`Note`], which can
//! be read with no state, and again after it was held back.

pub(crate) mod asks;
pub(crate) mod calls;
pub(crate) mod items;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::error_message;
use super::values::{count, counts, list, text, word};
use crate::moment::{
    Canceller, Fault, Frame, Moment, Outcome, Reach, Said, SessionInfo, Text, Todo, Usage,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Topic {
    Started,
    Described,
    Resumed,
    Closed,
    Prompt,
    Busy,
    Retry,
    Writing,
    Said,
    Call,
    Compacted,
    Tokens,
    Steps,
    Ask,
    Settled,
    TurnEnded,
}

/// `Lifted` is for the parts that a moment borrows as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Note<Lifted = Value> {
    pub(crate) thread: String,
    pub(crate) topic: Topic,
    pub(crate) body: Value,
    arguments: Option<Lifted>,
    content: Option<Lifted>,
}

impl Note {
    pub(crate) fn new(thread: &str, topic: Topic, body: Value) -> Self {
        Self { thread: thread.to_owned(), topic, body, arguments: None, content: None }
    }
}

/// Reads a [`Note`].
pub(crate) fn decode(json: &str) -> Option<Frame<'_>> {
    let Note::<&RawValue> { thread, topic, body, arguments, content } =
        serde_json::from_str(json).ok()?;
    let (name, moment) = match topic {
        Topic::Started => ("thread.started", Moment::SessionStarted(session(&body))),
        Topic::Described => ("thread.updated", Moment::Described(session(&body))),
        Topic::Resumed => ("thread.resumed", Moment::Resumed),
        Topic::Closed => ("thread.closed", Moment::SessionEnded),
        Topic::Prompt => {
            ("user.message", Moment::Prompt { id: text(&body["id"])?, text: text(&body["text"]) })
        }
        Topic::Busy => ("turn.started", Moment::Busy),
        Topic::Retry => {
            let attempt = body["attempt"].as_u64()?;
            ("turn.retried", Moment::Retry { attempt, message: text(&body["message"]) })
        }
        Topic::Writing => {
            ("agent.message.delta", Moment::Writing { piece: None, text: text(&body)? })
        }
        Topic::Said => {
            let id = text(&body["id"])?;
            let said = Said { message: id.clone(), id, text: content?, is_finished: true };
            ("agent.message", Moment::Said(said.into()))
        }
        Topic::Call => ("tool.call", Moment::Tool(items::tool(&body, arguments, content)?.into())),
        Topic::Compacted => {
            ("thread.compacted", Moment::Compacted { trigger: None, usage: Usage::default() })
        }
        Topic::Tokens => ("token.usage", tokens(&body)),
        Topic::Steps => ("plan.updated", Moment::Todos(list(&body).map(step).collect())),
        Topic::Ask => ("request.asked", Moment::Ask(asks::ask(&body)?.into())),
        Topic::Settled => {
            let reply = body.get("reply").filter(|reply| !reply.is_null()).cloned();
            ("request.resolved", Moment::Settled { request: text(&body["id"])?, reply })
        }
        Topic::TurnEnded => ("turn.completed", Moment::ended(outcome(&body))),
    };
    let directory =
        text(&body["cwd"]).filter(|_| matches!(topic, Topic::Started | Topic::Described));
    Some(Frame { name: name.into(), session: Some(Text(thread.into())), directory, moment })
}

pub(crate) fn outcome(turn: &Value) -> Outcome {
    match word(&turn["status"]) {
        "completed" => Outcome::Finished,
        "interrupted" => Outcome::Cancelled(Canceller::User),
        "failed" => Outcome::Failed(fault(&turn["error"])),
        _ => Outcome::Unknown,
    }
}

/// The kind is a word, or the one key of an object.
fn fault(error: &Value) -> Fault {
    let info = &error["codexErrorInfo"];
    let keyed = info.as_object().and_then(|info| info.iter().next());
    let message = error["message"].as_str().map(|message| {
        // A provider's answer is passed on as it came.
        let body: Value = serde_json::from_str(message).unwrap_or_default();
        let inner = body["error"]["message"].as_str();
        inner.map_or_else(|| error_message(message.as_bytes()), str::to_owned)
    });
    let kind = info.as_str().or(keyed.map(|(kind, _)| kind.as_str()));
    let status = keyed.and_then(|(_, detail)| detail["httpStatusCode"].as_u64());
    Fault { status, ..Fault::new(kind, message.as_deref()) }
}

fn session(thread: &Value) -> Box<SessionInfo<'static>> {
    let is_child = thread["parentThreadId"].is_string();
    Box::new(SessionInfo {
        parent: text(&thread["parentThreadId"]),
        version: text(&thread["cliVersion"]),
        title: text(&thread["name"]).or(text(&thread["agentNickname"]).filter(|_| is_child)),
        settings: Vec::from_iter(
            text(&thread["model"]).map(|model| ("gen_ai.request.model", model)),
        ),
        reach: Some(Reach::default()),
        ..SessionInfo::default()
    })
}

/// The thread's total names the answer, so that a repeated count adds nothing.
fn tokens(told: &Value) -> Moment<'static> {
    let (id, last) = (Text(told["total"]["totalTokens"].to_string().into()), &told["last"]);
    let usage = Usage {
        written_tokens: count(&last["cacheWriteInputTokens"]),
        context: last["totalTokens"].as_u64().zip(told["modelContextWindow"].as_u64()),
        ..Usage::of_tokens(counts(last, ["inputTokens", "cachedInputTokens", "outputTokens"]))
    };
    Moment::tokens(id, usage)
}

fn step(step: &Value) -> Todo<'static> {
    let status = word(&step["status"]).replace("inProgress", "in_progress");
    Todo { id: None, content: text(&step["step"]).unwrap_or_default(), status: Text(status.into()) }
}
