//! `POST /pair` and `GET /me`, and the watch on the state folder's devices.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use tapline_journal::{Device, Error, Home};
use tokio::time::{sleep, timeout};

use super::{PATIENCE, Rejection, Shared};
use crate::caller::Caller;
use crate::hub::Refusal;

const MAX_BODY_BYTES: usize = 4096;
/// How soon an idle connection of a revoked device is closed. A busy one is checked at each message.
const REVIEW_INTERVAL: Duration = Duration::from_millis(500);
/// How exact a device's last use is.
const USE_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Pairing {
    code: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    machine: bool,
}

pub(super) async fn me(Extension(caller): Extension<Caller>) -> Json<Value> {
    Json(caller.describe().unwrap_or(json!({})))
}

pub(super) async fn pair(
    State(shared): State<Arc<Shared>>,
    Extension(peer): Extension<SocketAddr>,
    body: Body,
) -> Result<Response, Rejection> {
    let body = timeout(PATIENCE, to_bytes(body, MAX_BODY_BYTES)).await.ok().and_then(Result::ok);
    let Pairing { code, name, machine } = (body.and_then(|it| serde_json::from_slice(&it).ok()))
        .ok_or_else(|| Refusal::new("invalid-request", r#"send {"code": CODE}, within 4 KiB"#))?;
    let refused = |detail: &dyn ToString| {
        Rejection::new(StatusCode::CONFLICT, "not-paired", detail.to_string())
    };
    let home = shared.devices.clone().ok_or_else(|| refused(&"this relay has no devices"))?;
    let redeemed = tokio::task::spawn_blocking(move || home.redeem_pairing(&code, &name, machine));
    match redeemed.await.map_err(|error| refused(&error))? {
        Ok(Some((device, token))) => {
            tracing::info!("{} is paired as {}, from {}", device.name, device.role, peer.ip());
            let mut reply = Caller::Device(device.into()).describe().unwrap_or_default();
            reply["token"] = token.into();
            Ok(Json(reply).into_response())
        }
        Ok(None) => {
            let detail =
                "the pairing code is wrong, used, or over 5 minutes old; run `tapline pair` again";
            let rejection = Rejection::new(StatusCode::UNAUTHORIZED, "invalid-code", detail);
            Ok(shared.failures.refuse(peer.ip(), rejection).await)
        }
        Err(error @ (Error::NameTaken(_) | Error::TooManyDevices)) => Err(refused(&error)),
        Err(error) => {
            tracing::warn!("cannot pair a device: {error}");
            Err(refused(&"the relay cannot store a device; its log says why"))
        }
    }
}

impl Shared {
    /// Runs for as long as the relay does.
    pub(crate) async fn watch_devices(&self) {
        let Some(home) = &self.devices else { return std::future::pending().await };
        loop {
            self.review_devices(home);
            sleep(REVIEW_INTERVAL).await;
        }
    }

    pub(super) fn is_revoked(&self, caller: &Caller) -> bool {
        caller
            .device()
            .zip(self.devices.as_ref())
            .is_some_and(|(it, home)| !home.has_device(&it.id))
    }

    fn review_devices(&self, home: &Home) {
        let Ok(devices) = home.devices() else { return };
        let mut hub = self.hub();
        let mut revoked = Vec::new();
        for (peer, connected) in hub.connected_devices() {
            match devices.iter().find(|device| device.id == connected.id) {
                Some(device) => note_use(home, device),
                None => revoked.push(peer),
            }
        }
        revoked.into_iter().for_each(|peer| hub.revoke(peer));
        hub.review_machines(&devices, jiff::Timestamp::now());
    }
}

pub(super) fn note_use(home: &Home, device: &Device) {
    let age = device.last_used.and_then(|time| time.elapsed().ok());
    if let Some(Err(error)) =
        age.is_none_or(|age| age > USE_INTERVAL).then(|| home.note_use(device))
    {
        tracing::debug!("cannot note a device's use: {error}");
    }
}
