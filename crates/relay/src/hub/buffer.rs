//! One session's replay buffer: in position order, without duplicates. Open requests, and what
//! is needed to decide them, are set apart and never evicted.
//!
//! Only an event's text is kept. Its parsed envelope would double the memory, and replay is rare.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use tapline_core::aep::{Event, Position, Transition};

use super::is_chatter;

/// What holding an event costs beside its text: the entry, its identity and the allocation.
const ENTRY_OVERHEAD: usize = 96;
/// What a pinned event costs beside that, since it may keep a whole session alive.
const PIN_OVERHEAD: usize = 512;
/// An event that tells how things stand, and is longer than this, is held like any other event.
const STANDING_BYTES: usize = 16 * 1024;
/// One comes every minute, and each vouches for those before it.
const KEPT_CHECKPOINTS: usize = 16;
/// The oldest is forgotten.
const REMEMBERED_CLOSES: usize = 64;

/// Each of these says all that the one before it did, so only the latest is kept.
const LIVE: [&str; 2] = ["x.tapline.message.partial", "x.tapline.run.usage"];

#[derive(Default)]
pub(super) struct Buffer {
    /// Evicted first, so that a flood of them pushes out nothing else.
    debug: VecDeque<Entry>,
    /// Evicted oldest first, so a request never outlives the event that closed it.
    history: VecDeque<Entry>,
    /// Never evicted.
    pinned: Vec<(Pin, Entry)>,
    /// The request that the latest detail was about. It may be yet to come.
    announced: Option<u64>,
    /// The identity of the latest event of each of the `LIVE` types.
    live: [Option<u64>; 2],
    identities: HashSet<u64>,
    hasher: RandomState,
    /// A re-sent request can arrive after the event that closed it.
    closed_requests: VecDeque<u64>,
    ended: Option<Position>,
    /// The latest start or end of a run, and whether it is a start.
    run: Option<(Position, bool)>,
    pub(super) latest: Position,
    /// The last place evicted from `history`.
    lost: Option<Place>,
    pub(super) usage: Usage,
}

/// Why an event is never evicted. A request is named by its identity.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pin {
    Request(u64),
    Detail(u64),
    Names,
    FeedState,
    Away,
    Policy,
    Offer,
}

/// Bytes held, and events given up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Usage {
    pub(super) evictable: usize,
    pub(super) pinned: usize,
    /// Debug events do not count.
    pub(super) evicted: u64,
}

struct Entry {
    place: Place,
    identity: u64,
    json: Arc<str>,
}

/// A command has no position of its own, so it stands just after the latest one when it came.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    position: Position,
    is_after: bool,
}

impl Buffer {
    /// Takes an event in, unless it is held already or is older than what was evicted.
    /// Returns whether it is an open request that could not be pinned.
    pub(super) fn admit(&mut self, event: &Event, may_pin: bool) -> bool {
        let identity = self.identity(event.source(), event.id());
        if !self.identities.insert(identity) {
            return false;
        }
        let position = event.position().unwrap_or(self.latest);
        self.latest = self.latest.max(position);
        self.follow(event, position);
        if let Some(kind) = LIVE.iter().position(|kind| *kind == event.kind())
            && let Some(earlier) = self.live[kind].replace(identity)
            && let Some(index) = self.debug.iter().rposition(|entry| entry.identity == earlier)
            && let Some(entry) = self.debug.remove(index)
        {
            self.forget(&entry);
        }

        let place = Place { position, is_after: event.position().is_none() };
        let entry = Entry { place, identity, json: event.json().clone() };
        let pin = self.pin_for(event, &entry);
        match pin.filter(|_| may_pin) {
            Some(pin) => {
                self.usage.pinned += entry.weight() + PIN_OVERHEAD;
                self.pinned.push((pin, entry));
            }
            None if event.kind() == tapline_journal::Checkpoint::EVENT => {
                self.file(entry, true);
                while self.debug.len() > KEPT_CHECKPOINTS && self.evict_debug() {}
            }
            None => self.file(entry, is_chatter(event)),
        }
        !may_pin && matches!(pin, Some(Pin::Request(_)))
    }

