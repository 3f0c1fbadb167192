//! Every session's buffer, keyed by `(source, session)`, within one budget of sessions and bytes.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tapline_core::aep::{Event, Position};
use tapline_journal::{Device, Grant};

use super::buffer::{Buffer, Usage, next};
use super::losses::Losses;
use super::outbox::Shortfall;

/// Past this, the sessions written least recently go, except those with an open request.
pub(super) const MAX_SESSIONS: usize = 1000;
/// Of this machine's sessions at rest, the latest stay though a history has them.
pub(super) const KEPT_AT_REST: usize = 128;
/// A journal can lag behind the relay, so it is asked for a session more than once.
const MAX_LOOKUPS: u8 = 4;
/// Open requests past this are held like any other event, and consumers are told.
pub(super) const MAX_PINNED_BYTES: usize = 64 << 20;
const BYTES_PER_EVENT_OF_DEPTH: usize = 600;
const MIN_BUDGET: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Store {
    /// Emitters that use one name own distinct sessions.
    by_name: HashMap<Box<str>, Vec<Session>>,
    sessions: usize,
    max_sessions: usize,
    session_limit: usize,
    kept_at_rest: usize,
    pub(super) depth: usize,
    pub(super) budget: usize,
    pub(super) usage: Usage,
    losses: Losses,
    writes: u64,
}

#[derive(Default)]
struct Session {
    source: Box<str>,
    /// As its events last named it.
    project: Option<String>,
    last_write: u64,
    /// How often it has been offered to the history since then.
    lookups: u8,
    buffer: Buffer,
}

/// A session with no open work, as it stood at one moment.
pub(crate) struct Resting {
    pub(crate) source: Box<str>,
    pub(crate) name: Box<str>,
    /// Of its last event, debug events aside.
    pub(crate) end: Position,
    last_write: u64,
}

impl Store {
    /// `scale` multiplies the sessions and bytes that it holds.
    pub(super) fn new(depth: usize, scale: usize) -> Self {
        let max_sessions = MAX_SESSIONS.saturating_mul(scale);
        let budget = depth.saturating_mul(BYTES_PER_EVENT_OF_DEPTH).max(MIN_BUDGET);
        Self {
            max_sessions,
            session_limit: max_sessions,
            kept_at_rest: KEPT_AT_REST.saturating_mul(scale),
            depth,
            budget: budget.saturating_mul(scale),
            ..Self::default()
        }
    }

    /// Files an event under the session that `owner`, a source, calls `name`.
    pub(super) fn admit(&mut self, owner: &str, name: &str, event: &Event) {
        let namesakes = match self.by_name.get_mut(name) {
            Some(namesakes) => namesakes,
            None => self.by_name.entry(name.into()).or_insert(Vec::with_capacity(1)),
        };
        let index = namesakes.iter().position(|session| *session.source == *owner);
        let index = index.unwrap_or_else(|| {
            self.sessions += 1;
            namesakes.push(Session { source: owner.into(), ..Session::default() });
            namesakes.len() - 1
        });
        let session = &mut namesakes[index];
        self.writes += 1;
        (session.last_write, session.lookups) = (self.writes, 0);

        session.project = Grant::project_in(event).or(session.project.take());

        let may_pin = self.usage.pinned < MAX_PINNED_BYTES;
        let is_unkept = account(&mut self.usage, &mut session.buffer, |buffer| {
            let is_unkept = buffer.admit(event, may_pin);
            while buffer.evictable_events() > self.depth && buffer.evict() {}
            is_unkept
        });
        self.losses.note_event(event, is_unkept);
        if may_pin && self.usage.pinned >= MAX_PINNED_BYTES {
            tracing::warn!(
                "open requests fill the relay's {MAX_PINNED_BYTES} bytes for them; further ones may be evicted"
            );
        }
        if self.sessions > self.session_limit {
            self.evict_sessions();
        }
        if self.usage.evictable > self.budget {
            self.evict_events();
        }
    }

    /// The source that last wrote a session of this name.
    pub(crate) fn owner(&self, name: &str) -> Option<&str> {
        let latest = self.named(name).iter().max_by_key(|session| session.last_write)?;
        Some(&latest.source)
    }

    pub(super) fn sources(&self, name: &str) -> impl Iterator<Item = &str> {
        self.named(name).iter().map(|session| &*session.source)
    }

    /// Whether the device reaches every session of this name, and there is one.
    pub(super) fn is_covered(&self, name: &str, device: &Device) -> bool {
        let namesakes = self.named(name);
        !namesakes.is_empty() && namesakes.iter().all(|it| it.is_for(Some(device)))
    }

