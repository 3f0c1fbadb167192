//! The last few ids of a kind, enough to know a repeat. The oldest is forgotten first.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::limits::RECENT_IDS;

/// Stands in for an id, so that a long one costs no more to remember.
pub(super) fn fingerprint(id: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish()
}

/// Notes lie apart from their ids, so that a small one is not padded.
#[derive(Debug, Default)]
pub(super) struct Recent<Note = ()> {
    ids: VecDeque<u64>,
    notes: VecDeque<Note>,
}

impl<Note> Recent<Note> {
    pub(super) fn contains(&self, id: &str) -> bool {
        self.ids.contains(&fingerprint(id))
    }

    pub(super) fn note_mut(&mut self, id: &str) -> Option<&mut Note> {
        let id = fingerprint(id);
        self.notes.get_mut(self.ids.iter().rposition(|known| *known == id)?)
    }

    pub(super) fn insert(&mut self, id: &str, note: Note) {
        if self.ids.len() == RECENT_IDS {
            self.ids.pop_front();
            self.notes.pop_front();
        }
        self.ids.push_back(fingerprint(id));
        self.notes.push_back(note);
    }
}
