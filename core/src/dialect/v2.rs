//! The events of OpenCode 2.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::asks::{AskWire, ReplyWire};
use super::envelope::Location;
use super::v1::{Delta, Other, ask};
use super::{Tokens, ToolMetadata, fault, leniently, usage};
use crate::moment::{
    Canceller, Fault, Frame, Moment, Outcome, Said, SessionInfo, Stage, Text, Tool,
};

pub(super) fn decode<'a, D: Deserializer<'a>>(
    frame: &mut Frame<'a>,
    body: D,
) -> Result<(), D::Error> {
    (frame.session, frame.moment) = match &*frame.name {
        "permission.asked" => ask(AskWire::deserialize(body)?),
        "session.text.delta" => Delta::deserialize(body)?.read(),
        "form.created" => ask(FormCreated::deserialize(body)?.form),
        name @ ("permission.replied" | "form.replied" | "form.cancelled") => {
            ReplyWire::deserialize(body)?.read(name)
        }
        name => match name.strip_prefix("session.").and_then(reader) {
            Some(read) => {
                let mut data = Data::deserialize(body)?;
                frame.directory = data.location.take().and_then(|location| location.directory);
                (data.session.take(), read(data))
            }
            None => (Other::deserialize(body)?.session(name), Moment::Other),
        },
    };
    Ok(())
}

/// How to read each `session.*` event that means more than its name.
fn reader(name: &str) -> Option<for<'a> fn(Data<'a>) -> Moment<'a>> {
    Some(match name {
        "created" => |Data { parent, version, title, .. }| {
            let info = SessionInfo { parent, version, title, ..SessionInfo::default() };
            Moment::SessionStarted(Box::new(info))
        },
        "renamed" => |data| Moment::titled(data.title),
        "deleted" => |_| Moment::SessionEnded,
        "inbox.enqueued" => |data| match data.inbox.zip(data.item) {
            Some((id, Item { kind, payload })) if matches!(&*kind, "user" | "compaction") => {
                Moment::Prompt { id, text: leniently::<Payload<'_>>(payload).text }
            }
            _ => Moment::Other,
        },
        "text.started" => |data| {
            let (id, message) = (Text::default(), data.message.unwrap_or_default());
            Moment::Said(Box::new(Said { id, message, text: RawValue::NULL, is_finished: false }))
        },
        "text.ended" => |data| match data.message.zip(data.text) {
            Some((message, text)) => said(message, data.ordinal.unwrap_or_default(), text),
            None => Moment::Other,
        },
        // There is no status event. A step shows work after a retry, and in a run met mid-life.
        "execution.started" | "step.started" => |_| Moment::Busy,
        "execution.succeeded" => |_| Moment::ended(Outcome::Finished),
        "execution.failed" => |data| Moment::ended(Outcome::Failed(data.fault())),
        "execution.interrupted" => |data| {
            Moment::ended(match data.reason.as_deref() {
                Some("shutdown") => Outcome::Halted,
                Some("inactivity") => Outcome::Cancelled(Canceller::Policy),
                _ => Outcome::Cancelled(Canceller::User),
            })
        },
        "retry.scheduled" => |data| Moment::Retry {
            // The vendor numbers the tries, so its first retry is 2.
            attempt: data.attempt.unwrap_or_default().saturating_sub(1),
            message: data.fault().message,
        },
        "step.ended" | "step.failed" => {
            |data| Moment::tokens(data.message.unwrap_or_default(), usage(data.tokens, data.cost))
        }
        "compaction.ended" => {
            |data| Moment::Compacted { trigger: data.reason, usage: usage(data.tokens, data.cost) }
        }
        "compaction.failed" => |data| Moment::Error { fault: data.fault(), aborted: false },
        "tool.input.started" => |data| data.tool(Stage::Named),
        "tool.called" => |data| data.tool(Stage::Running),
        "tool.success" => |data| {
            let stage = completed(data.content, data.metadata);
            data.tool(stage)
        },
        "tool.failed" => |data| {
            let fault = data.fault();
            data.tool(Stage::Failed(fault))
        },
        _ => return None,
    })
}

pub(super) fn said<'a>(message: Text<'a>, ordinal: u64, text: &'a RawValue) -> Moment<'a> {
    let id = Text(format!("{}_{ordinal}", &*message).into());
    Moment::Said(Box::new(Said { id, message, text, is_finished: true }))
}

pub(super) fn completed<'a>(
    content: Option<&'a RawValue>,
    metadata: Option<&'a RawValue>,
) -> Stage<'a> {
    let metadata: ToolMetadata<'_> = leniently(metadata);
    let (output, exit) = (content.map(Cow::Borrowed), metadata.exit());
    Stage::Completed { output, exit, todos: metadata.todos }
}

#[derive(Deserialize)]
struct FormCreated<'a> {
    #[serde(borrow)]
    form: AskWire<'a>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow, rename = "sessionID")]
    session: Option<Text<'a>>,
    location: Option<Location<'a>>,
    #[serde(rename = "parentID")]
    parent: Option<Text<'a>>,
    version: Option<Text<'a>>,
    title: Option<Text<'a>>,
    #[serde(rename = "inboxID")]
    inbox: Option<Text<'a>>,
    item: Option<Item<'a>>,
    text: Option<&'a RawValue>,
    ordinal: Option<u64>,
    reason: Option<Text<'a>>,
    error: Option<ErrorWire<'a>>,
    attempt: Option<u64>,
    #[serde(rename = "assistantMessageID")]
    message: Option<Text<'a>>,
    tokens: Option<Tokens>,
    cost: Option<f64>,
    #[serde(rename = "id")]
    call: Option<Text<'a>>,
    name: Option<Text<'a>>,
    input: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
    metadata: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow, default, rename = "type")]
    kind: Text<'a>,
    payload: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
}

#[derive(Deserialize)]
pub(super) struct ErrorWire<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    message: Option<Text<'a>>,
    status: Option<u64>,
}

impl ErrorWire<'_> {
    pub(super) fn fault(&self) -> Fault {
        fault(self.kind.as_deref(), self.message.as_deref(), self.status)
    }
}

impl<'a> Data<'a> {
    fn fault(&self) -> Fault {
        self.error.as_ref().map(ErrorWire::fault).unwrap_or_default()
    }

    fn tool(self, stage: Stage<'a>) -> Moment<'a> {
        let Some(call) = self.call else { return Moment::Other };
        let tool = Tool::new(call, self.name, self.input, stage);
        Moment::Tool(Box::new(Tool { message: self.message, ..tool }))
    }
}
