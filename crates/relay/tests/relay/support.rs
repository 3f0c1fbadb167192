//! A relay on a current-thread runtime of its own, and blocking clients for it.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tapline_journal::Device;
use tapline_relay::{Config, PushRegistry, Relay};
use tokio::sync::oneshot;
use tungstenite::client::ClientRequestBuilder;
use tungstenite::{HandshakeError, Message, WebSocket};

pub(crate) const TOKEN: &str = "s3cret/+&#token";
pub(crate) const BEARER: (&str, &str) = ("authorization", "Bearer s3cret/+&#token");
pub(crate) const VERSION: (&str, &str) = ("aep-version", "0.1");
pub(crate) const NDJSON: (&str, &str) = ("content-type", "application/x-ndjson");
const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) type Headers<'a> = &'a [(&'a str, &'a str)];
pub(crate) type Response = ureq::http::Response<ureq::Body>;

/// Stops the relay when it is dropped.
pub(crate) struct Running {
    pub(crate) address: SocketAddr,
    #[cfg(feature = "nats")]
    pub(crate) fleet: Option<tapline_relay::Fleet>,
    _stop: oneshot::Sender<()>,
    /// Takes every second connection.
    twin: Option<Box<Running>>,
    connections: AtomicUsize,
    #[cfg(feature = "nats")]
    nats: Option<Arc<crate::nats::Server>>,
}

/// Takes everything, so that only the relay refuses.
struct AnyPush;

impl PushRegistry for AnyPush {
    fn key(&self) -> io::Result<String> {
        Ok(String::new())
    }

    fn subscribe(&self, _: Option<&Device>, _: &Value) -> io::Result<()> {
        Ok(())
    }

    fn unsubscribe(&self, _: Option<&Device>, _: &str) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn is_fleet() -> bool {
    let is_fleet = std::env::var("TAPLINE_TEST_STORE").is_ok_and(|store| store == "nats");
    assert!(cfg!(feature = "nats") || !is_fleet, "that store takes the feature nats");
    is_fleet
}

/// Waits until `look` finds something.
pub(crate) fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "it never came");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub(crate) fn loopback() -> Config {
    Config::new(([127, 0, 0, 1], 0).into())
}

impl Running {
    pub(crate) fn start() -> Self {
        Self::stored(loopback())
    }

    /// With the token, on the store under test.
    pub(crate) fn stored(config: Config) -> Self {
        Self::after(None, config)
    }

    /// As [`stored`](Self::stored), with the NATS server of an earlier one.
    #[cfg_attr(not(feature = "nats"), expect(unused_variables))]
    pub(crate) fn after(earlier: Option<&Self>, config: Config) -> Self {
        let config = config.with_token(TOKEN);
        #[cfg(feature = "nats")]
        if is_fleet() {
            let server = earlier.and_then(|earlier| earlier.nats.clone());
            let server = server.unwrap_or_else(|| crate::nats::Server::start("").into());
            let [first, twin] = [(); 2].map(|()| server.relay(config.clone()));
            return Self { twin: Some(twin.into()), nats: Some(server), ..first };
        }
        Self::with(config)
    }

