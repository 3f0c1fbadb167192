//! Small files that are read and written whole. What is made here only its owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use crate::state::Error;

/// Names the file that an error of the operating system is about.
pub trait At<T> {
    /// The error, as one about `path`.
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}

/// Makes a folder and those above it, unless they exist.
pub fn create_folder(path: &Path) -> Result<(), Error> {
    DirBuilder::new().mode(0o700).recursive(true).create(path).at(path)
}

/// Opens a file to read it and append to it, and makes it if it is missing.
pub fn appending() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).read(true).append(true).create(true);
    options
}

/// Waits for a lock, which is held until the file is dropped.
pub fn lock(path: &Path) -> Result<File, Error> {
    appending().open(path).and_then(|file| file.lock().map(|()| file)).at(path)
}

/// Puts `content` at `path` in one step, durably.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    put_in_place(staged(path, content)?, path).map(drop)
}

/// As [`replace`], unless there is a file already. Processes that race agree on one.
pub fn create(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    let file = staged(path, content)?;
    match file.as_file().sync_all().and_then(|()| Ok(file.persist_noclobber(path)?)) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error).at(path),
        _ => Ok(()),
    }
}

/// As [`replace`], but a power cut may lose it, and no caller waits for the disk.
pub fn replace_unsynced(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    staged(path, content)?.persist(path).map(drop).map_err(io::Error::from).at(path)
}

/// Replaces a file that is not tapline's own in one step, and keeps its permissions. A new one gets
/// `mode`, less the umask.
pub fn rewrite(path: &Path, content: &str, mode: u32) -> io::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let mut file = Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    if let Ok(existing) = fs::metadata(path) {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(content.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

/// A temporary file beside `path`, for [`put_in_place`]. The folder is made if it is missing.
pub fn staged(path: &Path, content: impl AsRef<[u8]>) -> Result<NamedTempFile, Error> {
    create_folder(folder_of(path))?;
    let mut file = NamedTempFile::new_in(folder_of(path)).at(path)?;
    file.write_all(content.as_ref()).map(|()| file).at(path)
}

/// Syncs a staged file and renames it, so that no reader sees it half written.
pub fn put_in_place(file: NamedTempFile, path: &Path) -> Result<File, Error> {
    let file = file.as_file().sync_all().and_then(|()| Ok(file.persist(path)?)).at(path)?;
    sync_folder(folder_of(path)).map(|()| file)
}

/// A new file survives a power cut only once its folder is synced too.
pub fn sync_folder(folder: &Path) -> Result<(), Error> {
    File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
}

/// Removes a file, and returns whether there was one.
pub fn remove(path: &Path) -> Result<bool, Error> {
    Ok(if_present(fs::remove_file(path)).at(path)?.is_some())
}

/// What is in a folder. A missing one is empty.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let listing = if_present(fs::read_dir(folder)).at(folder)?;
    listing.into_iter().flatten().map(|entry| Ok(entry.at(folder)?.path())).collect()
}

/// The one value in a small file, without what an editor adds around it.
pub fn read_value(path: &Path) -> Result<Option<String>, Error> {
    let Some(bytes) = if_present(fs::read(path)).at(path)? else { return Ok(None) };
    Ok(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned()))
}

/// All of a file, which may have `most` bytes. `None` if there is no such file.
pub fn read_within(path: &Path, most: u64) -> io::Result<Option<Vec<u8>>> {
    match if_present(read_start(path, most + 1)) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(None),
        Ok(Some(bytes)) if bytes.len() as u64 > most => {
            Err(io::Error::other(format!("larger than the limit of {} KiB", most >> 10)))
        }
        read => read,
    }
}

/// The first `most` bytes of a file.
pub fn read_start(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    File::open(path)?.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

/// The number of the line, from 1, on which `offset` lies.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

/// `None` in place of the error that there is no such file.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
