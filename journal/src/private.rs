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

pub(crate) fn appending() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true);
    options
}

/// Waits for a lock, which is held until the file is dropped.
pub(crate) fn lock(path: &Path) -> Result<std::fs::File, Error> {
    appending().open(path).and_then(|file| file.lock().map(|()| file)).at(path)
}

/// A synced file in `folder`, to be renamed into place so that no reader sees it half written.
pub(crate) fn staged(folder: &Path, content: &str) -> Result<NamedTempFile, Error> {
    let mut file = NamedTempFile::new_in(folder).at(folder)?;
    file.write_all(content.as_bytes()).at(folder)?;
    file.as_file().sync_all().at(folder)?;
    Ok(file)
}

/// Puts `content` at `path` in one step, durably.
pub(crate) fn replace(path: &Path, content: &str) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    staged(folder, content)?.persist(path).map_err(|failed| failed.error).at(path)?;
    sync_folder(folder)
}

/// A new file survives a power cut only once its folder is synced too.
pub(crate) fn sync_folder(folder: &Path) -> Result<(), Error> {
    if cfg!(unix) {
        std::fs::File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
    } else {
        Ok(())
    }
}
