//! One subscription that outlives its connections: it reconnects, resumes, and drops repeats.

use std::time::{Duration, Instant};
use std::{mem, thread};

use hashlink::LruCache;
use serde::Deserialize;
use serde_json::{Value, json};
use tapline_common::{Address, Backoff};
use tapline_core::aep::{Event, Position};

use crate::seen::Seen;
use crate::socket::{Incoming, PATIENCE, Socket};
use crate::{Claim, Error, JoinedMachine, RelayStatus};

const RETRY: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(2) };
/// Past this, the session that has been quiet longest loses its resume position.
const RESUME_POSITIONS: usize = 1000;

const SUBSCRIPTION: &str = "feed";
const GAP_CHECK: &str = "gaps";
/// The `t` of the ping that follows a subscription. Its pong comes after the replay.
const END_OF_REPLAY: u64 = 1;

/// One subscription that outlives its connections: it reconnects, resumes, and drops repeats.
pub struct Feed {
    /// What the relay has told on the latest connection.
    pub status: RelayStatus,
    relay: Address,
    filter: Value,
    /// Off for a filter that no earlier event can match: only a reconnect then asks for a replay.
    pub(crate) wants_replay: bool,
    /// For one look at what is waiting: a relay that can may leave out the sessions at rest.
    pub(crate) wants_only_open: bool,
    link: Option<Link>,
    retry_at: Instant,
    failures: u32,
    seen: Seen,
    positions: LruCache<String, Position>,
}

/// What a [`Feed`] has to tell.
#[derive(Debug)]
#[non_exhaustive]
pub enum Update {
    /// An event that this feed has not given before.
    Event(Event),
    /// The replay is over, and what follows is live. This comes once for each connection.
    CaughtUp,
    /// There is no connection, for this reason. The feed keeps trying.
    Down(Error),
    /// The relay no longer holds all that this session emitted while the feed was down.
    Gap(String),
    /// Events of sessions that cannot be named may be missing, for this reason.
    Missed(String),
    /// An `error` frame, by which the relay refuses a command.
    Refused(Value),
    /// Every machine that has joined the relay. It comes for each connection, and on each change.
    Machines(Vec<JoinedMachine>),
    /// A message was skipped, for this reason.
    Invalid(String),
}

struct Link {
    socket: Socket,
    stage: Stage,
    last_progress: Instant,
}

#[derive(PartialEq, Eq)]
enum Stage {
    Subscribing,
    Replaying,
    Live,
}

impl Feed {
    /// The events that match `filter`, starting with those that the relay holds.
    pub fn new(relay: Address, filter: Value) -> Self {
        Self {
            status: RelayStatus::default(),
            relay,
            filter,
            wants_replay: true,
            wants_only_open: false,
            link: None,
            retry_at: Instant::now(),
            failures: 0,
            seen: Seen::default(),
            positions: LruCache::new(RESUME_POSITIONS),
        }
    }

    /// For a feed that lives for months: it knows the repeats of about as many sessions as a relay holds.
    #[must_use]
    pub fn with_short_memory(self) -> Self {
        Self { seen: Seen::with_short_memory(), ..self }
    }

    /// The next update, or `None` at `deadline`. Connecting may take longer than that.
    pub fn next(&mut self, deadline: Instant) -> Option<Update> {
        self.advance(deadline).unwrap_or_else(|error| {
            self.link = None;
            self.failures = self.failures.saturating_add(1);
            self.retry_at = Instant::now() + RETRY.after(self.failures);
            Some(Update::Down(error))
        })
    }

    /// Makes the first connection, which is not retried, and gives `take` what the relay holds.
    pub fn catch_up<E: From<Error>>(
        &mut self,
        mut take: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        loop {
            match self.next(Instant::now() + PATIENCE) {
                Some(Update::Event(event)) => take(event)?,
                Some(Update::CaughtUp) => return Ok(()),
                Some(Update::Down(error)) => return Err(error.into()),
                _ => {}
            }
        }
    }

    /// Whether `command` may have gone out. A broken connection shows in the next update.
    pub(crate) fn send(&mut self, command: &Event) -> bool {
        let link = self.link.as_mut().filter(|link| link.stage == Stage::Live);
        link.map(|link| link.socket.send(command.json())).is_some()
    }

    fn advance(&mut self, deadline: Instant) -> Result<Option<Update>, Error> {
        loop {
            let Some(link) = &mut self.link else {
                thread::sleep(
                    self.retry_at.min(deadline).saturating_duration_since(Instant::now()),
                );
                if self.retry_at > deadline {
                    return Ok(None);
                }
                self.link = Some(self.connect()?);
                continue;
            };
            let Some(incoming) = link.socket.receive(deadline)? else {
                if link.stage != Stage::Live && link.last_progress.elapsed() >= PATIENCE {
                    return Err(link.socket.lost("it left the subscription unanswered"));
                }
                return Ok(None);
            };
            link.last_progress = Instant::now();
            let update = match incoming {
                Incoming::Event(event) => self.admit(event),
                Incoming::Frame(frame) => link.read_frame(frame, &mut self.status)?,
                Incoming::Invalid(fault) => Some(Update::Invalid(fault)),
            };
            match update {
                Some(Update::CaughtUp) => {
                    self.failures = 0;
                    self.wants_replay = true;
                    return Ok(update);
                }
                Some(Update::Gap(session)) if !self.positions.contains_key(&session) => {}
                Some(update) => return Ok(Some(update)),
                None => {}
            }
        }
    }

