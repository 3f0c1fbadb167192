//! What `tapline up` runs: the relay, the machines and the alerts in one process.
//!
//! [`up`], [`relay`] and [`adapter`] each block their thread until SIGINT or SIGTERM.

mod alerts;
mod changes;
mod error;
mod export;
#[cfg(feature = "nats")]
mod fleet;
mod joined;
mod local_relay;
mod playback;
mod recording;
mod standby;
mod up;

use tapline_host::{Preferences, Settings};
use tapline_tokio::{Adapter, stop_signal};

pub use error::Error;
use local_relay::LocalRelay;
pub use recording::map;
pub use up::{Watched, up};

/// Runs the relay, its page and its alerts alone. `on_ready` gets the page's link.
pub fn relay(preferences: &Preferences, on_ready: impl FnOnce(&str)) -> Result<(), Error> {
    let token = if preferences.no_token { None } else { Some(local_relay::token()?) };
    let _export = export::start(preferences)?;
    #[cfg(feature = "nats")]
    if let Some(servers) = preferences.nats.clone() {
        let token =
            token.ok_or(tapline_host::Error::setting("--no-token", "a fleet needs a token"))?;
        return block_on(fleet::relay(preferences, servers, &token, on_ready));
    }
    #[cfg(not(feature = "nats"))]
    if preferences.nats.is_some() {
        return Err(
            tapline_host::Error::setting("--nats", "this build lacks the feature `nats`").into()
        );
    }
    let origins = ["replicas", "nats_creds", "nats_ca", "nats_cert", "nats_key"]
        .map(|key| preferences.origin(key));
    if let Some(flag) = origins.into_iter().flatten().find(|origin| origin.starts_with("--")) {
        return Err(tapline_host::Error::setting(flag, "needs --nats").into());
    }
    block_on(async {
        let stop = stop_signal()?;
        let local = LocalRelay::bind(preferences, token.as_deref(), true).await?;
        on_ready(&local.relay.sign_in_link().await);
        local.serve(stop).await;
        Ok(())
    })
}

/// Sends a test alert by each route, and says how each took it.
pub fn try_alerts(preferences: &Preferences) -> Result<Vec<tapline_alerts::Trial>, Error> {
    Ok(tapline_alerts::try_routes(preferences, &local_relay::token()?)?)
}

/// Runs one machine, a bridge or a plugin daemon, for a relay that runs elsewhere.
pub fn adapter(settings: &Settings) -> Result<(), Error> {
    block_on(async {
        let stop = stop_signal()?;
        let mut settings = settings.clone();
        changes::enable(&mut settings);
        Ok(Adapter::open(&settings)?.run(stop).await?)
    })
}

/// One thread is ample for the network, and keeps the process small.
fn block_on(server: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(server);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    served
}
