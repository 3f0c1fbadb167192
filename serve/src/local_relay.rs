//! A relay that belongs to the state folder: it has its token and history, and is recorded in it.

use std::net::SocketAddr;

use tapline_host::{Endpoint, Preferences};
use tapline_journal::{Home, RelayRecord};
use tapline_relay::{Config, Relay};

use crate::Error;

pub(crate) struct LocalRelay {
    relay: Relay,
    pub(crate) endpoint: Endpoint,
    record: Option<RelayRecord>,
}

impl LocalRelay {
    pub(crate) async fn bind(
        preferences: &Preferences,
        token: Option<&str>,
        has_history: bool,
    ) -> Result<Self, Error> {
        let (address, home) = (preferences.listen_address()?, Home::from_env().ok());
        let buffer = preferences.get("buffer")?.unwrap_or(Config::DEFAULT_BUFFER);
        let config = token.into_iter().fold(Config::new(address), Config::with_token);
        let history = home.clone().filter(|_| has_history);
        let config = history.into_iter().fold(config.with_buffer(buffer), Config::with_history);
        let relay = Relay::bind(config).await.map_err(Error::Relay)?;
        if !address.ip().is_loopback() {
            let address = relay.local_addr();
            tracing::warn!(
                "the relay speaks plain HTTP on {address}; reach it only through TLS or a VPN"
            );
        }

        let endpoint = token.into_iter().fold(Endpoint::new(&relay.url())?, Endpoint::with_token);
        let reached_at = endpoint.host().parse().unwrap_or(address.ip());
        let record = home.and_then(|home| {
            let record = home.record_relay(SocketAddr::new(reached_at, endpoint.port()));
            record
                .inspect_err(|error| {
                    tracing::warn!("{error}; commands may need --relay {endpoint}")
                })
                .ok()
        });
        Ok(Self { relay, endpoint, record })
    }

    pub(crate) async fn serve(self, stop: impl Future<Output = ()>) {
        let Self { relay, record, .. } = self;
        // The record goes before the port does.
        let stop = async {
            stop.await;
            drop(record);
        };
        relay.serve(stop).await;
    }
}

/// `AEP_TOKEN`, or else the state folder's token, made now if there is none.
pub(crate) fn token() -> Result<String, Error> {
    match std::env::var_os("AEP_TOKEN").filter(|token| !token.is_empty()) {
        Some(token) => Ok(token.to_string_lossy().trim().to_owned()),
        None => Ok(Home::from_env()?.ensure_token()?),
    }
}
