//! A whole install, check or uninstall: choosing the agents, applying each change, and what to say.

use tapline_journal::Home;

use super::{Change, Installer, Registration, Scope, projects};
use crate::agent::Agent;
use crate::config::Config;
use crate::error::Error;

/// One run of `tapline install` or `tapline uninstall`. One agent's trouble is reported, and does
/// not keep the others from being done.
#[derive(Debug)]
#[must_use]
pub struct Job {
    installer: Installer,
    named: Vec<&'static Agent>,
    is_dry_run: bool,
    lines: Vec<Line>,
}

/// Something that a [`Job`] has to say.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "whoever prints them must leave none out")]
pub enum Line {
    /// What was done or found, or what to do next.
    Said(String),
    /// In a dry run, a change as a unified diff.
    Diff(String),
    /// Something that will keep a hook from running.
    Warning(String),
    /// Something that was not done, or that the check found wrong.
    Failure(Error),
}

impl Job {
    /// For `agents`, or with none, for those that are found. A dry run writes nothing, and gives
    /// each change as a [`Line::Diff`].
    pub fn new(installer: Installer, agents: &[&'static Agent], is_dry_run: bool) -> Self {
        Self { installer, named: agents.to_vec(), is_dry_run, lines: Vec::new() }
    }

    /// Registers the agents, writes a starter `tapline.toml`, and notes the project for
    /// [`installed_projects`](crate::installed_projects).
    pub fn install(mut self) -> Vec<Line> {
        let agents = self.found(true);
        let mut is_installed = false;
        for agent in &agents {
            is_installed |= self.attempt(|job| job.install_one(agent));
        }
        if !self.has_failed() {
            self.attempt(|job| job.carry_out("", "wrote", &job.installer.add_starter()?));
        }
        if let Some(home) = self.home().filter(|_| is_installed)
            && let Err(error) = projects::add(&home, &self.installer.base)
        {
            let folder = home.path().display();
            self.lines
                .push(Line::Warning(format!("could not note the project in {folder}: {error}")));
        }
        self.check_config(&agents)
    }

    /// Fails unless each agent is registered as this version would do it, and will run the hooks.
    pub fn check(mut self) -> Vec<Line> {
        let agents = self.found(false);
        for agent in &agents {
            self.attempt(|job| job.check_one(agent));
        }
        self.check_config(&agents)
    }

    /// Takes tapline out of the agents' files, and the unedited starter with the last of them.
    pub fn uninstall(mut self) -> Vec<Line> {
        let agents = self.agents_or(|_| true);
        for agent in &agents {
            self.attempt(|job| {
                for target in job.installer.targets(agent)? {
                    let change = job.installer.plan(agent, target, false)?;
                    job.carry_out(agent.name, "removed from", &change)?;
                }
                Ok(())
            });
        }
        let is_absent = |agent| self.installer.uninstall(agent).is_ok_and(|left| left.is_empty());
        if self.lines.is_empty() {
            self.say("", "Nothing to remove.".to_owned());
        } else if self.is_project()
            && !self.has_failed()
            && Agent::all().all(|agent| agents.contains(&agent) || is_absent(agent))
        {
            self.attempt(|job| job.carry_out("", "removed", &job.installer.remove_starter()?));
        }
        if let Some(home) = self.home() {
            projects::remove_if_unused(&home, &self.installer.base);
        }
        self.lines
    }

    fn install_one(&mut self, agent: &Agent) -> Result<(), Error> {
        let change = self.installer.install(agent)?;
        if change.is_empty() {
            self.say(agent.name, format!("already in {}", change.path().display()));
        }
        self.carry_out(agent.name, "installed in", &change)?;
        if let Some(release) = self.installer.release(agent) {
            self.say(" ", release.to_string());
        }
        let step = if self.is_project() { agent.trust_step } else { agent.user_step() };
        if let Some(step) = step.filter(|_| !change.is_empty() && !self.is_dry_run) {
            self.say(" ", format!("next: {step}"));
        }
        Ok(())
    }

    fn check_one(&mut self, agent: &Agent) -> Result<(), Error> {
        let (name, path) = (agent.name, self.installer.path(agent)?);
        let (path, command) = (path.display(), self.installer.command(agent));
        let state = match self.installer.registration(agent)? {
            Registration::Current => {
                if let Some(warning) = self.installer.install(agent)?.warning {
                    return Err(Error::Refused(warning));
                }
                self.say(name, format!("current in {path}"));
                return Ok(());
            }
            Registration::Missing => "missing from",
            Registration::Outdated => "outdated in",
        };
        Err(Error::Refused(format!("{name}: {state} {path}; run `{command}`")))
    }

    fn check_config(mut self, agents: &[&Agent]) -> Vec<Line> {
        if let Some(config) =
            self.is_project().then(|| Config::load(&self.installer.base)).flatten()
        {
            let cut_short = agents.iter().flat_map(|agent| config.cut_short_by(agent));
            self.lines.extend(cut_short.map(Line::Warning));
            self.lines.extend(config.errors.into_iter().map(Line::Failure));
        }
        self.lines
    }

    fn found(&mut self, counts_path: bool) -> Vec<&'static Agent> {
        let agents = self.agents_or(|agent| match self.is_project() {
            true => {
                agent.is_in_project(&self.installer.base) || (counts_path && agent.is_on_path())
            }
            false => agent.is_on_path(),
        });
        if agents.is_empty() {
            let advice = "no agent was found; name one, as in `tapline install opencode`";
            self.lines.push(Line::Failure(Error::Refused(advice.to_owned())));
        }
        agents
    }

    /// The agents named, once each; with none named, those that are `found`.
    fn agents_or(&self, found: impl Fn(&Agent) -> bool) -> Vec<&'static Agent> {
        let is_chosen = |agent: &&'static Agent| match self.named.is_empty() {
            true => (agent.profile().is_some() || self.is_project()) && found(agent),
            false => self.named.contains(agent),
        };
        Agent::all().filter(is_chosen).collect()
    }

    fn carry_out(&mut self, name: &str, verb: &str, change: &Change) -> Result<(), Error> {
        match (change.is_empty(), self.is_dry_run) {
            (true, _) => {}
            (false, true) => self.lines.push(Line::Diff(change.diff())),
            (false, false) => {
                change.apply()?;
                self.say(name, format!("{verb} {}", change.path().display()));
            }
        }
        self.lines.extend(change.warning.clone().map(Line::Warning));
        Ok(())
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<(), Error>) -> bool {
        step(self).map_err(|error| self.lines.push(Line::Failure(error))).is_ok()
    }

    fn say(&mut self, name: &str, text: String) {
        let text = if name.is_empty() { text } else { format!("{name:<9} {text}") };
        self.lines.push(Line::Said(text));
    }

    fn has_failed(&self) -> bool {
        self.lines.iter().any(|line| matches!(line, Line::Failure(_)))
    }

    fn is_project(&self) -> bool {
        self.installer.scope == Scope::Project
    }

    /// The state folder, if the list of projects is to be kept up.
    fn home(&self) -> Option<Home> {
        Home::from_env().ok().filter(|_| self.is_project() && !self.is_dry_run)
    }
}
