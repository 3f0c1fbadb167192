//! Serves `/healthz`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tapline_core::Health;
use tapline_host::{HealthListener, HealthResponse};

use crate::connect::lock;

const TIMEOUT: Duration = Duration::from_secs(2);
/// Further connections are closed unanswered.
const AT_ONCE: usize = 16;

/// Dropping it frees the port.
pub(crate) struct Server {
    address: SocketAddr,
    /// `None` tells the thread to end.
    health: Arc<Mutex<Option<Health>>>,
    accepting: Option<JoinHandle<()>>,
}

impl Server {
    pub(crate) fn start(listener: HealthListener, health: Health) -> io::Result<Self> {
        let (address, health) = (listener.socket.local_addr()?, Arc::new(Mutex::new(Some(health))));
        let shown = health.clone();
        let accepting = thread::Builder::new()
            .name("tapline-health".to_owned())
            .spawn(move || accept(&listener, &shown))?;
        Ok(Self { address, health, accepting: Some(accepting) })
    }

    pub(crate) fn show(&self, health: Health) {
        *lock(&self.health) = Some(health);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        *lock(&self.health) = None;
        // Only a connection ends a blocked `accept` on every system.
        if TcpStream::connect_timeout(&self.address, TIMEOUT).is_ok() {
            drop(self.accepting.take().map(JoinHandle::join));
        }
    }
}

fn accept(listener: &HealthListener, shown: &Mutex<Option<Health>>) {
    let mut requests: Vec<JoinHandle<_>> = Vec::new();
    loop {
        let accepted = listener.socket.accept();
        let Some(health) = lock(shown).clone() else { return };
        requests.retain(|request| !request.is_finished());
        match accepted {
            Ok((stream, _)) if requests.len() < AT_ONCE => {
                let response = listener.response;
                requests
                    .extend(thread::Builder::new().spawn(move || answer(stream, response, health)));
            }
            Ok(_) => {}
            // Out of descriptors, `accept` fails at once and would spin.
            Err(_) => thread::sleep(TIMEOUT),
        }
    }
}

fn answer(mut stream: TcpStream, response: HealthResponse, health: Health) -> io::Result<()> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    let mut head = BufReader::new((&stream).take(HealthResponse::REQUEST_BYTES)).lines();
    let request_line = head.next().transpose()?.unwrap_or_default();
    // Closing with the head unread would reset the connection.
    while head.next().transpose()?.is_some_and(|line| !line.is_empty()) {}
    stream.write_all(response.to(&request_line, health).as_bytes())
}
