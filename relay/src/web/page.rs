//! The inbox page's files, embedded in the binary. They hold no secret, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! embedded {
    ($($name:literal,)+) => {
        &[$(($name, include_str!(concat!("../../page/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "icon.svg",
    "index.html",
    "link.js",
    "main.js",
    "state/commands.js",
    "state/event.js",
    "state/inbox.js",
    "state/request.js",
    "state/session.js",
    "state/timeline.js",
    "style/base.css",
    "style/inbox.css",
    "style/timeline.css",
    "token.js",
    "view/detail.js",
    "view/dom.js",
    "view/form.js",
    "view/format.js",
    "view/frame.js",
    "view/requests.js",
    "view/sessions.js",
];

pub(super) fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router.route(&path, get(async move || ([(header::CONTENT_TYPE, media_type(name))], text)))
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
