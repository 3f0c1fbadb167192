//! A hub's copy of the sessions that other machines report, in channels named `CHANNEL@DEVICE`.
//!
//! They share one seal. Several relays can share a state folder, so each takes it for a lease of
//! a few seconds, and leaves all sealed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::Duration;

use tapline_common::files::{self, At};
use tapline_core::aep::{Event, OpenWork, Severity};

use crate::devices::is_name_character;
use crate::index::Index;
use crate::lines::Backwards;
use crate::seal::{GUESTS, LogName, Seal};
use crate::{Device, Error, Home, names, retention};

/// Past either, all are forgotten, which costs each log a read when it is next written.
const KNOWN_LOGS: usize = 256;
const KNOWN_EVENTS: usize = 1 << 19;
/// How far back in a log a repeat is recognised. No emitter keeps more to send again.
const RECENT_EVENTS: usize = 1 << 16;
/// Further sources of one device share the channel `other`.
const CHANNELS_PER_DEVICE: usize = 32;
const MAX_CHANNEL_BYTES: usize = 64;
/// Of the devices' logs, the latest that a start reads for open work.
const RECALLED_LOGS: usize = 256;

/// Appends the events of devices, each once, however often it is sent.
#[derive(Debug)]
pub struct GuestLogs {
    home: Home,
    known: KnownEvents,
    channels: BTreeSet<String>,
    lease: Option<SealLease>,
}

/// The latest events of the logs that are being written, by a hash of their source and id.
#[derive(Debug, Default)]
struct KnownEvents {
    hasher: RandomState,
    logs: HashMap<PathBuf, HashSet<u64>>,
}

#[derive(Debug)]
struct SealLease {
    seal: Seal,
    indexes: BTreeMap<String, Index>,
    _lock: File,
}

impl SealLease {
    /// Waits for that of another process to end.
    fn join<'a>(lease: &'a mut Option<Self>, home: &Home) -> Result<&'a mut Self, Error> {
        if let Some(lease) = lease {
            return Ok(lease);
        }
        let turn = files::lock(&home.state_folder()?.join(format!("{GUESTS}.lock")))?;
        let seal = Seal::open(home, GUESTS)?;
        Ok(lease.insert(Self { seal, indexes: BTreeMap::new(), _lock: turn }))
    }
}

impl GuestLogs {
    /// Nothing is created until something is appended.
    pub fn new(home: Home) -> Self {
        let channels = home.channels().unwrap_or_default().into_iter().collect();
        Self { home, known: KnownEvents::default(), channels, lease: None }
    }

    /// Appends an event or a command to its session's log, if `source`, the session's, is a device's.
    /// Call [`seal`](Self::seal) soon after: until then other processes wait to append.
    pub fn append(&mut self, source: &str, event: &Event) -> Result<(), Error> {
        let (Some(channel), Some(session)) = (self.channel(source), event.session()) else {
            return Ok(());
        };
        let Self { home, known, lease, .. } = self;
        let SealLease { seal, indexes, .. } = SealLease::join(lease, home)?;
        let name = LogName::new(&channel, &names::encode(session));
        let index = indexes.entry(channel.clone()).or_insert_with(|| Index::new(home, &channel));
        index.note(name.stem());
        files::create_folder(&home.log_folder(&channel))?;
        let mut log = seal.open_log(&name, None)?;
        let identity = known.identity(event);
        let recent = known.of(name.path(home), log.length == 0)?;
        if !recent.contains(&identity) {
            seal.append(&name, &mut log, format!("{}\n", event.json()).as_bytes())?;
            recent.insert(identity);
        }
        Ok(())
    }

    /// Seals what has been appended, and lets other processes append. Dropping it does so too.
    pub fn seal(&mut self) -> Result<(), Error> {
        let Some(lease) = self.lease.take() else { return Ok(()) };
        lease.seal.rest()?;
        lease.indexes.values().filter(|index| index.is_due()).try_for_each(Index::refresh)
    }

