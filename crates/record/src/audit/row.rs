//! One line of the audit.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use struct_field_names_as_array::FieldNamesAsArray;

use crate::values::decision;

/// A request with its answer, any other command, or a refusal by a guard. Its texts are other
/// people's, as the journal has them: escape them for wherever they are shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, FieldNamesAsArray)]
#[non_exhaustive]
pub struct Row {
    /// When it was asked or taken, by the clock of the agent's machine.
    #[serde(serialize_with = "with_milliseconds")]
    pub time: Timestamp,
    /// `permission` or `question`; `answer` (one that settled nothing), `cancel`, `prompt`, `start`,
    /// `away` or `command`; or `guard`. `request` is one whose start is missing from the log.
    pub kind: String,
    /// The agent's machine.
    pub host: Option<String>,
    /// The name of the session's folder.
    pub project: Option<String>,
    /// The agent's name in AEP.
    pub agent: Option<String>,
    /// The session's id.
    pub session: String,
    /// The tool that was to be called.
    pub tool: Option<String>,
    /// The command line, paths, URL or question. For a prompt, its text.
    pub what: Option<String>,
    /// `allow`, `always`, `deny`, `answered`, `declined`, `dismissed`, `timeout` or `unknown`.
    pub decision: Option<String>,
    /// The agent's own word for the option that was chosen, such as `once`.
    pub option: Option<String>,
    /// The reason for a refusal, or the answers to a question.
    pub answer: Option<String>,
    /// What an `always` granted.
    pub granted: Option<String>,
    /// The device, the name that the owner's token gave, `policy`, or the guard's line.
    pub by: Option<String>,
    /// Whether tapline vouches for `by`. Otherwise it is only what the sender said.
    pub verified: bool,
    /// The name that a device gave beside its own.
    pub claimed_by: Option<String>,
    /// The rule that decided.
    pub rule: Option<String>,
    /// The SHA-256 of the file that had the rule.
    pub policy: Option<String>,
    /// `page`, `command`, `ntfy`, `client`, `rule`, `terminal`, `cascade` or `guard`.
    pub route: Option<String>,
    /// When the request ended.
    #[serde(serialize_with = "maybe_with_milliseconds")]
    pub decided_at: Option<Timestamp>,
    /// For how long it was open, unless it ended out of sight.
    pub waited_ms: Option<u64>,
    /// What came of it.
    pub outcome: String,
    /// The whole request, as a person was shown it.
    pub shown: Option<String>,
    /// Why that may not be all: `cut`, `redacted`, `capture` or `arguments`, joined by commas.
    pub incomplete: Option<String>,
    /// The id of the request's event.
    pub request: Option<String>,
    /// The id of the command.
    pub command: Option<String>,
}

impl Row {
    /// The names of its members, in their order.
    pub const COLUMNS: &[&str] = &Self::FIELD_NAMES_AS_ARRAY;

    /// Whether `name` is its sender's, verified or claimed, or that of one of its rules. Case does
    /// not count.
    pub fn is_by(&self, name: &str) -> bool {
        let rules = self.rule.iter().flat_map(|rules| rules.split(" + "));
        let names = [&self.by, &self.claimed_by, &self.rule].into_iter().flatten();
        names.map(String::as_str).chain(rules).any(|its| its.to_lowercase() == name.to_lowercase())
    }

    /// An answer without an option is a text, or the values of a form.
    pub(super) fn choose(&mut self, option: Option<String>) {
        self.decision = Some(option.as_deref().map_or("answered", decision).to_owned());
        self.option = option;
    }

    /// Whoever decided `other` decided this.
    pub(super) fn credit(&mut self, other: &Self) {
        let Self { by, verified, claimed_by, rule, policy, route, .. } = other;
        (self.by, self.verified, self.claimed_by) = (by.clone(), *verified, claimed_by.clone());
        (self.rule, self.policy, self.route) = (rule.clone(), policy.clone(), route.clone());
    }
}

/// Times of one length sort as text.
fn with_milliseconds<S: Serializer>(time: &Timestamp, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&format_args!("{time:.3}"))
}

fn maybe_with_milliseconds<S: Serializer>(
    time: &Option<Timestamp>,
    out: S,
) -> Result<S::Ok, S::Error> {
    time.map(|time| format!("{time:.3}")).serialize(out)
}
