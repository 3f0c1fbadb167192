//! One WebSocket to a relay: connecting, the hello, liveness, and saying why any of them failed.

use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tapline_common::state::Role;
use tapline_common::{Endpoint, LinkError};
use tapline_core::aep::{Event, MAX_EVENT_BYTES, VERSION};
use tungstenite::client::IntoClientRequest;
use tungstenite::http::header;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::stream::MaybeTlsStream;
use tungstenite::{HandshakeError, Message, Utf8Bytes, WebSocket};

use crate::session::string;
use crate::{Claim, Error, Identity, RelayStatus};

/// For each step that a working relay takes at once.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const SILENCE_LIMIT: Duration = Duration::from_secs(90);
/// A roster can be larger than any event. A longer message ends the connection.
const MAX_MESSAGE_BYTES: usize = 16 * MAX_EVENT_BYTES;
/// The library clears its whole buffer for each read.
const READ_BUFFER_BYTES: usize = 16 * 1024;

/// One connection to a relay, past the hello. A [`Feed`](crate::Feed) also reconnects and resumes.
#[derive(Debug)]
pub struct Socket {
    websocket: WebSocket<MaybeTlsStream<TcpStream>>,
    /// The connection under the TLS, which takes the timeouts.
    tcp: TcpStream,
    relay: Endpoint,
    /// As the hello told it.
    pub(crate) status: RelayStatus,
    last_heard: Instant,
    last_ping: Instant,
}

/// A message from a relay.
#[derive(Debug)]
#[non_exhaustive]
pub enum Incoming {
    /// An event or a command.
    Event(Event),
    /// A frame of the WebSocket binding, such as `subscribed`.
    Frame(Value),
    /// Neither of the two, for this reason.
    Invalid(String),
}

impl Socket {
    /// Connects as a consumer.
    pub fn open(relay: Endpoint) -> Result<Self, Error> {
        Self::open_with(relay, &json!({ "role": "consumer", "identity": { "agent": "tapline" } }))
    }

    /// Connects with these members in the hello: a `role`, an `identity`, and any `capabilities`.
    pub fn open_with(relay: Endpoint, hello: &Value) -> Result<Self, Error> {
        let request = relay.socket_url("/socket").into_client_request();
        let mut request = request.map_err(|error| explain_handshake(&relay, error))?;
        if let Some(credential) = relay.authorization() {
            let credential = credential.parse().map_err(|_| Error::Unauthorized(relay.clone()))?;
            request.headers_mut().insert(header::AUTHORIZATION, credential);
        }
        let (stream, tcp) = connect(&relay).map_err(|cause| match cause {
            LinkError::Proxy(_) => Error::Proxy(relay.clone(), cause),
            _ => Error::Unreachable(relay.clone(), cause),
        })?;
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES));
        let tls = relay.uses_tls().then(tapline_common::tls::client_config).transpose();
        let tls = tls
            .map_err(|cause| Error::Tls(relay.clone(), LinkError::Local(cause)))?
            .map(tungstenite::Connector::Rustls);
        let (websocket, _) =
            tungstenite::client_tls_with_config(request, stream, Some(config), tls).map_err(
                |error| match error {
                    HandshakeError::Failure(error) => explain_handshake(&relay, error),
                    HandshakeError::Interrupted(_) => not_a_relay(&relay, "it does not answer"),
                },
            )?;

        let (status, now) = (RelayStatus::default(), Instant::now());
        let mut socket = Self { websocket, tcp, relay, status, last_heard: now, last_ping: now };
        socket.status = socket.greet(hello)?;
        Ok(socket)
    }

    /// The device that the relay takes this for.
    pub fn identity(&self) -> Option<&Identity> {
        self.status.identity.as_ref()
    }

    /// Who claims which session, if the relay keeps a roster. Ask before subscribing: any other
    /// message that comes meanwhile is skipped.
    pub fn roster(&mut self) -> Result<Option<Vec<Claim>>, Error> {
        self.ask_roster("grouped")
    }

    /// The `form` is `grouped`, or `open` for just enough to tell what is waiting, from a relay that
    /// declares `replay.open`.
    pub(crate) fn ask_roster(&mut self, form: &str) -> Result<Option<Vec<Claim>>, Error> {
        if let Some(machine) = self.identity().filter(|it| it.role == Role::Agent) {
            return Err(Error::Forbidden(machine.clone()));
        }
        if !self.status.capabilities["roster"].is_object() {
            return Ok(None);
        }
        self.send(&json!({ "type": "roster", "id": "roster", form: true }))?;
        let deadline = Instant::now() + PATIENCE;
        while let Some(incoming) = self.receive(deadline)? {
            if let Incoming::Frame(reply) = incoming
                && reply["id"] == "roster"
            {
                let entries = reply["entries"].as_array().into_iter().flatten();
                let mut claims: Vec<_> = entries.flat_map(Claim::read).collect();
                // A grouped reply comes by emitter.
                claims.sort_by(|first, second| first.session.cmp(&second.session));
                return Ok(Some(claims));
            }
        }
        Err(self.lost("it did not send its roster"))
    }

    /// Sends a frame, an event or a command.
    pub fn send(&mut self, message: &impl ToString) -> Result<(), Error> {
        self.websocket.send(Message::text(message.to_string())).map_err(|error| self.lost(error))
    }

    /// The next message, or `None` at `deadline`. Pings are sent and answered on the way.
    pub fn receive(&mut self, deadline: Instant) -> Result<Option<Incoming>, Error> {
        while let Some(text) = self.receive_text(deadline)? {
            match Incoming::parse(&text) {
                Incoming::Frame(ping) if ping["type"] == "ping" => {
                    self.send(&json!({ "type": "pong", "t": ping["t"] }))?;
                }
                incoming => return Ok(Some(incoming)),
            }
        }
        Ok(None)
    }

    /// As [`receive`](Self::receive), but unparsed, so the relay's pings come too.
    pub fn receive_text(&mut self, deadline: Instant) -> Result<Option<Utf8Bytes>, Error> {
        loop {
            if self.last_ping.elapsed() >= PING_INTERVAL {
                self.last_ping = Instant::now();
                self.send(&json!({ "type": "ping", "t": 0 }))?;
            }
            let wait = deadline.saturating_duration_since(Instant::now());
            if wait.is_zero() {
                return Ok(None);
            }
            self.tcp
                .set_read_timeout(Some(wait.min(PING_INTERVAL)))
                .map_err(|error| self.lost(error))?;
            let message = match self.websocket.read() {
                Ok(message) => message,
                Err(tungstenite::Error::Io(error)) if is_timeout(&error) => {
                    if self.last_heard.elapsed() > SILENCE_LIMIT {
                        return Err(self.lost("it has gone silent"));
                    }
                    continue;
                }
                Err(error) => return Err(self.lost(error)),
            };
            self.last_heard = Instant::now();
            match message {
                Message::Text(text) => return Ok(Some(text)),
                Message::Close(_) => return Err(self.lost("it closed the connection")),
                _ => {}
            }
        }
    }

    pub(crate) fn lost(&self, cause: impl ToString) -> Error {
        Error::Lost(self.relay.clone(), cause.to_string())
    }

    fn greet(&mut self, members: &Value) -> Result<RelayStatus, Error> {
        let mut hello = json!({ "type": "hello", "versions": [VERSION], "capabilities": {} });
        for (name, value) in members.as_object().into_iter().flatten() {
            hello[name] = value.clone();
        }
        let reply = self.send(&hello).and_then(|()| self.receive(Instant::now() + PATIENCE));
        let reply = match reply {
            Ok(Some(Incoming::Frame(frame))) => frame,
            _ => Value::Null,
        };
        match (reply["type"].as_str(), reply["code"].as_str()) {
            (Some("hello"), _) => Ok(RelayStatus::of_hello(&reply)),
            (Some("error"), Some("unauthorized")) => Err(Error::Unauthorized(self.relay.clone())),
            (Some("error"), Some(code)) => Err(Error::Refused(format!(
                "the relay at {} refused the hello ({code}); it must speak AEP {VERSION}",
                self.relay
            ))),
            _ => Err(not_a_relay(&self.relay, "it sent no hello")),
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // A courtesy, which must not wait for a relay that has stopped reading.
        if self.tcp.set_nonblocking(true).is_ok() {
            self.websocket.close(None).ok();
        }
    }
}

