//! The plugin file for OpenCode and Kilo: the embedded source with its settings line filled in.

use super::splice::line_ending;
use super::{Change, Scope};
use crate::agent::{Agent, Quirk};
use crate::error::Error;

const SOURCE: &str = include_str!("../../plugin/tapline.js");
const SETTINGS_START: &str = "const SETTINGS = { profile: ";
/// How every version of the file starts, whatever a formatter has done to the rest.
const SIGNATURE: &str = "// tapline's plugin";

/// The oldest OpenCode known to load [`PluginShape::Object`].
const OBJECT_SHAPE_SINCE: (u32, u32) = (1, 18);

/// What the plugin file exports. Each shape breaks the versions that it is not for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PluginShape {
    /// For OpenCode 1.18 and later, OpenCode 2 and Kilo.
    Object,
    /// For every OpenCode 1.x, and the only one that 1.0 loads.
    Function,
}

pub(super) fn is_ours(text: &str) -> bool {
    text.trim_start_matches(crate::files::BOM).starts_with(SIGNATURE)
}

pub(super) fn install(
    change: &mut Change,
    agent: &Agent,
    scope: Scope,
    shape: Option<PluginShape>,
) -> Result<(), Error> {
    let existing = change.before.as_deref();
    if existing.is_some_and(|text| !is_ours(text)) {
        let path = change.path().display();
        return Err(Error::Refused(format!("{path} is not tapline's plugin; rename it")));
    }
    let shape = shape.map_or_else(|| choose_shape(agent, scope, existing), Ok)?;
    let settings = format!(
        r#"{SETTINGS_START}"{}", scope: "{}", shape: "{}" }};"#,
        agent.name,
        if scope == Scope::User { "user" } else { "project" },
        if shape == PluginShape::Function { "function" } else { "object" },
    );
    // A checkout may have given the file CRLF line ends.
    let ending = line_ending(existing.unwrap_or_default());
    let lines =
        SOURCE.lines().map(|line| if line.starts_with(SETTINGS_START) { &settings } else { line });
    change.after = Some(lines.flat_map(|line| [line, ending]).collect());
    Ok(())
}

fn choose_shape(agent: &Agent, scope: Scope, existing: Option<&str>) -> Result<PluginShape, Error> {
    let written = existing.map(|text| {
        let is_function =
            |line: &str| line.starts_with(SETTINGS_START) && line.contains("function");
        if text.lines().any(is_function) { PluginShape::Function } else { PluginShape::Object }
    });
    // A project's copy is shared, so it does not follow one person's version.
    if let (Scope::Project, Some(shape)) = (scope, written) {
        return Ok(shape);
    }
    let version = agent.has(Quirk::OlderPluginShape).then(|| agent.installed_version()).flatten();
    match (version, scope) {
        (None, _) => Ok(written.unwrap_or(PluginShape::Object)),
        (Some(version), _) if version >= OBJECT_SHAPE_SINCE => Ok(PluginShape::Object),
        (Some(_), Scope::User) => Ok(PluginShape::Function),
        (Some((major, minor)), Scope::Project) => Err(Error::Refused(format!(
            "a project's plugin would break the installed {} {major}.{minor}; upgrade it, or pass \
             --user (which only observes) or --plugin-shape function (which OpenCode 2 cannot load)",
            agent.name
        ))),
    }
}
