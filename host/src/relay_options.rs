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
    pub(crate) insecure: bool,
}

impl RelayOptions {
    /// The relay, with the token from `AEP_TOKEN` or else the state folder, if there is one yet.
    pub fn resolve(&self) -> Result<Endpoint, Error> {
        let (setting, url) = match &self.relay {
            Some(url) => ("--relay", Some(url.clone())),
            None => ("AEP_RELAY", variables::text("AEP_RELAY")?),
        };
        let relay =
            Endpoint::guarded(setting, url.as_deref().unwrap_or(DEFAULT_RELAY), self.insecure)?;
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
}
