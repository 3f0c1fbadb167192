//! How far each log has been exported. It has an entry for each log that exists, and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tapline_common::files::{self, if_present};
use tapline_common::names::hex;
use tapline_journal::{Error, Home, Line, Lines, LogFile};

/// Enough of a line to have its event's id and time.
const HEAD_BYTES: usize = 512;
/// The file has every log's mark, so a large one is written less often.
const PAUSE_PER_LOG: Duration = Duration::from_millis(1);

pub(super) type Marks = BTreeMap<String, Mark>;

pub(super) struct Cursor {
    path: PathBuf,
    stored: Stored,
    is_changed: bool,
    saved: Option<Instant>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    logs: Marks,
}

/// The last line that was exported. If that is no longer there, the log is another of its name.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    start: u64,
    end: u64,
    digest: String,
}

impl Cursor {
    pub(super) fn load(home: &Home) -> Result<Self, Error> {
        let path = home.path().join("export/otlp-cursor.json");
        let stored = files::read_value(&path)?.map(|json| {
            serde_json::from_str(&json).unwrap_or_else(|fault| {
                let path = path.display();
                tracing::warn!("{path} is damaged ({fault}), so the whole journal is sent again");
                Stored::default()
            })
        });
        Ok(Self { path, stored: stored.unwrap_or_default(), is_changed: false, saved: None })
    }

    pub(super) fn forget_all_but(&mut self, logs: &[LogFile]) {
        let (names, count): (BTreeSet<_>, _) =
            (logs.iter().map(name).collect(), self.stored.logs.len());
        self.stored.logs.retain(|name, _| names.contains(name));
        self.is_changed |= self.stored.logs.len() < count;
    }

    /// The lines after the log's mark, unless there are none.
    pub(super) fn resume(&self, log: &LogFile) -> std::io::Result<Option<Lines>> {
        let length = if_present(log.path.metadata())?.map(|metadata| metadata.len());
        let Some(mark) = self.stored.logs.get(&name(log)) else { return Lines::open(&log.path, 0) };
        if length == Some(mark.end) {
            return Ok(None);
        }
        let Some(mut lines) = Lines::open(&log.path, mark.start)? else { return Ok(None) };
        match lines.next_line()?.is_some_and(|line| Mark::of(&line).digest == mark.digest) {
            true => Ok(Some(lines)),
            false => Lines::open(&log.path, 0),
        }
    }

    pub(super) fn advance(&mut self, marks: Marks) {
        self.is_changed |= !marks.is_empty();
        self.stored.logs.extend(marks);
    }

    pub(super) fn save_if_due(&mut self) -> Result<(), Error> {
        let pause = PAUSE_PER_LOG.saturating_mul(self.stored.logs.len().try_into().unwrap_or(0));
        if self.saved.is_none_or(|saved| saved.elapsed() >= pause) { self.save() } else { Ok(()) }
    }

    pub(super) fn save(&mut self) -> Result<(), Error> {
        if self.is_changed {
            files::replace(&self.path, serde_json::json!(self.stored).to_string())?;
            (self.is_changed, self.saved) = (false, Some(Instant::now()));
        }
        Ok(())
    }
}

impl Mark {
    pub(super) fn of(line: &Line<'_>) -> Self {
        let text = line.bytes.trim_ascii();
        let digest = Sha256::digest(&text[..text.len().min(HEAD_BYTES)]);
        Self { start: line.start, end: line.end, digest: hex(&digest[..8]) }
    }
}

pub(super) fn name(log: &LogFile) -> String {
    format!("{}/{}", log.channel, log.path.file_name().unwrap_or_default().display())
}
