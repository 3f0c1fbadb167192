//! Who may speak to the relay: holders of a token, and no web page but its own.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::{Client, Rejection, Reply, Shared};
use crate::Refusal;
use crate::caller::Caller;
use crate::strangers::Seat;

/// A browser's WebSocket sets no headers, and a query ends up in a proxy's access log. So the page
/// offers the subprotocols `aep` and `bearer.TOKEN`.
const TOKEN_SUBPROTOCOL: &str = "bearer.";

/// Unless a route has set its own.
const EVERY_RESPONSE: [(&str, &str); 5] = [
    (
        "content-security-policy",
        concat!(
            "default-src 'none'; script-src '",
            env!("PAGE_SCRIPT_HASH"),
            "'; style-src '",
            env!("PAGE_STYLE_HASH"),
            "'; worker-src 'self'; img-src 'self' data:; connect-src 'self'; \
             manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
             require-trusted-types-for 'script'",
        ),
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

/// Tells the routes who their [`Client`] is.
pub(super) async fn require_token(
    State(shared): State<Arc<Shared>>,
    Extension(peer): Extension<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Reply {
    let shown = shown_token(&request);
    let Some(caller) = identify(&shared, shown.as_deref()).await? else {
        return Ok(match shown {
            Some(_) => shared.failures.refuse(peer.ip(), unauthorized()).await,
            None => unauthorized(),
        });
    };
    if let Some(Err(seats)) = request.extensions().get().map(Seat::take) {
        let refusal = Refusal::limit(seats, "connections, and the relay has that many");
        return Err(Rejection(StatusCode::SERVICE_UNAVAILABLE, refusal));
    }
    request.extensions_mut().insert(Client { shared, caller });
    Ok(next.run(request).await)
}

pub(super) async fn require_reader(client: Client, request: Request, next: Next) -> Reply {
    client.caller.may_read()?;
    Ok(next.run(request).await)
}

pub(super) fn unauthorized() -> Response {
    let detail = "send the relay's token as \"Authorization: Bearer TOKEN\"";
    let rejection = Rejection::new(StatusCode::UNAUTHORIZED, "unauthorized", detail);
    ([(header::WWW_AUTHENTICATE, "Bearer")], rejection).into_response()
}

async fn identify(shared: &Shared, shown: Option<&str>) -> Result<Option<Caller>, Rejection> {
    let Some(owners) = &shared.config.token else { return Ok(Some(Caller::Anyone)) };
    let Some(shown) = shown else { return Ok(None) };
    if shown.as_bytes().ct_eq(owners.as_bytes()).into() {
        return Ok(Some(Caller::Owner));
    }
    let Some(registry) = shared.backend.registry() else { return Ok(None) };
    let device = registry.identify(shown).await?;
    Ok(device.filter(|device| !device.grant.has_lapsed()).map(Caller::Device))
}

pub(super) async fn require_own_origin(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check_origin(request.headers(), &shared) {
        Ok(()) => next.run(request).await,
        Err(detail) => Rejection::new(StatusCode::FORBIDDEN, "forbidden", detail).into_response(),
    };
    for (name, value) in EVERY_RESPONSE {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn shown_token(request: &Request) -> Option<String> {
    #[derive(Deserialize)]
    struct TokenQuery {
        access_token: String,
    }

    let in_header = request.headers().get(header::AUTHORIZATION).and_then(|value| {
        let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
    });
    let in_subprotocol = || {
        let mut offered = list(request.headers(), "sec-websocket-protocol");
        let encoded = offered.find_map(|name| name.strip_prefix(TOKEN_SUBPROTOCOL))?;
        Some(percent_decode_str(encoded).decode_utf8_lossy().into_owned())
    };
    let in_query = || Some(Query::<TokenQuery>::try_from_uri(request.uri()).ok()?.0.access_token);
    in_header.or_else(in_subprotocol).or_else(in_query)
}

fn check_origin(headers: &HeaderMap, shared: &Shared) -> Result<(), &'static str> {
    let is_public = |origin: &HeaderValue| {
        let url = shared.config.public_url.as_ref().filter(|_| shared.config.token.is_some());
        let public = url.map(|url| url.split('/').take(3).collect::<Vec<_>>().join("/"));
        public.is_some_and(|public| public.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
    };
    // A page cannot forge either header: a WebSocket sets none, and a fetch needs a preflight.
    let hosts = || list(headers, "host").chain(list(headers, "x-forwarded-host"));
    // A page whose own name is made to resolve to 127.0.0.1 passes the origin test below.
    if shared.config.token.is_none() && !hosts().all(is_loopback) {
        return Err("a relay without a token answers only to localhost and loopback addresses");
    }
    match headers.get(header::ORIGIN) {
        Some(origin) if !is_public(origin) && !hosts().any(|host| is_origin_of(origin, host)) => {
            Err("pages of other origins are refused; a proxy must pass Host or X-Forwarded-Host")
        }
        _ => Ok(()),
    }
}

fn is_origin_of(origin: &HeaderValue, host: &str) -> bool {
    let (Ok(origin), Ok(host)) = (Uri::try_from(origin.as_bytes()), host.parse::<Authority>())
    else {
        return false;
    };
    let is_same_port = match (origin.scheme_str(), host.port_u16()) {
        // Proxies that end TLS often pass the name without the port.
        (Some("https"), None) => true,
        (Some("https"), Some(port)) => origin.port_u16().unwrap_or(443) == port,
        (Some("http"), port) => origin.port_u16().unwrap_or(80) == port.unwrap_or(80),
        _ => false,
    };
    is_same_port && origin.host().is_some_and(|name| name.eq_ignore_ascii_case(host.host()))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// The items of a header. One that is not text reads as empty, which matches nothing.
pub(super) fn list<'a>(
    headers: &'a HeaderMap,
    name: &'static str,
) -> impl Iterator<Item = &'a str> {
    let values = headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

/// Whether the client lists gzip among the encodings that it takes.
pub(super) fn takes_gzip(headers: &HeaderMap) -> bool {
    list(headers, "accept-encoding").any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        let weight = weight.trim().strip_prefix("q=").and_then(|it| it.parse().ok());
        name.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}
