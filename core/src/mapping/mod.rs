//! The pure mapping from one moment to one event. It keeps no state: runs, causes, durations and
//! suppression are the session's. `docs/events.md` is this module as a table.

pub(crate) mod attention;
pub(crate) mod runs;
pub(crate) mod todos;
pub(crate) mod tools;

#[cfg(test)]
mod corpora;

use crate::aep::{Capture, Severity};
use crate::capture::{self, Gate, Redactor};
use crate::json::Object;
use crate::moment::{Carrier, Frame, Moment, Outcome, SessionInfo, Stage, Wants};
use crate::{Channel, Config};
use attention::Answering;

/// An event before it has an identity and a place in its session.
#[derive(Debug)]
pub(crate) struct Draft<'a> {
    pub(crate) kind: Kind<'a>,
    pub(crate) subject: Option<&'a str>,
    pub(crate) severity: Severity,
    pub(crate) capture: Capture,
    pub(crate) data: Object,
    pub(crate) run: Option<&'a str>,
    pub(crate) cause: Option<&'a str>,
    pub(crate) extension: Option<(&'static str, &'a str)>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind<'a> {
    Core(&'static str),
    /// The vendor's name, which goes under `x.{vendor}.`.
    Vendor(&'a str),
}

impl<'a> Draft<'a> {
    pub(crate) fn new(
        kind: &'static str,
        severity: Severity,
        data: Object,
        gate: &Gate<'_>,
    ) -> Self {
        Self {
            kind: Kind::Core(kind),
            subject: None,
            severity,
            capture: gate.honoured(),
            data,
            run: None,
            cause: None,
            extension: None,
        }
    }

    pub(crate) fn about(self, subject: &'a str) -> Self {
        Self { subject: Some(subject), ..self }
    }

    pub(crate) fn caused_by(self, cause: Option<&'a str>) -> Self {
        Self { cause, ..self }
    }

    pub(crate) fn timed(self, key: &str, millis: Option<u64>) -> Self {
        Self { data: self.data.maybe_count(key, millis), ..self }
    }
}

/// The agent's name and the capture policy.
#[derive(Debug)]
pub(crate) struct Mapper {
    agent: &'static str,
    capture: Capture,
    attention_capture: Capture,
    redactor: Redactor,
}

impl Mapper {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            agent: config.profile.name,
            capture: config.capture,
            attention_capture: config.attention_capture,
            redactor: Redactor::new(config.redaction.clone()),
        }
    }

    pub(crate) fn gate(&self) -> Gate<'_> {
        Gate::new(self.capture, &self.redactor)
    }

    pub(crate) fn attention_gate(&self) -> Gate<'_> {
        Gate::new(self.attention_capture, &self.redactor)
    }

    /// What a frame maps to on a channel when nothing else is known.
    pub(crate) fn map<'a>(&self, frame: &'a Frame<'_>, channel: Channel) -> Option<Draft<'a>> {
        Some(match &frame.moment {
            Moment::Silent => return None,
            _ if channel == Channel::Companion => self.machinery(frame),
            Moment::SessionStarted(info) => self.session_started(info, frame.directory.as_deref()),
            Moment::SessionEnded => Draft::new(
                "session.ended",
                Severity::Notice,
                Object::new().text("reason", "normal"),
                &self.gate(),
            ),
            Moment::Compacted { trigger, .. } => {
                let data =
                    Object::new().maybe_text("trigger", trigger.as_deref().map(capture::name));
                Draft::new("session.compacted", Severity::Info, data, &self.gate())
            }
            Moment::Prompt { .. } => self.run_started(Some("user")),
            Moment::Busy => self.status("busy", None),
            Moment::Retry { message, .. } => self.status("retry", message.as_deref()),
            Moment::Idle { as_status: true, outcome: None } => self.status("idle", None),
            Moment::Idle { outcome, .. } => {
                self.run_ended(outcome.as_ref().unwrap_or(&Outcome::Finished), None)
            }
            Moment::Tool(tool) => {
                let call =
                    tools::Call { id: &tool.call, name: tool.name.as_deref().unwrap_or_default() };
                match &tool.stage {
                    Stage::Named => self.machinery(frame),
                    Stage::Intercepted | Stage::Running => {
                        self.tool_requested(call, tool.arguments)
                    }
                    Stage::Completed { output, exit, .. } => {
                        self.tool_completed(call, *output, *exit)
                    }
                    Stage::Failed(fault) => self.tool_failed(call, fault),
                }
            }
            Moment::Ask(ask) => match (&ask.wants, channel) {
                // The hook has carried it already.
                (Wants::Permission(asked), Channel::Plugin)
                    if asked.carrier == Carrier::AfterHook =>
                {
                    return None;
                }
                (_, Channel::Plugin) => self.request(ask, Answering::Control, None),
                _ => self.request(ask, Answering::Undeclared, None),
            },
            Moment::Replied { request, .. } => self.resolved("answered").about(request),
            Moment::Declined { request } => self.resolved("dismissed").about(request),
            // A snapshot is no transition: see `todos::diff`.
            Moment::Todos(_) => return None,
            _ => self.machinery(frame),
        })
    }

    /// The frame under the vendor's own name.
    pub(crate) fn machinery<'a>(&self, frame: &'a Frame<'_>) -> Draft<'a> {
        let (gate, data) = (self.gate(), Object::new());
        let (severity, data) = match &frame.moment {
            Moment::Answer { usage, .. } => {
                (Severity::Debug, runs::with_tokens(data.text("role", "assistant"), usage))
            }
            Moment::Error { fault, .. } => (Severity::Error, runs::error(fault, &gate)),
            Moment::FileEdited { path } => {
                (Severity::Debug, data.maybe_text("file", gate.text(path.as_deref())))
            }
            Moment::CommandExecuted { name, arguments } => {
                let data = data.maybe_text("name", name.as_deref().map(capture::name));
                (Severity::Debug, data.maybe_text("arguments", gate.text(arguments.as_deref())))
            }
            _ => (Severity::Debug, data),
        };
        Draft { kind: Kind::Vendor(&frame.name), ..Draft::new("", severity, data, &gate) }
    }

    fn session_started(&self, info: &SessionInfo<'_>, directory: Option<&str>) -> Draft<'static> {
        let gate = self.gate();
        let client = Object::new()
            .text("name", self.agent)
            .maybe_text("version", info.version.as_deref().map(capture::name));
        let mut data = Object::new().object("client", &client);
        if let Some(parent) = &info.parent {
            data = data.object("parent", &Object::new().text("session", capture::name(parent)));
        }
        data = data
            .maybe_text("label", gate.text(info.title.as_deref()))
            .maybe_text("cwd", gate.text(directory));
        Draft::new("session.started", Severity::Info, data, &gate)
    }
}
