//! What an agent said, in terms that no longer depend on its vendor or version.

mod ask;
mod usage;

use std::borrow::Cow;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use ask::{
    ALLOW_ALWAYS_DENY, ALLOW_DENY, Ask, AskKind, DENY, ONCE_ALWAYS_REJECT, Options, PLAN_OPTIONS,
    Permission, Wants, plan_options,
};
pub(crate) use usage::{Model, Usage};

/// A string that borrows from its frame unless it had escapes, also inside an `Option` or a list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Text<'static> {
    pub(crate) fn owned(text: &str) -> Self {
        Self(text.to_owned().into())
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
    Other,
    SessionStarted(Box<SessionInfo<'a>>),
    /// What is now true of a session that began earlier.
    Described(Box<SessionInfo<'a>>),
    SessionEnded,
    /// The session is in use, even if it has ended before.
    Resumed,
    /// A subagent that works within the session begins or ends.
    Delegated {
        id: Text<'a>,
        kind: Option<Text<'a>>,
        has_stopped: bool,
        /// What it has used, once it has stopped.
        usage: Usage,
    },
    /// The agent has shut down the frame's directory.
    Disposed,
    Compacted {
        trigger: Option<Text<'a>>,
        usage: Usage,
    },
    /// A user's message, as opposed to a later broadcast of it.
    Prompt {
        id: Text<'a>,
        text: Option<Text<'a>>,
    },
    Said(Box<Said<'a>>),
    /// More of the reply that is being written. It names its piece if it may be of another kind.
    Writing {
        piece: Option<Text<'a>>,
        text: Text<'a>,
    },
    /// A whole piece of the conversation, from an agent with hooks. It may be from before its run.
    Words {
        id: Text<'a>,
        text: Text<'a>,
        is_users: bool,
    },
    /// Tokens that nothing has told of before.
    Spent(Usage),
    /// The running totals of one answer of the model.
    Answer {
        id: Text<'a>,
        usage: Usage,
        aborted: bool,
        /// It condenses the conversation, and is no part of it.
        is_summary: bool,
    },
    Busy,
    /// The agent has replied, and its run goes on in subagents.
    AwaitingSubagents,
    /// The kinds of the tasks that will outlast the run, which is about to end.
    LeftRunning(Vec<String>),
    Retry {
        attempt: u64,
        message: Option<Text<'a>>,
    },
    /// `as_status` tells the status flip from the idle event that repeats it.
    Idle {
        as_status: bool,
        outcome: Option<Outcome>,
    },
    Error {
        fault: Fault,
        aborted: bool,
    },
    Tool(Box<Tool<'a>>),
    Ask(Box<Ask>),
    /// `reply` is the decision or the answers, as the vendor broadcast them. Without one, a question
    /// was put aside.
    Settled {
        request: Text<'a>,
        reply: Option<Value>,
    },
    /// An ask is over, and nothing tells how.
    Lapsed {
        request: Text<'a>,
    },
    /// A rule has stopped a call in its hook.
    Denied(Box<(Ask, crate::policy::Ruling)>),
    /// From now on the agent has worked out of sight.
    Unseen(Gap),
    /// A cancel has to wait for the agent's next hook, or such a hook has carried it.
    Stopping {
        is_delivered: bool,
    },
    Todos(Vec<Todo<'a>>),
    /// One task is added, changed or `deleted`. What is empty stays as it was.
    TodoChanged(Todo<'a>),
    FileEdited {
        path: Option<Text<'a>>,
    },
    CommandExecuted {
        name: Option<Text<'a>>,
        arguments: Option<Text<'a>>,
    },
}

impl<'a> Moment<'a> {
    /// An answer of which only the tokens are known.
    pub(crate) fn tokens(id: Text<'a>, usage: Usage) -> Self {
        Self::Answer { id, usage, aborted: false, is_summary: false }
    }

    pub(crate) fn titled(title: Option<Text<'a>>) -> Self {
        Self::Described(Box::new(SessionInfo { title, ..SessionInfo::default() }))
    }

    /// The end of a run, from an agent that says how it ended.
    pub(crate) fn ended(outcome: Outcome) -> Self {
        Self::Idle { as_status: true, outcome: Some(outcome) }
    }
}

#[derive(Debug, Default)]
pub(crate) struct SessionInfo<'a> {
    pub(crate) parent: Option<Text<'a>>,
    pub(crate) version: Option<Text<'a>>,
    pub(crate) title: Option<Text<'a>>,
    /// The title is one that the agent gives every session until it has a better.
    pub(crate) is_untitled: bool,
    /// Words of the agent's about a start, each under its name in the event.
    pub(crate) settings: Vec<(&'static str, Text<'a>)>,
    pub(crate) reach: Option<Reach>,
    /// Which of `rules`, `guards` and `context` do not wholly hold in it, if that is known.
    pub(crate) unenforced: Option<&'static [&'static str]>,
    /// The session that was cleared to begin this one.
    pub(crate) predecessor: Option<Text<'a>>,
    /// It is about to end because it has been cleared.
    pub(crate) is_cleared: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Gap {
    /// In Unix milliseconds.
    pub(crate) until: u64,
    /// How many traces it has left.
    pub(crate) missed: u64,
}

/// How prompts and cancels get to a session, where that is not at once and as its user's own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Reach {
    pub(crate) reply: Option<&'static str>,
    pub(crate) cancel: Option<&'static str>,
}

/// A piece of the conversation. It is the user's if its message was a prompt.
#[derive(Debug)]
pub(crate) struct Said<'a> {
    pub(crate) id: Text<'a>,
    pub(crate) message: Text<'a>,
    /// A JSON string, left unread because some versions repeat it with every token.
    pub(crate) text: &'a RawValue,
    pub(crate) is_finished: bool,
}

/// The last messages of a session, as the agent has stored them.
#[derive(Debug, Default)]
pub(crate) struct History<'a> {
    /// With when their message was completed, in Unix milliseconds.
    pub(crate) moments: Vec<(Option<u64>, Moment<'a>)>,
    /// How the last run ended, given that none is under way. `None` if only the session tells.
    pub(crate) ending: Option<Ending>,
}

#[derive(Debug)]
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    pub(crate) unix_millis: Option<u64>,
}

/// How a run ended.
#[derive(Debug, Clone)]
pub(crate) enum Outcome {
    Finished,
    Failed(Fault),
    Cancelled(Canceller),
    /// Finished if a person's refusal came last, and else cut off: the agent names both alike.
    Halted,
    /// tapline has lost sight of it.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Canceller {
    User,
    Control,
    Policy,
    Shutdown,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Fault {
    pub(crate) kind: Option<Text<'static>>,
    pub(crate) message: Option<Text<'static>>,
    /// The provider's HTTP status.
    pub(crate) status: Option<u64>,
    /// A person said no.
    pub(crate) is_refusal: bool,
}

impl Fault {
    pub(crate) fn new(kind: Option<&str>, message: Option<&str>) -> Self {
        Self { kind: kind.map(Text::owned), message: message.map(Text::owned), ..Self::default() }
    }
}

#[derive(Debug)]
pub(crate) struct Tool<'a> {
    pub(crate) call: Text<'a>,
    /// The message that made the call. Some providers use a call id again in the next one.
    pub(crate) message: Option<Text<'a>>,
    /// The subagent within the session that made it.
    pub(crate) subagent: Option<Text<'a>>,
    pub(crate) name: Option<Text<'a>>,
    pub(crate) arguments: Option<Cow<'a, RawValue>>,
    pub(crate) stage: Stage<'a>,
    /// How long it took by the agent's own clock.
    pub(crate) millis: Option<u64>,
}

impl<'a> Tool<'a> {
    pub(crate) fn new(
        call: Text<'a>,
        name: Option<Text<'a>>,
        arguments: Option<&'a RawValue>,
        stage: Stage<'a>,
    ) -> Self {
        let arguments = arguments.map(Cow::Borrowed);
        Self { call, message: None, subagent: None, name, arguments, stage, millis: None }
    }
}

#[derive(Debug)]
pub(crate) enum Stage<'a> {
    /// The model is still writing the arguments.
    Named,
    /// The hook that runs exactly once before each call.
    Intercepted,
    Running,
    Completed {
        output: Option<Cow<'a, RawValue>>,
        exit: Exit,
        todos: Option<Vec<Todo<'a>>>,
    },
    Failed(Fault),
}

impl Stage<'_> {
    pub(crate) fn is_over(&self) -> bool {
        matches!(self, Self::Completed { .. } | Self::Failed(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Clean,
    Code(i64),
    Killed,
}

impl Exit {
    pub(crate) fn with(code: Option<i64>) -> Self {
        code.filter(|code| *code != 0).map_or(Self::Clean, Self::Code)
    }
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

impl Todo<'_> {
    pub(crate) fn owned(&self) -> Todo<'static> {
        let (content, status) = (Text::owned(&self.content), Text::owned(&self.status));
        Todo { id: self.id.as_deref().map(Text::owned), content, status }
    }
}
