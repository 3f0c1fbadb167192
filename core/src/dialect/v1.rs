//! The bus events of OpenCode 1.0, 1.x and Kilo.
//!
//! 1.x names the session beside the body. 1.0 names it only inside `info` or `part`.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::asks::{AskWire, ReplyWire};
use super::{Tokens, ToolMetadata, leniently, usage};
use crate::moment::{Carrier, Fault, Frame, Moment, SessionInfo, Stage, Text, Todo, Tool};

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
        "message.updated" => About::<Message<'a>>::deserialize(body)?.info.read(),
        "session.created" => {
            let Session { id, directory, parent, version, title } = About::deserialize(body)?.info;
            frame.directory = directory;
            (Some(id), Moment::SessionStarted(Box::new(SessionInfo { parent, version, title })))
        }
        "session.deleted" => {
            (Some(About::<Session<'a>>::deserialize(body)?.info.id), Moment::SessionEnded)
        }
        name @ ("permission.asked" | "permission.updated" | "question.asked") => {
            let carrier =
                if name == "permission.updated" { Carrier::AfterHook } else { Carrier::Bus };
            let (session, ask) = AskWire::deserialize(body)?.read(carrier);
            (Some(session), Moment::Ask(ask))
        }
        name @ ("permission.replied" | "question.replied" | "question.rejected") => {
            let (session, moment) = ReplyWire::deserialize(body)?.read(name);
            (Some(session), moment)
        }
        name @ ("session.status"
        | "session.idle"
        | "session.error"
        | "session.compacted"
        | "todo.updated"
        | "file.edited"
        | "command.executed"
        | "server.instance.disposed") => {
            let mut small = Small::deserialize(body)?;
            frame.directory = small.directory.take();
            (small.session.take(), small.read(name))
        }
        name => (Other::deserialize(body)?.session(name), Moment::Machinery),
    };
    Ok(())
}

#[derive(Deserialize)]
pub(super) struct About<T> {
    pub(super) info: T,
}

#[derive(Deserialize)]
struct Session<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    directory: Option<Text<'a>>,
    #[serde(rename = "parentID")]
    parent: Option<Text<'a>>,
    version: Option<Text<'a>>,
    title: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    #[serde(rename = "sessionID")]
    session: Text<'a>,
    role: Text<'a>,
    summary: Option<IgnoredAny>,
    tokens: Option<Tokens>,
    cost: Option<f64>,
    error: Option<ErrorWire<'a>>,
}

impl<'a> Message<'a> {
    fn read(self) -> (Option<Text<'a>>, Moment<'a>) {
        let moment = match &*self.role {
            // A user's message is broadcast again, even after the idle, once it has a summary.
            "user" if self.summary.is_none() => Moment::Prompt { id: self.id },
            "assistant" => Moment::Answer {
                id: self.id,
                usage: usage(self.tokens, self.cost),
                aborted: self.error.is_some_and(|error| error.name.as_deref() == Some(ABORTED)),
            },
            _ => Moment::Machinery,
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
}

#[derive(Deserialize)]
struct PartUpdate<'a> {
    #[serde(borrow)]
    part: Part<'a>,
}

#[derive(Deserialize)]
struct Part<'a> {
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
    time: Option<ToolTimes>,
}

#[derive(Deserialize)]
struct ToolTimes {
    compacted: Option<IgnoredAny>,
}

impl<'a> Part<'a> {
    fn read(self) -> (Option<Text<'a>>, Moment<'a>) {
        let tool = self.call.zip(self.state).and_then(|(call, state)| {
            let stage = match &*state.status {
                // Pruning broadcasts old calls again.
                _ if state.time.is_some_and(|time| time.compacted.is_some()) => return None,
                "pending" => Stage::Named,
                "running" => Stage::Running,
                "completed" => Stage::Completed {
                    output: state.output,
                    exit: leniently::<ToolMetadata<'_>>(state.metadata).exit(),
                    todos: None,
                },
                "error" => Stage::Failed(Fault { kind: None, message: leniently(state.error) }),
                _ => return None,
            };
            Some(Tool {
                call,
                message: self.message,
                name: self.tool,
                arguments: state.input,
                stage,
            })
        });
        (Some(self.session), tool.map_or(Moment::Machinery, |tool| Moment::Tool(Box::new(tool))))
    }
}

/// The events whose bodies are a field or two.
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

impl<'a> Small<'a> {
    fn read(self, name: &str) -> Moment<'a> {
        match (name, self.status) {
            ("session.status", Some(Status { kind, attempt, message })) => match &*kind {
                "busy" => Moment::Busy,
                "retry" => Moment::Retry { attempt: attempt.unwrap_or_default(), message },
                "idle" => Moment::Idle { as_status: true, outcome: None },
                _ => Moment::Machinery,
            },
            ("session.idle", _) => Moment::Idle { as_status: false, outcome: None },
            ("session.error", _) => {
                let ErrorWire { name, data } = self.error.unwrap_or_default();
                let ErrorData { message } = leniently(data);
                Moment::Error {
                    aborted: name.as_deref() == Some(ABORTED),
                    fault: Fault { kind: name, message },
                }
            }
            ("session.compacted", _) => {
                Moment::Compacted { trigger: None, usage: Default::default() }
            }
            ("todo.updated", _) => Moment::Todos(self.todos.unwrap_or_default()),
            ("file.edited", _) => Moment::FileEdited { path: self.file },
            ("command.executed", _) => {
                Moment::CommandExecuted { name: self.name, arguments: self.arguments }
            }
            ("server.instance.disposed", _) => Moment::Disposed,
            _ => Moment::Machinery,
        }
    }
}

/// Any other event, deltas among them: only its session is read.
#[derive(Default, Deserialize)]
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
