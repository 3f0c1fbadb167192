//! Registering tapline with agents, and taking that back. Each step is planned as a [`Change`],
//! which can be shown, checked or applied.

mod change;
mod entry;
mod job;
mod json;
mod jsonc;
mod plugin;
pub(crate) mod projects;
mod splice;
mod toml;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use change::Change;
pub use job::{Job, Line};
pub use plugin::PluginShape;
pub use projects::installed_projects;

use crate::agent::{Agent, Layout, Quirk};
use crate::config;
use crate::error::{Error, Mistake};
use crate::files::{self, BOM, resolved};
use crate::place::is_registered;
use crate::release::Release;
use crate::worktree::Checkout;

const STARTER: &str = include_str!("starter.toml");

/// Plans changes for one project, or for every project of the user's.
#[derive(Debug, Clone)]
pub struct Installer {
    scope: Scope,
    /// The project's root, or the user's configuration folder.
    base: PathBuf,
    shape: Option<PluginShape>,
    /// OpenCode is slow to give its version, so it is asked once.
    release: OnceLock<Option<Release>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scope {
    Project,
    User,
}

/// How an agent's file compares with what [`Installer::install`] would make of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Registration {
    /// tapline is not in it.
    Missing,
    /// tapline is in it, but installing would change that.
    Outdated,
    /// Installing would change nothing.
    Current,
}

impl Installer {
    /// For the project at `root`; see [`project_root`](crate::project_root).
    pub fn project(root: impl Into<PathBuf>) -> Self {
        Self { scope: Scope::Project, base: root.into(), shape: None, release: OnceLock::new() }
    }

