//! A client of the relay's WebSocket.

use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::client::{IntoClientRequest, client_with_config};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, Utf8Bytes, WebSocket};

use crate::program::TOKEN;

/// After this long, what is awaited counts as lost.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Socket(WebSocket<TcpStream>);

impl Socket {
    pub(crate) fn connect(relay: &str, role: &str) -> Self {
        let mut request = format!("ws://{relay}/socket").into_client_request().unwrap();
        request.headers_mut().insert("authorization", format!("Bearer {TOKEN}").parse().unwrap());
        let stream = TcpStream::connect(relay).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // The library clears its whole buffer for each read, which would be timed as the relay's.
        let config = WebSocketConfig::default().read_buffer_size(16 * 1024);
        let mut socket = Self(client_with_config(request, stream, Some(config)).unwrap().0);
        let identity = json!({ "agent": "opencode" });
        socket.send([
            json!({ "type": "hello", "versions": ["0.1"], "role": role, "identity": identity }),
        ]);
        socket.expect("hello");
        socket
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
        for message in messages {
            self.0.write(Message::text(message.to_string())).unwrap();
        }
        self.0.flush().unwrap();
    }

    /// The next message, the relay's pings aside.
    pub(crate) fn read(&mut self) -> Utf8Bytes {
        loop {
            match self.0.read().expect("a message from the relay") {
                Message::Text(text) if !has_type(&text, "ping") => return text,
                _ => {}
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
