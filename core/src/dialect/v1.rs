//! The bus events of OpenCode 1.0, 1.x and Kilo.
//!
//! 1.x names the session beside the body. 1.0 names it only inside `info` or `part`.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::asks::{AskWire, ReplyWire};
use super::{Tokens, ToolMetadata, fault, leniently, usage};
use crate::moment::{Fault, Frame, Moment, Said, SessionInfo, Stage, Text, Todo, Tool};

pub(super) const ABORTED: &str = "MessageAbortedError";

pub(super) fn decode<'a, D: Deserializer<'a>>(
    frame: &mut Frame<'a>,
    body: D,
) -> Result<(), D::Error> {
    (frame.session, frame.moment) = match &*frame.name {
        "server.heartbeat" | "sync" => {
            IgnoredAny::deserialize(body)?;
            (None, Moment::Silent)
        }
        "message.part.updated" => PartUpdate::deserialize(body)?.part.read(),
        "message.part.delta" => Delta::deserialize(body)?.read(),
        "message.updated" => About::<Message<'a>>::deserialize(body)?.info.read(),
        name @ ("session.created" | "session.updated") => {
            let mut session: Session<'a> = About::deserialize(body)?.info;
            frame.directory = session.directory.take();
            let (id, info) = session.read();
            let moment =
                if name == "session.created" { Moment::SessionStarted } else { Moment::Described };
            (Some(id), moment(info))
        }
        "session.deleted" => {
            (Some(About::<Session<'a>>::deserialize(body)?.info.id), Moment::SessionEnded)
        }
        "permission.asked" | "permission.updated" | "question.asked" | "suggestion.shown" => {
            ask(AskWire::deserialize(body)?)
        }
        name @ ("permission.replied"
        | "question.replied"
        | "question.rejected"
        | "suggestion.accepted"
        | "suggestion.dismissed") => ReplyWire::deserialize(body)?.read(name),
        name => match reader(name) {
            Some(read) => {
                let mut small = Small::deserialize(body)?;
                frame.directory = small.directory.take();
                (small.session.take(), read(small))
            }
            None => (Other::deserialize(body)?.session(name), Moment::Other),
        },
    };
    Ok(())
}

/// How to read each event whose body is a field or two.
fn reader(name: &str) -> Option<for<'a> fn(Small<'a>) -> Moment<'a>> {
    Some(match name {
        "session.status" => |body| body.status.map_or(Moment::Other, Status::read),
        "session.idle" => |_| Moment::Idle { as_status: false, outcome: None },
        "session.error" => |body| {
            let fault = body.error.unwrap_or_default().fault();
            Moment::Error { aborted: fault.kind.as_deref() == Some(ABORTED), fault }
        },
        "session.compacted" => |_| Moment::Compacted { trigger: None, usage: Default::default() },
        "todo.updated" => |body| Moment::Todos(body.todos.unwrap_or_default()),
        "file.edited" => |body| Moment::FileEdited { path: body.file },
        "command.executed" => {
            |Small { name, arguments, .. }| Moment::CommandExecuted { name, arguments }
        }
        "server.instance.disposed" => |_| Moment::Disposed,
        _ => return None,
    })
}

pub(super) fn ask(wire: AskWire<'_>) -> (Option<Text<'_>>, Moment<'_>) {
    let (session, ask) = wire.read();
    (Some(session), Moment::Ask(ask))
}

#[derive(Deserialize)]
struct About<T> {
    info: T,
}

#[derive(Deserialize)]
pub(super) struct Session<'a> {
    #[serde(borrow, default)]
    id: Text<'a>,
    pub(super) directory: Option<Text<'a>>,
    #[serde(rename = "parentID")]
    parent: Option<Text<'a>>,
    version: Option<Text<'a>>,
    title: Option<Text<'a>>,
}

impl<'a> Session<'a> {
    pub(super) fn read(self) -> (Text<'a>, Box<SessionInfo<'a>>) {
        let Self { id, parent, version, title, .. } = self;
        let is_untitled = title.as_ref().is_some_and(|title| {
            ["New session - 20", "Child session - 20"].iter().any(|start| title.starts_with(start))
        });
        let info = SessionInfo { parent, version, title, is_untitled, ..SessionInfo::default() };
        (id, Box::new(info))
    }
}

#[derive(Deserialize)]
pub(super) struct Message<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    #[serde(rename = "sessionID")]
    session: Text<'a>,
    role: Text<'a>,
    summary: Option<&'a RawValue>,
    tokens: Option<Tokens>,
    cost: Option<f64>,
    error: Option<ErrorWire<'a>>,
}

impl<'a> Message<'a> {
    pub(super) fn read(self) -> (Option<Text<'a>>, Moment<'a>) {
        let moment = match &*self.role {
            // A user's message is broadcast again, even after the idle, once it has a summary.
            "user" if self.summary.is_none() => Moment::Prompt { id: self.id, text: None },
            "assistant" => Moment::Answer {
                id: self.id,
                usage: usage(self.tokens, self.cost),
                aborted: self.error.is_some_and(|error| error.name.as_deref() == Some(ABORTED)),
                is_summary: self.summary.is_some_and(|summary| summary.get() == "true"),
            },
            _ => Moment::Other,
        };
        (Some(self.session), moment)
    }
}

