//! `/push`: where the page subscribes its browser to Web Push. Sending is a consumer's work.

use std::io::{self, ErrorKind};

use axum::Json;
use axum::body::Body;
use axum::http::{Method, StatusCode};
use serde_json::{Value, json};
use tapline_journal::Device;

use super::{Client, Rejection, Reply, read_json};

const MAX_BODY_BYTES: usize = 8 << 10;

/// Keeps browsers' push subscriptions. Its calls may block. No device means the owner.
pub trait PushRegistry: Send + Sync {
    /// The `applicationServerKey`, in base64url.
    fn key(&self) -> io::Result<String>;
    /// Takes a `PushSubscription`. [`ErrorKind::InvalidInput`] puts the fault on the device, and
    /// [`ErrorKind::NotConnected`] says that its push service has ended it.
    fn subscribe(&self, device: Option<&Device>, subscription: &Value) -> io::Result<()>;
    /// Drops the device's subscription at `endpoint`, if there is one.
    fn unsubscribe(&self, device: Option<&Device>, endpoint: &str) -> io::Result<()>;
}

/// GET gives the key, PUT subscribes, and DELETE unsubscribes.
pub(super) async fn handle(client: Client, method: Method, body: Body) -> Reply<Json<Value>> {
    let absent = || Rejection::new(StatusCode::NOT_FOUND, "no-push", "this relay sends no pushes");
    let Client { shared, caller } = client;
    let registry = shared.push.clone().ok_or_else(absent)?;
    let json = read_json::<Value>(body, MAX_BODY_BYTES).await;
    let json = json.filter(|json| json["endpoint"].is_string()).ok_or_else(|| {
        let fault = "expected a PushSubscription as JSON, of at most 8 KiB";
        io::Error::new(ErrorKind::InvalidInput, fault)
    });
    let work = move || {
        match method {
            Method::PUT => registry.subscribe(caller.device(), &json?)?,
            Method::DELETE => {
                let endpoint = &json?["endpoint"];
                registry.unsubscribe(caller.device(), endpoint.as_str().unwrap_or_default())?;
            }
            _ => return Ok(json!({ "key": registry.key()? })),
        }
        Ok(json!({ "ok": true }))
    };
    let done: io::Result<_> =
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    done.map(Json).map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => {
            Rejection::new(StatusCode::BAD_REQUEST, "invalid-subscription", error)
        }
        ErrorKind::NotConnected => Rejection::new(StatusCode::GONE, "unsubscribed", error),
        _ => Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, "push-failed", error),
    })
}