    /// The names of the machines of which the device reaches a session.
    pub(super) fn machines_for(&self, device: &Device) -> HashSet<&str> {
        let reached = self.sessions_for(Some(device));
        reached.filter_map(|session| Device::name_in(&session.source)).collect()
    }

    /// The names of the devices that have open work.
    pub(super) fn devices_at_work(&self) -> impl Iterator<Item = &str> {
        let at_work = self.sessions_for(None).filter(|session| session.buffer.has_open_work());
        at_work.filter_map(|session| Device::name_in(&session.source))
    }

    pub(crate) fn drop_work_of(&mut self, device: &str) {
        self.remove_sessions(|it| {
            Device::name_in(&it.source) == Some(device) && it.buffer.has_open_work()
        });
    }

    pub(super) fn whole(&self, name: &str) -> Vec<Arc<str>> {
        Self::in_order(self.named(name).iter().collect())
    }

    fn named(&self, name: &str) -> &[Session] {
        self.by_name.get(name).map(Vec::as_slice).unwrap_or_default()
    }

    fn sessions_for(&self, narrow: Option<&Device>) -> impl Iterator<Item = &Session> {
        self.by_name.values().flatten().filter(move |session| session.is_for(narrow))
    }

    pub(super) fn has_open_request(&self, name: &str) -> bool {
        self.named(name).iter().any(|it| it.buffer.has_open_request())
    }

    /// The names of the sessions that tell what is waiting: those with open work, emitters' own, and
    /// each source's latest, which shows when it was last heard.
    pub(super) fn open_names(&self) -> HashSet<&str> {
        let (mut names, mut latest) = (HashSet::new(), HashMap::new());
        for (name, namesakes) in &self.by_name {
            for Session { source, last_write, buffer, .. } in namesakes {
                if name.starts_with("tapline-") || buffer.has_open_work() {
                    names.insert(&**name);
                } else if buffer.is_alive() {
                    let latest = latest.entry(&**source).or_insert((*last_write, &**name));
                    *latest = (*last_write, &**name).max(*latest);
                }
            }
        }
        names.extend(latest.into_values().map(|(_, name)| name));
        names
    }

    /// What replay can do without, if a history has it: this machine's sessions at rest, but for the
    /// latest and those with [`open_names`](Self::open_names).
    pub(crate) fn long_at_rest(&mut self) -> Vec<Resting> {
        if self.sessions <= self.kept_at_rest {
            return Vec::new();
        }
        let open: HashSet<Box<str>> = self.open_names().into_iter().map(Box::from).collect();
        let mut resting = Vec::new();
        for (name, namesakes) in self.by_name.iter_mut().filter(|(name, _)| !open.contains(*name)) {
            let is_own = |it: &&mut Session| Device::name_in(&it.source).is_none();
            let own = namesakes.iter_mut().filter(is_own);
            resting.extend(own.filter(|it| it.buffer.notable_events() > 0).map(|it| (name, it)));
        }
        resting.sort_unstable_by_key(|(_, session)| Reverse(session.last_write));
        let older = resting.into_iter().skip(self.kept_at_rest);
        let offered = older.filter(|(_, it)| it.lookups < MAX_LOOKUPS).filter_map(|(name, it)| {
            it.lookups += 1;
            let (source, name, last_write) = (it.source.clone(), name.clone(), it.last_write);
            Some(Resting { source, name, end: it.buffer.last_notable()?, last_write })
        });
        offered.collect()
    }

    /// Evicts these, but for any that has been written since. Their claims stay.
    pub(crate) fn retire(&mut self, sessions: &[Resting]) {
        let writes: HashSet<_> = sessions.iter().map(|session| session.last_write).collect();
        self.remove_sessions(|session| writes.contains(&session.last_write));
    }

    /// Everything held, the most recently written session last.
    pub(super) fn everything(&self, narrow: Option<&Device>) -> Vec<Arc<str>> {
        Self::in_order(self.sessions_for(narrow).collect())
    }

    /// As [`everything`](Self::everything), of the sessions with [`open_names`](Self::open_names).
    pub(super) fn open(&self, narrow: Option<&Device>) -> Vec<Arc<str>> {
        let open = self.open_names().into_iter().flat_map(|name| self.named(name));
        Self::in_order(open.filter(|session| session.is_for(narrow)).collect())
    }

    /// The open requests with their details, and their sessions' names and feed states.
    pub(super) fn waiting(&self, narrow: Option<&Device>) -> Vec<Arc<str>> {
        let buffers = self.sessions_for(narrow).map(|session| &session.buffer);
        buffers.filter(|it| it.has_open_request()).flat_map(Buffer::pinned).collect()
    }

    fn in_order(mut sessions: Vec<&Session>) -> Vec<Arc<str>> {
        sessions.sort_by_key(|session| session.last_write);
        sessions.into_iter().flat_map(|session| session.buffer.after(None)).collect()
    }

