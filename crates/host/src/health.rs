//! Serves `/healthz` for every runtime, on a thread of its own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tapline_core::Health;

use crate::{lock, spawn};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Further connections are closed unanswered.
const AT_ONCE: usize = 16;
/// The most of a request's head that is worth reading.
const REQUEST_BYTES: u64 = 8 * 1024;

/// Answers on one port with the health that it was last shown. Dropping it frees the port.
#[derive(Debug)]
pub(crate) struct HealthServer {
    address: SocketAddr,
    /// `None` tells the thread to end.
    health: Arc<Mutex<Option<Health>>>,
    accepting: Option<JoinHandle<()>>,
}

impl HealthServer {
    pub(crate) fn start(
        listener: TcpListener,
        is_daemon: bool,
        health: Health,
    ) -> io::Result<Self> {
        let (address, health) = (listener.local_addr()?, Arc::new(Mutex::new(Some(health))));
        let shown = health.clone();
        let accepting = spawn("tapline-health", move || accept(&listener, is_daemon, &shown))?;
        Ok(Self { address, health, accepting: Some(accepting) })
    }

    /// Replaces the answer.
    pub(crate) fn show(&self, health: Health) {
        *lock(&self.health) = Some(health);
    }
}

impl Drop for HealthServer {
    fn drop(&mut self) {
        *lock(&self.health) = None;
        // Only a connection ends a blocked `accept` on every system.
        if TcpStream::connect_timeout(&self.address, TIMEOUT).is_ok() {
            drop(self.accepting.take().map(JoinHandle::join));
        }
    }
}

fn accept(listener: &TcpListener, is_daemon: bool, shown: &Mutex<Option<Health>>) {
    let mut requests: Vec<JoinHandle<_>> = Vec::new();
    loop {
        let accepted = listener.accept();
        let Some(health) = lock(shown).clone() else { return };
        requests.retain(|request| !request.is_finished());
        match accepted {
            Ok((stream, _)) if requests.len() < AT_ONCE => {
                let health = if is_daemon { health.of_daemon() } else { health };
                requests.extend(spawn("tapline-health", move || answer(stream, &health)));
            }
            Ok(_) => {}
            // Out of descriptors, `accept` fails at once and would spin.
            Err(_) => thread::sleep(TIMEOUT),
        }
    }
}

fn answer(mut stream: TcpStream, health: &Health) -> io::Result<()> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    let mut head = BufReader::new((&stream).take(REQUEST_BYTES)).lines();
    let request_line = head.next().transpose()?.unwrap_or_default();
    // Closing with the head unread would reset the connection.
    while head.next().transpose()?.is_some_and(|line| !line.is_empty()) {}
    stream.write_all(response(&request_line, health).as_bytes())
}

fn response(request_line: &str, health: &Health) -> String {
    let mut words = request_line.split([' ', '?']);
    let (method, path) = (words.next().unwrap_or_default(), words.next());
    let (status, body) = match (method, path) {
        ("GET" | "HEAD", Some("/healthz")) => {
            let status = if health.ok { "200 OK" } else { "503 Service Unavailable" };
            (status, serde_json::to_string(health).unwrap_or_default())
        }
        _ => ("404 Not Found", r#"{"error":"only GET /healthz is served here"}"#.to_owned()),
    };
    let head = format!(
        "content-type: application/json\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{}", if method == "HEAD" { "" } else { &body })
}
