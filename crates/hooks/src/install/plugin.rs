//! The plugin file for OpenCode and Kilo: the embedded source with its settings line filled in.

use super::splice::line_ending;
use super::{Change, Installer, Scope};
use crate::agent::Agent;
use crate::error::Error;
use crate::release::Release;

const SOURCE: &str = include_str!("../../plugin/tapline.js");
const SETTINGS_START: &str = "const SETTINGS = { profile: ";
/// How every version of the file starts, whatever a formatter has done to the rest.
const SIGNATURE: &str = "// tapline's plugin";

/// What the plugin file exports. Each shape breaks the versions that it is not for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum PluginShape {
    /// OpenCode 1.14 and later, OpenCode 2 and Kilo.
    Object,
    /// Every OpenCode 1.x; 1.0 to 1.3 load no other.
    Function,
}

pub(super) fn is_ours(text: &str) -> bool {
    text.trim_start_matches(crate::files::BOM).starts_with(SIGNATURE)
}

pub(super) fn install(
    change: &mut Change,
    agent: &Agent,
    installer: &Installer,
) -> Result<(), Error> {
    let (scope, release) = (installer.scope, installer.release(agent));
    let existing = change.before.as_deref();
    if existing.is_some_and(|text| !is_ours(text)) {
        let path = change.path().display();
        return Err(Error::Refused(format!("{path} is not tapline's plugin; rename it")));
    }
    let shape = installer.shape.map_or_else(|| choose_shape(release, scope, existing), Ok)?;
    if let Some(release) = release.filter(|release| !release.loads(shape)) {
        let (major, minor) = release.version;
        change.warning = Some(format!(
            "the installed OpenCode {major}.{minor} cannot load this shape of the plugin, so it is neither watched nor guarded; run `{} --plugin-shape {}`",
            installer.command(agent),
            release.shape(),
        ));
    }
    let settings = format!(
        r#"{SETTINGS_START}"{}", scope: "{}", shape: "{shape}" }};"#,
        agent.name,
        if scope == Scope::User { "user" } else { "project" },
    );
    // A checkout may have given the file CRLF line ends.
    let ending = line_ending(existing.unwrap_or_default());
    let lines =
        SOURCE.lines().map(|line| if line.starts_with(SETTINGS_START) { &settings } else { line });
    change.after = Some(lines.flat_map(|line| [line, ending]).collect());
    Ok(())
}

fn choose_shape(
    release: Option<&Release>,
    scope: Scope,
    existing: Option<&str>,
) -> Result<PluginShape, Error> {
    let written = existing.map(|text| {
        let is_function =
            |line: &str| line.starts_with(SETTINGS_START) && line.contains("function");
        if text.lines().any(is_function) { PluginShape::Function } else { PluginShape::Object }
    });
    match (release, scope, written) {
        // A project's copy is shared, so it does not follow one person's version.
        (_, Scope::Project, Some(shape)) => Ok(shape),
        (None, ..) => Ok(written.unwrap_or(PluginShape::Object)),
        (Some(Release { version: (1, 0), .. }), Scope::Project, _) => Err(Error::Refused(
            "a project's plugin would break the installed opencode 1.0; upgrade it, or pass --user \
             (which only observes) or --plugin-shape function (which OpenCode 2 cannot load)".to_owned(),
        )),
        (Some(release), ..) => Ok(release.shape()),
    }
}
