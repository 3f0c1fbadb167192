//! Joins a relay's `/push` route to the alerts that follow that relay.

use std::io;
use std::sync::OnceLock;

use serde_json::Value;
use tapline_alerts::{Alerts, Error, Push};
use tapline_journal::Device;
use tapline_relay::PushRegistry;

/// Made before the relay, which needs it, and filled in as the relay starts.
#[derive(Default)]
pub(crate) struct Subscriptions {
    pub(crate) push: OnceLock<Push>,
    /// Woken when a browser subscribes. A fleet's leader looks for itself.
    pub(crate) alerts: OnceLock<Alerts>,
}

impl Subscriptions {
    fn push(&self) -> io::Result<&Push> {
        self.push.get().ok_or_else(|| io::Error::other("the relay is starting"))
    }
}

impl PushRegistry for Subscriptions {
    fn key(&self) -> io::Result<String> {
        self.push()?.key().map_err(by_fault)
    }

    fn subscribe(&self, device: Option<&Device>, subscription: &Value) -> io::Result<()> {
        self.push()?.subscribe(device, subscription).map_err(by_fault)?;
        self.alerts.get().map_or(Ok(()), Alerts::wake).map_err(by_fault)
    }

    fn unsubscribe(&self, device: Option<&Device>, endpoint: &str) -> io::Result<()> {
        self.push()?.unsubscribe(device, endpoint).map_err(by_fault)
    }
}

fn by_fault(error: Error) -> io::Error {
    match error {
        Error::Subscription(_) => io::Error::new(io::ErrorKind::InvalidInput, error),
        Error::Unsubscribed => io::Error::new(io::ErrorKind::NotConnected, error),
        _ => io::Error::other(error),
    }
}
