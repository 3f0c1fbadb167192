//! A machine's journals, one for each of its channels: restoring from them, and their upkeep.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tapline_core::aep::{Event, MAX_EVENT_BYTES, Position, Severity};
use tapline_core::{Channel, Config, Input, Machine, Record};
use tapline_journal::{Error, Home, Journal, LogFile};

/// A quarter of the sessions that a machine can hold. Those with open work come on top.
const RESTORED_SESSIONS: usize = 1024;
/// As many as a machine can hold. Past it, one is forgotten, which costs a lookup at the next start.
const UNWRITTEN_DIRECTORIES: usize = 4096;
const RETRY_EVERY: Duration = Duration::from_secs(2);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

#[derive(Debug, Default)]
pub(crate) struct Journals {
    channels: BTreeMap<Channel, Journal>,
    unwritten_directories: BTreeMap<(Channel, Arc<str>), Arc<str>>,
    /// Whether lines are waiting for the disk.
    is_failing: bool,
    retry_at: Option<Instant>,
    pruning: Option<(Instant, Duration)>,
}

/// One session's logs.
#[derive(Default)]
struct Past {
    /// The file's time orders only the sessions of one epoch.
    recency: Option<(u64, SystemTime)>,
    logs: Vec<(Option<Position>, Channel, LogFile)>,
    open_work: Vec<Event>,
}

impl Journals {
    pub(crate) fn open(
        home: &Home,
        config: &Config,
        retention: Option<Duration>,
    ) -> Result<Self, Error> {
        let open =
            |channel: Channel| Ok((channel, Journal::open(home, &channel.name(&config.profile))?));
        let mut journals = Self {
            channels: config.channels().into_iter().map(open).collect::<Result<_, Error>>()?,
            pruning: retention.map(|age| (Instant::now(), age)),
            ..Self::default()
        };
        journals.prune();
        Ok(journals)
    }

    /// Gives the machine the logs that were written last and all with open work, oldest first.
    /// Returns the events of that work.
    pub(crate) fn restore(&self, machine: &mut Machine) -> Result<Vec<Event>, crate::Error> {
        let (mut line, mut adopted) = (Vec::new(), Vec::new());
        let mut restore = |input: Input<'_>| machine.handle(Duration::ZERO, input);
        for Past { logs, open_work, .. } in self.to_restore()? {
            adopted.extend(open_work);
            for (_, channel, log) in logs {
                let journal = &self.channels[&channel];
                let mut reader = BufReader::with_capacity(64 * 1024, journal.recover(&log)?);
                let longest = 2 * MAX_EVENT_BYTES as u64;
                while reader.by_ref().take(longest).read_until(b'\n', &mut line)? > 0 {
                    let text = str::from_utf8(&line).unwrap_or("not UTF-8");
                    restore(Input::Restore { channel, line: text.trim_ascii_end() });
                    line.clear();
                }
                if let Some(directory) = &journal.directory(&log)? {
                    restore(Input::RestoreDirectory { session: &log.session, directory });
                }
            }
        }
        Ok(adopted)
    }

    /// While the disk refuses, the room to wait in is not spent on `debug` events.
    pub(crate) fn append(&mut self, record: &Record) -> Result<(), Error> {
        let is_spared = self.is_failing && record.severity() == Severity::Debug;
        let journal = self.channels.get_mut(&record.channel()).filter(|_| !is_spared);
        let appended = journal.map(|journal| journal.append(record.session(), record.json()));
        appended.unwrap_or(Ok(())).inspect_err(|_| self.note_failure())
    }

    /// Returns the log that is still to be synced.
    pub(crate) fn append_to_sync(&mut self, record: &Record) -> Result<Option<PathBuf>, Error> {
        let journal = self.channels.get_mut(&record.channel());
        let appended = journal.map(|it| it.append_to_sync(record.session(), record.json()));
        appended.transpose().inspect_err(|_| self.note_failure())
    }

    pub(crate) fn locate(&mut self, channel: Channel, session: Arc<str>, directory: Arc<str>) {
        let key = (channel, session);
        self.unwritten_directories.remove(&key);
        let journal = self.channels.get(&channel);
        let Some(Err(error)) = journal.map(|journal| journal.locate(&key.1, &directory)) else {
            return;
        };
        match self.unwritten_directories.len() {
            0 => tracing::warn!("{error}; it will be written when the disk takes it"),
            UNWRITTEN_DIRECTORIES => drop(self.unwritten_directories.pop_first()),
            _ => {}
        }
        self.unwritten_directories.insert(key, directory);
        self.retry_at.get_or_insert(Instant::now() + RETRY_EVERY);
    }

    pub(crate) fn read(&self, channel: Channel, session: &str, at: u64) -> Result<Vec<u8>, Error> {
        self.channels.get(&channel).map_or(Ok(Vec::new()), |journal| journal.read(session, at))
    }

    pub(crate) fn note_failure(&mut self) {
        self.is_failing = true;
        self.retry_at.get_or_insert(Instant::now() + RETRY_EVERY);
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.retry_at.into_iter().chain(self.pruning.map(|(at, _)| at)).min()
    }

    /// Does what is due, and returns whether the journal has just recovered.
    pub(crate) fn tend(&mut self) -> bool {
        self.prune();
        let was_failing = self.is_failing;
        self.retry_at.is_some_and(|at| at <= Instant::now()) && self.flush() && was_failing
    }

    /// Returns whether no line is left waiting.
    pub(crate) fn flush(&mut self) -> bool {
        let is_flushed = self.channels.values_mut().all(|journal| journal.flush().is_ok());
        let lost: u64 = self.channels.values().map(Journal::lost).sum();
        if is_flushed && self.is_failing && lost > 0 {
            tracing::error!(
                "{lost} lines are missing from the journal: over 16 MiB waited for the disk"
            );
        }
        self.unwritten_directories.retain(|(channel, session), directory| {
            self.channels[channel].locate(session, directory).is_err()
        });
        self.is_failing = !is_flushed;
        let has_more = self.is_failing || !self.unwritten_directories.is_empty();
        self.retry_at = has_more.then(|| Instant::now() + RETRY_EVERY);
        is_flushed
    }

    fn to_restore(&self) -> Result<Vec<Past>, Error> {
        let mut sessions = BTreeMap::<String, Past>::new();
        for (&channel, journal) in &self.channels {
            for (modified, log) in journal.logs()? {
                let past = sessions.entry(log.session.clone()).or_default();
                let position = log.last_position()?;
                past.recency =
                    past.recency.max(Some((position.map_or(0, |it| it.epoch), modified)));
                // A companion opens nothing, and its logs are long.
                if channel != Channel::Companion {
                    past.open_work.extend(log.open_work()?);
                }
                past.logs.push((position, channel, log));
                past.logs.sort();
            }
        }
        let mut sessions: Vec<Past> = sessions.into_values().collect();
        sessions.sort_by_key(|past| past.recency);
        let older = sessions.len().saturating_sub(RESTORED_SESSIONS);
        sessions.extract_if(..older, |past| past.open_work.is_empty()).for_each(drop);
        Ok(sessions)
    }

    fn prune(&mut self) {
        let Some((at, age)) = self.pruning.as_mut().filter(|(at, _)| *at <= Instant::now()) else {
            return;
        };
        *at = Instant::now() + PRUNE_EVERY;
        for journal in self.channels.values_mut() {
            match journal.prune(*age) {
                Ok(0) => {}
                Ok(count) => tracing::info!("deleted {count} logs older than retain_days"),
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
}
