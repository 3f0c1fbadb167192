//! `tapline bridge` and `tapline daemon`: one machine on the tokio runtime.

use std::process::ExitCode;

use tapline_core::{Config, Profile};
use tapline_host::{BridgeOptions, RelayOptions, Settings, profile_parser};
use tapline_tokio::{Adapter, stop_signal};

const EXAMPLES: &str = "\
Examples:
  tapline install opencode --user     Put the plugin in place, once
  tapline daemon                      Serve OpenCode's plugins for the relay at AEP_RELAY
  tapline daemon --profile kilocode   Serve Kilo's";

/// Run the plugin daemon alone, for a relay that runs elsewhere
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Daemon {
    /// The agent
    #[arg(long, default_value = "opencode", value_parser = profile_parser())]
    profile: &'static Profile,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Daemon {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut config = Config::new(*self.profile);
        config.plugins = true;
        let mut settings = Settings::from_env(config)?;
        settings.relay = Some(self.relay.into());
        run(&settings)
    }
}

pub(crate) fn bridge(options: BridgeOptions) -> anyhow::Result<ExitCode> {
    run(&options.settings()?)
}

/// Runs a server to its end. One thread is ample, and keeps the process small.
pub(crate) fn serve(server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(server);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}

fn run(settings: &Settings) -> anyhow::Result<ExitCode> {
    serve(async {
        let stop = stop_signal()?;
        Ok(Adapter::open(settings)?.run(stop).await?)
    })
}
