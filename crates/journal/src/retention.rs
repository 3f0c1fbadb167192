//! Deleting the logs of a channel that have expired, and its seal's checkpoints of that age.

use std::fs::{self, File};
use std::io;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::Value;
use tapline_common::files::{self, At, if_present};

use crate::index::{Entry, Index};
use crate::lines::last_event;
use crate::seal::{Seal, expired_bytes};
use crate::state::try_lock;
use crate::{Error, Home, LogFile};

/// While it exists, a log stays until the export's cursor has passed its end.
const EXPORT_IS_ON: &str = "export/on";
const EXPORT_LOCK: &str = "export/otlp.lock";
/// Clocks that differ by less than this agree.
const CLOCK_SLACK: Duration = Duration::from_secs(60 * 60);

/// Returns how many were deleted. The seal records each first.
pub(crate) fn prune(
    home: &Home,
    channel: &str,
    seal: &Seal,
    index: &Index,
    age: Duration,
) -> Result<usize, Error> {
    // Taken first, so that the record of these deletions stays whatever the age.
    let old_checkpoints = expired_bytes(&home.book_path(&seal.name), age)?;
    let cursor = home.path().join(EXPORT_IS_ON).exists().then(|| {
        let text = files::read_value(&home.path().join("export/otlp-cursor.json")).ok().flatten();
        text.and_then(|text| text.parse::<Value>().ok()).unwrap_or_default()
    });
    let is_exported = |stem: &str, length: u64| {
        let end =
            |cursor: &Value| cursor["logs"][format!("{channel}/{stem}.jsonl")]["end"].as_u64();
        cursor.as_ref().is_none_or(|cursor| end(cursor).unwrap_or(0) >= length)
    };
    let mut expired = Vec::new();
    for log in home.channel_logs(channel)? {
        let metadata = if_present(fs::metadata(&log.path)).at(&log.path)?;
        if let Some(metadata) = metadata.filter(fs::Metadata::is_file)
            && is_exported(log.stem(), metadata.len())
            && has_expired(&log, &metadata, age).at(&log.path)?
        {
            expired.push(log);
        }
    }
    if !expired.is_empty() {
        seal.remove(&expired)?;
        for log in &expired {
            files::remove(&home.directory_path(channel, log.stem()))?;
            files::remove(&home.changes_path(&log.session))?;
        }
        index.refresh()?;
    }
    if let Some(bytes) = old_checkpoints
        && let Some(opening) = home.opening(&seal.name, bytes)?
    {
        seal.shorten(&opening, bytes)?;
    }
    Ok(expired.len())
}

/// Whether it has been quiet for longer than `age`, with nothing open. A log that a slow clock
/// dated is dated now instead, and ages from here.
fn has_expired(log: &LogFile, metadata: &fs::Metadata, age: Duration) -> io::Result<bool> {
    let (now, modified) = (SystemTime::now(), metadata.modified()?);
    // A log that is dated ahead keeps its date, since it may be this clock that is slow.
    if now.duration_since(modified).unwrap_or_default() <= age {
        return Ok(false);
    }
    let dates = last_event(&log.path)?.and_then(|event| {
        let written = SystemTime::try_from(event.time().parse::<Timestamp>().ok()?).ok()?;
        let epoch = Duration::from_secs(event.position()?.epoch);
        Some((written.max(modified), SystemTime::UNIX_EPOCH.checked_add(epoch)?))
    });
    // An epoch is at least the time of every start up to its own, so an event dated before its
    // epoch had a slow clock.
    if dates.is_some_and(|(written, began)| written + CLOCK_SLACK < began && began <= now) {
        File::options().append(true).open(&log.path)?.set_modified(now)?;
        return Ok(false);
    }
    let mut entry = Entry::new(log.stem());
    entry.catch_up(&log.path, u64::MAX)?;
    Ok(!entry.is_open())
}

impl Home {
    /// Takes the export for this process, until the file is dropped. `None` while another has it.
    pub fn lock_export(&self) -> Result<Option<File>, Error> {
        files::create_folder(&self.path().join("export"))?;
        try_lock(&self.path().join(EXPORT_LOCK))
    }

    /// Tells retention whether logs are being exported, and so must wait for that.
    pub fn note_export(&self, is_on: bool) -> Result<(), Error> {
        let path = self.path().join(EXPORT_IS_ON);
        let lock = File::open(self.path().join(EXPORT_LOCK));
        match is_on {
            true if path.exists() => Ok(()),
            true => files::replace(&path, ""),
            // Another process exports them.
            false if lock.is_ok_and(|lock| lock.try_lock_shared().is_err()) => Ok(()),
            false => files::remove(&path).map(drop),
        }
    }
}
