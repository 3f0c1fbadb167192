//! What waits to be written to one connection, and the backpressure rule of AEP-0003 §8.4.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::{Poll, Waker};

use tapline_core::aep::{Event, Position, Severity};

use super::is_essential;
use super::subscription::{Parcel, Subscription};
use crate::downlevel;

/// With this much waiting, debug events are dropped.
const DROP_DEBUG_BYTES: usize = 1 << 20;
/// With this much waiting, info events are dropped too, unless they are essential.
const DROP_INFO_BYTES: usize = 2 << 20;
/// With this much waiting, the connection is closed, so that it resumes.
const DISCONNECT_BYTES: usize = 4 << 20;
const ITEM_OVERHEAD: usize = 128;
/// How much is taken, or looked through for a replay, in one turn.
const BATCH_BYTES: usize = 32 * 1024;
/// Sessions past this are left out of the `closing` frame.
const MAX_TRACKED_POSITIONS: usize = 1024;

/// One message for a binding to encode.
pub(crate) enum Outgoing {
    Event(Arc<Parcel>),
    /// A WebSocket frame or a routed command, ready to send.
    Text(Arc<str>),
    Exhausted {
        subscription: String,
        session: String,
        earliest: Position,
    },
    /// The subscription lacks something that it asked for.
    Partial(String, Shortfall),
    /// Always the last message.
    Closing {
        reason: &'static str,
        delivered: Delivered,
    },
}

/// How a subscriber's view is partial.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Shortfall {
    /// Open requests that the relay had no room to keep.
    pub(crate) requests: u64,
    /// Events above `debug` that the relay has given up since it started.
    pub(crate) evicted: u64,
    /// Live events left out for this slow reader since it was last told.
    pub(crate) dropped: u64,
}

/// The latest position handed over, by subscription and then by session.
pub(crate) type Delivered = BTreeMap<String, BTreeMap<Arc<str>, Position>>;

#[derive(Default)]
pub(super) struct Outbox {
    queue: VecDeque<Item>,
    /// Replays are counted apart: one of any size must arrive whole.
    live_bytes: usize,
    pub(super) replay_bytes: usize,
    delivered: Delivered,
    pub(super) dropped: u64,
    /// Those that each subscription has yet to be told of.
    untold_drops: BTreeMap<String, u64>,
    closing: Option<&'static str>,
    is_finished: bool,
    /// An emitter that takes commands could mistake another's for its own.
    pub(super) hides_commands: bool,
    waker: Option<Waker>,
    /// Whether the queue has more than a little chatter.
    is_urgent: bool,
    /// Whether the waker is only for that.
    is_dozing: bool,
}

enum Item {
    Message(Outgoing),
    /// A reply that is left out of the backlog.
    Whole(Arc<str>),
    Live(Arc<Subscription>, Arc<Parcel>),
    Replay(Arc<Subscription>, std::vec::IntoIter<Arc<str>>),
}

impl Outbox {
    /// Whether there is room for a live event. If not, it is counted as dropped.
    pub(super) fn takes(&mut self, subscription: &Subscription, event: &Event) -> bool {
        let limit = match event.severity() {
            Severity::Debug => DROP_DEBUG_BYTES,
            _ => DROP_INFO_BYTES,
        };
        let has_room = self.live_bytes < limit || is_essential(event);
        if !has_room {
            self.dropped += 1;
            *self.untold_drops.entry(subscription.id.clone()).or_default() += 1;
        }
        has_room && !(self.hides_commands && event.is_command())
    }

    pub(super) fn send(&mut self, message: Outgoing) {
        self.push(Item::Message(message));
    }

    /// Only one at a time is left out of the backlog, so that asking cannot fill the memory.
    pub(super) fn send_whole(&mut self, text: Arc<str>) {
        match self.queue.iter().any(|item| matches!(item, Item::Whole(_))) {
            true => self.send(Outgoing::Text(text)),
            false => self.push(Item::Whole(text)),
        }
    }

    pub(super) fn deliver(&mut self, subscription: Arc<Subscription>, parcel: Arc<Parcel>) {
        self.push(Item::Live(subscription, parcel));
    }

    pub(super) fn replay(&mut self, subscription: Arc<Subscription>, events: Vec<Arc<str>>) {
        self.replay_bytes += events.iter().map(|json| json.len()).sum::<usize>();
        self.push(Item::Replay(subscription, events.into_iter()));
    }

    /// Takes nothing more. What is queued still goes out, and then the `closing` message.
    pub(super) fn close(&mut self, reason: &'static str) {
        self.closing.get_or_insert(reason);
        self.wake();
    }

