//! A relay of a fleet. Its store is NATS, and it sends the alerts while it leads.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tapline_alerts::{Alerts, Push, SharedStore};
use tapline_host::Preferences;
use tapline_journal::Home;
use tapline_relay::{Config, Fleet, Nats, Relay};
use tokio::task::spawn_blocking;

use crate::alerts::Subscriptions;
use crate::{Error, local_relay};

const LOOK_AT_DUTY: Duration = Duration::from_millis(500);

/// Serves until SIGINT or SIGTERM, which also end a wait for NATS. `on_ready` gets the page's link.
pub(crate) async fn relay(
    preferences: &Preferences,
    servers: String,
    token: &str,
    on_ready: impl FnOnce(&str),
) -> Result<(), Error> {
    let mut stop = std::pin::pin!(tapline_tokio::stop_signal()?);
    let bind = local_relay::bind(config(preferences, servers)?, preferences, Some(token));
    let (mut relay, endpoint) = tokio::select! {
        bound = bind => bound?,
        () = &mut stop => return Ok(()),
    };
    let fleet = relay.fleet().ok_or_else(|| io::Error::other("the relay has joined no fleet"))?;
    let push = Push::shared(preferences, token, Arc::new(fleet.clone()));
    relay.set_push(Arc::new(Subscriptions { push: push.clone(), alerts: None }));
    let public_url = relay.public_url().map(str::to_owned);

    let preferences = preferences.clone();
    let alerts = move || Alerts::new(&preferences, Some(&push), &endpoint, public_url.clone());
    // A mistake in their settings shows now, and not when this relay comes to lead.
    spawn_blocking(alerts.clone()).await.map_err(io::Error::other)??;
    let records = record(&relay);
    on_ready(&relay.sign_in_link().await);
    let stop = async {
        tokio::select! {
            () = stop => {}
            () = send_alerts(&fleet, alerts) => {}
        }
        drop(records);
    };
    relay.serve(stop).await;
    Ok(())
}

fn config(preferences: &Preferences, servers: String) -> Result<Config, Error> {
    let wrong = |name, fault| Err(tapline_host::Error::setting(name, fault).into());
    let mut nats = Nats::new(servers);
    nats.credentials = preferences.path(|it| &it.nats_creds);
    nats.authority = preferences.path(|it| &it.nats_ca);
    nats.certificate =
        match (preferences.path(|it| &it.nats_cert), preferences.path(|it| &it.nats_key)) {
            (Some(_), None) => return wrong("--nats-cert", "needs --nats-key too"),
            (None, Some(_)) => return wrong("--nats-key", "needs --nats-cert too"),
            (certificate, key) => certificate.zip(key),
        };
    nats.replicas = preferences.replicas.unwrap_or(nats.replicas);
    Ok(local_relay::base_config(preferences)?.with_nats(nats))
}

/// So that commands on this machine find the relay, and ask it of devices. A container may have no
/// state folder, and needs none.
fn record(relay: &Relay) -> Option<impl Sized + use<>> {
    let (home, address, url) = (Home::from_env().ok()?, relay.address_on_host(), relay.url());
    let records = home.record_fleet(address).and_then(|it| Ok((home.record_relay(address)?, it)));
    records.inspect_err(|error| tracing::warn!("{error}; commands need --relay {url}")).ok()
}

/// Never returns. Each turn of duty starts from what the last leader has stored.
async fn send_alerts(
    fleet: &Fleet,
    prepare: impl Fn() -> Result<Alerts, tapline_alerts::Error> + Clone + Send + 'static,
) {
    let (mut on_duty, mut is_failing) = (None::<Arc<Alerts>>, false);
    loop {
        let (alerts, prepare) = (on_duty.take(), prepare.clone());
        if fleet.is_on_duty() {
            let turn = spawn_blocking(move || {
                let alerts = alerts.map_or_else(|| prepare().map(Arc::new), Ok)?;
                // A browser may have subscribed at another relay.
                alerts.wake()?;
                Ok::<_, tapline_alerts::Error>(alerts)
            });
            let turn = turn.await.unwrap_or_else(|error| Err(io::Error::other(error).into()));
            if let (Err(error), false) = (&turn, is_failing) {
                tracing::warn!("the fleet's alerts are held up: {error}");
            }
            (is_failing, on_duty) = (turn.is_err(), turn.ok());
        }
        tokio::time::sleep(LOOK_AT_DUTY).await;
    }
}
