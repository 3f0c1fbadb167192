//! The errands of a machine that nobody watches: presence, staying awake, and scheduled prompts.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tapline_common::files::{self, At, if_present};

use super::terminals::Terminals;
use crate::answers::{Answer, Failed};
use crate::{Error, Settings};

/// For how long it counts that there is a device, or none.
const KNOWN_FOR: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Unattended {
    pub(super) settings: Arc<Settings>,
    has_device: Option<(Instant, bool)>,
    terminals: Terminals,
    /// The programs that keep the computer awake. Each ends by itself.
    leases: Vec<Child>,
}

impl Unattended {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        let terminals = Terminals::new(settings.config.profile.program);
        Self { settings, has_device: None, terminals, leases: Vec::new() }
    }

    pub(super) fn store_schedule(&self, text: &str) -> Answer {
        if let Some(path) = schedule_path(&self.settings) {
            files::replace(&path, text).map_err(io::Error::other)?;
        }
        Ok(Vec::new())
    }

    pub(super) fn terminal(&mut self, process: Option<u32>, folder: String) -> Answer {
        let input = self.terminals.last_input(process, folder);
        let input = input.ok_or(Failed::NotThere(ErrorKind::NotFound.into()))?;
        let is_reachable = self.settings.has_alert_route || self.has_device();
        Ok(json!({ "input": input, "reachable": is_reachable }).to_string().into())
    }

    /// A program that has failed shows at the next call.
    pub(super) fn stay_awake(&mut self, seconds: u32) -> Answer {
        let (program, arguments): (_, &[_]) = match cfg!(target_os = "macos") {
            true => ("caffeinate", &["-i", "-t"]),
            false => (
                "systemd-inhibit",
                &["--what=idle:sleep", "--who=tapline", "--why=An agent is at work", "sleep"],
            ),
        };
        let mut failure = None;
        self.leases.retain_mut(|lease| {
            let status = lease.try_wait().ok().flatten();
            failure = failure.or(status.filter(|status| !status.success()));
            status.is_none()
        });
        let mut command = Command::new(program);
        command.args(arguments).arg(seconds.to_string());
        let lease =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let about = |cause: &dyn std::fmt::Display| io::Error::other(format!("{program}: {cause}"));
        self.leases.push(lease.map_err(|error| Failed::NotThere(about(&error)))?);
        failure.map_or(Ok(Vec::new()), |status| Err(Failed::Midway(about(&status))))
    }

    /// A hub that this machine has joined is taken to have a way to the person.
    fn has_device(&mut self) -> bool {
        let Some(home) = &self.settings.home else { return false };
        self.has_device.take_if(|(since, _)| since.elapsed() > KNOWN_FOR);
        let look = || {
            let is_paired = home.devices().is_ok_and(|devices| !devices.is_empty());
            (Instant::now(), is_paired || home.membership().is_ok_and(|hub| hub.is_some()))
        };
        self.has_device.get_or_insert_with(look).1
    }
}

/// What [`Unattended::store_schedule`] was last given. `None` without a state folder.
pub(crate) fn stored_schedule(settings: &Settings) -> Result<Option<String>, Error> {
    let Some(path) = schedule_path(settings) else { return Ok(None) };
    let bytes = if_present(fs::read(&path)).at(&path)?.unwrap_or_default();
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

fn schedule_path(Settings { config, home, .. }: &Settings) -> Option<PathBuf> {
    let name = config.channels().first()?.name(&config.profile);
    Some(home.as_ref()?.path().join(format!("state/scheduled/{name}.json")))
}
