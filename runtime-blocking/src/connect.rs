//! A TCP or TLS connection to a server, which another thread can cut.

use std::fmt::Debug;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tapline_common::lock;
use tapline_host::{Endpoint, LinkError};

/// Well inside the ack guard, so that an absent server is `busy` and not "will try".
const TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) const NO_TLS: &str =
    "this build has no TLS; use `tapline bridge`, or build with `--features tls`";

/// The place of one connection. Once it is cut, nothing more is sent, even if it was still dialling.
#[derive(Debug, Clone, Default)]
pub(crate) struct Line(Arc<Mutex<LineState>>);

#[derive(Debug, Default)]
enum LineState {
    #[default]
    Dialling,
    Open(Arc<TcpStream>),
    Cut,
}

/// A [`Socket`], or TLS on top of one.
pub(crate) trait Connection: Read + Write + Debug + Send + Sync {
    fn socket(&mut self) -> &mut Socket;
}

#[derive(Debug)]
pub(crate) struct Socket {
    pub(crate) stream: Arc<TcpStream>,
    pub(crate) reading: Reading,
}

/// Lets a reader wait for bytes outside the lock that it shares with a writer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Blocking,
    /// Bytes have been seen to wait, so one read will not block.
    Ready,
    WouldBlock,
}

impl Line {
    pub(crate) fn connect(&self, server: &Endpoint) -> Result<Box<dyn Connection>, LinkError> {
        if server.uses_tls() && cfg!(not(feature = "tls")) {
            return Err(LinkError::Local(io::Error::other(NO_TLS)));
        }
        let stream = Arc::new(server.dial(TIMEOUT)?);
        match &mut *lock(&self.0) {
            LineState::Cut => return Err(LinkError::Local(ErrorKind::ConnectionAborted.into())),
            state => *state = LineState::Open(stream.clone()),
        }
        let socket = Socket { stream, reading: Reading::Blocking };
        #[cfg(feature = "tls")]
        if server.uses_tls() {
            return crate::tls::secure(server.host(), socket, TIMEOUT)
                .map_err(LinkError::handshake);
        }
        Ok(Box::new(socket))
    }

    /// Ends any blocked read or write.
    pub(crate) fn cut(&self) {
        if let LineState::Open(stream) = std::mem::replace(&mut *lock(&self.0), LineState::Cut) {
            drop(stream.shutdown(Shutdown::Both));
        }
    }
}

impl Connection for Socket {
    fn socket(&mut self) -> &mut Socket {
        self
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.reading {
            Reading::WouldBlock => return Err(ErrorKind::WouldBlock.into()),
            Reading::Ready => self.reading = Reading::WouldBlock,
            Reading::Blocking => {}
        }
        self.stream.as_ref().read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.as_ref().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
