//! What an agent is sent: context in its envelope, or a refusal in its words. All of it is pure.

use serde_json::{Value, json};
use strum::{Display, EnumString, IntoStaticStr};

/// The form in which an agent takes a hook's output as context for its model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
#[non_exhaustive]
pub enum Envelope {
    /// The text itself.
    Plain,
    /// `{"hookSpecificOutput": {"hookEventName": ..., "additionalContext": ...}}`
    HookSpecificOutput,
    /// `{"additionalContext": ...}`
    AdditionalContext,
    /// `{"additional_context": ...}`
    #[strum(serialize = "additional_context")]
    SnakeAdditionalContext,
    /// `{"hook_specific_output": {"additional_context": ...}}`
    #[strum(serialize = "hook_specific_output")]
    SnakeHookSpecificOutput,
    /// Nothing: the agent would ignore the text, show it as noise or report an error.
    Suppress,
}

impl Envelope {
    /// The envelope's name, which is its top-level key if it has one. It parses from that.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What to print for `text`. Empty text prints nothing, and JSON is one line.
    /// `native_event`, unless it is empty, becomes `hookEventName`.
    pub fn render(self, text: &str, native_event: &str) -> String {
        match self.json(text, native_event) {
            Some(object) => format!("{object}\n"),
            None if self == Self::Plain => text.to_owned(),
            None => String::new(),
        }
    }

    pub(crate) fn json(self, text: &str, native_event: &str) -> Option<Value> {
        let content = match self {
            _ if text.is_empty() => return None,
            Self::Plain | Self::Suppress => return None,
            Self::AdditionalContext | Self::SnakeAdditionalContext => json!(text),
            Self::SnakeHookSpecificOutput => json!({ "additional_context": text }),
            Self::HookSpecificOutput if native_event.is_empty() => {
                json!({ "additionalContext": text })
            }
            Self::HookSpecificOutput => {
                json!({ "hookEventName": native_event, "additionalContext": text })
            }
        };
        Some(json!({ self.name(): content }))
    }
}

/// How an agent is told to stop what it was about to do. Each form goes with exit status 0: on
/// some agents status 2 loses the reason or stops nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    Block,
    Deny,
    HookSpecificPermission,
    PermissionDecision,
    CursorPermission,
    CursorContinue,
    CursorFollowUp,
}

impl Refusal {
    pub(crate) fn render(self, reason: &str, native_event: &str) -> String {
        let object = match self {
            Self::Block => json!({ "decision": "block", "reason": reason }),
            Self::Deny => json!({ "decision": "deny", "reason": reason }),
            Self::HookSpecificPermission => json!({ "hookSpecificOutput": {
                "hookEventName": native_event,
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }}),
            Self::PermissionDecision => {
                json!({ "permissionDecision": "deny", "permissionDecisionReason": reason })
            }
            Self::CursorPermission => {
                json!({ "permission": "deny", "user_message": reason, "agent_message": reason })
            }
            Self::CursorContinue => json!({ "continue": false, "user_message": reason }),
            Self::CursorFollowUp => json!({ "followup_message": reason }),
        };
        format!("{object}\n")
    }
}

/// How much text an agent takes from one hook.
#[derive(Debug, Clone, Copy, Display)]
pub(crate) enum Limit {
    #[strum(to_string = "{0} bytes")]
    Bytes(usize),
    /// As JavaScript counts them: UTF-16 code units.
    #[strum(to_string = "{0} characters")]
    Characters(usize),
}

impl Limit {
    pub(crate) fn holds(self, text: &str) -> bool {
        text.chars().map(|character| self.width(character)).sum::<usize>() <= self.size()
    }

    /// `text`, cut between two characters if need be, so that it fits with a note that says so.
    pub(crate) fn fit(self, text: &str) -> String {
        if self.holds(text) {
            return text.to_owned();
        }
        let note = format!("\n[tapline cut this text to the agent's limit of {self}]");
        let mut used = note.len();
        let kept = text.chars().take_while(|character| {
            used += self.width(*character);
            used <= self.size()
        });
        kept.chain(note.chars()).collect()
    }

    fn size(self) -> usize {
        let (Self::Bytes(size) | Self::Characters(size)) = self;
        size
    }

    fn width(self, character: char) -> usize {
        match self {
            Self::Bytes(_) => character.len_utf8(),
            Self::Characters(_) => character.len_utf16(),
        }
    }
}
