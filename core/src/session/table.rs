//! Every session, and which of them is due next.
//!
//! When the table has grown large, the session that has been at rest the longest is forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use super::commands::Ledger;
use super::writer::{Log, Need};
use super::{Link, Session};
use crate::aep::Severity;
use crate::effects::Effects;
use crate::emitter::Emitter;
use crate::mapping::Mapper;
use crate::policy::InForce;
use crate::{Channel, Config, limits};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot(pub(super) usize);

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) session: Session,
    pub(super) log: Log,
    pub(super) used_turn: u64,
    pub(super) wake_at: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct Sessions {
    /// Counts frames, so that a list can tell what has changed since it was asked for.
    pub(crate) turn: u64,
    pub(crate) mapper: Mapper,
    pub(crate) policy: InForce,
    /// What sessions have asked of their feeds.
    pub(crate) needs: Vec<(Slot, Link, Need)>,
    pub(crate) ledger: Ledger,
    pub(super) emitter: Emitter,
    pub(super) entries: Vec<Entry>,
    slots: BTreeMap<Arc<str>, Slot>,
    pub(super) timers: BTreeSet<(Duration, Slot)>,
    /// Above every position of a forgotten session, so that positions still rise if it returns.
    first_seq: u64,
}

impl Sessions {
    pub(crate) fn new(config: &Config, epoch: u64) -> Self {
        Self {
            turn: 0,
            ledger: Ledger::default(),
            mapper: Mapper::new(config),
            policy: InForce::new(config),
            needs: Vec::new(),
            emitter: Emitter::new(config, epoch),
            entries: Vec::new(),
            slots: BTreeMap::new(),
            timers: BTreeSet::new(),
            first_seq: 0,
        }
    }

    pub(crate) fn wants(&self, severity: Severity) -> bool {
        severity >= self.emitter.min_severity
    }

    pub(crate) fn next_serial(&mut self) -> u64 {
        self.emitter.next_serial()
    }

    pub(crate) fn find(&self, name: &str) -> Option<Slot> {
        self.slots.get(name).copied()
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Session> {
        Some(&self[self.find(name)?])
    }

    /// The session of this name, begun on `channel` if it is new. `None` when it is refused.
    pub(crate) fn admit(
        &mut self,
        name: &str,
        channel: Channel,
        effects: &mut Effects,
    ) -> Option<Slot> {
        if let Some(slot) = self.find(name) {
            return Some(slot);
        }
        let Some(slot) = self.vacancy() else {
            effects.refuse("a session", limits::SESSIONS, "sessions with open work");
            return None;
        };
        let name = Arc::<str>::from(name);
        let log = Log::new(self.emitter.origin(name.clone(), channel, None, self.first_seq));
        let session = Session { name: name.clone(), channel, ..Session::default() };
        let entry = Entry { session, log, used_turn: self.turn, wake_at: None };
        match self.entries.get_mut(slot.0) {
            Some(vacant) => *vacant = entry,
            None => self.entries.push(entry),
        }
        self.slots.insert(name, slot);
        Some(slot)
    }

    /// The one that was last used first.
    pub(crate) fn by_recency(&self) -> impl Iterator<Item = &Session> {
        let mut entries = Vec::from_iter(&self.entries);
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used_turn));
        entries.into_iter().map(|entry| &entry.session)
    }

    pub(crate) fn earliest(&self) -> Option<(Duration, Slot)> {
        self.timers.first().copied()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Session> {
        self.entries.iter().map(|entry| &entry.session)
    }

    pub(crate) fn select(&self, wanted: impl Fn(&Session) -> bool) -> Vec<Slot> {
        (0..self.entries.len()).map(Slot).filter(|slot| wanted(&self[*slot])).collect()
    }

    fn vacancy(&mut self) -> Option<Slot> {
        if self.entries.len() < limits::KEPT_SESSIONS {
            return Some(Slot(self.entries.len()));
        }
        let at_rest =
            self.entries.iter().enumerate().filter(|(_, entry)| !entry.session.has_loose_ends());
        let Some((index, Entry { session, log, .. })) =
            at_rest.min_by_key(|(_, entry)| entry.used_turn)
        else {
            return (self.entries.len() < limits::SESSIONS).then_some(Slot(self.entries.len()));
        };
        self.first_seq = self.first_seq.max(log.next_seq());
        self.slots.remove(&session.name);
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
