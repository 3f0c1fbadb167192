//! The one writer of a channel's logs.
//!
//! While the disk refuses, lines wait in memory, in order, and go in when it takes them again.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tapline_common::files::{self, At};

use crate::index::Index;
use crate::log::Log;
use crate::seal::{LogName, Seal, seal_of};
use crate::sealer::Sealer;
use crate::{Checkpoint, Error, Home, LogFile, names, retention};

/// Well under the 256 descriptors that macOS gives a process, with several channels open.
const OPEN_LOGS: usize = 48;
/// Past this, all are forgotten, which costs each a read when it is next opened.
const CLOSED_LOGS: usize = 1024;
const BACKLOG_BYTES: usize = 16 * 1024 * 1024;
const READ_BYTES: u64 = 256 * 1024;

/// Appends to the logs of one channel, and seals them. No other process can while it is open.
/// Dropping it waits until all is sealed.
#[derive(Debug)]
pub struct Journal {
    pub(crate) home: Home,
    pub(crate) channel: String,
    open: BTreeMap<String, OpenLog>,
    /// The lengths of the logs that were closed to make room.
    closed: BTreeMap<String, u64>,
    backlog: VecDeque<(String, String)>,
    backlog_bytes: usize,
    lost: u64,
    seal: Arc<Seal>,
    pub(crate) index: Arc<Index>,
    // Dropped before the lock.
    sealer: Sealer,
    _lock: File,
}

#[derive(Debug)]
struct OpenLog {
    log: Log,
    name: LogName,
    /// The generation of the index that knows it is being written.
    noted: u64,
}

impl Journal {
    /// Takes `channel` for this process.
    pub fn open(home: &Home, channel: &str) -> Result<Self, Error> {
        let channel = names::encode(channel);
        let lock = home.lock_channel(&channel)?;
        files::create_folder(&home.state_folder()?.join(&channel))?;
        files::create_folder(&home.log_folder(&channel))?;
        let (seal, index) = (Seal::open(home, &channel)?.into(), Index::new(home, &channel).into());
        let sealer = Sealer::start(&seal, &index).at(home.path())?;
        let (open, closed, backlog) = Default::default();
        Ok(Self {
            home: home.clone(),
            channel,
            open,
            closed,
            backlog,
            backlog_bytes: 0,
            lost: 0,
            seal,
            index,
            sealer,
            _lock: lock,
        })
    }

    /// Appends a line, given without its line end. On an error it waits for [`flush`](Self::flush),
    /// unless 16 MiB are waiting already.
    pub fn append(&mut self, session: &str, line: &str) -> Result<(), Error> {
        let line = [line, "\n"].concat();
        let written = self.flush().and_then(|()| self.write(session, &line));
        if written.is_err() && self.backlog_bytes + line.len() <= BACKLOG_BYTES {
            self.backlog_bytes += line.len();
            self.backlog.push_back((session.to_owned(), line));
            self.seal.note_refused(0, self.backlog.len());
        } else if written.is_err() {
            self.lost += 1;
            self.seal.note_refused(1, self.backlog.len());
        }
        written
    }

    /// Appends a line, and returns the log, which is on disk once [`sync_logs`](crate::sync_logs) has had it.
    pub fn append_to_sync(&mut self, session: &str, line: &str) -> Result<PathBuf, Error> {
        // A file that was deleted while open would take the line and lose it.
        self.open.remove(session);
        self.append(session, line).map(|()| self.home.log_path(&self.channel, session))
    }

    /// Writes the lines that are waiting.
    pub fn flush(&mut self) -> Result<(), Error> {
        while let Some((session, line)) = self.backlog.pop_front() {
            if let Err(error) = self.write(&session, &line) {
                self.backlog.push_front((session, line));
                return Err(error);
            }
            self.backlog_bytes -= line.len();
            self.seal.note_refused(0, self.backlog.len());
        }
        Ok(())
    }

    /// Seals every line now, and signs that no more follow until the next is appended.
    pub fn seal(&self) -> Result<(), Error> {
        self.seal.rest()
    }

    /// Whether a checkpoint covers every line that has been appended.
    pub fn is_sealed(&self) -> bool {
        self.seal.is_complete()
    }

