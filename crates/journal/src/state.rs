//! What the state folder keeps beside the logs: its format, the epoch, locks and the plugin socket.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tapline_common::files::{self, At, read_value};

use crate::{Error, Home, names};

const FORMAT: u64 = 1;

impl Home {
    /// An epoch above every earlier one, on disk before it is returned.
    ///
    /// It is never below the Unix time in seconds, so positions still rise if the folder is lost.
    pub fn next_epoch(&self) -> Result<u64, Error> {
        let folder = self.state_folder()?;
        let _lock = files::lock(&folder.join("epoch.lock"))?;

        let path = folder.join("epoch");
        let unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let epoch = read_number(&path)?.map_or(0, |last| last.saturating_add(1)).max(unix_time);
        files::replace(&path, format!("{epoch}\n"))?;
        Ok(epoch)
    }

    /// Where an agent's plugins find their daemon. Its folder is made, and closed to other users.
    pub fn plugin_socket(&self, agent: &str) -> Result<PathBuf, Error> {
        let folder = self.path().join("run");
        files::create_folder(&folder)?;
        std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .at(&folder)?;
        Ok(self.plugin_socket_path(agent))
    }

    /// The path that [`plugin_socket`](Self::plugin_socket) gives, with nothing made.
    pub fn plugin_socket_path(&self, agent: &str) -> PathBuf {
        self.path().join("run").join(names::encode(agent) + ".sock")
    }

    /// Held until the file is dropped or the process dies.
    pub(crate) fn lock_channel(&self, channel: &str) -> Result<File, Error> {
        let path = self.state_folder()?.join(format!("{channel}.lock"));
        let locked = || Error::Locked { channel: channel.to_owned(), home: self.path().to_owned() };
        try_lock(&path)?.ok_or_else(locked)
    }

    pub(crate) fn state_folder(&self) -> Result<PathBuf, Error> {
        let folder = self.path().join("state");
        files::create_folder(&folder)?;
        let path = folder.join("format");
        match read_number(&path)? {
            Some(FORMAT) => {}
            Some(found) => return Err(Error::Format { home: self.path().to_owned(), found }),
            None => files::replace(&path, format!("{FORMAT}\n"))?,
        }
        Ok(folder)
    }
}

/// `None` while another process holds it.
pub(crate) fn try_lock(path: &Path) -> Result<Option<File>, Error> {
    let lock = files::appending().open(path).at(path)?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause).at(path),
    }
}

fn read_number(path: &Path) -> Result<Option<u64>, Error> {
    let number = read_value(path)?.map(|text| text.parse());
    number.transpose().map_err(|_| Error::Damaged { path: path.to_owned(), expected: "a number" })
}
