//! `tapline doctor` in a throw-away home and project.

use std::fs;
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;
use tapline_scenarios::{PATIENCE, Port, Server, write_script};
use tempfile::TempDir;

struct Machine {
    home: TempDir,
    ports: [Port; 3],
}

impl Machine {
    /// With a stand-in for OpenCode of this version on `PATH`.
    fn new(version: &str) -> Self {
        let ports = [(); 3].map(|()| Port::reserve());
        let machine = Self { home: tempfile::tempdir().unwrap(), ports };
        fs::create_dir_all(machine.path("project/.git")).unwrap();
        write_script(&machine.path("opencode"), &format!("echo {version}"));
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn tapline(&self, arguments: &[&str]) -> Command {
        let program = Path::new(env!("CARGO_BIN_EXE_tapline"));
        let [relay, daemon, bridge] = &self.ports.each_ref().map(|port| port.number().to_string());
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.path("project"))
            .env_clear()
            .env("HOME", self.home.path());
        command.env(
            "PATH",
            std::env::join_paths([self.home.path(), program.parent().unwrap()]).unwrap(),
        );
        command.env("AEP_RELAY", format!("http://127.0.0.1:{relay}"));
        command.envs([
            ("AEP_PORT", relay),
            ("AEP_ADAPTER_PORT", daemon),
            ("AEP_SSE_IN_PORT", bridge),
        ]);
        command
    }
}

/// Whether it passed, and its findings.
fn examine(doctor: &mut Command) -> (bool, Vec<Value>) {
    let output = doctor.arg("--json").output().unwrap();
    let findings: Vec<Value> =
        output.stdout.lines().map(|line| line.unwrap().parse().unwrap()).collect();
    for finding in &findings {
        assert_eq!(finding["remedy"].is_string(), finding["status"] != "ok", "{finding}");
    }
    (output.status.success(), findings)
}

fn assert_found(findings: &[Value], check: &str, status: &str, words: &str) {
    let is_it = |finding: &Value| {
        finding["check"] == check
            && finding["status"] == status
            && finding.to_string().contains(words)
    };
    assert!(findings.iter().any(is_it), "no {status} for {check} with {words:?} in {findings:#?}");
}

#[test]
fn a_new_machine_is_told_what_to_start_and_install() {
    let machine = Machine::new("3.0.1");
    let (passed, findings) = examine(&mut machine.tapline(&["doctor"]));
    assert!(!passed);
    assert_found(&findings, "token", "warn", "tapline up");
    assert_found(&findings, "relay", "fail", "tapline up");
    assert_found(&findings, "opencode plugin", "warn", "tapline install opencode --user");
    assert_found(&findings, "opencode version", "warn", "3.0 has not been tested");
    assert!(!machine.path(".aep").exists());
}

