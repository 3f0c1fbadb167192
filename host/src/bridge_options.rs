//! The flags of `bridge`, the same on every runtime.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tapline_core::{Config, Mode, Profile};

use crate::{Address, Error, RelayOptions, Settings};

/// Attach to a running agent's server and send its events to the relay
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "\
Examples:
  bridge --primary --control            own the sessions, and take respond and cancel
  bridge --url http://127.0.0.1:4097    show a server's machinery beside a plugin

The server's password comes from OPENCODE_SERVER_PASSWORD or KILO_SERVER_PASSWORD.")]
pub struct BridgeOptions {
    /// Own the sessions and emit core events. Without it, the bridge is a plugin's companion
    #[arg(long)]
    primary: bool,
    /// Let commands answer permissions and cancel runs. Primary only [variable: AEP_OPENCODE_SSE_CONTROL]
    #[arg(long)]
    control: bool,
    /// Let commands answer questions too. Needs --control
    #[arg(long)]
    answer_questions: bool,
    /// The agent
    #[arg(long, default_value = "opencode", value_parser = profile_parser())]
    profile: &'static Profile,
    /// The agent's server [variable: AEP_OPENCODE_URL] [default: OpenCode 2's service, or http://127.0.0.1:4096]
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    relay: RelayOptions,
}

impl BridgeOptions {
    /// The settings that these flags and the variables give.
    pub fn settings(self) -> Result<Settings, Error> {
        let mut config = Config::new(*self.profile);
        config.bridge = Some(if self.primary { Mode::Primary } else { Mode::Companion });
        (config.control, config.answer_questions) = (self.control, self.answer_questions);
        let mut settings = Settings::from_env(config)?;
        settings.agent =
            Some(Address::of_agent(self.profile, self.url.as_deref(), self.relay.insecure)?);
        settings.relay = Some(self.relay.into());
        if settings.config.control && !self.primary {
            tracing::warn!("control is ignored: a companion is read-only; add --primary");
        }
        Ok(settings)
    }
}

/// Reads the value of a `--profile` flag.
pub fn profile_parser() -> impl TypedValueParser<Value = &'static Profile> {
    PossibleValuesParser::new(Profile::ALL.iter().map(|profile| profile.name))
        .try_map(|name| Profile::named(&name).ok_or("unknown profile"))
}
