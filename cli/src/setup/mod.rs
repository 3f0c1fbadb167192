//! The commands that set a machine up, and check it.

mod doctor;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Doctor(doctor::Arguments),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Doctor(arguments) => arguments.run(),
        }
    }
}