    fn admit(&mut self, event: Event) -> Option<Update> {
        if let (Some(session), Some(position)) = (event.session(), event.position()) {
            let latest = self.positions.get(session).map_or(position, |last| position.max(*last));
            self.positions.insert(session.to_owned(), latest);
        }
        self.seen.admit(&event).then_some(Update::Event(event))
    }

    /// Positions cannot name a session that began during an outage, so a resume asks for all.
    fn connect(&mut self) -> Result<Link, Error> {
        let mut socket = Socket::open(self.relay.resolve()?)?;
        let replay = socket.status.capabilities["replay"].clone();
        let is_narrowed = self.wants_only_open && replay["open"] == true;
        let roster = socket.ask_roster(if is_narrowed { "open" } else { "grouped" })?;
        let subscribe = |id| json!({ "type": "subscribe", "id": id, "filter": self.filter });
        let subscribe_from = |id, from: Value| {
            let mut frame = subscribe(id);
            frame["from"] = from;
            frame
        };

        if !self.wants_replay || !replay.is_object() {
            socket.send(&subscribe(SUBSCRIPTION))?;
        } else if is_narrowed {
            socket.send(&subscribe_from(SUBSCRIPTION, "open".into()))?;
        } else if replay["all"] != true {
            let positions = self.resume_positions(roster.as_deref().unwrap_or_default());
            socket.send(&subscribe_from(SUBSCRIPTION, positions))?;
        } else {
            socket.send(&subscribe_from(SUBSCRIPTION, "all".into()))?;
            // Only a resume by position makes a relay say what it has lost.
            if !self.positions.is_empty() {
                socket.send(&subscribe_from(GAP_CHECK, self.resume_positions(&[])))?;
                socket.send(&json!({ "type": "unsubscribe", "id": GAP_CHECK }))?;
            }
        }
        socket.send(&json!({ "type": "ping", "t": END_OF_REPLAY }))?;
        self.status = RelayStatus { roster, evicted: self.status.evicted, ..socket.status.clone() };
        Ok(Link { socket, stage: Stage::Subscribing, last_progress: Instant::now() })
    }

    /// Each known session's position, and the start of every other one in `roster`.
    fn resume_positions(&self, roster: &[Claim]) -> Value {
        let known = self.positions.iter().map(|(session, position)| (&**session, *position));
        let unknown = (roster.iter().map(|claim| &*claim.session))
            .filter(|session| !self.positions.contains_key(*session))
            .map(|session| (session, Position::default()));
        let triples = known.chain(unknown).map(|(session, Position { epoch, seq })| {
            json!({ "session": session, "epoch": epoch, "seq": seq })
        });
        triples.collect()
    }
}

impl Link {
    fn read_frame(
        &mut self,
        frame: Value,
        status: &mut RelayStatus,
    ) -> Result<Option<Update>, Error> {
        let is_ours = frame["id"] == SUBSCRIPTION;
        match frame["type"].as_str().unwrap_or_default() {
            "subscribed" if is_ours => self.stage = Stage::Replaying,
            "pong" if frame["t"] == END_OF_REPLAY => match self.stage {
                // The pong overtook the subscription, so it marks nothing.
                Stage::Subscribing => {
                    self.socket.send(&json!({ "type": "ping", "t": END_OF_REPLAY }))?;
                }
                Stage::Replaying => {
                    self.stage = Stage::Live;
                    return Ok(Some(Update::CaughtUp));
                }
                Stage::Live => {}
            },
            "replay-exhausted" => {
                return Ok(frame["session"].as_str().map(|session| Update::Gap(session.into())));
            }
            "partial" if frame["sub"] == SUBSCRIPTION => {
                let count = |name: &str| frame[name].as_u64().unwrap_or(0);
                if let dropped @ 1.. = count("dropped") {
                    let why = format!("the relay left out {dropped} that were read too slowly");
                    return Ok(Some(Update::Missed(why)));
                }
                status.unkept_requests = count("requests");
                // A restarted relay counts from nothing, so any change is a loss.
                let earlier = mem::replace(&mut status.evicted, count("evicted"));
                if status.evicted != earlier && status.evicted > 0 {
                    let why = "the relay no longer holds all that came while the link was down";
                    return Ok(Some(Update::Missed(why.to_owned())));
                }
            }
            "machines" => {
                status.machines = Vec::deserialize(&frame["machines"]).unwrap_or_default();
                return Ok(Some(Update::Machines(status.machines.clone())));
            }
            "closing" if frame["reason"] == "revoked" => {
                return Err(self.socket.lost("this device's token has been revoked"));
            }
            "closing" if frame["reason"] == "slow-consumer" => {
                return Ok(Some(Update::Missed("they were read too slowly".to_owned())));
            }
            "error" if is_ours => {
                let reason = frame["detail"].as_str().or(frame["code"].as_str());
                let reason = reason.unwrap_or("no reason given");
                return Err(Error::Refused(format!(
                    "the relay refused the subscription: {reason}"
                )));
            }
            "error" => return Ok(Some(Update::Refused(frame))),
            _ => {}
        }
        Ok(None)
    }
}
