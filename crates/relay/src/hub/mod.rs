//! The relay's decisions: what is kept, who gets it, and where a command goes.
//!
//! The hub touches no socket and no clock. A binding feeds it what a connection said and polls it
//! for what to write.

mod buffer;
mod census;
mod claims;
mod devices;
#[cfg(feature = "nats")]
mod fleet;
mod frames;
mod losses;
mod outbox;
mod queries;
mod reach;
mod roster;
mod store;
mod subscription;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tapline_core::aep::{Capture, Event, Severity};
use tapline_core::command::{ways_to_emitter, without_images};
use tapline_journal::Home;

pub(crate) use self::census::Reading;
use self::census::Totals;
use self::claims::Claims;
use self::devices::Machines;
#[cfg(feature = "nats")]
pub(crate) use self::fleet::Enrolment;
use self::frames::Greeting;
pub(crate) use self::frames::{Ask, Time};
use self::outbox::Outbox;
pub(crate) use self::outbox::{Outgoing, Shortfall};
#[cfg(feature = "nats")]
pub(crate) use self::queries::QUERY_TIMEOUT;
use self::queries::Queries;
pub(crate) use self::queries::Query;
#[cfg(feature = "nats")]
pub(crate) use self::roster::roster;
pub(crate) use self::store::Resting;
use self::store::Store;
use self::subscription::Parcel;
pub(crate) use self::subscription::{Resume, Subscription};
use crate::archive::Archive;
use crate::caller::Caller;
use crate::{Refusal, downlevel};

/// The other limits that say so grow with each multiple of this.
pub(crate) const USUAL_PEERS: usize = 256;
/// So that no device can take the room of all the others.
const MAX_PEERS_OF_DEVICE: usize = 32;
const MAX_SUBSCRIPTIONS: usize = 64;
/// Sessions, sources and subscription ids are kept as keys, outside the budget for events.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct Hub {
    pub(crate) store: Store,
    claims: Claims,
    queries: Queries,
    machines: Machines,
    /// The state folder, if the relay has its devices. Its journal tells whose a session is.
    pub(crate) home: Option<Home>,
    pub(crate) archive: Option<Archive>,
    peers: BTreeMap<PeerId, Peer>,
    /// The peers that have subscribed. Among thousands of emitters they are few.
    audience: BTreeSet<PeerId>,
    max_peers: usize,
    last_peer: PeerId,
    totals: Totals,
    /// Of the latest frame.
    time: Time,
    /// Whether clients had to show a token, without which no command is routed.
    is_authenticated: bool,
    is_stopping: bool,
}

/// The hub, as the tasks of a relay share it.
pub(crate) type SharedHub = Arc<Mutex<Hub>>;

/// One SSE or WebSocket connection.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PeerId(pub(crate) u64);

struct Peer {
    caller: Caller,
    /// Only a WebSocket has one, once it has said hello.
    greeting: Option<Greeting>,
    subscriptions: Vec<Arc<Subscription>>,
    outbox: Outbox,
    invalid_frames: u64,
}

impl Hub {
    #[cfg(test)]
    fn new(depth: usize, is_authenticated: bool) -> Self {
        Self::for_peers(USUAL_PEERS, depth, is_authenticated)
    }

    pub(crate) fn for_peers(max_peers: usize, depth: usize, is_authenticated: bool) -> Self {
        let scale = max_peers.div_ceil(USUAL_PEERS).max(1);
        let (store, claims) = (Store::new(depth, scale), Claims::new(scale));
        Self { store, claims, max_peers, is_authenticated, ..Self::default() }
    }

    /// For the discovery document and `hello`.
    pub(crate) fn capabilities(&self) -> Value {
        let mut capabilities = json!({
            "filters": ["attr-match"],
            "replay": { "buffer": self.store.depth, "all": true, "open": true },
            "capture": ["none", "metadata", "redacted", "full"],
            "roster": {},
        });
        if self.is_authenticated {
            capabilities["control"] = json!({ "accepts": [] });
        }
        capabilities
    }

    pub(crate) fn connect(&mut self, caller: Caller) -> Result<PeerId, Refusal> {
        if self.is_stopping {
            return Err(Refusal::new("stopping", "the relay is stopping"));
        }
        if self.peers.len() >= self.max_peers {
            return Err(Refusal::limit(self.max_peers, "streams and sockets"));
        }
        let names = self.peers.values().filter_map(|peer| peer.caller.name());
        if names.filter(|name| Some(*name) == caller.name()).count() >= MAX_PEERS_OF_DEVICE {
            return Err(Refusal::limit(MAX_PEERS_OF_DEVICE, "streams and sockets of one device"));
        }
        self.last_peer.0 += 1;
        let (greeting, subscriptions, outbox) = Default::default();
        let peer = Peer { caller, greeting, subscriptions, outbox, invalid_frames: 0 };
        self.peers.insert(self.last_peer, peer);
        Ok(self.last_peer)
    }