#[test]
fn an_opencode_without_a_release_number_is_asked_once() {
    let machine = Machine::new("");
    write_script(&machine.path("opencode"), r#"echo asked >> "$HOME/calls"; echo dev"#);
    let (_, findings) = examine(&mut machine.tapline(&["doctor"]));
    assert_found(&findings, "opencode version", "warn", "no release number");
    assert_eq!(fs::read_to_string(machine.path("calls")).unwrap(), "asked\n");
}

#[test]
fn hooks_count_as_working_only_once_an_event_has_arrived() {
    let machine = Machine::new("1.19.5");
    fs::rename(machine.path("opencode"), machine.path("codex")).unwrap();
    let findings = || examine(&mut machine.tapline(&["doctor"])).1;
    assert_found(&findings(), "codex hooks", "warn", "tapline install codex --user");
    assert!(machine.tapline(&["install", "codex", "--user"]).output().unwrap().status.success());
    fs::create_dir_all(machine.path(".aep/logs/codex")).unwrap();
    fs::write(machine.path(".aep/logs/codex/tapline-codex-laptop.jsonl"), "{}\n").unwrap();
    assert_found(&findings(), "codex events", "warn", "Hooks need review");
    fs::write(machine.path(".aep/logs/codex/01a2.jsonl"), "{}\n").unwrap();
    assert_found(&findings(), "codex events", "ok", "the last arrived");
}

#[test]
fn a_working_setup_passes_until_the_token_is_wrong() {
    let machine = Machine::new("1.19.5");
    assert!(machine.tapline(&["install", "opencode", "--user"]).output().unwrap().status.success());
    let _up = Server::start(machine.tapline(&["up"]).stderr(Stdio::null()));
    let deadline = Instant::now() + PATIENCE;
    let findings = loop {
        match examine(&mut machine.tapline(&["doctor"])) {
            (false, findings) => assert!(Instant::now() < deadline, "{findings:#?}"),
            (true, findings) => break findings,
        }
    };
    assert!(findings.iter().all(|finding| finding["status"] == "ok"), "{findings:#?}");
    assert_found(&findings, "opencode daemon", "ok", "0 plugins");

    let (passed, findings) =
        examine(machine.tapline(&["doctor"]).env("AEP_TOKEN", "not-the-token"));
    assert!(!passed);
    assert_found(&findings, "relay", "fail", "refused the token");
    assert!(!Value::from(findings).to_string().contains("not-the-token"));
}

#[test]
fn a_projects_mistakes_are_named() {
    let machine = Machine::new("1.19.5");
    assert!(machine.tapline(&["install", "opencode"]).output().unwrap().status.success());
    let plugin = machine.path("project/.opencode/plugin/tapline.js");
    fs::write(&plugin, fs::read_to_string(&plugin).unwrap() + "// edited\n").unwrap();
    fs::create_dir(machine.path("project/.claude")).unwrap();
    fs::write(machine.path("project/.claude/settings.json"), "{}").unwrap();
    let hooks = "[[hook]]\nevent = \"stop\"\nrun = \"true\"\n\n[[hook]]\nevent = \"stpo\"\nrun = \"true\"\n";
    fs::write(machine.path("project/tapline.toml"), hooks).unwrap();

    let (_, findings) = examine(&mut machine.tapline(&["doctor"]));
    assert_found(&findings, "tapline.toml", "fail", "stpo");
    assert_found(&findings, "claude hooks", "warn", "tapline install claude");
    assert_found(&findings, "opencode plugin", "warn", "out of date");
    assert_found(&findings, "opencode daemon", "warn", "tapline up");
}

#[test]
fn a_mistake_in_the_settings_is_named_and_the_rest_is_still_checked() {
    let machine = Machine::new("1.19.5");
    fs::create_dir(machine.path(".aep")).unwrap();
    fs::write(machine.path(".aep/config.toml"), "# Mine\ncaptur = \"full\"\n").unwrap();
    let (passed, findings) = examine(&mut machine.tapline(&["doctor"]));
    assert!(!passed);
    assert_found(&findings, "config.toml", "fail", "capture");
    assert_found(&findings, "opencode plugin", "warn", "not installed");
}

#[test]
fn a_state_folder_too_deep_for_a_socket_fails() {
    let machine = Machine::new("1.19.5");
    assert!(machine.tapline(&["install", "opencode", "--user"]).output().unwrap().status.success());
    let deep = machine.path(&"deep/".repeat(20));
    let (_, findings) = examine(machine.tapline(&["doctor"]).env("AEP_HOME", deep));
    assert_found(&findings, "opencode socket", "fail", "AEP_HOME");
}

#[test]
fn an_old_release_is_told_what_it_cannot_do() {
    let machine = Machine::new("1.2.27");
    let install = ["install", "opencode", "--plugin-shape", "object"];
    machine.tapline(&install).output().unwrap();
    let (_, findings) = examine(&mut machine.tapline(&["doctor"]));
    assert_found(&findings, "opencode version", "ok", "needs a shape of the plugin");
    assert_found(&findings, "opencode plugin", "fail", "--plugin-shape function");
}

#[test]
fn a_broken_guard_is_said_to_refuse() {
    let machine = Machine::new("1.19.5");
    let guard = "[[hook]]\nevent = 'pre_tool_use'\nrun = 'true'\non_error = 'block'\noops = \n";
    fs::write(machine.path("project/tapline.toml"), guard).unwrap();
    let (_, findings) = examine(&mut machine.tapline(&["doctor"]));
    assert_found(&findings, "tapline.toml", "fail", "refuses all");
}

#[test]
fn codex_hooks_in_a_linked_worktree_alone_fail() {
    let machine = Machine::new("1.19.5");
    let (entry, worktree) = (machine.path("project/.git/worktrees/side"), machine.path("side"));
    for (file, text) in [
        (entry.join("commondir"), "../..".to_owned()),
        (entry.join("gitdir"), worktree.join(".git").display().to_string()),
        (worktree.join(".git"), format!("gitdir: {}", entry.display())),
    ] {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text + "\n").unwrap();
    }
    machine.tapline(&["install", "codex"]).current_dir(&worktree).output().unwrap();
    let (_, findings) = examine(machine.tapline(&["doctor"]).current_dir(&worktree));
    assert_found(&findings, "codex hooks", "fail", "main checkout");

    machine.tapline(&["install", "codex"]).output().unwrap();
    let (_, findings) = examine(machine.tapline(&["doctor"]).current_dir(&worktree));
    assert_found(&findings, "codex hooks", "ok", "side/.codex");
}

#[test]
fn a_broken_policy_is_named_with_its_line() {
    let machine = Machine::new("1.19.5");
    fs::create_dir(machine.path(".aep")).unwrap();
    for (decision, status, words) in
        [("deny", "ok", "1 rule in"), ("no", "fail", "line 3: decision")]
    {
        let file = format!("[[rule]]\nname = 'a'\ndecision = '{decision}'");
        fs::write(machine.path(".aep/policy.toml"), file).unwrap();
        assert_found(&examine(&mut machine.tapline(&["doctor"])).1, "policy.toml", status, words);
    }
}
