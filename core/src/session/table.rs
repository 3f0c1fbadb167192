//! Every session, and which of them is due next.
//!
//! When the table is full, the session that has been at rest the longest is forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use super::Session;
use crate::emitter::Emitter;
use crate::{Channel, limits};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot(usize);

#[derive(Debug)]
struct Entry {
    session: Session,
    used_turn: u64,
    wake_at: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) struct Sessions {
    entries: Vec<Entry>,
    slots: BTreeMap<Arc<str>, Slot>,
    timers: BTreeSet<(Duration, Slot)>,
    /// Above every position of a forgotten session, so that positions still rise if it returns.
    first_seq: u64,
}

impl Sessions {
    pub(crate) fn find(&self, name: &str) -> Option<Slot> {
        self.slots.get(name).copied()
    }

    /// The session of this name, begun on `channel` if it is new. `None` when it is refused.
    pub(crate) fn admit(
        &mut self,
        name: &str,
        channel: Channel,
        emitter: &mut Emitter,
    ) -> Option<Slot> {
        if let Some(slot) = self.find(name) {
            return Some(slot);
        }
        let slot = self.vacancy();
        if slot.is_none() {
            emitter.outside.refuse("a session", limits::SESSIONS, "sessions with open work");
        }
        let (slot, name) = (slot?, Arc::<str>::from(name));
        let session = Session::new(emitter.origin(name.clone(), channel, None, self.first_seq));
        let entry = Entry { session, used_turn: emitter.turn, wake_at: None };
        match self.entries.get_mut(slot.0) {
            Some(vacant) => *vacant = entry,
            None => self.entries.push(entry),
        }
        self.slots.insert(name, slot);
        Some(slot)
    }

    /// Call after any change to a session.
    pub(crate) fn touch(&mut self, slot: Slot, turn: u64) {
        let entry = &mut self.entries[slot.0];
        entry.used_turn = turn;
        let deadline = entry.session.deadline();
        if deadline != entry.wake_at {
            if let Some(old) = std::mem::replace(&mut entry.wake_at, deadline) {
                self.timers.remove(&(old, slot));
            }
            self.timers.extend(deadline.map(|deadline| (deadline, slot)));
        }
    }

    pub(crate) fn earliest(&self) -> Option<(Duration, Slot)> {
        self.timers.first().copied()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Session> {
        self.entries.iter().map(|entry| &entry.session)
    }

    pub(crate) fn select(&self, wanted: impl Fn(&Session) -> bool) -> Vec<Slot> {
        self.iter()
            .enumerate()
            .filter(|(_, session)| wanted(session))
            .map(|(index, _)| Slot(index))
            .collect()
    }

    fn vacancy(&mut self) -> Option<Slot> {
        if self.entries.len() < limits::SESSIONS {
            return Some(Slot(self.entries.len()));
        }
        let at_rest =
            self.entries.iter().enumerate().filter(|(_, entry)| entry.session.is_at_rest());
        let (index, Entry { session, .. }) = at_rest.min_by_key(|(_, entry)| entry.used_turn)?;
        let counters = session.aside.iter().chain([&session.origin]).map(|origin| origin.next_seq);
        self.first_seq = counters.fold(self.first_seq, u64::max);
        self.slots.remove(&session.origin.session);
        Some(Slot(index))
    }
}

impl Index<Slot> for Sessions {
    type Output = Session;

    fn index(&self, slot: Slot) -> &Session {
        &self.entries[slot.0].session
    }
}

impl IndexMut<Slot> for Sessions {
    fn index_mut(&mut self, slot: Slot) -> &mut Session {
        &mut self.entries[slot.0].session
    }
}
