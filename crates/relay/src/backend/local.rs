//! A relay alone: events and claims are in the hub, and devices and history in the state folder.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use tapline_core::aep::Event;
use tapline_journal::{Device, Error, Hit, Home, Page, PastSession, Role, Search};
use tokio::sync::{Semaphore, watch};
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::sleep;

use super::{
    Attendant, Backend, History, Issued, Paging, Pairing, REVIEW_INTERVAL, Registry, Terms,
    device_refusal, representatives, system_millis,
};
use crate::archive::Archive;
use crate::caller::Caller;
use crate::hub::{Ask, PeerId, Query, Reading, Resting, SharedHub, Time};
use crate::web::EVENTS_PER_TURN;
use crate::{Config, Refusal};

/// Of the journal at once. Further requests wait their turn.
const READERS: usize = 2;
/// How exact a device's last use is.
const USE_INTERVAL: Duration = Duration::from_secs(30);
const RETIRE_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Local {
    hub: SharedHub,
    config: Config,
    readers: Arc<Semaphore>,
}

impl Local {
    pub(crate) fn new(config: Config, hub: SharedHub) -> Self {
        Self { hub, config, readers: Arc::new(Semaphore::new(READERS)) }
    }

    /// Leaves old sessions to the history, so that a replay is as short after any number of them.
    /// A relay that was given the size of its buffer keeps them.
    async fn retire_sessions(&self) {
        if self.config.history.is_none() || self.config.buffer.is_some() {
            return;
        }
        loop {
            sleep(RETIRE_INTERVAL).await;
            let mut resting = self.hub.lock().store.long_at_rest();
            if resting.is_empty() {
                continue;
            }
            let journalled = self.read(move |home| {
                resting.retain(|session| is_journalled(home, session));
                Ok(resting)
            });
            let journalled = journalled.await.unwrap_or_default();
            self.hub.lock().store.retire(&journalled);
        }
    }

    async fn watch_devices(&self) {
        let Some(home) = &self.config.devices else { return pending().await };
        loop {
            self.review_devices(home);
            sleep(REVIEW_INTERVAL).await;
        }
    }

    fn review_devices(&self, home: &Home) {
        let Ok(devices) = home.devices() else { return };
        let mut hub = self.hub.lock();
        hub.retain_devices(|connected| {
            let device = devices.iter().find(|device| device.id == connected.id);
            device.inspect(|device| note_use(home, device)).is_some()
        });
        hub.departed(&devices).iter().for_each(|name| hub.store.drop_work_of(name));
        let emitting = hub.emitting_devices();
        hub.review_machines(&devices, &emitting, Timestamp::now());
    }

    /// Reads away from the relay's thread, which a slow disk must not hold up.
    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Home) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Refusal> {
        let absent = || Refusal::new("no-history", "the relay has no journal");
        let home = self.config.history.clone().ok_or_else(absent)?;
        let turn = self.readers.clone().acquire_owned().await;
        let reading = spawn_blocking(move || {
            let _turn = turn;
            home.has_journal().then(|| read(&home))
        });
        let outcome = reading.await.map_err(|error| Refusal::new("journal", error))?;
        outcome.ok_or_else(absent)?.map_err(|error| match error {
            Error::Cursor => Refusal::new("invalid-query", error),
            _ => Refusal::new("journal", error),
        })
    }
}

#[async_trait]
impl Backend for Local {
    fn start(&self, stop_notice: &watch::Receiver<()>) {
        let Config { devices, history, retention, .. } = &self.config;
        let mut hub = self.hub.lock();
        hub.home = devices.clone();
        let (Some(home), Some(history)) = (devices, history) else { return };
        hub.archive = Archive::start(home.clone(), *retention, stop_notice.clone());
        // A machine that sleeps cannot say again what it waits for.
        match history.guests_open_work() {
            Ok(events) => events.iter().for_each(|event| hub.recall(event)),
            Err(error) => tracing::warn!("other machines' requests may be missing: {error}"),
        }
    }

    fn readiness(&self) -> Result<(), Refusal> {
        Ok(())
    }

    fn time(&self) -> Time {
        Time { unix_millis: system_millis(), ..Time::default() }
    }

    async fn catch_up(&self) -> Result<(), Refusal> {
        Ok(())
    }

    fn attend(self: Arc<Self>, id: PeerId, _: &Caller) -> Box<dyn Attendant> {
        Box::new((self.hub.clone(), id))
    }

