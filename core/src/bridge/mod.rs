//! The link to the agent's server: finds its event stream, watches it for silence, and reconnects.

mod survey;

use std::time::Duration;

pub(crate) use survey::{Lookup, Question, Survey};

use crate::aep::Severity;
use crate::backoff::Backoff;
use crate::dialect::{Generation, STREAM_ROUTES};
use crate::exchange::has_media_type;
use crate::framing::Frames;
use crate::outside::Outside;
use crate::{Effect, Failure, Id, Peer, Profile, Request};

/// From the request to the first frame.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(15);
const MISSED_HEARTBEATS: u32 = 3;
/// How long a new stream that stays silent is given to become live. Kilo has taken 0.4 s.
const SUBSCRIBE_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Bridge {
    profile: Profile,
    stream: Option<Id>,
    /// Whether the response has shown itself to be an event stream.
    is_reading: bool,
    route: usize,
    /// When the stream is next tried, or given up on.
    deadline: Duration,
    backoff: Backoff,
    /// Set from the attach until a second frame shows that the stream is live. Lists and writes wait.
    pub(crate) subscribing_until: Option<Duration>,
    /// The commands whose writes are waiting.
    pub(crate) deferred: Vec<Id>,
    pub(crate) frames: Frames,
    /// Known from the first frame until the stream is lost.
    pub(crate) generation: Option<Generation>,
    pub(crate) survey: Survey,
}

impl Bridge {
    pub(crate) fn new(profile: Profile) -> Self {
        Self {
            profile,
            stream: None,
            is_reading: false,
            route: 0,
            deadline: Duration::ZERO,
            backoff: Backoff::new(Peer::Agent),
            subscribing_until: None,
            deferred: Vec::new(),
            frames: Frames::default(),
            generation: None,
            survey: Survey::default(),
        }
    }

    pub(crate) fn owns(&self, id: Id) -> bool {
        self.stream == Some(id)
    }

    pub(crate) fn deadline(&self) -> Duration {
        let waits = self.survey.deadline().into_iter().chain(self.subscribing_until);
        waits.fold(self.deadline, Duration::min)
    }

    /// The deferred writes, once they need wait no longer.
    pub(crate) fn take_deferred(&mut self, now: Duration) -> Vec<Id> {
        self.subscribing_until.take_if(|until| *until <= now || self.generation.is_none());
        match self.subscribing_until {
            Some(_) => Vec::new(),
            None => std::mem::take(&mut self.deferred),
        }
    }

    pub(crate) fn tick(&mut self, outside: &mut Outside) {
        match self.stream {
            _ if outside.now < self.deadline => {}
            None => self.open(0, outside),
            Some(_) => self.fail("has gone silent; reconnecting".to_owned(), outside),
        }
    }

    pub(crate) fn opened(&mut self, status: u16, content_type: &str, outside: &mut Outside) {
        let Profile { title, password_variable, variable_prefix, .. } = self.profile;
        match status {
            200 if has_media_type(content_type, "text/event-stream") => self.is_reading = true,
            401 | 403 => self.fail(format!("refused the password (HTTP {status}); set {password_variable} to the server's"), outside),
            500.. => self.fail(format!("failed with HTTP {status}; retrying"), outside),
            _ if self.route + 1 < STREAM_ROUTES.len() => {
                self.hang_up(outside);
                self.open(self.route + 1, outside);
            }
            _ => self.fail(format!("is not {title}: it has no event stream; check the URL, or set {variable_prefix}_URL"), outside),
        }
    }

    /// Notes that bytes came, and returns whether they are frames.
    pub(crate) fn heard(&mut self, outside: &Outside) -> bool {
        if let Some(generation) = self.generation {
            self.deadline =
                outside.after(generation.heartbeat() * MISSED_HEARTBEATS + Duration::from_secs(1));
        }
        self.is_reading
    }

    pub(crate) fn attach(&mut self, generation: Generation, outside: &mut Outside) {
        self.generation = Some(generation);
        self.subscribing_until =
            generation.subscribes_late().then(|| outside.after(SUBSCRIBE_WAIT));
        self.heard(outside);
        self.backoff.succeeded(outside.now);
        outside.notice(
            Severity::Info,
            Some(Peer::Agent),
            &format!("attached to {}", STREAM_ROUTES[self.route]),
        );
    }

    pub(crate) fn closed(&mut self, result: Result<(), Failure<'_>>, outside: &mut Outside) {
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
        self.fail(cause, outside);
    }

    pub(crate) fn hang_up(&mut self, outside: &mut Outside) {
        if let Some(id) = self.stream.take() {
            outside.close(id);
        }
        std::mem::take(&mut self.survey).cancel(outside);
        (self.is_reading, self.generation, self.frames) = (false, None, Frames::default());
    }

    fn open(&mut self, route: usize, outside: &mut Outside) {
        let id = outside.next_id();
        outside.push(Effect::Http { id, request: Request::stream(STREAM_ROUTES[route]) });
        (self.stream, self.route, self.deadline) = (Some(id), route, outside.after(ATTACH_TIMEOUT));
    }

    fn fail(&mut self, cause: String, outside: &mut Outside) {
        self.hang_up(outside);
        self.deadline = self.backoff.failed(cause, outside);
    }
}
