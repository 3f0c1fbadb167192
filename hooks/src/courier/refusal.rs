//! A guard's refusal, on its way to the journal.

use serde::{Deserialize, Serialize};
use tapline_journal::Home;

use super::link::Link;
use super::trip::PATIENCE;
use crate::report::{Outcome, Report};

/// More than an event keeps, so that the daemon marks the cut.
const TEXT_BYTES: usize = 256 << 10;
const PATHS: usize = 256;
/// `up` always serves it, so it takes the refusals of agents that are not watched.
const STAND_IN: &str = "opencode";

/// The part of the handlers' input that says what was refused. A prompt is left out.
#[derive(Deserialize, Serialize)]
struct Call {
    event: String,
    session: Option<String>,
    tool_name: Option<String>,
    command: Option<String>,
    #[serde(default)]
    paths: Vec<String>,
}

pub(crate) fn tell(report: &Report) -> Option<()> {
    let step = report.steps.get(report.refusing_step?)?;
    let mut call: Call = serde_json::from_str(&report.input).ok()?;
    let mut reason = step.refusal.clone()?;
    call.paths.truncate(PATHS);
    for text in call.command.iter_mut().chain([&mut reason]) {
        text.truncate(text.floor_char_boundary(TEXT_BYTES));
    }
    let agent = report.agent.watch.map_or(report.agent.name, |watch| watch.profile);
    let line = serde_json::json!({
        "kind": "refusal",
        "agent": agent,
        "directory": report.root.to_string_lossy(),
        "guard": step.origin,
        "failed": step.outcome != Outcome::Refused,
        "reason": reason,
        "call": call,
    });
    let home = Home::from_env().ok()?;
    let connect = |profile| Link::connect(&home.plugin_socket_path(profile));
    let mut link = connect(agent).or_else(|_| connect(STAND_IN)).ok()?;
    link.send(&format!("{line}\n"), PATIENCE).ok()
}
