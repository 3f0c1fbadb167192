//! Runs and their status.

use super::{Draft, Mapper};
use crate::aep::Severity;
use crate::capture::{self, Gate};
use crate::json::Object;
use crate::moment::{Canceller, Fault, Outcome, Usage};

impl Mapper {
    pub(crate) fn run_started(&self, trigger: Option<&str>) -> Draft<'static> {
        Draft::new(
            "run.started",
            Severity::Info,
            Object::new().maybe_text("trigger", trigger),
            &self.gate(),
        )
    }

    pub(crate) fn status(&self, status: &'static str, message: Option<&str>) -> Draft<'static> {
        let gate = self.gate();
        let data = Object::new().maybe_text("message", gate.text(message));
        Draft::new("progress.status", Severity::Info, data, &gate).about(status)
    }

    /// Endings are `notice` or above, so that pressure never leaves a consumer with an open run.
    pub(crate) fn run_ended(&self, outcome: &Outcome, usage: Option<Usage>) -> Draft<'static> {
        let (gate, data) = (self.gate(), Object::new());
        let cancelled = |by| ("run.cancelled", Severity::Notice, Object::new().text("by", by));
        let (kind, severity, mut data) = match outcome {
            Outcome::Finished => ("run.finished", Severity::Notice, data),
            Outcome::Failed(fault) => {
                let data = data.text("reason", "error").object("error", &error(fault, &gate));
                ("run.failed", Severity::Error, data)
            }
            Outcome::Cancelled(Canceller::User) => cancelled("user"),
            Outcome::Cancelled(Canceller::Control) => cancelled("control"),
            Outcome::Cancelled(Canceller::Policy) => cancelled("policy"),
            Outcome::Cancelled(Canceller::Shutdown) | Outcome::Halted | Outcome::Unknown => {
                cancelled("shutdown")
            }
        };
        if self.profile.hooked().is_some() {
            // These agents tell no prices, and not always their tokens.
            let Usage { input_tokens, output_tokens, .. } = usage.unwrap_or_default();
            data = data
                .maybe_count(
                    "gen_ai.usage.input_tokens",
                    Some(input_tokens).filter(|count| *count > 0),
                )
                .maybe_count(
                    "gen_ai.usage.output_tokens",
                    Some(output_tokens).filter(|count| *count > 0),
                );
        } else if let Some(usage) = usage {
            // Sums of prices pick up binary noise, such as 0.0013499999999999999.
            let dollars = ((usage.dollars * 1e9).round() / 1e9).min(f64::MAX);
            let cost = Object::new().text("currency", "USD").value("total", &dollars);
            data = with_tokens(data, &usage).object("cost", &cost);
        }
        Draft::new(
            kind,
            severity,
            data.flag("inferred", matches!(outcome, Outcome::Unknown)),
            &gate,
        )
    }
}

pub(super) fn with_tokens(data: Object, usage: &Usage) -> Object {
    data.count("gen_ai.usage.input_tokens", usage.input_tokens)
        .count("gen_ai.usage.output_tokens", usage.output_tokens)
}

pub(super) fn error(fault: &Fault, gate: &Gate<'_>) -> Object {
    Object::new()
        .maybe_text("type", fault.kind.as_deref().map(capture::name))
        .maybe_count("status", fault.status)
        .maybe_text("message", gate.text(fault.message.as_deref()))
}
