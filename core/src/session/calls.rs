//! Tool calls: one request and one terminal each, whether a hook, the bus or both report them.

use std::time::Duration;

use serde::Deserialize;

use super::Session;
use super::recent::{Recent, fingerprint};
use crate::emitter::Emitter;
use crate::mapping::{Draft, tools};
use crate::moment::{Fault, Stage, Tool};
use crate::{capture, limits};

#[derive(Debug, Default)]
pub(super) struct Calls {
    pub(super) open: Vec<Call>,
    pub(super) finished: Recent<Maker>,
}

/// The message that made a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Maker {
    /// Only a hook has reported the call so far.
    #[default]
    Unnamed,
    /// The call ended before a restart.
    Forgotten,
    Message(u64),
}

#[derive(Debug, Default)]
pub(super) struct Call {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) run: Option<String>,
    /// The id and time of its `tool.requested`, once the arguments are whole.
    pub(super) requested: Option<(String, u64)>,
    pub(super) expires: Option<Duration>,
    pub(super) message: Option<u64>,
    /// OpenCode 2 asks permission for the pieces of a command, and only the call has all of it.
    pub(super) command: Option<String>,
}

#[derive(Deserialize)]
struct ShellArguments {
    command: String,
}

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.open.iter().filter_map(|call| call.expires).min()
    }

    pub(super) fn start_grace(&mut self, until: Duration) {
        for call in &mut self.open {
            call.expires.get_or_insert(until);
        }
    }

    pub(super) fn command(&self, call: &str) -> Option<&str> {
        self.open.iter().find(|open| open.id == call)?.command.as_deref()
    }

    /// Whether `tool` reports a call that has ended, and not a new one under the same id.
    fn is_echo(&mut self, tool: &Tool<'_>) -> bool {
        let Some(known) = self.finished.note_mut(&tool.call) else { return false };
        match (&tool.stage, *known, tool.message.as_deref().map(fingerprint)) {
            (Stage::Intercepted, ..) | (Stage::Named, Maker::Forgotten, _) => false,
            (_, Maker::Message(maker), Some(message)) => maker == message,
            (.., message) => {
                *known = message.map_or(*known, Maker::Message);
                true
            }
        }
    }
}

impl Session {
    /// Returns whether it emitted.
    pub(super) fn tool(&mut self, tool: &Tool<'_>, emitter: &mut Emitter) -> bool {
        let known = self.calls.open.iter().position(|call| call.id == *tool.call);
        let Some(index) = known.or_else(|| self.open_call(tool, emitter)) else { return false };
        let call = &mut self.calls.open[index];
        call.message = call.message.or(tool.message.as_deref().map(fingerprint));
        let is_first = call.requested.is_none() && !matches!(tool.stage, Stage::Named);
        if is_first {
            let draft = emitter.mapper.tool_requested(call.identity(), tool.arguments);
            let requested =
                emitter.emit(&mut self.origin, Draft { run: call.run.as_deref(), ..draft });
            call.requested = Some((requested.id.as_str().to_owned(), emitter.unix_millis()));
            let arguments =
                tool.arguments.and_then(|arguments| serde_json::from_str(arguments.get()).ok());
            call.command = arguments.map(|ShellArguments { command }| command);
        }
        match &tool.stage {
            Stage::Named | Stage::Intercepted | Stage::Running => return is_first,
            Stage::Completed { output, exit, todos } => {
                if let Some(todos) = todos {
                    self.plan(todos, emitter);
                }
                let call = self.calls.open.remove(index);
                self.end_call(
                    &call,
                    emitter.mapper.tool_completed(call.identity(), *output, *exit),
                    emitter,
                );
            }
            Stage::Failed(fault) => {
                let call = self.calls.open.remove(index);
                self.end_call(&call, emitter.mapper.tool_failed(call.identity(), fault), emitter);
            }
        }
        true
    }

    /// Fails the calls whose grace has ended by `time`; at `Duration::MAX`, all of them.
    pub(super) fn interrupt_calls(&mut self, time: Duration, emitter: &mut Emitter) {
        let is_over = |call: &mut Call| call.expires.unwrap_or(Duration::MAX) <= time;
        let over: Vec<_> = self.calls.open.extract_if(.., is_over).collect();
        let fault = Fault { kind: Some("interrupted".into()), message: None };
        for call in over {
            self.end_call(&call, emitter.mapper.tool_failed(call.identity(), &fault), emitter);
        }
    }

    fn open_call(&mut self, tool: &Tool<'_>, emitter: &mut Emitter) -> Option<usize> {
        if self.calls.is_echo(tool) {
            return None;
        }
        let trailed = self.previous_run.as_ref().filter(|run| emitter.outside.now < run.grace_ends);
        let (run, expires) = match (&self.run, trailed, &tool.stage) {
            (Some(run), ..) => (Some(run.id.clone()), None),
            (None, Some(run), _) => (Some(run.id.clone()), Some(run.grace_ends)),
            // Forking a session broadcasts its history.
            (None, None, Stage::Completed { .. } | Stage::Failed(_)) => return None,
            (None, None, _) => (None, None),
        };
        if self.calls.open.len() == limits::CALLS_PER_SESSION {
            emitter.outside.refuse(
                "a tool call",
                limits::CALLS_PER_SESSION,
                "open calls in a session",
            );
            return None;
        }
        let name = capture::name(tool.name.as_deref().unwrap_or_default()).to_owned();
        self.calls.open.push(Call {
            id: tool.call.to_string(),
            name,
            run,
            expires,
            ..Call::default()
        });
        Some(self.calls.open.len() - 1)
    }

    fn end_call(&mut self, call: &Call, draft: Draft<'_>, emitter: &mut Emitter) {
        self.calls.finished.insert(&call.id, call.message.map_or(Maker::Unnamed, Maker::Message));
        if let Some((requested, at)) = &call.requested {
            let draft = draft
                .timed("duration_ms", Some(emitter.millis_since(*at)))
                .caused_by(Some(requested));
            emitter.emit(&mut self.origin, Draft { run: call.run.as_deref(), ..draft });
        }
    }
}

impl Call {
    fn identity(&self) -> tools::Call<'_> {
        tools::Call { id: &self.id, name: &self.name }
    }
}
