//! A machine with its clock, journal and log. What is left for a runtime is the network.

use std::time::{Duration, Instant, SystemTime};

use http::header::{AUTHORIZATION, HeaderValue};
use tapline_core::aep::Severity;
use tapline_core::{
    Effect, Failure, Health, Id, Input, Machine, Notice, Peer, Profile, Record, Request, Start,
};

use crate::journals::Journals;
use crate::{Address, Endpoint, Error, Report, Settings, Task};

/// The monotonic clock stands still during a suspend. A larger gap to the wall clock is mended.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(1);

/// Drives a [`Machine`], and does all of its effects but the network's.
///
/// Call [`next_task`](Self::next_task) until it gives `None`, then wait for a [`Report`] or the
/// [`deadline`](Self::deadline), and [`handle`](Self::handle) whichever came.
#[derive(Debug)]
pub struct Driver {
    machine: Machine,
    profile: Profile,
    journals: Journals,
    started: Instant,
    wall_clock_at_start: SystemTime,
    agent: Server,
    relay: Server,
}

#[derive(Debug)]
struct Server {
    address: Option<Address>,
    /// Where the last connection went, so that a write goes where its stream came from.
    endpoint: Option<Endpoint>,
}

impl Driver {
    /// Locks the journal's channels, takes a new epoch, and restores what was open.
    pub fn open(settings: &Settings) -> Result<Self, Error> {
        let mut config = settings.config.clone();
        (config.relay, config.journal) = (settings.relay.is_some(), settings.home.is_some());
        if config.bridge.is_some() && settings.agent.is_none() {
            return Err(Error::setting(
                "agent",
                "a bridge needs the address of the agent's server",
            ));
        }
        let (agent, relay) =
            (Server::new(settings.agent.clone())?, Server::new(settings.relay.clone())?);
        let (journals, epoch) = match &settings.home {
            Some(home) => (Journals::open(home, &config, settings.retention)?, home.next_epoch()?),
            None => (
                Journals::default(),
                SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            ),
        };
        let (profile, seed) = (config.profile, getrandom::u64().map_err(std::io::Error::from)?);
        let wall_clock_at_start = SystemTime::now();
        let mut machine = Machine::new(config, Start::new(epoch, seed, wall_clock_at_start));
        journals.restore(&mut machine)?;
        Ok(Self {
            machine,
            profile,
            journals,
            started: Instant::now(),
            wall_clock_at_start,
            agent,
            relay,
        })
    }

    /// Takes a report, or `None` when the deadline has come.
    pub fn handle(&mut self, report: Option<Report>) {
        let (elapsed, wall_clock) = (self.started.elapsed(), SystemTime::now());
        let drift = wall_clock.duration_since(self.wall_clock_at_start + elapsed);
        if drift.unwrap_or_else(|behind| behind.duration()) > CLOCK_TOLERANCE {
            self.wall_clock_at_start = wall_clock - elapsed;
            self.input(Input::WallClock(wall_clock));
        }
        if self.journals.tend() {
            self.input(Input::JournalState(Ok(())));
        }
        self.input(report.as_ref().map_or(Input::Tick, Report::as_input));
    }

    /// The next piece of network work.
    pub fn next_task(&mut self) -> Option<Task> {
        loop {
            let task = match self.machine.poll_effect()? {
                Effect::Send { id, text } => Some(Task::Send(id, text)),
                Effect::Close { id } => Some(Task::Close(id)),
                Effect::Http { id, request } => {
                    let request = self.http_request(request);
                    self.or_unreachable(id, request).map(|request| Task::Http(id, request))
                }
                Effect::Connect { id } => {
                    let request = self.socket_request();
                    self.or_unreachable(id, request).map(|request| Task::Connect(id, request))
                }
                Effect::Stopped => {
                    if !self.journals.flush() {
                        tracing::error!("stopping with lines that the journal could not take");
                    }
                    Some(Task::Exit)
                }
                local => {
                    self.carry_out(local);
                    None
                }
            };
            if task.is_some() {
                return task;
            }
        }
    }

