//! What the index knows of one log: how late it was written, and where a start must read it.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tapline_core::aep::{OpenWork, Severity};

use crate::line_head::LineHead;
use crate::lines::{Forwards, last_event, read_event};

/// Numbers that are not said to be otherwise are offsets of lines.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub(crate) stem: String,
    /// How much of the log it stands for.
    pub(crate) bytes: u64,
    /// Of the last event, in Unix milliseconds.
    pub(crate) time: Option<i64>,
    /// The epoch and number of the last event.
    pub(crate) position: (u64, u64),
    /// The latest line of each kind that holds until another replaces it.
    pub(crate) standing: [Option<u64>; 7],
    pub(crate) work: OpenWork<u64>,
    /// The first of the calls that were open together, and how many still are.
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<(u64, u64)>,
}

impl Entry {
    pub(crate) fn new(stem: &str) -> Self {
        Self { stem: stem.to_owned(), ..Self::default() }
    }

    /// Whether a run or a request is open.
    pub(crate) fn is_open(&self) -> bool {
        !self.work.is_empty()
    }

    /// Whether a start needs it however old it is: for its open work, or the machine's own state.
    pub(crate) fn is_needed(&self) -> bool {
        self.is_open() || self.standing[5..].iter().any(Option::is_some)
    }

    /// Where the earliest of all that is open begins.
    pub(crate) fn open_from(&self) -> Option<u64> {
        self.work.marks().copied().chain(self.calls.map(|(first, _)| first)).min()
    }

    /// Takes in what has been appended to a log, which is `length` bytes long now.
    pub(crate) fn catch_up(&mut self, log: &Path, length: u64) -> io::Result<()> {
        if length == self.bytes {
            return Ok(());
        }
        if length < self.bytes {
            *self = Self::new(&self.stem);
        }
        let mut lines = Forwards::open(log, self.bytes, length)?;
        // One without its end is being written, or will be mended.
        while let Some(line) = lines.next_line()?
            && (line.bytes.ends_with(b"\n") || line.end < length)
        {
            self.take(line.bytes);
            self.bytes = line.end;
        }
        let last = last_event(log)?;
        self.time = last.as_ref().map(|it| it.time().parse().map_or(0, Timestamp::as_millisecond));
        self.position = last.and_then(|it| it.position()).map_or((0, 0), |it| (it.epoch, it.seq));
        Ok(())
    }

    fn take(&mut self, line: &[u8]) -> Option<()> {
        let (at, kind) = (self.bytes, LineHead::of(line)?.kind);
        // Most lines open and close nothing, and need no parser.
        let families = ["run.", "attention.", "x.tapline.attention.", "session.ended"];
        if families.iter().any(|family| kind.starts_with(family)) {
            self.work.apply(&read_event(line, Severity::Debug)?, || at);
        }
        match &*kind {
            "session.started" | "x.tapline.session.updated" => self.standing[0] = Some(at),
            "run.started" => self.standing[1] = Some(at),
            "run.finished" | "run.failed" | "run.cancelled" => self.standing[2] = Some(at),
            "session.ended" => (self.standing[3], self.calls) = (Some(at), None),
            "x.tapline.feed.lost" | "x.tapline.feed.restored" => self.standing[4] = Some(at),
            "x.tapline.away.changed" => self.standing[5] = Some(at),
            "x.tapline.policy.changed" => self.standing[6] = Some(at),
            "tool.requested" => self.calls.get_or_insert((at, 0)).1 += 1,
            "tool.completed" | "tool.failed" | "tool.denied" => {
                self.calls =
                    self.calls.filter(|it| it.1 > 1).map(|(first, open)| (first, open - 1));
            }
            _ => {}
        }
        Some(())
    }
}
