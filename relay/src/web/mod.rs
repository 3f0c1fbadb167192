//! The relay's routes, and the state that they share.

mod access;
mod devices;
mod failures;
mod history;
mod ingest;
mod page;
pub(crate) mod push;
mod socket;
mod stream;

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tapline_core::aep::VERSION;
use tapline_journal::Home;
use tokio::sync::watch;

use crate::Config;
use crate::archive::Archive;
use crate::caller::Caller;
use crate::hub::{Hub, Outgoing, PeerId, Refusal};

/// How long a client may stay silent, or leave what it was sent unread.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
const PING_INTERVAL: Duration = Duration::from_secs(25);
/// The largest request body or WebSocket message.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// After this many events from one emitter, subscribers get their turn on the thread.
const EVENTS_PER_TURN: usize = 32;

pub(crate) struct Shared {
    hub: Mutex<Hub>,
    token: Option<String>,
    devices: Option<Home>,
    failures: failures::Failures,
    /// The scheme and authority of the public URL.
    public_origin: Option<String>,
    history: Option<history::History>,
    push: Option<Arc<dyn push::PushRegistry>>,
    /// Its sender goes when the relay has stopped.
    stop_notice: watch::Receiver<()>,
}

impl Shared {
    pub(crate) fn new(config: Config, stop_notice: watch::Receiver<()>) -> Arc<Self> {
        let mut hub = Hub::new(config.buffer, config.token.is_some());
        let devices = config.devices.filter(|_| config.token.is_some());
        hub.archive = devices.clone().map(Archive::new).map(|archive| match config.history {
            Some(_) => archive.writing(config.retention, stop_notice.clone()),
            None => archive,
        });
        let origin = |url: String| url.split('/').take(3).collect::<Vec<_>>().join("/");
        let history = config.history.filter(|_| config.token.is_some()).map(history::History::new);
        Arc::new(Self {
            hub: Mutex::new(hub),
            push: config.push.filter(|_| config.token.is_some()),
            token: config.token,
            devices,
            failures: failures::Failures::new(),
            public_origin: config.public_url.map(origin),
            history,
            stop_notice,
        })
    }

    pub(crate) fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/stream", get(stream::get))
        .route("/history/sessions", get(history::sessions))
        .route("/history/events", get(history::events))
        .route("/push", get(push::handle).put(push::handle).delete(push::handle))
        .route_layer(from_fn(access::require_reader))
        .route("/events", get(discovery).post(ingest::post))
        .route("/.well-known/aep", get(discovery))
        .route("/me", get(devices::me))
        .route("/socket", get(socket::upgrade))
        .route_layer(from_fn_with_state(shared.clone(), access::require_token))
        .route("/pair", post(devices::pair))
        .route("/healthz", get(async || Json(json!({ "ok": true }))))
        .merge(page::routes())
        .layer(from_fn_with_state(shared.clone(), access::require_own_origin))
        .with_state(shared)
}

async fn discovery(State(shared): State<Arc<Shared>>) -> Json<Value> {
    Json(json!({
        "aep": [VERSION],
        "role": "collector",
        "endpoints": { "events": "/events", "stream": "/stream", "socket": "/socket" },
        "capabilities": shared.hub().capabilities(),
    }))
}

/// A connection's place in the hub, given up when it is dropped.
struct Connection {
    shared: Arc<Shared>,
    id: PeerId,
    caller: Caller,
}

impl Connection {
    fn open(shared: Arc<Shared>, caller: Caller) -> Result<Self, Rejection> {
        let id = shared.hub().connect(caller.clone());
        Ok(Self {
            id: id.map_err(|refusal| Rejection(StatusCode::SERVICE_UNAVAILABLE, refusal))?,
            shared,
            caller,
        })
    }

    /// Asked for each message either way, so that none passes once the token has been revoked.
    fn is_admitted(&self) -> bool {
        let is_revoked = self.shared.is_revoked(&self.caller);
        if is_revoked {
            self.shared.hub().revoke(self.id);
        }
        !is_revoked
    }

    /// The next messages to write, or `None` when the connection should end.
    async fn next_batch(&self) -> Option<Vec<Outgoing>> {
        // A long replay is always ready, and must not keep the thread to itself.
        tokio::task::coop::consume_budget().await;
        poll_fn(|context| {
            self.is_admitted();
            self.shared.hub().poll(self.id, context.waker())
        })
        .await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.hub().disconnect(self.id);
    }
}

/// An HTTP refusal: `{"error": code, "detail": text}`.
struct Rejection(StatusCode, Refusal);

impl Rejection {
    fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        Self(status, Refusal::new(code, detail))
    }

    /// The token is right, but does not allow this.
    fn forbidden(refusal: Refusal) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", refusal.detail)
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        Self(StatusCode::BAD_REQUEST, refusal)
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self(status, Refusal { code, detail }) = self;
        (status, Json(json!({ "error": code, "detail": detail }))).into_response()
    }
}
