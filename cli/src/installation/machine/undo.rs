//! Taking back what the record says was done, and leaving the hub.

use std::fs;

use anyhow::Result;
use tapline_hooks::{Agent, installed_projects};
use tapline_host::policy_path;

use super::Installation;
use crate::installation::files;
use crate::installation::finding::Findings;

impl Installation {
    /// Reverses every [`set_up`](Self::set_up), leaves the hub, and says what was done and what is
    /// left. A step that fails stays on record, to be tried again.
    pub(crate) fn undo(&mut self) -> Result<Findings> {
        let mut done = Findings::default();
        if self.record.is_empty() {
            done.ok("setup", "nothing to undo");
        }
        done.attempt("service", |done| self.remove_service(done));
        for agent in Agent::all() {
            done.attempt(agent.name(), |done| self.unregister(agent, done));
        }
        done.attempt("settings", |done| self.restore_config(done));
        done.attempt("rules", |done| self.remove_rules(done));
        for root in installed_projects(&self.home) {
            let detail = format!("{} still has hooks", root.display());
            done.warn("project", detail, "run `tapline uninstall` there");
        }
        crate::program::unlink_if_unused();
        done.attempt("state", |done| self.remove_unused_state(done));
        self.record.folders.restore();
        if let Ok(Some(hub)) = self.home.membership() {
            self.home.leave()?;
            let detail = format!("left {}, where this machine's token still holds", hub.url);
            done.warn("hub", detail, format!("run `tapline devices revoke {}` there", hub.name));
        }
        if self.is_running() {
            done.warn("relay", "`tapline up` still runs, as it was started", "stop it");
        }
        Ok(done)
    }

    fn unregister(&mut self, agent: &Agent, done: &mut Findings) -> Result<()> {
        let name = agent.name();
        let Some(file) = self.record.agents.get(name) else {
            if let Some(left) = self.installer.uninstall(agent).ok().filter(|left| !left.is_empty())
            {
                let detail =
                    format!("stays in {}, where setup did not put it", left.path().display());
                done.warn(name, detail, format!("tapline uninstall {name} --user"));
            }
            return Ok(());
        };
        let change = self.installer.uninstall(agent)?;
        if change.path() != file && file.exists() {
            let fault =
                "the agent's folder is another now; try again with the variables that setup had";
            return Err(files::fault_in(file, fault));
        }
        if change.path() == file {
            change.apply()?;
        }
        done.ok(name, format!("removed from {}", file.display()));
        self.record.agents.remove(name);
        self.record.save(&self.home)
    }

    fn restore_config(&mut self, done: &mut Findings) -> Result<()> {
        let (Some(edit), path) = (&self.record.config, self.home.config_path()) else {
            return Ok(());
        };
        let restored = edit
            .undo(files::read(&path)?)
            .map_err(|error| files::fault_in(&path, error.message()))?;
        files::write(&path, restored.as_deref())?;
        let verb = if restored.is_some() { "undid its changes to" } else { "removed" };
        done.ok("settings", format!("{verb} {}", path.display()));
        self.record.config = None;
        self.record.save(&self.home)
    }

    fn remove_rules(&mut self, done: &mut Findings) -> Result<()> {
        let (Some(written), path) = (&self.record.rules, policy_path(&self.home)) else {
            return Ok(());
        };
        if files::read(&path)?.is_some_and(|text| text != *written) {
            done.ok("rules", format!("{} stays, because you have changed it", path.display()));
        } else {
            files::write(&path, None)?;
            done.ok("rules", format!("removed {}", path.display()));
        }
        self.record.rules = None;
        self.record.save(&self.home)
    }

    /// A journal is the user's record of who decided what, so it is never deleted for them.
    fn remove_unused_state(&self, done: &mut Findings) -> Result<()> {
        let folder = self.home.path();
        let Ok(entries) = fs::read_dir(folder) else { return Ok(()) };
        let token = folder.join("token");
        if self.record.folders.is_new(folder) && entries.count() == 1 && token.exists() {
            files::write(&token, None)?;
            done.ok("state", format!("removed {}, which was never used", folder.display()));
        } else {
            done.ok("state", format!("the token and any journal stay in {}", folder.display()));
        }
        Ok(())
    }
}
