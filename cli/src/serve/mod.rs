//! The commands that run tapline's own parts.

mod adapter;
mod map;
mod playback;
mod relay;
mod up;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Up(up::Arguments),
    Bridge(tapline_host::BridgeOptions),
    Daemon(adapter::Daemon),
    Relay(relay::Arguments),
    Map(map::Arguments),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Up(arguments) => arguments.run(),
            Self::Bridge(options) => adapter::bridge(options),
            Self::Daemon(arguments) => arguments.run(),
            Self::Relay(arguments) => arguments.run(),
            Self::Map(arguments) => arguments.run(),
        }
    }
}