    /// Evicts the oldest debug event. False when there is none.
    pub(super) fn evict_debug(&mut self) -> bool {
        self.debug.pop_front().map(|entry| self.forget(&entry)).is_some()
    }

    /// Evicts a debug event, or else the oldest one. False when only pinned ones are left.
    pub(super) fn evict(&mut self) -> bool {
        if self.evict_debug() {
            return true;
        }
        let Some(entry) = self.history.pop_front() else { return false };
        self.lost = Some(entry.place);
        self.usage.evicted += 1;
        self.forget(&entry);
        true
    }

    /// Gives back the room that evicted events took.
    pub(super) fn shrink(&mut self) {
        self.debug.shrink_to(self.debug.len() * 2);
        self.history.shrink_to(self.history.len() * 2);
        self.identities.shrink_to(self.identities.len() * 2);
    }

    /// The events strictly after `from`, in order; with no `from`, all of them.
    pub(super) fn after(&self, from: Option<Position>) -> impl Iterator<Item = Arc<str>> {
        let from = from.map(Place::at);
        let mut entries: Vec<&Entry> =
            self.entries().filter(|entry| Some(entry.place) > from).collect();
        entries.sort_by_key(|entry| entry.place);
        entries.into_iter().map(|entry| entry.json.clone())
    }

    /// Where a replay from `from` really starts, when events between the two may be missing.
    pub(super) fn gap_after(&self, from: Position) -> Option<Position> {
        let held = || {
            let sequenced = self.entries().filter(|entry| !entry.place.is_after);
            sequenced.map(|entry| entry.place.position)
        };
        let lost = self.lost.filter(|lost| *lost > Place::at(from));
        let predates = held().min().is_some_and(|earliest| next(from) < earliest);
        if lost.is_none() && !predates {
            return None;
        }
        held().filter(|position| *position > from).min().or(lost.map(|lost| next(lost.position)))
    }

    pub(super) fn evictable_events(&self) -> usize {
        self.debug.len() + self.history.len()
    }

    pub(super) fn has_history(&self) -> bool {
        !self.history.is_empty()
    }

    /// Whether it tells how an emitter stands, which that says only at a change or a connect.
    pub(super) fn has_emitters_state(&self) -> bool {
        self.pinned.iter().any(|(pin, _)| matches!(pin, Pin::Away | Pin::Policy | Pin::Offer))
    }

    pub(super) fn has_open_request(&self) -> bool {
        self.open_requests() > 0
    }

    pub(super) fn open_requests(&self) -> usize {
        self.pinned.iter().filter(|(pin, _)| matches!(pin, Pin::Request(_))).count()
    }

    pub(super) fn pinned(&self) -> impl Iterator<Item = Arc<str>> {
        self.pinned.iter().map(|(_, entry)| entry.json.clone())
    }

    #[cfg(feature = "nats")]
    pub(super) fn holds(&self, event: &Event) -> bool {
        self.identities.contains(&self.identity(event.source(), event.id()))
    }

    pub(super) fn has_open_work(&self) -> bool {
        self.run.is_some_and(|(_, is_open)| is_open) || self.has_open_request()
    }

    /// Whether its agent may yet ask something in it.
    pub(super) fn is_alive(&self) -> bool {
        self.notable_events() > 0 && self.ended < Some(self.latest)
    }

    /// The position of its last event, debug events aside.
    pub(super) fn last_notable(&self) -> Option<Position> {
        let entries = self.pinned.iter().map(|(_, entry)| entry).chain(&self.history);
        entries.filter(|entry| !entry.place.is_after).map(|entry| entry.place.position).max()
    }

    /// How many events, other than debug ones, would go with the whole buffer.
    pub(super) fn notable_events(&self) -> u64 {
        (self.history.len() + self.pinned.len()) as u64
    }