#[derive(Default, Deserialize)]
pub(super) struct ErrorWire<'a> {
    #[serde(borrow)]
    pub(super) name: Option<Text<'a>>,
    data: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct ErrorData<'a> {
    #[serde(borrow)]
    message: Option<Text<'a>>,
    #[serde(rename = "statusCode")]
    status: Option<u64>,
}

impl ErrorWire<'_> {
    pub(super) fn fault(&self) -> Fault {
        let ErrorData { message, status } = leniently(self.data);
        fault(self.name.as_deref(), message.as_deref(), status)
    }
}

/// More of a part, which may be reasoning.
#[derive(Deserialize)]
pub(super) struct Delta<'a> {
    #[serde(borrow, rename = "sessionID")]
    session: Option<Text<'a>>,
    #[serde(rename = "partID")]
    piece: Option<Text<'a>>,
    delta: Option<Text<'a>>,
}

impl<'a> Delta<'a> {
    pub(super) fn read(self) -> (Option<Text<'a>>, Moment<'a>) {
        (self.session, Moment::Writing { piece: self.piece, text: self.delta.unwrap_or_default() })
    }
}

#[derive(Deserialize)]
struct PartUpdate<'a> {
    #[serde(borrow)]
    part: Part<'a>,
}

#[derive(Deserialize)]
pub(super) struct Part<'a> {
    id: Option<Text<'a>>,
    #[serde(rename = "type")]
    kind: Option<Text<'a>>,
    text: Option<&'a RawValue>,
    /// Text that the agent or a plugin added, and that the person never sees.
    synthetic: Option<bool>,
    time: Option<Times>,
    #[serde(borrow, rename = "sessionID")]
    session: Text<'a>,
    #[serde(rename = "messageID")]
    message: Option<Text<'a>>,
    #[serde(rename = "callID")]
    call: Option<Text<'a>>,
    tool: Option<Text<'a>>,
    state: Option<ToolState<'a>>,
}

#[derive(Deserialize)]
struct ToolState<'a> {
    #[serde(borrow)]
    status: Text<'a>,
    input: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
    metadata: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
    time: Option<Times>,
}

#[derive(Default, Deserialize)]
struct Times {
    start: Option<f64>,
    end: Option<f64>,
    compacted: Option<IgnoredAny>,
}

impl<'a> Part<'a> {
    pub(super) fn read(self) -> (Option<Text<'a>>, Moment<'a>) {
        if self.kind.as_deref() == Some("text") && self.synthetic != Some(true) {
            let is_finished = self.time.is_some_and(|time| time.end.is_some());
            let said = self.id.zip(self.message).zip(self.text).map(|((id, message), text)| {
                Moment::Said(Box::new(Said { id, message, text, is_finished }))
            });
            return (Some(self.session), said.unwrap_or_default());
        }
        let tool = self.call.zip(self.state).and_then(|(call, state)| {
            let time = state.time.unwrap_or_default();
            let stage = match &*state.status {
                // Pruning broadcasts old calls again.
                _ if time.compacted.is_some() => return None,
                "pending" => Stage::Named,
                "running" => Stage::Running,
                "completed" => Stage::Completed {
                    output: state.output.map(Cow::Borrowed),
                    exit: leniently::<ToolMetadata<'_>>(state.metadata).exit(),
                    todos: None,
                },
                "error" => {
                    let message: Option<Text<'_>> = leniently(state.error);
                    Stage::Failed(fault(None, message.as_deref(), None))
                }
                _ => return None,
            };
            let millis = time.end.zip(time.start).map(|(end, start)| (end - start) as u64);
            let tool = Tool::new(call, self.tool, state.input, stage);
            Some(Tool { message: self.message, millis, ..tool })
        });
        (Some(self.session), tool.map_or(Moment::Other, |tool| Moment::Tool(Box::new(tool))))
    }
}

#[derive(Deserialize)]
struct Small<'a> {
    #[serde(borrow, rename = "sessionID")]
    session: Option<Text<'a>>,
    status: Option<Status<'a>>,
    error: Option<ErrorWire<'a>>,
    todos: Option<Vec<Todo<'a>>>,
    file: Option<Text<'a>>,
    name: Option<Text<'a>>,
    arguments: Option<Text<'a>>,
    directory: Option<Text<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Status<'a> {
    #[serde(borrow, rename = "type")]
    pub(super) kind: Text<'a>,
    attempt: Option<u64>,
    message: Option<Text<'a>>,
}

impl<'a> Status<'a> {
    fn read(self) -> Moment<'a> {
        let Self { kind, attempt, message } = self;
        match &*kind {
            "busy" => Moment::Busy,
            "retry" => Moment::Retry { attempt: attempt.unwrap_or_default(), message },
            "idle" => Moment::Idle { as_status: true, outcome: None },
            _ => Moment::Other,
        }
    }
}

/// Any other event: only its session is read.
#[derive(Deserialize)]
pub(super) struct Other<'a> {
    #[serde(borrow, rename = "sessionID")]
    session: Option<Text<'a>>,
    info: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Owner<'a> {
    #[serde(borrow, rename = "sessionID")]
    session: Option<Text<'a>>,
    id: Option<Text<'a>>,
}

impl<'a> Other<'a> {
    pub(super) fn session(self, name: &str) -> Option<Text<'a>> {
        self.session.or_else(|| {
            let owner: Owner<'a> = leniently(self.info);
            owner.session.or(owner.id.filter(|_| name.starts_with("session.")))
        })
    }
}
