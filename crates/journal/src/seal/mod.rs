//! Sealing: a hash chain beside each log, and signed checkpoints over the chains' heads.
//!
//! Lines are hashed as they are appended. A round syncs their logs, extends and syncs the chains,
//! and then signs the new heads, so nothing is signed that a crash could take back. Whatever is
//! appended follows a checkpoint that is not `closed`, so a crash leaves only unsealed ends. The
//! next round seals those from the disk, as it does after any failure and for older logs.
//!
//! Each channel has a seal that is named after it, and a hub's copies share one, `@devices`. Hashes are
//! BLAKE3, signatures are Ed25519, and both are in hexadecimal. A line's hash leaves out its line end.
//!
//! `seals/CHANNEL/SESSION.chain` has a JSON line for each span of whole lines, of up to about 64 KiB.
//!
//! | Member | Content |
//! |---|---|
//! | `previous` | The hash of the chain's line before, or empty |
//! | `bytes`, `digest` | The span's size and hash |
//! | `marks` | A 32-bit checksum of each line, which serves only to name the line that differs |
//! | `end`, `round` | The log's size after the span, and the round of sealing, for a start after a crash |
//!
//! `seals/SEAL.jsonl` has a line for each checkpoint. Its event has no `body`, and adds the public `key`.
//!
//! | Member | Content |
//! |---|---|
//! | `seal`, `number`, `time` | The seal's name, the checkpoint's number, and that machine's clock |
//! | `digest` | The hash of two texts joined: the hash of the line before, if any, and `body` as written |
//! | `signature` | Of `tapline-seal-1`, `seal`, `number`, `time` and `digest`, each followed by a line feed |
//! | `body.heads` | For each log that grew, the `hash` of its chain's last line, and how many `links` are new, or `null` if they were sealed late |
//! | `body.others` | The number and digest of the latest checkpoint of each other seal that has moved |
//! | `body.closed` | All is sealed, after a stop or 30 s of quiet, and no line is written before the next checkpoint |
//! | `body.start` | It is its writer's first |
//! | `body.removed`, `torn`, `lost` | Logs that retention deletes, bytes cut from torn logs, and lines that the disk never took |
//! | `body.opening` | The hash of the opening that retention is about to put in place |
//!
//! Retention drops checkpoints as old as the logs that it deletes, once they are a quarter of the file.
//! The file then begins with an opening in their place, whose members are those of `Opening`.
//! They stay while that would be longer than a line may be.

mod book;
mod chain;
mod checkpoint;
mod document;
mod key;
mod layout;
mod opening;
mod round;
mod unsealed;
mod unwritten;

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;

pub(crate) use chain::{Link, head, mark};
pub use checkpoint::Checkpoint;
pub(crate) use checkpoint::{Body, Head, digest};
pub use key::PublicKey;
pub(crate) use layout::{GUESTS, LogName, seal_of};
pub(crate) use opening::{Opening, expired_bytes};

use crate::home::file_length;
use crate::log::Log;
use crate::{Error, Home, LogFile, lock, sync_logs};
use book::Book;
use tapline_common::files::{self, At, if_present};
use unsealed::Unsealed;
use unwritten::Unwritten;

/// Keeps a checkpoint far below the longest line.
const LOGS_PER_CHECKPOINT: usize = 256;

/// The writer of one seal. Whoever opens it holds the lock on its logs.
#[derive(Debug)]
pub(crate) struct Seal {
    home: Home,
    pub(crate) name: String,
    /// Held through a round.
    turn: Mutex<()>,
    /// Held through a sync only by retention, while nothing is appended.
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    book: Book,
    unsealed: Unsealed,
    /// Whether lines may be appended without a further checkpoint.
    is_awake: bool,
    /// Whether there may be lines that are neither signed nor in `unsealed`.
    has_strays: bool,
    torn: BTreeMap<LogName, u64>,
    lost: u64,
    /// The lines that wait in memory for the disk. They are lost if the process ends.
    waiting: u64,
    unwritten: Unwritten,
    synced: Option<Checkpoint>,
    /// The numbers of the other seals' checkpoints, as last told.
    told: BTreeMap<String, u64>,
}

impl Seal {
    pub(crate) fn open(home: &Home, name: &str) -> Result<Self, Error> {
        let (book, last) = Book::open(home, name)?;
        // A crash came between the record of these deletions and the end of them.
        delete(home, name, &last.removed)?;
        let (unwritten, lost) = Unwritten::open(home, name);
        let state = State {
            book,
            unsealed: Unsealed::default(),
            is_awake: false,
            has_strays: !last.closed,
            torn: BTreeMap::new(),
            lost,
            waiting: 0,
            unwritten,
            synced: None,
            told: BTreeMap::new(),
        };
        let (home, name) = (home.clone(), name.to_owned());
        Ok(Self { home, name, turn: Mutex::default(), state: state.into() })
    }

    /// As [`Log::open`], with a record of what that cuts.
    pub(crate) fn open_log(&self, name: &LogName, whole_length: Option<u64>) -> Result<Log, Error> {
        lock(&self.state).open_log(&self.home, name, whole_length)
    }

