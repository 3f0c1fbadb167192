//! Where handlers run: in worktrees, and never in a project that was not installed into.

use std::path::Path;

use serde_json::json;
use tapline_journal::Home;

use crate::project::{Project, run};

const SHOW: (&str, &str, &str) = ("session_start", "pwd -P", "");

fn git(project: &Project, arguments: &str) {
    let identity = "-c user.name=User -c user.email=user@example.com";
    let ran = run(project.program("git").args(identity.split(' ').chain(arguments.split(' '))), "");
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
}

/// With linked worktrees at `../linked` and `.claude/worktrees/inner`.
fn repository() -> Project {
    let project = Project::with_hooks(&[SHOW]);
    project.write("src/a", "");
    for arguments in [
        "init",
        "add src",
        "commit -m Start",
        "worktree add ../linked",
        "worktree add .claude/worktrees/inner",
    ] {
        git(&project, arguments);
    }
    project
}

fn shown(folder: &Path) -> String {
    format!("{}\n", folder.canonicalize().unwrap().display())
}

#[test]
fn handlers_run_in_the_worktree_that_the_payload_names_and_in_no_other_checkout() {
    let project = repository();
    project.run("install claude");
    project.write("vendor/.git/HEAD", "");
    project.write("forged/.git", "gitdir: ../.git/worktrees/inner\n");
    // An older branch's file does not switch the project's guards off.
    project.write("../linked/tapline.toml", "");
    for (working, expected) in [
        (".claude/worktrees/inner/src", ".claude/worktrees/inner"),
        ("../linked", "../linked"),
        ("src", "."),
        ("vendor", "."),
        ("forged", "."),
        ("/", "."),
    ] {
        let payload = json!({ "cwd": project.root.join(working) }).to_string();
        let mut command = project.tapline("hook claude session_start");
        let ran = run(command.env("CLAUDE_PROJECT_DIR", &project.root), payload);
        assert_eq!(ran.stdout, shown(&project.root.join(expected)), "{working}");
    }
}

#[test]
fn codex_in_a_linked_worktree_passes_the_check_only_with_hooks_in_the_main_checkout() {
    let project = repository();
    let linked = project.root.join("../linked");
    let there = |arguments| run(project.tapline(arguments).current_dir(&linked), "");
    let remedy = format!("run `tapline install codex` in {}", project.root.display());
    assert!(there("install codex").stderr.contains(&remedy));
    let checked = there("install --check");
    assert!(checked.status == Some(1) && checked.stderr.contains(&remedy), "{}", checked.stderr);

    project.run("install codex");
    assert_eq!(there("install --check").status, Some(0));
    there("uninstall");
    assert_eq!(there("hook codex session_start").stdout, shown(&linked));
}

#[test]
fn a_project_whose_file_is_the_agents_user_wide_one_is_refused() {
    for (agent, variable, folder) in [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude"),
        ("codex", "CODEX_HOME", ".codex/"),
        ("gemini", "GEMINI_CLI_HOME", ""),
        ("qwen", "QWEN_HOME", ".qwen"),
        ("copilot", "COPILOT_HOME", ".github"),
        ("cursor", "CURSOR_CONFIG_DIR", ".cursor"),
        ("opencode", "OPENCODE_CONFIG_DIR", ".opencode"),
        ("kilocode", "KILO_CONFIG_DIR", ".kilo"),
        ("vibe", "VIBE_HOME", ".vibe"),
    ] {
        let project = Project::new();
        let mut command = project.tapline(&format!("install {agent}"));
        let ran = run(command.env(variable, project.root.join(folder)), "");
        assert!(ran.status == Some(1) && ran.stderr.contains(variable), "{agent}: {}", ran.stderr);
        assert_eq!(std::fs::read_dir(&project.root).unwrap().count(), 1);
    }

    let project = Project::new();
    project.write(".claude/settings.json", "{}");
    std::fs::create_dir(project.home()).unwrap();
    std::os::unix::fs::symlink(project.root.join(".claude"), project.home().join(".claude"))
        .unwrap();
    assert!(project.run("install claude").stderr.contains("is also ~/.claude/settings.json"));
}

#[test]
fn a_user_wide_hook_runs_handlers_only_where_the_user_installed() {
    for (agent, variable, file) in [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude/settings.json"),
        ("codex", "CODEX_HOME", ".codex/config.toml"),
        ("vibe", "VIBE_HOME", ".vibe/hooks.toml"),
    ] {
        let dotfiles = Project::new();
        dotfiles.run(&format!("install {agent}"));
        let project = Project::with_hooks(&[("pre_tool_use", "touch ran", "")]);
        let call = |flags: &str| {
            let mut command = project.tapline(&format!("hook {agent} pre_tool_use {flags}"));
            run(command.env(variable, dotfiles.root.join(file).parent().unwrap()), "{}").stdout
        };
        let has_run = || std::fs::remove_file(project.root.join("ran")).is_ok();
        assert!(call("").contains(&format!("until `tapline install {agent}`")) && !has_run());
        project.write(file, &dotfiles.read(file).unwrap());
        assert!(!call("").is_empty() && !has_run(), "a repository cannot vouch for itself");
        assert!(!call("--explain").is_empty() && has_run());
        project.run(&format!("install {agent}"));
        assert!(call("").is_empty() && has_run());
    }
}

#[test]
fn an_agent_that_names_a_project_without_hooks_gets_no_handler_run() {
    let project = Project::with_hooks(&[SHOW]);
    let call = || {
        let mut command = project.tapline("hook claude session_start");
        run(command.env("CLAUDE_PROJECT_DIR", &project.root), "{}").stdout
    };
    assert!(call().contains("no handler runs in"));
    project.write(".claude/settings.local.json", "\"tapline hook claude session_start\"");
    assert_eq!(call(), shown(&project.root));
}

#[test]
fn the_state_folder_lists_the_projects_that_still_have_hooks() {
    let project = Project::new();
    let listed = || tapline_hooks::installed_projects(&Home::new(project.home().join(".aep")));
    project.run("install claude --dry-run");
    assert!(!project.home().exists());
    project.run("install claude opencode");
    project.run("uninstall claude");
    assert_eq!(listed(), std::slice::from_ref(&project.root));
    std::fs::remove_dir_all(project.root.join(".opencode")).unwrap();
    assert!(listed().is_empty());

    let ran = run(project.tapline("install claude").env("AEP_HOME", "/dev/null/state"), "");
    assert!(ran.status == Some(0) && ran.stderr.contains("could not note the project"));
}
