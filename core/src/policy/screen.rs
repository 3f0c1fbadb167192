//! A hook's own judgement of a call, which needs no daemon: a deny stops it, and an ask brings up
//! the agent's prompt. An allow is not given here, because its record has to come first.

use serde::{Deserialize, Serialize};

use super::{Case, Decision, Ruling, Verdict};
use crate::dialect::screen::Call;
use crate::{Profile, capture};

const UNREADABLE: &str =
    "tapline cannot read this call, and so cannot tell whether the user's rules deny it.";

/// A deny or an ask that a call has met.
#[derive(Debug, Clone)]
pub struct Objection {
    verdict: Verdict,
    digest: String,
}

/// What the record says of a deny that a hook has carried out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Denial {
    /// The rule's name.
    pub rule: String,
    /// Names the content of the rule's file.
    pub digest: String,
    /// For the model.
    pub reason: String,
}

/// A hook that runs before a call, and can stop it.
#[derive(Debug, Clone, Copy)]
pub struct Screen {
    pub(crate) profile: Profile,
    /// The hook is the agent's request for permission.
    pub(crate) is_request: bool,
}

/// A call that does not simply go ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The hook prints this, and the call is not made.
    Denied(String, Option<Denial>),
    /// The hook prints this, and the agent asks the person.
    Asked(String),
    /// The agent is about to ask by itself. It would ask again if its next hook said so.
    AskedAlready,
}

impl Objection {
    /// `digest` names the content of the file that has the rule.
    pub fn new(verdict: Verdict, digest: String) -> Self {
        Self { verdict, digest }
    }

    /// `None` for an ask.
    pub fn denial(&self) -> Option<Denial> {
        let ruling = Ruling::of(self.verdict.clone(), &self.digest).filter(|it| !it.allows)?;
        Some(Denial { rule: ruling.rule, digest: ruling.digest, reason: ruling.reason })
    }
}

impl Denial {
    pub(crate) fn ruling(&self) -> Ruling {
        let [rule, digest] = [&self.rule, &self.digest].map(|it| capture::name(it).to_owned());
        Ruling { allows: false, rule, digest, reason: self.reason.clone() }
    }
}

impl Screen {
    /// Judges the call in a hook's `payload`. Without a `project`, that is where the hook says it is.
    pub fn judge(
        &self,
        project: Option<&str>,
        payload: &[u8],
        objection_to: impl FnOnce(&Case) -> Option<Objection>,
    ) -> Option<Stop> {
        let profile = &self.profile;
        let Some(call) = Call::read(payload) else {
            let denied = || Stop::Denied(self.deny(UNREADABLE), None);
            return Some(self.ask(UNREADABLE).map_or_else(denied, Stop::Asked));
        };
        let project = project.or(call.folder.as_deref());
        let objection =
            objection_to(&Case::of(profile.name, project, &*call.permission(profile)?))?;
        if let Some(denial) = objection.denial() {
            return Some(Stop::Denied(self.deny(&denial.reason), Some(denial)));
        }
        let Verdict { decision: Decision::Ask, rule: Some(rule), .. } = objection.verdict else {
            return None;
        };
        let asked = self.ask(&format!("Your rule \"{rule}\" leaves this to you."));
        asked.map(Stop::Asked).or(self.precedes_ask().then_some(Stop::AskedAlready))
    }
}
