//! One round of sealing, from lines to a checkpoint on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use tapline_common::files::{self, At};

use super::chain::{Link, Spans};
use super::{Body, Head, LOGS_PER_CHECKPOINT, LogName, Seal};
use crate::home::file_length;
use crate::lines::last_line;
use crate::log::Log;
use crate::sync::{IN_TURN, TOGETHER, sync_files};
use crate::{Error, lock, sync_logs};

/// Bounds what is held of lines that are sealed from the disk.
const STRAY_BYTES_PER_CHECKPOINT: u64 = 16 << 20;

impl Seal {
    /// The caller holds the turn.
    pub(super) fn run_round(&self, then_close: bool) -> Result<(), Error> {
        self.seal_all(then_close).inspect_err(|_| {
            // If checkpoints cannot be written either, the next append fails, and that is reported.
            let mut state = lock(&self.state);
            (state.has_strays, state.is_awake) = (true, false);
        })
    }

    fn seal_all(&self, then_close: bool) -> Result<(), Error> {
        let mut logs = loop {
            let mut state = lock(&self.state);
            if !take(&mut state.has_strays) {
                break take(&mut state.unsealed).logs.into_iter();
            }
            drop(state);
            self.seal_strays()?;
        };
        // A stop waits for a closing round, and a long one would fall behind.
        let is_urgent = then_close || logs.len() > LOGS_PER_CHECKPOINT;
        let at_once = if is_urgent { TOGETHER } else { IN_TURN };
        loop {
            let some = logs.by_ref().take(LOGS_PER_CHECKPOINT).collect();
            let heads = self.extend_chains(some, at_once)?;
            if logs.len() == 0 {
                return self.sign(heads, true, then_close);
            }
            self.sign(heads, false, false)?;
        }
    }

    /// Signs every link that a round has left unsigned, and every line after them.
    fn seal_strays(&self) -> Result<(), Error> {
        let Self { home, name, state, .. } = self;
        let (mut logs, mut bytes, signed_round) = (Vec::new(), 0, lock(state).book.round);
        for name in home.logs_under(name)? {
            let (path, chain) = (name.path(home), name.chain_path(home));
            let last =
                chain.exists().then(|| Log::open(&chain, None).and_then(|_| last_line(&chain)));
            let last = last.transpose().at(&chain)?.flatten();
            let last: Option<Link> = last.and_then(|line| serde_json::from_slice(&line).ok());
            let (start, round) = last.map_or((0, 0), |link| (link.end, link.round));
            let mut state = lock(state);
            let end = match state.unsealed.logs.get(&name) {
                Some(spans) => spans.start,
                None if file_length(&path)?.is_none_or(|length| length <= start) => start,
                None => state.open_log(home, &name, None)?.length,
            };
            drop(state);
            if end <= start && round <= signed_round {
                continue;
            }
            if logs.len() == LOGS_PER_CHECKPOINT || bytes >= STRAY_BYTES_PER_CHECKPOINT {
                let heads = self.extend_chains(take(&mut logs), TOGETHER)?;
                self.sign(heads, false, false)?;
                bytes = 0;
            }
            logs.push((name, Spans::read(&path, start, end).at(&path)?));
            bytes += end.saturating_sub(start);
        }
        let heads = self.extend_chains(logs, TOGETHER)?;
        self.sign(heads, true, false)
    }

    fn extend_chains(
        &self,
        logs: Vec<(LogName, Spans)>,
        at_once: usize,
    ) -> Result<BTreeMap<LogName, Head>, Error> {
        let Self { home, state, .. } = self;
        if logs.is_empty() {
            return Ok(BTreeMap::new());
        }
        // A chain without any checkpoint tells of a deletion.
        lock(state).wake()?;
        self.sync()?;
        // One that somebody has deleted is signed all the same, so that it is missed.
        let paths = logs.iter().map(|(name, _)| name.path(home));
        sync_files(&paths.filter(|path| path.exists()).collect(), at_once)?;
        let round = lock(state).book.round.saturating_add(1);
        let (mut heads, mut chains) = (BTreeMap::new(), BTreeSet::new());
        for (name, spans) in logs {
            let path = name.chain_path(home);
            files::create_folder(path.parent().unwrap_or(&path))?;
            heads.insert(name, spans.link(&path, round).at(&path)?);
            chains.insert(path);
        }
        sync_files(&chains, at_once).map(|()| heads)
    }

    /// Writes a checkpoint, if there is anything to say.
    fn sign(
        &self,
        heads: BTreeMap<LogName, Head>,
        ends_round: bool,
        may_close: bool,
    ) -> Result<(), Error> {
        let state = lock(&self.state);
        let has_news = !heads.is_empty() || !state.torn.is_empty() || state.lost > 0;
        if !(has_news || may_close && state.is_open()) {
            return Ok(());
        }
        drop(state);
        let others = self.other_seals()?;
        let numbers: Vec<_> = others.iter().map(|(seal, last)| (seal.clone(), last.0)).collect();

        let mut state = lock(&self.state);
        let round = state.book.round.saturating_add(ends_round.into());
        let closed = may_close && state.unsealed.logs.is_empty() && !state.has_strays;
        let (torn, lost) = (state.torn.clone(), state.lost);
        state.book.write(Body { round, closed, heads, torn, lost, others, ..Body::default() })?;
        (state.is_awake, state.torn, state.lost) = (!closed, BTreeMap::new(), 0);
        state.record_unwritten();
        state.told.extend(numbers);
        drop(state);
        self.sync()
    }

    /// The last checkpoint of each other seal that has moved, so that none can be deleted unnoticed.
    fn other_seals(&self) -> Result<BTreeMap<String, (u64, String)>, Error> {
        let Self { home, name, state, .. } = self;
        let mut others = BTreeMap::new();
        for seal in home.seals()?.into_iter().filter(|seal| seal != name) {
            // Another's damage is for `verify` to tell, and must not stop this seal.
            if let Some((last, _)) = home.last_checkpoint(&seal)
                && lock(state).told.get(&seal) != Some(&last.number)
            {
                others.insert(seal, (last.number, last.digest));
            }
        }
        sync_logs(&others.keys().map(|seal| home.book_path(seal)).collect()).map(|()| others)
    }
}