    pub(crate) fn disconnect(&mut self, id: PeerId) {
        let Some(peer) = self.peers.remove(&id) else { return };
        self.audience.remove(&id);
        if peer.emits() {
            self.claims.release(id);
            self.queries.release(id);
        }
        let (dropped, invalid) = (peer.outbox.dropped, peer.invalid_frames);
        self.totals.dropped += dropped;
        if dropped > 0 {
            tracing::warn!("a slow client of the relay missed {dropped} debug or info events");
        }
        if invalid > 1 {
            tracing::warn!("a client of the relay sent {invalid} invalid frames in all");
        }
    }

    /// Ends a connection once what is queued for it has gone out.
    pub(crate) fn close(&mut self, id: PeerId, reason: &'static str) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.outbox.close(reason);
        }
    }

    pub(crate) fn stop(&mut self) {
        self.is_stopping = true;
        self.close_all("shutdown");
    }

    pub(crate) fn close_all(&mut self, reason: &'static str) {
        self.peers.values_mut().for_each(|peer| peer.outbox.close(reason));
    }

    /// The next messages for a connection, or `None` when it should end.
    pub(crate) fn poll(&mut self, id: PeerId, waker: &Waker) -> Poll<Option<Vec<Outgoing>>> {
        self.peers.get_mut(&id).map_or(Poll::Ready(None), |peer| peer.outbox.poll(waker))
    }

    /// Ready when a connection has more waiting than a little chatter.
    pub(crate) fn poll_urgent(&mut self, id: PeerId, waker: &Waker) -> Poll<()> {
        self.peers.get_mut(&id).map_or(Poll::Ready(()), |peer| peer.outbox.poll_urgent(waker))
    }

    /// Queues the replay, after which live events follow. A subscription replaces its namesake.
    pub(crate) fn subscribe(&mut self, id: PeerId, subscription: Subscription, from: Resume) {
        let Some(peer) = self.peers.get_mut(&id) else { return };
        let subscription = Arc::new(subscription);
        peer.subscriptions.retain(|other| other.id != subscription.id);
        peer.subscriptions.push(subscription.clone());
        self.audience.insert(id);
        let (caller, mut shortfall) = (peer.caller.clone(), self.store.shortfall());
        let narrow = caller.narrow();
        // The counts are of everyone's sessions.
        if narrow.is_some() {
            (shortfall.requests, shortfall.evicted) =
                (shortfall.requests.min(1), shortfall.evicted.min(1));
        }
        let is_partial = match &from {
            Resume::All | Resume::Open => shortfall != Shortfall::default(),
            Resume::Waiting => shortfall.requests > 0,
            // Each named session has `replay-exhausted` to say what it lacks.
            Resume::After(positions) => !positions.is_empty() && shortfall.requests > 0,
        };
        if is_partial {
            peer.outbox.send(Outgoing::Partial(subscription.id.clone(), shortfall));
        }
        let positions = match from {
            Resume::All => return peer.outbox.replay(subscription, self.store.everything(narrow)),
            Resume::Open => return peer.outbox.replay(subscription, self.store.open(narrow)),
            Resume::Waiting => return peer.outbox.replay(subscription, self.store.waiting(narrow)),
            Resume::After(positions) => positions,
        };
        for (session, position) in positions {
            if narrow.is_some_and(|device| !self.store.is_covered(&session, device)) {
                continue;
            }
            let events = self.store.after(&session, position);
            if let Some(earliest) = self.store.gap_after(&session, position) {
                let subscription = subscription.id.clone();
                peer.outbox.send(Outgoing::Exhausted { subscription, session, earliest });
            }
            if !events.is_empty() {
                peer.outbox.replay(subscription.clone(), events);
            }
        }
    }

    /// Keeps and fans out an event that came from [`read_event`] and is not a command.
    pub(crate) fn publish(&mut self, event: &Event) {
        self.totals.events += 1;
        let outsiders = self.outsiders(event);
        match (event.session(), event.position()) {
            (Some(session), Some(_)) => self.keep(event.source(), session, event),
            (Some(session), None) => {
                if let Some(owner) = self.store.owner(session).map(str::to_owned) {
                    self.keep(&owner, session, event);
                }
            }
            (None, _) => {}
        }
        self.let_in(outsiders, event.session().unwrap_or_default());
        self.fan_out(event);
    }

    /// Holds an event that the archive has already.
    pub(crate) fn recall(&mut self, event: &Event) {
        self.store.admit(event.source(), event.session().unwrap_or_default(), event);
    }

    /// Hands a command to the one connection that owns its session (AEP-0004 §4).
    fn route(&mut self, command: &Event) -> Result<(), Refusal> {
        if !self.is_authenticated {
            let detail = "the relay runs without a token, so it routes no commands";
            return Err(Refusal::unauthorized(detail));
        }
        let session = command.session().unwrap_or_default();
        let is_live = |id| self.peers.get(id).is_some_and(|peer| peer.outbox.is_open());
        let live = |session| self.claims.on(session).iter().filter(|claim| is_live(&claim.peer));
        let way = ways_to_emitter(command).find(|session| live(session).next().is_some());
        let mut claims = live(way.unwrap_or(session));
        let (first, second) = (claims.next(), claims.next());
        if second.is_some() {
            return Err(Refusal::ambiguous());
        }
        let claim = first.ok_or_else(Refusal::no_route)?;
        let (target, source) = (claim.peer, claim.source.clone());
        self.hand_over(target, command)?;
        let shown = without_images(command).unwrap_or_else(|| command.clone());
        self.keep(&source, session, &shown);
        self.fan_out(&shown);
        Ok(())
    }

    /// Queues a command for an emitter, if that is there and takes its kind.
    pub(crate) fn hand_over(&mut self, id: PeerId, command: &Event) -> Result<(), Refusal> {
        let target = self.peers.get_mut(&id).filter(|peer| peer.outbox.is_open());
        let target = target.ok_or_else(Refusal::no_route)?;
        if !target.declares("control", "accepts", command.kind()) {
            let detail = "the session's emitter does not accept this command";
            return Err(Refusal::new("unsupported", detail));
        }
        target.outbox.send(Outgoing::Text(command.json().clone()));
        self.totals.commands += 1;
        Ok(())
    }

    fn keep(&mut self, source: &str, session: &str, event: &Event) {
        self.store.admit(source, session, event);
        if let Some(archive) = &mut self.archive {
            archive.keep(source, event);
        }
    }

    /// A repeat is forwarded too: the second ack of a retried command must get through.
    fn fan_out(&mut self, event: &Event) {
        let (mut unchanged, mut metadata, mut envelope) = (None, None, None);
        for id in &self.audience {
            let Some(Peer { subscriptions, outbox, caller, .. }) = self.peers.get_mut(id) else {
                continue;
            };
            let session = event.session().unwrap_or_default();
            if caller.narrow().is_some_and(|device| !self.store.is_covered(session, device)) {
                continue;
            }
            for subscription in subscriptions.iter().filter(|each| each.filter.matches(event)) {
                if !outbox.takes(subscription, event) {
                    continue;
                }
                let level = downlevel::target(event, subscription.ceiling);
                let packed = match level {
                    None => &mut unchanged,
                    Some(Capture::Metadata) => &mut metadata,
                    Some(_) => &mut envelope,
                };
                if let Some(parcel) = packed.get_or_insert_with(|| Parcel::new(event, level)) {
                    outbox.deliver(subscription.clone(), parcel.clone());
                }
            }
        }
    }
}

/// Validates an envelope, and the relay's own limit on names.
pub(crate) fn read_event(json: &str) -> Result<Event, Refusal> {
    let event = Event::parse(json).map_err(Refusal::invalid_event)?;
    if event.source().len().max(event.session().map_or(0, str::len)) > MAX_NAME_BYTES {
        let detail = format_args!("source and session must be at most {MAX_NAME_BYTES} bytes each");
        return Err(Refusal::invalid_event(detail));
    }
    Ok(event)
}

/// Never dropped. Beyond what AEP-0003 §8.4 demands, this covers whatever opens or closes
/// something: a consumer that missed `attention.resolved` would show the request for ever.
fn is_essential(event: &Event) -> bool {
    let category = event.kind().split('.').next();
    event.severity() >= Severity::Notice
        || matches!(category, Some("attention" | "control" | "run" | "session"))
}

/// Such as a streamed token. It is the first to be evicted, and can wait a moment for the next.
fn is_chatter(event: &Event) -> bool {
    event.severity() == Severity::Debug && !is_essential(event)
}

#[cfg(test)]
mod tests;
