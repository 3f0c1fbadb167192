//! The relay as a TLS client of NATS or of ACME, with files that are read as its own certificate's are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_rustls::rustls::client::ResolvesClientCert;
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{ClientConfig, SignatureScheme};

use super::files::Files;

/// Trusts `authority`, or else the system, and shows `certificate` if there is one.
pub(crate) fn client_config(
    authority: Option<&Path>,
    certificate: Option<&(PathBuf, PathBuf)>,
) -> Result<ClientConfig, String> {
    let config = tapline_common::tls::client(authority)?;
    Ok(match certificate {
        Some((chain, key)) => config.with_client_cert_resolver(Arc::new(Files::load(chain, key)?)),
        None => config.with_no_client_auth(),
    })
}

impl ResolvesClientCert for Files {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.refresh())
    }

    fn has_certs(&self) -> bool {
        true
    }
}
