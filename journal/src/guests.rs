//! A hub's copy of the sessions that other machines report, in channels named `CHANNEL@DEVICE`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tapline_core::aep::Event;

use crate::devices::is_name_character;
use crate::error::{At, Error};
use crate::home::entries;
use crate::log::Log;
use crate::reading::Backwards;
use crate::{Device, Home, Journal, private};

/// Past either, all are forgotten, which costs each log a read when it is next written.
const KNOWN_LOGS: usize = 256;
const KNOWN_EVENTS: usize = 1 << 19;
/// How far back in a log a repeat is recognised. No emitter keeps more to send again.
const RECENT_EVENTS: usize = 1 << 16;
/// Further sources of one device share the channel `other`.
const CHANNELS_PER_DEVICE: usize = 32;
const MAX_CHANNEL_BYTES: usize = 64;

/// Appends the events of devices, each once, however often it is sent.
#[derive(Debug)]
pub struct GuestLogs {
    home: Home,
    hasher: RandomState,
    known: HashMap<PathBuf, HashSet<u64>>,
    channels: BTreeSet<String>,
}

impl GuestLogs {
    /// Nothing is created until something is appended.
    pub fn new(home: Home) -> Self {
        let channels = home.channels().unwrap_or_default().into_iter().collect();
        Self { home, hasher: RandomState::new(), known: HashMap::new(), channels }
    }

    /// Appends an event or a command to its session's log, if `source`, the session's, is a device's.
    pub fn append(&mut self, source: &str, event: &Event) -> Result<(), Error> {
        let (Some(channel), Some(session)) = (self.channel(source), event.session()) else {
            return Ok(());
        };
        let path = self.home.log_path(&channel, session);
        private::create_folder(&self.home.log_folder(&channel))?;
        let mut log = Log::open(&path, None).at(&path)?;
        if log.length() == 0 || !self.known.contains_key(&path) {
            self.learn(&path)?;
        }
        let identity = self.identity(event);
        let known = self.known.entry(path.clone()).or_default();
        if !known.contains(&identity) {
            log.append(format!("{}\n", event.json()).as_bytes()).at(&path)?;
            known.insert(identity);
        }
        if known.len() > 2 * RECENT_EVENTS {
            self.known.remove(&path);
        }
        Ok(())
    }

    /// As [`Journal::prune`], for every device's channels.
    pub fn prune(&self, age: Duration) -> Result<(), Error> {
        for channel in self.channels.iter().filter(|channel| device_of(channel).is_some()) {
            Journal::open_folder(&self.home, channel.clone())?.prune(age)?;
        }
        Ok(())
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

    fn learn(&mut self, path: &Path) -> Result<(), Error> {
        let events: usize = self.known.values().map(HashSet::len).sum();
        if self.known.len() >= KNOWN_LOGS || events >= KNOWN_EVENTS {
            self.known.clear();
        }
        let (mut log, mut recent) = (Backwards::open(path, u64::MAX).at(path)?, HashSet::new());
        while recent.len() < RECENT_EVENTS
            && let Some((_, event)) = log.previous().at(path)?
        {
            recent.insert(self.identity(&event));
        }
        self.known.insert(path.to_owned(), recent);
        Ok(())
    }

    fn identity(&self, event: &Event) -> u64 {
        self.hasher.hash_one((event.source(), event.id()))
    }
}

impl Home {
    /// Who has journalled this session: a device's name, or `None` for this machine.
    pub fn session_holders(&self, session: &str) -> Result<Vec<Option<String>>, Error> {
        let channels = self.channels()?;
        let holding = channels.iter().filter(|channel| self.log_path(channel, session).exists());
        Ok(holding.map(|channel| device_of(channel).map(str::to_owned)).collect())
    }

    fn channels(&self) -> Result<Vec<String>, Error> {
        let folders = entries(&self.path().join("logs"))?;
        Ok(folders.iter().filter_map(|it| Some(it.file_name()?.to_str()?.to_owned())).collect())
    }
}

fn device_of(channel: &str) -> Option<&str> {
    Some(channel.split_once('@')?.1)
}
