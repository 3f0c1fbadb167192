//! `tapline dispatch`: a stand-in for spec-kit's `.specify/events.py`.

use std::process::ExitCode;

use anyhow::Context;
use tapline_hooks::Dispatch;

const DETAILS: &str = "\
Arguments:
  COMMAND       A spec-kit command, such as speckit.git.status
  EVENT         The event's name, which is not used
  TIMEOUT       Whole seconds [default: 120]
  ENVELOPE      plain, hookSpecificOutput, additionalContext, additional_context,
                hook_specific_output or suppress [default: plain]
  NATIVE_EVENT  The hookEventName of a hookSpecificOutput envelope

Examples:
  tapline dispatch speckit.demo.hello session_start
  tapline dispatch speckit.demo.hello session_start 60 hookSpecificOutput SessionStart";

/// Run a spec-kit command's script, taking the arguments of spec-kit's own dispatcher.
///
/// The project is the nearest folder that has .specify. The exit status is the script's: 2 if it
/// timed out or could not start, and 0 if there is no such script.
#[derive(clap::Args)]
#[command(
    override_usage = "tapline dispatch COMMAND EVENT [TIMEOUT [ENVELOPE [NATIVE_EVENT]]]",
    after_help = DETAILS
)]
pub(crate) struct Arguments {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let Some(dispatch) = Dispatch::from_arguments(&self.words) else {
            return Ok(ExitCode::SUCCESS);
        };
        let directory = std::env::current_dir().context("no current folder")?;
        Ok(dispatch.run_on_stdin(&directory).into())
    }
}
