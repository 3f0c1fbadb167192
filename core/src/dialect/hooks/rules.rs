//! Which hooks a rule can answer. It answers at once, so its hook is held even where that hides the
//! terminal's prompt from a person who is there.

use super::payloads::input;
use super::{Event, Line, calls};
use crate::moment::Permission;
use crate::profile::Hooked;

/// Copilot runs these without asking.
const READERS: [&str; 14] = [
    "cd",
    "ls",
    "pwd",
    "cat",
    "head",
    "tail",
    "wc",
    "grep",
    "rg",
    "find",
    "echo",
    "git status",
    "git diff",
    "git log",
];

impl Line<'_> {
    /// What the call that it tells of would ask.
    pub(crate) fn permission(&self, agent: Hooked) -> Option<Box<Permission>> {
        calls::permission(agent, &self.payload.tool_name, &input(self), self.payload.cwd.as_deref())
    }

    /// Whether it can carry a rule's answer, and would not be held for a person who is there.
    pub(crate) fn is_held_for_rules(&self, agent: Hooked) -> bool {
        let is_plan = agent != Hooked::Claude && calls::is_plan(&self.payload.tool_name);
        self.event() == Event::Permission
            && self.can_allow()
            && !is_plan
            && !self.leaves_prompt_live(agent)
    }

    /// Whether the agent would ask a person if this hook did not answer. Copilot's runs before its
    /// own rules, so there this is a guess that errs towards no.
    pub(crate) fn would_ask(&self, agent: Hooked) -> bool {
        let reads = |part: &str| {
            let follows =
                |reader: &&str| part.trim().strip_prefix(*reader).map(|rest| rest.chars().next());
            part.trim().is_empty()
                || READERS.iter().filter_map(follows).any(|it| matches!(it, None | Some(' ')))
        };
        let only_reads = || {
            input(self)["command"]
                .as_str()
                .is_some_and(|it| it.replace("2>&1", "").split(['|', '&', ';', '\n']).all(reads))
        };
        self.event() == Event::Permission
            && !self.headless
            && !(agent == Hooked::Copilot && (self.grants || only_reads()))
    }

    /// Copilot lets a hook's allow override the user's own denies, and ignores one for a call that
    /// would leave its sandbox.
    pub(super) fn can_allow(&self) -> bool {
        let leaves_sandbox =
            || self.event.starts_with('p') && input(self)["requestSandboxBypass"] == true;
        self.missed.is_none() && self.denied.is_none() && !self.denials && !leaves_sandbox()
    }
}
