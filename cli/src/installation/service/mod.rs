//! `tapline up` as a service of the user's, under systemd or launchd.

mod definition;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, anyhow};
use tapline_host::subprocess::printed;
use tapline_journal::Home;

use super::files;

const UNIT: &str = "tapline.service";
const LABEL: &str = "dev.tapline.up";
/// launchd kills a job that takes 20 seconds to stop.
const EXIT_PATIENCE: Duration = Duration::from_secs(25);
/// systemd gives a service 90 seconds to stop, and as many to start.
const MANAGER_PATIENCE: Duration = Duration::from_secs(200);
/// A service has none of the shell's variables. These say where it and the agents are found, and
/// hold no secret.
const KEPT_VARIABLES: [&str; 3] = ["PATH", "AEP_PORT", "AEP_ADAPTER_PORT"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub(crate) fn find() -> Option<Self> {
        let programs = [("systemctl", Self::Systemd), ("launchctl", Self::Launchd)];
        programs.into_iter().find_map(|(name, manager)| which::which(name).ok().map(|_| manager))
    }

    pub(crate) fn require() -> Result<Self> {
        let fault = "neither systemctl nor launchctl is on PATH; run `tapline up` yourself";
        Self::find().ok_or_else(|| anyhow!(fault))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Systemd => "systemd",
            Self::Launchd => "launchd",
        }
    }

    /// Where the service is defined.
    pub(crate) fn path(self) -> Result<PathBuf> {
        let home = env::home_dir().ok_or_else(|| anyhow!("no home is known; set HOME"))?;
        let config =
            env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Ok(match self {
            Self::Systemd => config.unwrap_or(home.join(".config")).join("systemd/user").join(UNIT),
            Self::Launchd => home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        })
    }

    /// The text of a service that runs this program on this state folder.
    pub(crate) fn definition(self, home: &Home) -> Result<String> {
        let program = crate::program::lasting_path()?;
        let kept = KEPT_VARIABLES
            .iter()
            .filter_map(|name| Some(format!("{name}={}", env::var(name).ok()?)));
        let variables: Vec<_> = kept.chain([format!("AEP_HOME={}", plain(home.path())?)]).collect();
        Ok(match self {
            Self::Systemd => definition::unit(plain(&program)?, &variables),
            Self::Launchd => definition::property_list(plain(&program)?, &variables),
        })
    }

    /// Has it start at each login. With `now`, starts it, or restarts it to read its settings.
    pub(crate) fn enable(self, path: &Path, now: bool) -> Result<()> {
        match self {
            Self::Systemd => {
                self.reload()?;
                systemctl(&["enable", UNIT])?;
                if now { systemctl(&["restart", UNIT]) } else { Ok(()) }
            }
            Self::Launchd if !now => Ok(()),
            // launchd reads a definition only when it loads it, and loading need not start it.
            Self::Launchd => {
                self.disable()?;
                run("launchctl", &["bootstrap", &domain(), plain(path)?])?;
                run("launchctl", &["kickstart", &target()]).map(drop)
            }
        }
    }

    /// Stops it too.
    pub(crate) fn disable(self) -> Result<()> {
        match self {
            Self::Systemd => systemctl(&["disable", "--now", UNIT]),
            Self::Launchd if is_loaded() => {
                run("launchctl", &["bootout", &target()])?;
                // It returns before the job has gone, and until then cannot load it again.
                wait_until(EXIT_PATIENCE, || !is_loaded());
                Ok(())
            }
            Self::Launchd => Ok(()),
        }
    }

    pub(crate) fn reload(self) -> Result<()> {
        if self == Self::Systemd { systemctl(&["daemon-reload"]) } else { Ok(()) }
    }

    pub(crate) fn is_active(self) -> bool {
        match self {
            Self::Systemd => systemctl(&["is-active", UNIT]).is_ok(),
            Self::Launchd => run("launchctl", &["print", &target()])
                .is_ok_and(|job| job.lines().any(|line| line.trim() == "state = running")),
        }
    }

    /// systemd ends a user's services with their last session, unless the user lingers.
    pub(crate) fn stops_at_logout(self) -> bool {
        let linger = || run("loginctl", &["show-user", &user_id(), "--property=Linger"]);
        self == Self::Systemd && linger().is_ok_and(|answer| answer.trim() == "Linger=no")
    }

    /// Where to read why the service is not running.
    pub(crate) fn log(self) -> &'static str {
        match self {
            Self::Systemd => "`journalctl --user -u tapline`",
            Self::Launchd => "~/Library/Logs/tapline.log",
        }
    }
}

/// Gives up in silence, since the step that follows finds out.
pub(super) fn wait_until(patience: Duration, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + patience;
    while !holds() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(100));
    }
}

/// systemd runs no program whose path has a quote, a backslash or a control character.
fn plain(path: &Path) -> Result<&str> {
    let is_special = |character: char| character.is_control() || "\"'\\".contains(character);
    let fault = "a service cannot name a path with these characters; move it";
    path.to_str()
        .filter(|text| !text.contains(is_special))
        .ok_or_else(|| files::fault_in(path, fault))
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    run("systemctl", &[&["--user"], arguments].concat()).map(drop)
}

fn is_loaded() -> bool {
    run("launchctl", &["print", &target()]).is_ok()
}

fn domain() -> String {
    format!("gui/{}", user_id())
}

fn target() -> String {
    format!("{}/{LABEL}", domain())
}

fn user_id() -> String {
    rustix::process::getuid().as_raw().to_string()
}

fn run(program: &str, arguments: &[&str]) -> Result<String> {
    printed(Command::new(program).args(arguments), MANAGER_PATIENCE).map_err(|cause| {
        anyhow!("`{program} {}` failed: {cause}; try again in a login session", arguments.join(" "))
    })
}
