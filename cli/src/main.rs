//! The `tapline` command: argument parsing and printing.

mod alerts;
mod client;
mod completions;
mod devices;
mod help;
mod installation;
mod policy;
mod program;
mod project;
mod record;
mod seal;
mod serve;
mod setup;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

const EXIT_USAGE: u8 = 2;

/// Watch coding agents, answer their prompts from elsewhere, and give them your project's context.
#[derive(Parser)]
#[command(name = "tapline", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Serve(serve::Command),
    #[command(flatten)]
    Client(client::Command),
    #[command(flatten)]
    Devices(devices::Command),
    Setup(setup::wizard::Arguments),
    Doctor(setup::doctor::Arguments),
    /// Write and try the rules that answer routine requests
    #[command(subcommand, after_help = policy::EXAMPLES)]
    Policy(policy::Command),
    #[command(flatten)]
    Record(record::Command),
    Verify(seal::Arguments),
    Backup(seal::Backup),
    Alerts(alerts::Arguments),
    Completions(completions::Arguments),
    #[command(flatten)]
    Project(project::Command),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(command) => command.run(),
            Self::Client(command) => command.run(),
            Self::Devices(command) => command.run(),
            Self::Setup(arguments) => arguments.run(),
            Self::Doctor(arguments) => arguments.run(),
            Self::Policy(command) => command.run().map(|()| ExitCode::SUCCESS),
            Self::Record(command) => command.run(),
            Self::Verify(arguments) => Ok(arguments.run()),
            Self::Backup(arguments) => Ok(arguments.run()),
            Self::Alerts(arguments) => arguments.run(),
            Self::Completions(arguments) => arguments.run(Cli::command()),
            Self::Project(command) => command.run(),
        }
    }
}

fn main() -> ExitCode {
    let command = project::called_by_an_agent().map(Command::Project).unwrap_or_else(|| {
        tapline_host::log_to_stderr();
        let matches = help::grouped(Cli::command()).try_get_matches();
        matches
            .and_then(|matches| Cli::from_arg_matches(&matches))
            .unwrap_or_else(|error| project::exit_on_usage(&error))
            .command
    });
    // A failure may quote a relay, so it has to be escaped.
    command.run().unwrap_or_else(|error| {
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        client::output::note(format_args!("{error:#}"));
        exit_code(&error)
    })
}

/// A mistake in what the person gave has a code of its own.
fn exit_code(error: &anyhow::Error) -> ExitCode {
    match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
        (Some(tapline_client::Error::Usage(_)), ..)
        | (.., Some(tapline_journal::Error::DeviceName)) => EXIT_USAGE.into(),
        (Some(tapline_client::Error::Setting(error)), ..)
        | (_, Some(tapline_serve::Error::Host(error)), _) => error.exit_code(),
        _ => error.downcast_ref().map_or(ExitCode::FAILURE, tapline_host::Error::exit_code),
    }
}
