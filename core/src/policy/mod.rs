//! Rules that answer permissions in a person's stead.
//!
//! The machine knows no syntax of rules or of shells. A host gives it [`Rules`], such as those of
//! `tapline-policy`, and their verdicts are carried out as a person's commands are.

mod case;
mod limit;
mod screen;
mod state;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

pub use crate::facts::Act;
pub use case::Case;
pub use limit::{Limit, Measure};
pub use screen::{Denial, Objection, Screen, Stop};
pub(crate) use state::{CHANGED, InForce, Ruling};

/// Who has answered, when a rule has.
pub(crate) const RULES: &str = "policy";
/// The name under which a request is rejected for having waited too long.
pub const UNANSWERED: &str = "unanswered";

/// Judges requests. It is called in the middle of an input, so it must be quick.
pub trait Rules: Debug + Send + Sync {
    /// What to do about one request.
    fn judge(&self, case: &Case) -> Verdict;
}

/// The rules in force, and the state of their file. The default has none.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Policy {
    /// The last rules that could be read.
    pub rules: Option<Arc<dyn Rules>>,
    /// How many they are.
    pub count: usize,
    /// Names their file's content in the record.
    pub digest: String,
    /// How long a request may wait for a person.
    pub reject_after: Option<Duration>,
    /// How far each run may go. They need no rules.
    pub limits: Vec<Limit>,
    /// Why the file, as it is now, is not in force. It goes out as metadata.
    pub problem: Option<String>,
}

/// What becomes of a request. A later one beats an earlier.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Decision {
    /// Allow it once.
    Allow,
    /// Leave it to a person.
    Ask,
    /// Reject it.
    Deny,
}

/// A decision, and where it comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// What to do.
    pub decision: Decision,
    /// The rule's name. Without one, a person is asked.
    pub rule: Option<String>,
    /// For the user. It may quote the request, and reaches no event.
    pub why: String,
    /// For the model, on a deny.
    pub reason: Option<String>,
}

impl Decision {
    /// `allow`, `ask` or `deny`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl Verdict {
    /// One without a reason for the model.
    pub fn new(decision: Decision, rule: Option<String>, why: impl Into<String>) -> Self {
        Self { decision, rule, why: why.into(), reason: None }
    }
}