    /// Also unpins what the event replaces.
    fn pin_for(&mut self, event: &Event, entry: &Entry) -> Option<Pin> {
        let is_open = |buffer: &Self, request| {
            !buffer.closed_requests.contains(&request) && buffer.ended < Some(entry.place.position)
        };
        let standing = match event.kind() {
            "attention.requested" => {
                return is_open(self, entry.identity).then_some(Pin::Request(entry.identity));
            }
            "x.tapline.attention.detail" => {
                let request = self.identity(event.source(), event.subject()?);
                if let Some(earlier) = self.announced.replace(request)
                    && !self.pinned.iter().any(|(pin, _)| *pin == Pin::Request(earlier))
                {
                    self.unpin(|pin, _| pin == Pin::Detail(earlier));
                }
                return is_open(self, request).then_some(Pin::Detail(request));
            }
            "x.tapline.session.updated" => Pin::Names,
            "x.tapline.away.changed" => Pin::Away,
            tapline_core::command::OFFERED => Pin::Offer,
            "x.tapline.policy.changed" => Pin::Policy,
            "x.tapline.feed.lost" | "x.tapline.feed.restored" => Pin::FeedState,
            _ => return None,
        };
        self.unpin(|pin, place| pin == standing && place <= entry.place);
        let is_latest = self.pinned.iter().all(|(pin, _)| *pin != standing);
        (is_latest && entry.json.len() <= STANDING_BYTES).then_some(standing)
    }

    /// Events can come in any order, so their positions say which has the last word.
    fn follow(&mut self, event: &Event, position: Position) {
        match event.transition() {
            Some(Transition::RunStarted) => self.run = self.run.max(Some((position, true))),
            Some(Transition::RunEnded) => self.run = self.run.max(Some((position, false))),
            Some(Transition::Settled(request)) => {
                let request = self.identity(event.source(), request);
                self.closed_requests.truncate(REMEMBERED_CLOSES - 1);
                self.closed_requests.push_front(request);
                self.unpin(|pin, _| pin == Pin::Request(request) || pin == Pin::Detail(request));
            }
            Some(Transition::SessionEnded) => {
                self.run = self.run.max(Some((position, false)));
                self.ended = self.ended.max(Some(position));
                self.unpin(|pin, place| {
                    matches!(pin, Pin::Request(_) | Pin::Detail(_)) && place.position < position
                });
            }
            _ => {}
        }
    }

    fn unpin(&mut self, is_meant: impl Fn(Pin, Place) -> bool) {
        let unpinned = self.pinned.extract_if(.., |(pin, entry)| is_meant(*pin, entry.place));
        for (_, entry) in unpinned.collect::<Vec<_>>() {
            self.usage.pinned -= entry.weight() + PIN_OVERHEAD;
            self.file(entry, false);
        }
    }

    fn file(&mut self, entry: Entry, is_debug: bool) {
        if Some(entry.place) <= self.lost {
            self.identities.remove(&entry.identity);
            return;
        }
        self.usage.evictable += entry.weight();
        let lane = if is_debug { &mut self.debug } else { &mut self.history };
        lane.insert(lane.partition_point(|held| held.place <= entry.place), entry);
    }

    fn forget(&mut self, entry: &Entry) {
        self.usage.evictable -= entry.weight();
        self.identities.remove(&entry.identity);
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.pinned.iter().map(|(_, entry)| entry).chain(&self.history).chain(&self.debug)
    }

    /// A keyed 64-bit hash stands for `(source, id)`: a sender cannot make two collide.
    fn identity(&self, source: &str, id: &str) -> u64 {
        self.hasher.hash_one((source, id))
    }
}

impl Entry {
    fn weight(&self) -> usize {
        self.json.len() + ENTRY_OVERHEAD
    }
}

impl Place {
    fn at(position: Position) -> Self {
        Self { position, is_after: false }
    }
}

pub(super) fn next(position: Position) -> Position {
    Position { seq: position.seq.saturating_add(1), ..position }
}
