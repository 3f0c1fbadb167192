//! A machine with its clock, journal and log. What is left for a runtime is the network.

use std::collections::VecDeque;
use std::io;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use tapline_core::aep::{Event, Severity};
use tapline_core::{
    Effect, Failure, Groundwork, Health, Id, Input, Machine, Notice, Peer, Program, Record, Start,
};
use tapline_journal::Checkpoint;

use crate::answers::{Answer, Failed};
use crate::errands::{Errands, stored_schedule};
use crate::handle::Embedder;
use crate::health::HealthServer;
use crate::journals::Journals;
use crate::policy_file::PolicyFile;
use crate::servers::Servers;
use crate::tasks::Launcher;
use crate::waker::DriverWaker;
use crate::writer::{Job, Outcome, Writer};
use crate::{Error, Handle, Report, Settings, Task, Traces, listeners};

/// The monotonic clock stands still during a suspend. A larger gap to the wall clock is mended.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(1);
/// How long a stop waits for the journal.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// Drives a [`Machine`], and does all of its effects but the network's.
///
/// Call [`next_task`](Self::next_task) until it gives `None`, then wait for a [`Report`] or the
/// [`deadline`](Self::deadline), and [`handle`](Self::handle) whichever came. The journal is
/// written on other threads, and a task is given out only after the lines before it are appended.
#[derive(Debug)]
pub struct Driver {
    machine: Machine,
    settings: Arc<Settings>,
    health_servers: Vec<HealthServer>,
    writer: Option<Writer>,
    errands: Errands,
    /// The answers to what has been asked of `errands` and `launcher`, and no more.
    answers: Receiver<(Id, Answer)>,
    launcher: Option<Launcher>,
    policy: Option<PolicyFile>,
    traces: Option<Traces>,
    /// In the machine's order, each with the writer's mark that it waits for.
    held: VecDeque<(u64, Held)>,
    exit_by: Option<Instant>,
    embedder: Option<Embedder>,
    /// What an earlier start left open, for a handle that is made before the machine runs.
    adopted: Vec<Event>,
    waker: DriverWaker,
    started: Instant,
    wall_clock_at_start: SystemTime,
    servers: Servers,
}

#[derive(Debug)]
enum Held {
    Task(Task),
    Event(Record),
    Spawn(Id, Program),
    Prepare(Id, Groundwork),
    /// Traces that the machine has read.
    Traces(Vec<String>),
}

impl Driver {
    /// Locks the journal's channels, takes a new epoch, and restores what was open.
    pub fn open(settings: &Settings) -> Result<Self, Error> {
        let (settings, mut config) = (Arc::new(settings.clone()), settings.config.clone());
        (config.relay, config.journal) = (settings.relay.is_some(), settings.home.is_some());
        let waker = DriverWaker::default();
        let (reporter, answers) = waker.channel();
        let launcher = Launcher::new(settings.clone(), reporter.clone(), waker.clone());
        config.starting.take_if(|_| launcher.is_none());
        config.tallies = config.journal && settings.tally.is_some();
        config.app_server = settings.app_server.is_some();
        config.queries =
            settings.queries.iter().filter(|_| config.journal).map(|it| it.0).collect();
        if config.bridge.is_some() && settings.agent.is_none() {
            return Err(Error::setting(
                "agent",
                "a bridge needs the address of the agent's server",
            ));
        }
        let servers = Servers::new(settings.agent.clone(), settings.relay.clone())?;
        let (journals, epoch) = match &settings.home {
            Some(home) => {
                (Some(Journals::open(home, &config, settings.retention)?), home.next_epoch()?)
            }
            None => (None, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()),
        };
        config.redaction.secrets.extend(settings.own_tokens(servers.endpoint(Peer::Relay)));
        let traces = settings.home.clone().filter(|_| config.plugins);
        let traces = traces.map(|home| Traces::new(home, config.profile));
        if let Some(Err(error)) = traces.as_ref().map(|traces| traces.set_ceiling(&config)) {
            tracing::warn!("could not tell hooks what they may keep: {error}");
        }
        config.schedule = stored_schedule(&settings)?;
        let seed = getrandom::u64().map_err(io::Error::from)?;
        let (wall_clock_at_start, started) = (SystemTime::now(), Instant::now());
        let mut machine = Machine::new(config, Start::new(epoch, seed, wall_clock_at_start));
        let stored = journals.as_ref().zip(settings.home.as_ref());
        let adopted = stored.map(|(all, home)| all.restore(home, &mut machine)).transpose()?;
        Ok(Self {
            machine,
            health_servers: Vec::new(),
            writer: journals.map(|journals| Writer::start(journals, waker.clone())).transpose()?,
            errands: Errands::start(settings.clone(), reporter)?,
            answers,
            launcher,
            policy: settings.home.clone().map(PolicyFile::new),
            traces,
            held: VecDeque::new(),
            exit_by: None,
            embedder: None,
            adopted: adopted.unwrap_or_default(),
            waker,
            started,
            wall_clock_at_start,
            servers,
            settings,
        })
    }

