//! Where the state folder is, and what any process may read from it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{At, Error};
use crate::{names, private};

/// The state folder. Nothing is created until something is written.
#[derive(Debug, Clone)]
pub struct Home {
    root: PathBuf,
}

/// One session's log on one channel.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct LogFile {
    /// The session's id, shortened if it is too long to name a file.
    pub session: String,
    /// The channel that wrote it, such as `opencode-sse-primary`.
    pub channel: String,
    /// The JSONL file.
    pub path: PathBuf,
}

impl Home {
    /// The state folder at `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// `AEP_HOME`, or else `~/.aep`.
    pub fn from_env() -> Result<Self, Error> {
        let named = std::env::var_os("AEP_HOME").filter(|path| !path.is_empty());
        named
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".aep")))
            .map(Self::new)
            .ok_or(Error::NoHome)
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Where the user's settings are, if there are any.
    pub fn config_path(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    /// Whether anything has ever journalled here.
    pub fn has_journal(&self) -> bool {
        self.root.join("logs").is_dir()
    }

    /// The relay's token, if one has been made.
    pub fn token(&self) -> Result<Option<String>, Error> {
        let path = self.root.join("token");
        let Some(token) = read_value(&path)? else { return Ok(None) };
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Damaged {
                path,
                expected: "a token of printable ASCII on one line",
            });
        }
        Ok(Some(token))
    }

    /// The relay's token, made now if there is none. Processes that race agree on one.
    pub fn ensure_token(&self) -> Result<String, Error> {
        if let Some(token) = self.token()? {
            return Ok(token);
        }
        let path = self.root.join("token");
        let token = names::secret().at(&path)?;
        private::create_folder(&self.root)?;
        match private::staged(&self.root, &format!("{token}\n"))?.persist_noclobber(&path) {
            Ok(_) => Ok(token),
            Err(lost) => self.token()?.ok_or(lost.error).at(&path),
        }
    }

    /// The private folder for ACME's keys and certificates, made now if there is none.
    pub fn acme_folder(&self) -> Result<PathBuf, Error> {
        let folder = self.root.join("acme");
        private::create_folder(&folder).map(|()| folder)
    }

    /// Every session log, by session and then by channel.
    pub fn logs(&self) -> Result<Vec<LogFile>, Error> {
        let mut logs = Vec::new();
        for folder in entries(&self.root.join("logs"))? {
            if let Some(channel) = folder.file_name().filter(|_| folder.is_dir()) {
                logs.extend(self.channel_logs(&channel.to_string_lossy())?);
            }
        }
        logs.sort();
        Ok(logs)
    }

    /// The logs of one session, one for each channel that has seen it.
    pub fn session_logs(&self, session: &str) -> Result<Vec<LogFile>, Error> {
        let mut logs = self.logs()?;
        logs.retain(|log| log.path == self.log_path(&log.channel, session));
        Ok(logs)
    }

    pub(crate) fn channel_logs(&self, channel: &str) -> Result<Vec<LogFile>, Error> {
        let logs = entries(&self.log_folder(channel))?.into_iter().filter_map(|path| {
            let session = names::decode(path.file_name()?.to_str()?.strip_suffix(".jsonl")?);
            Some(LogFile { session, channel: channel.to_owned(), path })
        });
        Ok(logs.collect())
    }

    pub(crate) fn log_folder(&self, channel: &str) -> PathBuf {
        self.root.join("logs").join(channel)
    }

    pub(crate) fn log_path(&self, channel: &str, session: &str) -> PathBuf {
        self.log_folder(channel).join(names::encode(session) + ".jsonl")
    }
}

pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let listing = if_present(fs::read_dir(folder)).at(folder)?;
    listing.into_iter().flatten().map(|entry| Ok(entry.at(folder)?.path())).collect()
}

/// The one value in a small file, without what an editor adds around it.
pub(crate) fn read_value(path: &Path) -> Result<Option<String>, Error> {
    let Some(bytes) = if_present(fs::read(path)).at(path)? else { return Ok(None) };
    Ok(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned()))
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
