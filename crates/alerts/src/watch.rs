//! Follows the relay, and hands what the triage raises to each route's queue.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use jiff::Timestamp;
use serde_json::json;
use tapline_client::{Address, Endpoint, Feed, Inbox, Update};
use tapline_common::lock;
use tapline_host::Preferences;
use tapline_journal::Home;

use crate::deliveries::Deliveries;
use crate::pairings::Pairings;
use crate::presses::Presses;
use crate::queue::RouteQueue;
use crate::routes::script::Script;
use crate::routes::{Route, Routes};
use crate::store::{Folder, Store};
use crate::triage::{Notice, Timing, Triage};
use crate::{Error, Push};

/// A burst of events is judged as one.
const BATCH: Duration = Duration::from_millis(200);
/// Also how late an alert can be after the machine has slept.
const IDLE_TICK: Duration = Duration::from_secs(10);
/// A stopping relay goes just before the alerts do, so the first few are no news.
const FAILURES_WORTH_A_WARNING: u32 = 5;

/// Dropping it stops the alerts, and ends the `--notify` commands that still run.
pub struct Alerts {
    /// Until there is a route, nothing connects to the relay.
    idle: Mutex<Option<Watch>>,
    script: Option<Script>,
    alive: Arc<()>,
}

struct Watch {
    relay: Address,
    timing: Timing,
    routes: Routes,
    deliveries: Arc<Deliveries>,
    queues: BTreeMap<String, RouteQueue>,
}

impl Alerts {
    /// Nothing is watched or sent until it is woken. Alerts link to the page at `public_url`.
    /// Without `push`, as for a relay that plays a recording, only the `--notify` command is run.
    pub fn new(
        preferences: &Preferences,
        push: Option<&Push>,
        relay: &Endpoint,
        public_url: Option<String>,
    ) -> Result<Self, Error> {
        let (mut routes, store) = match push {
            Some(push) => (Routes::read(preferences, push, public_url)?, push.store.clone()),
            None => (Routes::default(), Store(Arc::new(Folder(Home::from_env()?)))),
        };
        let script = preferences.notify.as_deref().map(Script::new);
        routes.fixed.extend(script.clone().map(|script| Arc::new(script) as _));
        let watch = Watch {
            relay: relay.clone().into(),
            timing: Timing::read(preferences),
            routes,
            deliveries: Arc::new(Deliveries::load(&store)),
            queues: BTreeMap::new(),
        };
        Ok(Self { idle: Mutex::new(Some(watch)), script, alive: Arc::new(()) })
    }

    /// Starts watching, if there is any route and it has not started. Call it again when a browser
    /// has subscribed.
    pub fn wake(&self) -> io::Result<()> {
        let idle = lock(&self.idle).take_if(|watch| watch.routes.all().next().is_some());
        let Some(mut watch) = idle else { return Ok(()) };
        let named = || thread::Builder::new().name("alerts".to_owned());
        watch.open_queues();
        if let Some(ntfy) = watch.routes.with_buttons.clone()
            && let Some(queue) = watch.queues.get(&ntfy.id())
        {
            let (relay, store) = (watch.relay.clone(), &watch.deliveries.store);
            let presses = Presses::new(ntfy, queue.clone(), relay, store);
            let owner = Arc::downgrade(&self.alive);
            named().spawn(move || presses.run(&owner))?;
        }
        let triage = Triage::new(watch.timing, Timestamp::now(), watch.deliveries.first_alerts());
        let owner = Arc::downgrade(&self.alive);
        named().spawn(move || watch.run(triage, &owner))?;
        Ok(())
    }
}

impl Drop for Alerts {
    fn drop(&mut self) {
        self.script.iter().for_each(Script::stop);
    }
}

impl Watch {
    fn run(mut self, mut triage: Triage, owner: &Weak<()>) {
        let types = [&Inbox::TYPES[..], &[Triage::REPLY]].concat();
        let mut feed = Feed::new(self.relay.clone(), json!({ "type": types })).with_short_memory();
        // Halfway through a replay, requests that were answered long ago look open.
        let (mut is_live, mut failures) = (false, 0_u32);
        let mut review_at = Instant::now() + IDLE_TICK;
        let mut pairings = Pairings::from_now();
        while owner.strong_count() > 0 {
            let (update, now) = (feed.next(review_at), Timestamp::now());
            if update.is_some() {
                review_at = review_at.min(Instant::now() + BATCH);
            }
            match update {
                Some(Update::Event(event)) => triage.observe(now, event),
                Some(Update::Machines(machines)) => triage.observe_machines(now, machines),
                Some(Update::Missed(why)) => tracing::warn!("alerts may be missing: {why}"),
                Some(Update::CaughtUp) => (is_live, failures) = (true, 0),
                Some(Update::Down(error)) => {
                    (is_live, failures) = (false, failures.saturating_add(1));
                    if failures == FAILURES_WORTH_A_WARNING {
                        tracing::warn!("alerts are held up: {error}");
                    }
                }
                _ => {}
            }
            if Instant::now() >= review_at {
                if is_live && owner.strong_count() > 0 {
                    self.dispatch(triage.poll(now).into());
                    self.dispatch(pairings.news(&self.deliveries.store).into());
                }
                let wait = triage.next_due().map(|due| due.duration_since(now).try_into());
                let wait = wait.map_or(IDLE_TICK, Result::unwrap_or_default);
                review_at = Instant::now() + wait.clamp(BATCH, IDLE_TICK);
            }
        }
    }

    fn dispatch(&mut self, notices: Arc<[Notice]>) {
        if !notices.is_empty() {
            self.open_queues();
            self.queues.values().for_each(|queue| queue.send(notices.clone()));
        }
    }

    /// One for each route as of now.
    fn open_queues(&mut self) {
        let mut before = std::mem::take(&mut self.queues);
        for route in self.routes.all() {
            let start = || RouteQueue::start(route.clone(), self.deliveries.clone());
            match before.remove(&route.id()).map_or_else(start, Ok) {
                Ok(queue) => drop(self.queues.insert(route.id(), queue)),
                Err(error) => tracing::warn!("no alert goes by {}: {error}", route.name()),
            }
        }
    }
}