    /// Serves `/healthz` on the ports of its settings, and gives the socket at which plugins
    /// connect, if it takes any. Only the user can reach that.
    pub fn listen(&mut self) -> Result<Option<UnixListener>, Error> {
        // First, so that whoever has had an answer from `/healthz` finds the socket.
        let plugins = listeners::bind_plugins(&self.settings)?;
        self.health_servers = listeners::serve_health(&self.settings, &self.health())?;
        Ok(plugins)
    }

    /// Applies the state folder's `policy.toml`. Otherwise one that exists is reported as not applied.
    #[cfg(feature = "policy")]
    #[must_use]
    pub fn with_policy(mut self) -> Self {
        self.policy.iter_mut().for_each(|file| file.parse = Some(crate::rules::parse));
        self
    }

    /// `wake` is called from other threads when [`handle`](Self::handle) is due before its
    /// deadline, and must not block. Call it before running.
    pub fn wake_with(&mut self, wake: impl Fn() + Send + 'static) {
        self.waker.connect(Box::new(wake));
    }

    /// The embedder's way to this machine's events and commands. Take it before running.
    pub fn embedder_handle(&mut self) -> Handle {
        let open = || Embedder::new(self.waker.clone(), std::mem::take(&mut self.adopted));
        self.embedder.get_or_insert_with(open).handle()
    }

    /// Takes a report, or `None` when the deadline has come or the driver was woken.
    pub fn handle(&mut self, report: Option<Report>) {
        self.adopted = Vec::new();
        let (elapsed, wall_clock) = (self.started.elapsed(), SystemTime::now());
        let drift = wall_clock.duration_since(self.wall_clock_at_start + elapsed);
        if drift.unwrap_or_else(|behind| behind.duration()) > CLOCK_TOLERANCE {
            self.wall_clock_at_start = wall_clock - elapsed;
            self.input(Input::WallClock(wall_clock));
        }
        if let Some(policy) = self.policy.as_mut().and_then(PolicyFile::news) {
            self.machine.handle(elapsed, Input::Policy(&policy));
        }
        // What a hook has missed comes before what the next one says.
        let is_hook = matches!(report, Some(Report::PluginConnected(_)));
        let due = self.traces.as_mut().filter(|it| is_hook || it.deadline() <= Instant::now());
        if let Some((names, lines)) = due.and_then(Traces::take) {
            self.input(Input::Missed(&lines));
            self.carry_out_effects();
            self.hold(Held::Traces(names));
        }
        while let Some(outcome) = self.writer.as_mut().and_then(Writer::next_outcome) {
            self.take_outcome(outcome);
        }
        while let Ok((id, answer)) = self.answers.try_recv() {
            self.take_answer(id, answer);
        }
        for report in self.launcher.as_mut().map(Launcher::take_reports).unwrap_or_default() {
            self.input(report.as_input());
        }
        for command in self.embedder.as_ref().map(Embedder::take_commands).unwrap_or_default() {
            self.input(Input::Command(&command));
        }
        self.input(report.as_ref().map_or(Input::Tick, Report::as_input));
    }

