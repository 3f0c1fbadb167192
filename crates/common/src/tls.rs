//! Whom a TLS client trusts, the cryptography that it uses, and certificates in PEM files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::client::WantsClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore};

/// Of a chain or a key, which a relay reads at each handshake.
const MAX_OWN_BYTES: u64 = 256 * 1024;
/// Well above a bundle of every public authority.
const MAX_ROOTS_BYTES: u64 = 4 << 20;

/// The cryptography of `ring`.
#[allow(deprecated, reason = "the other provider needs a large C build")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The system's roots, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub fn system_roots() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

/// The roots in the file `authority`, or else the system's.
pub fn roots(authority: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, String> {
    let Some(path) = authority else { return Ok(system_roots()) };
    certificates(path, &read(path, MAX_ROOTS_BYTES)?)
}

/// A client that trusts the system's roots. They are read at the first call.
pub fn client_config() -> std::io::Result<Arc<ClientConfig>> {
    static CONFIG: LazyLock<Result<Arc<ClientConfig>, String>> =
        LazyLock::new(|| Ok(client(None)?.with_no_client_auth().into()));
    CONFIG.clone().map_err(std::io::Error::other)
}

/// A client that trusts these [`roots`].
pub fn client(
    authority: Option<&Path>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, String> {
    let mut trusted = RootCertStore::empty();
    trusted.add_parsable_certificates(roots(authority)?);
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    Ok(builder.map_err(|error| error.to_string())?.with_root_certificates(trusted))
}

/// The text of a chain's or a key's file.
pub fn read_pem(path: &Path) -> Result<Vec<u8>, String> {
    read(path, MAX_OWN_BYTES)
}

/// The start of a file, without a byte order mark.
fn read(path: &Path, most: u64) -> Result<Vec<u8>, String> {
    let bytes = crate::files::read_start(path, most)
        .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

/// A chain and its key, from the texts of their files.
pub fn key_pair(paths: &[PathBuf; 2], [chain, key]: &[Vec<u8>; 2]) -> Result<CertifiedKey, String> {
    let [chain_path, key_path] = paths.each_ref().map(|path| path.display());
    let chain = certificates(&paths[0], chain)?;
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| format!("{key_path} holds no unencrypted private key in PEM"))?;
    CertifiedKey::from_der(chain, key, &provider())
        .map_err(|fault| format!("{key_path} does not go with {chain_path} ({fault})"))
}

fn certificates(path: &Path, text: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let all = CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>().ok();
    (all.filter(|all| !all.is_empty()))
        .ok_or_else(|| format!("{} holds no certificate in PEM", path.display()))
}
