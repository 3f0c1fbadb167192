//! Deadlines, process groups and streams.

use std::io::Write;

use serde_json::json;
use tapline_scenarios::{signal, until};

use crate::project::{Project, finish, start};

/// Leaves a grandchild that holds stdout, and its id in the file `pid`.
const LEAVE_A_JOB: &str = "sleep 100 & echo $! > pid.new; mv pid.new pid";

fn job_is_running(project: &Project) -> bool {
    let pid = project.read("pid").unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.trim()));
    signal("0", &pid) && !status.is_ok_and(|status| status.contains("zombie"))
}

#[test]
fn a_timeout_kills_the_whole_group() {
    let project = Project::with_hooks(&[("stop", &format!("{LEAVE_A_JOB}; wait"), "timeout = 3")]);
    assert!(project.hook("claude stop", "{}").stderr.contains("timed out"));
    until("the grandchild to go", || !job_is_running(&project));
}

#[test]
fn ending_tapline_ends_the_handler() {
    let project =
        Project::with_hooks(&[("stop", &format!("{LEAVE_A_JOB}; wait"), "timeout = 200")]);
    let mut child = start(&mut project.tapline("hook claude stop"));
    drop(child.stdin.take());
    until("the handler to run", || project.read("pid").is_some());
    assert!(signal("TERM", &child.id().to_string()));
    assert_eq!(finish(child).status, None);
    until("the grandchild to go", || !job_is_running(&project));
}

#[test]
fn a_handler_that_leaves_a_job_succeeds_and_the_job_lives() {
    let project =
        Project::with_hooks(&[("session_start", &format!("{LEAVE_A_JOB}; echo done"), "")]);
    let ran = project.hook("claude session_start", "{}");
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("done\n", ""));
    assert!(job_is_running(&project));
    signal("KILL", &project.read("pid").unwrap());
}

#[test]
fn stdin_that_is_never_closed_holds_nothing_up() {
    let project = Project::with_hooks(&[("session_start", "echo ran", "")]);
    for sent in ["{\"session_id\":\"a\"}\n", "{\"session_id\":", ""] {
        let mut child = start(&mut project.tapline("hook claude session_start"));
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(sent.as_bytes()).unwrap();
        assert_eq!(finish(child).stdout, "ran\n");
    }
}

#[test]
fn large_streams_neither_deadlock_nor_pass_the_limit() {
    let project = Project::with_hooks(&[
        ("session_start", "true", ""),
        ("session_start", "tee /dev/stderr", ""),
        ("session_start", "yes", "timeout = 0.3"),
    ]);
    let ran =
        project.hook("codex session_start", json!({ "text": "x".repeat(5 << 20) }).to_string());
    let context =
        ran.json()["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned();
    assert_eq!(context.len(), 10_000);
    assert!(context.ends_with("limit of 10000 bytes]"));
    assert!(ran.stderr.contains("the context was cut") && ran.stderr.len() < (1 << 20) + 500);
}

#[test]
fn bytes_that_are_not_utf8_are_replaced() {
    let project =
        Project::with_hooks(&[("session_start", r"printf 'caf\351'; printf '\377' >&2", "")]);
    assert_eq!(project.hook("claude session_start", "{}").stdout, "caf\u{fffd}\n");
}

#[test]
fn a_closed_stdout_is_no_failure() {
    let project = Project::with_hooks(&[("session_start", "echo text; echo note >&2", "")]);
    let mut child = start(&mut project.tapline("hook claude session_start"));
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(finish(child).status, Some(0));
}
