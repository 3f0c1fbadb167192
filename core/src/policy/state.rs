//! The policy in force: what it rules, and what the record says of it.

use serde_json::Value;

use super::{Case, Decision, Measure, Policy, UNANSWERED, Verdict};
use crate::aep::Event;
use crate::json::Object;
use crate::moment::Permission;
use crate::{Config, Record, capture};

pub(crate) const CHANGED: &str = "x.tapline.policy.changed";

#[derive(Debug)]
pub(crate) struct InForce {
    agent: &'static str,
    pub(crate) policy: Policy,
    /// The last event about it, and that event's data.
    pub(crate) told: Option<(Record, Value)>,
}

/// A rule's answer to one request.
#[derive(Debug, Clone)]
pub(crate) struct Ruling {
    pub(crate) allows: bool,
    pub(crate) rule: String,
    pub(crate) digest: String,
    /// For the model, unless it allows.
    pub(crate) reason: String,
}

impl Ruling {
    /// `None` if the verdict leaves the request to a person.
    pub(crate) fn of(verdict: Verdict, digest: &str) -> Option<Self> {
        let rule = verdict.rule.filter(|_| verdict.decision != Decision::Ask)?;
        Some(Self {
            allows: verdict.decision == Decision::Allow,
            reason: verdict.reason.unwrap_or(format!("The user's rule \"{rule}\" denies this.")),
            rule: capture::name(&rule).to_owned(),
            digest: digest.to_owned(),
        })
    }

    pub(crate) fn is_for_silence(&self) -> bool {
        self.rule == UNANSWERED
    }

    pub(crate) fn via(&self) -> &'static str {
        if self.is_for_silence() { UNANSWERED } else { "policy" }
    }
}

impl InForce {
    pub(crate) fn new(config: &Config) -> Self {
        Self { agent: config.profile.name, policy: Policy::default(), told: None }
    }

    pub(crate) fn has_rules(&self) -> bool {
        self.policy.rules.is_some()
    }

    /// `None` unless a rule has matched.
    pub(crate) fn judge(&self, project: Option<&str>, asked: &Permission) -> Option<Verdict> {
        let rules = self.policy.rules.as_ref()?;
        let case = Case::of(self.agent, project, asked);
        let is_barred =
            |verdict: &Verdict| verdict.decision == Decision::Allow && case.doubt.is_some();
        Some(rules.judge(&case)).filter(|verdict| verdict.rule.is_some() && !is_barred(verdict))
    }

    pub(crate) fn ruling_on_silence(&self) -> Ruling {
        Ruling {
            allows: false,
            rule: UNANSWERED.to_owned(),
            digest: self.policy.digest.clone(),
            reason: "Nobody answered in time, so this was not allowed.".to_owned(),
        }
    }

    pub(crate) fn ruling_on_limit(&self, measure: Measure) -> Ruling {
        Ruling {
            rule: measure.as_str().to_owned(),
            reason: String::new(),
            ..self.ruling_on_silence()
        }
    }

    /// The event from which a new relay learns of a broken file, or that it is mended.
    pub(crate) fn claim(&self) -> Option<&Record> {
        self.told.as_ref().map(|(record, _)| record)
    }

    pub(crate) fn restore(&mut self, event: &Event, record: &Record) {
        if event.kind() == CHANGED {
            self.told = Some((record.clone(), event.data()));
        }
    }

    pub(crate) fn data(&self) -> Object {
        let Policy { rules, count, digest, reject_after, problem, .. } = &self.policy;
        Object::new()
            .maybe_text("digest", rules.as_ref().map(|_| capture::name(digest)))
            .count("rules", *count as u64)
            .maybe_count("reject_after_ms", reject_after.map(|wait| wait.as_millis() as u64))
            .maybe_text("problem", problem.as_deref().map(capture::name))
    }
}