    async fn post(&self, caller: &Caller, events: &[Event]) -> Result<(), Refusal> {
        let check = |event| self.hub.lock().check_emission(caller, event);
        representatives(events).into_iter().try_for_each(check)?;
        caller.device().inspect(|device| self.hub.lock().note_post(device));
        for turn in events.chunks(EVENTS_PER_TURN) {
            turn.iter().for_each(|event| self.hub.lock().publish(event));
            yield_now().await;
        }
        Ok(())
    }

    async fn query(&self, query: &Query) -> Result<Value, Refusal> {
        let answerer = self.hub.lock().answerer(query);
        let answer = self.hub.lock().send_query(answerer, query)?;
        answer.await
    }

    async fn upkeep(&self) {
        tokio::join!(self.watch_devices(), self.retire_sessions());
    }

    fn registry(&self) -> Option<&dyn Registry> {
        self.config.devices.as_ref().map(|home| home as _)
    }

    fn readings(&self) -> Vec<Reading> {
        Vec::new()
    }

    async fn leave(&self) {}
}

#[async_trait]
impl History for Local {
    async fn past_sessions(
        &self,
        Paging { limit, before }: Paging,
        since: Option<SystemTime>,
    ) -> Result<Page<PastSession>, Refusal> {
        self.read(move |home| home.past_sessions(limit, before.as_deref(), since)).await
    }

    async fn past_events(
        &self,
        session: &str,
        source: Option<&str>,
        Paging { limit, before }: Paging,
    ) -> Result<Page<Event>, Refusal> {
        let (session, source) = (session.to_owned(), source.map(str::to_owned));
        self.read(move |home| {
            home.past_events(&session, source.as_deref(), limit, before.as_deref())
        })
        .await
    }

    async fn search(&self, search: Search) -> Result<(Vec<Hit>, bool), Refusal> {
        self.read(move |home| home.search(&search)).await
    }
}

#[async_trait]
impl Registry for Home {
    async fn identify(&self, token: &str) -> Result<Option<Arc<Device>>, Refusal> {
        let device = self.device_with_token(token).map_err(|_| {
            Refusal::new("devices", "the relay cannot read the devices in its state folder")
        })?;
        Ok(device.inspect(|device| note_use(self, device)).map(Arc::new))
    }

    fn is_revoked(&self, device: &Device) -> bool {
        !self.has_device(&device.id)
    }

    async fn list(&self) -> Result<Vec<Device>, Refusal> {
        manage(self, |home| home.devices()).await
    }

    async fn add(&self, terms: Terms<String, Role>) -> Result<Issued, Refusal> {
        manage(self, move |home| home.add_device(&terms.name, terms.role, terms.grant)).await
    }

    async fn revoke(&self, name: String) -> Result<Device, Refusal> {
        manage(self, move |home| home.revoke_device(&name)).await
    }

    async fn offer(&self, Terms { name, role, grant }: Terms) -> Result<String, Refusal> {
        manage(self, move |home| home.offer_pairing(name.as_deref(), role, grant)).await
    }

    async fn redeem(&self, pairing: Pairing) -> Result<Option<Issued>, Refusal> {
        let Pairing { code, name, machine } = pairing;
        match manage(self, move |home| home.redeem_pairing(&code, &name, machine)).await {
            // Anyone may ask, so the cause is left to the log.
            Err(Refusal { code, detail }) if code != "not-paired" => {
                tracing::warn!("cannot pair a device: {detail}");
                Err(Refusal::new("not-paired", "the relay cannot store a device; its log says why"))
            }
            outcome => outcome,
        }
    }
}

async fn manage<T: Send + 'static>(
    home: &Home,
    work: impl FnOnce(Home) -> Result<T, Error> + Send + 'static,
) -> Result<T, Refusal> {
    let home = home.clone();
    let done = spawn_blocking(move || work(home)).await;
    done.map_err(|error| Refusal::new("devices", error))?.map_err(device_refusal)
}

#[async_trait]
impl Attendant for (SharedHub, PeerId) {
    async fn answer(&mut self, ask: Ask) -> Result<(), Refusal> {
        self.0.lock().answer(self.1, ask);
        Ok(())
    }
}

/// Whether the journal has it to its end. Another emitter may have used its name.
fn is_journalled(home: &Home, Resting { source, name, end, .. }: &Resting) -> bool {
    let last = home.past_events(name, Some(source), 1, None);
    last.is_ok_and(|page| page.items.iter().any(|event| event.position() >= Some(*end)))
}

fn note_use(home: &Home, device: &Device) {
    let age = device.last_used.map(|time| Timestamp::now().duration_since(time).unsigned_abs());
    if age.is_none_or(|age| age > USE_INTERVAL)
        && let Err(error) = home.note_use(device)
    {
        tracing::debug!("cannot note a device's use: {error}");
    }
}
