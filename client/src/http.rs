//! One HTTP request to a relay.

use percent_encoding::{NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::Value;
use tapline_host::Endpoint;
use ureq::http::{Request, StatusCode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::Error;
use crate::socket::PATIENCE;

/// The reply's status, and its body of at most `most_bytes`. The relay's token goes along.
pub(crate) fn call(
    relay: &Endpoint,
    method: &str,
    path: &str,
    body: Option<Value>,
    most_bytes: u64,
) -> Result<(StatusCode, Vec<u8>), Error> {
    let exchange = || {
        let mut request = Request::builder().method(method).uri(relay.url(path));
        if let Some(credential) = relay.authorization() {
            request = request.header("authorization", credential);
        }
        let response = match body {
            Some(body) => {
                let request = request.header("content-type", "application/json");
                agent(relay)?.run(request.body(body.to_string())?)?
            }
            None => agent(relay)?.run(request.body(())?)?,
        };
        let status = response.status();
        Ok((status, response.into_body().into_with_config().limit(most_bytes).read_to_vec()?))
    };
    exchange().map_err(|cause: ureq::Error| Error::Lost(relay.clone(), cause.to_string()))
}

/// For a part of a path or of a query.
pub(crate) fn encoded(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

fn agent(relay: &Endpoint) -> Result<ureq::Agent, ureq::Error> {
    let roots = relay.uses_tls().then(|| rustls_native_certs::load_native_certs().certs);
    let roots = roots.iter().flatten().map(|root| Certificate::from_der(root).to_owned());
    #[allow(deprecated, reason = "the other provider needs a large C build")]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    let agent = ureq::Agent::config_builder()
        .tls_config(tls.root_certs(RootCerts::from(roots)).build())
        .proxy(relay.proxy_url().map(ureq::Proxy::new).transpose()?)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(PATIENCE * 3));
    Ok(agent.build().new_agent())
}
