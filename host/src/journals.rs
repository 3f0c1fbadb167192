//! A machine's journals, one for each of its channels: restoring from them, and their upkeep.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use tapline_core::aep::{MAX_EVENT_BYTES, Severity};
use tapline_core::{Channel, Config, Input, Machine, Record};
use tapline_journal::{Error, Home, Journal};

/// A quarter of the sessions that a machine can hold.
const RESTORED_LOGS: usize = 1024;
const RETRY_EVERY: Duration = Duration::from_secs(2);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

#[derive(Debug, Default)]
pub(crate) struct Journals {
    channels: BTreeMap<Channel, Journal>,
    /// Set while lines are waiting for the disk.
    retry_at: Option<Instant>,
    pruning: Option<(Instant, Duration)>,
}

impl Journals {
    pub(crate) fn open(
        home: &Home,
        config: &Config,
        retention: Option<Duration>,
    ) -> Result<Self, Error> {
        let open =
            |channel: Channel| Ok((channel, Journal::open(home, &channel.name(&config.profile))?));
        let channels = config.channels().into_iter().map(open).collect::<Result<_, Error>>()?;
        let mut journals =
            Self { channels, retry_at: None, pruning: retention.map(|age| (Instant::now(), age)) };
        journals.prune();
        Ok(journals)
    }

    /// Gives the machine the logs that were written last, oldest first.
    pub(crate) fn restore(&self, machine: &mut Machine) -> Result<(), crate::Error> {
        let mut logs = Vec::new();
        for (channel, journal) in &self.channels {
            logs.extend(
                journal.logs()?.into_iter().map(|(modified, log)| (modified, *channel, log)),
            );
        }
        logs.sort();
        let mut line = Vec::new();
        for (_, channel, log) in &logs[logs.len().saturating_sub(RESTORED_LOGS)..] {
            let journal = &self.channels[channel];
            let mut reader = BufReader::with_capacity(64 * 1024, journal.recover(log)?);
            while reader.by_ref().take(2 * MAX_EVENT_BYTES as u64).read_until(b'\n', &mut line)? > 0
            {
                let text = str::from_utf8(&line).unwrap_or("not UTF-8");
                machine.handle(
                    Duration::ZERO,
                    Input::Restore { channel: *channel, line: text.trim_ascii_end() },
                );
                line.clear();
            }
            if let Some(directory) = journal.directory(log)? {
                machine.handle(
                    Duration::ZERO,
                    Input::RestoreDirectory { session: &log.session, directory: &directory },
                );
            }
        }
        Ok(())
    }

    pub(crate) fn get(&self, channel: Channel) -> Option<&Journal> {
        self.channels.get(&channel)
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.retry_at.is_some()
    }

    /// While the disk refuses, the room to wait in is not spent on `debug` events.
    pub(crate) fn append(&mut self, record: &Record, synced: bool) -> Result<(), Error> {
        let is_spared = self.is_failing() && record.severity() == Severity::Debug;
        let appended = match self.channels.get_mut(&record.channel()) {
            Some(journal) if synced => journal.append_synced(record.session(), record.json()),
            Some(journal) if !is_spared => journal.append(record.session(), record.json()),
            _ => Ok(()),
        };
        if appended.is_err() {
            self.retry_at.get_or_insert(Instant::now() + RETRY_EVERY);
        }
        appended
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.retry_at.into_iter().chain(self.pruning.map(|(at, _)| at)).min()
    }

    /// Does what is due, and returns whether the journal has just recovered.
    pub(crate) fn tend(&mut self) -> bool {
        self.prune();
        self.retry_at.is_some_and(|at| at <= Instant::now()) && self.flush()
    }

    /// Returns whether nothing is left waiting.
    pub(crate) fn flush(&mut self) -> bool {
        let is_flushed = self.channels.values_mut().all(|journal| journal.flush().is_ok());
        let lost: u64 = self.channels.values().map(Journal::lost).sum();
        if is_flushed && self.is_failing() && lost > 0 {
            tracing::error!(
                "{lost} lines are missing from the journal: over 16 MiB waited for the disk"
            );
        }
        self.retry_at = (!is_flushed).then(|| Instant::now() + RETRY_EVERY);
        is_flushed
    }

    fn prune(&mut self) {
        let Some((at, age)) = self.pruning.as_mut().filter(|(at, _)| *at <= Instant::now()) else {
            return;
        };
        *at = Instant::now() + PRUNE_EVERY;
        for journal in self.channels.values_mut() {
            match journal.prune(*age) {
                Ok(0) => {}
                Ok(count) => tracing::info!("deleted {count} logs older than AEP_RETAIN_DAYS"),
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
}
