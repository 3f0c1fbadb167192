//! A relay in a fleet, whose store is NATS JetStream. `layout` says what is stored.
//!
//! ```text
//! emitter ─▶ intake ─▶ stream ─▶ view ─▶ hub ─▶ subscribers, on every relay
//! ```
//!
//! A relay follows the stream and two buckets, and keeps only copies. Before it answers from one,
//! it catches up, so that what another relay has confirmed is there.
//!
//! One relay leads: it sends the alerts, and writes the open requests and the list of sessions. A command
//! goes by request and reply to its emitter's relay, once. A dead relay's claims lapse, and meanwhile do
//! not stand in the way of an emitter that is back.

mod chores;
mod commands;
mod devices;
mod directory;
mod follow;
mod handle;
mod history;
mod intake;
mod layout;
mod log;
mod pulse;
mod receipts;
mod settings;
mod view;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_nats::Client;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tapline_core::aep::Event;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use self::devices::Devices;
use self::directory::Directory;
pub use self::handle::Fleet;
use self::layout::Logs;
use self::pulse::Health;
use self::receipts::{Awaited, IN_FLIGHT};
pub use self::settings::Nats;
use self::view::Unlisted;
use super::{Attendant, Backend, Registry, UNAVAILABLE, system_millis};
use crate::caller::Caller;
use crate::hub::{PeerId, Query, Reading, SharedHub, Time};
use crate::{Config, Refusal};

/// How long a relay that starts waits for a cluster to elect its leaders, and for its own copies.
const START_PATIENCE: Duration = Duration::from_secs(120);
const RETRY: Duration = Duration::from_millis(250);

/// One relay's part in a fleet.
struct Member {
    /// New at each start, so that nothing of an earlier one is taken for its own.
    id: String,
    /// A few bits of the owner's token's hash, which show relays that were given different ones.
    token_mark: String,
    client: Client,
    logs: Logs,
    hub: SharedHub,
    /// The writes that JetStream has yet to acknowledge.
    awaited: mpsc::Sender<Awaited>,
    failed_writes: AtomicU64,
    unlisted: Mutex<Unlisted>,
    directory: Mutex<Directory>,
    devices: Mutex<Devices>,
    health: Mutex<Health>,
    /// Emitters that have gone, of which the other relays are yet to be told.
    departures: mpsc::UnboundedSender<PeerId>,
    readers: Semaphore,
}

/// Its tasks end when it is dropped.
pub(crate) struct Membership {
    pub(crate) fleet: Fleet,
    pub(crate) backend: Arc<dyn Backend>,
    _tasks: JoinSet<()>,
}

/// Why a step of starting has failed.
struct Fault {
    words: String,
    /// Waiting for a server or an election would not help.
    is_lasting: bool,
}

/// Connects, makes what is missing, and returns once the relay can serve. `None` without NATS.
pub(crate) async fn join(config: &Config, hub: &SharedHub) -> Result<Option<Membership>, String> {
    let Some(nats) = &config.nats else { return Ok(None) };
    let token = config.token.as_ref().ok_or("a relay in a fleet needs a token")?;
    let client = nats.connect().await?;
    let deadline = Instant::now() + START_PATIENCE;
    let logs = Logs::new(&client, nats, config.retention);
    logs.create(deadline).await?;

    let (awaited, receipts) = mpsc::channel(IN_FLIGHT);
    let (departures, departed) = mpsc::unbounded_channel();
    let member = Arc::new(Member {
        id: layout::digest(&[&client.new_inbox()])[..16].to_owned(),
        token_mark: layout::digest(&[token])[..3].to_owned(),
        client,
        logs,
        hub: hub.clone(),
        awaited,
        failed_writes: AtomicU64::new(0),
        unlisted: Mutex::default(),
        directory: Mutex::default(),
        devices: Mutex::default(),
        health: Mutex::default(),
        departures,
        readers: Semaphore::new(history::READERS),
    });
    let calls = member.listen().await.map_err(|refusal| refusal.detail)?;
    let mut tasks = JoinSet::new();
    tasks.spawn(member.clone().collect_receipts(receipts));
    tasks.spawn(member.clone().answer_calls(calls));
    tasks.spawn(member.clone().follow_events());
    tasks.spawn(member.clone().follow_directory());
    tasks.spawn(member.clone().follow_devices());
    tasks.spawn(member.clone().beat());
    tasks.spawn(member.clone().keep_claims(departed));
    tasks.spawn(member.clone().do_chores());
    tasks.spawn(member.clone().abandon_requests());
    while let Err(refusal) = member.readiness() {
        if Instant::now() > deadline {
            return Err(refusal.detail);
        }
        sleep(Duration::from_millis(20)).await;
    }
    let fleet = Fleet { member: member.clone(), runtime: tokio::runtime::Handle::current() };
    Ok(Some(Membership { fleet, backend: member, _tasks: tasks }))
}

