//! How every command finds the relay and its token.

use std::sync::{Arc, OnceLock};

use serde::Serialize;

use crate::preferences::DEFAULT_PORT;
use crate::{Endpoint, Error, Preferences, StateFolder, variables};

/// The flags that name a relay.
#[derive(Debug, Clone, Default, Serialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct RelayOptions {
    /// The relay's base URL [variable: AEP_RELAY] [default: the relay that runs on this host, the one joined, or http://127.0.0.1:8787]
    #[cfg_attr(feature = "clap", arg(long, value_name = "URL"))]
    relay: Option<String>,
    /// Allow plain http to another host, which shows the token to the network
    #[cfg_attr(feature = "clap", arg(long))]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    insecure: bool,
    /// Read once, so that a file that is being edited cannot hold up a reconnect.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    preferences: OnceLock<Arc<Preferences>>,
}

impl RelayOptions {
    /// The relay, with the token from `AEP_TOKEN` or else the state folder, if there is one yet.
    ///
    /// It is the first of: `--relay`, `AEP_RELAY`, `AEP_PORT`, `relay` in `config.toml`, a relay
    /// that runs with this state folder, the one that this machine has joined, `port` in
    /// `config.toml`, and port 8787.
    pub fn resolve(&self) -> Result<Endpoint, Error> {
        let preferences = match self.preferences.get() {
            Some(preferences) => preferences,
            None => {
                let loaded = Preferences::with_flags(self)?.into();
                self.preferences.get_or_init(|| loaded)
            }
        };
        let relay = Self::locate(preferences)?.with_proxy_from_env()?;
        let token = match variables::text("AEP_TOKEN")? {
            Some(token) => Some(token.trim().to_owned()),
            None => Self::stored_token(&relay)?,
        };
        match token {
            Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::setting("AEP_TOKEN", "a token is printable ASCII without spaces"))
            }
            Some(token) => Ok(relay.with_token(&token)),
            None => Ok(relay),
        }
    }

    /// Whether `--relay` was given.
    pub fn names_relay(&self) -> bool {
        self.relay.is_some()
    }

    /// A hub gets the token that it gave, and no other relay does.
    fn stored_token(relay: &Endpoint) -> Result<Option<String>, Error> {
        let home = StateFolder::from_env()?;
        match home.membership()?.filter(|hub| hub.url == relay.to_string()) {
            Some(hub) => Ok(Some(hub.token)),
            None => Ok(home.token()?),
        }
    }

    fn locate(preferences: &Preferences) -> Result<Endpoint, Error> {
        let Preferences { flags, variables, .. } = preferences;
        let has_port_variable = variables.port.is_some_and(|port| port != 0);
        let insecure = preferences.insecure;
        if let (Some(url), Some(origin)) = (&preferences.relay, preferences.origin("relay"))
            && (flags.relay.is_some() || variables.relay.is_some() || !has_port_variable)
        {
            return Endpoint::guarded(origin, url, insecure);
        }

        let (configured, home) = (preferences.listen_address(), StateFolder::from_env().ok());
        let running = home.as_ref().map_or(Ok(Vec::new()), StateFolder::running_relays)?;
        let on_that_port = running.iter().find(|address| address.port() == configured.port());
        if let Some(address) = on_that_port.or(running.first().filter(|_| !has_port_variable)) {
            // Whatever its address, it is on this host, so the token crosses no network.
            return Endpoint::new(&format!("http://{address}"));
        }
        if !has_port_variable && let Some(hub) = home.map_or(Ok(None), |home| home.membership())? {
            return Endpoint::guarded("hub.json", &hub.url, insecure || hub.insecure);
        }
        match configured.port() {
            0 => Endpoint::new(&format!("http://127.0.0.1:{DEFAULT_PORT}")),
            port if preferences.has_tls() => Endpoint::new(&format!("http://127.0.0.1:{port}")),
            _ => Endpoint::guarded("the relay's host", &format!("http://{configured}"), insecure),
        }
    }
}
