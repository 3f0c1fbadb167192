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

impl LogFile {
    /// The file's name, without its extension.
    pub(crate) fn stem(&self) -> &str {
        let name = self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        name.strip_suffix(".jsonl").unwrap_or(name)
    }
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
        for channel in self.channels()? {
            logs.extend(self.channel_logs(&channel)?);
        }
        logs.sort();
        Ok(logs)
    }

    /// The logs of one session, one for each channel that has seen it.
    pub fn session_logs(&self, session: &str) -> Result<Vec<LogFile>, Error> {
        let (channels, stem) = (self.channels()?, names::encode(session));
        let logs = channels.iter().map(|channel| self.log_file(channel, &stem));
        Ok(logs.filter(|log| log.path.exists()).collect())
    }

    /// The directory of this log's session, unless it ran on another machine.
    pub fn directory_of(&self, log: &LogFile) -> Result<Option<String>, Error> {
        let stored = self.stored_directory(log)?.unwrap_or_default();
        // A feed keeps more of its own after a NUL.
        Ok(stored.split('\0').next().filter(|it| !it.is_empty()).map(str::to_owned))
    }

    pub(crate) fn stored_directory(&self, log: &LogFile) -> Result<Option<String>, Error> {
        let path = self.directory_path(log);
        Ok(if_present(fs::read_to_string(&path)).at(&path)?.filter(|it| !it.is_empty()))
    }

    pub(crate) fn directory_path(&self, log: &LogFile) -> PathBuf {
        self.root.join("state").join(&log.channel).join(log.stem())
    }

    /// The names of the logs' folders, in order.
    pub(crate) fn channels(&self) -> Result<Vec<String>, Error> {
        folders_in(&self.root.join("logs"))
    }

    pub(crate) fn channel_logs(&self, channel: &str) -> Result<Vec<LogFile>, Error> {
        let mut logs = Vec::new();
        self.each_stem(channel, |stem| logs.push(self.log_file(channel, stem)))?;
        Ok(logs)
    }

    /// Gives the name of each of a channel's logs, without its extension.
    pub(crate) fn each_stem(&self, channel: &str, mut each: impl FnMut(&str)) -> Result<(), Error> {
        let folder = self.log_folder(channel);
        for entry in if_present(fs::read_dir(&folder)).at(&folder)?.into_iter().flatten() {
            let name = entry.at(&folder)?.file_name();
            name.to_str().and_then(|name| name.strip_suffix(".jsonl")).map(&mut each);
        }
        Ok(())
    }

    pub(crate) fn log_file(&self, channel: &str, stem: &str) -> LogFile {
        let path = self.stem_path(channel, stem);
        LogFile { session: names::decode(stem), channel: channel.to_owned(), path }
    }

    pub(crate) fn log_folder(&self, channel: &str) -> PathBuf {
        self.root.join("logs").join(channel)
    }

    pub(crate) fn log_path(&self, channel: &str, session: &str) -> PathBuf {
        self.stem_path(channel, &names::encode(session))
    }

    pub(crate) fn stem_path(&self, channel: &str, stem: &str) -> PathBuf {
        self.log_folder(channel).join([stem, ".jsonl"].concat())
    }
}

pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let listing = if_present(fs::read_dir(folder)).at(folder)?;
    listing.into_iter().flatten().map(|entry| Ok(entry.at(folder)?.path())).collect()
}

pub(crate) fn folders_in(folder: &Path) -> Result<Vec<String>, Error> {
    let folders = entries(folder)?.into_iter().filter(|path| path.is_dir());
    let mut names: Vec<_> =
        folders.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect();
    names.sort();
    Ok(names)
}

/// The size of a file. It is `None` if nothing is there, or a folder.
pub(crate) fn file_length(path: &Path) -> Result<Option<u64>, Error> {
    let metadata = if_present(fs::metadata(path)).at(path)?;
    Ok(metadata.filter(fs::Metadata::is_file).map(|metadata| metadata.len()))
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