    /// Where a replay of this name from `from` really starts, if events between the two are gone.
    pub(super) fn gap_after(&self, name: &str, from: Position) -> Option<Position> {
        match self.named(name) {
            [] => self.losses.session_after(name, from).map(next),
            namesakes => namesakes.iter().filter_map(|each| each.buffer.gap_after(from)).min(),
        }
    }

    /// A position does not say whose it is, so sessions that share the name are replayed whole.
    pub(super) fn after(&self, name: &str, from: Position) -> Vec<Arc<str>> {
        let namesakes = self.named(name);
        let from = (namesakes.len() == 1).then_some(from);
        namesakes.iter().flat_map(|each| each.buffer.after(from)).collect()
    }

    /// What a replay may lack.
    pub(super) fn shortfall(&self) -> Shortfall {
        Shortfall { requests: self.losses.requests(), evicted: self.usage.evicted, dropped: 0 }
    }

    pub(super) fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.by_name.values().flatten().map(|session| &session.buffer)
    }

    /// Frees a sixteenth at a time, which keeps the sorting off the path of most events.
    fn evict_events(&mut self) {
        let goal = self.budget - self.budget / 16;
        let mut sessions: Vec<&mut Session> = self.by_name.values_mut().flatten().collect();
        sessions.sort_by_key(|session| session.last_write);
        for evict in [Buffer::evict_debug, Buffer::evict] {
            for session in &mut sessions {
                while self.usage.evictable > goal
                    && account(&mut self.usage, &mut session.buffer, evict)
                {}
                session.buffer.shrink();
            }
        }
    }

    /// Sessions that hold only debug events go first, so a flood of them displaces no other.
    /// Emitters' own go last.
    fn evict_sessions(&mut self) {
        let kept = self.max_sessions - self.max_sessions / 16;
        let evictable =
            self.by_name.values().flatten().filter(|each| !each.buffer.has_open_request());
        let mut ranks: Vec<_> = evictable.map(|session| Reverse(session.rank())).collect();
        ranks.sort_unstable();
        let cutoff = ranks.get(kept).map(|Reverse(rank)| *rank);
        self.remove_sessions(|each| !each.buffer.has_open_request() && Some(each.rank()) <= cutoff);
        self.session_limit = self.sessions.max(kept) + self.max_sessions / 16;
    }

    fn remove_sessions(&mut self, goes: impl Fn(&Session) -> bool) {
        self.by_name.retain(|name, namesakes| {
            for session in namesakes.extract_if(.., |each| goes(each)) {
                self.usage.evictable -= session.buffer.usage.evictable;
                self.usage.pinned -= session.buffer.usage.pinned;
                self.usage.evicted += session.buffer.notable_events();
                self.losses.note_session(name, session.buffer.latest);
                self.sessions -= 1;
            }
            !namesakes.is_empty()
        });
    }
}

#[cfg(feature = "nats")]
impl Store {
    /// The buffer of an event that has a position.
    pub(super) fn buffer_of(&self, event: &Event) -> Option<&Buffer> {
        let mut namesakes = self.named(event.session()?).iter();
        Some(&namesakes.find(|session| *session.source == *event.source())?.buffer)
    }

    /// Notes that this many events, of sessions unknown, never came.
    pub(crate) fn miss(&mut self, events: u64) {
        self.usage.evicted += events;
        self.losses.has_forgotten_sessions |= events > 0;
    }

    /// Drops the sessions of these buffers, though they have open requests.
    pub(super) fn drop_sessions(&mut self, goes: impl Fn(&Buffer) -> bool) {
        self.remove_sessions(|session| goes(&session.buffer));
    }

    /// Forgets every event, since the stream is a new one.
    pub(crate) fn clear(&mut self) {
        (self.by_name, self.sessions, self.usage, self.losses) = Default::default();
    }
}

impl Session {
    fn is_for(&self, narrow: Option<&Device>) -> bool {
        narrow.is_none_or(|device| device.covers(&self.source, self.project.as_deref()))
    }

    fn rank(&self) -> (bool, bool, u64) {
        (self.buffer.has_emitters_state(), self.buffer.has_history(), self.last_write)
    }
}

/// Changes a buffer and keeps the total in step.
fn account<T>(total: &mut Usage, buffer: &mut Buffer, change: impl FnOnce(&mut Buffer) -> T) -> T {
    let before = buffer.usage;
    let result = change(buffer);
    let after = buffer.usage;
    total.evictable = total.evictable + after.evictable - before.evictable;
    total.pinned = total.pinned + after.pinned - before.pinned;
    total.evicted += after.evicted - before.evicted;
    result
}
