//! Reads on from the cursor, sends batch after batch, and moves the cursor past what was taken.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tapline_common::Backoff;
use tapline_common::files::At;
use tapline_journal::{Error, Home, LogFile};

use super::Halt;
use super::batch::{BATCH_BYTES, Batch};
use super::collector::Answer;
use super::cursor::{self, Cursor, Mark, Marks};
use super::settings::Settings;
use super::status::Status;

const AFTER_OUTAGE: Backoff =
    Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };
const AFTER_REFUSAL: Backoff =
    Backoff { first: Duration::from_secs(60), longest: Duration::from_secs(900) };
/// Looking for new lines in many logs takes no more than this share of the time.
const LOOKING_SHARE: u32 = 100;
const LONGEST_IDLE: Duration = Duration::from_secs(30);

const WAITING: &str = "events wait in the journal, and go out once the collector takes them";
const CHECK_SETTINGS: &str =
    "events wait in the journal, so check the export's endpoint and headers, and restart";
const CHECK_DISK: &str = "free the disk, or mend the permissions";

pub(super) struct Follower {
    home: Home,
    settings: Settings,
    cursor: Cursor,
    status: Status,
    batch: Batch,
    /// Where the cursor is to stand once the batch is taken.
    marks: Marks,
    batch_bytes: usize,
    /// Events refused as bad since a batch was last taken, and why. A wrong port gives the same
    /// answer, so the cursor is not stored until the collector has shown that it takes others.
    in_doubt: Option<(u64, String)>,
    has_sent: bool,
}

impl Follower {
    pub(super) fn run(home: Home, settings: Settings, stop: &Receiver<()>) {
        let sleep = |pause| stop.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
        let mut status = Status::load(&home);
        let (_lock, cursor) = loop {
            match home.lock_export().and_then(|lock| Ok((lock, Cursor::load(&home)?))) {
                Ok((Some(lock), cursor)) => break (lock, cursor),
                Ok((None, _)) => {}
                Err(error) => status.fail(error.to_string(), CHECK_DISK),
            }
            if !sleep(settings.interval.max(AFTER_OUTAGE.first)) {
                return;
            }
        };
        let mut follower = Self {
            status: Status::load(&home),
            home,
            settings,
            cursor,
            batch: Batch::default(),
            marks: Marks::new(),
            batch_bytes: BATCH_BYTES,
            in_doubt: None,
            has_sent: false,
        };
        let mut failures = 0;
        while sleep(follower.take_turn(&mut failures)) {}
        follower.save();
        // A collector that has asked for a pause gets it.
        if failures == 0 {
            follower.take_turn(&mut failures);
            follower.save();
        }
    }

    /// Returns the pause before the next.
    fn take_turn(&mut self, failures: &mut u32) -> Duration {
        let (started, interval) = (Instant::now(), self.settings.interval);
        let (why, remedy, pauses, asked) = match self.pass() {
            Ok(()) => {
                *failures = 0;
                match &self.in_doubt {
                    Some((_, why)) => self.status.fail(why.clone(), CHECK_SETTINGS),
                    None => self.status.recover(),
                }
                let looking = if self.has_sent { Duration::ZERO } else { started.elapsed() };
                return interval.max(LONGEST_IDLE.min(looking * LOOKING_SHARE));
            }
            Err(Halt::SmallerBatches) => return Duration::ZERO,
            Err(Halt::Outage(why, asked)) => (why, WAITING, AFTER_OUTAGE, asked),
            Err(Halt::Refusal(why)) => (why, CHECK_SETTINGS, AFTER_REFUSAL, Duration::ZERO),
            Err(Halt::Disk(error)) => (error.to_string(), CHECK_DISK, AFTER_OUTAGE, Duration::ZERO),
        };
        self.status.fail(why, remedy);
        // A collector that throttles a backlog, and takes some of it each time, is not down.
        *failures = if self.has_sent { 1 } else { failures.saturating_add(1) };
        pauses.jittered_after(*failures).max(asked)
    }

    /// A log that cannot be read holds up no other, and neither does a cursor that cannot be stored.
    fn pass(&mut self) -> Result<(), Halt> {
        (self.batch, self.marks, self.has_sent) = Default::default();
        let logs = self.home.logs().map_err(Halt::Disk)?;
        self.cursor.forget_all_but(&logs);
        let mut unreadable = Ok(());
        for log in &logs {
            match self.read(log) {
                Err(Halt::Disk(error)) => unreadable = Err(error),
                other => other?,
            }
        }
        self.deliver()?;
        self.save_if_due().and(unreadable).map_err(Halt::Disk)
    }

    fn read(&mut self, log: &LogFile) -> Result<(), Halt> {
        let resumed = self.cursor.resume(log).at(&log.path).map_err(Halt::Disk)?;
        let Some(mut lines) = resumed else { return Ok(()) };
        let (name, mut has_warned) = (cursor::name(log), false);
        while let Some(line) = lines.next_line().at(&log.path).map_err(Halt::Disk)? {
            match line.event(self.settings.lowest) {
                Ok(Some(event)) => {
                    if !self.batch.has_room(&event, self.settings.batch_size, self.batch_bytes) {
                        self.deliver()?;
                        self.save_if_due().ok();
                    }
                    self.batch.add(event);
                }
                Err(_) if !std::mem::replace(&mut has_warned, true) => {
                    let name = name.escape_debug();
                    tracing::warn!("the OTLP export skips damaged lines of logs/{name}");
                }
                _ => {}
            }
            self.marks.insert(name.clone(), Mark::of(&line));
        }
        Ok(())
    }

    fn deliver(&mut self) -> Result<(), Halt> {
        let batch = std::mem::take(&mut self.batch);
        let (events, bytes) = (batch.events.len() as u64, batch.bytes);
        if events > 0 {
            let Settings { collector, ceiling, resource, .. } = &self.settings;
            match collector.send(&batch.into_request(*ceiling, resource))? {
                Answer::TooLarge(_) if events > 1 => {
                    self.batch_bytes = bytes / 2;
                    return Err(Halt::SmallerBatches);
                }
                Answer::TooLarge(why) | Answer::BadData(why) => {
                    let earlier = self.in_doubt.take().map_or(0, |(count, _)| count);
                    (self.in_doubt, self.batch_bytes) =
                        (Some((earlier + events, why)), BATCH_BYTES);
                }
                Answer::Taken { rejected, words } => self.note_taken(rejected.min(events), words),
            }
        }
        self.cursor.advance(std::mem::take(&mut self.marks));
        Ok(())
    }

    fn note_taken(&mut self, rejected: u64, words: String) {
        self.has_sent = true;
        if let Some((count, why)) = self.in_doubt.take() {
            self.status.count_refused(count, why);
        }
        match rejected {
            0 => self.status.pass_on_warning(words),
            _ if words.is_empty() => self.status.count_refused(rejected, "no reason given".into()),
            _ => self.status.count_refused(rejected, words),
        }
    }

    fn save_if_due(&mut self) -> Result<(), Error> {
        if self.in_doubt.is_none() { self.cursor.save_if_due() } else { Ok(()) }
    }

    fn save(&mut self) {
        if let Some(Err(error)) = self.in_doubt.is_none().then(|| self.cursor.save()) {
            self.status.fail(error.to_string(), CHECK_DISK);
        }
    }
}