#[async_trait]
impl Backend for Member {
    /// It has been at work since it joined.
    fn start(&self, _: &watch::Receiver<()>) {}

    fn readiness(&self) -> Result<(), Refusal> {
        match self.client.connection_state() {
            async_nats::connection::State::Connected => self.health.lock().readiness(),
            _ => Err(unavailable("the connection is down")),
        }
    }

    fn time(&self) -> Time {
        let (health, local) = (self.health.lock(), system_millis());
        let unix_millis = health.store_clock.at(local).unwrap_or(local);
        Time { unix_millis, is_recovering: health.is_recovering(), ..Time::default() }
    }

    async fn catch_up(&self) -> Result<(), Refusal> {
        self.logs.events.catch_up().await
    }

    fn attend(self: Arc<Self>, id: PeerId, caller: &Caller) -> Box<dyn Attendant> {
        Box::new(intake::Line::new(self, id, caller.clone()))
    }

    async fn post(&self, caller: &Caller, events: &[Event]) -> Result<(), Refusal> {
        self.take_batch(caller, events).await
    }

    async fn query(&self, query: &Query) -> Result<Value, Refusal> {
        self.ask_machine(query).await
    }

    async fn upkeep(&self) {
        self.review_devices().await;
    }

    fn registry(&self) -> Option<&dyn Registry> {
        Some(self)
    }

    fn readings(&self) -> Vec<Reading> {
        let relays = self.directory.lock().relays().len() as u64;
        let leads = self.health.lock().leads().into();
        let pending = (IN_FLIGHT - self.awaited.capacity()) as u64;
        let failures = self.failed_writes.load(Relaxed);
        vec![
            ("fleet_relays", "Relays that are alive.", relays),
            ("fleet_leader", "1 if it is the relay that sends the alerts.", leads),
            ("stream_sequence", "The last event that it has read.", self.logs.events.applied()),
            ("store_pending", "Writes that wait for JetStream.", pending),
            ("store_failures_total", "Writes that JetStream did not take.", failures),
        ]
    }

    async fn leave(&self) {
        self.say_goodbye().await;
    }
}

/// Tries until it succeeds, fails for good or is out of time, and says once what it waits for.
async fn wait_for<T, Attempt: Future<Output = Result<T, Fault>>>(
    what: &str,
    deadline: Instant,
    attempt: impl Fn() -> Attempt,
) -> Result<T, String> {
    let mut has_told = false;
    loop {
        match attempt().await {
            Ok(outcome) => return Ok(outcome),
            Err(fault) if fault.is_lasting || Instant::now() > deadline => return Err(fault.words),
            Err(_) if std::mem::replace(&mut has_told, true) => {}
            Err(fault) => tracing::info!("waiting for {what}: {}", fault.words),
        }
        sleep(RETRY).await;
    }
}

fn unavailable(cause: impl Display) -> Refusal {
    Refusal::new(UNAVAILABLE, format_args!("the relay cannot use NATS: {cause}"))
}
