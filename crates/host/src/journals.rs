//! A machine's journals, one for each of its channels: restoring from them, and their upkeep.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tapline_core::aep::{Event, Severity};
use tapline_core::{Channel, Config, Input, Machine, Record};
use tapline_journal::{Checkpoint, Error, Home, Journal, Recollection, recall};

use crate::checkpoints::CheckpointSchedule;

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
    schedule: CheckpointSchedule,
}

impl Journals {
    pub(crate) fn open(
        home: &Home,
        config: &Config,
        retention: Option<Duration>,
    ) -> Result<Self, Error> {
        let open =
            |channel: Channel| Ok((channel, Journal::open(home, &channel.name(&config.profile))?));
        Ok(Self {
            channels: config.channels().into_iter().map(open).collect::<Result<_, Error>>()?,
            pruning: retention.map(|age| (Instant::now(), age)),
            ..Self::default()
        })
    }

    /// Gives the machine what it needs of its earlier sessions, oldest first. Returns the events of
    /// their open work.
    pub(crate) fn restore(&self, home: &Home, machine: &mut Machine) -> Result<Vec<Event>, Error> {
        let (channels, journals): (Vec<Channel>, Vec<&Journal>) = self.channels.iter().unzip();
        let mut restore = |input: Input<'_>| machine.handle(Duration::ZERO, input);
        let mut adopted = Vec::new();
        for past in by_session(recall(&journals)?) {
            let (channel, journal) = (channels[past.journal], journals[past.journal]);
            past.read(journal, |line| {
                let line = str::from_utf8(line).unwrap_or("not UTF-8");
                restore(Input::Restore { channel, line });
            })?;
            if let Some(directory) = &home.stored_directory(&past.log)? {
                restore(Input::RestoreDirectory { session: &past.log.session, directory });
            }
            adopted.extend(past.open_work()?);
        }
        Ok(adopted)
    }

    /// While the disk refuses, the room to wait in is not spent on `debug` events.
    pub(crate) fn append(&mut self, record: &Record) -> Result<(), Error> {
        self.schedule.note(record);
        let is_spared = self.is_failing && record.severity() == Severity::Debug;
        let journal = self.channels.get_mut(&record.channel()).filter(|_| !is_spared);
        let appended = journal.map(|journal| journal.append(record.session(), record.json()));
        appended.unwrap_or(Ok(())).inspect_err(|_| self.note_failure())
    }

    /// Returns the log that is still to be synced.
    pub(crate) fn append_to_sync(&mut self, record: &Record) -> Result<Option<PathBuf>, Error> {
        self.schedule.note(record);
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
        [self.retry_at, self.pruning.map(|(at, _)| at), self.schedule.deadline()]
            .into_iter()
            .flatten()
            .min()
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

    /// The checkpoints that are due to be sent away.
    pub(crate) fn checkpoints(&mut self) -> Vec<Checkpoint> {
        self.schedule.take_due(&self.channels)
    }

    pub(crate) fn seal(&self) {
        for error in self.channels.values().filter_map(|journal| journal.seal().err()) {
            tracing::error!("stopping with lines that are not sealed: {error}");
        }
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

/// Puts each session's logs together, in the order of their positions.
fn by_session(mut logs: Vec<Recollection>) -> Vec<Recollection> {
    let mut latest = BTreeMap::new();
    for Recollection { log, recency, .. } in &logs {
        let latest = latest.entry(log.session.clone()).or_insert(*recency);
        *latest = (*recency).max(*latest);
    }
    logs.sort_by_cached_key(|Recollection { log, recency: (epoch, _, seq), journal, .. }| {
        (latest[&log.session], log.session.clone(), *epoch, *seq, *journal)
    });
    logs
}
