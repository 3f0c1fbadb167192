//! What an agent said, in terms that no longer depend on its vendor or version.

use std::borrow::Cow;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::form::Form;

/// A string that borrows from its frame unless it had escapes, also inside an `Option` or a list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(Cow::Borrowed(text))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Frame<'a> {
    /// The vendor's name for the event.
    pub(crate) name: Text<'a>,
    pub(crate) session: Option<Text<'a>>,
    pub(crate) directory: Option<Text<'a>>,
    pub(crate) moment: Moment<'a>,
}

#[derive(Debug, Default)]
pub(crate) enum Moment<'a> {
    /// Heartbeats and duplicates.
    Silent,
    /// Known by its name alone.
    #[default]
    Machinery,
    SessionStarted(Box<SessionInfo<'a>>),
    SessionEnded,
    /// The agent has shut down the frame's directory.
    Disposed,
    Compacted {
        trigger: Option<Text<'a>>,
        usage: Usage,
    },
    /// A user's message, as opposed to a later broadcast of it.
    Prompt {
        id: Text<'a>,
    },
    /// The running totals of one answer of the model.
    Answer {
        id: Text<'a>,
        usage: Usage,
        aborted: bool,
    },
    Busy,
    Retry {
        attempt: u64,
        message: Option<Text<'a>>,
    },
    /// `as_status` tells the status flip from the idle event that repeats it.
    Idle {
        as_status: bool,
        outcome: Option<Outcome<'a>>,
    },
    Error {
        fault: Fault<'a>,
        aborted: bool,
    },
    Tool(Box<Tool<'a>>),
    Ask(Box<Ask<'a>>),
    /// `reply` is the decision or the answers, as the vendor broadcast them.
    Replied {
        request: Text<'a>,
        reply: Value,
    },
    /// A question was put aside without an answer.
    Declined {
        request: Text<'a>,
    },
    Todos(Vec<Todo<'a>>),
    FileEdited {
        path: Option<Text<'a>>,
    },
    CommandExecuted {
        name: Option<Text<'a>>,
        arguments: Option<Text<'a>>,
    },
}

#[derive(Debug)]
pub(crate) struct SessionInfo<'a> {
    pub(crate) parent: Option<Text<'a>>,
    pub(crate) version: Option<Text<'a>>,
    pub(crate) title: Option<Text<'a>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Usage {
    pub(crate) input_tokens: u64,
    pub(crate) output_tokens: u64,
    pub(crate) dollars: f64,
}

impl Usage {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            dollars: (self.dollars + other.dollars).min(f64::MAX),
        }
    }
}

/// How a run ended.
#[derive(Debug, Clone)]
pub(crate) enum Outcome<'a> {
    Finished,
    Failed(Fault<'a>),
    Cancelled(Canceller),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Canceller {
    User,
    Control,
    Policy,
    Shutdown,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Fault<'a> {
    pub(crate) kind: Option<Text<'a>>,
    pub(crate) message: Option<Text<'a>>,
}

#[derive(Debug)]
pub(crate) struct Tool<'a> {
    pub(crate) call: Text<'a>,
    /// The message that made the call. Some providers use a call id again in the next one.
    pub(crate) message: Option<Text<'a>>,
    pub(crate) name: Option<Text<'a>>,
    pub(crate) arguments: Option<&'a RawValue>,
    pub(crate) stage: Stage<'a>,
}

#[derive(Debug)]
pub(crate) enum Stage<'a> {
    /// The model is still writing the arguments.
    Named,
    /// The hook that runs exactly once before each call.
    Intercepted,
    Running,
    Completed {
        output: Option<&'a RawValue>,
        exit: Exit,
        todos: Option<Vec<Todo<'a>>>,
    },
    Failed(Fault<'a>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Clean,
    Code(i64),
    Killed,
}

#[derive(Debug)]
pub(crate) struct Ask<'a> {
    /// The vendor's id.
    pub(crate) id: Text<'a>,
    pub(crate) call: Option<Text<'a>>,
    pub(crate) message: Option<Text<'a>>,
    pub(crate) wants: Wants<'a>,
}

#[derive(Debug)]
pub(crate) enum Wants<'a> {
    Permission(Permission<'a>),
    Answers(Form),
}

#[derive(Debug)]
pub(crate) struct Permission<'a> {
    pub(crate) action: Text<'a>,
    /// The whole command, path or title.
    pub(crate) summary: Option<Text<'a>>,
    /// The pieces of it that the agent's rules stopped at.
    pub(crate) resources: Vec<Text<'a>>,
    /// What `always` would allow from now on.
    pub(crate) grants: Vec<Text<'a>>,
    pub(crate) carrier: Carrier,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Carrier {
    /// A hook that the plugin holds open.
    Hook,
    /// The bus of a version that calls that hook first.
    AfterHook,
    Bus,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Todo<'a> {
    #[serde(borrow)]
    pub(crate) id: Option<Text<'a>>,
    #[serde(default)]
    pub(crate) content: Text<'a>,
    #[serde(default)]
    pub(crate) status: Text<'a>,
}
