//! Which connection owns which session, as learnt from the events it sent.

use std::collections::BTreeMap;

use super::PeerId;

/// Past this, the quieter half is forgotten until it speaks again. Open requests keep theirs.
pub(super) const MAX_CLAIMS: usize = 4096;

#[derive(Default)]
pub(super) struct Claims {
    limit: usize,
    by_session: BTreeMap<Box<str>, Vec<Claim>>,
    /// Claims made since the last pruning, and those that it kept.
    count: usize,
    writes: u64,
}

pub(super) struct Claim {
    pub(super) peer: PeerId,
    pub(super) source: Box<str>,
    last_write: u64,
}

impl Claims {
    pub(super) fn new(scale: usize) -> Self {
        Self { limit: MAX_CLAIMS.saturating_mul(scale), ..Self::default() }
    }

    /// Returns whether the claim is new.
    pub(super) fn note(&mut self, peer: PeerId, source: &str, session: &str) -> bool {
        self.writes += 1;
        let claims = self.by_session.get_mut(session);
        if let Some(claim) = claims.into_iter().flatten().find(|claim| claim.peer == peer) {
            claim.last_write = self.writes;
            return false;
        }
        let claim = Claim { peer, source: source.into(), last_write: self.writes };
        self.by_session.entry(session.into()).or_default().push(claim);
        self.count += 1;
        true
    }

    pub(super) fn prune(&mut self, has_open_request: impl Fn(&str) -> bool) {
        if self.count <= self.limit {
            return;
        }
        let mut writes: Vec<u64> = self.iter().map(|(_, claim)| claim.last_write).collect();
        writes.sort_unstable();
        self.count = writes.len().min(self.limit / 2);
        let cutoff = writes.iter().rev().nth(self.count).copied();
        self.retain(|session, claim| Some(claim.last_write) > cutoff || has_open_request(session));
    }

    pub(super) fn release(&mut self, peer: PeerId) {
        self.retain(|_, claim| claim.peer != peer);
    }

    pub(super) fn on(&self, session: &str) -> &[Claim] {
        self.by_session.get(session).map(Vec::as_slice).unwrap_or_default()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &Claim)> {
        let sessions = self.by_session.iter();
        sessions.flat_map(|(session, claims)| claims.iter().map(move |claim| (&**session, claim)))
    }

    fn retain(&mut self, keep: impl Fn(&str, &Claim) -> bool) {
        self.by_session.retain(|session, claims| {
            claims.retain(|claim| keep(session, claim));
            !claims.is_empty()
        });
    }
}
