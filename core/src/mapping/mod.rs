//! How each thing that happens is spelt as an event. It keeps no state: what happens, its cause
//! and what to suppress are the session's. `docs/reference/events.md` is this module as a table.

pub(crate) mod attention;
mod conversation;
pub(crate) mod detail;
mod reset;
mod runs;
mod sessions;
pub(crate) mod todos;
pub(crate) mod tools;

pub(crate) use runs::told_tokens;

use crate::aep::{Capture, Severity};
use crate::capture::{self, Gate, Redactor};
use crate::json::Object;
use crate::moment::{Frame, Moment};
use crate::prices::Prices;
use crate::{Config, Profile};

/// An event before it has an identity and a place in its session.
#[derive(Debug)]
pub(crate) struct Draft<'a> {
    pub(crate) kind: Kind<'a>,
    pub(crate) subject: Option<&'a str>,
    pub(crate) severity: Severity,
    pub(crate) capture: Capture,
    pub(crate) data: Object,
    pub(crate) cause: Option<&'a str>,
    pub(crate) extensions: [Option<(&'static str, &'a str)>; 2],
    /// It is sent and not journalled, since a later event says it all.
    pub(crate) is_transient: bool,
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
            cause: None,
            extensions: [None; 2],
            is_transient: false,
        }
    }

    pub(crate) fn about(self, subject: &'a str) -> Self {
        Self { subject: Some(subject), ..self }
    }

    pub(crate) fn caused_by(self, cause: Option<&'a str>) -> Self {
        Self { cause, ..self }
    }

    pub(crate) fn marked(self, attribute: &'static str, value: &'a str) -> Self {
        Self { extensions: [self.extensions[1], Some((attribute, value))], ..self }
    }

    pub(crate) fn with(self, members: impl FnOnce(Object) -> Object) -> Self {
        Self { data: members(self.data), ..self }
    }

    pub(crate) fn timed(self, key: &str, millis: Option<u64>) -> Self {
        Self { data: self.data.maybe_count(key, millis), ..self }
    }
}

/// The agent's name and the capture policy.
#[derive(Debug)]
pub(crate) struct Mapper {
    profile: Profile,
    host: String,
    capture: Capture,
    attention_capture: Capture,
    pub(crate) redactor: Redactor,
    time_zone: Option<jiff::tz::TimeZone>,
    prices: Prices,
}

impl Mapper {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            profile: config.profile,
            host: config.host.clone(),
            capture: config.capture,
            attention_capture: config.attention_capture,
            time_zone: config.time_zone.clone(),
            redactor: Redactor::new(config.redaction.clone()),
            prices: Prices::new(&config.prices),
        }
    }

    pub(crate) fn gate(&self) -> Gate<'_> {
        Gate::new(self.capture, &self.redactor)
    }

    pub(crate) fn attention_gate(&self) -> Gate<'_> {
        Gate::new(self.attention_capture, &self.redactor)
    }

    /// An event without free text.
    pub(crate) fn notice(&self, kind: &'static str, data: Object) -> Draft<'static> {
        Draft::new(kind, Severity::Notice, data, &self.gate())
    }

    /// The frame under the vendor's own name.
    pub(crate) fn vendor_event<'a>(&self, frame: &'a Frame<'_>) -> Draft<'a> {
        let (gate, data) = (self.gate(), Object::new());
        let (severity, data) = match &frame.moment {
            Moment::Answer { usage, .. } => {
                (Severity::Debug, runs::with_tokens(data.text("role", "assistant"), usage))
            }
            // Someone asked for an abort, and the run's end reports it.
            Moment::Error { fault, aborted: true } => (Severity::Debug, runs::error(fault, &gate)),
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
        // These come for each token.
        let is_transient = match &frame.moment {
            Moment::Said(said) => !said.is_finished,
            moment => matches!(moment, Moment::Writing { .. }) || frame.name.ends_with(".delta"),
        };
        Draft {
            kind: Kind::Vendor(&frame.name),
            is_transient,
            ..Draft::new("", severity, data, &gate)
        }
    }
}
