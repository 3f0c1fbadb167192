//! `tapline install` and `tapline uninstall`: choosing the agents, and saying what was done.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use tapline_hooks::{
    Agent, Change, Config, Error, Installer, PluginShape, Registration, project_root,
};

use super::hook::print_quietly;

const INSTALL_EXAMPLES: &str = "\
Examples:
  tapline install                   the agents found in this project or on PATH
  tapline install claude codex --dry-run
  tapline install --check           for CI: fails if anything is missing, outdated or invalid
  tapline install opencode --user   watch OpenCode in every project";

const UNINSTALL_EXAMPLES: &str = "\
Examples:
  tapline uninstall
  tapline uninstall gemini --dry-run
  tapline uninstall --user";

/// Register tapline's hooks, or its plugin, with this project's agents.
///
/// Only tapline's own entries are touched, and what is written can be committed. A first install
/// also writes a commented tapline.toml.
#[derive(clap::Args)]
#[command(after_help = INSTALL_EXAMPLES)]
pub(crate) struct Install {
    #[command(flatten)]
    selection: Selection,
    /// Write nothing, and exit with 1 unless all is current and tapline.toml is valid.
    /// Agents that are only on PATH do not count
    #[arg(long, conflicts_with = "dry_run")]
    check: bool,
    /// What the plugin exports [default: chosen from `opencode --version`]
    #[arg(long, value_name = "SHAPE")]
    plugin_shape: Option<Shape>,
}

/// Take tapline's hooks and plugin out again, leaving each file as it was before.
///
/// tapline.toml stays, unless it is the unedited starter and no agent is left.
#[derive(clap::Args)]
#[command(after_help = UNINSTALL_EXAMPLES)]
pub(crate) struct Uninstall {
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
struct Selection {
    /// claude, codex, gemini, tabnine, qwen, devin, copilot, cursor, opencode, kilocode or vibe
    /// [default: those found]
    #[arg(value_name = "AGENT", value_parser = Agent::named)]
    agents: Vec<&'static Agent>,
    /// The plugin for every project of yours (opencode and kilocode). It only observes, and never
    /// runs a repository's tapline.toml
    #[arg(long)]
    user: bool,
    /// Write nothing, and print the diff
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shape {
    /// OpenCode 1.18 and later, OpenCode 2 and Kilo
    Object,
    /// Every OpenCode 1.x, including 1.0
    Function,
}

impl Install {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut work = Work::new(&self.selection)?;
        work.installer = match self.plugin_shape {
            Some(Shape::Object) => work.installer.with_plugin_shape(PluginShape::Object),
            Some(Shape::Function) => work.installer.with_plugin_shape(PluginShape::Function),
            None => work.installer,
        };
        let agents = self.selection.agents_or(|agent| match &work.root {
            Some(root) => agent.is_in_project(root) || (!self.check && agent.is_on_path()),
            None => agent.is_on_path(),
        });
        if agents.is_empty() {
            bail!("no agent was found; name one, as in `tapline install opencode`");
        }
        for agent in &agents {
            let outcome = if self.check { work.check(agent) } else { work.install(agent) };
            work.note_failure(outcome);
        }
        if !self.check && !work.has_failed {
            let starter = work.installer.add_starter();
            let outcome = starter.and_then(|change| work.carry_out("", "wrote", &change));
            work.note_failure(outcome);
        }
        for error in work.root.as_deref().and_then(Config::load).unwrap_or_default().errors() {
            print_quietly("", &format!("tapline: {error}\n"));
            work.has_failed = true;
        }
        Ok(work.exit_code())
    }
}

impl Uninstall {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut work = Work::new(&self.selection)?;
        let agents = self.selection.agents_or(|_| true);
        let mut was_found = false;
        for agent in &agents {
            let outcome = work.installer.uninstall(agent).and_then(|change| {
                was_found |= !change.is_empty();
                work.carry_out(agent.name(), "removed from", &change)
            });
            work.note_failure(outcome);
        }

