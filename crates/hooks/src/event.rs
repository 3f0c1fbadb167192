//! The six moments at which handlers run, under their portable names.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::error::UnknownWord;

/// A moment in an agent's session.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case", parse_err_ty = UnknownWord, parse_err_fn = unknown)]
#[non_exhaustive]
pub enum Event {
    /// A session begins.
    SessionStart,
    /// The user has sent a prompt that the model has not yet seen.
    UserPromptSubmit,
    /// A tool is about to run.
    PreToolUse,
    /// A tool has run.
    PostToolUse,
    /// The agent has finished its turn.
    Stop,
    /// A session ends.
    SessionEnd,
}

impl Event {
    /// Every event, in the order of a session.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Its name in `tapline.toml`, such as `session_start`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the event is about one tool call.
    pub fn has_tool(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PostToolUse)
    }
}

fn unknown(name: &str) -> UnknownWord {
    UnknownWord::new("event", name, Event::ALL.iter().map(|event| event.name()))
}
