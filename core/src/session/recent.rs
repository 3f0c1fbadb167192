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

#[derive(Debug, Default)]
pub(super) struct Recent<Note = ()>(VecDeque<(u64, Note)>);

impl<Note> Recent<Note> {
    pub(super) fn contains(&self, id: &str) -> bool {
        let id = fingerprint(id);
        self.0.iter().any(|(known, _)| *known == id)
    }

    pub(super) fn note_mut(&mut self, id: &str) -> Option<&mut Note> {
        let id = fingerprint(id);
        self.0.iter_mut().rev().find(|(known, _)| *known == id).map(|(_, note)| note)
    }

    pub(super) fn insert(&mut self, id: &str, note: Note) {
        if self.0.len() == RECENT_IDS {
            self.0.pop_front();
        }
        self.0.push_back((fingerprint(id), note));
    }
}