        let is_absent =
            |agent| work.installer.uninstall(agent).is_ok_and(|change| change.is_empty());
        let is_last = Agent::all().all(|agent| agents.contains(&agent) || is_absent(agent));
        if !was_found && !work.has_failed {
            work.say("Nothing to remove.");
        } else if is_last && !work.has_failed && work.root.is_some() {
            let starter = work.installer.remove_starter();
            let outcome = starter.and_then(|change| work.carry_out("", "removed", &change));
            work.note_failure(outcome);
        }
        Ok(work.exit_code())
    }
}

impl Selection {
    /// The agents named, once each; with none named, those that are `found`.
    fn agents_or(&self, found: impl Fn(&Agent) -> bool) -> Vec<&'static Agent> {
        let is_chosen = |agent: &&'static Agent| match self.agents.is_empty() {
            true => (agent.uses_plugin() || !self.user) && found(agent),
            false => self.agents.contains(agent),
        };
        Agent::all().filter(is_chosen).collect()
    }
}

/// One agent's trouble is reported, and does not keep the others from being done.
struct Work {
    installer: Installer,
    /// `None` under `--user`.
    root: Option<PathBuf>,
    is_dry_run: bool,
    has_failed: bool,
}

impl Work {
    fn new(selection: &Selection) -> anyhow::Result<Self> {
        let (installer, root) = if selection.user {
            (Installer::user()?, None)
        } else {
            let directory = std::env::current_dir().context("no current folder")?;
            let root = project_root(&directory);
            (Installer::project(root), Some(root.to_owned()))
        };
        Ok(Self { installer, root, is_dry_run: selection.dry_run, has_failed: false })
    }

    fn install(&self, agent: &Agent) -> Result<(), Error> {
        let change = self.installer.install(agent)?;
        self.carry_out(agent.name(), "installed in", &change)?;
        if change.is_empty() {
            self.say(&format!("{:<9} already in {}", agent.name(), change.path().display()));
        } else if let Some(step) = agent.trust_step().filter(|_| !self.is_dry_run) {
            self.say(&format!("{:<9} next: {step}", ""));
        }
        if let Some(warning) = change.warning() {
            print_quietly("", &format!("tapline: warning: {warning}\n"));
        }
        Ok(())
    }

    fn check(&self, agent: &Agent) -> Result<(), Error> {
        let (name, path) = (agent.name(), self.installer.path(agent)?);
        let (path, flag) = (path.display(), if self.root.is_some() { "" } else { " --user" });
        let state = match self.installer.registration(agent)? {
            Registration::Current => {
                if let Some(warning) = self.installer.install(agent)?.warning() {
                    return Err(Error::Refused(warning.to_owned()));
                }
                self.say(&format!("{name:<9} current in {path}"));
                return Ok(());
            }
            Registration::Missing => "missing from",
            _ => "outdated in",
        };
        Err(Error::Refused(format!("{name}: {state} {path}; run `tapline install {name}{flag}`")))
    }

    fn carry_out(&self, name: &str, verb: &str, change: &Change) -> Result<(), Error> {
        if self.is_dry_run {
            print_quietly(&change.diff(), "");
        } else if !change.is_empty() {
            change.apply()?;
            self.say(format!("{name:<9} {verb} {}", change.path().display()).trim_start());
        }
        Ok(())
    }

    /// In a dry run, stdout holds the diff alone.
    fn say(&self, line: &str) {
        let line = format!("{line}\n");
        if self.is_dry_run { print_quietly("", &line) } else { print_quietly(&line, "") }
    }

    fn note_failure(&mut self, outcome: Result<(), Error>) {
        if let Err(error) = outcome {
            print_quietly("", &format!("tapline: {error}\n"));
            self.has_failed = true;
        }
    }

    fn exit_code(&self) -> ExitCode {
        if self.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}
