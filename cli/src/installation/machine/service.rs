//! Starting and removing the service, and keeping the record of it.

use std::time::Duration;

use anyhow::Result;

use super::Installation;
use crate::installation::finding::Findings;
use crate::installation::service::{Manager, wait_until};
use crate::installation::{doctor, files};

/// How long a service gets to start, before the checks say that it has not.
const START_PATIENCE: Duration = Duration::from_secs(20);

impl Installation {
    pub(super) fn start_service(&mut self, done: &mut Findings) -> Result<()> {
        let manager = Manager::require()?;
        let (path, text) = (manager.path()?, manager.definition(&self.home)?);
        let existing = files::read(&path)?;
        let written = self.record.service.as_ref().map(|(_, written)| written);
        if existing.is_some() && existing.as_ref() != written {
            let detail = format!("{} is your own, and stays as it is", path.display());
            done.warn("service", detail, "restart that service, for it to read the settings");
            return Ok(());
        }
        self.record.folders.note_before_writing(&path);
        self.record.service = Some((path.clone(), text.clone()));
        self.record.save(&self.home)?;
        files::write(&path, Some(&text))?;

        // Beside a `tapline up` that was started by hand, it would fail for want of the port.
        let is_taken = self.is_running() && !manager.is_active();
        if let Err(error) = manager.enable(&path, !is_taken) {
            if existing.is_none() {
                manager.disable().ok();
                files::write(&path, None)?;
                self.record.folders.restore();
                self.record.service = None;
                self.record.save(&self.home)?;
            }
            return Err(error);
        }
        if is_taken {
            let detail = format!("{} is not started, as `tapline up` is running", path.display());
            done.warn("service", detail, "stop that, and run `tapline setup` again");
            return Ok(());
        }
        done.ok("service", format!("enabled as {}", path.display()));
        wait_until(START_PATIENCE, || self.is_running() && doctor::are_daemons_linked());
        Ok(())
    }

    pub(super) fn remove_service(&mut self, done: &mut Findings) -> Result<()> {
        let Some((file, written)) = self.record.service.clone() else { return Ok(()) };
        let (manager, path) = (Manager::require()?, file.display());
        let current = files::read(&file)?;
        if current.is_some() {
            manager.disable()?;
        }
        if current.is_some_and(|text| text != written) {
            let detail = format!("stopped, but you have edited {path}");
            done.warn("service", detail, "delete that file");
        } else {
            files::write(&file, None)?;
            self.record.folders.restore();
            manager.reload()?;
            done.ok("service", format!("stopped, and removed {path}"));
        }
        self.record.service = None;
        self.record.save(&self.home)
    }
}