    pub(crate) fn with(config: Config) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut relay = runtime.block_on(Relay::bind(config)).unwrap();
        relay.set_push(Arc::new(AnyPush));
        let address = relay.local_addr();
        #[cfg(feature = "nats")]
        let fleet = relay.fleet();
        let (stop, stopped) = oneshot::channel();
        let serving = relay.serve(async { stopped.await.unwrap_or_default() });
        std::thread::spawn(move || runtime.block_on(serving));
        Self {
            address,
            #[cfg(feature = "nats")]
            fleet,
            _stop: stop,
            twin: None,
            connections: AtomicUsize::new(0),
            #[cfg(feature = "nats")]
            nats: None,
        }
    }

    /// A page's origin names one relay.
    fn next_address(&self, headers: Headers) -> SocketAddr {
        let is_second = self.connections.fetch_add(1, Ordering::Relaxed) % 2 == 1;
        let is_page = headers.iter().any(|(name, _)| *name == "origin");
        self.twin.as_ref().filter(|_| is_second && !is_page).map_or(self.address, |it| it.address)
    }

    /// The owner's request and its reply, as JSON.
    pub(crate) fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        serde_json::from_str(&text(self.request(method, path, &[BEARER], &body))).unwrap()
    }

    pub(crate) fn metric(&self, name: &str) -> u64 {
        let (metrics, name) =
            (text(self.get("/metrics", &[BEARER])), format!("tapline_relay_{name} "));
        metrics.lines().find_map(|line| line.strip_prefix(&name)).unwrap().parse().unwrap()
    }

    pub(crate) fn request(
        &self,
        method: &str,
        path: &str,
        headers: Headers,
        body: &str,
    ) -> Response {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.next_address(headers)));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let config = ureq::config::Config::builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(DEADLINE)).build().new_agent();
        agent.run(request.body(body).unwrap()).unwrap()
    }

    pub(crate) fn get(&self, path: &str, headers: Headers) -> Response {
        self.request("GET", path, headers, "")
    }

    pub(crate) fn post(&self, body: &str) -> Response {
        self.request("POST", "/events", &[BEARER, VERSION, NDJSON], body)
    }

    /// The text of every event held, in replay order.
    pub(crate) fn held(&self) -> Vec<String> {
        let stream = text(self.get("/stream?from=all&live=0", &[BEARER]));
        stream.lines().filter_map(|line| Some(line.strip_prefix("data: ")?.to_owned())).collect()
    }

    /// A WebSocket, or the HTTP status that it was refused with.
    pub(crate) fn dial(&self, headers: Headers) -> Result<Socket, u16> {
        let address = self.next_address(headers);
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let request = ClientRequestBuilder::new(format!("ws://{address}/socket").parse().unwrap());
        let request = headers
            .iter()
            .fold(request, |request, (name, value)| request.with_header(*name, *value));
        match tungstenite::client(request, stream) {
            Ok((socket, _)) => Ok(Socket(socket)),
            Err(HandshakeError::Failure(tungstenite::Error::Http(refusal))) => {
                Err(refusal.status().into())
            }
            Err(error) => panic!("{error}"),
        }
    }

    pub(crate) fn join(&self, role: &str, accepts: &[&str]) -> Socket {
        let mut socket = self.dial(&[BEARER]).unwrap();
        let hello = json!({
            "type": "hello", "versions": ["0.2", "0.1"], "role": role, "identity": { "agent": "a" },
            "capabilities": { "control": { "accepts": accepts } },
        });
        assert_eq!(socket.ask(hello)["versions"], json!(["0.1"]));
        socket
    }

    /// An emitter that has claimed the session `s`, and takes `control.cancel`.
    pub(crate) fn claimant(&self) -> Socket {
        let mut socket = self.join("emitter", &["control.cancel"]);
        socket.send(event("s", 0));
        socket.settle();
        socket
    }

    pub(crate) fn watch(&self) -> Socket {
        let mut socket = self.join("consumer", &[]);
        assert_eq!(socket.ask(json!({ "type": "subscribe", "id": "sub" }))["type"], "subscribed");
        socket
    }
}

pub(crate) struct Socket(pub(crate) WebSocket<TcpStream>);

impl Socket {
    pub(crate) fn send(&mut self, message: impl ToString) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    /// The next text other than the relay's ping, or `None` once the relay has closed.
    pub(crate) fn next_text(&mut self) -> Option<String> {
        let started = Instant::now();
        loop {
            assert!(started.elapsed() < DEADLINE, "the relay sends nothing but pings");
            match self.0.read().unwrap() {
                Message::Text(text) if !text.contains(r#""type":"ping""#) => {
                    return Some(text.to_string());
                }
                Message::Close(_) => return None,
                _ => {}
            }
        }
    }

    pub(crate) fn next(&mut self) -> Value {
        serde_json::from_str(&self.next_text().unwrap()).unwrap()
    }

    pub(crate) fn ask(&mut self, message: impl ToString) -> Value {
        self.send(message);
        self.next()
    }

    /// Waits until the relay has handled all that was sent, and checks that it said nothing.
    pub(crate) fn settle(&mut self) {
        let pong = self.ask(json!({ "type": "ping", "t": 7 }));
        assert_eq!(pong, json!({ "type": "pong", "t": 7, "now": pong["now"] }));
    }
}

pub(crate) fn event(session: &str, seq: u64) -> Value {
    json!({
        "aep": "0.1", "id": format!("e{seq}"), "type": "progress.status", "agent": "a",
        "time": "2026-07-03T10:00:00Z", "source": "aep://host/a", "session": session, "seq": seq,
    })
}

pub(crate) fn cancel(session: &str) -> Value {
    json!({
        "aep": "0.1", "id": "c1", "type": "control.cancel", "agent": "me", "data": { "scope": "run" },
        "time": "2026-07-03T10:00:00Z", "source": "aep://host/me", "session": session,
    })
}

pub(crate) fn lines(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("{event}\n")).collect()
}

pub(crate) fn text(mut response: Response) -> String {
    response.body_mut().read_to_string().unwrap()
}

pub(crate) fn encoded(text: impl ToString) -> String {
    utf8_percent_encode(&text.to_string(), NON_ALPHANUMERIC).to_string()
}
