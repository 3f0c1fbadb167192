//! The server of OpenCode 1.x or Kilo that tapline has started for tasks, as the state folder knows it.
//!
//! `state/servers/AGENT.json` says where it is. Its output, `AGENT.log`, is locked for as long as it
//! runs, so a record from before a reboot never leads to another program. A terminal that shows it
//! holds a shared lock on the record.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tapline_core::Profile;

/// Its record. It has no `Debug`, which would print the password.
#[derive(Serialize, Deserialize)]
pub struct TaskServer {
    /// On loopback.
    pub url: String,
    /// Made for this one process.
    pub password: String,
    /// The group that it leads.
    pub process_group: u32,
}

impl TaskServer {
    /// One of its files in the state folder `home`.
    pub fn file(home: &Path, profile: &Profile, extension: &str) -> PathBuf {
        home.join("state/servers").join(profile.name).with_extension(extension)
    }

    /// `None` unless it runs.
    pub fn running(home: &Path, profile: &Profile) -> Option<Self> {
        File::open(Self::file(home, profile, "log")).ok()?.try_lock_shared().err()?;
        serde_json::from_slice(&fs::read(Self::file(home, profile, "json")).ok()?).ok()
    }
}
