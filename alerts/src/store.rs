//! The files in the state folder's `alerts/`, which only their owner can read.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tapline_journal::Home;
use tempfile::NamedTempFile;

use crate::Error;

pub(crate) fn path(home: &Home, name: &str) -> PathBuf {
    home.path().join("alerts").join(name)
}

/// Whole or not at all.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let written = staged(path, bytes).and_then(|file| Ok(file.persist(path)?));
    written.map(drop).map_err(|error| Error::File(path.to_owned(), error))
}

/// The file's content, made now if there is none. Processes that race agree on one.
pub(crate) fn key(path: &Path, make: fn() -> io::Result<Vec<u8>>) -> Result<Vec<u8>, Error> {
    let read = || {
        if !path.exists()
            && let Err(lost) = staged(path, &make()?)?.persist_noclobber(path)
            && lost.error.kind() != ErrorKind::AlreadyExists
        {
            return Err(lost.error);
        }
        fs::read(path)
    };
    read().map_err(|error| Error::File(path.to_owned(), error))
}

pub(crate) fn damaged(path: PathBuf) -> Error {
    Error::File(path, io::Error::other("it is damaged; delete it, and a new one is made"))
}

fn staged(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let (folder, mut builder) = (path.parent().unwrap_or(path), DirBuilder::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}
