//! Has the host look at a session's repository as each run starts and ends, and tells how much the
//! session has changed.

use std::time::Duration;

use serde::Deserialize;

use crate::Errand;
use crate::aep::Capture;
use crate::exchange::{Purpose, Reply};
use crate::feed::Context;
use crate::json::Object;
use crate::session::Need;

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Totals {
    files: u64,
    added: u64,
    removed: u64,
}

/// Takes the needs that are for this.
pub(crate) fn ask(cx: &mut Context) {
    // The host's tally names files, as a request does.
    let is_wanted = cx.config.tallies
        && cx.config.capture.max(cx.config.attention_capture) >= Capture::Redacted;
    let is_ours = |(.., need): &mut (_, _, Need)| matches!(need, Need::Tally { .. });
    for (slot, _, need) in Vec::from_iter(cx.sessions.needs.extract_if(.., is_ours)) {
        let session = &cx.sessions[slot];
        // What a subagent changes, it changes within its parent's run.
        if let (Need::Tally { run_started }, Some(directory)) = (need, &session.about.directory)
            && is_wanted
            && !session.about.is_child()
        {
            let (session, directory) = (session.name.clone(), directory.clone());
            let errand = Errand::Tally { session: session.clone(), directory, run_started };
            cx.effects.errand(errand, Purpose::Tally(session), TIMEOUT);
        }
    }
}

pub(crate) fn tell(session: &str, reply: &Reply, cx: &mut Context) {
    let Ok(Totals { files, added, removed }) = serde_json::from_slice(&reply.body) else { return };
    let data = Object::new().count("files", files).count("added", added).count("removed", removed);
    cx.change_named(session, |_, writer| {
        writer.emit(writer.mapper.notice("x.tapline.session.changes", data))
    });
}
