//! The record of a refusal in a project's hook, of which `tapline hook` leaves a trace.

use serde::Deserialize;

use super::Context;
use crate::aep::Severity;
use crate::capture::name;
use crate::json::Object;
use crate::mapping::{Draft, Mapper};
use crate::{Channel, limits};

const REFUSED: &str = "x.tapline.guard.refused";

#[derive(Deserialize)]
struct Blocked {
    agent: String,
    directory: String,
    guard: String,
    /// Set if `guard` is no handler, but a rule of the `policy.toml` with this digest.
    digest: Option<String>,
    #[serde(default)]
    cut: bool,
    /// The handler broke, and blocks on an error.
    failed: bool,
    reason: Option<String>,
    call: Call,
}

#[derive(Deserialize)]
struct Call {
    event: String,
    session: Option<String>,
    tool_name: Option<String>,
    command: Option<String>,
    #[serde(default)]
    paths: Vec<String>,
}

/// It says nothing of whether a session lives, so it neither begins one nor moves it to a link.
pub(super) fn record(json: &str, cx: &mut Context) {
    let Ok(refusal) = serde_json::from_str::<Blocked>(json) else {
        return cx.effects.skip_malformed("hook", "not a known shape of refusal");
    };
    let profile = cx.config.profile.name;
    let session = refusal.call.session.as_deref().filter(|_| refusal.agent == profile);
    let slot = session.and_then(|session| cx.sessions.find(session)).or_else(|| {
        let own = format!("tapline-{profile}-guards-{}", cx.config.host);
        cx.admit(&own, Channel::Plugin)
    });
    if let Some(slot) = slot {
        let draft = refusal.draft(&cx.config.host, &cx.sessions.mapper);
        cx.change(slot, |_, writer| writer.insist(draft));
    }
}

impl Blocked {
    /// A decision about a call, so it shows as much as a request would.
    fn draft(&self, host: &str, mapper: &Mapper) -> Draft<'static> {
        let Call { event, session, tool_name, command, paths } = &self.call;
        let gate = mapper.attention_gate().sharing(limits::DETAIL_BYTES);
        let named = paths.iter().take(limits::FILES_PER_REQUEST);
        let data = Object::new()
            .text("host", name(host))
            .text("agent", name(&self.agent))
            .text("event", name(event))
            .text("guard", name(&self.guard))
            .maybe_text("digest", self.digest.as_deref().map(name))
            .value("failed", &self.failed)
            .maybe_text("session", session.as_deref().map(name))
            .maybe_text("tool", tool_name.as_deref().map(name))
            .maybe_text("project", gate.project(Some(&self.directory)))
            .maybe_text("reason", gate.text(self.reason.as_deref()))
            .maybe_text("command", gate.text(command.as_deref()))
            .any("paths", &Vec::from_iter(named.filter_map(|path| gate.text(Some(path)))));
        let mut omissions = gate.omissions();
        if (self.cut || paths.len() > limits::FILES_PER_REQUEST) && !gate.has_cut() {
            omissions.push("cut");
        }
        Draft::new(REFUSED, Severity::Notice, data.any("incomplete", &omissions), &gate)
    }
}
