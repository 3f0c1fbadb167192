//! A relay that belongs to the state folder: it has its token and history, and is recorded in it.

use std::sync::Arc;
use std::time::Duration;

use tapline_alerts::{Alerts, Push};
use tapline_host::{Endpoint, Preferences};
use tapline_journal::{Home, RelayRecord};
use tapline_relay::{Acme, Config, Relay};

use crate::Error;
use crate::alerts::Subscriptions;

pub(crate) struct LocalRelay {
    pub(crate) relay: Relay,
    pub(crate) endpoint: Endpoint,
    record: Option<RelayRecord>,
    /// They run until this is dropped.
    alerts: Option<Arc<Alerts>>,
}

impl LocalRelay {
    pub(crate) async fn bind(
        preferences: &Preferences,
        token: Option<&str>,
        has_history: bool,
    ) -> Result<Self, Error> {
        let home = Home::from_env().ok();
        let history = home.clone().filter(|_| has_history);
        let config = base_config(preferences)?.with_history(history).with_devices(home.clone());
        let (mut relay, endpoint) = bind(config, preferences, token).await?;
        let mut alerts = None;
        if let (Some(token), Some(_)) = (token, &home) {
            let push = has_history.then(|| Push::new(preferences, token)).transpose()?;
            let public_url = relay.public_url().map(str::to_owned);
            alerts =
                Some(Arc::new(Alerts::new(preferences, push.as_ref(), &endpoint, public_url)?));
            if let Some(push) = push {
                relay.set_push(Arc::new(Subscriptions { push, alerts: alerts.clone() }));
            }
        }
        alerts.as_deref().map_or(Ok(()), Alerts::wake)?;
        let record = home.and_then(|home| record(&relay, &home));
        Ok(Self { relay, endpoint, record, alerts })
    }

    pub(crate) async fn serve(self, stop: impl Future<Output = ()>) {
        let Self { relay, record, alerts: _alerts, .. } = self;
        if let Some(url) = relay.public_url() {
            tracing::info!("other devices reach the relay at {url}; `tapline pair` signs one in");
        }
        // The record goes before the port does.
        let stop = async {
            stop.await;
            drop(record);
        };
        relay.serve(stop).await;
    }
}

/// So that commands on this machine find the relay.
fn record(relay: &Relay, home: &Home) -> Option<RelayRecord> {
    let (address, url) = (relay.address_on_host(), relay.url());
    let record = home.record_relay(address);
    let record =
        record.and_then(|it| home.set_public_url(address, relay.public_url()).map(|()| it));
    record.inspect_err(|error| tracing::warn!("{error}; commands may need --relay {url}")).ok()
}

/// What a relay is set to, whatever its store.
pub(crate) fn base_config(preferences: &Preferences) -> Result<Config, Error> {
    let config = Config::new(preferences.listen_address())
        .with_rules(tapline_host::rules_to_share)
        .with_buffer(preferences.buffer)
        .with_max_connections(preferences.max_connections)
        .with_retention(preferences.retain_days.map(|days| Duration::from_hours(24) * days));
    with_reach(config, preferences)
}

/// The relay, and how this host's programs reach it.
pub(crate) async fn bind(
    config: Config,
    preferences: &Preferences,
    token: Option<&str>,
) -> Result<(Relay, Endpoint), Error> {
    let config = token.into_iter().fold(config, Config::with_token);
    let relay = Relay::bind(config).await.map_err(Error::Relay)?;
    let address = relay.local_addr();
    if !address.ip().is_loopback() && !preferences.has_tls() {
        tracing::warn!(
            "the relay speaks plain HTTP on {address}; reach it only through TLS or a VPN"
        );
    }
    let endpoint = token.into_iter().fold(Endpoint::new(&relay.url())?, Endpoint::with_token);
    Ok((relay, endpoint))
}

/// Adds how other devices reach the relay. A flag for one kind of certificate hides the file's other.
fn with_reach(mut config: Config, preferences: &Preferences) -> Result<Config, Error> {
    let wrong = |name, fault| Err(tapline_host::Error::setting(name, fault).into());
    if let Some(url) = &preferences.public_url {
        let url = Endpoint::new(url)?;
        if url.is_exposed() {
            tracing::warn!("{url} is plain HTTP, which shows tokens to the network");
        }
        config = config.with_public_url(&url.to_string());
    }
    let domain = preferences.acme.clone().filter(|_| preferences.flags.tls_cert.is_none());
    let files = (preferences.path(|it| &it.tls_cert), preferences.path(|it| &it.tls_key));
    match (domain, files) {
        (Some(domain), files) if files == (None, None) || preferences.flags.acme.is_some() => {
            let mut acme = Acme::new(domain, Home::from_env()?.acme_folder()?);
            acme.directory = preferences.acme_directory.clone().unwrap_or(acme.directory);
            acme.email = preferences.acme_email.clone();
            Ok(config.with_acme(acme))
        }
        (Some(_), _) => wrong("acme", "choose either it, or tls_cert and tls_key"),
        (None, (Some(chain), Some(key))) => Ok(config.with_certificate(chain, key)),
        (None, (Some(_), None)) => wrong("--tls-cert", "needs --tls-key too"),
        (None, (None, Some(_))) => wrong("--tls-key", "needs --tls-cert too"),
        (None, (None, None)) => Ok(config),
    }
}

/// `AEP_TOKEN`, or else the state folder's token, made now if there is none.
pub(crate) fn token() -> Result<String, Error> {
    match std::env::var_os("AEP_TOKEN").filter(|token| !token.is_empty()) {
        Some(token) => Ok(token.to_string_lossy().trim().to_owned()),
        None => Ok(Home::from_env()?.ensure_token()?),
    }
}
