//! Setting a machine up in one step, and taking that back.

mod config;
mod record;
mod service;
mod undo;

use anyhow::Result;
use serde_json::{Value, json};
use tapline_core::aep::Capture;
use tapline_hooks::{Agent, Installer, Registration};
use tapline_host::{Preferences, policy_path};
use tapline_journal::Home;
use tapline_policy::STARTER;

use self::config::Edit;
use self::record::UndoLog;
use crate::installation::files;
use crate::installation::finding::Findings;

/// What the person wants.
#[derive(Debug, Default)]
pub(crate) struct Choices {
    /// The agents to watch in every project.
    pub(crate) agents: Vec<&'static Agent>,
    /// How much of what agents say and do is kept.
    pub(crate) capture: Capture,
    /// Whether prompts may be sent from elsewhere.
    pub(crate) accept_prompts: bool,
    /// Further keys of `config.toml` to change. A null takes one out.
    pub(crate) keys: Vec<(&'static str, Value)>,
    /// What is left for the person to do, to get the alerts that `keys` turn on.
    pub(crate) alert_steps: Vec<String>,
    /// Whether to write the starter rules. They never replace a file.
    pub(crate) starter_rules: bool,
    /// Whether `tapline up` runs as a user service.
    pub(crate) service: bool,
}

/// The user's state folder, agents and service manager, as the variables name them.
///
/// One step's trouble is one of the [`Findings`], and does not keep the others from being taken.
#[derive(Debug)]
pub(crate) struct Installation {
    home: Home,
    installer: Installer,
    record: UndoLog,
}

impl Installation {
    /// Reads what an earlier set-up did. Nothing is written.
    pub(crate) fn open() -> Result<Self> {
        let home = Home::from_env()?;
        let root = std::path::absolute(home.path())
            .map_err(|error| files::fault_in(home.path(), error))?;
        Ok(Self {
            record: UndoLog::load(&home)?,
            home: Home::new(root),
            installer: Installer::user()?,
        })
    }

    pub(crate) fn has_rules(&self) -> bool {
        policy_path(&self.home).symlink_metadata().is_ok()
    }

    /// Whether a set-up has installed the service.
    pub(crate) fn has_service(&self) -> bool {
        self.record.service.is_some()
    }

    /// Makes the machine as chosen, and says what was done. It may be called again.
    pub(crate) fn set_up(&mut self, choices: &Choices) -> Result<Findings> {
        self.record.folders.note_before_writing(&self.home.config_path());
        self.home.ensure_token()?;
        let mut done = Findings::default();
        self.configure(choices, &mut done)?;
        if choices.starter_rules {
            done.attempt("rules", |done| self.write_rules(done));
        }
        for agent in &choices.agents {
            done.attempt(agent.name(), |done| self.register(agent, done));
        }
        if choices.agents.is_empty() {
            let remedy = "name one, as in `tapline setup opencode`";
            done.warn("agents", "none was found on PATH", remedy);
        } else {
            crate::program::link();
        }
        done.attempt("service", |done| match choices.service {
            true => self.start_service(done),
            false => self.remove_service(done),
        });
        if !self.has_service() && self.is_running() {
            let detail = "`tapline up` is running, with the settings that it started with";
            done.warn("settings", detail, "restart it");
        }
        Ok(done)
    }

    /// Whether a relay of this state folder is running, or an `up` that reports to a hub.
    pub(crate) fn is_running(&self) -> bool {
        self.home.is_reporting() || self.home.running_relays().is_ok_and(|it| !it.is_empty())
    }

    fn configure(&mut self, choices: &Choices, done: &mut Findings) -> Result<()> {
        let path = self.home.config_path();
        let gates = [
            ("capture", json!(choices.capture)),
            ("accept_prompts", json!(choices.accept_prompts)),
        ];
        // JSON spells these values as TOML does.
        let spelt =
            |(key, value): &(_, Value)| (*key, (!value.is_null()).then(|| value.to_string()));
        let changes = Vec::from_iter(gates.iter().chain(&choices.keys).map(spelt));
        let edit = Edit::new(files::read(&path)?, self.record.config.as_ref(), &changes)
            .map_err(|error| files::fault_in(&path, error.message()))?;
        self.record.config = Some(edit.clone());
        self.record.save(&self.home)?;
        files::write(&path, Some(&edit.after))?;
        let lines = gates.map(|(key, value)| format!("{key} = {value}"));
        done.ok("settings", format!("{} in {}", lines.join(", "), path.display()));
        choices.alert_steps.iter().for_each(|step| done.ok("alerts", step));

        let preferences = Preferences::load()?;
        if preferences.capture != Some(choices.capture)
            || preferences.accept_prompts != choices.accept_prompts
        {
            let remedy = "unset AEP_CAPTURE and AEP_ACCEPT_PROMPTS";
            done.warn("settings", "a variable of this shell wins over that file", remedy);
        }
        Ok(())
    }

    fn write_rules(&mut self, done: &mut Findings) -> Result<()> {
        let path = policy_path(&self.home);
        self.record.rules = Some(STARTER.to_owned());
        self.record.save(&self.home)?;
        tapline_common::files::create(&path, STARTER)?;
        let next = "`tapline policy import` shows your agents' own lists as rules";
        done.ok("rules", format!("written to {} ({next})", path.display()));
        Ok(())
    }

    fn register(&mut self, agent: &Agent, done: &mut Findings) -> Result<()> {
        let name = agent.name();
        let Ok(path) = self.installer.path(agent) else {
            done.ok(name, "takes a project's context: run `tapline install` in each project");
            return Ok(());
        };
        let change = self.installer.install(agent)?;
        if self.installer.registration(agent)? == Registration::Missing {
            self.record.folders.note_before_writing(&path);
            self.record.agents.insert(name.to_owned(), path);
            self.record.save(&self.home)?;
        }
        change.apply()?;
        let path = change.path().display();
        match (change.is_empty(), agent.user_step()) {
            (true, _) => done.ok(name, format!("already in {path}")),
            (false, Some(step)) => done.ok(name, format!("installed in {path} ({step})")),
            (false, None) => done.ok(name, format!("installed in {path}")),
        }
        if let Some(warning) = change.warning().filter(|_| !agent.uses_plugin()) {
            done.warn(name, warning, "mend that file");
        }
        Ok(())
    }
}