impl Incoming {
    fn parse(text: &str) -> Self {
        Event::parse(text).map(Self::Event).unwrap_or_else(|fault| {
            let frame: Value = serde_json::from_str(text).unwrap_or_default();
            match frame["type"].as_str() {
                Some(kind) if !kind.contains('.') => Self::Frame(frame),
                _ => Self::Invalid(fault.to_string()),
            }
        })
    }
}

/// Two handles on one connection.
fn connect(relay: &Endpoint) -> Result<(TcpStream, TcpStream), LinkError> {
    let tcp = relay.dial(PATIENCE)?;
    let timeouts = tcp.set_read_timeout(Some(PATIENCE)).and(tcp.set_write_timeout(Some(PATIENCE)));
    Ok((timeouts.and_then(|()| tcp.try_clone()).map_err(LinkError::Local)?, tcp))
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

fn explain_handshake(relay: &Endpoint, error: tungstenite::Error) -> Error {
    use tungstenite::Error::{Http, Io, Tls};

    match error {
        Http(response) => match response.status().as_u16() {
            401 | 403 => Error::Unauthorized(relay.clone()),
            status @ (429 | 502..=504) => {
                let body = serde_json::from_slice(response.body().as_deref().unwrap_or_default());
                let body: Value = body.unwrap_or_default();
                if body["error"] == "too-many-failures" {
                    return Error::Unauthorized(relay.clone());
                }
                let detail = string(&body["detail"]);
                Error::Unavailable(relay.clone(), detail.unwrap_or(format!("HTTP {status}")))
            }
            status => not_a_relay(relay, &format!("/socket answers HTTP {status}")),
        },
        Io(cause) if relay.uses_tls() => Error::Tls(relay.clone(), LinkError::handshake(cause)),
        Tls(cause) => Error::Tls(relay.clone(), LinkError::Untrusted(io::Error::other(cause))),
        _ => not_a_relay(relay, "it does not speak WebSocket"),
    }
}

fn not_a_relay(relay: &Endpoint, sign: &str) -> Error {
    Error::NotARelay(relay.clone(), sign.to_owned())
}
