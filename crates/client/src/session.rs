//! A session as a person sees it in a list.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tapline_core::aep::Event;

use crate::Usage;

/// A session as a row of a list.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Session {
    /// Its id, which is unique within `source`.
    #[serde(rename = "session")]
    pub id: String,
    /// Its emitter.
    pub source: String,
    /// Its agent, such as `opencode`.
    pub agent: String,
    /// What a person knows it by.
    #[serde(flatten)]
    pub names: Names,
    /// What it is doing.
    pub state: State,
    /// How many requests are open.
    pub requests: usize,
    /// Whether the session itself has ended.
    pub ended: bool,
    /// How its latest run ended, if it has.
    pub last_run: Option<Ending>,
    /// Why its latest run failed, if it did.
    pub error: Option<String>,
    /// The agent's list of tasks, in order.
    pub todos: Vec<Todo>,
    /// Why it needs a person, if it does.
    pub need: Option<Need>,
    /// The limit of the user's that stopped its latest run, if one did.
    pub limit: Option<String>,
    /// When the provider's limit resets, if that made its latest run fail.
    pub resets_at: Option<Timestamp>,
    /// The end of the agent's latest reply.
    pub last_words: Option<String>,
    /// What it has changed in its repository, as of its latest run's end.
    pub changes: Option<Changes>,
    /// What its runs have used, the open one included.
    #[serde(flatten)]
    pub usage: Usage,
    /// How full its context is, if the agent says.
    pub context: Option<Context>,
    /// The time of its latest event.
    pub last_activity: Timestamp,
    /// What limits a prompt to it: `away` if it takes one only at the end of a turn while the person
    /// is away, and `notice` if its model is told that the text is not from its user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    /// `next-hook` if a cancel may have to wait for the agent's next step, and `no` if it takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancel: Option<String>,
    #[serde(skip)]
    pub(crate) busy_since: Timestamp,
    #[serde(skip)]
    #[cfg_attr(not(feature = "journal"), expect(dead_code, reason = "only a listing reads it"))]
    pub(crate) run_ended: Option<Timestamp>,
    /// Whether it has ended without ever having a run.
    #[serde(skip)]
    pub(crate) is_unused: bool,
}

/// What a person knows a session by. Most of it is content, and absent at capture `metadata`.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Names {
    /// Its task.
    pub title: Option<String>,
    /// The name of its project's folder.
    pub project: Option<String>,
    /// The machine that it runs on.
    pub host: Option<String>,
    /// The session that started it, if it is a subagent's.
    pub parent: Option<String>,
}

/// What a session is doing. Those that most need a person come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// A request is open.
    Waiting,
    /// It had open work when the way to its agent went down.
    Unreachable,
    /// Its latest run failed.
    Failed,
    /// Its model's provider is being tried again.
    Retrying,
    /// A run is open.
    Working,
    /// None of those, and it can go on.
    Idle,
    /// Its agent has exited, or has cleared or deleted it.
    Ended,
}

/// Why a session needs a person. The most pressing comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Need {
    /// A request is open.
    Waiting,
    /// Its latest run failed.
    Failed,
    /// A rule or a limit stopped its latest run.
    Stopped,
    /// Its latest run ended on a question.
    Question,
    /// Its latest run finished after the person last looked.
    Unread,
}

/// How much a session has changed in its repository.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// How many files.
    pub files: u64,
    /// How many lines it has added.
    pub added: u64,
    /// How many it has removed.
    pub removed: u64,
}

/// The tokens in a model's context.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Context {
    /// How many there were at its latest answer.
    pub used: u64,
    /// How many fit, if the agent says.
    pub size: Option<u64>,
}

impl std::fmt::Display for Changes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { files, added, removed } = *self;
        write!(formatter, "{files} file{} +{added} -{removed}", if files == 1 { "" } else { "s" })
    }
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(clippy::exhaustive_enums, reason = "a new one must not pass for `Unknown`")]
pub enum Ending {
    /// It came to its end.
    Finished,
    /// An error ended it.
    Failed,
    /// It was stopped.
    Cancelled,
    /// The emitter lost sight of it.
    Unknown,
}

/// One of an agent's tasks.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Todo {
    /// Unique within the session.
    pub id: String,
    /// `pending`, `in_progress`, `completed` or `cancelled`.
    pub status: String,
    /// Its words.
    pub title: Option<String>,
}

impl Session {
    /// Its state in one word, or its need where that says more.
    pub fn standing(&self) -> &'static str {
        match self.need {
            Some(Need::Stopped) => "stopped",
            Some(Need::Question) => "question",
            Some(Need::Unread) => "unread",
            _ => self.state.as_str(),
        }
    }

    /// Whether `word` is in its title, project, host, agent, state or id, in any case.
    pub fn matches(&self, word: &str) -> bool {
        let Names { title, project, host, .. } = &self.names;
        let names = [title, project, host].into_iter().flatten().map(String::as_str);
        let mut texts =
            names.chain([&*self.agent, self.state.as_str(), self.standing(), &*self.id]);
        texts.any(|text| text.to_lowercase().contains(&word.to_lowercase()))
    }
}

impl State {
    /// Whether a run or a request is open, as far as is known.
    pub fn has_open_work(self) -> bool {
        matches!(self, Self::Waiting | Self::Unreachable | Self::Retrying | Self::Working)
    }

    /// Its name, as in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Unreachable => "unreachable",
            Self::Failed => "failed",
            Self::Retrying => "retrying",
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Ended => "ended",
        }
    }
}

impl Names {
    /// `PROJECT: TITLE`, or whichever of them is known.
    pub fn heading(&self) -> Option<String> {
        let parts = [&self.project, &self.title].into_iter().flatten().cloned();
        parts.reduce(|project, title| format!("{project}: {title}"))
    }
}

impl Ending {
    /// Why a run failed, from the payload of its end.
    pub fn cause(data: &Value) -> Option<String> {
        crate::describe::fault(data)
    }

    /// `None` for an event that ends no run.
    pub fn of(event: &Event) -> Option<Self> {
        let stated = match event.kind() {
            "run.finished" => Self::Finished,
            "run.failed" => Self::Failed,
            "run.cancelled" => Self::Cancelled,
            _ => return None,
        };
        Some(if event.data()["inferred"] == true { Self::Unknown } else { stated })
    }
}

/// Whether it is an emitter's own session, `tapline-AGENT-HOST`.
pub(crate) fn is_emitters(session: &str, agent: &str) -> bool {
    session.strip_prefix("tapline-").is_some_and(|rest| rest.starts_with(agent))
}

pub(crate) fn string(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
