//! A TCP, TLS or Unix connection to a server.

use std::io;
use std::time::Duration;

use http::Request;
use tapline_common::tls;
use tapline_host::{Endpoint, LinkError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

/// Well inside the ack guard, so that an absent server is `busy` and not "will try".
const TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<Stream: AsyncRead + AsyncWrite + Send + Unpin> Connection for Stream {}

pub(crate) async fn connect<Body>(
    request: &Request<Body>,
) -> Result<Box<dyn Connection>, LinkError> {
    let connecting = async {
        let server = Endpoint::of(request)?;
        let stream = dial(server).await?;
        if !server.uses_tls() {
            return Ok(Box::new(stream) as Box<dyn Connection>);
        }
        let name = ServerName::try_from(server.host().to_owned()).map_err(local)?;
        let secured =
            TlsConnector::from(tls::client_config().map_err(local)?).connect(name, stream).await;
        Ok(Box::new(secured.map_err(LinkError::handshake)?) as Box<dyn Connection>)
    };
    let outcome = tokio::time::timeout(TIMEOUT, connecting).await;
    outcome.map_err(|elapsed| LinkError::Unreachable(elapsed.into()))?
}

/// The path is a link into the shared temporary folder, where another user could listen.
pub(crate) async fn connect_locally(
    path: &std::path::Path,
) -> Result<Box<dyn Connection>, LinkError> {
    use std::os::unix::fs::MetadataExt;
    let connecting = async {
        // The link's own path can be too long for a socket.
        let stream = tokio::net::UnixStream::connect(path.canonicalize()?).await?;
        Ok((stream.peer_cred()?.uid() == path.symlink_metadata()?.uid(), stream))
    };
    match connecting.await.map_err(LinkError::Unreachable)? {
        (true, stream) => Ok(Box::new(stream)),
        (false, _) => {
            Err(LinkError::broken(io::Error::other("another user listens on its socket")))
        }
    }
}

async fn dial(server: &Endpoint) -> Result<TcpStream, LinkError> {
    if server.proxy_url().is_none() {
        let stream = TcpStream::connect((server.host(), server.port())).await;
        let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
        return stream.map_err(LinkError::Unreachable);
    }
    // Less than the whole, so that a silent proxy is named as the cause.
    let (server, timeout) = (server.clone(), TIMEOUT * 3 / 4);
    let tunnel =
        tokio::task::spawn_blocking(move || server.dial(timeout)).await.map_err(local)??;
    tunnel.set_nonblocking(true).and_then(|()| TcpStream::from_std(tunnel)).map_err(local)
}

fn local(cause: impl std::error::Error + Send + Sync + 'static) -> LinkError {
    LinkError::Local(io::Error::other(cause))
}
