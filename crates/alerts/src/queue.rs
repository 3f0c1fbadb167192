//! Delivers one route's alerts on a thread of its own, so that a slow route holds up no other.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};
use std::{io, thread};

use tapline_common::Backoff;

use crate::alert::Kind;
use crate::deliveries::Deliveries;
use crate::routes::{Fault, Route};
use crate::triage::Notice;
use crate::{troubles, wording};

const RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(300) };
/// A request is tried for as long as it waits. Other news is stale after this.
const SHELF_LIFE: Duration = Duration::from_secs(3600);
/// Far more than come while one delivery is under way.
const MAX_BATCHES: usize = 1024;
/// A summary counts no further.
pub(crate) const MAX_SUMMARISED: usize = 16 * 1024;

/// Its thread ends with its last clone.
#[derive(Clone)]
pub(crate) struct RouteQueue(SyncSender<Arc<[Notice]>>);

struct Undelivered {
    route: Arc<dyn Route>,
    deliveries: Arc<Deliveries>,
    entries: VecDeque<Entry>,
    /// The alerts that had no room, by id. One summary stands for them.
    summarised: BTreeMap<String, Kind>,
    /// Of the whole route, as when its service is down.
    pause: Pause,
}

struct Entry {
    since: Instant,
    /// `None` for the summary, which is worded when it is sent.
    notice: Option<Notice>,
    /// Of this one alone, lest one that the service refuses hold up the rest.
    pause: Pause,
}

#[derive(Clone, Copy)]
struct Pause {
    failures: u32,
    until: Instant,
}

