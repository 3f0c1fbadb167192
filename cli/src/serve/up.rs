//! `tapline up`: the relay, its inbox page, the plugin daemons and a bridge, in one process.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tapline_core::aep::Severity;
use tapline_core::{Config, Mode, Profile};
use tapline_host::{Address, Endpoint, Settings, profile_parser};
use tapline_tokio::{Adapter, stop_signal};

use super::playback::Playback;
use super::{adapter, relay};
use crate::notify::Notifier;

const EXAMPLES: &str = "\
It prints the inbox page's link, which holds the token. The server's password comes from
OPENCODE_SERVER_PASSWORD or KILO_SERVER_PASSWORD.

Examples:
  tapline up                              Watch and answer agents that have the plugin
  tapline up --attach --control           Also a running `opencode serve`, with no plugin
  tapline up --attach http://127.0.0.1:4097 --profile kilocode
  tapline up --notify ~/bin/alert         Run a script when an agent waits or is done
  tapline up --replay session.sse         Play a recording, read-only";

/// Run the relay, the inbox page and the plugin daemon; with --attach, a bridge too
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Attach to the agent's server [variable: AEP_OPENCODE_URL] [default: OpenCode 2's service, or http://127.0.0.1:4096]
    #[arg(long, value_name = "URL")]
    attach: Option<Option<String>>,
    /// Let commands answer that server's permissions and cancel its runs [variable: AEP_OPENCODE_SSE_CONTROL]
    #[arg(long)]
    control: bool,
    /// Let commands answer its questions too. Needs --control
    #[arg(long)]
    answer_questions: bool,
    /// The agent to attach to, or that was recorded
    #[arg(long, default_value = "opencode", value_parser = profile_parser())]
    profile: &'static Profile,
    /// Allow plain http to an agent on another host, which shows its password to the network
    #[arg(long)]
    insecure: bool,
    /// Play a recorded event stream instead of watching agents. Nothing is journalled
    #[arg(long, value_name = "FILE", conflicts_with_all = ["attach", "control", "answer_questions"])]
    replay: Option<PathBuf>,
    /// Run this shell command, with the event as JSON on its input, when a request waits or a run ends
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    notify: Option<String>,
    #[command(flatten)]
    listener: relay::Listener,
}

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let started = jiff::Timestamp::now();
        let playback = self.playback()?;
        let settings = if playback.is_some() { Vec::new() } else { self.settings()? };
        let token = relay::token()?;

        adapter::serve(async {
            let stop = stop_signal()?.shared();
            let relay = self.listener.bind(Some(&token)).await?;
            let endpoint = Endpoint::new(&format!("http://{}", reachable(relay.local_addr())))?
                .with_token(&token);
            let adapters = open(settings, &endpoint)?;
            let notify = |command| Notifier::start(command, &endpoint, started);
            let _notifier = self.notify.as_deref().map(notify).transpose()?;
            // A closed stdout is no reason to stop serving.
            writeln!(io::stdout(), "{}", relay.page_link()).ok();

            let emitters = async {
                if let Some(playback) = playback {
                    tokio::select! {
                        played = playback.play(&endpoint) => played?,
                        () = stop.clone() => {}
                    }
                }
                try_join_all(adapters.into_iter().map(|adapter| adapter.run(stop.clone()))).await?;
                anyhow::Ok(())
            };
            // The relay outlives the emitters, so that their last events reach its subscribers.
            let mut outcome = Ok(());
            relay.serve(async { outcome = emitters.await }).await;
            outcome
        })
    }

    fn playback(&self) -> anyhow::Result<Option<Playback>> {
        let Some(file) = &self.replay else { return Ok(None) };
        let mut config = base_config(self.profile);
        config.bridge = Some(Mode::Primary);
        Playback::load(file, Settings::capture_from_env(config)?).map(Some)
    }

    /// The chosen profile's settings, then a daemon's for each other profile.
    fn settings(&self) -> anyhow::Result<Vec<Settings>> {
        let mut config = base_config(self.profile);
        config.bridge = self.attach.is_some().then_some(Mode::Primary);
        (config.control, config.answer_questions) =
            (self.control, self.answer_questions && self.attach.is_some());
        let mut chosen = Settings::from_env(config)?;
        match &self.attach {
            Some(url) => {
                chosen.agent = Some(Address::of_agent(self.profile, url.as_deref(), self.insecure)?)
            }
            None if self.control || self.answer_questions => {
                tracing::warn!(
                    "without --attach there is no bridge to gate; plugins always take commands"
                );
            }
            None => {}
        }
        let has_usual_port = chosen.daemon_port == Some(self.profile.daemon_port);
        let mut all = vec![chosen];
        for profile in Profile::ALL.iter().filter(|profile| *profile != self.profile) {
            let mut other = Settings::from_env(base_config(profile))?;
            // AEP_ADAPTER_PORT names one port, and that is the chosen profile's.
            other.daemon_port = has_usual_port.then_some(profile.daemon_port);
            all.push(other);
        }
        Ok(all)
    }
}

fn base_config(profile: &Profile) -> Config {
    let mut config = Config::new(*profile);
    (config.plugins, config.min_severity) = (cfg!(unix), Severity::Info);
    config
}

/// Only the first is needed: another profile may have a daemon of its own running.
fn open(all: Vec<Settings>, relay: &Endpoint) -> anyhow::Result<Vec<Adapter>> {
    let mut adapters = Vec::new();
    for mut settings in all {
        (settings.relay, settings.listeners_optional) = (Some(relay.clone().into()), true);
        match Adapter::open(&settings) {
            Ok(adapter) => adapters.push(adapter),
            Err(error) if adapters.is_empty() => return Err(error.into()),
            Err(error) => {
                tracing::warn!("not serving {}'s plugins: {error}", settings.config.profile.title)
            }
        }
    }
    Ok(adapters)
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
