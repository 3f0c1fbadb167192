//! A simulated host: a fake clock, a journal in memory, and links that a test works by hand.
//!
//! The journal answers at once. Every other request stays open until a test answers it.

pub(crate) mod bus;
pub(crate) mod commands;
mod links;
mod observe;
pub(crate) mod rules;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tapline_core::aep::Event;
use tapline_core::policy::Policy;
use tapline_core::{
    Channel, Config, Effect, Errand, Failure, Id, Input, Machine, Mode, Profile, Record, Request,
    Start,
};

pub(crate) use observe::{outline, text};

pub(crate) const SESSION: &str = "ses_1";
pub(crate) const DIRECTORY: &str = "/srv/shop";
pub(crate) const FIRST_START: Duration = Duration::from_secs(1_800_000_000);
/// How much of a log one read gives.
const READ_BYTES: usize = 100_000;

pub(crate) fn bridge(mode: Mode) -> Config {
    let mut config = Config::new(Profile::OPENCODE);
    (config.bridge, config.journal) = (Some(mode), true);
    config
}

/// A primary bridge whose gate is on.
pub(crate) fn gated() -> Config {
    let mut config = bridge(Mode::Primary);
    config.control = true;
    config
}

pub(crate) fn daemon() -> Config {
    let mut config = Config::new(Profile::OPENCODE);
    (config.plugins, config.journal) = (true, true);
    config
}

/// What the journal does with a synced append.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disk {
    Quick,
    /// It waits for [`Host::finish_syncs`].
    Slow,
    Full,
}

pub(crate) struct Host {
    pub(crate) config: Config,
    pub(crate) machine: Machine,
    pub(crate) disk: Disk,
    /// Whether the agent's server sends heartbeats.
    pub(crate) agent_is_up: bool,
    /// How many more effects are carried out before the process dies.
    pub(crate) fuse: Option<usize>,
    /// Since the first start. The machine's own clock begins again at each.
    pub(crate) clock: Duration,
    pub(crate) effects: Vec<Effect>,
    /// The clock at each of them.
    pub(crate) effect_times: Vec<Duration>,
    pub(crate) emitted: Vec<Event>,
    /// The same, while `keeps_values`. Long searches go without, since making them is slow.
    pub(crate) events: Vec<Value>,
    pub(crate) keeps_values: bool,
    /// What was to go into the journal, even if the disk was full.
    pub(crate) appended: Vec<Event>,
    pub(crate) journal: Vec<Record>,
    /// The requests that are neither answered nor abandoned.
    pub(crate) open: Vec<(Id, Request)>,
    /// The same, of those for the machine's own files and processes.
    pub(crate) errands: Vec<(Id, Errand)>,
    pub(crate) stream: Option<Id>,
    pub(crate) socket: Option<Id>,
    policy: Option<Policy>,
    started: Duration,
    epoch: u64,
    directories: BTreeMap<Arc<str>, Arc<str>>,
    syncs: Vec<Id>,
    events_seen: usize,
    effects_before_start: usize,
}

impl Host {
    /// A host whose agent has not been heard from.
    pub(crate) fn new(config: Config) -> Self {
        let mut host = Self {
            machine: Machine::new(config.clone(), start(1, Duration::ZERO)),
            config,
            disk: Disk::Quick,
            agent_is_up: false,
            fuse: None,
            clock: Duration::ZERO,
            effects: Vec::new(),
            effect_times: Vec::new(),
            emitted: Vec::new(),
            events: Vec::new(),
            keeps_values: true,
            appended: Vec::new(),
            journal: Vec::new(),
            open: Vec::new(),
            errands: Vec::new(),
            stream: None,
            socket: None,
            policy: None,
            started: Duration::ZERO,
            epoch: 1,
            directories: BTreeMap::new(),
            syncs: Vec::new(),
            events_seen: 0,
            effects_before_start: 0,
        };
        host.input(Input::Tick);
        host
    }

    /// Attached to OpenCode 1.x.
    pub(crate) fn attached(config: Config) -> Self {
        let mut host = Self::new(config);
        host.attach(&bus::connected());
        host
    }

    /// With a run open in [`SESSION`].
    pub(crate) fn running(config: Config) -> Self {
        let mut host = Self::attached(config);
        host.bus([bus::prompt("msg_1"), bus::busy()]);
        host.expect(["run.started"]);
        host
    }

    /// With the permission `per_1` open in that run.
    pub(crate) fn asking(config: Config) -> Self {
        let mut host = Self::running(config);
        host.bus([bus::ask("per_1")]);
        host.expect(["attention.requested"]);
        host
    }

    pub(crate) fn input(&mut self, input: Input<'_>) {
        self.machine.handle(self.clock - self.started, input);
        while let Some(effect) = self.machine.poll_effect() {
            if self.fuse == Some(0) {
                continue;
            }
            self.fuse = self.fuse.map(|left| left - 1);
            self.effects.push(effect.clone());
            self.effect_times.push(self.clock);
            self.carry_out(effect);
        }
    }

