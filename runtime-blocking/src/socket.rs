//! The WebSocket to the relay: one thread reads and one writes. They share the protocol's state
//! under a lock, and each does its waiting outside it.

use std::io::ErrorKind;
use std::net::Shutdown;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::thread;

use tapline_common::lock;
use tapline_core::Id;
use tapline_core::aep::MAX_EVENT_BYTES;
use tapline_host::Report;
use tungstenite::client::{IntoClientRequest, client_with_config};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Error, HandshakeError, Message, WebSocket};

use crate::connect::{Connection, Reading};
use crate::mailbox::Reports;

const BUFFER_BYTES: usize = 4096;

type Shared = Mutex<WebSocket<Box<dyn Connection>>>;

pub(crate) fn converse(
    id: Id,
    request: http::Request<()>,
    connection: Box<dyn Connection>,
    reports: &Reports,
    outgoing: Receiver<Arc<str>>,
) -> Result<(), Error> {
    let mut handshake = request.uri().into_client_request()?;
    handshake.headers_mut().extend(request.into_parts().0.headers);
    let config = WebSocketConfig::default()
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(BUFFER_BYTES)
        .max_frame_size(Some(2 * MAX_EVENT_BYTES))
        .max_message_size(Some(2 * MAX_EVENT_BYTES));
    let (mut socket, response) = match client_with_config(handshake, connection, Some(config)) {
        Ok(agreed) => agreed,
        Err(HandshakeError::Failure(Error::Http(refusal))) => {
            return Ok(reports.send(Report::opened(id, &refusal))?);
        }
        Err(HandshakeError::Failure(error)) => return Err(error),
        Err(HandshakeError::Interrupted(_)) => return Err(Error::Io(ErrorKind::TimedOut.into())),
    };
    reports.send(Report::opened(id, &response))?;
    socket.get_mut().socket().reading = Reading::WouldBlock;

    let stream = socket.get_mut().socket().stream.clone();
    let socket = Arc::new(Mutex::new(socket));
    let writer = socket.clone();
    // A failed write ends the read, which reports it.
    let writing = move || write(&writer, &outgoing).or_else(|_| stream.shutdown(Shutdown::Both));
    thread::Builder::new().name("tapline-writer".to_owned()).spawn(writing)?;
    read(id, &socket, reports)
}

fn read(id: Id, socket: &Shared, reports: &Reports) -> Result<(), Error> {
    let stream = lock(socket).get_mut().socket().stream.clone();
    loop {
        let message = lock(socket).read();
        match message {
            Ok(Message::Text(text)) => reports.send(Report::Data(id, text.as_bytes().to_vec()))?,
            Ok(_) => {}
            Err(Error::ConnectionClosed) => return Ok(()),
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                stream.peek(&mut [0])?;
                lock(socket).get_mut().socket().reading = Reading::Ready;
            }
            Err(error) => return Err(error),
        }
    }
}

fn write(socket: &Shared, outgoing: &Receiver<Arc<str>>) -> Result<(), Error> {
    while let Ok(first) = outgoing.recv() {
        for text in std::iter::once(first).chain(outgoing.try_iter()) {
            lock(socket).write(Message::text(&*text))?;
        }
        lock(socket).flush()?;
    }
    lock(socket).close(None)
}
