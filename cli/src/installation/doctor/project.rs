//! The checks of what should be installed: agents, the plugin, hooks and `tapline.toml`.

use std::path::Path;

use tapline_hooks::{Agent, Change, Config, Installer, Registration, Release, project_root};

use crate::installation::finding::Findings;
use crate::program;

/// The first two numbers of the release of Kilo that the live tests run.
const TESTED_KILO: (u32, u32) = (7, 7);

/// Returns the agents that have the plugin.
pub(super) fn check(start: &Path, findings: &mut Findings) -> Vec<&'static str> {
    let root = project_root(start);
    let config = Config::load(root);
    if let Some(config) = &config {
        for error in config.errors() {
            findings.error("tapline.toml", error, "correct that line");
        }
        if config.refuses() {
            let detail =
                "a guard with on_error = \"block\" is broken, and refuses all that it was to check";
            findings.fail("tapline.toml", detail, "correct the lines above");
        }
        if config.errors().is_empty() {
            findings.ok("tapline.toml", format!("{} handlers", config.handler_count()));
        }
    }
    let has_handlers = config.is_some_and(|config| config.handler_count() > 0);
    if has_handlers && !program::is_found_by_hooks() {
        findings.fail("PATH", "agents cannot find tapline, so no handler runs", program::REMEDY);
    }

    let (project, user) = (Installer::project(root), Installer::user());
    let mut with_plugin = Vec::new();
    for agent in Agent::all().filter(|agent| agent.is_on_path() || agent.is_in_project(root)) {
        let name = agent.name();
        let mut is_registered = check_registration(&project, agent, findings);
        if has_handlers && !is_registered {
            let detail = "not registered, so it runs no handler";
            findings.warn(&format!("{name} hooks"), detail, project.command(agent));
        }
        if !agent.uses_plugin() {
            continue;
        }
        is_registered |= user.as_ref().is_ok_and(|user| check_registration(user, agent, findings));
        if is_registered {
            with_plugin.push(name);
        } else {
            let detail = "not installed, so only a bridge can watch it";
            let remedy = format!("tapline install {name} --user");
            findings.warn(&format!("{name} plugin"), detail, remedy);
        }
        check_version(agent, findings);
    }
    with_plugin
}

/// Returns whether tapline is in the agent's file.
pub(super) fn check_registration(
    installer: &Installer,
    agent: &Agent,
    findings: &mut Findings,
) -> bool {
    let check =
        format!("{} {}", agent.name(), if agent.uses_plugin() { "plugin" } else { "hooks" });
    let remedy = installer.command(agent);
    match installer.path(agent).and_then(|path| Ok((installer.registration(agent)?, path))) {
        Ok((Registration::Missing, _)) => return false,
        Ok(_) if let Ok(Some(warning)) = installer.install(agent).as_ref().map(Change::warning) => {
            findings.error(&check, warning, "mend that file");
        }
        Ok((Registration::Current, path)) => findings.ok(&check, path.display()),
        Ok((_, path)) => {
            findings.warn(&check, format!("{} is out of date", path.display()), remedy)
        }
        Err(error) => findings.error(&check, error, &format!("mend that file, then: {remedy}")),
    }
    true
}

fn check_version(agent: &Agent, findings: &mut Findings) {
    let check = format!("{} version", agent.name());
    match agent.installed_version() {
        Some(version) if agent.name() == "opencode" => match Release::new(version) {
            release if release.is_tested => findings.ok(&check, release),
            release => findings.warn(&check, release, "if events are missing, try 1.19 or 2.2"),
        },
        Some((major, minor)) if (major, minor) == TESTED_KILO => {
            findings.ok(&check, format!("{major}.{minor}"))
        }
        Some((major, minor)) => findings.warn(
            &check,
            format!("{major}.{minor} has not been tested with tapline"),
            format!("if events are missing, try {}.{}", TESTED_KILO.0, TESTED_KILO.1),
        ),
        None if agent.is_on_path() => {
            let detail = "its --version gives no release number";
            findings.warn(&check, detail, "install a released version");
        }
        None => {}
    }
}