    /// When to call [`handle`](Self::handle) if no report comes first.
    pub fn deadline(&self) -> Option<Instant> {
        let timeout =
            self.machine.poll_timeout().and_then(|timeout| self.started.checked_add(timeout));
        timeout.into_iter().chain(self.journals.deadline()).min()
    }

    /// The state of the links, for `/healthz`.
    pub fn health(&self) -> Health {
        self.machine.health()
    }

    fn input(&mut self, input: Input<'_>) {
        self.machine.handle(self.started.elapsed(), input);
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Append { record, sync } => self.append(&record, sync),
            Effect::Locate { channel, session, directory } => {
                if let Some(Err(error)) =
                    self.journals.get(channel).map(|journal| journal.locate(&session, &directory))
                {
                    tracing::warn!("{error}");
                }
            }
            Effect::Read { id, channel, session, offset } => {
                let part = self
                    .journals
                    .get(channel)
                    .map(|journal| journal.read(&session, offset))
                    .transpose();
                if let Ok(Some(bytes)) = &part {
                    self.input(Input::Data { id, bytes });
                }
                self.finish(id, part.err().map(|error| error.to_string()).as_deref());
            }
            Effect::Notice(notice) => self.log(&notice),
            _ => {}
        }
    }

    fn append(&mut self, record: &Record, sync: Option<Id>) {
        let failure =
            self.journals.append(record, sync.is_some()).err().map(|error| error.to_string());
        if let Some(failure) = &failure {
            self.input(Input::JournalState(Err(failure)));
        }
        if let Some(id) = sync {
            self.finish(id, failure.as_deref());
        }
    }

    fn finish(&mut self, id: Id, failure: Option<&str>) {
        self.input(Input::Done { id, result: failure.map(Failure::Broken).map_or(Ok(()), Err) });
    }

    fn or_unreachable<T>(&mut self, id: Id, request: Result<T, Error>) -> Option<Box<T>> {
        let fail = |error: &Error| {
            self.input(Input::Done { id, result: Err(Failure::Unreachable(&error.to_string())) })
        };
        request.inspect_err(fail).ok().map(Box::new)
    }

    fn http_request(&mut self, request: Request) -> Result<http::Request<String>, Error> {
        let server = if request.peer == Peer::Relay { &mut self.relay } else { &mut self.agent };
        let endpoint = server.endpoint(request.streaming)?;
        let builder =
            http::Request::builder().method(request.method).uri(endpoint.url(&request.path));
        let builder = request
            .headers
            .into_iter()
            .fold(builder, |builder, (name, value)| builder.header(name, value));
        authorised(builder, endpoint, request.body)
    }

    fn socket_request(&mut self) -> Result<http::Request<()>, Error> {
        let endpoint = self.relay.endpoint(true)?;
        authorised(http::Request::get(endpoint.socket_url("/socket")), endpoint, ())
    }

    fn log(&self, notice: &Notice) {
        let subject = match (notice.peer, &self.agent.endpoint, &self.relay.endpoint) {
            (Some(Peer::Agent), Some(endpoint), _) => {
                format!("{} server {endpoint}", self.profile.title)
            }
            (Some(Peer::Relay), _, Some(endpoint)) => {
                format!("relay {endpoint} for {}", self.profile.title)
            }
            _ => self.profile.title.to_owned(),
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

impl Server {
    fn new(address: Option<Address>) -> Result<Self, Error> {
        Ok(Self { endpoint: address.as_ref().map(Address::resolve).transpose()?, address })
    }

    fn endpoint(&mut self, afresh: bool) -> Result<&Endpoint, Error> {
        if let Some(address) = self.address.as_ref().filter(|_| afresh) {
            self.endpoint = Some(address.resolve()?);
        }
        self.endpoint.as_ref().ok_or_else(|| Error::setting("address", "none was given"))
    }
}

fn authorised<Body>(
    mut builder: http::request::Builder,
    endpoint: &Endpoint,
    body: Body,
) -> Result<http::Request<Body>, Error> {
    if let Some(authorization) = endpoint.authorization() {
        let mut value = HeaderValue::from_str(authorization)
            .map_err(|error| Error::setting("the credential", error))?;
        value.set_sensitive(true);
        builder = builder.header(AUTHORIZATION, value);
    }
    builder.body(body).map_err(|error| Error::setting("the request", error))
}
