//! `GET /history/sessions`, `/history/events` and `/history/search`: what the store has.

use std::io::{self, Write};
use std::time::SystemTime;

use axum::extract::Query;
use axum::http::{HeaderMap, Uri, header};
use axum::response::IntoResponse;
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tapline_core::aep::{Capture, Event};
use tapline_journal::{Page, Search};

use super::access::takes_gzip;
use super::{Client, Reply};
use crate::backend::Paging;
use crate::{Refusal, downlevel};

/// A larger `limit` is taken for this.
const LARGEST_LIMIT: usize = 5000;

#[derive(Deserialize)]
struct Parameters {
    limit: Option<usize>,
    before: Option<String>,
    capture: Option<String>,
    since: Option<String>,
    session: Option<String>,
    source: Option<String>,
    text: Option<String>,
    project: Option<String>,
}

pub(super) async fn sessions(client: Client, uri: Uri, headers: HeaderMap) -> Reply {
    let (Parameters { limit, before, since, .. }, ceiling) = parameters(&uri)?;
    let since = since.as_deref().map(time).transpose()?;
    let paging = Paging { limit: limit.unwrap_or(50), before };
    let Page { items, next } = client.past_sessions(paging, since).await?;
    respond(&headers, move || {
        let rows = items.iter().map(|row| {
            let [source, session, updated] =
                [&row.source, &row.session, &row.updated].map(|text| json!(text));
            let events = lowered(&row.events, ceiling);
            format!(
                r#"{{"source":{source},"session":{session},"updated":{updated},"events":[{events}]}}"#
            )
        });
        let rows = rows.collect::<Vec<_>>().join(",");
        format!(r#"{{"sessions":[{rows}],"next":{}}}"#, json!(next))
    })
    .await
}

pub(super) async fn events(client: Client, uri: Uri, headers: HeaderMap) -> Reply {
    let (Parameters { limit, before, session, source, .. }, ceiling) = parameters(&uri)?;
    let session = session.ok_or_else(|| invalid("session is required"))?;
    let paging = Paging { limit: limit.unwrap_or(500), before };
    let Page { items, next } = client.past_events(&session, source.as_deref(), paging).await?;
    let body =
        move || format!(r#"{{"events":[{}],"next":{}}}"#, lowered(&items, ceiling), json!(next));
    respond(&headers, body).await
}

pub(super) async fn search(client: Client, uri: Uri, headers: HeaderMap) -> Reply {
    let (Parameters { limit, since, text, project, .. }, ceiling) = parameters(&uri)?;
    let text = text.filter(|text| !text.is_empty()).ok_or_else(|| invalid("text is required"))?;
    if ceiling < Capture::Full {
        let detail = "a search shows content as it is stored, so it takes no capture";
        return Err(invalid(detail).into());
    }
    let since = since.as_deref().map(time).transpose()?;
    let search = Search { text, since, project, limit: limit.unwrap_or(50) };
    let (hits, more) = client.search(search).await?;
    respond(&headers, move || json!({ "hits": hits, "more": more }).to_string()).await
}

/// A `+` that was not escaped arrives as a space.
fn time(since: &str) -> Result<SystemTime, Refusal> {
    let time = since.replace(' ', "+").parse::<Timestamp>().ok();
    let time = time.and_then(|time| time.try_into().ok());
    time.ok_or_else(|| invalid("since must be a time such as 2026-01-31T09:00:00Z"))
}

fn parameters(uri: &Uri) -> Result<(Parameters, Capture), Refusal> {
    let Query::<Parameters>(mut parameters) = Query::try_from_uri(uri).map_err(invalid)?;
    parameters.limit = parameters.limit.map(|limit| limit.min(LARGEST_LIMIT));
    parameters.before.take_if(|cursor| cursor.is_empty());
    let ceiling = parameters.capture.as_deref().map_or(Ok(Capture::Full), str::parse);
    Ok((parameters, ceiling.map_err(|fault| invalid(format!("capture: {fault}")))?))
}

/// Makes a JSON body away from the relay's thread, since it may take megabytes.
pub(super) async fn respond(
    asked: &HeaderMap,
    body: impl FnOnce() -> String + Send + 'static,
) -> Reply {
    let is_gzipped = takes_gzip(asked);
    let encode = move || if is_gzipped { gzip(&body()) } else { Ok(body().into_bytes()) };
    let bytes = tokio::task::spawn_blocking(encode).await.unwrap_or_else(|error| Err(error.into()));
    let bytes = bytes.map_err(|error| Refusal::new("journal", error))?;
    let encoding = is_gzipped.then_some([(header::CONTENT_ENCODING, "gzip")]);
    Ok((encoding, [(header::CONTENT_TYPE, "application/json")], bytes).into_response())
}

fn gzip(text: &str) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

/// The events' texts, joined by commas.
fn lowered(events: &[Event], ceiling: Capture) -> String {
    let texts = events.iter().filter_map(|event| downlevel::within_ceiling(event, ceiling));
    texts.collect::<Vec<_>>().join(",")
}

fn invalid(detail: impl ToString) -> Refusal {
    Refusal::new("invalid-query", detail)
}
