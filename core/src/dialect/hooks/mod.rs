//! The hooks of Claude Code, Codex, Qwen Code, Copilot CLI and Gemini CLI.
//!
//! They tell less than a bus does: few have ids, and many endings have no hook at all. So each
//! session has a [`Terminal`], which remembers enough to turn a hook into whole moments.

mod asks;
pub(crate) mod background;
mod calls;
mod diff;
mod payloads;
mod prompts;
mod replies;
mod rules;
mod runs;
mod shells;
mod status;
mod subagents;
mod terminal;
mod tools;
pub(crate) mod transcript;
mod waits;
mod writes;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use calls::resolve;
pub(super) use calls::{kind, patch, permission, unquoted};
pub(crate) use replies::Output;
pub(super) use replies::denial;
pub(crate) use subagents::SubagentLog;
pub(crate) use terminal::{Held, Setting, Terminal, Whereabouts};
pub(crate) use waits::Adopted;
pub(crate) use writes::Way;

use crate::limits;
use crate::moment::Text;
use crate::policy::Denial;
use crate::profile::Hooked;

/// A line from a hook's process. `crates/hooks/src/courier/mod.rs` describes the exchange.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Line<'a> {
    #[serde(borrow)]
    pub(crate) kind: Text<'a>,
    /// A hook's own name for itself, or the number of the order that a result is of.
    pub(crate) id: Value,
    pub(crate) event: Text<'a>,
    pub(crate) pid: Option<u32>,
    pub(crate) home: Option<String>,
    job: Option<String>,
    pub(crate) waiter: bool,
    /// It has been told before, to a daemon that has gone.
    pub(crate) again: bool,
    /// The agent has no terminal in which to ask.
    headless: bool,
    /// The user has rules that forbid calls, and an allow from this hook would override them.
    denials: bool,
    /// The user has allowed calls in advance, and this hook runs for those too.
    grants: bool,
    /// Where the session began, if the hook's `cwd` may have moved on from there.
    pub(crate) project: Option<String>,
    /// The hook has stopped its call by itself.
    pub(crate) denied: Option<Denial>,
    /// It is the trace of a hook that ran at this Unix millisecond.
    pub(crate) missed: Option<u64>,
    /// Of a trace: a daemon took the whole line, and was slow to answer.
    pub(crate) sent: bool,
    /// Of a trace: the hook saw the terminal's prompt close.
    closed: bool,
    /// Of a trace: others of its time are lost.
    #[serde(skip)]
    pub(crate) is_among_lost: bool,
    pub(crate) inbox: Option<Inbox>,
    pub(crate) payload: Payload<'a>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Inbox {
    pub(crate) socket: String,
    token: String,
}

impl std::fmt::Debug for Inbox {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.socket)
    }
}

/// The members of every agent's payloads that mean something here.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Payload<'a> {
    #[serde(borrow, alias = "sessionId")]
    pub(crate) session_id: Text<'a>,
    pub(crate) cwd: Option<Text<'a>>,
    #[serde(alias = "transcriptPath")]
    transcript_path: Option<String>,
    source: Option<Text<'a>>,
    reason: Value,
    model: Option<&'a RawValue>,
    permission_mode: Option<Text<'a>>,
    session_title: Option<Text<'a>>,
    trigger: Option<Text<'a>>,

    prompt: Option<Text<'a>>,
    submitted_prompt: Option<Text<'a>>,
    #[serde(alias = "prompt_response")]
    last_assistant_message: Option<&'a RawValue>,
    background_tasks: Value,
    input_tokens: Option<u64>,
    llm_request: Option<&'a RawValue>,
    llm_response: Option<&'a RawValue>,
    delta: Option<Text<'a>>,
    #[serde(rename = "final")]
    is_final: bool,

    #[serde(alias = "toolName")]
    tool_name: Text<'a>,
    #[serde(alias = "toolArgs", alias = "toolInput")]
    tool_input: Option<&'a RawValue>,
    tool_use_id: Option<Text<'a>>,
    #[serde(alias = "toolResult")]
    tool_response: Option<&'a RawValue>,
    tool_calls: Value,
    permission_suggestions: Value,
    error: Value,
    error_details: Value,
    recoverable: bool,
    is_interrupt: bool,

    notification_type: Text<'a>,
    message: Option<Text<'a>>,
    details: Value,
    action: Value,
    all_todos: Option<&'a RawValue>,
    phase: Option<Text<'a>>,

    #[serde(alias = "agentId")]
    agent_id: Option<Text<'a>>,
    #[serde(alias = "agentType")]
    agent_type: Option<Text<'a>>,
    agent_transcript_path: Option<String>,
    /// Copilot gives a subagent's hooks a session of their own.
    #[serde(rename = "parentAgentId")]
    parent: Option<Text<'a>>,
}

