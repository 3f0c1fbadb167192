//! The commands that put hooks in place, and that agents call.

mod dispatch;
mod explain;
mod hook;
mod install;

use std::io::{self, Write};
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Install(install::Install),
    Uninstall(install::Uninstall),
    Hook(hook::Arguments),
    Courier(tapline_hooks::Courier),
    Dispatch(dispatch::Arguments),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Install(arguments) => arguments.run(),
            Self::Uninstall(arguments) => arguments.run(),
            Self::Hook(arguments) => arguments.run(),
            Self::Courier(courier) => Ok(courier.run()),
            Self::Dispatch(arguments) => arguments.run(),
        }
    }
}

/// A hook's own command line. It runs at every tool call, and describing all commands to the parser
/// would take longer than the hook does. A mistake is left for the whole parser to explain.
pub(crate) fn called_by_an_agent() -> Option<Command> {
    match std::env::args_os().nth(1)?.to_str()? {
        "hook" => parse().map(Command::Hook),
        "courier" => parse().map(Command::Courier),
        "dispatch" => parse().map(Command::Dispatch),
        _ => None,
    }
}

fn parse<Arguments: clap::Args>() -> Option<Arguments> {
    let parser = Arguments::augment_args(clap::Command::new("tapline"));
    let matches = parser.try_get_matches_from(std::env::args_os().skip(1)).ok()?;
    Arguments::from_arg_matches(&matches).ok()
}

/// Ends the process for a command line that did not parse, but never with 2 for an agent.
pub(crate) fn exit_on_usage(error: &clap::Error) -> ! {
    let is_hook = |word| word == "hook" || word == "courier";
    if error.use_stderr() && std::env::args_os().nth(1).is_some_and(is_hook) {
        let _ = error.print();
        std::process::exit(1);
    }
    error.exit()
}

/// A reader that has gone away is no failure of ours.
fn print_quietly(stdout: &str, stderr: &str) {
    let _ = io::stderr().write_all(stderr.as_bytes());
    let _ = io::stdout().write_all(stdout.as_bytes()).and_then(|()| io::stdout().flush());
}
