//! The inbox page's files, embedded in the binary. They hold no secret, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

const HTML: &str = "text/html; charset=utf-8";

const FILES: &[(&str, &str, &str)] = &[("/", HTML, include_str!("../../page/index.html"))];

pub(super) fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    FILES.iter().fold(Router::new(), |router, &(path, media_type, text)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, media_type)], text)))
    })
}
