//! The one writer of a channel's logs.
//!
//! While the disk refuses, lines wait in memory, in order, and go in when it takes them again.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::error::{At, Error};
use crate::home::if_present;
use crate::log::Log;
use crate::{Home, LogFile, names, private, sync_logs};

/// Well under the 256 descriptors that macOS gives a process, with several channels open.
const OPEN_LOGS: usize = 48;
/// Past this, all are forgotten, which costs each a read when it is next opened.
const CLOSED_LOGS: usize = 1024;
const BACKLOG_BYTES: usize = 16 * 1024 * 1024;
const READ_BYTES: u64 = 256 * 1024;

/// Appends to the logs of one channel. No other process can while it is open.
#[derive(Debug)]
pub struct Journal {
    home: Home,
    channel: String,
    directories: PathBuf,
    open: BTreeMap<String, Log>,
    /// The lengths of the logs that were closed to make room.
    closed: BTreeMap<String, u64>,
    backlog: VecDeque<(String, String)>,
    backlog_bytes: usize,
    lost: u64,
    _lock: File,
}

impl Journal {
    /// Takes `channel` for this process.
    pub fn open(home: &Home, channel: &str) -> Result<Self, Error> {
        Self::open_folder(home, names::encode(channel))
    }

    pub(crate) fn open_folder(home: &Home, channel: String) -> Result<Self, Error> {
        let lock = home.lock_channel(&channel)?;
        let directories = home.state_folder()?.join(&channel);
        private::create_folder(&directories)?;
        private::create_folder(&home.log_folder(&channel))?;
        let (open, closed, backlog) = Default::default();
        Ok(Self {
            home: home.clone(),
            channel,
            directories,
            open,
            closed,
            backlog,
            backlog_bytes: 0,
            lost: 0,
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
        } else if written.is_err() {
            self.lost += 1;
        }
        written
    }

    /// Appends a line, and returns once the whole log is on disk.
    pub fn append_synced(&mut self, session: &str, line: &str) -> Result<(), Error> {
        sync_logs(&[self.append_to_sync(session, line)?].into())
    }

    /// Appends a line, and returns the log, which is on disk once [`sync_logs`] has had it.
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
        }
        Ok(())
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

    /// Stores a session's project directory, outside its log.
    pub fn locate(&self, session: &str, directory: &str) -> Result<(), Error> {
        let path = self.directories.join(names::encode(session));
        // Not synced: it is written for every session, and losing it costs only a lookup.
        private::create_folder(&self.directories)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.directories).at(&path)?;
        std::io::Write::write_all(&mut file, directory.as_bytes()).at(&path)?;
        file.persist(&path).map(drop).map_err(|failed| failed.error).at(&path)
    }

    /// What [`locate`](Self::locate) stored for this log's session.
    pub fn directory(&self, log: &LogFile) -> Result<Option<String>, Error> {
        let path = self.directory_path(log);
        Ok(if_present(fs::read_to_string(&path))
            .at(&path)?
            .filter(|directory| !directory.is_empty()))
    }

    /// The channel's logs, each with the time of its last line.
    pub fn logs(&self) -> Result<Vec<(SystemTime, LogFile)>, Error> {
        let mut logs = Vec::new();
        for log in self.home.channel_logs(&self.channel)? {
            if let Some(metadata) =
                if_present(fs::metadata(&log.path)).at(&log.path)?.filter(fs::Metadata::is_file)
            {
                logs.push((metadata.modified().at(&log.path)?, log));
            }
        }
        Ok(logs)
    }

    /// Opens a log for reading, after cutting a last line that a crash has torn.
    pub fn recover(&self, log: &LogFile) -> Result<File, Error> {
        Log::open(&log.path, None).and_then(|_| File::open(&log.path)).at(&log.path)
    }

    /// Deletes the logs of sessions that have been quiet for longer than `age`, and counts them.
    /// One with an open run or request stays.
    pub fn prune(&mut self, age: Duration) -> Result<usize, Error> {
        let mut logs = Vec::new();
        for (modified, log) in self.logs()? {
            logs.extend(log.has_expired(modified, age)?.then_some(log));
        }
        self.open.clear();
        for path in logs.iter().flat_map(|log| [log.path.clone(), self.directory_path(log)]) {
            if_present(fs::remove_file(&path)).at(&path)?;
        }
        Ok(logs.len())
    }

    fn directory_path(&self, log: &LogFile) -> PathBuf {
        self.directories.join(log.path.file_stem().unwrap_or_default())
    }

    fn write(&mut self, session: &str, line: &str) -> Result<(), Error> {
        if let Some(log) = self.open.get_mut(session) {
            if log.append(line.as_bytes()).is_ok() {
                return Ok(());
            }
            self.open.remove(session);
        }
        if self.open.len() == OPEN_LOGS {
            if self.closed.len() == CLOSED_LOGS {
                self.closed.clear();
            }
            self.closed.extend(self.open.pop_last().map(|(name, log)| (name, log.length())));
        }
        let path = self.home.log_path(&self.channel, session);
        let mut log = match Log::open(&path, self.closed.remove(session)) {
            Ok(log) => log,
            // Its folder may have been deleted.
            Err(_) => {
                private::create_folder(&self.home.log_folder(&self.channel))?;
                Log::open(&path, None).at(&path)?
            }
        };
        log.append(line.as_bytes()).at(&path)?;
        self.open.insert(session.to_owned(), log);
        Ok(())
    }
}
