//! Parsing costs more than what is done with an event, so threads do it ahead. They take the logs by
//! turns, and each waits while its queue is full, so the order is kept and the memory bounded.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{iter, mem, thread};

use tapline_common::files::At;
use tapline_core::aep::{Event, Severity};
use tapline_journal::{Lines, LogFile};

use crate::{Error, Reader};

/// More would only wait for the one that takes their events.
const MOST_THREADS: usize = 4;
const BATCH_BYTES: usize = 64 << 10;
const QUEUED_BATCHES: usize = 16;
/// A repeat is recognised this many events of its log later, at least.
const REMEMBERED_EVENTS: usize = 1 << 16;

/// An event, or a sentence about a line that is none.
type Line = Result<Event, String>;
/// Some lines of a session. Its last ones come with how the reading ended.
type Batch = (Vec<Line>, Option<Result<(), Error>>);

impl Reader<'_> {
    /// Gives `take` each log with its commands, and its events of `lowest` and above, each once. It
    /// may leave out those whose type `is_needless`.
    pub(crate) fn read(
        &self,
        sessions: &[Vec<LogFile>],
        lowest: Severity,
        is_needless: fn(&str) -> bool,
        mut take: impl FnMut(&LogFile, &mut dyn Iterator<Item = Event>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        thread::scope(|scope| {
            // A thread stops when its queue is dropped.
            let start = |first| {
                let (queue, batches) = mpsc::sync_channel(QUEUED_BATCHES);
                scope.spawn(move || {
                    sessions.iter().skip(first).step_by(threads).all(|parts| {
                        let mut lines = Vec::new();
                        let end = parse(parts, lowest, is_needless, &mut lines, &queue);
                        queue.send((lines, Some(end))).is_ok()
                    })
                });
                batches
            };
            let queues: Vec<Receiver<Batch>> = (0..threads).map(start).collect();
            for (parts, queue) in sessions.iter().zip(queues.iter().cycle()) {
                let mut end = None;
                let batches = iter::from_fn(|| {
                    if end.is_some() {
                        return None;
                    }
                    let (lines, ending) = queue.recv().ok()?;
                    end = ending;
                    Some(lines)
                });
                let mut events =
                    batches.flatten().filter_map(|line| line.map_err(self.on_damage).ok());
                take(&parts[0], &mut events)?;
                // What was left unread is in the way of the next log.
                events.for_each(drop);
                end.transpose()?;
            }
            Ok(())
        })
    }
}

/// Gathers the lines of a session but for repeats, and sends each `batch` that is full.
fn parse(
    parts: &[LogFile],
    lowest: Severity,
    is_needless: fn(&str) -> bool,
    batch: &mut Vec<Line>,
    queue: &SyncSender<Batch>,
) -> Result<(), Error> {
    let (hasher, mut recent, mut earlier) = (RandomState::new(), HashSet::new(), HashSet::new());
    let mut bytes = 0;
    for LogFile { path, channel, .. } in parts {
        let Some(lines) = Lines::open(path, 0).at(path)? else { continue };
        let (mut lines, is_guests) = (lines.skipping(is_needless), channel.contains('@'));
        while let Some(line) = lines.next_event(lowest).at(path)? {
            if recent.len() == REMEMBERED_EVENTS {
                earlier = mem::take(&mut recent);
            }
            if let Ok(event) = &line {
                // A session's own events keep their ids under a new name, and so under a new source.
                let source = (!is_guests || event.position().is_none()).then(|| event.source());
                let identity = hasher.hash_one((source, event.id()));
                if earlier.contains(&identity) || !recent.insert(identity) {
                    continue;
                }
            }
            bytes += line.as_ref().map_or_else(String::len, |event| event.json().len());
            batch.push(line);
            if bytes >= BATCH_BYTES {
                bytes = 0;
                let Ok(()) = queue.send((mem::take(batch), None)) else { return Ok(()) };
            }
        }
    }
    Ok(())
}
