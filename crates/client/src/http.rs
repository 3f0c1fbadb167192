//! One HTTP request to a relay, and the pages of its history.

use percent_encoding::{NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tapline_common::Endpoint;
use ureq::http::{Request, StatusCode};

use crate::Error;
use crate::socket::PATIENCE;

pub(crate) const MAX_PAGE_BYTES: u64 = 64 << 20;

/// Some of a history's sessions or events.
#[derive(Deserialize)]
pub(crate) struct Page<Item> {
    #[serde(alias = "sessions", alias = "events")]
    pub(crate) items: Vec<Item>,
    /// The cursor of earlier ones.
    pub(crate) next: Option<String>,
}

/// The reply's status, and its body of at most `most_bytes`, if that is a `Reply`. The relay's token
/// goes along.
pub(crate) fn call<Reply: DeserializeOwned>(
    relay: &Endpoint,
    method: &str,
    path: &str,
    body: Option<Value>,
    most_bytes: u64,
) -> Result<(StatusCode, Option<Reply>), Error> {
    let agent =
        tapline_common::http::agent(relay)?.timeout_global(Some(PATIENCE * 3)).build().new_agent();
    let exchange = || {
        let mut request = Request::builder().method(method).uri(relay.url(path));
        if let Some(credential) = relay.authorization() {
            request = request.header("authorization", credential);
        }
        let response = match body {
            Some(body) => {
                let request = request.header("content-type", "application/json");
                agent.run(request.body(body.to_string())?)?
            }
            None => agent.run(request.body(())?)?,
        };
        let status = response.status();
        let reply = response.into_body().into_with_config().limit(most_bytes).read_to_vec()?;
        Ok((status, serde_json::from_slice(&reply).ok()))
    };
    exchange().map_err(|cause: ureq::Error| Error::Lost(relay.clone(), cause.to_string()))
}

/// Each of these that has a value, to be appended to a query.
pub(crate) fn parameters<'a>(all: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> String {
    all.into_iter()
        .filter_map(|(name, value)| Some(format!("&{name}={}", encoded(value?))))
        .collect()
}

/// For a part of a path or of a query.
pub(crate) fn encoded(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}
