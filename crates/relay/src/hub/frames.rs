//! The WebSocket conversation of AEP-0003 §3.5, §4 and §6.5: hello, subscriptions, roster, ping.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tapline_core::aep::{Event, MAX_EVENT_BYTES, VERSION, has_expired};

use super::roster::roster;
use super::{
    Hub, MAX_NAME_BYTES, MAX_SUBSCRIPTIONS, Outgoing, Peer, PeerId, Refusal, Resume, Subscription,
    read_event,
};
use crate::caller::Caller;

/// A hello's declarations are repeated in the roster for each session that it claims.
const MAX_DECLARATION_BYTES: usize = 2048;

/// What a connection declared in its hello.
pub(super) struct Greeting {
    emits: bool,
    consumes: bool,
    /// The members of its roster entries, verbatim.
    pub(super) declared: Map<String, Value>,
}

/// The time, as the binding read it when a frame came.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Time {
    /// By the clock that commands' deadlines go by.
    pub(crate) unix_millis: u64,
    pub(crate) uptime: Duration,
    /// The store has just come back, so emitters may not have sent what they held meanwhile.
    pub(crate) is_recovering: bool,
}

/// What a frame asks that depends on the store. [`Hub::answer`] does it for a relay alone.
pub(crate) enum Ask {
    /// An emitter has said hello.
    Enrol,
    Emit(Event),
    /// The caller may send this command.
    Route(Event),
    Subscribe(Value),
    Roster(Value),
    /// Its pong confirms all that came before.
    Ping(Value),
}

impl Greeting {
    fn parse(hello: &Value, caller: &Caller) -> Result<Self, Refusal> {
        let versions = hello["versions"].as_array();
        if !versions.is_some_and(|versions| versions.iter().any(|version| version == VERSION)) {
            return Err(Refusal::new("version-unsupported", "no version in common"));
        }
        let invalid = |detail| Err(Refusal::new("hello-required", detail));
        let (emits, consumes) = match hello["role"].as_str() {
            Some("emitter") => (true, false),
            Some("consumer") => (false, true),
            Some("both") => (true, true),
            _ => return invalid("role must be emitter, consumer or both"),
        };
        if !consumes {
            caller.may_emit()?;
        }
        if emits && !hello["identity"]["agent"].is_string() {
            return invalid("an emitter's hello needs identity.agent");
        }
        let members = [
            ("identity", "agent"),
            ("identity", "instance"),
            ("capabilities", "control"),
            ("capabilities", "emits"),
            ("capabilities", "queries"),
        ];
        let mut declared: Map<String, Value> = members
            .into_iter()
            .filter_map(|(group, name)| Some((name.to_owned(), hello[group].get(name)?.clone())))
            .collect();
        if json!(declared).to_string().len() > MAX_DECLARATION_BYTES {
            return Err(Refusal::limit(MAX_DECLARATION_BYTES, "bytes of declarations"));
        }
        declared.extend(caller.device().map(|device| ("source".into(), device.source().into())));
        Ok(Self { emits: emits && caller.may_emit().is_ok(), consumes, declared })
    }

    /// The list at `capabilities.CAPABILITY.LIST` of the hello.
    fn list(&self, capability: &str, list: &str) -> &[Value] {
        let declared = self.declared.get(capability).and_then(|it| it[list].as_array());
        declared.map(Vec::as_slice).unwrap_or_default()
    }
}

impl Peer {
    pub(super) fn emits(&self) -> bool {
        self.greeting.as_ref().is_some_and(|greeting| greeting.emits)
    }

    /// Whether its hello has `name` in this list of this capability.
    pub(super) fn declares(&self, capability: &str, list: &str, name: &str) -> bool {
        self.greeting
            .iter()
            .flat_map(|greeting| greeting.list(capability, list))
            .any(|it| it == name)
    }
}

