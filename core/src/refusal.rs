//! Every reason for which a command is rejected. `docs/reference/relay.md` lists the codes.

use std::borrow::Cow;

/// A `control.rejected`. Its `detail` is free text and usually gated away, so a fixed `code` rides
/// as the subject.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub(crate) reason: &'static str,
    pub(crate) code: &'static str,
    pub(crate) detail: Cow<'static, str>,
}

impl Refusal {
    pub(crate) const STALE: Self = Self::new("refused", "stale-request", "the request is not open");
    pub(crate) const EXPIRED: Self = Self::new("refused", "expired", "it arrived too late");
    pub(crate) const NO_RUN: Self =
        Self::new("refused", "no-open-run", "the session has no open run");
    pub(crate) const UNREACHABLE: Self =
        Self::new("busy", "agent-unreachable", "the agent cannot be reached");
    pub(crate) const AGENT_ERROR: Self = Self::new("busy", "agent-error", "the agent failed");
    pub(crate) const AGENT_REFUSED: Self =
        Self::new("refused", "agent-refused", "the agent refused");
    pub(crate) const UNRECORDED: Self =
        Self::new("busy", "journal-unwritable", "the command could not be recorded");
    pub(crate) const RESTARTED: Self =
        Self::new("busy", "restarted", "tapline stopped before it acted on the command");
    pub(crate) const OVERLOADED: Self =
        Self::new("busy", "too-many-commands", "too many commands are under way");
    pub(crate) const READ_ONLY: Self =
        Self::new("unsupported", "read-only", "the bridge's control gate is off");
    /// The same, where the hello declares commands for the sake of plugins.
    pub(crate) const GATE_SHUT: Self =
        Self::new("refused", "read-only", "the bridge's control gate is off");
    pub(crate) const PROMPTS_OFF: Self =
        Self::new("unsupported", "prompts-off", "prompts need --accept-prompts");
    pub(crate) const NO_TEXT: Self = Self::new("invalid", "no-text", "a prompt needs text");
    pub(crate) const LONG_TEXT: Self =
        Self::new("invalid", "text-too-long", "the text is over 128 KiB");
    pub(crate) const BAD_IMAGE: Self =
        Self::new("invalid", "bad-image", "a picture must be a JPEG, PNG, GIF or WebP in base64");
    pub(crate) const LARGE_IMAGES: Self =
        Self::new("invalid", "images-too-large", "a prompt takes 4 pictures, of 600 KiB together");
    pub(crate) const NO_IMAGES: Self =
        Self::new("refused", "no-images", "this session cannot be given pictures");
    pub(crate) const UNKNOWN_MODE: Self =
        Self::new("invalid", "unknown-mode", "the agent has no such mode");
    pub(crate) const BAD_MODEL: Self =
        Self::new("invalid", "bad-model", "the agent has no such model");
    pub(crate) const UNTRUSTED: Self =
        Self::new("refused", "untrusted-folder", "the agent does not trust the folder");
    pub(crate) const AGENT_MISSING: Self =
        Self::new("refused", "agent-missing", "the agent is not installed");
    pub(crate) const SIGNED_OUT: Self =
        Self::new("refused", "signed-out", "the agent is not signed in");
    pub(crate) const UNKNOWN_SESSION: Self =
        Self::new("refused", "unknown-session", "the journal does not say where the session ran");
    pub(crate) const ENDED: Self = Self::new("refused", "session-ended", "the session has ended");
    pub(crate) const NO_REASONS: Self = Self::new(
        "invalid",
        "no-reasons",
        "this agent cannot pass a reason on; refuse without one",
    );
    pub(crate) const NO_WAY_IN: Self =
        Self::new("refused", "no-way-in", "nothing of the agent is listening for that now");
    pub(crate) const OLD_PLUGIN: Self =
        Self::new("refused", "old-plugin", "run tapline install again, and restart the agent");
    pub(crate) const UNKNOWN_KIND: Self =
        Self::new("unsupported", "unknown-command", "tapline has no such command");
    pub(crate) const SESSION_SCOPE: Self =
        Self::new("refused", "session-scope", "only a run can be cancelled");
    pub(crate) const NO_SCOPE: Self =
        Self::new("invalid", "no-scope", "scope must be run or session");
    pub(crate) const OTHER_RUN: Self =
        Self::new("refused", "other-run", "that run is not the open one");
    pub(crate) const IN_FLIGHT: Self =
        Self::new("busy", "in-flight", "another command for it is under way");
    pub(crate) const NOT_ANSWERABLE: Self =
        Self::new("refused", "not-answerable", "the request must be answered in the agent");
    pub(crate) const UNKNOWN_OPTION: Self =
        Self::new("invalid", "unknown-option", "the request has no such option");
    pub(crate) const NEEDS_OPTION: Self =
        Self::new("invalid", "answer-shape", "the request takes an option");
    pub(crate) const NEEDS_VALUES: Self =
        Self::new("invalid", "answer-shape", "the request takes values");

    pub(crate) const fn new(
        reason: &'static str,
        code: &'static str,
        detail: &'static str,
    ) -> Self {
        Self { reason, code, detail: Cow::Borrowed(detail) }
    }

    pub(crate) fn because(self, cause: &str) -> Self {
        Self { detail: format!("{}: {cause}", self.detail).into(), ..self }
    }
}
