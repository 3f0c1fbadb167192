//! The link to the relay: hello, delivery, liveness and reconnects.
//!
//! The socket has no acks. It keeps order, though, so a pong confirms all that preceded its ping.

mod backfill;
mod frames;
mod outbox;

use std::time::Duration;

pub(crate) use backfill::is_debug;

use crate::aep::{RemoteClock, Severity, VERSION};
use crate::backoff::Backoff;
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::{Channel, Config, Effect, Failure, Id, Peer, Record, Request, limits};
use backfill::Backfill;
use frames::Incoming;
use outbox::Outbox;

const HANDSHAKE: Duration = Duration::from_secs(10);
/// Lets one ping confirm a burst of events.
const CONFIRM_AFTER: Duration = Duration::from_millis(250);
const KEEPALIVE: Duration = Duration::from_secs(30);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const POST_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Socket {
    #[default]
    Down,
    Opening(Id),
    Greeting(Id),
    Ready(Id),
}

/// What a message from the relay means to the rest of the machine.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Heard {
    Nothing,
    /// The link is new: call [`Outbox::rewind`].
    Hello,
    Event,
    Query,
}

#[derive(Debug, Default)]
pub(crate) struct Uplink {
    socket: Socket,
    /// When the socket is next tried, given up on or pinged.
    deadline: Duration,
    backoff: Backoff,
    /// How many events in flight the unanswered ping follows.
    ping_covers: Option<usize>,
    pings: u64,
    /// The calendar time at which the hello or the latest ping was sent.
    asked_at: u64,
    pub(crate) outbox: Outbox,
    backfill: Option<Backfill>,
    /// A relay takes a session on the socket as a claim to it, so a companion posts its events.
    poster: Option<Poster>,
    has_journal: bool,
    hello: String,
    bound_source: Option<String>,
}

#[derive(Debug, Default)]
struct Poster {
    paused_until: Option<Duration>,
    backoff: Backoff,
}