    /// The latest checkpoint that is on disk, if this journal has made one.
    pub fn checkpoint(&self) -> Option<Checkpoint> {
        self.seal.checkpoint()
    }

    /// How many lines had no room to wait in.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// A part of a session's log from `offset` on. It is empty at the end.
    pub fn read(&self, session: &str, offset: u64) -> Result<Vec<u8>, Error> {
        let (path, mut part) = (self.home.log_path(&self.channel, session), Vec::new());
        let mut file = File::open(&path).at(&path)?;
        let length = file.metadata().at(&path)?.len();
        file.seek(SeekFrom::Start(offset)).at(&path)?;
        file.take(length.saturating_sub(offset).min(READ_BYTES))
            .read_to_end(&mut part)
            .at(&path)?;
        Ok(part)
    }

    /// Stores a session's project directory outside its log, for [`Home::stored_directory`].
    pub fn locate(&self, session: &str, directory: &str) -> Result<(), Error> {
        let path = self.home.directory_path(&self.channel, &names::encode(session));
        // Not synced: it is written for every session, and losing it costs only a lookup.
        files::replace_unsynced(&path, directory)
    }

    /// Opens a log for reading, after cutting a last line that a crash has torn.
    pub fn recover(&self, log: &LogFile) -> Result<File, Error> {
        self.seal.open_log(&log.into(), None)?;
        File::open(&log.path).at(&log.path)
    }

    /// Deletes the logs of sessions that have been quiet for longer than `age`, and counts them.
    /// One with an open run or request stays.
    pub fn prune(&mut self, age: Duration) -> Result<usize, Error> {
        self.open.clear();
        let pruned = retention::prune(&self.home, &self.channel, &self.seal, &self.index, age);
        self.sealer.wake();
        pruned
    }

    fn write(&mut self, session: &str, line: &str) -> Result<(), Error> {
        if let Some(log) = self.open.get_mut(session) {
            if log.append(line, &self.seal, &self.index, &self.sealer).is_ok() {
                return Ok(());
            }
            self.open.remove(session);
        }
        if self.open.len() == OPEN_LOGS {
            if self.closed.len() == CLOSED_LOGS {
                self.closed.clear();
            }
            self.closed.extend(self.open.pop_last().map(|(name, open)| (name, open.log.length)));
        }
        let name = LogName::new(&self.channel, &names::encode(session));
        // Before the file is made, since that changes the folder which the index vouches for.
        let noted = self.index.note(name.stem());
        let log = self.seal.open_log(&name, self.closed.remove(session)).or_else(|_| {
            // Its folder may have been deleted.
            files::create_folder(&self.home.log_folder(&self.channel))?;
            self.seal.open_log(&name, None)
        })?;
        let mut log = OpenLog { log, name, noted };
        log.append(line, &self.seal, &self.index, &self.sealer)?;
        self.open.insert(session.to_owned(), log);
        Ok(())
    }
}

impl Home {
    /// Seals the channels that an earlier release or a crash left unsealed, and that nothing writes
    /// now. Those that the caller `will_open` are sealed by that.
    pub fn seal_idle_channels(&self, will_open: impl Fn(&str) -> bool) -> Result<(), Error> {
        for channel in self.channels()?.iter().filter(|channel| !will_open(channel)) {
            let seal = seal_of(channel);
            if self.last_checkpoint(seal).is_some_and(|(_, body)| body.closed) {
                continue;
            }
            match self.lock_channel(seal) {
                Ok(_turn) => Seal::open(self, seal)?.rest()?,
                Err(Error::Locked { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl OpenLog {
    fn append(
        &mut self,
        line: &str,
        seal: &Seal,
        index: &Index,
        sealer: &Sealer,
    ) -> Result<(), Error> {
        self.renew_note(index);
        if seal.append(&self.name, &mut self.log, line.as_bytes())? {
            sealer.wake();
        }
        // A refresh that began meanwhile may have missed the line.
        self.renew_note(index);
        Ok(())
    }

    fn renew_note(&mut self, index: &Index) {
        if self.noted != index.generation() {
            self.noted = index.note(self.name.stem());
        }
    }
}
