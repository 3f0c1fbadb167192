//! Copying the journal and its seals while they are being written.
//!
//! A plain copy takes the files at different moments, and so reads as tampering. The files only grow,
//! so passes that add what is new are quick, and one during which no checkpoint came is consistent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tapline_common::files::{self, At, entries, if_present};

use crate::home::file_length;
use crate::{Error, Home};

const MAX_PASSES: usize = 200;

impl Home {
    /// Copies the logs, their seals and the public key to a folder that is new or empty.
    pub fn back_up(&self, folder: &Path) -> Result<Self, Error> {
        let refuse = |kind, words| Err(io::Error::new(kind, words)).at(folder);
        if !entries(folder)?.is_empty() {
            return refuse(ErrorKind::AlreadyExists, "it is not empty");
        }
        files::create_folder(folder)?;
        let real = |path: &Path| path.canonicalize().at(path);
        if real(folder)?.starts_with(real(self.path())?) {
            return refuse(ErrorKind::InvalidInput, "it is inside the state folder");
        }
        let (copy, mut inodes) = (Self::new(folder), BTreeMap::new());
        for _ in 0..MAX_PASSES {
            let before = self.checkpoint_files()?;
            for (seal, inode, _) in &before {
                // Retention has written it anew, so its copy cannot be added to.
                if inodes.insert(seal.clone(), *inode).is_some_and(|copied| copied != *inode) {
                    files::remove(&copy.book_path(seal))?;
                }
            }
            for part in ["seals", "logs", "seal.pub"] {
                mirror(&self.path().join(part), &folder.join(part))?;
            }
            if self.checkpoint_files()? == before {
                return Ok(copy);
            }
        }
        refuse(ErrorKind::TimedOut, "the journal never held still for long enough to be copied")
    }

    /// Each seal's name, and the inode and size of its file.
    fn checkpoint_files(&self) -> Result<BTreeSet<(String, u64, u64)>, Error> {
        let described = |seal: String| {
            let path = self.book_path(&seal);
            fs::metadata(&path).map(|file| (seal, file.ino(), file.len())).at(&path)
        };
        self.seals()?.into_iter().map(described).collect()
    }
}

/// Brings a copy up to date with a file or a folder.
fn mirror(original: &Path, copy: &Path) -> Result<(), Error> {
    if original.is_dir() {
        files::create_folder(copy)?;
        let paths = entries(original)?.into_iter().chain(entries(copy)?);
        let names: BTreeSet<_> = paths.filter_map(|it| Some(it.file_name()?.to_owned())).collect();
        return names.iter().try_for_each(|name| mirror(&original.join(name), &copy.join(name)));
    }
    let (length, held) = (file_length(original)?, file_length(copy)?);
    if length == held {
        return Ok(());
    }
    let Some(mut source) = if_present(File::open(original)).at(original)? else {
        return files::remove(copy).map(drop);
    };
    // A file gets shorter when a torn line is cut.
    let start = held.filter(|_| held < length).unwrap_or(0);
    let mut target = files::appending().open(copy).at(copy)?;
    source.seek(SeekFrom::Start(start)).at(original)?;
    target.set_len(start).and_then(|()| io::copy(&mut source, &mut target)).at(copy)?;
    // Retention goes by this time.
    target.set_modified(source.metadata().and_then(|it| it.modified()).at(original)?).at(copy)
}
