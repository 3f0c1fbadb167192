//! A TCP or TLS connection to the host of a URL, which another thread can cut.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::Uri;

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

#[derive(Debug)]
pub(crate) struct Connection {
    pub(crate) socket: Socket,
    #[cfg(feature = "tls")]
    tls: Option<rustls::ClientConnection>,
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
    pub(crate) fn connect(&self, uri: &Uri) -> io::Result<Connection> {
        let uses_tls = matches!(uri.scheme_str(), Some("https" | "wss"));
        if uses_tls && cfg!(not(feature = "tls")) {
            return Err(io::Error::other(NO_TLS));
        }
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(if uses_tls { 443 } else { 80 });
        let stream = Arc::new(dial(host, port)?);
        stream.set_nodelay(true)?;
        match &mut *lock(&self.0) {
            LineState::Cut => return Err(ErrorKind::ConnectionAborted.into()),
            state => *state = LineState::Open(stream.clone()),
        }
        Ok(Connection {
            #[cfg(feature = "tls")]
            tls: uses_tls.then(|| crate::tls::shake_hands(host, &stream, TIMEOUT)).transpose()?,
            socket: Socket { stream, reading: Reading::Blocking },
        })
    }

    /// Ends any blocked read or write.
    pub(crate) fn cut(&self) {
        if let LineState::Open(stream) = std::mem::replace(&mut *lock(&self.0), LineState::Cut) {
            drop(stream.shutdown(Shutdown::Both));
        }
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            return rustls::Stream::new(tls, &mut self.socket).read(buffer);
        }
        self.socket.read(buffer)
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            return rustls::Stream::new(tls, &mut self.socket).write(bytes);
        }
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            return rustls::Stream::new(tls, &mut self.socket).flush();
        }
        Ok(())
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

/// A panic on one thread is not passed on to the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tries the host's addresses in turn, each for its share of the timeout.
fn dial(host: &str, port: u16) -> io::Result<TcpStream> {
    let addresses = (host, port).to_socket_addrs()?;
    let share = TIMEOUT.div_f64(addresses.len().max(1) as f64);
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in addresses {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, share));
    }
    outcome
}
