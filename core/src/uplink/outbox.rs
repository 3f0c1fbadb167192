//! Events on their way to the relay, and those to send again if it turns out not to have them.
//!
//! ```text
//! waiting ─▶ in flight ─▶ tail        a lost link moves the last two to `again`
//! ```
//!
//! Over its limit, `waiting` drops `debug`, then `info`, and leaves the rest to the journal.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::aep::{Position, Severity};
use crate::{Channel, Record, limits};

pub(super) type Log = (Channel, Arc<str>);

#[derive(Debug, Default)]
struct Queue {
    records: VecDeque<Record>,
    bytes: usize,
}

impl Queue {
    fn push(&mut self, record: Record) {
        self.bytes += record.json.len();
        self.records.push_back(record);
    }

    fn pop(&mut self) -> Option<Record> {
        self.records.pop_front().inspect(|record| self.bytes -= record.json.len())
    }

    fn take(&mut self) -> VecDeque<Record> {
        std::mem::take(self).records
    }
}

/// The latest events, by their own time: logs are restored one after another, not as they grew.
#[derive(Debug, Default)]
struct Tail {
    /// By time, then by arrival.
    records: BTreeMap<(u64, u64), Record>,
    arrivals: u64,
    bytes: usize,
}

impl Tail {
    fn push(&mut self, record: Record, unix_millis: u64) {
        self.arrivals += 1;
        self.bytes += record.json.len();
        self.records.insert((unix_millis, self.arrivals), record);
        while (self.records.len() > limits::TAIL_EVENTS || self.bytes > limits::TAIL_BYTES)
            && let Some((_, oldest)) = self.records.pop_first()
        {
            self.bytes -= oldest.json.len();
        }
    }

    fn take(&mut self) -> impl Iterator<Item = Record> + use<> {
        std::mem::take(self).records.into_values()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    /// These go ahead of those waiting.
    pub(super) again: VecDeque<Record>,
    /// What `waiting` had no room for: where it stands in the journal.
    pub(super) spilled: BTreeMap<Log, RangeInclusive<Position>>,
    waiting: Queue,
    in_flight: Queue,
    /// Apart, so that a flood of `info` cannot push out what matters more.
    info_tail: Tail,
    notice_tail: Tail,
    pub(crate) dropped: u64,
}

impl Outbox {
    pub(super) fn push(&mut self, record: Record, has_journal: bool) {
        self.waiting.push(record);
        if self.waiting.bytes > limits::OUTBOX_BYTES {
            self.shed(has_journal);
        }
    }

    /// The next event to send, if the window has room. Spilled events go before waiting ones.
    pub(super) fn send_next(&mut self, is_backfilling: bool) -> Option<Arc<str>> {
        if self.in_flight.bytes >= limits::WINDOW_BYTES {
            return None;
        }
        let may_go_on = self.spilled.is_empty() && !is_backfilling;
        let record =
            self.again.pop_front().or_else(|| may_go_on.then(|| self.waiting.pop()).flatten())?;
        let json = record.json.clone();
        self.in_flight.push(record);
        Some(json)
    }

    pub(super) fn in_flight(&self) -> usize {
        self.in_flight.records.len()
    }

    pub(super) fn in_flight_bytes(&self) -> usize {
        self.in_flight.bytes
    }

    pub(super) fn is_delivered(&self) -> bool {
        self.again.is_empty()
            && self.spilled.is_empty()
            && self.waiting.bytes + self.in_flight.bytes == 0
    }

    /// The oldest `count` events in flight have arrived.
    pub(super) fn confirm(&mut self, count: usize) {
        for _ in 0..count {
            if let Some(record) = self.in_flight.pop() {
                self.keep(record, u64::MAX);
            }
        }
    }

    /// The events in flight were refused, and would be again.
    pub(super) fn discard_in_flight(&mut self) {
        self.dropped += self.in_flight.take().len() as u64;
    }

    /// The events in flight may not have arrived.
    pub(super) fn retry_in_flight(&mut self) {
        let mut again = self.in_flight.take();
        again.append(&mut self.again);
        self.again = again;
    }

    /// Keeps an event that a new relay may lack.
    /// `unix_millis` is `u64::MAX` for an event just delivered, which outlasts all that was restored.
    pub(crate) fn keep(&mut self, record: Record, unix_millis: u64) {
        match record.severity {
            Severity::Debug => {}
            Severity::Info => self.info_tail.push(record, unix_millis),
            _ => self.notice_tail.push(record, unix_millis),
        }
    }

    /// Assumes that the relay knows nothing: `claims` and the tails go first, each once.
    pub(crate) fn rewind<'a>(&mut self, claims: impl Iterator<Item = &'a Record>) {
        let queued = self.again.iter().chain(&self.waiting.records);
        // Those that were read back from the journal all have the same serial.
        let key = |record: &Record| (record.serial, record.session.clone(), record.position);
        let mut queued: BTreeSet<_> = queued.map(key).collect();
        let tails = self.info_tail.take().chain(self.notice_tail.take());
        let mut again: Vec<_> =
            tails.chain(claims.cloned()).filter(|record| queued.insert(key(record))).collect();
        again.extend(self.again.drain(..));
        again.sort_by_key(|record| record.serial);
        self.again = again.into();
    }

    /// Frees a quarter, so that the cost of the pass is shared by many events.
    fn shed(&mut self, has_journal: bool) {
        let mut excess = self.waiting.bytes - limits::OUTBOX_BYTES / 4 * 3;
        for ceiling in [Severity::Debug, Severity::Info, Severity::Critical] {
            for record in self.waiting.take() {
                if excess == 0 || record.severity > ceiling {
                    self.waiting.push(record);
                    continue;
                }
                excess = excess.saturating_sub(record.json.len());
                let log = (record.channel, record.session);
                let has_room =
                    self.spilled.len() < limits::SESSIONS || self.spilled.contains_key(&log);
                if record.severity >= Severity::Notice && has_journal && has_room {
                    let at = record.position;
                    let range = self.spilled.entry(log).or_insert(at..=at);
                    *range = at.min(*range.start())..=at.max(*range.end());
                } else {
                    self.dropped += 1;
                }
            }
        }
    }
}
