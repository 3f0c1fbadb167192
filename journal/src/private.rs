//! Files and folders that only their owner can read.

use std::fs::{DirBuilder, OpenOptions};
use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::{At, Error};

pub(crate) fn create_folder(path: &Path) -> Result<(), Error> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).at(path)
}

#[allow(dead_code)]
pub(crate) fn appending() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true);
    options
}

/// A synced file in `folder`, to be renamed into place so that no reader sees it half written.
pub(crate) fn staged(folder: &Path, content: &str) -> Result<NamedTempFile, Error> {
    let mut file = NamedTempFile::new_in(folder).at(folder)?;
    file.write_all(content.as_bytes()).at(folder)?;
    file.as_file().sync_all().at(folder)?;
    Ok(file)
}
