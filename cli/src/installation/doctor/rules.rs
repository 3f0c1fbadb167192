//! The checks of the user's rules: that they can be read, and where a deny or an ask does not hold.

use std::path::Path;

use tapline_hooks::Registration::{Current, Missing};
use tapline_hooks::{Agent, Installer, project_root};
use tapline_host::{Objections, policy_path, read_rules};
use tapline_journal::Home;

use crate::installation::finding::Findings;
use crate::program;

/// Where on this machine a deny, or else an ask, does not hold before every call. `folder` is in
/// the project whose own hooks count.
pub(crate) fn rule_gaps(folder: &Path, is_ask: bool) -> Vec<String> {
    let mut findings = Findings::default();
    check_denies(folder, &mut findings);
    let gaps = findings.0.into_iter().filter_map(|it| Some(it.detail + ": " + &it.remedy?));
    gaps.chain(cannot_ask().filter(|_| is_ask)).collect()
}

pub(super) fn check(home: &Home, folder: &Path, findings: &mut Findings) {
    let path = policy_path(home);
    match read_rules(&path, home) {
        Ok(None) => {}
        Ok(Some(rules)) => {
            let count = rules.into_policy().count;
            let plural = if count == 1 { "" } else { "s" };
            let follows_hub = home.membership().ok().flatten().is_some_and(|hub| hub.follows_rules);
            let files = if follows_hub { "the hub's file and " } else { "" };
            findings
                .ok("policy.toml", format!("{count} rule{plural} in {files}{}", path.display()));
        }
        Err(error) => {
            let remedy = "correct it: until then its last good rules hold, if it ever had any";
            findings.fail("policy.toml", error, remedy);
        }
    }
    if Objections::read(home).is_some() {
        check_denies(folder, findings);
        cannot_ask().into_iter().for_each(|limit| findings.ok("ask rules", limit));
    }
}

fn check_denies(folder: &Path, findings: &mut Findings) {
    let (user, project) = (Installer::user().ok(), Installer::project(project_root(folder)));
    for agent in Agent::all().filter(|agent| agent.is_on_path()) {
        let user = user.as_ref().filter(|_| agent.profile().is_some());
        let state = |it: &Installer| it.registration(agent).unwrap_or(Missing);
        let gap = match (user.map(state), state(&project)) {
            (Some(Current), _) | (None, Current) => continue,
            (_, Current) => "denies hold in this project only",
            (Some(Missing) | None, Missing) if agent.uses_plugin() => {
                "rules hold only for what it asks about, while a bridge watches it"
            }
            (Some(Missing) | None, Missing) => "no rule holds",
            _ => "what is installed is out of date, and may not apply rules",
        };
        let remedy = user.unwrap_or(&project).command(agent);
        findings.fail("deny rules", format!("for {}, {gap}", agent.name()), remedy);
    }
    if !program::is_found_by_hooks() {
        let gap = "agents cannot find tapline, so no rule holds before their calls";
        findings.fail("deny rules", gap, program::REMEDY);
    }
}

fn cannot_ask() -> Option<String> {
    let cannot = |agent: &&Agent| match agent.name() {
        "claude" | "qwen" | "copilot" | "gemini" => false,
        "opencode" => agent.installed_version().is_some_and(|(major, _)| major < 2),
        _ => true,
    };
    let names = Agent::all().filter(|it| it.is_on_path()).filter(cannot).map(Agent::name);
    let names = Vec::from_iter(names).join(", ");
    let limit =
        "no hook can bring up a prompt, so an ask rule holds only for what the agent asks about";
    (!names.is_empty()).then(|| format!("for {names}, {limit}"))
}
