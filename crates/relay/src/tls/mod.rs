//! TLS, on the same port as the plain HTTP that this host's own programs go on using.

mod acme;
mod client;
mod files;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use rustls_acme::acme::ACME_TLS_ALPN_NAME;
use tapline_common::tls::provider;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::server::ResolvesServerCert;
use tokio_rustls::rustls::{self, ServerConfig};

pub use self::acme::Acme;
#[cfg(feature = "nats")]
pub(crate) use self::client::client_config;
use self::files::Files;
use crate::Error;

/// The first byte that a TLS client sends. No HTTP request starts with it.
const HANDSHAKE_RECORD: u8 = 0x16;
const USE_HTTPS: &[u8] =
    b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 11\r\n\r\nUse https.\n";

/// Where the certificate comes from.
#[derive(Debug, Clone)]
pub(crate) enum Certificate {
    Files { chain: PathBuf, key: PathBuf },
    Acme(Acme),
}

pub(crate) struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    /// A host name that the certificate is for.
    pub(crate) name: Option<String>,
    /// Keeps the certificate fresh, and never ends. The lock only makes a relay `Sync`.
    pub(crate) upkeep: parking_lot::Mutex<BoxFuture<'static, ()>>,
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<Any: AsyncRead + AsyncWrite + Send + Unpin> Stream for Any {}

impl Tls {
    pub(crate) fn new(certificate: &Certificate) -> Result<Self, Error> {
        let unusable = |error: rustls::Error| Error::Certificate(error.to_string());
        let mut protocols = vec![b"http/1.1".to_vec()];
        let (resolver, name, upkeep): (Arc<dyn ResolvesServerCert>, _, _) = match certificate {
            Certificate::Files { chain, key } => {
                let files = Files::load(chain, key).map_err(Error::Certificate)?;
                let name = files.host_name();
                (Arc::new(files), name, std::future::pending().boxed())
            }
            Certificate::Acme(acme) => {
                protocols.push(ACME_TLS_ALPN_NAME.to_vec());
                let (resolver, upkeep) = acme.start().map_err(Error::Certificate)?;
                (resolver, Some(acme.domain.clone()), upkeep)
            }
        };
        let builder = ServerConfig::builder_with_provider(provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(resolver);
        config.alpn_protocols = protocols;
        Ok(Self { acceptor: Arc::new(config).into(), name, upkeep: upkeep.into() })
    }
}

/// The stream that HTTP is spoken on. With TLS on, only a peer on loopback may go without.
pub(crate) async fn open(
    mut stream: TcpStream,
    peer: SocketAddr,
    acceptor: Option<TlsAcceptor>,
) -> io::Result<Box<dyn Stream>> {
    let Some(acceptor) = acceptor else { return Ok(Box::new(stream)) };
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first == [HANDSHAKE_RECORD] {
        return Ok(Box::new(acceptor.accept(stream).await?));
    }
    if peer.ip().to_canonical().is_loopback() {
        return Ok(Box::new(stream));
    }
    stream.write_all(USE_HTTPS).await?;
    stream.shutdown().await?;
    // Closing on unread input would reset the connection before the answer is seen.
    tokio::io::copy(&mut stream.take(64 * 1024), &mut tokio::io::sink()).await?;
    Err(io::Error::other("plain HTTP from another host"))
}
