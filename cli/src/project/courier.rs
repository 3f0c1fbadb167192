//! `tapline courier`: what the hooks of `tapline install --user` call.

use std::process::ExitCode;

use tapline_hooks::{Agent, Courier};

/// Carry an agent's event to `tapline up`, and print its answer.
///
/// Agents call this, with their payload on stdin, once `tapline install --user` has registered it.
/// It applies the denies and asks of policy.toml, and runs nothing of a project's. If `tapline up`
/// does not answer in time, it leaves a trace for it, and the agent carries on.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// claude, codex, qwen, copilot, gemini, opencode or kilocode
    #[arg(value_parser = Agent::named)]
    agent: &'static Agent,
    /// The agent's own name for the event, such as PermissionRequest
    event: String,
    /// The agent's process, which the courier does not outlive [default: its own parent]
    pid: Option<i32>,
    /// Wait in the background for a prompt with which to wake Claude Code
    #[arg(long)]
    waiter: bool,
}

impl Arguments {
    pub(crate) fn run(self) -> ExitCode {
        Courier::new(self.agent, self.event, self.pid, self.waiter).run()
    }
}
