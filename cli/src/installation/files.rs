//! Reading and writing whole files, and leaving their folders as they were found.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use tapline_common::files::{if_present, rewrite};

/// For each folder that a new file went into, whether it was there before.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Folders(BTreeMap<PathBuf, bool>);

impl Folders {
    pub(crate) fn note_before_writing(&mut self, file: &Path) {
        for folder in file.ancestors().skip(1) {
            if *self.0.entry(folder.to_owned()).or_insert(folder.exists()) {
                break;
            }
        }
    }

    pub(crate) fn is_new(&self, folder: &Path) -> bool {
        self.0.get(folder) == Some(&false)
    }

    /// Removes the new ones that are empty, and brings back any that an uninstall took along.
    pub(crate) fn restore(&self) {
        for (folder, was_there) in self.0.iter().rev() {
            if *was_there { fs::create_dir_all(folder) } else { fs::remove_dir(folder) }.ok();
        }
    }
}

/// `None` is no file.
pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    if_present(fs::read_to_string(path)).map_err(|error| fault_in(path, error))
}

/// Whole or not at all, keeping the file's permissions and any link to it. `None` removes it.
pub(crate) fn write(path: &Path, text: Option<&str>) -> Result<()> {
    match text {
        _ if read(path)?.as_deref() == text => Ok(()),
        Some(text) => rewrite(&path.canonicalize().unwrap_or(path.to_owned()), text, 0o600),
        None => fs::remove_file(path),
    }
    .map_err(|error| fault_in(path, error))
}

pub(crate) fn fault_in(path: &Path, fault: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{}: {fault}", path.display())
}
