//! The TLS handshake.

use std::io;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};

use crate::connect::{Connection, Socket};

pub(crate) fn secure(
    host: &str,
    mut socket: Socket,
    timeout: Duration,
) -> io::Result<Box<dyn Connection>> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let config = tapline_common::tls::client_config()?;
    let mut tls = ClientConnection::new(config, name).map_err(io::Error::other)?;
    socket.stream.set_read_timeout(Some(timeout))?;
    while tls.is_handshaking() {
        tls.complete_io(&mut socket)?;
    }
    socket.stream.set_read_timeout(None)?;
    Ok(Box::new(StreamOwned::new(tls, socket)))
}

impl Connection for StreamOwned<ClientConnection, Socket> {
    fn socket(&mut self) -> &mut Socket {
        &mut self.sock
    }
}
