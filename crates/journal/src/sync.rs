//! Syncing several logs.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::thread;

use tapline_common::files::{self, At};

use crate::Error;

/// A disk serves syncs that wait together with one flush.
pub(crate) const TOGETHER: usize = 64;
/// On one thread alone. Writing many logs back at once takes every core from the events.
pub(crate) const IN_TURN: usize = 1;

/// Returns once these logs, and their names in their folders, are on disk. Any thread may call it,
/// while their journal goes on appending.
pub fn sync_logs(logs: &BTreeSet<PathBuf>) -> Result<(), Error> {
    sync_files(logs, TOGETHER)
}

/// Syncs so many `at_once`, with a thread for each.
pub(crate) fn sync_files(logs: &BTreeSet<PathBuf>, at_once: usize) -> Result<(), Error> {
    let folders: BTreeSet<&Path> = logs.iter().filter_map(|log| log.parent()).collect();
    let paths: Vec<&Path> = folders.iter().copied().chain(logs.iter().map(AsRef::as_ref)).collect();
    let sync = |path: &Path| match folders.contains(path) {
        true => files::sync_folder(path),
        false => File::options().append(true).open(path).and_then(|it| it.sync_data()).at(path),
    };
    paths.chunks(at_once).try_for_each(|group| {
        thread::scope(|scope| {
            let start =
                |path| (path, thread::Builder::new().spawn_scoped(scope, move || sync(path)));
            let others: Vec<_> = group.iter().copied().skip(1).map(start).collect();
            group.iter().copied().take(1).try_for_each(sync)?;
            others.into_iter().try_for_each(|(path, thread)| match thread.map(|it| it.join()) {
                Ok(Ok(synced)) => synced,
                _ => sync(path),
            })
        })
    })
}