    /// As [`Journal::prune`](crate::Journal::prune), for every device's channels.
    pub fn prune(&mut self, age: Duration) -> Result<(), Error> {
        let Self { home, channels, lease, .. } = self;
        let pruned = channels.iter().filter(|it| device_of(it).is_some()).try_for_each(|channel| {
            let index = Index::new(home, channel);
            let SealLease { seal, indexes, .. } = SealLease::join(lease, home)?;
            let index = indexes.get(channel).unwrap_or(&index);
            retention::prune(home, channel, seal, index, age).map(drop)
        });
        pruned.and(self.seal())
    }

    fn channel(&mut self, source: &str) -> Option<String> {
        let is_safe = |part: &&str| part.chars().all(is_name_character) && !part.starts_with('.');
        let device = Device::name_in(source).filter(is_safe)?;
        // In `aep://DEVICE/device/agent/AGENT/CHANNEL`; other emitters go on with `session/ID`.
        let parts = source.split('/').skip(4).take_while(|part| *part != "session").take(3);
        let own =
            parts.last().filter(|it| is_safe(it) && (1..MAX_CHANNEL_BYTES).contains(&it.len()));
        let channel = format!("{}@{device}", own.unwrap_or("other"));
        if !self.channels.contains(&channel) {
            let others = self.channels.iter().filter(|other| device_of(other) == Some(device));
            if others.count() >= CHANNELS_PER_DEVICE {
                return Some(format!("other@{device}"));
            }
            self.channels.insert(channel.clone());
        }
        Some(channel)
    }
}

impl KnownEvents {
    /// Those of one log. They are read from it, unless they are known and it is not new.
    fn of(&mut self, path: PathBuf, is_new: bool) -> Result<&mut HashSet<u64>, Error> {
        if is_new || self.logs.get(&path).is_none_or(|known| known.len() > 2 * RECENT_EVENTS) {
            self.logs.remove(&path);
            let events: usize = self.logs.values().map(HashSet::len).sum();
            if self.logs.len() >= KNOWN_LOGS || events >= KNOWN_EVENTS {
                self.logs.clear();
            }
            let (mut log, mut recent) =
                (Backwards::open(&path, u64::MAX).at(&path)?, HashSet::new());
            while recent.len() < RECENT_EVENTS
                && let Some((_, event)) = log.previous_event(Severity::Info).at(&path)?
            {
                recent.insert(self.identity(&event));
            }
            self.logs.insert(path.clone(), recent);
        }
        Ok(self.logs.entry(path).or_default())
    }

    fn identity(&self, event: &Event) -> u64 {
        self.hasher.hash_one((event.source(), event.id()))
    }
}

impl Drop for GuestLogs {
    fn drop(&mut self) {
        drop(self.seal().inspect_err(|error| tracing::warn!("cannot seal the journal: {error}")));
    }
}

impl Home {
    /// What the devices' sessions had open when they were last heard, with those sessions' names.
    pub fn guests_open_work(&self) -> Result<Vec<Event>, Error> {
        let (devices, mut logs) = (self.devices()?, Vec::new());
        for channel in self.channels()? {
            if devices.iter().any(|device| Some(&*device.name) == device_of(&channel)) {
                logs.extend(self.channel_logs(&channel)?);
            }
        }
        logs.sort_by_cached_key(|log| std::cmp::Reverse(log.written()));
        let mut open = Vec::new();
        for log in logs.iter().take(RECALLED_LOGS) {
            let (events, mut work) =
                (crate::summary::condense(&log.path).at(&log.path)?, OpenWork::default());
            events.iter().for_each(|event| drop(work.apply(event, || ())));
            if work.marks().next().is_some() {
                open.extend(events);
            }
        }
        Ok(open)
    }

    /// Who has journalled this session: a device's name, or `None` for this machine.
    pub fn session_holders(&self, session: &str) -> Result<Vec<Option<String>>, Error> {
        let channels = self.channels()?;
        let holding = channels.iter().filter(|channel| self.log_path(channel, session).exists());
        Ok(holding.map(|channel| device_of(channel).map(str::to_owned)).collect())
    }
}

fn device_of(channel: &str) -> Option<&str> {
    Some(channel.split_once('@')?.1)
}
