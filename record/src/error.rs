//! Why the record cannot be read or exported.

use std::io;
use std::path::{Path, PathBuf};

/// Why the record cannot be read or exported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The state folder cannot be listed.
    #[error(transparent)]
    Journal(#[from] tapline_journal::Error),
    /// This file cannot be read or written.
    #[error("{path}: {cause}", path = .0.display(), cause = .1)]
    File(PathBuf, io::Error),
    /// A long audit is put in order in temporary files.
    #[error("cannot sort the rows in a temporary file ({0}); free the disk, or set TMPDIR")]
    Sorting(io::Error),
    /// The caller's writer failed.
    #[error(transparent)]
    Output(io::Error),
}

pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::File(path.to_owned(), cause))
    }
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
