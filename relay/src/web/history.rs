//! `GET /history/sessions` and `GET /history/events`: the journal, a page at a time.

use std::borrow::Cow;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tapline_core::aep::{Capture, Event};
use tapline_journal::{Error, Home};
use tokio::sync::Semaphore;

use super::{Rejection, Shared};
use crate::downlevel;
use crate::hub::Refusal;

/// Further requests wait their turn.
const READERS: usize = 2;
/// A larger `limit` is taken for this.
const LARGEST_LIMIT: usize = 5000;

pub(super) struct History {
    home: Home,
    readers: Arc<Semaphore>,
}

#[derive(Deserialize)]
struct Parameters {
    limit: Option<usize>,
    before: Option<String>,
    capture: Option<String>,
    since: Option<String>,
    session: Option<String>,
    source: Option<String>,
}

impl History {
    pub(super) fn new(home: Home) -> Self {
        Self { home, readers: Arc::new(Semaphore::new(READERS)) }
    }
}

pub(super) async fn sessions(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
) -> Result<Response, Rejection> {
    let (Parameters { limit, before, since, .. }, ceiling) = parameters(&uri)?;
    // A `+` that was not escaped arrives as a space.
    let since = since.map(|text| {
        let time = text.replace(' ', "+").parse::<Timestamp>().ok();
        let time = time.and_then(|time| time.try_into().ok());
        time.ok_or_else(|| invalid("since must be a time such as 2026-01-31T09:00:00Z"))
    });
    let since = since.transpose()?;
    read(&shared, move |home| {
        let page =
            home.past_sessions(limit.unwrap_or(50), before.as_deref(), since)?;
        let rows = page.items.iter().map(|row| {
            let [source, session, updated] =
                [&row.source, &row.session, &row.updated].map(|text| json!(text));
            let events = lowered(&row.events, ceiling);
            format!(
                r#"{{"source":{source},"session":{session},"updated":{updated},"events":[{events}]}}"#
            )
        });
        let rows = rows.collect::<Vec<_>>().join(",");
        Ok(format!(r#"{{"sessions":[{rows}],"next":{}}}"#, json!(page.next)))
    })
    .await
}

pub(super) async fn events(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
) -> Result<Response, Rejection> {
    let (Parameters { limit, before, session, source, .. }, ceiling) = parameters(&uri)?;
    let session = session.ok_or_else(|| invalid("session is required"))?;
    read(&shared, move |home| {
        let limit = limit.unwrap_or(500);
        let page = home.past_events(&session, source.as_deref(), limit, before.as_deref())?;
        let events = lowered(&page.items, ceiling);
        Ok(format!(r#"{{"events":[{events}],"next":{}}}"#, json!(page.next)))
    })
    .await
}

fn parameters(uri: &Uri) -> Result<(Parameters, Capture), Refusal> {
    let Query::<Parameters>(mut parameters) = Query::try_from_uri(uri).map_err(invalid)?;
    parameters.limit = parameters.limit.map(|limit| limit.min(LARGEST_LIMIT));
    parameters.before.take_if(|cursor| cursor.is_empty());
    let ceiling = parameters.capture.as_deref().map_or(Ok(Capture::Full), str::parse);
    Ok((parameters, ceiling.map_err(|fault| invalid(format!("capture: {fault}")))?))
}

/// Makes a JSON body away from the relay's thread, which a slow disk must not hold up.
async fn read(
    shared: &Shared,
    body: impl FnOnce(&Home) -> Result<String, Error> + Send + 'static,
) -> Result<Response, Rejection> {
    let absent = || Rejection::new(StatusCode::NOT_FOUND, "no-history", "the relay has no journal");
    let failed = |detail| Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, "journal", detail);
    let History { home, readers } = shared.history.as_ref().ok_or_else(absent)?;
    let (home, turn) = (home.clone(), readers.clone().acquire_owned().await);
    let reading = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        home.has_journal().then(|| body(&home))
    });
    match reading.await.map_err(|error| failed(error.to_string()))?.ok_or_else(absent)? {
        Ok(json) => Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response()),
        Err(error @ Error::Cursor) => Err(invalid(error).into()),
        Err(error) => Err(failed(error.to_string())),
    }
}

/// The events' texts, joined by commas.
fn lowered(events: &[Event], ceiling: Capture) -> String {
    let texts = events.iter().filter_map(|event| match downlevel::target(event, ceiling) {
        Some(level) => downlevel::lower(event, level).map(Cow::Owned),
        None => Some(Cow::Borrowed(&**event.json())),
    });
    texts.collect::<Vec<_>>().join(",")
}

fn invalid(detail: impl ToString) -> Refusal {
    Refusal::new("invalid-query", detail)
}