impl Uplink {
    pub(crate) fn new(config: &Config, accepts: &[&str]) -> Self {
        Self {
            poster: (config.channels() == [Channel::Companion]).then(Poster::default),
            has_journal: config.journal,
            hello: frames::hello(config, accepts),
            ..Self::default()
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        matches!(self.socket, Socket::Ready(_))
    }

    pub(crate) fn owns(&self, id: Id) -> bool {
        self.id() == Some(id)
    }

    pub(crate) fn is_delivered(&self) -> bool {
        self.outbox.is_delivered() && self.backfill.is_none()
    }

    pub(crate) fn deadline(&self) -> Duration {
        let pause = self.poster.as_ref().and_then(|poster| poster.paused_until);
        pause.map_or(self.deadline, |pause| pause.min(self.deadline))
    }

    fn enqueue(&mut self, record: Record, effects: &mut Effects) {
        let had_dropped = self.outbox.dropped > 0;
        self.outbox.push(record, self.has_journal);
        if !had_dropped && self.outbox.dropped > 0 {
            let message = format!(
                "has fallen behind by the outbox limit of {} bytes; debug and info events are dropped, and counted in /healthz",
                limits::OUTBOX_BYTES
            );
            effects.notice(Severity::Warning, Some(Peer::Relay), &message);
        }
    }

    pub(crate) fn tick(&mut self, effects: &mut Effects) {
        if let Some(poster) = &mut self.poster {
            poster.paused_until.take_if(|until| *until <= effects.now);
        }
        match self.socket {
            _ if effects.now < self.deadline => {}
            Socket::Down => {
                let id = effects.begin(|id| Effect::Connect { id });
                (self.socket, self.deadline) = (Socket::Opening(id), effects.after(HANDSHAKE));
            }
            Socket::Ready(id) if self.ping_covers.is_none() => self.ping(id, effects),
            _ => self.fail("has stopped answering; reconnecting".to_owned(), effects),
        }
    }

    pub(crate) fn opened(&mut self, id: Id, status: u16, effects: &mut Effects) {
        let cause = match status {
            _ if self.socket != Socket::Opening(id) => return,
            101 => {
                (self.socket, self.asked_at) = (Socket::Greeting(id), effects.unix_millis());
                return effects.send(id, self.hello.as_str());
            }
            401 | 403 => REFUSED_TOKEN.to_owned(),
            502..=504 => format!("is not available (HTTP {status}); retrying"),
            429 => format!("is limiting this host (HTTP 429), or {REFUSED_TOKEN}"),
            _ => format!("is not an AEP relay (HTTP {status} at /socket); {CHECK_ADDRESS}"),
        };
        self.fail(cause, effects);
    }

    pub(crate) fn hear(&mut self, id: Id, message: &[u8], effects: &mut Effects) -> Heard {
        let frame: Incoming = match serde_json::from_slice(message) {
            Ok(frame) => frame,
            Err(error) => {
                effects.skip_malformed("relay message", error);
                return Heard::Nothing;
            }
        };
        match (frame.kind.as_str(), self.socket) {
            ("hello", Socket::Greeting(_)) => {
                (self.socket, self.deadline) = (Socket::Ready(id), effects.after(KEEPALIVE));
                self.backoff.succeeded(effects.now);
                self.bound_source = frame.bound_source();
                effects.clock.relay = RemoteClock::default();
                self.read_clock(&frame, effects);
                effects.notice(Severity::Info, Some(Peer::Relay), "connected");
                return Heard::Hello;
            }
            ("error", Socket::Greeting(_)) => {
                self.fail(format!("refused the hello: {}", frame.explanation()), effects)
            }
            ("error", _) => effects.skip_malformed("event, says the relay", frame.explanation()),
            ("ping", Socket::Ready(_)) => effects.send(id, frames::pong(&frame.t)),
            ("pong", Socket::Ready(_)) if frame.t == self.pings => {
                self.outbox.confirm(self.ping_covers.take().unwrap_or_default());
                self.deadline = effects.after(KEEPALIVE);
                self.read_clock(&frame, effects);
            }
            ("query", Socket::Ready(_)) => return Heard::Query,
            (kind, Socket::Ready(_)) if kind.contains('.') => return Heard::Event,
            _ => {}
        }
        Heard::Nothing
    }

    pub(crate) fn closed(&mut self, result: Result<(), Failure<'_>>, effects: &mut Effects) {
        let cause = match (self.socket, result) {
            (Socket::Ready(_), _) => "has closed the link; reconnecting".to_owned(),
            (_, Err(Failure::Unreachable(reason))) => {
                format!(
                    "cannot be reached ({reason}); start `tapline relay`, or set AEP_RELAY. Retrying"
                )
            }
            (_, Err(failure)) => format!("is not an AEP relay ({failure}); {CHECK_ADDRESS}"),
            (_, Ok(())) => format!("closed the link before its hello; {CHECK_ADDRESS}"),
        };
        self.fail(cause, effects);
    }

    pub(crate) fn backfilled(&mut self, reply: &Reply, effects: &mut Effects) {
        self.backfill.take_if(|backfill| !backfill.take(reply, &mut self.outbox, effects));
    }

    pub(crate) fn posted(&mut self, reply: &Reply, effects: &mut Effects) {
        let Some(poster) = &mut self.poster else { return };
        match reply.status {
            Some(200..300) => {
                poster.backoff.succeeded(effects.now);
                self.outbox.confirm(self.outbox.in_flight());
            }
            Some(400 | 413) => {
                self.outbox.discard_in_flight();
                effects.skip_malformed("batch, says the relay", reply.describe());
            }
            _ => {
                self.outbox.retry_in_flight();
                let cause = format!("did not take the events ({}); retrying", reply.describe());
                poster.paused_until = Some(poster.backoff.failed(Peer::Relay, cause, effects));
            }
        }
    }

    /// Sends what it can. With `hurry`, it asks at once whether that has arrived.
    pub(crate) fn pump(&mut self, hurry: bool, effects: &mut Effects) {
        if let Some(mut records) = effects.for_relay.take() {
            records.drain(..).for_each(|record| self.enqueue(record, effects));
            effects.for_relay = Some(records);
        }
        let Socket::Ready(id) = self.socket else { return };
        if self.poster.is_some() {
            self.post(effects);
        } else {
            while let Some(json) = self.outbox.send_next(self.backfill.is_some()) {
                effects.send(id, frames::under(self.bound_source.as_deref(), json));
            }
            if self.outbox.in_flight() > 0 && self.ping_covers.is_none() {
                self.deadline = self.deadline.min(effects.after(CONFIRM_AFTER));
                if hurry || self.outbox.in_flight_bytes() >= limits::WINDOW_BYTES / 8 {
                    self.ping(id, effects);
                }
            }
        }
        if self.outbox.again.is_empty() {
            if self.backfill.is_none() {
                self.backfill = self.outbox.spilled.pop_first().map(Backfill::new);
            }
            if let Some(backfill) = &mut self.backfill {
                backfill.read_on(effects);
            }
        }
    }

    pub(crate) fn stop(&mut self, effects: &mut Effects) {
        if let Socket::Ready(id) = self.socket {
            effects.send(id, frames::CLOSING);
        }
        self.hang_up(effects);
    }

    fn id(&self) -> Option<Id> {
        match self.socket {
            Socket::Down => None,
            Socket::Opening(id) | Socket::Greeting(id) | Socket::Ready(id) => Some(id),
        }
    }

    fn read_clock(&self, answer: &Incoming, effects: &mut Effects) {
        if let (Some(reading), now) = (answer.now.as_u64(), effects.unix_millis()) {
            effects.clock.relay.observe(self.asked_at, reading, now);
        }
    }

    fn ping(&mut self, id: Id, effects: &mut Effects) {
        self.pings += 1;
        self.asked_at = effects.unix_millis();
        self.ping_covers = Some(if self.poster.is_some() { 0 } else { self.outbox.in_flight() });
        self.deadline = effects.after(ANSWER_TIMEOUT);
        effects.send(id, frames::ping(self.pings));
    }

    fn post(&mut self, effects: &mut Effects) {
        let is_paused = self.poster.as_ref().is_some_and(|poster| poster.paused_until.is_some());
        if is_paused || self.outbox.in_flight() > 0 {
            return;
        }
        let mut body = String::new();
        while body.len() < POST_BYTES
            && let Some(json) = self.outbox.send_next(self.backfill.is_some())
        {
            body.push_str(&frames::under(self.bound_source.as_deref(), json));
            body.push('\n');
        }
        if !body.is_empty() {
            let headers = vec![
                ("content-type", "application/x-ndjson".into()),
                ("aep-version", VERSION.into()),
            ];
            let request = Request {
                peer: Peer::Relay,
                method: "POST",
                headers,
                body,
                ..Request::get("/events")
            };
            effects.request(request, Purpose::Post, ANSWER_TIMEOUT);
        }
    }

    fn fail(&mut self, cause: String, effects: &mut Effects) {
        self.hang_up(effects);
        self.deadline = self.backoff.failed(Peer::Relay, cause, effects);
    }

    fn hang_up(&mut self, effects: &mut Effects) {
        if let Some(id) = self.id() {
            effects.close(id);
        }
        (self.socket, self.ping_covers) = (Socket::Down, None);
        if self.poster.is_none() {
            self.outbox.retry_in_flight();
        }
    }
}

const CHECK_ADDRESS: &str = "check --relay or AEP_RELAY";
const REFUSED_TOKEN: &str = "refused the token; set AEP_TOKEN to the relay's, or give both the same AEP_HOME; a revoked machine must `tapline join` again";
