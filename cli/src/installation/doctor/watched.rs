//! The checks of agents that are watched through hooks. That hooks are in a file does not show that
//! an agent runs them, so the journal is asked whether an event has arrived.

use std::time::SystemTime;

use tapline_client::text;
use tapline_hooks::{Agent, Installer};
use tapline_journal::Home;

use super::project::check_registration;
use super::services::Claims;
use crate::installation::finding::Findings;
use crate::program;

/// Returns the profiles of the agents that have the hooks. `claims` are the relay's, if it answers.
pub(super) fn check(
    home: &Home,
    claims: Option<&Claims>,
    findings: &mut Findings,
) -> Vec<&'static str> {
    let Ok(installer) = Installer::user() else { return Vec::new() };
    let mut watched = Vec::new();
    for agent in Agent::all().filter(|agent| !agent.uses_plugin()) {
        let (name, Some(profile)) = (agent.name(), agent.profile()) else { continue };
        if !check_registration(&installer, agent, findings) {
            if agent.is_on_path() {
                let detail = "not installed for every project, so its sessions are not seen";
                findings.warn(&format!("{name} hooks"), detail, installer.command(agent));
            }
            continue;
        }
        watched.push(profile);
        let own_session = format!("tapline-{profile}-");
        if claims.is_some_and(|claims| !claims.keys().any(|id| id.starts_with(&own_session))) {
            let detail = "nothing serves its hooks, so they report to nobody";
            findings.warn(&format!("{name} daemon"), detail, "start `tapline up`");
        }
        let check = format!("{name} events");
        match last_event(home, profile) {
            Some(time) => {
                let age = text::duration(time.elapsed().unwrap_or_default());
                findings.ok(&check, format!("the last arrived {age} ago"));
            }
            None => {
                let step = agent.user_step().unwrap_or_default();
                let remedy = format!("with `tapline up` running, give {name} a prompt ({step})");
                findings.warn(&check, "none has arrived yet", remedy);
            }
        }
    }
    if !watched.is_empty() && !program::is_found_by_hooks() {
        let detail = "agents' hooks cannot find tapline, so they report nothing";
        findings.fail("PATH", detail, program::REMEDY);
    }
    watched
}

fn last_event(home: &Home, profile: &str) -> Option<SystemTime> {
    let logs = home.logs().ok()?.into_iter();
    let logs = logs.filter(|log| log.channel == profile && !log.session.starts_with("tapline-"));
    logs.filter_map(|log| log.written()).max()
}
