//! The TLS handshake.

use std::io;
use std::net::TcpStream;
use std::time::Duration;

use rustls::ClientConnection;
use rustls::pki_types::ServerName;

pub(crate) fn shake_hands(
    host: &str,
    mut stream: &TcpStream,
    timeout: Duration,
) -> io::Result<ClientConnection> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let config = tapline_common::tls::client_config()?;
    let mut tls = ClientConnection::new(config, name).map_err(io::Error::other)?;
    stream.set_read_timeout(Some(timeout))?;
    while tls.is_handshaking() {
        tls.complete_io(&mut stream)?;
    }
    stream.set_read_timeout(None)?;
    Ok(tls)
}
