//! The other end of a WebSocket, driven step by step by a test, and the events that it sends.

use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use crate::support::{PATIENCE, TOKEN};

pub(crate) struct Peer(WebSocket<TcpStream>);

impl Peer {
    pub(crate) fn accepting(address: &str, commands: &[&str], ack_window: Duration) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let url = format!("ws://{address}/socket?access_token={TOKEN}");
        let mut peer = Self(tungstenite::client(url, stream).unwrap().0);
        let control = json!({
            "accepts": commands,
            "ack_window_ms": ack_window.as_millis(),
        });
        peer.send(&json!({
            "type": "hello", "versions": ["0.1"], "role": "emitter",
            "identity": { "agent": "opencode" }, "capabilities": { "control": control },
        }));
        peer.expect("hello");
        peer
    }

    /// Plays a relay with these capabilities to the next client, as far as the hello.
    pub(crate) fn relay(listener: &TcpListener, capabilities: &Value) -> Self {
        let (stream, _) = listener.accept().unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut peer = Self(tungstenite::accept(stream).unwrap());
        assert_eq!(peer.expect("hello")["role"], "consumer");
        peer.send(&json!({ "type": "hello", "versions": ["0.1"], "capabilities": capabilities }));
        peer
    }

    pub(crate) fn send(&mut self, message: &Value) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    /// Sends events, and waits until the relay has taken them.
    pub(crate) fn emit<'a>(&mut self, events: impl IntoIterator<Item = &'a Value>) {
        events.into_iter().for_each(|event| self.send(event));
        self.send(&json!({ "type": "ping" }));
        self.expect("pong");
    }

    /// The next message whose type starts with `kind`.
    pub(crate) fn expect(&mut self, kind: &str) -> Value {
        loop {
            let data = self.0.read().unwrap().into_data();
            let message: Value = serde_json::from_slice(&data).unwrap_or_default();
            if message["type"].as_str().is_some_and(|found| found.starts_with(kind)) {
                return message;
            }
        }
    }

    /// Carries out the next command, and returns it.
    pub(crate) fn accept(&mut self) -> Value {
        let command = self.expect("control.");
        self.send(&ack(&command, "control.accepted", json!({})));
        let is_cancel = command["type"] == "control.cancel";
        let proof = if is_cancel { "run.cancelled" } else { "attention.answered" };
        // A subject would close the request, which some tests answer twice.
        self.send(&ack(&command, proof, json!({})));
        command
    }
}

/// An event that happens now, later in its session than any made before.
pub(crate) fn event(session: &str, id: &str, kind: &str, changes: Value) -> Value {
    static SEQ: AtomicU64 = AtomicU64::new(1);
    let mut event = json!({
        "aep": "0.1", "id": id, "type": kind, "time": jiff::Timestamp::now().to_string(),
        "source": "aep://test/agent/opencode", "agent": "opencode",
        "session": session, "epoch": 1, "seq": SEQ.fetch_add(1, Ordering::Relaxed),
    });
    let attributes = event.as_object_mut().unwrap();
    attributes.extend(changes.as_object().unwrap().clone());
    attributes.retain(|_, value| !value.is_null());
    event
}

pub(crate) fn started(session: &str, id: &str) -> Value {
    event(session, id, "run.started", json!({ "run": format!("run_{id}") }))
}

pub(crate) fn named(session: &str, project: &str, title: &str) -> Value {
    let changes = json!({ "capture": "redacted", "data": { "project": project, "title": title } });
    event(session, &format!("name-{session}"), "x.tapline.session.updated", changes)
}

pub(crate) fn detail(session: &str, request: &str, data: Value) -> Value {
    let changes = json!({ "subject": request, "capture": "redacted", "data": data });
    event(session, &format!("detail-{request}"), "x.tapline.attention.detail", changes)
}

/// A question whose choices' ids are also things that a person might type.
pub(crate) fn question(session: &str, id: &str) -> [Value; 2] {
    let choices = json!([{ "id": "1", "label": "Delete all" }, { "id": "2", "label": "Keep 5" }]);
    let field =
        json!({ "id": "1", "type": "select", "label": "Keep?", "other": true, "choices": choices });
    let data =
        json!({ "kind": "form", "prompt": "Logs", "fields": [field], "respond_via": ["control"] });
    let facts = json!({ "kind": "question", "declinable": true, "choices": { "1": { "2": "The latest" } } });
    [detail(session, id, facts), request(session, id, data)]
}

pub(crate) fn request(session: &str, id: &str, data: Value) -> Value {
    let changes = json!({ "severity": "notice", "capture": "redacted", "data": data });
    event(session, id, "attention.requested", changes)
}

pub(crate) fn permission(session: &str, id: &str, prompt: &str) -> Value {
    let options = [("once", "Allow once"), ("always", "Always allow"), ("reject", "Reject")];
    let options = options.map(|(id, label)| json!({ "id": id, "label": label }));
    let data = json!({
        "kind": "permission", "prompt": prompt, "options": options, "respond_via": ["control"],
    });
    request(session, id, data)
}

pub(crate) fn form(session: &str, id: &str) -> Value {
    let choices = json!([{ "id": "r", "label": "Red" }, { "id": "b", "label": "Blue" }]);
    let fields = json!([
        { "id": "colours", "type": "select", "label": "Which?", "multi": true, "choices": choices },
        { "id": "count", "type": "number", "label": "How many?", "max": 5, "required": true },
        { "id": "gloss", "type": "boolean", "label": "Glossy?" },
        { "id": "note", "type": "string", "label": "Anything else?" },
    ]);
    let data =
        json!({ "kind": "form", "prompt": "Paint", "fields": fields, "respond_via": ["control"] });
    request(session, id, data)
}

pub(crate) fn resolved(session: &str, request: &str) -> Value {
    let changes = json!({ "subject": request, "data": { "resolution": "answered" } });
    event(session, &format!("end-{request}"), "attention.resolved", changes)
}

pub(crate) fn ack(command: &Value, kind: &str, mut changes: Value) -> Value {
    changes["cause"] = command["id"].clone();
    let id = format!("{kind}-{}", command["id"].as_str().unwrap());
    event(command["session"].as_str().unwrap(), &id, kind, changes)
}
