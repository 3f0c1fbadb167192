//! A channel's index, so that a start or a list of sessions costs the same however many logs there are.
//!
//! A table has an entry for each log. The name of a log goes into a second file before it is
//! written to, and stays until a refresh has brought its entry up to date. Both only repeat what the
//! logs say: without them, readers read the logs, and the writer makes them again.

mod entry;
mod table;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

pub(crate) use entry::Entry;

use crate::home::file_length;
use crate::{Error, Home, lock};
use table::Reader;
use tapline_common::files::{self, At, if_present};

/// A reader opens each log that has been written since the last refresh.
const MOST_WRITTEN: usize = 64;
/// Further names are kept only in the file.
const MOST_NOTED: usize = 4096;
/// A start after a crash reads what has been appended since the last refresh.
const REFRESH_EVERY: Duration = Duration::from_secs(60);

/// Anyone may read its [`top`](Self::top). Whoever does more holds the lock on its logs.
#[derive(Debug)]
pub(crate) struct Index {
    home: Home,
    channel: String,
    table: PathBuf,
    /// The file with the names of the logs that the table is behind on.
    names: PathBuf,
    /// Counts the refreshes that have begun, from 1.
    generation: AtomicU64,
    /// The logs that were noted since the last began.
    noted: Mutex<BTreeSet<String>>,
    refreshing: Mutex<()>,
}

/// The start of a table, and the logs whose entries are behind or missing.
pub(crate) struct Top {
    pub(crate) open: Vec<Entry>,
    pub(crate) latest: Vec<Entry>,
    pub(crate) written: BTreeSet<String>,
}

impl Index {
    pub(crate) fn new(home: &Home, channel: &str) -> Self {
        let file = |extension| home.path().join("index").join([channel, extension].concat());
        let (table, names) = (file(".table"), file(".written"));
        let (home, channel) = (home.clone(), channel.to_owned());
        let (noted, refreshing) = Default::default();
        Self { home, channel, table, names, generation: 1.into(), noted, refreshing }
    }

    /// Has the entries dated `until`, and the next `count` of those that are up to date, with any
    /// as late as the last. `None` if the index cannot be relied on.
    pub(crate) fn top(&self, until: Option<i64>, count: usize) -> Option<Top> {
        // A refresh replaces the table first, so in this order no log is missed.
        let written = self.written()?;
        let mut table = Reader::open(&self.table)?;
        if written.is_empty() && table.stamp != self.stamp() {
            return None;
        }
        let (mut latest, mut earlier) = (Vec::<Entry>::new(), 0);
        for entry in table.by_ref() {
            let entry = entry?;
            if earlier >= count && latest.last().is_none_or(|last| last.time != entry.time) {
                break;
            }
            if until.is_none() || entry.time <= until {
                earlier += usize::from(entry.time != until && !written.contains(&entry.stem));
                latest.push(entry);
            }
        }
        Some(Top { open: table.open, latest, written })
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(SeqCst)
    }

    /// Says that a log is about to be written. Returns the generation for which that holds.
    pub(crate) fn note(&self, stem: &str) -> u64 {
        let mut noted = lock(&self.noted);
        if noted.contains(stem) {
            return self.generation();
        }
        // From the first name on, the folder's stamp no longer tells of logs that others have added.
        let is_stale = !self.is_behind()
            && self.refreshing.try_lock().is_ok()
            && Reader::open(&self.table).is_some_and(|table| table.stamp != self.stamp());
        if append_names(&self.names, [stem]).is_err() || is_stale {
            drop(fs::remove_file(&self.table));
        }
        if noted.len() < MOST_NOTED {
            noted.insert(stem.to_owned());
        }
        self.generation()
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.names.exists()
    }

