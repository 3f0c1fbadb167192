//! The user's denies in a project's hook, for an agent that has no courier or plugin to apply them.

use std::path::Path;

use tapline_core::Profile;
use tapline_core::policy::{Act, Case, Denial, Screen, Stop};
use tapline_host::Objections;
use tapline_journal::Home;

use crate::agent::Agent;
use crate::payload::Payload;
use crate::tool::ToolKind;

/// `native` is the text of `payload`, and `root` the project.
pub(crate) fn denial(
    agent: &Agent,
    payload: &Payload<'_>,
    native: &[u8],
    root: &Path,
) -> Option<Denial> {
    if agent.uses_plugin() || agent.watch.is_some_and(|watch| watch.is_installed()) {
        return None;
    }
    let objections = Objections::read(&Home::from_env().ok()?)?;
    let project = root.to_string_lossy();
    if let Some(profile) = Profile::known_as(agent.name) {
        let screen = Screen::of(profile, "PreToolUse")?;
        let stop = screen.judge(Some(&project), native, |case| objections.to(case))?;
        return if let Stop::Denied(_, denial) = stop { denial } else { None };
    }
    let (tool, mut case) = (payload.tool(agent)?, Case::default());
    case.act = match tool.kind {
        ToolKind::Shell => Act::Shell,
        ToolKind::Read => Act::Read,
        ToolKind::Edit | ToolKind::Write | ToolKind::Patch => Act::Edit,
        ToolKind::Other => Act::Other,
    };
    (case.agent, case.project) = (agent.name.to_owned(), Some(project.into_owned()));
    case.folder = payload.folder().map(|folder| folder.to_string_lossy().into_owned());
    (case.command, case.paths) = payload.call(agent, root);
    case.tools = vec![tool.name];
    objections.to(&case)?.denial()
}
