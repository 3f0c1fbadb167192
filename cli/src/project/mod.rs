//! The commands that put hooks in place, and that agents call.

mod courier;
mod dispatch;
mod hook;
mod install;

use std::process::ExitCode;

pub(crate) use hook::exit_on_usage;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Install(install::Install),
    Uninstall(install::Uninstall),
    Hook(hook::Arguments),
    Courier(courier::Arguments),
    Dispatch(dispatch::Arguments),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Install(arguments) => arguments.run(),
            Self::Uninstall(arguments) => arguments.run(),
            Self::Hook(arguments) => arguments.run(),
            Self::Courier(arguments) => Ok(arguments.run()),
            Self::Dispatch(arguments) => arguments.run(),
        }
    }
}
