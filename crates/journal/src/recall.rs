//! What a start reads of the journal: all open work, what a relay may have missed, and how the
//! latest sessions stand. None of it grows with the journal's age.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::fs::File;
use std::io::{self, BufReader};

use jiff::Timestamp;
use tapline_common::files::At;
use tapline_core::aep::{Event, Severity};

use crate::index::Entry;
use crate::line_head::LineHead;
use crate::lines::{Backwards, Forwards, read_event};
use crate::{Error, Journal, LogFile};

/// Of each channel. Those with open work or with events to send again come on top.
const LATEST_LOGS: usize = 128;
/// As many as can have an event to send again.
const MOST_LOGS: usize = 1024;
/// What a machine sends again: this many events of `info`, as many above, and none older than a day.
const RESENT_EVENTS: usize = 1000;
const RESENT_MILLIS: i64 = 24 * 60 * 60 * 1000;
/// The latest events are read whatever their age, and so are as many of each log with open work.
/// They tell a repeat of a call or message from a new one.
const FAMILIAR_EVENTS: usize = 512;
/// Only a bridge's debug events can fill this.
const MOST_SEARCHED_BYTES: u64 = 64 << 20;

/// The part of one log that a start needs.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recollection {
    /// Which of the journals has it.
    pub journal: usize,
    /// The log.
    pub log: LogFile,
    /// The epoch and the time of its last event, and then that event's number.
    pub recency: (u64, i64, u64),
    entry: Entry,
    /// Before this, only the entry's standing lines are read.
    from: u64,
    /// Before this, the steps of runs are left out.
    whole_from: u64,
}

/// What the logs so far have left of the allowances.
struct Search {
    /// The times of the latest events of `info`, and of those above.
    latest: [BinaryHeap<Reverse<i64>>; 2],
    oldest: i64,
    familiar: usize,
    bytes: u64,
}

/// Chooses from the journals of one machine, the latest log first.
pub fn recall(journals: &[&Journal]) -> Result<Vec<Recollection>, Error> {
    let oldest = Timestamp::now().as_millisecond() - RESENT_MILLIS;
    let mut entries = Vec::new();
    for (number, journal) in journals.iter().enumerate() {
        let mut latest = journal.index.latest(LATEST_LOGS)?;
        if latest.iter().filter(|entry| entry.time >= Some(oldest)).count() >= LATEST_LOGS {
            latest = journal.index.latest(MOST_LOGS)?;
        }
        latest.sort_by_key(|entry| Reverse(entry.time));
        entries.extend(latest.into_iter().enumerate().map(|(rank, it)| (number, rank, it)));
    }
    // Another channel may have taken over what one has open.
    let open: BTreeSet<_> =
        entries.iter().filter(|it| it.2.is_open()).map(|it| it.2.stem.clone()).collect();
    for (number, journal) in journals.iter().enumerate() {
        let own = entries.iter().filter(|it| it.0 == number).map(|it| it.2.stem.clone());
        for stem in open.difference(&own.collect()) {
            entries.extend(journal.index.caught_up(Entry::new(stem))?.map(|it| (number, 0, it)));
        }
    }
    entries.sort_by_key(|(.., entry)| Reverse(entry.time));

    let mut search =
        Search { latest: Default::default(), oldest, familiar: FAMILIAR_EVENTS, bytes: 0 };
    let mut recalled = Vec::new();
    for (journal, rank, entry) in entries {
        let log = journals[journal].home.log_file(&journals[journal].channel, &entry.stem);
        let (from, whole_from) = search.through(&log, &entry).at(&log.path)?;
        if rank < LATEST_LOGS
            || from < entry.bytes
            || entry.is_needed()
            || open.contains(&entry.stem)
        {
            let recency = (entry.position.0, entry.time.unwrap_or_default(), entry.position.1);
            recalled.push(Recollection { journal, log, recency, entry, from, whole_from });
        }
    }
    Ok(recalled)
}