    /// The next piece of network work.
    pub fn next_task(&mut self) -> Option<Task> {
        self.carry_out_effects();
        let writer = &mut self.writer;
        let is_due = |mark| writer.as_ref().is_none_or(|writer| writer.has_reached(mark));
        while let Some((_, held)) = self.held.pop_front_if(|(mark, _)| is_due(*mark)) {
            match held {
                Held::Task(task) => {
                    if !self.launcher.as_mut().is_some_and(|launcher| launcher.takes(&task)) {
                        return Some(task);
                    }
                }
                Held::Spawn(id, program) => {
                    self.launcher.iter_mut().for_each(|it| it.spawn(id, &program))
                }
                Held::Prepare(id, work) => {
                    if let Some(launcher) = &self.launcher {
                        launcher.prepare(id, work);
                    }
                }
                Held::Event(record) => self.embedder.iter().for_each(|it| it.emit(&record)),
                // Otherwise they stay for the next start.
                Held::Traces(names) if self.machine.health().journal_error.is_none() => {
                    self.traces.iter_mut().for_each(|traces| traces.remove(&names))
                }
                Held::Traces(_) => {}
            }
        }
        self.health_servers.iter().for_each(|server| server.show(self.machine.health()));
        self.exit_by.take_if(|at| *at <= Instant::now() && !self.held.is_empty())?;
        tracing::error!("stopping with lines unwritten: the journal's disk does not answer");
        writer.iter_mut().for_each(Writer::abandon);
        Some(Task::Exit)
    }

    /// When to call [`handle`](Self::handle) if no report comes first.
    pub fn deadline(&self) -> Option<Instant> {
        let timeout =
            self.machine.poll_timeout().and_then(|timeout| self.started.checked_add(timeout));
        let ack = self.embedder.as_ref().and_then(Embedder::deadline);
        let policy = self.policy.as_ref().and_then(PolicyFile::deadline);
        let traces = self.traces.as_ref().map(Traces::deadline);
        [timeout, ack, policy, traces, self.exit_by].into_iter().flatten().min()
    }

    /// Whether the journal is far behind. Reports should then wait in their sockets; if they come
    /// regardless, [`handle`](Self::handle) ends up waiting for the disk.
    pub fn is_congested(&self) -> bool {
        self.writer.as_ref().is_some_and(Writer::is_congested)
    }

    /// The state of the links, for `/healthz`.
    pub fn health(&self) -> Health {
        self.machine.health()
    }

    fn input(&mut self, input: Input<'_>) {
        self.machine.handle(self.started.elapsed(), input);
    }

    fn carry_out_effects(&mut self) {
        while let Some(effect) = self.machine.poll_effect() {
            self.carry_out(effect);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Append { record, sync } => self.submit(Job::Append { record, sync }),
            Effect::Locate { channel, session, directory } => {
                self.submit(Job::Locate { channel, session, directory })
            }
            Effect::Read { id, channel, session, offset } => {
                self.submit(Job::Read { id, channel, session, offset })
            }
            Effect::Emit(record) if self.embedder.is_some() => self.hold(Held::Event(record)),
            Effect::Emit(_) => {}
            Effect::Send { id, text } => self.hold(Held::Task(Task::Send(id, text))),
            Effect::Close { id } => self.hold(Held::Task(Task::Close(id))),
            Effect::Spawn { id, program } => self.hold(Held::Spawn(id, program)),
            Effect::Prepare { id, work } => self.hold(Held::Prepare(id, work)),
            Effect::Http { id, request } => {
                let request = self.servers.http_request(request);
                self.start(id, request.map(|request| Task::Http(id, request.into())));
            }
            Effect::Connect { id } => {
                let request = self.servers.socket_request();
                self.start(id, request.map(|request| Task::Connect(id, request.into())));
            }
            Effect::ConnectAppServer { id } => {
                let socket = self.settings.app_server.clone().unwrap_or_default();
                self.hold(Held::Task(Task::ConnectLocal(id, socket)));
            }
            Effect::Local { id, errand } => self.errands.ask(id, errand),
            Effect::Query { id, query } => self.errands.query(id, query),
            Effect::Notice(notice) => self.log(&notice),
            Effect::Stopped => {
                self.submit(Job::Flush);
                self.hold(Held::Task(Task::Exit));
                self.exit_by = Some(Instant::now() + STOP_PATIENCE);
            }
        }
    }