    /// As [`close`](Self::close), but what is queued is dropped.
    pub(super) fn abort(&mut self, reason: &'static str) {
        self.queue = VecDeque::new();
        self.close(reason);
    }

    /// The next messages, which may be none while a replay is filtered. `None` is the end.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Option<Vec<Outgoing>>> {
        self.is_dozing = false;
        if !self.queue.is_empty() {
            let batch = self.take_batch();
            self.is_urgent = !self.queue.is_empty();
            return Poll::Ready(Some(batch));
        }
        let Some(reason) = self.closing else {
            self.waker = Some(waker.clone());
            return Poll::Pending;
        };
        if std::mem::replace(&mut self.is_finished, true) {
            return Poll::Ready(None);
        }
        let delivered = std::mem::take(&mut self.delivered);
        Poll::Ready(Some(vec![Outgoing::Closing { reason, delivered }]))
    }

    /// Ready when there is something that should not wait.
    pub(super) fn poll_urgent(&mut self, waker: &Waker) -> Poll<()> {
        if self.is_urgent || !self.is_open() {
            return Poll::Ready(());
        }
        (self.waker, self.is_dozing) = (Some(waker.clone()), true);
        Poll::Pending
    }

    pub(super) fn forget_positions(&mut self, subscription: &str) {
        self.delivered.remove(subscription);
    }

    pub(super) fn track_positions(&mut self, subscription: &str) {
        self.delivered.entry(subscription.to_owned()).or_default();
    }

    pub(super) fn is_open(&self) -> bool {
        self.closing.is_none()
    }

    fn push(&mut self, item: Item) {
        if !self.is_open() {
            return;
        }
        if self.live_bytes >= DISCONNECT_BYTES {
            tracing::warn!("a client of the relay reads too slowly; closing its connection");
            return self.abort("slow-consumer");
        }
        self.live_bytes += item.weight();
        let is_chatter = matches!(&item, Item::Live(_, parcel) if parcel.is_chatter);
        self.is_urgent |= !is_chatter || self.live_bytes >= BATCH_BYTES;
        self.queue.push_back(item);
        if self.is_urgent || !self.is_dozing {
            self.wake();
        }
    }

    fn take_batch(&mut self) -> Vec<Outgoing> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES {
            let Some(item) = self.queue.pop_front() else { break };
            let weight = item.weight();
            bytes += weight;
            self.live_bytes -= weight;
            match item {
                Item::Message(message) => batch.push(message),
                Item::Whole(text) => batch.push(Outgoing::Text(text)),
                Item::Live(subscription, parcel) => {
                    batch.push(self.hand_over(&subscription, parcel))
                }
                Item::Replay(subscription, mut events) => {
                    let Some(json) = events.next() else { continue };
                    bytes += json.len();
                    self.replay_bytes -= json.len();
                    if let Some(parcel) = self.replayed(&subscription, &json) {
                        batch.push(self.hand_over(&subscription, parcel));
                    }
                    self.live_bytes += weight;
                    self.queue.push_front(Item::Replay(subscription, events));
                }
            }
        }
        if self.live_bytes < DROP_DEBUG_BYTES {
            let told =
                |(id, dropped)| Outgoing::Partial(id, Shortfall { dropped, ..<_>::default() });
            batch.extend(std::mem::take(&mut self.untold_drops).into_iter().map(told));
        }
        batch
    }

    fn replayed(&self, subscription: &Subscription, json: &str) -> Option<Arc<Parcel>> {
        let event = Event::parse(json).ok()?;
        if !subscription.filter.matches(&event) || (self.hides_commands && event.is_command()) {
            return None;
        }
        Parcel::new(&event, downlevel::target(&event, subscription.ceiling))
    }

    fn hand_over(&mut self, subscription: &Subscription, parcel: Arc<Parcel>) -> Outgoing {
        let positions = self.delivered.get_mut(&subscription.id);
        if let (Some(positions), Some((session, position))) = (positions, &parcel.place) {
            if let Some(latest) = positions.get_mut(session) {
                *latest = (*latest).max(*position);
            } else if positions.len() < MAX_TRACKED_POSITIONS {
                positions.insert(session.clone(), *position);
            }
        }
        Outgoing::Event(parcel)
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl Item {
    fn weight(&self) -> usize {
        let text = match self {
            Self::Live(_, parcel) | Self::Message(Outgoing::Event(parcel)) => parcel.json.len(),
            Self::Message(Outgoing::Text(text)) => text.len(),
            Self::Message(Outgoing::Exhausted { session, .. }) => session.len(),
            Self::Message(Outgoing::Closing { .. } | Outgoing::Partial(..)) => 0,
            Self::Whole(_) | Self::Replay(..) => 0,
        };
        text + ITEM_OVERHEAD
    }
}
