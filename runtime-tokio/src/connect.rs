//! A TCP or TLS connection to the host of a URL.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::Uri;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};

/// Well inside the ack guard, so that an absent server is `busy` and not "will try".
const TIMEOUT: Duration = Duration::from_secs(4);

/// The system's roots are read only if a URL needs them.
#[allow(deprecated, reason = "the other provider needs a large C build")]
static TLS: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let builder =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth()
        .into())
});

pub(crate) trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<Stream: AsyncRead + AsyncWrite + Send + Unpin> Connection for Stream {}

pub(crate) async fn connect(uri: &Uri) -> io::Result<Box<dyn Connection>> {
    let uses_tls = matches!(uri.scheme_str(), Some("https" | "wss"));
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = uri.port_u16().unwrap_or(if uses_tls { 443 } else { 80 });
    let connecting = async {
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        if !uses_tls {
            return Ok(Box::new(stream) as Box<dyn Connection>);
        }
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connector = TlsConnector::from(TLS.clone().map_err(io::Error::other)?);
        Ok(Box::new(connector.connect(name, stream).await?) as Box<dyn Connection>)
    };
    tokio::time::timeout(TIMEOUT, connecting).await?
}
