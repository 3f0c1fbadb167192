//! `POST /pair`, `GET /me` and `GET /rules`, and the routes by which the owner manages devices.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tapline_journal::Device;

use super::{Client, Rejection, Reply, Shared, read_json};
use crate::Refusal;
use crate::backend::{Pairing, Registry};
use crate::caller::Caller;

const MAX_BODY_BYTES: usize = 4096;

pub(super) async fn me(client: Client) -> Json<Value> {
    Json(client.caller.describe().unwrap_or(json!({})))
}

/// The hub's last good `policy.toml`, for the machines that follow it. `text` is null if it has none.
pub(super) async fn rules(Client { shared, caller }: Client) -> Reply<Json<Value>> {
    caller.may_emit()?;
    let absent = || Refusal::new("no-rules", "this relay shares no rules");
    let read = shared.config.rules.ok_or_else(absent)?;
    let text =
        tokio::task::spawn_blocking(read).await.map_err(|error| Refusal::new("journal", error))?;
    Ok(Json(json!({ "text": text.map_err(|fault| Refusal::new("journal", fault))? })))
}

pub(super) async fn pair(
    State(shared): State<Arc<Shared>>,
    Extension(peer): Extension<SocketAddr>,
    body: Body,
) -> Reply {
    let pairing: Pairing = read(body, r#"{"code": CODE}"#).await?;
    let absent = || Refusal::new("not-paired", "this relay has no devices");
    let registry = shared.backend.registry().ok_or_else(absent)?;
    let Some((device, token)) = registry.redeem(pairing).await? else {
        let detail =
            "the pairing code is wrong, used, or over 5 minutes old; run `tapline pair` again";
        let rejection = Rejection::new(StatusCode::UNAUTHORIZED, "invalid-code", detail);
        return Ok(shared.failures.refuse(peer.ip(), rejection).await);
    };
    tracing::info!("{} is paired as {}, from {}", device.name, device.role, peer.ip());
    Ok(with_token(device, token).into_response())
}

pub(super) async fn list(client: Client) -> Reply<Json<Value>> {
    let devices = manager_of(&client)?.list().await?;
    Ok(Json(json!({ "devices": devices.iter().map(Device::entry).collect::<Vec<_>>() })))
}

pub(super) async fn add(client: Client, body: Body) -> Reply<Json<Value>> {
    let terms = read(body, r#"{"name": NAME, "role": ROLE}"#).await;
    let (device, token) = registry(&client)?.add(terms?).await?;
    tracing::info!("{} is added as {}", device.name, device.role);
    Ok(with_token(device, token))
}

pub(super) async fn revoke(client: Client, Path(name): Path<String>) -> Reply<Json<Value>> {
    let device = manager_of(&client)?.revoke(name).await?;
    tracing::info!("{} is revoked", device.name);
    Ok(Json(device.entry()))
}

pub(super) async fn offer(client: Client, body: Body) -> Reply<Json<Value>> {
    let terms = read(body, "an object, with any name and role").await;
    let code = registry(&client)?.offer(terms?).await?;
    Ok(Json(json!({ "code": code, "public_url": client.shared.config.public_url })))
}

/// For letting devices in, which only the owner's token does.
fn registry(client: &Client) -> Result<&dyn Registry, Refusal> {
    match client.caller.device() {
        Some(_) => Err(Refusal::unauthorized("only the owner's token adds devices")),
        None => manager_of(client),
    }
}

/// For listing and revoking, which the owner's browsers do too.
fn manager_of(Client { shared, caller }: &Client) -> Result<&dyn Registry, Refusal> {
    if caller.device().is_some_and(|device| !device.grant.manages) {
        return Err(Refusal::unauthorized("only the owner manages devices"));
    }
    shared.backend.registry().ok_or_else(|| Refusal::new("no-devices", "this relay has no devices"))
}

async fn read<T: DeserializeOwned>(body: Body, expected: &str) -> Result<T, Refusal> {
    let invalid = || Refusal::new("invalid-request", format_args!("send {expected}, within 4 KiB"));
    read_json(body, MAX_BODY_BYTES).await.ok_or_else(invalid)
}

fn with_token(device: Device, token: String) -> Json<Value> {
    let mut reply = Caller::Device(device.into()).describe().unwrap_or_default();
    reply["token"] = token.into();
    Json(reply)
}
