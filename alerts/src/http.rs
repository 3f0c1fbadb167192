//! One request to an outside service. No fault names its URL, which may be a secret.

use std::sync::LazyLock;
use std::time::Duration;

use http::{Request, Response, Uri};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use tapline_host::Endpoint;
use ureq::Body;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::routes::Fault;

pub(crate) const PATIENCE: Duration = Duration::from_secs(15);
/// A service that asks for a longer pause gets this one.
const LONGEST_PAUSE: Duration = Duration::from_secs(86_400);

static TLS: LazyLock<TlsConfig> = LazyLock::new(|| {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    #[allow(deprecated, reason = "the other provider needs a large C build")]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    tls.root_certs(RootCerts::from(roots)).build()
});

/// Anything but a 2xx is a fault. A redirect is not followed, as it could lead anywhere.
pub(crate) fn send(
    request: http::Result<Request<impl ureq::AsSendBody>>,
    patience: Duration,
) -> Result<Response<Body>, Fault> {
    let unusable = || Fault::Lasting("its URL, token or proxy cannot be used".to_owned());
    let request = request.map_err(|_| unusable())?;
    let server = Endpoint::new(&origin(request.uri())).and_then(Endpoint::with_proxy_from_env);
    let server = server.map_err(|error| Fault::Lasting(error.to_string()))?;
    let agent = ureq::Agent::config_builder()
        .tls_config(TLS.clone())
        .proxy(server.proxy_url().map(ureq::Proxy::new).transpose().map_err(|_| unusable())?)
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent("tapline")
        .timeout_connect(Some(PATIENCE))
        .timeout_global(Some(patience));
    let response = agent.build().new_agent().run(request).map_err(|error| match error {
        ureq::Error::BadUri(_) => unusable(),
        error => Fault::Passing(format!("cannot reach {}: {error}", server.host()), Duration::ZERO),
    })?;
    let why = format!("{} answered {}", server.host(), response.status());
    match response.status().as_u16() {
        200..300 => Ok(response),
        404 | 410 => Err(Fault::Gone(why)),
        408 | 429 | 500.. => {
            let asked = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
            Err(Fault::Passing(why, pause(asked.unwrap_or_default(), Timestamp::now())))
        }
        _ => Err(Fault::Lasting(why)),
    }
}

pub(crate) fn origin(url: &Uri) -> String {
    let authority = url.authority().map(|authority| authority.as_str());
    format!("{}://{}", url.scheme_str().unwrap_or_default(), authority.unwrap_or_default())
}

/// `Retry-After` is a number of seconds, or a date.
fn pause(header: &str, now: Timestamp) -> Duration {
    let date = || DateTimeParser::new().parse_timestamp(header).ok();
    let until_then = || date()?.duration_since(now).try_into().ok();
    let asked = header.parse().ok().map(Duration::from_secs).or_else(until_then);
    asked.unwrap_or_default().min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_both_forms_and_bounded() {
        let now = crate::testing::TIME.parse().unwrap();
        let headers = ["7", "Thu, 01 Jan 2026 12:02:00 GMT", "soon", "18446744073709551615"];
        assert_eq!(headers.map(|header| pause(header, now).as_secs()), [7, 120, 0, 86_400]);
    }
}
