//! The `tapline` command: argument parsing and printing.

mod adapter;
mod client;
mod completions;
mod dispatch;
mod doctor;
mod hook;
mod install;
mod map;
mod notify;
mod playback;
mod relay;
mod up;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Watch coding agents, answer their prompts from elsewhere, and give them your project's context.
#[derive(Parser)]
#[command(name = "tapline", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Up(up::Arguments),
    Bridge(tapline_host::BridgeOptions),
    Daemon(adapter::Daemon),
    Relay(relay::Arguments),
    Map(map::Arguments),
    #[command(flatten)]
    Client(client::Command),
    Doctor(doctor::Arguments),
    Completions(completions::Arguments),
    Install(install::Install),
    Uninstall(install::Uninstall),
    Hook(hook::Arguments),
    Dispatch(dispatch::Arguments),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Up(arguments) => arguments.run(),
            Self::Bridge(options) => adapter::bridge(options),
            Self::Daemon(arguments) => arguments.run(),
            Self::Relay(arguments) => arguments.run(),
            Self::Map(arguments) => arguments.run(),
            Self::Client(command) => Ok(command.run()),
            Self::Doctor(arguments) => arguments.run(),
            Self::Completions(arguments) => arguments.run(Cli::command()),
            Self::Install(arguments) => arguments.run(),
            Self::Uninstall(arguments) => arguments.run(),
            Self::Hook(arguments) => arguments.run(),
            Self::Dispatch(arguments) => arguments.run(),
        }
    }
}

fn main() -> ExitCode {
    tapline_host::log_to_stderr();
    let cli = Cli::try_parse().unwrap_or_else(|error| hook::exit_on_usage(&error));
    cli.command.run().unwrap_or_else(|error| {
        client::output::note(format_args!("{error:#}"));
        error.downcast_ref().map_or(ExitCode::FAILURE, tapline_host::Error::exit_code)
    })
}
