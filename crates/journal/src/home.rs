//! Where the logs are in the state folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tapline_common::StateFolder;
use tapline_common::files::{self, At, entries, if_present};

use crate::{Error, names};

/// The state folder, with its journal and devices. Nothing is created until something is written.
#[derive(Debug, Clone)]
pub struct Home(StateFolder);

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
    /// When it was last written, if that can be told.
    pub fn written(&self) -> Option<SystemTime> {
        self.path.metadata().and_then(|file| file.modified()).ok()
    }

    /// The file's name, without its extension.
    pub(crate) fn stem(&self) -> &str {
        let name = self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        name.strip_suffix(".jsonl").unwrap_or(name)
    }
}

impl Home {
    /// The state folder at `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self(StateFolder::new(root))
    }

    /// `AEP_HOME`, or else `~/.aep`.
    pub fn from_env() -> Result<Self, Error> {
        StateFolder::from_env().map(Self)
    }

    /// Whether anything has ever journalled here.
    pub fn has_journal(&self) -> bool {
        self.path().join("logs").is_dir()
    }

    /// The private folder for ACME's keys and certificates, made now if there is none.
    pub fn acme_folder(&self) -> Result<PathBuf, Error> {
        let folder = self.path().join("acme");
        files::create_folder(&folder).map(|()| folder)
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

    /// All that is stored beside this log: its directory, and what its feed keeps after a NUL.
    pub fn stored_directory(&self, log: &LogFile) -> Result<Option<String>, Error> {
        let path = self.directory_path(&log.channel, log.stem());
        Ok(if_present(fs::read_to_string(&path)).at(&path)?.filter(|it| !it.is_empty()))
    }

    /// Where the tally of the files that a session has changed is kept.
    pub fn changes_path(&self, session: &str) -> PathBuf {
        self.path().join("changes").join(names::encode(session) + ".json")
    }

    pub(crate) fn directory_path(&self, channel: &str, stem: &str) -> PathBuf {
        self.path().join("state").join(channel).join(stem)
    }

    /// The names of the logs' folders, in order.
    pub(crate) fn channels(&self) -> Result<Vec<String>, Error> {
        folders_in(&self.path().join("logs"))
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
        self.path().join("logs").join(channel)
    }

    pub(crate) fn log_path(&self, channel: &str, session: &str) -> PathBuf {
        self.stem_path(channel, &names::encode(session))
    }

    pub(crate) fn stem_path(&self, channel: &str, stem: &str) -> PathBuf {
        self.log_folder(channel).join([stem, ".jsonl"].concat())
    }
}

impl std::ops::Deref for Home {
    type Target = StateFolder;

    fn deref(&self) -> &StateFolder {
        &self.0
    }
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
