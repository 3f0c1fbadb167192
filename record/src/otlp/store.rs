//! The files in the state folder's `export/`, which only their owner can read.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use tapline_journal::Home;

use crate::error::{At, Error};

/// `None` while another process exports this journal. It is held until the file is dropped.
pub(super) fn lock(home: &Home) -> Result<Option<File>, Error> {
    let path = home.path().join("export/otlp.lock");
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file =
        folder_of(&path).and_then(|_| options.append(true).create(true).open(&path)).at(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause).at(&path),
    }
}

/// Whole or not at all.
pub(super) fn write(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder_of(path)?)?;
        file.write_all(&serde_json::to_vec(value)?)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    write().at(path)
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    let (folder, mut builder) = (path.parent().unwrap_or(path), DirBuilder::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map(|()| folder)
}
