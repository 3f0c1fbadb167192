//! The seam between a relay and its store: this process and its state folder, or a fleet's NATS.
//!
//! Either way the hub serves the subscribers. A backend decides when an event reaches the hub, and
//! knows the claims, the devices and the history.

mod local;
#[cfg(feature = "nats")]
pub(crate) mod nats;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use tapline_core::aep::Event;
use tapline_journal::{Device, Grant, Hit, Page, PastSession, Role, Search};
use tokio::sync::watch;

pub(crate) use self::local::Local;
use crate::Refusal;
use crate::caller::Caller;
use crate::hub::{Ask, PeerId, Query, Reading, Time};

/// The code of a refusal, and the reason of a `closing`, when the store cannot be used.
pub(crate) const UNAVAILABLE: &str = "store-unavailable";
/// How soon an idle connection of a revoked device is closed. A busy one is checked at each message.
const REVIEW_INTERVAL: Duration = Duration::from_millis(500);

#[async_trait]
pub(crate) trait Backend: History + Send + Sync {
    /// The relay begins to serve. When it stops, it waits briefly for each holder of `stop_notice`.
    fn start(&self, stop_notice: &watch::Receiver<()>);

    /// Whether it is worth a client's while to connect.
    fn readiness(&self) -> Result<(), Refusal>;

    /// The store's clock, and whether the store has just come back. The caller adds the uptime.
    fn time(&self) -> Time;

    /// Returns when the hub has every event that any relay has confirmed.
    async fn catch_up(&self) -> Result<(), Refusal>;

    /// What answers one socket, until that ends.
    fn attend(self: Arc<Self>, id: PeerId, caller: &Caller) -> Box<dyn Attendant>;

    /// Stores the events, unless one is refused.
    async fn post(&self, caller: &Caller, events: &[Event]) -> Result<(), Refusal>;

    /// The `answer` frame of the machine that has the query's session.
    async fn query(&self, query: &Query) -> Result<Value, Refusal>;

    /// What is done from time to time, such as closing revoked devices' connections. It never returns.
    async fn upkeep(&self);

    /// There is none where the relay has no devices.
    fn registry(&self) -> Option<&dyn Registry>;

    fn readings(&self) -> Vec<Reading>;

    /// The relay is stopping.
    async fn leave(&self);
}

#[async_trait]
pub(crate) trait Attendant: Send {
    /// An error ends the connection, with its code as the reason.
    async fn answer(&mut self, ask: Ask) -> Result<(), Refusal>;
}

/// The devices that a relay admits.
#[async_trait]
pub(crate) trait Registry: Sync {
    /// The device that has this token, whose use is noted.
    async fn identify(&self, token: &str) -> Result<Option<Arc<Device>>, Refusal>;
    fn is_revoked(&self, device: &Device) -> bool;
    /// By name.
    async fn list(&self) -> Result<Vec<Device>, Refusal>;
    async fn add(&self, terms: Terms<String, Role>) -> Result<Issued, Refusal>;
    async fn revoke(&self, name: String) -> Result<Device, Refusal>;
    /// Gives a pairing code.
    async fn offer(&self, terms: Terms) -> Result<String, Refusal>;
    /// `None` if the code is wrong, used or too old.
    async fn redeem(&self, pairing: Pairing) -> Result<Option<Issued>, Refusal>;
}

/// What a store has of earlier sessions.
#[async_trait]
pub(crate) trait History {
    /// The most recently active first.
    async fn past_sessions(
        &self,
        paging: Paging,
        since: Option<SystemTime>,
    ) -> Result<Page<PastSession>, Refusal>;

    /// The latest, oldest first.
    async fn past_events(
        &self,
        session: &str,
        source: Option<&str>,
        paging: Paging,
    ) -> Result<Page<Event>, Refusal>;

    /// The hits, and whether there are more.
    async fn search(&self, search: Search) -> Result<(Vec<Hit>, bool), Refusal>;
}

/// A new device, and its token.
pub(crate) type Issued = (Device, String);

/// What a device is let in as. A pairing code may leave the name and the role open.
#[derive(Deserialize)]
pub(crate) struct Terms<Name = Option<String>, Power = Option<Role>> {
    pub(crate) name: Name,
    pub(crate) role: Power,
    #[serde(flatten)]
    pub(crate) grant: Grant,
}

/// The body of `POST /pair`.
#[derive(Deserialize)]
pub(crate) struct Pairing {
    code: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    machine: bool,
}

/// Which page of history is wanted.
pub(crate) struct Paging {
    pub(crate) limit: usize,
    pub(crate) before: Option<String>,
}

fn device_refusal(error: tapline_journal::Error) -> Refusal {
    use tapline_journal::Error::{DeviceName, NameTaken, NoDevice, TooManyDevices};

    let code = match error {
        DeviceName => "invalid-name",
        NoDevice(_) => "no-device",
        NameTaken(_) | TooManyDevices => "not-paired",
        _ => "devices",
    };
    Refusal::new(code, error)
}

pub(crate) fn system_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX)
}

/// One event for each right that a batch needs, since a new session has to be looked up.
fn representatives(events: &[Event]) -> Vec<&Event> {
    let mut seen = HashSet::new();
    let firsts = events
        .iter()
        .filter(|it| seen.insert((it.source(), it.session(), it.position().is_some())));
    firsts.collect()
}
