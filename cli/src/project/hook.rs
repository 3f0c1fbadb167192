//! `tapline hook`: what agents call, and `--explain`, which shows a person the same call.

use std::process::ExitCode;

use tapline_client::text::escaped_json;
use tapline_hooks::{Agent, Event, Hook};

use super::explain::explain;
use super::print_quietly;

/// As for a command that an agent refuses. 1 is a warning, and 2 a usage error.
const EXIT_REFUSED: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  tapline hook claude session_start --explain
  tapline hook codex pre_tool_use --explain --tool Bash --command 'git push --force'
  tapline hook claude pre_tool_use --explain --fail-on-refusal --command 'rm -rf src'
  tapline hook gemini post_tool_use --explain < payload.json";

/// Run this project's handlers for an agent's event, and print what that agent takes.
///
/// Agents call this, with their payload on stdin, once `tapline install` has registered it. It
/// exits with 0 whatever the handlers do, and with 1 for a usage error: agents take 2 for a refusal.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// claude, codex, gemini, tabnine, qwen, devin, copilot, cursor, opencode, kilocode or vibe
    #[arg(value_parser = Agent::named)]
    agent: &'static Agent,
    /// session_start, user_prompt_submit, pre_tool_use, post_tool_use, stop or session_end
    event: Event,
    /// Run the handlers, then show what each did and what the agent would receive.
    /// Exits with 1 if there is a warning
    #[arg(long)]
    explain: bool,
    /// With --explain, exit with 3 if a handler refuses: for testing a guard
    #[arg(long, requires = "explain")]
    fail_on_refusal: bool,
    /// Explain as one JSON object
    #[arg(long, requires = "explain")]
    json: bool,
    /// Explain with this prompt, instead of a payload on stdin
    #[arg(long, requires = "explain", value_name = "TEXT")]
    prompt: Option<String>,
    /// Explain with a call of this tool: shell, read, edit, write, or the agent's name for one
    #[arg(long, requires = "explain", value_name = "NAME")]
    tool: Option<String>,
    /// Explain with this shell command
    #[arg(long, requires = "explain", value_name = "LINE")]
    command: Option<String>,
    /// Explain with this file as the tool's path
    #[arg(long, requires = "tool", value_name = "FILE")]
    path: Option<String>,
}

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        // The agent's variable can still name the project when its folder has been deleted.
        let directory = std::env::current_dir().unwrap_or_default();
        let hook = Hook::new(self.agent, self.event, &directory);
        let hook = if self.explain { hook.by_hand() } else { hook };
        let report = match [&self.prompt, &self.tool, &self.command].map(Option::as_deref) {
            [None, None, None] => hook.run_on_stdin(),
            [prompt, tool, command] => hook.run_sample(prompt, tool, command, self.path.as_deref()),
        };
        if !self.explain {
            print_quietly(&report.reply, &report.diagnostics());
            report.record_refusal();
            return Ok(ExitCode::SUCCESS);
        }
        let text = if self.json {
            escaped_json(&serde_json::to_string(&report)?)
        } else {
            explain(&report, self.event)
        };
        print_quietly(&format!("{text}\n"), "");
        if self.fail_on_refusal && report.is_refused() {
            return Ok(EXIT_REFUSED.into());
        }
        Ok(if report.warnings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
