//! `tapline up`: the relay, its inbox page, the plugin daemons and a bridge, in one process.

use std::path::PathBuf;

use tapline_host::{ControlOptions, MachineOptions, Preferences};
use tapline_serve::{Error, Watched};

use super::relay;

const EXAMPLES: &str = "\
It prints the inbox page's link, which signs one browser in; `tapline open` prints another. The server's
password comes from OPENCODE_PASSWORD, OPENCODE_SERVER_PASSWORD or KILO_SERVER_PASSWORD.

Flags win over variables, and variables over config.toml in the state folder (~/.aep), whose keys
are the flags' names, as in `accept_prompts = true`. A flag such as --control=false turns one off.

Examples:
  tapline up                              Watch and answer agents that have the plugin
  tapline up --capture redacted --accept-prompts
                                          Also read their conversations, and reply
  tapline up --attach --control           Also a running `opencode serve`, with no plugin
  tapline up --attach http://127.0.0.1:4097 --profile kilocode
  tapline up --acme agents.example.org    Serve other devices over TLS; then `tapline pair`
  tapline up --tls-cert hub.crt --tls-key hub.key
  tapline up --notify ~/bin/alert         Run a script when an agent waits or is done
  tapline up --replay session.sse         Play a recording, read-only";

/// Run the relay, the inbox page and the plugin daemon; with --attach, a bridge too
#[derive(clap::Args, serde::Serialize)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Attach to the agent's server [variable: AEP_OPENCODE_URL] [default: OpenCode 2's service, or http://127.0.0.1:4096]
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "true")]
    attach: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    control: ControlOptions,
    #[command(flatten)]
    #[serde(flatten)]
    machine: MachineOptions,
    /// Allow plain http to an agent on another host, which shows its password to the network
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    insecure: bool,
    /// Play a recorded event stream instead of watching agents. Nothing is journalled
    #[arg(long, value_name = "FILE", conflicts_with_all = ["attach", "control", "answer_questions", "accept_prompts"])]
    #[serde(skip)]
    replay: Option<PathBuf>,
    /// Run this shell command, with the event as JSON on its input, when a request waits or a run ends
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    notify: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    listener: relay::Listener,
}

impl Arguments {
    pub(crate) fn run(self) -> Result<(), Error> {
        let preferences = Preferences::with_flags(&self)?;
        let opens_a_gate = preferences.flags.control || preferences.flags.answer_questions;
        if opens_a_gate && preferences.attach.is_none() {
            tracing::warn!(
                "without --attach there is no bridge to gate; plugins always take commands"
            );
        }
        if self.replay.is_none() {
            crate::program::link();
        }
        let watched = self.replay.as_deref().map_or(Watched::Agents, Watched::Recording);
        tapline_serve::up(&preferences, watched, super::print_link)
    }
}