    pub(crate) fn unix_millis(&self) -> i64 {
        (FIRST_START + self.clock).as_millis() as i64
    }

    pub(crate) fn wait_seconds(&mut self, seconds: u64) {
        self.wait(Duration::from_secs(seconds));
    }

    /// Wakes the machine only when it has asked to be woken, or for a heartbeat.
    pub(crate) fn wait(&mut self, time: Duration) {
        let end = self.clock + time;
        while self.clock < end {
            let heartbeat = self.clock + Duration::from_secs(10);
            let due = self.machine.poll_timeout().map(|due| self.started + due);
            assert!(due.is_none_or(|due| due > self.clock), "a timer stays due after an input");
            self.clock = due.unwrap_or(end).min(heartbeat).min(end);
            if due == Some(self.clock) {
                self.input(Input::Tick);
            }
            if self.agent_is_up && self.machine.health().source {
                self.stream_bytes(b": heartbeat\n\n");
            }
        }
    }

    pub(crate) fn finish_syncs(&mut self) {
        for id in std::mem::take(&mut self.syncs) {
            self.input(Input::Done { id, result: Ok(()) });
        }
    }

    /// Kills the process, and starts another on the same journal. No link is up yet.
    pub(crate) fn restart(&mut self) {
        (self.epoch, self.started) = (self.epoch + 1, self.clock);
        self.machine = Machine::new(self.config.clone(), start(self.epoch, self.clock));
        (self.stream, self.socket, self.fuse) = (None, None, None);
        self.effects_before_start = self.effects.len();
        self.open.clear();
        self.errands.clear();
        self.syncs.clear();
        for record in self.logs_oldest_first() {
            let line = Input::Restore { channel: record.channel(), line: record.json() };
            self.machine.handle(Duration::ZERO, line);
        }
        for (session, directory) in &self.directories {
            self.machine.handle(Duration::ZERO, Input::RestoreDirectory { session, directory });
        }
        self.policy.take().into_iter().for_each(|policy| self.enforce(policy));
        self.input(Input::Tick);
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Emit(record) => self.emit(record.json()),
            Effect::Append { record, sync } => self.append(record, sync),
            Effect::Locate { session, directory, .. } => {
                self.directories.insert(session, directory);
            }
            Effect::Read { id, channel, session, offset } => {
                let log = self.log(channel, &session);
                let rest = &log.as_bytes()[offset as usize..];
                self.report(Input::Data { id, bytes: &rest[..rest.len().min(READ_BYTES)] });
                self.report(Input::Done { id, result: Ok(()) });
            }
            Effect::Http { id, request } if request.streaming => self.stream = Some(id),
            Effect::Http { id, request } => self.open.push((id, request)),
            Effect::Local { id, errand } => self.errands.push((id, errand)),
            Effect::Connect { id } => self.socket = Some(id),
            Effect::Close { id } => {
                self.open.retain(|(open, _)| *open != id);
                self.errands.retain(|(open, _)| *open != id);
                self.stream.take_if(|stream| *stream == id);
                self.socket.take_if(|socket| *socket == id);
            }
            _ => {}
        }
    }

    fn emit(&mut self, json: &str) {
        let parsed = self.appended.last().filter(|event| **event.json() == *json).cloned();
        self.emitted.push(parsed.unwrap_or_else(|| Event::parse(json).unwrap()));
        self.events.extend(self.keeps_values.then(|| json.parse().unwrap()));
    }

    fn append(&mut self, record: Record, sync: Option<Id>) {
        self.appended.push(Event::parse(record.json()).unwrap());
        if self.disk != Disk::Full {
            self.journal.push(record);
        }
        let Some(id) = sync else { return };
        match self.disk {
            Disk::Quick => self.report(Input::Done { id, result: Ok(()) }),
            Disk::Slow => self.syncs.push(id),
            Disk::Full => {
                self.report(Input::Done { id, result: Err(Failure::Broken("disk full")) })
            }
        }
    }

    /// The journal as a host reads it: one whole log after another, by when each last grew.
    fn logs_oldest_first(&self) -> Vec<Record> {
        let indexed = self.journal.iter().enumerate();
        let last_lines: BTreeMap<_, _> =
            indexed.map(|(index, record)| ((record.channel(), record.session()), index)).collect();
        let mut records = self.journal.clone();
        records.sort_by_key(|record| last_lines[&(record.channel(), record.session())]);
        records
    }

    fn log(&self, channel: Channel, session: &str) -> String {
        let records = self.journal.iter();
        let own =
            records.filter(|record| (record.channel(), record.session()) == (channel, session));
        own.flat_map(|record| [record.json(), "\n"]).collect()
    }

    /// An input in the middle of draining.
    fn report(&mut self, input: Input<'_>) {
        self.machine.handle(self.clock - self.started, input);
    }
}

fn start(epoch: u64, clock: Duration) -> Start {
    Start::new(epoch, 7, SystemTime::UNIX_EPOCH + FIRST_START + clock)
}
