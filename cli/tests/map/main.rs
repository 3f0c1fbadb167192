//! `tapline map` on recordings of real agents.

mod corpus;
mod fixtures;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// Every `ROOT/AGENT-VERSION/*SUFFIX`, in order.
fn recordings(root: &Path, suffix: &str) -> Vec<PathBuf> {
    let entries =
        |folder: &Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut found: Vec<_> = entries(root).flat_map(|folder| entries(&folder)).collect();
    found.retain(|path| path.to_string_lossy().ends_with(suffix));
    found.sort();
    assert!(!found.is_empty(), "no recordings in {root:?}");
    found
}

fn profile_of(recording: &Path) -> &'static str {
    let folder = recording.parent().unwrap().file_name().unwrap();
    if folder.to_string_lossy().starts_with("kilo") { "kilocode" } else { "opencode" }
}

fn tapline_map() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tapline"));
    // A state folder that is not there has no settings.
    command
        .env_clear()
        .env("AEP_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-state"))
        .arg("map");
    command
}

fn piped(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

/// The output of a run that had nothing to complain of.
fn clean_stdout(output: Output) -> String {
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}
