//! The relay's messages as text, since parsing them would be timed as the relay's work.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tapline_client::Endpoint;
use tungstenite::Utf8Bytes;

use crate::program::TOKEN;

/// After this long, what is awaited counts as lost.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Socket(tapline_client::Socket);

impl Socket {
    pub(crate) fn connect(relay: &str, role: &str) -> Self {
        let relay = Endpoint::new(&format!("http://{relay}")).unwrap().with_token(TOKEN);
        let hello = json!({ "role": role, "identity": { "agent": "opencode" } });
        Self(tapline_client::Socket::open_with(relay, &hello).unwrap())
    }

    /// A consumer of every event.
    pub(crate) fn subscriber(relay: &str) -> Self {
        let mut socket = Self::connect(relay, "consumer");
        socket
            .send([json!({ "type": "subscribe", "id": "all", "from": "all", "capture": "full" })]);
        socket.expect("subscribed");
        socket
    }

    pub(crate) fn send(&mut self, messages: impl IntoIterator<Item = impl ToString>) {
        messages.into_iter().for_each(|message| self.0.send(&message).unwrap());
    }

    /// The next message, pings and pongs aside.
    pub(crate) fn read(&mut self) -> Utf8Bytes {
        loop {
            let text = self.0.receive_text(Instant::now() + PATIENCE).unwrap().expect("a message");
            if !has_type(&text, "ping") && !has_type(&text, "pong") {
                return text;
            }
        }
    }

    /// Reads up to a message of this type, and shows `each` all that it reads.
    pub(crate) fn read_until(&mut self, kind: &str, mut each: impl FnMut(&str)) -> Utf8Bytes {
        loop {
            let text = self.read();
            each(&text);
            if has_type(&text, kind) {
                return text;
            }
        }
    }

    /// Reads up to a request with these words in it.
    pub(crate) fn await_request(&mut self, words: &str) {
        while !self.read_until("attention.requested", |_| {}).contains(words) {}
    }

    /// Reads up to the word that the rules of `benches/policy.toml` are in force.
    pub(crate) fn expect_policy(&mut self) {
        assert_eq!(self.expect("x.tapline.policy.changed")["data"]["rules"], 5);
    }

    /// The next message of this type.
    pub(crate) fn expect(&mut self, kind: &str) -> Value {
        serde_json::from_str(&self.read_until(kind, |_| {})).unwrap()
    }
}

/// Looks at the first `type` without parsing, so that a subscriber takes little from the two ends.
pub(crate) fn has_type(json: &str, kind: &str) -> bool {
    let after_name = json.split_once(r#""type":""#).and_then(|(_, rest)| rest.strip_prefix(kind));
    after_name.is_some_and(|rest| rest.starts_with('"'))
}