impl Hub {
    /// Takes one text frame from a WebSocket. The next must wait until its ask has been answered.
    pub(crate) fn receive(&mut self, id: PeerId, text: &str, time: Time) -> Option<Ask> {
        self.time = time;
        let Peer { greeting, caller, .. } = self.peers.get(&id)?;
        let Some(greeting) = greeting else {
            self.greet(id, &read_frame(text));
            return self.peers.get(&id)?.emits().then_some(Ask::Enrol);
        };
        let not_an_event = match read_event(text) {
            Ok(event) if !event.is_command() => return Some(Ask::Emit(event)),
            Ok(command) => {
                let right =
                    caller.may_send(&command).and_then(|()| self.check_reach(caller, &command));
                let refusal = match right {
                    Ok(()) if has_expired(&command, time.unix_millis) => Refusal::expired(),
                    Ok(()) => return Some(Ask::Route(command)),
                    Err(refusal) => refusal,
                };
                self.refuse(id, &command, &refusal);
                return None;
            }
            Err(refusal) => refusal,
        };

        let frame = read_frame(text);
        let may_watch = || match greeting.consumes {
            true => caller.may_read(),
            false => Err(Refusal::unauthorized("an emitter may not watch; use the role both")),
        };
        match frame["type"].as_str().filter(|kind| !kind.contains('.')) {
            None => self.refuse_invalid(id, &not_an_event, frame.get("id")),
            Some(kind @ ("subscribe" | "roster")) => match may_watch() {
                Ok(()) if kind == "roster" => return Some(Ask::Roster(frame)),
                Ok(()) => return Some(Ask::Subscribe(frame)),
                Err(refusal) => self.send_error(id, &refusal, "id", frame.get("id")),
            },
            Some("unsubscribe") => self.receive_unsubscribe(id, &frame),
            Some("answer") => self.queries.take_answer(id, frame),
            Some("ping") => return Some(Ask::Ping(frame)),
            Some(_) => {}
        }
        None
    }

    /// Answers from what the hub itself holds.
    pub(crate) fn answer(&mut self, id: PeerId, ask: Ask) {
        match ask {
            Ask::Enrol => {}
            Ask::Emit(event) => {
                let Some(peer) = self.peers.get(&id) else { return };
                if let Err(refusal) = self.check_emission(&peer.caller, &event) {
                    return self.refuse(id, &event, &refusal);
                }
                self.publish(&event);
                self.claim(id, &event);
            }
            Ask::Route(command) => {
                if let Err(refusal) = self.route(&command) {
                    self.refuse(id, &command, &refusal);
                }
            }
            Ask::Subscribe(frame) => {
                if let Err(refusal) = self.receive_subscribe(id, &frame) {
                    self.send_error(id, &refusal, "id", frame.get("id"));
                }
            }
            Ask::Roster(frame) => {
                let open = (frame["open"] == true).then(|| self.store.open_names());
                let mut emitters = BTreeSet::new();
                let Some(Peer { caller, .. }) = self.peers.get(&id) else { return };
                let claims =
                    self.claims.iter().filter(|(session, _)| self.reaches(caller, session));
                // Any one claim shows that its emitter is connected.
                let claims = claims.filter(|(session, claim)| {
                    emitters.insert(claim.peer)
                        || open.as_ref().is_none_or(|it| it.contains(session))
                });
                let entries = claims.filter_map(|(session, claim)| {
                    let peer = self.peers.get(&claim.peer).filter(|peer| peer.outbox.is_open())?;
                    Some((session, &peer.greeting.as_ref()?.declared))
                });
                self.send_reply(id, roster(&frame, entries));
            }
            Ask::Ping(frame) => {
                let pong = json!({ "type": "pong", "now": self.time.unix_millis });
                self.send(id, echo(pong, "t", frame.get("t")));
            }
        }
    }

    /// Tells a connection that its event or command went nowhere.
    pub(crate) fn refuse(&mut self, id: PeerId, event: &Event, refusal: &Refusal) {
        tracing::debug!("the relay refused {}: {}", event.kind(), refusal.detail);
        self.totals.refused += 1;
        self.send_error(id, refusal, "cause", Some(&event.id().into()));
    }

    /// Notes the claim that an emitter's event makes, and returns whether that is new.
    pub(crate) fn claim(&mut self, id: PeerId, event: &Event) -> bool {
        let session = event.position().and(event.session());
        let Some(session) = session.filter(|_| self.peers.get(&id).is_some_and(Peer::emits)) else {
            return false;
        };
        let is_new = self.claims.note(id, event.source(), session);
        self.claims.prune(|session| self.store.has_open_request(session));
        is_new
    }

    /// Answers something that is neither an event nor a frame. Only the first is logged.
    pub(crate) fn refuse_invalid(&mut self, id: PeerId, refusal: &Refusal, cause: Option<&Value>) {
        let Some(peer) = self.peers.get_mut(&id) else { return };
        if peer.greeting.is_none() {
            return self.greet(id, &Value::Null);
        }
        self.totals.refused += 1;
        peer.invalid_frames += 1;
        if peer.invalid_frames == 1 {
            tracing::warn!("the relay refused a frame: {}", refusal.detail.escape_debug());
        }
        self.send_error(id, refusal, "cause", cause);
    }

