//! The commands that watch and answer. All but `log` are ordinary AEP consumers of any relay.

mod cancel;
mod command;
mod describe;
pub(crate) mod feed;
mod form;
pub(crate) mod inbox;
mod log;
pub(crate) mod output;
mod pending;
mod prefix;
mod refusal;
mod request;
mod respond;
mod seen;
pub(crate) mod socket;
mod survey;
mod tail;
#[cfg(test)]
pub(crate) mod testing;
mod walk;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

const EXIT_USAGE: u8 = 2;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Tail(tail::Arguments),
    Pending(pending::Arguments),
    Respond(respond::Arguments),
    Cancel(cancel::Arguments),
    Log(log::Arguments),
}

/// A fault in the arguments that shows only after they are parsed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

impl Command {
    /// Reports its own failure, which may quote a relay and so has to be escaped.
    pub(crate) fn run(self) -> ExitCode {
        let outcome = match self {
            Self::Tail(arguments) => arguments.run(),
            Self::Pending(arguments) => arguments.run(),
            Self::Respond(arguments) => arguments.run(),
            Self::Cancel(arguments) => arguments.run(),
            Self::Log(arguments) => arguments.run(),
        };
        outcome.unwrap_or_else(|error| {
            if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) {
                return ExitCode::SUCCESS;
            }
            output::note(format_args!("{error:#}"));
            if error.is::<Usage>() {
                return EXIT_USAGE.into();
            }
            error.downcast_ref().map_or(ExitCode::FAILURE, tapline_host::Error::exit_code)
        })
    }
}