impl Search {
    /// Where to begin in a log, and where to begin leaving nothing out.
    fn through(&mut self, log: &LogFile, entry: &Entry) -> io::Result<(u64, u64)> {
        let (mut from, mut whole_from) = (entry.bytes, entry.bytes);
        let mut familiar = if entry.is_open() { FAMILIAR_EVENTS } else { self.familiar };
        let last = entry.time.unwrap_or_default();
        let is_wanted = familiar > 0 || self.is_resent(0, last) || self.is_resent(1, last);
        if is_wanted && self.bytes < MOST_SEARCHED_BYTES {
            let allowance = MOST_SEARCHED_BYTES - self.bytes;
            let (mut lines, mut reached) = (Backwards::open(&log.path, entry.bytes)?, 0);
            while let Some((offset, line)) = lines.previous_line()? {
                reached = offset;
                if entry.bytes - offset > allowance {
                    break;
                }
                let Some(head) = LineHead::of(line) else { continue };
                let tail = match head.severity() {
                    Severity::Debug => continue,
                    severity => usize::from(severity > Severity::Info),
                };
                let time = head.unix_millis();
                if familiar > 0 || self.is_resent(0, time) {
                    whole_from = offset;
                } else if !self.is_resent(1, time) {
                    break;
                }
                from = offset;
                familiar = familiar.saturating_sub(1);
                self.familiar = self.familiar.saturating_sub(1);
                self.latest[tail].push(Reverse(time));
                if self.latest[tail].len() > RESENT_EVENTS {
                    self.latest[tail].pop();
                }
            }
            self.bytes += entry.bytes - reached;
        }
        let open_from = entry.open_from().unwrap_or(entry.bytes);
        Ok((from.min(open_from), whole_from.min(open_from)))
    }

    fn is_resent(&self, tail: usize, time: i64) -> bool {
        let tail = &self.latest[tail];
        time > self.oldest && (tail.len() < RESENT_EVENTS || tail.peek() > Some(&Reverse(time)))
    }
}

impl Recollection {
    /// The start of its open run, and its open requests with their details.
    pub fn open_work(&self) -> Result<Vec<Event>, Error> {
        let (path, mut events) = (&self.log.path, Vec::new());
        for offset in self.entry.work.marks() {
            let mut lines = Forwards::open(path, *offset, u64::MAX).at(path)?;
            let line = lines.next_line().at(path)?;
            events.extend(line.and_then(|line| read_event(line.bytes, Severity::Debug)));
        }
        events.sort_by_key(Event::position);
        Ok(events)
    }

    /// Gives its lines in order, without their ends, after mending a torn last one.
    pub fn read(&self, journal: &Journal, mut each: impl FnMut(&[u8])) -> Result<(), Error> {
        let path = &self.log.path;
        let mut file = File::open(path).at(path)?;
        // The index counts only whole lines.
        if file.metadata().at(path)?.len() != self.entry.bytes {
            file = journal.recover(&self.log)?;
        }
        let mut lines = Forwards::new(BufReader::new(file));
        let standing = self.entry.standing.into_iter().flatten();
        for start in BTreeSet::from_iter(standing.filter(|start| *start < self.from)) {
            lines.seek(start).at(path)?;
            each(lines.next_line().at(path)?.map_or(&[], |line| line.bytes.trim_ascii_end()));
        }
        lines.seek(self.from).at(path)?;
        while let Some(line) = lines.next_line().at(path)? {
            let is_spared = LineHead::own(line.bytes).is_some_and(|head| match head.severity() {
                Severity::Debug => true,
                Severity::Info => line.start < self.whole_from && is_step(&head.kind),
                _ => false,
            });
            if !is_spared {
                each(line.bytes.trim_ascii_end());
            }
        }
        Ok(())
    }
}

/// A call's start is `info`, so none is left without its end.
fn is_step(kind: &str) -> bool {
    ["tool.", "progress.", "x.tapline.todos."].iter().any(|group| kind.starts_with(group))
}