/// What a hook is about, whatever its agent calls it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Event {
    Start,
    End,
    Prompt,
    BeforeTool,
    Permission,
    AfterTool,
    ToolFailed,
    AfterBatch,
    AfterModel,
    Writing,
    Notification,
    Form,
    FormClosed,
    Stop,
    Failure,
    Interrupt,
    SubagentStart,
    SubagentStop,
    Compacted,
    Todos,
    Other,
}

impl Event {
    pub(crate) fn named(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "sessionstart" => Event::Start,
            "sessionend" => Event::End,
            "userpromptsubmit" | "userpromptsubmitted" | "beforeagent" => Event::Prompt,
            "pretooluse" | "beforetool" => Event::BeforeTool,
            "permissionrequest" => Event::Permission,
            "posttooluse" | "aftertool" => Event::AfterTool,
            "posttoolusefailure" => Event::ToolFailed,
            "posttoolbatch" => Event::AfterBatch,
            "aftermodel" => Event::AfterModel,
            "messagedisplay" => Event::Writing,
            "elicitation" => Event::Form,
            "elicitationresult" => Event::FormClosed,
            "notification" => Event::Notification,
            "stop" | "agentstop" | "afteragent" => Event::Stop,
            "stopfailure" | "erroroccurred" => Event::Failure,
            "interrupt" => Event::Interrupt,
            "subagentstart" => Event::SubagentStart,
            "subagentstop" => Event::SubagentStop,
            "postcompact" | "precompress" => Event::Compacted,
            "todocreated" | "todocompleted" => Event::Todos,
            _ => Event::Other,
        }
    }
}

impl Line<'_> {
    pub(crate) fn event(&self) -> Event {
        Event::named(&self.event)
    }

    pub(crate) fn is_whole(&self) -> bool {
        let has_session = (1..=limits::ID_BYTES).contains(&self.session().len());
        !self.kind.is_empty() && (&*self.kind != "hook" || has_session)
    }

    /// Whether it tells of the end of a session that was cleared, or of the start of its successor.
    pub(crate) fn is_of_clearing(&self) -> bool {
        self.payload.reason == "clear" || self.payload.source.as_deref() == Some("clear")
    }

    /// The session that it belongs to: a subagent's is its parent's.
    pub(crate) fn session(&self) -> &str {
        self.payload.parent.as_deref().unwrap_or(&self.payload.session_id)
    }

    /// Its name as a vendor's event: `SomeHook` is `session.some_hook`.
    pub(crate) fn vendor_name(&self) -> String {
        let mut name = "session.".to_owned();
        for (index, letter) in self.event.chars().take(64).enumerate() {
            name.extend((index > 0 && letter.is_ascii_uppercase()).then_some('_'));
            name.push(letter.to_ascii_lowercase());
        }
        name
    }

    /// Claude Code's id for a session in the background. It becomes an argument of that program.
    pub(crate) fn job(&self) -> Option<&str> {
        self.job.as_deref().filter(|job| background::is_job(job))
    }

    pub(crate) fn is_subagents(&self) -> bool {
        self.payload.agent_id.is_some() || self.payload.parent.is_some()
    }

    /// Whether the terminal shows its prompt while this hook is held.
    fn leaves_prompt_live(&self, agent: Hooked) -> bool {
        agent == Hooked::Claude && !self.is_subagents() && !self.headless
    }
}

/// Enough of a reply to know it again in a log.
pub(crate) fn ending_of(reply: &str) -> String {
    let reply = reply.trim_end();
    reply[reply.ceil_char_boundary(reply.len().saturating_sub(200))..].trim_start().to_owned()
}
