//! `GET /metrics`, in Prometheus's text format.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::{Client, Reply};
use crate::Refusal;

pub(super) async fn get(Client { shared, caller }: Client) -> Reply<impl IntoResponse> {
    if caller.narrow().is_some() {
        let detail = "the metrics count sessions that this token does not reach";
        return Err(Refusal::unauthorized(detail).into());
    }
    let mut readings = shared.hub.lock().readings();
    let is_ready = shared.backend.readiness().is_ok();
    readings.push(("ready", "1 while it can use its store.", is_ready.into()));
    readings.extend(shared.backend.readings());
    let families = readings.into_iter().map(|(name, meaning, value)| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let name = format!("tapline_relay_{name}");
        format!("# HELP {name} {meaning}\n# TYPE {name} {kind}\n{name} {value}\n")
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], families.collect::<String>()))
}