    /// Appends a line, with its line end. Returns whether it is the first since a round.
    pub(crate) fn append(&self, name: &LogName, log: &mut Log, line: &[u8]) -> Result<bool, Error> {
        let mut state = lock(&self.state);
        state.wake()?;
        let is_first = state.unsealed.logs.is_empty();
        log.append(line).or_else(|cause| Err(cause).at(&name.path(&self.home)))?;
        state.unsealed.add(name, line, log.length);
        if state.unsealed.is_full() {
            (state.unsealed, state.has_strays) = (Unsealed::default(), true);
        }
        Ok(is_first)
    }

    /// Notes how many more lines are lost, and how many wait for the disk now.
    pub(crate) fn note_refused(&self, lost: u64, waiting: usize) {
        let mut state = lock(&self.state);
        (state.lost, state.waiting) = (state.lost.saturating_add(lost), waiting as u64);
        state.record_unwritten();
    }

    /// Seals all that has been appended.
    pub(crate) fn round(&self) -> Result<(), Error> {
        let _turn = lock(&self.turn);
        self.run_round(false)
    }

    /// Seals all, and signs that nothing follows, unless more is appended meanwhile.
    pub(crate) fn rest(&self) -> Result<(), Error> {
        let _turn = lock(&self.turn);
        self.run_round(true)
    }

    /// Signs that retention deletes these logs, and deletes them. Nothing may be appended meanwhile.
    pub(crate) fn remove(&self, logs: &[LogFile]) -> Result<(), Error> {
        let _turn = lock(&self.turn);
        self.run_round(false)?;
        for logs in logs.chunks(LOGS_PER_CHECKPOINT) {
            let sized = |log: &LogFile| Ok((log.into(), file_length(&log.path)?.unwrap_or(0)));
            let removed: BTreeMap<_, _> = logs.iter().map(sized).collect::<Result<_, Error>>()?;
            let mut state = lock(&self.state);
            // A start finishes the last checkpoint's deletions, so another must precede any line.
            state.is_awake = false;
            state.book.write(Body { removed: removed.clone(), ..Body::default() })?;
            drop(state);
            self.sync()?;
            delete(&self.home, &self.name, &removed)?;
        }
        Ok(())
    }

    /// Signs an opening, and puts it in place of the file's first `bytes`.
    pub(crate) fn shorten(&self, opening: &Opening, bytes: u64) -> Result<(), Error> {
        let _turn = lock(&self.turn);
        lock(&self.state).book.shorten(opening, bytes)
    }

    /// Returns once the checkpoints are on disk.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        let state = lock(&self.state);
        let latest = state.book.latest.clone().filter(|it| Some(it) != state.synced.as_ref());
        drop(state);
        if latest.is_some() {
            sync_logs(&[self.home.book_path(&self.name)].into())?;
            lock(&self.state).synced = latest;
        }
        Ok(())
    }

    pub(crate) fn checkpoint(&self) -> Option<Checkpoint> {
        lock(&self.state).synced.clone()
    }

    /// Whether no round is under way, and one would find nothing to seal.
    pub(crate) fn is_complete(&self) -> bool {
        let state = lock(&self.state);
        state.is_complete() && self.turn.try_lock().is_ok()
    }

    pub(crate) fn is_resting(&self) -> bool {
        let state = lock(&self.state);
        state.is_complete() && !state.is_open()
    }
}

impl State {
    fn open_log(&mut self, home: &Home, name: &LogName, length: Option<u64>) -> Result<Log, Error> {
        let path = name.path(home);
        let log = Log::open(&path, length).at(&path)?;
        if log.torn > 0 && self.torn.len() < LOGS_PER_CHECKPOINT {
            *self.torn.entry(name.clone()).or_default() += log.torn;
        }
        Ok(log)
    }

    fn record_unwritten(&mut self) {
        self.unwritten.record(self.lost.saturating_add(self.waiting));
    }

    fn wake(&mut self) -> Result<(), Error> {
        if !self.is_awake {
            self.book.write(Body::default())?;
            self.is_awake = true;
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.unsealed.logs.is_empty() && !self.has_strays && self.torn.is_empty() && self.lost == 0
    }

    /// A seal that was never written has nothing to close.
    fn is_open(&self) -> bool {
        !self.book.is_closed && !self.book.is_empty()
    }
}

/// Deletes logs that still have the size that was recorded, and their chains.
fn delete(home: &Home, seal: &str, logs: &BTreeMap<LogName, u64>) -> Result<(), Error> {
    let mut folders = std::collections::BTreeSet::new();
    for (name, bytes) in logs.iter().filter(|(name, _)| seal_of(name.channel()) == seal) {
        if file_length(&name.path(home))?.is_none_or(|length| length == *bytes) {
            for path in [name.path(home), name.chain_path(home)] {
                let deleted = if_present(fs::remove_file(&path)).at(&path)?;
                folders.extend(deleted.and(path.parent().map(ToOwned::to_owned)));
            }
        }
    }
    folders.iter().try_for_each(|folder| files::sync_folder(folder))
}
