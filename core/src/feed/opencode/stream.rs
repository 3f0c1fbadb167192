//! Finds the event stream of the agent's server, watches it for silence, and
//! reconnects. The server outlives a link, so a loss closes nothing.
//!
//! It tries `/global/event`, `/event` and `/api/event`, and tells the version from the first frame.
//! 1.x gives no sign of when a new stream is live, so a slow server can lose an event.

use std::time::Duration;

use super::lookups::Lookups;
use crate::aep::Severity;
use crate::backoff::Backoff;
use crate::dialect::{Generation, STREAM_ROUTES};
use crate::effects::Effects;
use crate::exchange::has_media_type;
use crate::framing::Frames;
use crate::{Config, Effect, Failure, Id, Peer, Profile, Request, Server};

/// From the request to the first frame.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(15);
const MISSED_HEARTBEATS: u64 = 3;
/// How long a new stream that stays silent is given to become live. Kilo has taken 0.4 s.
const SUBSCRIBE_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Stream {
    pub(super) profile: Profile,
    server: &'static Server,
    /// The gate, and whether it lets questions be answered too.
    pub(super) decides: bool,
    pub(super) answers: bool,
    stream: Option<Id>,
    route: usize,
    /// When the stream is next tried, or given up on.
    deadline: Duration,
    backoff: Backoff,
    /// Set from the attach until a second frame shows that the stream is live. Lists and writes wait.
    pub(super) subscribing_until: Option<Duration>,
    /// Whether it has been lost since this was last taken.
    pub(super) was_lost: bool,
    /// The same, of the end of the wait for writes.
    pub(super) has_settled: bool,
    /// Set once the response has shown itself to be an event stream. Boxed, since it is lent for each read.
    pub(crate) frames: Option<Box<Frames>>,
    /// Known from the first frame until the stream is lost.
    pub(crate) generation: Option<Generation>,
    pub(super) lookups: Lookups,
}

impl Stream {
    pub(super) fn new(config: &Config, server: &'static Server) -> Self {
        Self {
            profile: config.profile,
            server,
            decides: config.gate_is_on(),
            answers: config.gate_is_on() && config.answer_questions,
            stream: None,
            route: 0,
            deadline: Duration::ZERO,
            backoff: Backoff::default(),
            subscribing_until: None,
            was_lost: false,
            has_settled: false,
            frames: None,
            generation: None,
            lookups: Lookups::default(),
        }
    }

    pub(crate) fn owns(&self, id: Id) -> bool {
        self.stream == Some(id)
    }

    pub(crate) fn deadline(&self) -> Duration {
        let waits = self.lookups.paused_until.into_iter().chain(self.subscribing_until);
        waits.fold(self.deadline, Duration::min)
    }

    /// A second frame has come, or has had its time.
    pub(crate) fn prove_live(&mut self) {
        self.has_settled |= self.subscribing_until.take().is_some();
    }

    /// Sends the reads that are due.
    pub(crate) fn pump(&mut self, turn: u64, effects: &mut Effects) {
        if self.subscribing_until.is_none() {
            self.lookups.pump(turn, effects);
        }
    }

    pub(crate) fn tick(&mut self, effects: &mut Effects) {
        if self.subscribing_until.is_some_and(|until| until <= effects.now) {
            self.prove_live();
        }
        match self.stream {
            _ if effects.now < self.deadline => {}
            None => self.open(0, effects),
            Some(_) => self.fail("has gone silent; reconnecting".to_owned(), effects),
        }
    }

    pub(crate) fn opened(&mut self, status: u16, content_type: &str, effects: &mut Effects) {
        let Profile { title, variable_prefix, .. } = self.profile;
        let password_variable = self.server.password_variable;
        match status {
            200 if has_media_type(content_type, "text/event-stream") => { self.frames.get_or_insert_default(); },
            401 | 403 => self.fail(format!("refused the password (HTTP {status}); set {password_variable} to the server's"), effects),
            500.. => self.fail(format!("failed with HTTP {status}; retrying"), effects),
            _ if self.route + 1 < STREAM_ROUTES.len() => {
                self.hang_up(effects);
                self.open(self.route + 1, effects);
            }
            _ => self.fail(format!("is not {title}: it has no event stream; check the URL, or set {variable_prefix}_URL"), effects),
        }
    }

    /// Notes that bytes came. If they are frames, it lends their reader.
    pub(crate) fn heard(&mut self, effects: &Effects) -> Option<Box<Frames>> {
        self.expect_heartbeat(effects);
        self.frames.take()
    }

    pub(super) fn attach(&mut self, generation: Generation, effects: &mut Effects) {
        self.generation = Some(generation);
        self.subscribing_until =
            generation.subscribes_late().then(|| effects.after(SUBSCRIBE_WAIT));
        self.expect_heartbeat(effects);
        self.backoff.succeeded(effects.now);
        let message = format!("attached to {}", STREAM_ROUTES[self.route]);
        effects.notice(Severity::Info, Some(Peer::Agent), &message);
    }

    pub(crate) fn closed(&mut self, result: Result<(), Failure<'_>>, effects: &mut Effects) {
        let Profile { title, program, variable_prefix, .. } = self.profile;
        let cause = match result {
            _ if self.generation.is_some() => "has ended its stream; reconnecting".to_owned(),
            Err(Failure::Unreachable(reason)) => {
                format!(
                    "cannot be reached ({reason}); start `{program} serve`, or set {variable_prefix}_URL. Retrying"
                )
            }
            Err(failure) => {
                format!("does not answer like {title} ({failure}); check the URL. Retrying")
            }
            Ok(()) => format!(
                "does not answer like {title}: its stream had no event; check the URL. Retrying"
            ),
        };
        self.fail(cause, effects);
    }

    pub(crate) fn hang_up(&mut self, effects: &mut Effects) {
        if let Some(id) = self.stream.take() {
            effects.close(id);
        }
        self.was_lost |= self.generation.is_some();
        self.prove_live();
        std::mem::take(&mut self.lookups).cancel(effects);
        (self.generation, self.frames) = (None, None);
    }

    fn expect_heartbeat(&mut self, effects: &Effects) {
        if let Some(generation) = self.generation {
            let seconds = generation.heartbeat_seconds() * MISSED_HEARTBEATS + 1;
            self.deadline = effects.after(Duration::from_secs(seconds));
        }
    }

    fn open(&mut self, route: usize, effects: &mut Effects) {
        let id =
            effects.begin(|id| Effect::Http { id, request: Request::stream(STREAM_ROUTES[route]) });
        (self.stream, self.route, self.deadline) = (Some(id), route, effects.after(ATTACH_TIMEOUT));
    }

    fn fail(&mut self, cause: String, effects: &mut Effects) {
        self.hang_up(effects);
        self.deadline = self.backoff.failed(Peer::Agent, cause, effects);
    }
}
