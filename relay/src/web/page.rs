//! The inbox page's files, embedded in the binary. They hold no secret, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! embedded {
    ($($name:literal,)+) => {
        &[$(($name, include_bytes!(concat!("../../page/", $name)))),+]
    };
}

const FILES: &[(&str, &[u8])] = embedded![
    "history.js",
    "icon.png",
    "icon.svg",
    "index.html",
    "link.js",
    "main.js",
    "manifest.json",
    "pairing.js",
    "push.js",
    "state/commands.js",
    "state/conversation.js",
    "state/event.js",
    "state/identity.js",
    "state/inbox.js",
    "state/outcome.js",
    "state/request.js",
    "state/roster.js",
    "state/session.js",
    "style/base.css",
    "style/inbox.css",
    "style/request.css",
    "style/session.css",
    "token.js",
    "vendor/LICENSES.txt",
    "vendor/markdown-it.js",
    "view/answers.js",
    "view/away.js",
    "view/cancel.js",
    "view/capture.js",
    "view/card.js",
    "view/confirm.js",
    "view/conversation.js",
    "view/detail.js",
    "view/device.js",
    "view/diff.js",
    "view/dom.js",
    "view/earlier.js",
    "view/entries.js",
    "view/facts.js",
    "view/fold.js",
    "view/form.js",
    "view/format.js",
    "view/frame.js",
    "view/guard.js",
    "view/kept.js",
    "view/markdown.js",
    "view/origin.js",
    "view/progress.js",
    "view/reply.js",
    "view/requests.js",
    "view/route.js",
    "view/sessions.js",
    "view/text.js",
    "view/todos.js",
    "worker.js",
];

pub(super) fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    FILES.iter().fold(Router::new(), |router, &(name, bytes)| {
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router.route(&path, get(async move || ([(header::CONTENT_TYPE, media_type(name))], bytes)))
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("json") => "application/manifest+json",
        Some("png") => "image/png",
        Some("svg") => "image/svg+xml",
        Some("txt") => "text/plain; charset=utf-8",
        _ => "text/html; charset=utf-8",
    }
}
