//! The commands that watch and answer. All but `log` are ordinary AEP consumers of any relay.

mod away;
mod cancel;
mod command;
mod describe;
mod log;
pub(crate) mod output;
mod pending;
mod request;
mod respond;
mod send;
mod sessions;
mod tail;
mod walk;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

pub(crate) use sessions::moment;
use tapline_client::Error;

const EXIT_USAGE: u8 = 2;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Sessions(sessions::Arguments),
    Tail(tail::Arguments),
    Pending(pending::Arguments),
    Respond(respond::Arguments),
    Send(send::Arguments),
    Cancel(cancel::Arguments),
    Away(away::Arguments),
    Log(log::Arguments),
}

impl Command {
    pub(crate) fn run(self) -> ExitCode {
        let outcome = match self {
            Self::Sessions(arguments) => arguments.run(),
            Self::Tail(arguments) => arguments.run(),
            Self::Pending(arguments) => arguments.run(),
            Self::Respond(arguments) => arguments.run(),
            Self::Send(arguments) => arguments.run(),
            Self::Cancel(arguments) => arguments.run(),
            Self::Away(arguments) => arguments.run(),
            Self::Log(arguments) => arguments.run(),
        };
        conclude(outcome)
    }
}

/// Reports a failure, which may quote a relay and so has to be escaped.
pub(crate) fn conclude(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::note(format_args!("{error:#}"));
        match error.downcast_ref() {
            Some(Error::Usage(_)) => EXIT_USAGE.into(),
            Some(Error::Setting(error)) => error.exit_code(),
            _ => error.downcast_ref().map_or(ExitCode::FAILURE, tapline_host::Error::exit_code),
        }
    })
}
