//! `GET /stream`: the SSE binding (AEP-0003 §3.3).

use std::convert::Infallible;
use std::fmt::{self, Write};

use axum::body::Body;
use axum::extract::Query;
use axum::http::{HeaderMap, HeaderValue, Uri};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tapline_core::aep::Position;
use tokio::time::timeout;

use super::{Client, Connection, PING_INTERVAL, Reply};
use crate::Refusal;
use crate::hub::{Outgoing, Resume, Shortfall, Subscription};

const PING: &str = ": ping\n\n";

#[derive(Deserialize)]
struct Parameters {
    filter: Option<String>,
    capture: Option<String>,
    from: Option<String>,
    live: Option<String>,
}

pub(super) async fn get(client: Client, uri: Uri, headers: HeaderMap) -> Reply<impl IntoResponse> {
    let Query(Parameters { filter, capture, from, live }) =
        Query::try_from_uri(&uri).map_err(Refusal::invalid_filter)?;
    let filter = filter.map(json_or_text);
    let subscription = Subscription::parse("", filter.as_ref(), capture.map(Value::from).as_ref())?;
    let from = match (from, headers.get("last-event-id")) {
        (Some(from), _) => Some(json_or_text(from)),
        (None, Some(id)) if !id.is_empty() => Some(resume_point(id)?),
        (None, _) => None,
    };
    let from = Resume::parse(from.as_ref())?;
    let is_live = match live.as_deref() {
        None | Some("1") => true,
        Some("0") => false,
        Some(_) => return Err(Refusal::invalid_filter("live must be 0 or 1").into()),
    };

    let connection = Connection::open(client.clone())?;
    client.shared.backend.catch_up().await?;
    let mut hub = client.hub();
    hub.subscribe(connection.id, subscription, from);
    if !is_live {
        hub.close(connection.id, "end-of-replay");
    }
    drop(hub);
    // The first comment tells a client that it is subscribed, and makes a proxy send the head.
    let chunks = stream::iter([PING.to_owned()]).chain(stream::unfold(connection, next_chunk));
    let headers = [("content-type", "text/event-stream"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(chunks.map(Ok::<_, Infallible>))))
}

fn json_or_text(parameter: String) -> Value {
    serde_json::from_str(&parameter).unwrap_or(Value::String(parameter))
}

/// `Last-Event-ID` as a `from` list. A session's name may itself hold colons.
fn resume_point(last_event_id: &HeaderValue) -> Result<Value, Refusal> {
    let read = || {
        let mut parts = str::from_utf8(last_event_id.as_bytes()).ok()?.rsplitn(3, ':');
        let seq: u64 = parts.next()?.parse().ok()?;
        let epoch: u64 = parts.next()?.parse().ok()?;
        Some(json!([{ "session": parts.next()?, "epoch": epoch, "seq": seq }]))
    };
    read().ok_or_else(|| Refusal::invalid_filter("Last-Event-ID must be SESSION:EPOCH:SEQ"))
}

async fn next_chunk(connection: Connection) -> Option<(String, Connection)> {
    let Ok(batch) = timeout(PING_INTERVAL, connection.next_batch()).await else {
        return Some((PING.to_owned(), connection));
    };
    let mut chunk = String::new();
    batch?.iter().try_for_each(|message| encode(message, &mut chunk)).ok()?;
    Some((chunk, connection))
}

/// A line break in a session's name would let an emitter write fields of its own.
fn encode(message: &Outgoing, chunk: &mut String) -> fmt::Result {
    match message {
        Outgoing::Event(parcel) => {
            writeln!(chunk, "event: {}", parcel.kind)?;
            if let Some((session, Position { epoch, seq })) = &parcel.place
                && !session.contains(char::is_control)
            {
                writeln!(chunk, "id: {session}:{epoch}:{seq}")?;
            }
            writeln!(chunk, "data: {}\n", parcel.json)
        }
        Outgoing::Exhausted { session, earliest: Position { epoch, seq }, .. } => {
            let session = session.replace(char::is_control, "\u{fffd}");
            writeln!(chunk, ": replay-exhausted {session} {epoch}:{seq}\n")
        }
        Outgoing::Partial(_, Shortfall { requests, evicted, dropped }) => {
            writeln!(chunk, ": partial requests={requests} evicted={evicted} dropped={dropped}\n")
        }
        Outgoing::Closing { reason, .. } => writeln!(chunk, ": closing {reason}\n"),
        Outgoing::Text(_) => Ok(()),
    }
}
