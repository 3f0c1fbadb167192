//! One WebSocket to a relay: connecting, the hello, liveness, and saying why any of them failed.

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use tapline_core::aep::{Event, MAX_EVENT_BYTES, VERSION};
use tapline_host::Endpoint;
use tungstenite::client::IntoClientRequest;
use tungstenite::http::{Uri, header};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::stream::MaybeTlsStream;
use tungstenite::{Error, HandshakeError, Message, WebSocket};

/// For each step that a working relay takes at once.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const SILENCE_LIMIT: Duration = Duration::from_secs(90);
/// A roster can be larger than any event. A longer message ends the connection.
const MAX_MESSAGE_BYTES: usize = 16 * MAX_EVENT_BYTES;

pub(crate) struct Socket {
    websocket: WebSocket<MaybeTlsStream<TcpStream>>,
    /// The connection under the TLS, which takes the timeouts.
    tcp: TcpStream,
    relay: Endpoint,
    capabilities: Value,
    last_heard: Instant,
    last_ping: Instant,
}

pub(crate) enum Incoming {
    Event(Event),
    Frame(Value),
    /// Neither of the two, for this reason.
    Invalid(String),
}

impl Socket {
    /// Connects as a consumer. An error is one line with the cause and the remedy.
    pub(crate) fn open(relay: Endpoint) -> Result<Self> {
        let mut request = relay.socket_url("/socket").into_client_request()?;
        if let Some(credential) = relay.authorization() {
            request.headers_mut().insert(header::AUTHORIZATION, credential.parse()?);
        }
        let tcp = connect(request.uri(), relay.uses_tls()).map_err(|cause| {
            anyhow!(
                "cannot reach a relay at {relay} ({cause}); \
                 start one with `tapline up`, or name another with --relay"
            )
        })?;
        let config = WebSocketConfig::default()
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES));
        let (websocket, _) =
            tungstenite::client_tls_with_config(request, tcp.try_clone()?, Some(config), None)
                .map_err(|error| match error {
                    HandshakeError::Failure(error) => explain_handshake(&relay, error),
                    HandshakeError::Interrupted(_) => not_a_relay(&relay, "it does not answer"),
                })?;

        let now = Instant::now();
        let capabilities = Value::Null;
        let mut socket =
            Self { websocket, tcp, relay, capabilities, last_heard: now, last_ping: now };
        socket.greet()?;
        Ok(socket)
    }

    /// What the relay declared in its hello.
    pub(crate) fn capabilities(&self) -> &Value {
        &self.capabilities
    }

    pub(crate) fn send(&mut self, frame: &impl ToString) -> Result<()> {
        self.websocket.send(Message::text(frame.to_string())).map_err(|error| self.lost(error))
    }

    /// The next message, or `None` at `deadline`. Pings are sent and answered on the way.
    pub(crate) fn receive(&mut self, deadline: Instant) -> Result<Option<Incoming>> {
        loop {
            if self.last_ping.elapsed() >= PING_INTERVAL {
                self.last_ping = Instant::now();
                self.send(&json!({ "type": "ping", "t": 0 }))?;
            }
            let wait = deadline.saturating_duration_since(Instant::now());
            if wait.is_zero() {
                return Ok(None);
            }
            self.tcp.set_read_timeout(Some(wait.min(PING_INTERVAL)))?;
            let message = match self.websocket.read() {
                Ok(message) => message,
                Err(Error::Io(error)) if is_timeout(&error) => {
                    if self.last_heard.elapsed() > SILENCE_LIMIT {
                        return Err(self.lost("it has gone silent"));
                    }
                    continue;
                }
                Err(error) => return Err(self.lost(error)),
            };
            self.last_heard = Instant::now();
            match message {
                Message::Text(text) => match Incoming::parse(&text) {
                    Incoming::Frame(ping) if ping["type"] == "ping" => {
                        self.send(&json!({ "type": "pong", "t": ping["t"] }))?;
                    }
                    incoming => return Ok(Some(incoming)),
                },
                Message::Close(_) => return Err(self.lost("it closed the connection")),
                _ => {}
            }
        }
    }

    pub(super) fn lost(&self, cause: impl ToString) -> anyhow::Error {
        anyhow!("lost the relay at {} ({})", self.relay, cause.to_string())
    }

    fn greet(&mut self) -> Result<()> {
        let hello = json!({
            "type": "hello",
            "versions": [VERSION],
            "role": "consumer",
            "identity": { "agent": "tapline" },
            "capabilities": {},
        });
        let reply = self.send(&hello).and_then(|()| self.receive(Instant::now() + PATIENCE));
        let reply = match reply {
            Ok(Some(Incoming::Frame(frame))) => frame,
            _ => Value::Null,
        };
        match (reply["type"].as_str(), reply["code"].as_str()) {
            (Some("hello"), _) => self.capabilities = reply["capabilities"].clone(),
            (Some("error"), Some("unauthorized")) => return Err(unauthorized(&self.relay)),
            (Some("error"), Some(code)) => {
                let relay = &self.relay;
                bail!(
                    "the relay at {relay} refused the hello ({code}); it must speak AEP {VERSION}"
                )
            }
            _ => return Err(not_a_relay(&self.relay, "it sent no hello")),
        }
        Ok(())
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

fn connect(uri: &Uri, uses_tls: bool) -> io::Result<TcpStream> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = uri.port_u16().unwrap_or(if uses_tls { 443 } else { 80 });
    let mut attempt = Err(ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        attempt = attempt.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
    }
    let tcp: TcpStream = attempt?;
    tcp.set_nodelay(true)?;
    tcp.set_read_timeout(Some(PATIENCE))?;
    tcp.set_write_timeout(Some(PATIENCE))?;
    Ok(tcp)
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

fn explain_handshake(relay: &Endpoint, error: Error) -> anyhow::Error {
    match error {
        Error::Http(response) => match response.status().as_u16() {
            401 | 403 => unauthorized(relay),
            status @ (429 | 502..=504) => anyhow!(
                "the relay at {relay} is not available (HTTP {status}); \
                 check that it is running, and try again"
            ),
            status => not_a_relay(relay, &format!("/socket answers HTTP {status}")),
        },
        cause @ (Error::Io(_) | Error::Tls(_)) if relay.uses_tls() => anyhow!(
            "cannot make a TLS connection to {relay} ({cause}); \
             check the URL, or name the certificate's authority in SSL_CERT_FILE"
        ),
        _ => not_a_relay(relay, "it does not speak WebSocket"),
    }
}

fn unauthorized(relay: &Endpoint) -> anyhow::Error {
    let fault = if relay.authorization().is_some() { "refused the" } else { "needs a" };
    anyhow!("the relay at {relay} {fault} token; set AEP_TOKEN to the one in its token file")
}

fn not_a_relay(relay: &Endpoint, sign: &str) -> anyhow::Error {
    anyhow!("{relay} is not an AEP relay ({sign}); give the relay's base URL in --relay")
}
