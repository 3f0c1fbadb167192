//! Runs and their status.

use serde_json::Value;

use super::{Draft, Mapper};
use crate::aep::Severity;
use crate::capture::{self, Gate};
use crate::json::Object;
use crate::moment::{Canceller, Fault, Model, Outcome, Usage};

const TOKENS: [&str; 3] = [
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.output_tokens",
];

impl Mapper {
    pub(crate) fn run_started(&self, trigger: Option<&str>) -> Draft<'static> {
        let data = Object::new().maybe_text("trigger", trigger);
        Draft::new("run.started", Severity::Info, data, &self.gate())
    }

    pub(crate) fn status(&self, status: &'static str, message: Option<&str>) -> Draft<'static> {
        let gate = self.gate();
        let data = Object::new().maybe_text("message", gate.text(message));
        Draft::new("progress.status", Severity::Info, data, &gate).about(status)
    }

    /// What the open run has used so far.
    pub(crate) fn run_usage(&self, usage: Usage) -> Draft<'static> {
        let data = self.with_usage(Object::new(), usage);
        let draft = Draft::new("x.tapline.run.usage", Severity::Debug, data, &self.gate());
        Draft { is_transient: true, ..draft }
    }

    /// `usage` with its cost, which is the agent's own or else an estimate for its model or the session's.
    pub(crate) fn priced(&self, usage: Usage, model: Option<Model>) -> Usage {
        let model = usage.model.or(model);
        if self.profile.tells_prices { usage } else { self.prices.estimate(usage, model) }
    }

    fn with_usage(&self, data: Object, usage: Usage) -> Object {
        // An agent that tells no prices does not always tell its tokens.
        let tells_all = self.profile.tells_prices;
        let mut data =
            if tells_all { with_tokens(data, &usage) } else { with_known_tokens(data, usage) };
        if tells_all || (!usage.is_unpriced && (usage.is_estimate || usage.dollars > 0.0)) {
            // Sums of prices pick up binary noise, such as 0.0013499999999999999.
            let dollars = ((usage.dollars * 1e9).round() / 1e9).clamp(0.0, f64::MAX);
            let cost = Object::new().text("currency", "USD").value("total", &dollars);
            data = data.object("cost", &cost).flag("cost_estimated", usage.is_estimate);
        }
        let context =
            usage.context.map(|(used, size)| Object::new().count("used", used).count("size", size));
        data.maybe_object("context", context)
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
        data = usage.into_iter().fold(data, |data, usage| self.with_usage(data, usage));
        data = data.flag("inferred", matches!(outcome, Outcome::Unknown));
        Draft::new(kind, severity, data, &gate)
    }
}

pub(super) fn with_tokens(data: Object, usage: &Usage) -> Object {
    let [input, cached, output] = TOKENS;
    data.count(input, usage.input_tokens)
        .maybe_count(cached, Some(usage.cached_tokens).filter(|count| *count > 0))
        .count(output, usage.output_tokens)
}

/// A count of none means that the agent has not told it.
pub(super) fn with_known_tokens(data: Object, usage: Usage) -> Object {
    let counts =
        TOKENS.into_iter().zip([usage.input_tokens, usage.cached_tokens, usage.output_tokens]);
    counts.filter(|(_, count)| *count > 0).fold(data, |data, (key, count)| data.count(key, count))
}

/// The tokens in an event's data.
pub(crate) fn told_tokens(data: &Value) -> Usage {
    Usage::of_tokens(TOKENS.map(|key| data[key].as_u64().unwrap_or_default()))
}

pub(super) fn error(fault: &Fault, gate: &Gate<'_>) -> Object {
    Object::new()
        .maybe_text("type", fault.kind.as_deref().map(capture::name))
        .maybe_count("status", fault.status)
        .maybe_text("message", gate.text(fault.message.as_deref()))
}
