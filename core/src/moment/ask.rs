//! What an agent wants of a person: a permission, or answers.

use serde_json::Value;

use crate::facts::Facts;
use crate::form::Form;

#[derive(Debug, Clone)]
pub(crate) struct Ask {
    /// The vendor's id.
    pub(crate) id: String,
    pub(crate) call: Option<String>,
    pub(crate) message: Option<String>,
    pub(crate) wants: Wants,
    /// Set if only the terminal can answer it, with what would let the next one be answered.
    pub(crate) terminal_only: Option<Option<&'static str>>,
}

impl Ask {
    pub(crate) fn new(id: String, call: Option<String>, wants: Wants) -> Self {
        Self { id, call, message: None, wants, terminal_only: None }
    }

    pub(crate) fn kind(&self) -> AskKind {
        match self.wants {
            Wants::Permission(_) => AskKind::Permission,
            Wants::Answers(_) => AskKind::Question,
            Wants::Suggestion(_) => AskKind::Suggestion,
        }
    }

    pub(crate) fn permission(&self) -> Option<&Permission> {
        if let Wants::Permission(permission) = &self.wants { Some(permission) } else { None }
    }

    pub(crate) fn form(&self) -> Option<&Form> {
        if let Wants::Answers(form) | Wants::Suggestion(form) = &self.wants {
            Some(form)
        } else {
            None
        }
    }

    pub(crate) fn is_held(&self) -> bool {
        self.permission().is_some_and(|asked| asked.is_held)
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Wants {
    Permission(Box<Permission>),
    Answers(Form),
    /// A question that the agent goes idle over, and that stays open after its run.
    Suggestion(Form),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum AskKind {
    #[default]
    Permission,
    Question,
    Suggestion,
}

#[derive(Debug, Clone)]
pub(crate) struct Permission {
    pub(crate) action: String,
    /// The whole command, path or title.
    pub(crate) summary: Option<String>,
    /// The pieces of it that the agent's rules stopped at.
    pub(crate) resources: Vec<String>,
    pub(crate) options: Options,
    /// What `always` would allow from now on.
    pub(crate) grants: Vec<String>,
    /// Where and for how long, if those are patterns. Without it, each is a clause that says it all.
    pub(crate) grants_last: Option<&'static str>,
    /// The options that also settle the session's other requests.
    pub(crate) settles: &'static [&'static str],
    /// It comes from a hook that the plugin holds open, and not from the bus.
    pub(crate) is_held: bool,
    pub(crate) takes_reason: bool,
    /// The agent lets only a person allow it.
    pub(crate) needs_person: bool,
    pub(crate) facts: Facts,
    /// Adds what the name and arguments of the asking call tell.
    pub(crate) read_call: fn(&mut Facts, &str, Value),
}

impl Permission {
    /// One of an agent that says all in the request.
    pub(crate) fn allow_or_deny(action: &str, facts: Facts) -> Self {
        Self {
            action: action.to_owned(),
            summary: None,
            resources: Vec::new(),
            options: ALLOW_DENY,
            grants: Vec::new(),
            grants_last: None,
            settles: &[],
            is_held: false,
            takes_reason: true,
            needs_person: false,
            facts,
            read_call: |_, _, _| {},
        }
    }

    /// Offers an "always" that does what these clauses say, if there are any.
    pub(crate) fn grant(&mut self, clauses: Vec<String>) {
        if !clauses.is_empty() {
            (self.grants, self.options) = (clauses, ALLOW_ALWAYS_DENY);
        }
    }

    pub(crate) fn offers_always(&self) -> bool {
        self.options.iter().any(|(id, _)| *id == "always")
    }
}

/// The ids and labels of a permission's answers. The last one refuses.
pub(crate) type Options = &'static [(&'static str, &'static str)];

pub(crate) const ONCE_ALWAYS_REJECT: Options =
    &[("once", "Allow once"), ("always", "Always allow"), ("reject", "Reject")];
pub(crate) const ALLOW_DENY: Options = &[("allow", "Allow"), ("deny", "Deny")];
pub(crate) const ALLOW_ALWAYS_DENY: Options =
    &[("allow", "Allow once"), ("always", "Always allow"), ("deny", "Deny")];
pub(crate) const DENY: Options = &[("deny", "Deny")];

const ACCEPT_EDITS: (&str, &str) = ("accept-edits", "Yes, auto-accept edits");
const ASK_EDITS: (&str, &str) = ("ask-edits", "Yes, manually approve edits");
const KEEP_PLANNING: (&str, &str) = ("deny", "No, keep planning");

/// Claude Code's answers to a plan, by the mode from before it, to which `allow` goes back.
pub(crate) const PLAN_OPTIONS: [(&str, Options); 5] = [
    ("default", &[("allow", ASK_EDITS.1), ACCEPT_EDITS, KEEP_PLANNING]),
    ("acceptEdits", &[("allow", ACCEPT_EDITS.1), ASK_EDITS, KEEP_PLANNING]),
    ("auto", &[("allow", "Yes, and use auto mode"), ACCEPT_EDITS, ASK_EDITS, KEEP_PLANNING]),
    (
        "dontAsk",
        &[("allow", "Yes, and refuse what would ask"), ACCEPT_EDITS, ASK_EDITS, KEEP_PLANNING],
    ),
    (
        "bypassPermissions",
        &[("allow", "Yes, and bypass permissions again"), ACCEPT_EDITS, ASK_EDITS, KEEP_PLANNING],
    ),
];

/// The row of a mode, or that of the default if it is not known.
pub(crate) fn plan_options(mode: Option<&str>) -> (&'static str, Options) {
    PLAN_OPTIONS.into_iter().find(|(known, _)| Some(*known) == mode).unwrap_or(PLAN_OPTIONS[0])
}