    /// Pings a connection that has said hello, and closes one that has not.
    pub(crate) fn ping(&mut self, id: PeerId, unix_milliseconds: u64) {
        match self.peers.get(&id).and_then(|peer| peer.greeting.as_ref()) {
            Some(_) => self.send(id, json!({ "type": "ping", "t": unix_milliseconds })),
            None => self.greet(id, &Value::Null),
        }
    }

    fn greet(&mut self, id: PeerId, frame: &Value) {
        let Some(peer) = self.peers.get_mut(&id).filter(|peer| peer.outbox.is_open()) else {
            return;
        };
        let greeting = match frame["type"].as_str() {
            Some("hello") => Greeting::parse(frame, &peer.caller),
            _ => Err(Refusal::new("hello-required", "the first frame must be hello")),
        };
        let you = peer.caller.describe();
        match greeting {
            Ok(greeting) => {
                peer.outbox.hides_commands =
                    greeting.emits && !greeting.list("control", "accepts").is_empty();
                peer.greeting = Some(greeting);
                let hello = json!({
                    "type": "hello",
                    "versions": [VERSION],
                    "role": "both",
                    "identity": { "agent": "tapline-relay" },
                    "capabilities": self.capabilities(),
                    "now": self.time.unix_millis,
                    "uptime_ms": self.time.uptime.as_millis(),
                });
                let hello =
                    echo(hello, "recovering", self.time.is_recovering.then_some(&true.into()));
                self.send(id, echo(hello, "you", you.as_ref()));
            }
            Err(refusal) => {
                self.send_error(id, &refusal, "versions", Some(&json!([VERSION])));
                self.close(id, refusal.code);
            }
        }
    }

    fn receive_subscribe(&mut self, id: PeerId, frame: &Value) -> Result<(), Refusal> {
        let member = |name| frame.get(name).filter(|value| !value.is_null());
        let name = frame["id"].as_str().ok_or(Refusal::invalid_filter("id must be a string"))?;
        if name.len() > MAX_NAME_BYTES {
            return Err(Refusal::limit(MAX_NAME_BYTES, "bytes of subscription id"));
        }
        let subscription = Subscription::parse(name, member("filter"), member("capture"))?;
        let from = Resume::parse(member("from"))?;

        let Some(peer) = self.peers.get_mut(&id) else { return Ok(()) };
        if peer.subscriptions.iter().filter(|other| other.id != name).count() >= MAX_SUBSCRIPTIONS {
            return Err(Refusal::limit(MAX_SUBSCRIPTIONS, "subscriptions on a connection"));
        }
        let replay_limit =
            self.store.budget.saturating_add(self.store.usage.pinned).saturating_mul(4);
        if member("from").is_some() && peer.outbox.replay_bytes > replay_limit {
            return Err(Refusal::limit(replay_limit, "bytes of replay waiting to be read"));
        }
        peer.outbox.track_positions(name);
        self.send(id, json!({ "type": "subscribed", "id": name }));
        if !self.machines.is_empty() {
            self.send_machines(id);
        }
        self.subscribe(id, subscription, from);
        Ok(())
    }

    fn receive_unsubscribe(&mut self, id: PeerId, frame: &Value) {
        if let (Some(peer), Some(name)) = (self.peers.get_mut(&id), frame["id"].as_str()) {
            peer.subscriptions.retain(|subscription| subscription.id != name);
            peer.outbox.forget_positions(name);
        }
        self.send(id, echo(json!({ "type": "unsubscribed" }), "id", frame.get("id")));
    }

    /// As a replay, it may be longer than a slow reader's backlog.
    pub(crate) fn send_reply(&mut self, id: PeerId, frame: String) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.outbox.send_whole(frame.into());
        }
    }

    /// The frame also has the member `name`, if there is a `value`.
    fn send_error(&mut self, id: PeerId, refusal: &Refusal, name: &str, value: Option<&Value>) {
        let error = json!({ "type": "error", "code": refusal.code, "detail": refusal.detail });
        self.send(id, echo(error, name, value));
    }

    pub(super) fn send(&mut self, id: PeerId, frame: impl ToString) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.outbox.send(Outgoing::Text(frame.to_string().into()));
        }
    }
}

/// `Null` for anything that cannot be a frame.
fn read_frame(text: &str) -> Value {
    if text.len() > MAX_EVENT_BYTES {
        return Value::Null;
    }
    serde_json::from_str(text).unwrap_or_default()
}

fn echo(mut frame: Value, name: &str, value: Option<&Value>) -> Value {
    if let Some(value) = value {
        frame[name] = value.clone();
    }
    frame
}