    pub(crate) fn is_due(&self) -> bool {
        let refreshed = fs::metadata(&self.table).and_then(|table| table.modified());
        let is_fresh = refreshed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < REFRESH_EVERY));
        let count = self.written().map_or(MOST_WRITTEN, |written| written.len());
        count >= MOST_WRITTEN || (count > 0 && !is_fresh)
    }

    /// The entries that a start needs and at least the `count` latest, all up to date.
    pub(crate) fn latest(&self, count: usize) -> Result<Vec<Entry>, Error> {
        let Top { open, latest, written } = match self.top(None, count) {
            Some(top) => top,
            None => self.refresh().and_then(|()| {
                let changing = || io::Error::other("another program keeps changing it");
                self.top(None, count).ok_or_else(changing).at(&self.home.log_folder(&self.channel))
            })?,
        };
        let (mut entries, mut seen) = (Vec::new(), BTreeSet::new());
        let unknown = written.iter().map(|stem| Entry::new(stem));
        for entry in open.into_iter().chain(latest).chain(unknown) {
            if seen.insert(entry.stem.clone()) {
                entries.extend(self.caught_up(entry)?);
            }
        }
        Ok(entries)
    }

    /// `None` if the log is gone.
    pub(crate) fn caught_up(&self, mut entry: Entry) -> Result<Option<Entry>, Error> {
        let path = self.home.stem_path(&self.channel, &entry.stem);
        let Some(length) = file_length(&path)? else { return Ok(None) };
        Ok(if_present(entry.catch_up(&path, length)).at(&path)?.map(|()| entry))
    }

    /// Brings the table up to date with every log.
    pub(crate) fn refresh(&self) -> Result<(), Error> {
        let _turn = lock(&self.refreshing);
        let mut noted = lock(&self.noted);
        self.generation.fetch_add(1, SeqCst);
        noted.clear();
        drop(noted);
        if !self.rewrite(true)? {
            self.rewrite(false)?;
        }
        let (noted, path) = (lock(&self.noted), &self.names);
        let staged = path.with_extension("noted");
        match noted.len() {
            0 => if_present(fs::remove_file(path)).map(drop),
            // Some names are only in the file.
            count if count >= MOST_NOTED => Ok(()),
            _ => append_names(&staged, noted.iter().map(String::as_str))
                .and_then(|()| fs::rename(&staged, path)),
        }
        .at(path)
    }

    /// Holds only the entries that change, and passes over the old table twice. Returns false if
    /// that is damaged.
    fn rewrite(&self, uses_old: bool) -> Result<bool, Error> {
        let (path, stamp, hasher) = (&self.table, self.stamp(), RandomState::new());
        let old = || Reader::open(path).filter(|_| uses_old).into_iter().flatten();
        let (mut changed, mut open, mut is_kept) = (Vec::new(), Vec::new(), Vec::new());
        let (mut known, mut new) = (HashSet::new(), Vec::new());
        for entry in old() {
            let Some(entry) = entry else { return Ok(false) };
            known.insert(hasher.hash_one(&entry.stem));
            let before = (entry.bytes, entry.time);
            let entry = self.caught_up(entry)?;
            open.extend(entry.iter().filter(|entry| entry.is_needed()).cloned());
            is_kept.push(entry.as_ref().is_some_and(|it| (it.bytes, it.time) == before));
            changed.extend(entry.filter(|it| (it.bytes, it.time) != before));
        }
        self.home.each_stem(&self.channel, |stem| {
            new.extend((!known.contains(&hasher.hash_one(stem))).then(|| stem.to_owned()));
        })?;
        // A burst brings thousands, so neither growing nor sorting may take spare room.
        changed.reserve_exact(new.len());
        for stem in new {
            let entry = self.caught_up(Entry::new(&stem))?;
            open.extend(entry.iter().filter(|entry| entry.is_needed()).cloned());
            changed.extend(entry);
        }

        let count = changed.len() + is_kept.iter().filter(|is_kept| **is_kept).count();
        changed.sort_unstable_by_key(|entry| Reverse(entry.time));
        let kept = old().zip(is_kept).filter_map(|(entry, is_kept)| entry.filter(|_| is_kept));
        let (mut kept, mut changed) = (kept.peekable(), changed.into_iter().peekable());
        let all = std::iter::from_fn(|| {
            let next = kept.peek().map(|entry| entry.time);
            changed.next_if(|entry| Some(entry.time) >= next).or_else(|| kept.next())
        });
        files::create_folder(path.parent().unwrap_or(path))?;
        table::write(path, stamp, &open, count, all).at(path).map(|()| true)
    }

    fn stamp(&self) -> Option<SystemTime> {
        fs::metadata(self.home.log_folder(&self.channel)).and_then(|folder| folder.modified()).ok()
    }

    /// `None` if the file of names cannot be read, or is damaged.
    fn written(&self) -> Option<BTreeSet<String>> {
        let text = if_present(fs::read_to_string(&self.names)).ok()?.unwrap_or_default();
        let is_name =
            |line: &str| line.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-%~".contains(&it));
        let names = text.lines().filter(|line| !line.is_empty());
        names.map(|line| is_name(line).then(|| line.to_owned())).collect()
    }
}

/// Each starts a line, so that a torn one costs only itself.
fn append_names<'a>(path: &Path, stems: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
    files::create_folder(path.parent().unwrap_or(path)).map_err(io::Error::other)?;
    let lines: String = stems.into_iter().flat_map(|stem| ["\n", stem]).collect();
    files::appending().open(path)?.write_all(lines.as_bytes())
}
