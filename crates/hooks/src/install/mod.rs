//! Registering tapline with agents, and taking that back. Each step is planned as a [`Change`],
//! which can be shown, checked or applied.

mod change;
mod entry;
mod job;
mod json;
mod jsonc;
mod mark;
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
use serde_json::Value;

use self::change::Target;
use self::entry::Wanted;
use self::mark::Mark;
use crate::agent::{Agent, Layout, Quirk};
use crate::config;
use crate::error::Error;
use crate::files::{self, BOM, resolved};
use crate::place::is_registered;
use crate::release::Release;
use crate::table::GROUPED_JSON;
use crate::watch::Watch;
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
    /// `OPENCODE_CONFIG_DIR` if that is set. Claude Code, Codex, Qwen, Copilot and Gemini get
    /// hooks that call the [`Courier`](crate::Courier). Neither runs a project's handlers.
    pub fn user() -> Result<Self, Error> {
        let named = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        let base = named
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".config")))
            .ok_or_else(|| Error::Refused("no home folder is known; set HOME".to_owned()))?;
        Ok(Self { scope: Scope::User, base, shape: None, release: OnceLock::new() })
    }

    /// Writes the plugin in this shape, rather than asking the installed OpenCode for its version.
    pub fn with_plugin_shape(self, shape: impl Into<Option<PluginShape>>) -> Self {
        Self { shape: shape.into(), ..self }
    }

    /// The file in which `agent` is registered.
    pub fn path(&self, agent: &Agent) -> Result<PathBuf, Error> {
        Ok(self.targets(agent)?.swap_remove(0).path)
    }

    /// The command that registers `agent` here, for a person to run.
    pub fn command(&self, agent: &Agent) -> String {
        let flag = if self.scope == Scope::User { " --user" } else { "" };
        format!("tapline install {}{flag}", agent.name)
    }

    /// The agent's file, and then where it would be without the agent's own variable.
    fn targets(&self, agent: &Agent) -> Result<Vec<Target>, Error> {
        match (self.scope, agent.layout) {
            (Scope::Project, _) => Ok(vec![self.target(agent.file)]),
            (Scope::User, Layout::Plugin { user_folder, user_variable }) => {
                let named = user_variable.and_then(files::named_by).into_iter();
                let mut folders = Vec::from_iter(named.chain([self.base.join(user_folder)]));
                folders.dedup();
                let target = |folder: PathBuf| Target {
                    path: folder.join("plugin/tapline.js"),
                    // A folder that the agent's own variable names is not ours to remove.
                    base: if folder.starts_with(&self.base) { self.base.clone() } else { folder },
                };
                Ok(folders.into_iter().map(target).collect())
            }
            (Scope::User, _) => {
                let targets = agent.watch.map(user_targets).filter(|targets| !targets.is_empty());
                targets.ok_or_else(|| Error::Refused(format!(
                    "{} is installed per project; only claude, codex, qwen, copilot, gemini, opencode and kilocode take --user",
                    agent.name
                )))
            }
        }
    }

    fn target(&self, file: &str) -> Target {
        Target { path: self.base.join(file), base: self.base.clone() }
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
        self.plan(agent, self.targets(agent)?.swap_remove(0), true)
    }

    /// What removing tapline from `agent` would change: the file goes back to its earlier bytes.
    pub fn uninstall(&self, agent: &Agent) -> Result<Change, Error> {
        let mut targets = self.targets(agent)?;
        let first_there = targets.iter().position(|target| target.path.exists());
        self.plan(agent, targets.swap_remove(first_there.unwrap_or(0)), false)
    }

    /// Writes a commented `tapline.toml` in a project that has none.
    pub fn add_starter(&self) -> Result<Change, Error> {
        let mut change = Change::read(self.target(config::FILE_NAME))?;
        if self.scope == Scope::Project {
            change.after.get_or_insert_with(|| STARTER.to_owned());
        }
        self.confined(change)
    }

    /// Removes `tapline.toml` if it is still the starter.
    pub fn remove_starter(&self) -> Result<Change, Error> {
        let mut change = Change::read(self.target(config::FILE_NAME))?;
        change.after.take_if(|text| text.lines().eq(STARTER.lines()));
        self.confined(change)
    }

    /// What it would change to put tapline in one file of `agent`, or to take it out.
    fn plan(&self, agent: &Agent, target: Target, is_wanted: bool) -> Result<Change, Error> {
        let mut change = Change::read(target)?;
        let wanted = &match self.scope {
            Scope::Project => Wanted::handlers(agent),
            Scope::User => Wanted::couriers(agent),
        };
        match (self.scope, agent.watch.and(agent.profile())) {
            (Scope::User, Some(profile)) => change.mark = Mark::plan(profile, is_wanted)?,
            (Scope::Project, _) if is_wanted => self.refuse_if_user_wide(agent, change.path())?,
            _ => {}
        }
        let layout = match agent.layout {
            Layout::TomlGroups if change.path().ends_with("hooks.json") => {
                Layout::Json(GROUPED_JSON)
            }
            layout => layout,
        };
        match (layout, is_wanted) {
            (_, false) if change.before.is_none() => {}
            (Layout::Json(layout), true) => {
                change.edit(|text| json::Editor { wanted, layout }.install(text).map(Some))?
            }
            (Layout::Json(layout), false) => {
                change.edit(|text| json::Editor { wanted, layout }.uninstall(text.unwrap_or("")))?
            }
            (Layout::TomlGroups | Layout::TomlList, true) => {
                change.edit(|text| toml::install(text, wanted, layout).map(Some))?
            }
            (Layout::TomlGroups | Layout::TomlList, false) => {
                change.edit(|text| toml::uninstall(text.unwrap_or(""), wanted))?
            }
            (Layout::Plugin { .. }, true) => plugin::install(&mut change, agent, self)?,
            (Layout::Plugin { .. }, false) => _ = change.after.take_if(|it| plugin::is_ours(it)),
        }
        if is_wanted {
            let unread = unread_for_comments(agent, &change).or(self.unread_in_worktree(agent));
            change.warning = unread.or(change.warning);
        }
        change.warning = moved_hooks(agent, &change, wanted).or(change.warning);
        self.confined(change)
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
        let applies = self.scope == Scope::Project && agent.has(Quirk::ReadsMainCheckout);
        let main = applies.then(|| Checkout::in_main(&self.base))??;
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

fn unread_for_comments(agent: &Agent, change: &Change) -> Option<String> {
    let text = change.after.as_deref().filter(|_| agent.has(Quirk::RejectsComments))?;
    let file = jsonc::Document::parse(text.trim_start_matches(BOM)).ok()??;
    let (name, path) = (agent.name, change.path().display());
    file.has_comments().then(|| format!("{name} runs no hooks while {path} has comments"))
}

fn moved_hooks(agent: &Agent, change: &Change, wanted: &Wanted) -> Option<String> {
    let placed = |text: &Option<String>| {
        let text = text.as_deref().filter(|_| agent.has(Quirk::TrustsByPosition))?;
        Some(placed(text.trim_start_matches(BOM)))
    };
    let (before, after) = (placed(&change.before)?, placed(&change.after)?);
    let moved = before.iter().filter(|hook| !wanted.owns(&hook.3) && !after.contains(hook));
    let moved: Vec<_> = moved.map(|(event, .., command)| format!("{event} {command:?}")).collect();
    (!moved.is_empty()).then(|| format!(
        "{} trusts a hook by its position in {}, and will skip these of yours until you review them again in /hooks: {}",
        agent.name, change.path().display(), moved.join(", ")
    ))
}

/// Every file in which the courier may be, and first the one in which it should be. Codex warns of
/// hooks in both of its files, so that is the one that has it, or else the one that has others.
fn user_targets(watch: &Watch) -> Vec<Target> {
    let mut targets = Vec::<Target>::new();
    for (folder, base) in watch.folders() {
        let mut here: Vec<_> = watch.files.iter().map(|file| folder.join(file)).collect();
        here.sort_by_cached_key(|path| {
            let text = files::read_clean(path).ok().flatten().unwrap_or_default();
            (!text.contains("tapline courier "), placed(&text).is_empty())
        });
        here.retain(|path| targets.iter().all(|target| target.path != *path));
        targets.extend(here.into_iter().map(|path| Target { path, base: base.clone() }));
    }
    targets
}

/// Each hook in Codex's JSON or TOML: its event, its group, its place in that, and its command.
fn placed(text: &str) -> Vec<(String, usize, usize, String)> {
    let json = jsonc_parser::parse_to_serde_value(text, &jsonc::STRICT).ok();
    let file: Value = json.or_else(|| toml_edit::de::from_str(text).ok()).unwrap_or_default();
    let mut placed = Vec::new();
    for (event, groups) in file["hooks"].as_object().into_iter().flatten() {
        for (outer, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (inner, hook) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                let command = hook["command"].as_str().unwrap_or_default();
                placed.push((event.clone(), outer, inner, command.to_owned()));
            }
        }
    }
    placed
}

fn is_home(folder: &Path) -> bool {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_some() && home == folder.canonicalize().ok()
}