impl RouteQueue {
    pub(crate) fn start(route: Arc<dyn Route>, deliveries: Arc<Deliveries>) -> io::Result<Self> {
        let (sender, inbound) = mpsc::sync_channel::<Arc<[Notice]>>(MAX_BATCHES);
        let mut queue = Undelivered::new(route, deliveries, Instant::now());
        thread::Builder::new().name("alerts".to_owned()).spawn(move || {
            loop {
                match inbound.recv_timeout(queue.wait(Instant::now())) {
                    Ok(batch) => batch.iter().for_each(|it| queue.take(Instant::now(), it)),
                    Err(RecvTimeoutError::Timeout) => queue.attempt(Instant::now),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub(crate) fn send(&self, notices: Arc<[Notice]>) {
        if self.0.try_send(notices).is_err() {
            tracing::warn!("a route is too far behind, and misses an alert");
        }
    }
}

impl Undelivered {
    fn new(route: Arc<dyn Route>, deliveries: Arc<Deliveries>, now: Instant) -> Self {
        let (entries, summarised) = Default::default();
        Self { route, deliveries, entries, summarised, pause: Pause::over_at(now) }
    }

    fn wait(&self, now: Instant) -> Duration {
        let first = self.entries.iter().map(|entry| entry.pause.until).min();
        first.map_or(Duration::MAX, |due| due.max(self.pause.until).saturating_duration_since(now))
    }

    /// It replaces what is still queued on the same matter.
    fn take(&mut self, now: Instant, notice: &Notice) {
        let (id, is_needed) = match notice {
            Notice::Raise(alert) if !self.route.wants(alert) => return,
            Notice::Raise(alert) => (&alert.id, !self.deliveries.has(&self.route.id(), alert)),
            Notice::Withdraw(id) => (id, self.deliveries.forget(&self.route.id(), id)),
        };
        self.entries.retain(|entry| entry.id() != Some(id));
        self.summarised.remove(id);
        if is_needed {
            self.entries.push_back(Entry::new(now, Some(notice.clone())));
        }
        if self.entries.iter().filter_map(Entry::kind).count() > self.route.room() {
            self.summarise_one(now);
        }
    }

    /// Takes the oldest of the least urgent: a request only if there is nothing else.
    fn summarise_one(&mut self, now: Instant) {
        let kinds = self.entries.iter().enumerate().filter_map(|(at, it)| Some((at, it.kind()?)));
        let least = kinds.min_by_key(|(_, kind)| (kind.is_request(), *kind == Kind::Failed));
        if let Some(Notice::Raise(alert)) =
            least.and_then(|(at, _)| self.entries.remove(at)?.notice)
            && self.summarised.len() < MAX_SUMMARISED
        {
            self.summarised.insert(alert.id, alert.kind);
        }
        match self.entries.iter_mut().find(|entry| entry.notice.is_none()) {
            Some(summary) => summary.since = now,
            None => self.entries.push_back(Entry::new(now, None)),
        }
    }

    fn attempt(&mut self, clock: impl Fn() -> Instant) {
        if !self.deliveries.store.is_on_duty() {
            self.pause.until = clock() + RETRY.first;
            return;
        }
        self.drop_stale(clock());
        let due = self.entries.iter().enumerate().filter(|(_, it)| it.pause.until <= clock());
        let next = due.min_by_key(|(_, entry)| !entry.is_request()).map(|(index, _)| index);
        let Some(mut entry) = next.and_then(|index| self.entries.remove(index)) else { return };
        let Self { route, deliveries, .. } = self;
        let outcome = match &entry.notice {
            Some(Notice::Raise(alert)) => route.deliver(alert).map(|()| {
                route.is_remembered().then(|| deliveries.note(&route.id(), alert));
            }),
            Some(Notice::Withdraw(id)) => route.withdraw(id),
            None if self.summarised.is_empty() => return,
            None => route.deliver(&wording::summary(&self.summarised)).map(|()| {
                self.summarised.clear();
            }),
        };
        let is_withdrawal = matches!(entry.notice, Some(Notice::Withdraw(_)));
        // A withdrawal may have sent nothing, so its success says nothing of the route.
        if route.is_remembered() && !(is_withdrawal && outcome.is_ok()) {
            troubles::note(&deliveries.store, &**route, &outcome);
        }
        let is_first = self.pause.failures == 0 && entry.pause.failures == 0;
        let Err(fault) = outcome else {
            self.pause.failures = 0;
            return;
        };
        match fault {
            Fault::Unsubscribed(why) => {
                tracing::warn!("no alert goes by {}: {why}", route.name());
                self.entries.clear();
                return;
            }
            Fault::Passing(_, asked) => self.pause.extend(clock(), asked),
            Fault::Refused(_) | Fault::Gone(_) => entry.pause.extend(clock(), Duration::ZERO),
        }
        if is_first {
            tracing::warn!("an alert by {} is held up, and will be retried: {fault}", route.name());
        }
        self.entries.push_back(entry);
    }

    fn drop_stale(&mut self, now: Instant) {
        let is_fresh = |entry: &Entry| now < entry.since + SHELF_LIFE;
        if self.entries.iter().any(|entry| entry.notice.is_none() && !is_fresh(entry)) {
            self.summarised.retain(|_, kind| kind.is_request());
        }
        let count = self.entries.len();
        self.entries.retain(|it| it.notice.is_none() || it.is_request() || is_fresh(it));
        if let stale @ 1.. = count - self.entries.len() {
            let name = self.route.name();
            tracing::warn!("gave up on {stale} alerts that {name} did not take within an hour");
        }
    }
}

impl Entry {
    fn new(now: Instant, notice: Option<Notice>) -> Self {
        Self { since: now, notice, pause: Pause::over_at(now) }
    }

    fn id(&self) -> Option<&String> {
        match self.notice.as_ref()? {
            Notice::Raise(alert) => Some(&alert.id),
            Notice::Withdraw(id) => Some(id),
        }
    }

    fn kind(&self) -> Option<Kind> {
        if let Some(Notice::Raise(alert)) = &self.notice { Some(alert.kind) } else { None }
    }

    fn is_request(&self) -> bool {
        self.kind().is_some_and(Kind::is_request)
    }
}

impl Pause {
    fn over_at(until: Instant) -> Self {
        Self { failures: 0, until }
    }

    fn extend(&mut self, now: Instant, asked: Duration) {
        self.failures = self.failures.saturating_add(1);
        self.until = now + RETRY.after(self.failures).max(asked);
    }
}

#[cfg(test)]
mod tests;
