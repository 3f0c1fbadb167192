//! The `tapline-mini` command: the bridge alone, on threads.

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use tapline_blocking::Adapter;
use tapline_host::{BridgeOptions, Error};

/// The tapline bridge in one small program, for containers and small machines
#[derive(Parser)]
#[command(name = "tapline-mini", version)]
#[command(after_help = "Example:\n  tapline-mini bridge --primary --control")]
enum Command {
    Bridge(BridgeOptions),
}

fn bridge(options: BridgeOptions) -> Result<(), Error> {
    let adapter = Adapter::open(&options.settings()?)?;
    adapter.stopper().on_signals()?;
    adapter.run()
}

fn main() -> ExitCode {
    let Command::Bridge(options) = Command::parse();
    tapline_host::log_to_stderr();
    let Err(error) = bridge(options) else { return ExitCode::SUCCESS };
    // `eprintln!` would panic on a closed pipe.
    drop(writeln!(std::io::stderr(), "tapline-mini: {error}"));
    error.exit_code()
}
