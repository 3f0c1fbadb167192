//! `GET /query/NAME?session=…`: asks the machine that has the session. Other parameters go with it.

use std::collections::BTreeMap;

use axum::extract::{self, Path};
use axum::http::HeaderMap;
use serde_json::json;

use super::history::respond;
use super::{Client, Reply};
use crate::Refusal;
use crate::backend::Paging;
use crate::hub::Query;

pub(super) async fn get(
    client: Client,
    Path(name): Path<String>,
    extract::Query(mut arguments): extract::Query<BTreeMap<String, String>>,
    headers: HeaderMap,
) -> Reply {
    if client.shared.config.token.is_none() {
        let detail = "the relay runs without a token, so it asks nothing";
        return Err(Refusal::unauthorized(detail).into());
    }
    let session = arguments.remove("session");
    let session = session.ok_or_else(|| Refusal::new("invalid-query", "session is missing"))?;
    let unknown = || Refusal::new("unknown-session", "there is no such session");
    let source = source_of(&session, &client).await.ok_or_else(unknown)?;
    let is_reached = client.hub().reaches(&client.caller, &session);
    if !is_reached && !client.reaches_past(&session, Some(&source)).await.unwrap_or(false) {
        return Err(unknown().into());
    }
    let query = Query { name, session, source, arguments };
    let mut answer = client.shared.backend.query(&query).await?;
    if let Some(code) = answer["error"].as_str() {
        let known =
            ["unsupported", "busy", "timeout", "machine-away"].into_iter().find(|it| *it == code);
        let detail = answer["detail"].as_str().unwrap_or_default();
        return Err(Refusal::new(known.unwrap_or("failed"), detail).into());
    }
    let [capture, incomplete, data] = ["capture", "incomplete", "data"].map(|it| answer[it].take());
    let body =
        move || json!({ "capture": capture, "incomplete": incomplete, "data": data }).to_string();
    respond(&headers, body).await
}

async fn source_of(session: &str, client: &Client) -> Option<String> {
    client.shared.backend.catch_up().await.ok()?;
    if let Some(source) = client.hub().store.owner(session) {
        return Some(source.to_owned());
    }
    // Its last lines may be commands, whose source is their sender's.
    let paging = Paging { limit: 16, before: None };
    let past = client.shared.backend.past_events(session, None, paging).await.ok()?;
    past.items.iter().rfind(|event| event.position().is_some()).map(|it| it.source().to_owned())
}
