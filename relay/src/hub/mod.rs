//! The relay's decisions: what is kept, who gets it, and where a command goes.
//!
//! The hub touches no socket and no clock. A binding feeds it what a connection said and polls it
//! for what to write.

mod buffer;
mod claims;
mod devices;
mod frames;
mod losses;
mod outbox;
mod store;
mod subscription;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Poll, Waker};

use serde_json::{Value, json};
use tapline_core::aep::{Capture, Event, Severity};

use self::claims::Claims;
use self::devices::Machines;
use self::frames::Greeting;
use self::outbox::Outbox;
pub(crate) use self::outbox::{Outgoing, Shortfall};
use self::store::Store;
use self::subscription::Parcel;
pub(crate) use self::subscription::{Resume, Subscription};
use crate::archive::Archive;
use crate::caller::Caller;
use crate::downlevel;

const MAX_PEERS: usize = 256;
/// So that no device can take the room of all the others.
const MAX_PEERS_OF_DEVICE: usize = 32;
const MAX_SUBSCRIPTIONS: usize = 64;
/// Sessions, sources and subscription ids are kept as keys, outside the budget for events.
const MAX_NAME_BYTES: usize = 1024;

pub(crate) struct Hub {
    store: Store,
    claims: Claims,
    machines: Machines,
    /// There is one if the relay has devices.
    pub(crate) archive: Option<Archive>,
    peers: BTreeMap<PeerId, Peer>,
    last_peer: PeerId,
    /// Whether clients had to show a token, without which no command is routed.
    is_authenticated: bool,
    is_stopping: bool,
}

/// One SSE or WebSocket connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PeerId(u64);

struct Peer {
    caller: Caller,
    /// Only a WebSocket has one, once it has said hello.
    greeting: Option<Greeting>,
    subscriptions: Vec<Arc<Subscription>>,
    outbox: Outbox,
    invalid_frames: u64,
}

/// A request that is turned down, with the code that the protocol gives the reason.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) code: &'static str,
    pub(crate) detail: String,
}

impl Hub {
    pub(crate) fn new(depth: usize, is_authenticated: bool) -> Self {
        Self {
            store: Store::new(depth),
            claims: Claims::default(),
            machines: Machines::default(),
            archive: None,
            peers: BTreeMap::new(),
            last_peer: PeerId(0),
            is_authenticated,
            is_stopping: false,
        }
    }

    /// For the discovery document and `hello`.
    pub(crate) fn capabilities(&self) -> Value {
        let mut capabilities = json!({
            "filters": ["attr-match"],
            "replay": { "buffer": self.store.depth(), "all": true },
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
        if self.peers.len() >= MAX_PEERS {
            return Err(Refusal::limit(MAX_PEERS, "streams and sockets"));
        }
        let its_own = self.connected_devices().filter(|(_, it)| Some(&*it.name) == caller.name());
        if its_own.count() >= MAX_PEERS_OF_DEVICE {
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
        self.claims.release(id);
        let (dropped, invalid) = (peer.outbox.dropped(), peer.invalid_frames);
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
        self.peers.values_mut().for_each(|peer| peer.outbox.close("shutdown"));
    }

    /// The next messages for a connection, or `None` when it should end.
    pub(crate) fn poll(&mut self, id: PeerId, waker: &Waker) -> Poll<Option<Vec<Outgoing>>> {
        self.peers.get_mut(&id).map_or(Poll::Ready(None), |peer| peer.outbox.poll(waker))
    }

    /// Queues the replay, after which live events follow. A subscription replaces its namesake.
    pub(crate) fn subscribe(&mut self, id: PeerId, subscription: Subscription, from: Resume) {
        let Some(peer) = self.peers.get_mut(&id) else { return };
        let subscription = Arc::new(subscription);
        peer.subscriptions.retain(|other| other.id != subscription.id);
        peer.subscriptions.push(subscription.clone());
        let shortfall = self.store.shortfall();
        let is_partial = match &from {
            Resume::All => shortfall != Shortfall::default(),
            // Each named session has `replay-exhausted` to say what it lacks.
            Resume::After(positions) => !positions.is_empty() && shortfall.requests > 0,
        };
        if is_partial {
            peer.outbox.send(Outgoing::Partial(subscription.id.clone(), shortfall));
        }
        let positions = match from {
            Resume::All => return peer.outbox.replay(subscription, self.store.everything()),
            Resume::After(positions) => positions,
        };
        for (session, position) in positions {
            let resumed = self.store.resume(&session, position);
            if let Some(earliest) = resumed.exhausted {
                let subscription = subscription.id.clone();
                peer.outbox.send(Outgoing::Exhausted { subscription, session, earliest });
            }
            if !resumed.events.is_empty() {
                peer.outbox.replay(subscription.clone(), resumed.events);
            }
        }
    }

    /// Keeps and fans out an event that came from [`read_event`] and is not a command.
    pub(crate) fn publish(&mut self, event: &Event) {
        match (event.session(), event.position()) {
            (Some(session), Some(_)) => self.keep(event.source(), session, event),
            (Some(session), None) => {
                if let Some(owner) = self.store.owner(session).map(str::to_owned) {
                    self.keep(&owner, session, event);
                }
            }
            (None, _) => {}
        }
        self.fan_out(event);
    }

    /// Hands a command to the one connection that owns its session (AEP-0004 §4).
    fn route(&mut self, command: &Event) -> Result<(), Refusal> {
        if !self.is_authenticated {
            let detail = "the relay runs without a token, so it routes no commands";
            return Err(Refusal::new("unauthorized", detail));
        }
        let session = command.session().unwrap_or_default();
        let is_live = |id| self.peers.get(id).is_some_and(|peer| peer.outbox.is_open());
        let mut claims = self.claims.on(session).iter().filter(|claim| is_live(&claim.peer));
        let (first, second) = (claims.next(), claims.next());
        if second.is_some() {
            return Err(Refusal::new("ambiguous", "more than one emitter claims this session"));
        }
        let Some((claim, target)) =
            first.and_then(|claim| Some((claim, self.peers.get_mut(&claim.peer)?)))
        else {
            return Err(Refusal::new("no-route", "no connected emitter owns this session"));
        };
        if !target.greeting.as_ref().is_some_and(|greeting| greeting.accepts(command.kind())) {
            let detail = "the session's emitter does not accept this command";
            return Err(Refusal::new("unsupported", detail));
        }
        target.outbox.send(Outgoing::Text(command.json().clone()));
        let source = claim.source.clone();
        self.keep(&source, session, command);
        self.fan_out(command);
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
        for Peer { subscriptions, outbox, .. } in self.peers.values_mut() {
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

impl Refusal {
    pub(crate) fn new(code: &'static str, detail: impl ToString) -> Self {
        Self { code, detail: detail.to_string() }
    }

    pub(crate) fn unauthorized(detail: impl ToString) -> Self {
        Self::new("unauthorized", detail)
    }

    pub(crate) fn invalid_filter(detail: impl ToString) -> Self {
        Self::new("invalid-filter", detail)
    }

    pub(crate) fn invalid_event(detail: impl ToString) -> Self {
        Self::new("invalid-event", detail)
    }

    pub(crate) fn limit(limit: usize, of: &str) -> Self {
        Self::new("limit-exceeded", format_args!("the limit is {limit} {of}"))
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

#[cfg(test)]
mod tests;
