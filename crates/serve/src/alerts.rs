//! Joins a relay's `/push` route to the alerts that follow that relay.

use std::io;
use std::sync::Arc;

use serde_json::Value;
use tapline_alerts::{Alerts, Push};
use tapline_journal::Device;
use tapline_relay::PushRegistry;

pub(crate) struct Subscriptions {
    pub(crate) push: Push,
    /// Woken when a browser subscribes. A fleet's leader looks for itself.
    pub(crate) alerts: Option<Arc<Alerts>>,
}

impl PushRegistry for Subscriptions {
    fn key(&self) -> io::Result<String> {
        self.push.key()
    }

    fn subscribe(&self, device: Option<&Device>, subscription: &Value) -> io::Result<()> {
        self.push.subscribe(device, subscription)?;
        self.alerts.as_deref().map_or(Ok(()), Alerts::wake)
    }

    fn unsubscribe(&self, device: Option<&Device>, endpoint: &str) -> io::Result<()> {
        self.push.unsubscribe(device, endpoint)
    }
}
