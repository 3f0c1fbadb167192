//! Why the record cannot be read or exported.

use std::io;

/// Why the record cannot be read or exported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The state folder cannot be used.
    #[error(transparent)]
    Journal(#[from] tapline_journal::Error),

    /// A long audit is put in order in temporary files.
    #[error("cannot sort the rows in a temporary file ({0}); free the disk, or set TMPDIR")]
    Sorting(io::Error),
    /// The caller's writer failed.
    #[error(transparent)]
    Output(io::Error),
}
