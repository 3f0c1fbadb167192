//! How every command finds the relay and its token.

use tapline_journal::Home;

use crate::{Endpoint, Error, variables};

const DEFAULT_RELAY: &str = "http://127.0.0.1:8787";

/// The flags that name a relay.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct RelayOptions {
    /// The relay's base URL [variable: AEP_RELAY] [default: http://127.0.0.1:8787]
    #[arg(long, value_name = "URL")]
    relay: Option<String>,
    /// Allow plain http to another host, which shows the token to the network
    #[arg(long)]
    insecure: bool,
}

impl RelayOptions {
    /// The relay, with the token from `AEP_TOKEN` or else the state folder, if there is one yet.
    pub fn resolve(&self) -> Result<Endpoint, Error> {
        let (setting, url) = match &self.relay {
            Some(url) => ("--relay", Some(url.clone())),
            None => ("AEP_RELAY", variables::text("AEP_RELAY")?),
        };
        let relay = self.endpoint(setting, url.as_deref().unwrap_or(DEFAULT_RELAY))?;
        let token = match variables::text("AEP_TOKEN")? {
            Some(token) => Some(token.trim().to_owned()),
            None => Home::from_env()?.token()?,
        };
        match token {
            Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::setting("AEP_TOKEN", "a token is printable ASCII without spaces"))
            }
            Some(token) => Ok(relay.with_token(&token)),
            None => Ok(relay),
        }
    }

    pub(crate) fn endpoint(&self, setting: &str, url: &str) -> Result<Endpoint, Error> {
        let endpoint = Endpoint::parse(setting, url)?;
        if endpoint.is_exposed() && !self.insecure {
            let fault = format!("{endpoint} is on another host; use https, or pass --insecure");
            return Err(Error::setting(setting, fault));
        }
        Ok(endpoint)
    }
}
