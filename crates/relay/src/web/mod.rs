//! The relay's routes, and the state that they share.

mod access;
mod devices;
mod failures;
mod history;
mod ingest;
mod metrics;
mod narrow;
mod page;
pub(crate) mod push;
mod query;
mod socket;
mod stream;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::rejection::ExtensionRejection;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Extension, Json, Router};
use parking_lot::MutexGuard;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tapline_core::aep::VERSION;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::backend::{Backend, UNAVAILABLE};
use crate::caller::Caller;
use crate::hub::{Hub, Outgoing, PeerId, SharedHub};
use crate::{Config, PushRegistry, Refusal};

/// How long a client may stay silent, or leave what it was sent unread.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
const PING_INTERVAL: Duration = Duration::from_secs(25);
/// After chatter, more of it gathers for this long. A write costs more than all else that an event does.
const LULL: Duration = Duration::from_millis(1);
/// The largest request body or WebSocket message.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// After this many events from one emitter, subscribers get their turn on the thread.
pub(crate) const EVENTS_PER_TURN: usize = 32;

struct Shared {
    hub: SharedHub,
    backend: Arc<dyn Backend>,
    push: Option<Arc<dyn PushRegistry>>,
    config: Config,
    failures: failures::Failures,
    started: Instant,
    /// Its sender goes when the relay has stopped.
    stop_notice: watch::Receiver<()>,
}

/// A request's sender, who has shown a token if the relay asks for one.
#[derive(Clone)]
struct Client {
    shared: Arc<Shared>,
    caller: Caller,
}

type Reply<T = Response> = Result<T, Rejection>;

impl Client {
    fn hub(&self) -> MutexGuard<'_, Hub> {
        self.shared.hub.lock()
    }

    fn is_revoked(&self) -> bool {
        let Some(device) = self.caller.device() else { return false };
        let registry = self.shared.backend.registry();
        device.grant.has_lapsed() || registry.is_some_and(|it| it.is_revoked(device))
    }
}

impl<Any: Send + Sync> FromRequestParts<Any> for Client {
    type Rejection = ExtensionRejection;

    async fn from_request_parts(parts: &mut Parts, state: &Any) -> Result<Self, Self::Rejection> {
        Ok(Extension::from_request_parts(parts, state).await?.0)
    }
}

pub(crate) fn router(
    config: Config,
    hub: SharedHub,
    backend: Arc<dyn Backend>,
    push: Option<Arc<dyn PushRegistry>>,
    stop_notice: watch::Receiver<()>,
) -> Router {
    let (failures, started) = (failures::Failures::new(), Instant::now());
    let shared = Arc::new(Shared { hub, backend, push, config, failures, started, stop_notice });
    Router::new()
        .route("/stream", get(stream::get))
        .route("/history/sessions", get(history::sessions))
        .route("/history/events", get(history::events))
        .route("/history/search", get(history::search))
        .route("/query/{name}", get(query::get))
        .route("/push", get(push::handle).put(push::handle).delete(push::handle))
        .route("/metrics", get(metrics::get))
        .route_layer(from_fn(access::require_reader))
        .route("/events", get(discovery).post(ingest::post))
        .route("/.well-known/aep", get(discovery))
        .route("/me", get(devices::me))
        .route("/devices", get(devices::list).post(devices::add))
        .route("/devices/{name}", delete(devices::revoke))
        .route("/codes", post(devices::offer))
        .route("/rules", get(devices::rules))
        .route("/socket", get(socket::upgrade))
        .route_layer(from_fn_with_state(shared.clone(), access::require_token))
        .route("/pair", post(devices::pair))
        .route("/healthz", get(async || Json(json!({ "ok": true }))))
        .route("/readyz", get(readiness))
        .merge(page::routes())
        .layer(from_fn_with_state(shared.clone(), access::require_own_origin))
        .with_state(shared)
}

/// Anyone may ask, so the cause is left to the log.
async fn readiness(State(shared): State<Arc<Shared>>) -> Reply<Json<Value>> {
    let away = |_| Refusal::new(UNAVAILABLE, "the relay cannot use its store; its log says why");
    shared.backend.readiness().map_err(away)?;
    Ok(Json(json!({ "ok": true })))
}

async fn discovery(client: Client) -> Json<Value> {
    Json(json!({
        "aep": [VERSION],
        "role": "collector",
        "endpoints": { "events": "/events", "stream": "/stream", "socket": "/socket" },
        "capabilities": client.hub().capabilities(),
    }))
}

/// `None` if it is too large, too slow or of another shape.
async fn read_json<T: DeserializeOwned>(body: Body, most_bytes: usize) -> Option<T> {
    let bytes = timeout(PATIENCE, to_bytes(body, most_bytes)).await.ok()?.ok()?;
    serde_json::from_slice(&bytes).ok()
}

/// A connection's place in the hub, given up when it is dropped.
struct Connection {
    client: Client,
    id: PeerId,
    /// Whether the last batch ended in chatter.
    is_chatty: AtomicBool,
}

impl Connection {
    fn open(client: Client) -> Reply<Self> {
        client.shared.backend.readiness()?;
        let id = client.hub().connect(client.caller.clone());
        let id = id.map_err(|refusal| Rejection(StatusCode::SERVICE_UNAVAILABLE, refusal))?;
        Ok(Self { client, id, is_chatty: AtomicBool::new(false) })
    }

    /// Asked for each message either way, so that none passes once the token has been revoked.
    fn is_admitted(&self) -> bool {
        let is_revoked = self.client.is_revoked();
        if is_revoked {
            self.client.hub().revoke(self.id);
        }
        !is_revoked
    }

    /// The next messages to write, or `None` when the connection should end.
    async fn next_batch(&self) -> Option<Vec<Outgoing>> {
        // A long replay is always ready, and must not keep the thread to itself.
        tokio::task::coop::consume_budget().await;
        if self.is_chatty.swap(false, Relaxed) {
            let urgent = poll_fn(|context| self.client.hub().poll_urgent(self.id, context.waker()));
            timeout(LULL, urgent).await.ok();
        }
        let batch = poll_fn(|context| {
            self.is_admitted();
            self.client.hub().poll(self.id, context.waker())
        });
        let batch = batch.await?;
        let is_chatty = matches!(batch.last(), Some(Outgoing::Event(parcel)) if parcel.is_chatter);
        self.is_chatty.store(is_chatty, Relaxed);
        Some(batch)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.client.hub().disconnect(self.id);
    }
}

/// An HTTP refusal: `{"error": code, "detail": text}`.
struct Rejection(StatusCode, Refusal);

impl Rejection {
    fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        Self(status, Refusal::new(code, detail))
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.code {
            // The token is right, but does not allow this.
            "unauthorized" => return Self::new(StatusCode::FORBIDDEN, "forbidden", refusal.detail),
            "no-history" | "no-device" | "no-devices" | "no-rules" | "unknown-session"
            | "unsupported" => StatusCode::NOT_FOUND,
            "machine-away" | "busy" => StatusCode::SERVICE_UNAVAILABLE,
            "timeout" => StatusCode::GATEWAY_TIMEOUT,
            "failed" => StatusCode::BAD_GATEWAY,
            "not-paired" => StatusCode::CONFLICT,
            "too-large" => StatusCode::PAYLOAD_TOO_LARGE,
            "journal" => StatusCode::INTERNAL_SERVER_ERROR,
            // For devices not 401, which would make a page forget a token that may be right.
            UNAVAILABLE | "devices" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, refusal)
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self(status, Refusal { code, detail }) = self;
        (status, Json(json!({ "error": code, "detail": detail }))).into_response()
    }
}
