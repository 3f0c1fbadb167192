//! The `tapline` command: argument parsing and printing.

mod relay;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Watch coding agents, answer their prompts from elsewhere, and give them your project's context.
#[derive(Parser)]
#[command(name = "tapline", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    // Serving.
    Relay(relay::Arguments),
    // Watching and answering.

    // Context injection.
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            // Serving.
            Self::Relay(arguments) => arguments.run(),
            // Watching and answering.

            // Context injection.
        }
    }
}

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        eprintln!("tapline: {error:#}");
        ExitCode::FAILURE
    })
}
