//! Whom the exporter trusts, and its own certificate if the collector asks for one.

use std::path::PathBuf;

use tapline_common::{http, tls};
use tapline_host::{Error, Preferences};
use ureq::tls::{ClientCert, PrivateKey, TlsConfig};

const CHAIN: &str = "export.otlp.client_certificate";
const KEY: &str = "export.otlp.client_key";

pub(super) fn config(preferences: &Preferences) -> Result<TlsConfig, Error> {
    let roots = tls::roots(preferences.path(|it| &it.export.otlp.certificate).as_deref())
        .map_err(|fault| Error::setting("export.otlp.certificate", fault))?;
    let chain = preferences.path(|it| &it.export.otlp.client_certificate);
    let identity = match (chain, preferences.path(|it| &it.export.otlp.client_key)) {
        (Some(chain), Some(key)) => {
            Some(identity([chain, key]).map_err(|fault| Error::setting(CHAIN, fault))?)
        }
        (Some(_), None) => return Err(Error::setting(CHAIN, "needs client_key too")),
        (None, Some(_)) => return Err(Error::setting(KEY, "needs client_certificate too")),
        (None, None) => None,
    };
    Ok(http::trust(&roots, identity))
}

fn identity(paths: [PathBuf; 2]) -> Result<ClientCert, String> {
    let texts = [tls::read_pem(&paths[0])?, tls::read_pem(&paths[1])?];
    // Checked first, since ureq panics on a key that rustls will not take.
    let pair = tls::key_pair(&paths, &texts)?;
    let key = PrivateKey::from_pem(&texts[1]).map_err(|fault| fault.to_string())?;
    Ok(ClientCert::new_with_certs(&http::certificates(&pair.cert), key))
}
