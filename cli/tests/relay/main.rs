//! `tapline relay`, `up` and `open`, run as a person would.

mod settings;

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

fn relay(home: &TempDir, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tapline"));
    command.env_clear().env("AEP_HOME", home.path()).env("AEP_PORT", "0");
    command.arg("relay").args(arguments);
    command
}

/// A relay that has printed its link, and is killed when it is dropped.
struct Running(Child, String);

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut link = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut link).unwrap();
        Self(child, link.trim_end().to_owned())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn failure(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_link_carries_the_token_that_was_made() {
    let home = TempDir::new().unwrap();
    let running = Running::start(&mut relay(&home, &[]));
    let token = std::fs::read_to_string(home.path().join("token")).unwrap();
    assert!(running.1.starts_with("http://127.0.0.1:"));
    assert!(running.1.ends_with(&format!("/#token={}", token.trim())));
}

#[test]
fn flags_win_over_variables_and_empty_variables_are_unset() {
    let home = TempDir::new().unwrap();
    let variables =
        [("AEP_TOKEN", "mine"), ("AEP_PORT", "nonsense"), ("AEP_HOST", ""), ("AEP_BUFFER", "")];
    assert!(
        Running::start(relay(&home, &["--port", "0"]).envs(variables)).1.ends_with("#token=mine")
    );
    assert!(
        Running::start(relay(&home, &["--port", "0", "--no-token"]).envs(variables))
            .1
            .ends_with('/')
    );
    assert!(!home.path().join("token").exists());
    assert_eq!(failure(relay(&home, &[]).envs(variables)).0, Some(2));
}

#[test]
fn a_port_in_use_gives_one_line_with_the_remedy() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let (code, message) = failure(&mut relay(&TempDir::new().unwrap(), &["--port", &port]));
    assert_eq!((code, message.lines().count()), (Some(1), 1));
    assert!(
        message.contains(&format!("{port} is in use")) && message.contains("--port"),
        "{message}"
    );
}

#[test]
fn no_token_is_refused_off_loopback() {
    let (code, message) =
        failure(&mut relay(&TempDir::new().unwrap(), &["--no-token", "--host", "0.0.0.0"]));
    assert_eq!(code, Some(1));
    assert!(message.contains("needs a token"), "{message}");
}

#[cfg(unix)]
#[test]
fn both_signals_stop_it_cleanly() {
    for signal in ["INT", "TERM"] {
        let home = TempDir::new().unwrap();
        let mut running = Running::start(&mut relay(&home, &[]));
        let kill = format!("kill -{signal} {}", running.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(running.0.wait().unwrap().success(), "{signal}");
    }
}
