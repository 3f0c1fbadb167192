//! `POST /events` (AEP-0003 §3.2). A batch is taken whole or not at all.

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde_json::json;
use tapline_core::aep::{Event, MAX_EVENT_BYTES, VERSION};
use tokio::time::timeout;

use super::{Client, MAX_MESSAGE_BYTES, PATIENCE, Rejection, Reply};
use crate::{Refusal, hub};

pub(super) async fn post(client: Client, headers: HeaderMap, body: Body) -> Reply {
    // Read first: closing on an unread body can reset the connection before the answer is seen.
    let body = timeout(PATIENCE, to_bytes(body, MAX_MESSAGE_BYTES))
        .await
        .map_err(|_| Rejection::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body stalled"))?
        .map_err(|_| too_large("a request", MAX_MESSAGE_BYTES))?;

    if client.is_revoked() {
        return Ok(super::access::unauthorized());
    }
    client.caller.may_emit()?;

    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let no_version =
        || Refusal::new("version-required", format_args!("send AEP-Version: {VERSION}"));
    let version = header("aep-version").ok_or_else(no_version)?;
    if version.split('.').next() != VERSION.split('.').next() {
        let versions = Json(json!({ "versions": [VERSION] }));
        return Ok((StatusCode::UPGRADE_REQUIRED, versions).into_response());
    }

    let events = read_body(header("content-type").unwrap_or_default(), &body)?;
    drop(body);
    client.shared.backend.post(&client.caller, &events).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "accepted": events.len() }))).into_response())
}

fn read_body(content_type: &str, body: &[u8]) -> Result<Vec<Event>, Rejection> {
    let media_type = content_type.split(';').next().unwrap_or_default();
    let is_batch = match media_type.trim().to_ascii_lowercase().as_str() {
        "application/json" => false,
        "application/x-ndjson" => true,
        _ => {
            let detail = "send Content-Type: application/json or application/x-ndjson";
            return Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "content-type", detail));
        }
    };
    let text = str::from_utf8(body).map_err(Refusal::invalid_event)?.trim_start_matches('\u{feff}');
    if !is_batch {
        return Ok(vec![read_event(text)?]);
    }
    let lines = text.lines().zip(1_usize..).filter(|(line, _)| !line.trim().is_empty());
    let events = lines.map(|(line, number)| {
        read_event(line).map_err(|Rejection(status, Refusal { code, detail })| {
            Rejection::new(status, code, format_args!("line {number}: {detail}"))
        })
    });
    events.collect()
}

fn read_event(json: &str) -> Result<Event, Rejection> {
    if json.len() > MAX_EVENT_BYTES {
        return Err(too_large("an event", MAX_EVENT_BYTES));
    }
    let event = hub::read_event(json)?;
    if event.is_command() {
        let detail = "commands travel only on the WebSocket at /socket";
        return Err(Rejection::new(StatusCode::FORBIDDEN, "unauthorized", detail));
    }
    Ok(event)
}

fn too_large(what: &str, limit: usize) -> Rejection {
    let detail = format_args!("{what} must be at most {limit} bytes");
    Refusal::new("too-large", detail).into()
}
