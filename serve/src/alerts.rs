//! Joins a relay's `/push` route to the alerts that follow that relay.

use std::io;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tapline_alerts::{Alerts, Error, Push};
use tapline_host::{Endpoint, Preferences};
use tapline_journal::Device;
use tapline_relay::PushRegistry;

/// Made before the relay, which needs it, and started once the relay has an address.
pub(crate) struct Registry {
    push: Push,
    alerts: OnceLock<Alerts>,
}

impl Registry {
    pub(crate) fn new(preferences: &Preferences, token: &str) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self { push: Push::new(preferences, token)?, alerts: OnceLock::new() }))
    }

    pub(crate) fn start(
        &self,
        preferences: &Preferences,
        relay: &Endpoint,
        public_url: Option<String>,
    ) -> Result<(), Error> {
        self.alerts.set(Alerts::start(preferences, self.push.clone(), relay, public_url)?).ok();
        Ok(())
    }
}

impl PushRegistry for Registry {
    fn key(&self) -> io::Result<String> {
        self.push.key().map_err(by_fault)
    }

    fn subscribe(&self, device: Option<&Device>, subscription: &Value) -> io::Result<()> {
        self.push.subscribe(device.map(named), subscription).map_err(by_fault)?;
        self.alerts.get().map_or(Ok(()), Alerts::wake).map_err(by_fault)
    }

    fn unsubscribe(&self, device: Option<&Device>, endpoint: &str) -> io::Result<()> {
        self.push.unsubscribe(device.map(named), endpoint).map_err(by_fault)
    }
}

pub(crate) fn named(device: &Device) -> (&str, &str) {
    (&device.id, &device.name)
}

pub(crate) fn by_fault(error: Error) -> io::Error {
    match error {
        Error::Subscription(_) => io::Error::new(io::ErrorKind::InvalidInput, error),
        _ => io::Error::other(error),
    }
}
