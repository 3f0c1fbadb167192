//! The command that agents are given, and how it is known again.

use crate::agent::{Agent, NativeHook};

const GUARD: &str = "command -v tapline >/dev/null && tapline hook ";

/// It names no path, and it succeeds in silence when tapline is missing or broken: some agents
/// take any failure for a refusal.
pub(super) fn command(agent: &Agent, hook: &NativeHook) -> String {
    format!("{GUARD}{} {} || true", agent.name, hook.event)
}

pub(super) fn is_ours(command: &str) -> bool {
    command.starts_with(GUARD)
}

/// In the agent's own unit.
pub(super) fn timeout(agent: &Agent, hook: &NativeHook) -> u128 {
    hook.timeout.as_millis() / agent.timeout_unit.as_millis()
}
