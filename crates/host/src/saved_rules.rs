//! The last good rules, kept on disk so that they hold while `policy.toml` is broken or half saved,
//! in every process and across restarts.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tapline_common::files;
use tapline_journal::Home;

/// A file that changed less than this long ago may still be being written.
pub(crate) const SAVING: Duration = Duration::from_secs(1);
/// Above what a file may have, so that its reader sees that it has more.
const MOST_BYTES: u64 = 2 << 20;

/// Where the rules of this state folder are.
pub fn policy_path(home: &Home) -> PathBuf {
    home.path().join("policy.toml")
}

fn copy_path(home: &Home) -> PathBuf {
    home.path().join("state/policy.last-good.toml")
}

/// What `policy.toml` and its last good copy hold at one moment.
#[derive(Debug, PartialEq)]
pub(crate) struct Texts {
    /// `Ok(None)` if there is no such file.
    pub(crate) file: Result<Option<Vec<u8>>, String>,
    pub(crate) copy: Option<Vec<u8>>,
    pub(crate) hub: Option<Vec<u8>>,
    /// Editors empty the file or move it away before they write it, and a part of it can be valid.
    pub(crate) is_being_saved: bool,
}

/// The rules that count.
#[derive(Debug)]
pub(crate) struct Standing<Rules> {
    pub(crate) rules: Option<Rules>,
    /// The rules from before a save that may not be over. Their denies still count.
    #[cfg_attr(not(feature = "policy"), expect(dead_code))]
    pub(crate) earlier: Option<Rules>,
    /// Why `rules` are not those of the file.
    pub(crate) fault: Option<String>,
}

impl Texts {
    pub(crate) fn read(home: &Home) -> Self {
        let path = policy_path(home);
        let file = read(&path).map_err(|error| error.to_string());
        let copy = read(&copy_path(home)).ok().flatten();
        let has_changed = file.as_ref().ok() != Some(&copy);
        // Read after the content, the time is never older than it. A file's removal dates its folder.
        let is_being_saved = has_changed
            && (fs::metadata(&path).or_else(|_| fs::metadata(home.path())))
                .and_then(|metadata| metadata.modified())
                .is_ok_and(is_just_now);
        Self { file, copy, hub: read(&home.hub_rules_path()).ok().flatten(), is_being_saved }
    }

    /// Reads the rules, and brings the copy up to date.
    pub(crate) fn resolve<Rules>(
        &self,
        home: &Home,
        parse: impl Fn(&[u8]) -> Result<Rules, String>,
    ) -> Standing<Rules> {
        let last_good = || self.copy.as_deref().and_then(|bytes| parse(bytes).ok());
        let is_blank = |bytes: &[u8]| bytes.trim_ascii().is_empty();
        let had_rules = self.copy.as_deref().is_some_and(|bytes| !is_blank(bytes));
        let outcome = match &self.file {
            // As a full disk leaves it, or a slow command whose output goes there.
            Ok(Some(bytes)) if is_blank(bytes) && had_rules => {
                Err("it is empty; delete it to have no rules".to_owned())
            }
            Ok(bytes) => bytes.as_deref().map(&parse).transpose(),
            Err(cause) => Err(cause.clone()),
        };
        let mut standing = match outcome {
            Err(fault) => Standing { rules: last_good(), earlier: None, fault: Some(fault) },
            Ok(rules) if self.is_being_saved => {
                Standing { rules, earlier: last_good(), fault: None }
            }
            Ok(rules) => {
                if let Err(error) = self.keep(home) {
                    tracing::warn!("could not keep a copy of policy.toml: {error}");
                }
                Standing { rules, earlier: None, fault: None }
            }
        };
        // Parsing adds the hub's rules, which hold without any of this machine's own.
        if standing.rules.is_none() && self.hub.is_some() {
            standing.rules = parse(b"").ok();
        }
        standing
    }

    fn keep(&self, home: &Home) -> io::Result<()> {
        match &self.file {
            Ok(Some(bytes)) if self.copy.as_ref() != Some(bytes) => {
                files::replace_unsynced(&copy_path(home), bytes).map_err(io::Error::other)
            }
            Ok(None) if self.copy.is_some() => fs::remove_file(copy_path(home)),
            _ => Ok(()),
        }
    }
}

/// `None` if there is no such file.
pub(crate) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        // Opening anything else could wait for ever.
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a file")),
        _ => files::read_start(path, MOST_BYTES).map(Some),
    }
}

fn is_just_now(time: SystemTime) -> bool {
    time.elapsed().unwrap_or_else(|ahead| ahead.duration()) < SAVING
}