    fn submit(&mut self, job: Job) {
        if let Some(writer) = &mut self.writer {
            writer.submit(job);
        }
    }

    fn hold(&mut self, held: Held) {
        self.held.push_back((self.writer.as_ref().map_or(0, Writer::mark), held));
    }

    fn start(&mut self, id: Id, task: Result<Task, Error>) {
        match task {
            Ok(task) => self.hold(Held::Task(task)),
            Err(error) => self.take_answer(id, Err(Failed::NotThere(io::Error::other(error)))),
        }
    }

    fn take_outcome(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Reached(_) => {}
            Outcome::Checkpoint(checkpoint) => {
                let data = serde_json::json!(checkpoint).to_string();
                self.input(Input::Announce { kind: Checkpoint::EVENT, data: &data });
            }
            Outcome::State(Ok(())) => self.input(Input::JournalState(Ok(()))),
            Outcome::State(Err(error)) => self.input(Input::JournalState(Err(&error.to_string()))),
            Outcome::Synced(ids, result) => {
                let cause = result.err().map(|error| error.to_string());
                if let Some(cause) = &cause {
                    self.input(Input::JournalState(Err(cause)));
                    self.submit(Job::NoteFailure);
                }
                let result = cause.as_deref().map(Failure::Broken).map_or(Ok(()), Err);
                ids.into_iter().for_each(|id| self.input(Input::Done { id, result }));
            }
            Outcome::Read(id, part) => {
                self.take_answer(id, part.map_err(|error| io::Error::other(error).into()))
            }
        }
    }

    fn take_answer(&mut self, id: Id, answer: Answer) {
        let ending = match answer {
            Ok(bytes) => {
                self.input(Input::Data { id, bytes: &bytes });
                Report::Ended(id)
            }
            Err(Failed::NotThere(error)) => Report::Unreachable(id, error.to_string()),
            Err(Failed::Midway(error)) => Report::Broken(id, error.to_string()),
        };
        self.input(ending.as_input());
    }

    fn log(&self, notice: &Notice) {
        let title = self.settings.config.profile.title;
        let subject = match notice.peer.and_then(|peer| Some((peer, self.servers.endpoint(peer)?)))
        {
            Some((Peer::Relay, endpoint)) => format!("relay {endpoint} for {title}"),
            Some((_, endpoint)) => format!("{title} server {endpoint}"),
            None => title.to_owned(),
        };
        match notice.severity {
            Severity::Warning => tracing::warn!("{subject}: {}", notice.message),
            Severity::Error | Severity::Critical => {
                tracing::error!("{subject}: {}", notice.message)
            }
            _ => tracing::info!("{subject}: {}", notice.message),
        }
    }
}

#[cfg(test)]
mod tests {
    use tapline_core::{Config, Profile};

    use super::*;

    #[test]
    fn health_is_not_served_before_the_plugins_socket_is_there() {
        let mut settings = Settings::new(Config::new(Profile::OPENCODE));
        (settings.config.plugins, settings.daemon_port) = (true, Some(0));
        let mut driver = Driver::open(&settings).unwrap();
        assert!(driver.listen().is_err(), "plugins need a state folder");
        assert!(driver.health_servers.is_empty());
    }
}
