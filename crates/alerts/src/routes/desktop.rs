//! A notification on this machine's screen, by the system's own program for it.

use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::{Fault, Route};
use crate::alert::Alert;
use crate::http::PATIENCE;

pub(super) struct Desktop;

impl Route for Desktop {
    fn name(&self) -> String {
        "desktop".to_owned()
    }

    fn deliver(&self, alert: &Alert) -> Result<(), Fault> {
        let mut command = command(alert);
        let program = command.get_program().display().to_string();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let unusable = |error| Fault::Refused(format!("cannot run {program}: {error}"));
        let (mut child, deadline) = (command.spawn().map_err(unusable)?, Instant::now() + PATIENCE);
        while Instant::now() < deadline && matches!(child.try_wait(), Ok(None)) {
            thread::sleep(Duration::from_millis(20));
        }
        child.kill().ok();
        match child.wait().map_err(unusable)? {
            status if status.success() => Ok(()),
            status => {
                let why = format!("{program} failed ({status}); is there a desktop session?");
                Err(Fault::Passing(why, Duration::ZERO))
            }
        }
    }
}

/// The words go as arguments, and are never part of a script.
fn command(Alert { title, body, .. }: &Alert) -> Command {
    if cfg!(target_os = "macos") {
        let show = "display notification (item 2 of argv) with title (item 1 of argv)";
        let mut command = Command::new("osascript");
        command.args(["-e", "on run argv", "-e", show, "-e", "end run", "--", title, body]);
        return command;
    }
    // notify-send reads backslash escapes in a body, and the desktop reads markup.
    let escapes = [("\\", "\\\\"), ("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")];
    let body = escapes.iter().fold(body.clone(), |body, (from, to)| body.replace(from, to));
    let mut command = Command::new("notify-send");
    command.args(["--app-name=tapline", "--", title, &body]);
    command
}