    /// For the user: the plugin under `XDG_CONFIG_HOME`, or else `~/.config`; OpenCode's in
    /// `OPENCODE_CONFIG_DIR` if that is set. That copy only observes, and agents without a plugin
    /// have no such install.
    pub fn user() -> Result<Self, Error> {
        let named = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        let base = named
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".config")))
            .ok_or_else(|| Error::Refused("no home folder is known; set HOME".to_owned()))?;
        Ok(Self { scope: Scope::User, base, shape: None, release: OnceLock::new() })
    }

    /// Writes the plugin in this shape, rather than asking the installed OpenCode for its version.
    pub fn with_plugin_shape(self, shape: PluginShape) -> Self {
        Self { shape: Some(shape), ..self }
    }

    /// The file in which `agent` is registered.
    pub fn path(&self, agent: &Agent) -> Result<PathBuf, Error> {
        Ok(self.paths(agent)?.swap_remove(0))
    }

    /// That file, and then where it would be without the agent's own variable.
    fn paths(&self, agent: &Agent) -> Result<Vec<PathBuf>, Error> {
        match (self.scope, agent.layout) {
            (Scope::Project, _) => Ok(vec![self.base.join(agent.file)]),
            (Scope::User, Layout::Plugin { user_folder, user_variable }) => {
                let named = user_variable.and_then(files::named_by).into_iter();
                let folders = named.chain([self.base.join(user_folder)]);
                let mut paths: Vec<_> =
                    folders.map(|folder| folder.join("plugin/tapline.js")).collect();
                paths.dedup();
                Ok(paths)
            }
            (Scope::User, _) => Err(Error::Refused(format!(
                "{} is installed per project; only opencode and kilocode take --user",
                agent.name
            ))),
        }
    }

    /// Whether `agent` is registered, and as this version of tapline would do it.
    pub fn registration(&self, agent: &Agent) -> Result<Registration, Error> {
        Ok(if self.uninstall(agent)?.is_empty() {
            Registration::Missing
        } else if self.install(agent)?.is_empty() {
            Registration::Current
        } else {
            Registration::Outdated
        })
    }

    /// What registering `agent` would change. Only tapline's own entries are touched.
    pub fn install(&self, agent: &Agent) -> Result<Change, Error> {
        let mut change = self.read(self.path(agent)?)?;
        if self.scope == Scope::Project {
            self.refuse_if_user_wide(agent, change.path())?;
        }
        match agent.layout {
            Layout::Json(layout) => {
                edit(&mut change, |text| json::install(text, agent, layout).map(Some))?;
                let text = change.after.as_deref().unwrap_or_default();
                if agent.has(Quirk::RejectsComments) && json::has_comments(text) {
                    let (name, file) = (agent.name, agent.file);
                    change.warning =
                        Some(format!("{name} runs no hooks while {file} has comments"));
                }
            }
            Layout::TomlGroups | Layout::TomlList => {
                edit(&mut change, |text| toml::install(text, agent).map(Some))?;
                change.warning =
                    moved_hooks(agent, &change).or_else(|| self.unread_in_worktree(agent));
            }
            Layout::Plugin { .. } => plugin::install(&mut change, agent, self)?,
        }
        self.confined(change)
    }

    /// What removing tapline from `agent` would change: the file goes back to its earlier bytes.
    pub fn uninstall(&self, agent: &Agent) -> Result<Change, Error> {
        let mut paths = self.paths(agent)?;
        let first_there = paths.iter().position(|path| path.exists());
        self.uninstall_from(agent, paths.swap_remove(first_there.unwrap_or(0)))
    }

    fn uninstall_from(&self, agent: &Agent, path: PathBuf) -> Result<Change, Error> {
        let mut change = self.read(path)?;
        match agent.layout {
            Layout::Json(layout) => edit(&mut change, |text| {
                text.map_or(Ok(None), |text| json::uninstall(text, layout))
            })?,
            Layout::TomlGroups | Layout::TomlList => {
                edit(&mut change, |text| text.map_or(Ok(None), toml::uninstall))?;
                change.warning = moved_hooks(agent, &change);
            }
            Layout::Plugin { .. } => _ = change.after.take_if(|text| plugin::is_ours(text)),
        }
        self.confined(change)
    }

    /// Writes a commented `tapline.toml` in a project that has none.
    pub fn add_starter(&self) -> Result<Change, Error> {
        let mut change = self.read(self.base.join(config::FILE_NAME))?;
        if self.scope == Scope::Project {
            change.after.get_or_insert_with(|| STARTER.to_owned());
        }
        self.confined(change)
    }

    /// Removes `tapline.toml` if it is still the starter.
    pub fn remove_starter(&self) -> Result<Change, Error> {
        let mut change = self.read(self.base.join(config::FILE_NAME))?;
        change.after.take_if(|text| text.lines().eq(STARTER.lines()));
        self.confined(change)
    }

    fn read(&self, path: PathBuf) -> Result<Change, Error> {
        // A folder that the agent's own variable names is not ours to remove.
        let named = path.ancestors().nth(2).filter(|_| !path.starts_with(&self.base));
        Change::read(named.unwrap_or(&self.base), path.clone())
    }

    fn release(&self, agent: &Agent) -> Option<&Release> {
        agent
            .has(Quirk::OlderPluginShape)
            .then(|| self.release.get_or_init(|| agent.release()))?
            .as_ref()
    }

    fn refuse_if_user_wide(&self, agent: &Agent, path: &Path) -> Result<(), Error> {
        let same = agent.user_files().find(|(_, file)| resolved(file) == resolved(path));
        let place = match same {
            _ if is_home(&self.base) => format!("{} is your home folder", self.base.display()),
            Some((name, _)) => format!("{} is also {name}", path.display()),
            None => return Ok(()),
        };
        Err(Error::Refused(format!(
            "{place}, where hooks would apply to every project; install in another folder that has .git or tapline.toml"
        )))
    }

    fn unread_in_worktree(&self, agent: &Agent) -> Option<String> {
        let main = agent.has(Quirk::ReadsMainCheckout).then(|| Checkout::in_main(&self.base))??;
        let (name, folder) = (agent.name, main.display());
        (!is_registered(agent, &main)).then(|| format!(
            "in a linked worktree {name} takes hooks from the main checkout, which has none of tapline's; run `tapline install {name}` in {folder}"
        ))
    }

    /// A repository's links must not make an install write elsewhere.
    fn confined(&self, change: Change) -> Result<Change, Error> {
        if self.scope == Scope::Project && !change.is_empty() && change.leaves_base() {
            let path = change.path().display();
            return Err(Error::Refused(format!(
                "{path} is behind a link to no file of the project; replace the link"
            )));
        }
        Ok(change)
    }
}

fn moved_hooks(agent: &Agent, change: &Change) -> Option<String> {
    let moved = toml::moved(change.before.as_deref()?, change.after.as_deref()?);
    (agent.has(Quirk::TrustsByPosition) && !moved.is_empty()).then(|| format!(
        "{} trusts a hook by its position in {}, and will skip these of yours until you review them again in /hooks: {}",
        agent.name, agent.file, moved.join(", ")
    ))
}

fn is_home(folder: &Path) -> bool {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_some() && home == folder.canonicalize().ok()
}

/// Applies `editor` to the text behind any byte-order mark.
fn edit(
    change: &mut Change,
    editor: impl FnOnce(Option<&str>) -> Result<Option<String>, Mistake>,
) -> Result<(), Error> {
    let before = change.before.as_deref();
    let mark = if before.is_some_and(|text| text.starts_with(BOM)) { BOM } else { "" };
    let text = before.map(|text| &text[mark.len()..]);
    let edited = editor(text);
    let edited = edited.map_err(|mistake| mistake.in_file(change.path(), text.unwrap_or_default()));
    change.after = edited?.map(|text| format!("{mark}{text}"));
    Ok(())
}
