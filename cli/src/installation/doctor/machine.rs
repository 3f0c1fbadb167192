//! The checks of the user's own set-up: the settings, the sockets, the alerts and the service.

use tapline_host::{Preferences, check_plugin_socket};
use tapline_journal::Home;

use crate::installation::finding::Findings;
use crate::installation::service::Manager;

/// Returns the settings, if they can be read.
pub(super) fn check_config(home: &Home, findings: &mut Findings) -> Option<Preferences> {
    let (preferences, path) = (Preferences::load(), home.config_path());
    match &preferences {
        Err(error) => findings.error("config.toml", error, "correct that line"),
        Ok(_) if path.exists() => findings.ok("config.toml", path.display()),
        Ok(_) => {}
    }
    preferences.ok()
}

pub(super) fn check_sockets(home: &Home, agents: &[&str], findings: &mut Findings) {
    for agent in agents {
        if let Err(error) = check_plugin_socket(home, agent) {
            findings.error(&format!("{agent} socket"), error, "set AEP_HOME to a shorter path");
        }
    }
}

pub(super) fn check_alerts(home: &Home, preferences: &Preferences, findings: &mut Findings) {
    let token = std::env::var("AEP_TOKEN").ok().or_else(|| home.token().ok()?).unwrap_or_default();
    for trouble in tapline_alerts::route_troubles(preferences, token.trim()).unwrap_or_default() {
        let tapline_alerts::Trouble { route, fault, since, .. } = &trouble;
        let detail = format!("those by {route} have failed since {since:.0}: {fault}");
        if trouble.is_unsubscribed {
            findings.warn("alerts", detail, "open the inbox in that browser, which renews it");
        } else {
            findings.fail("alerts", detail, "mend that, and run `tapline alerts test`");
        }
    }
}

pub(super) fn check_service(findings: &mut Findings) {
    let is_defined = |manager: &Manager| manager.path().is_ok_and(|path| path.exists());
    let Some(manager) = Manager::find().filter(is_defined) else { return };
    if manager.is_active() {
        findings.ok("service", format!("running under {}", manager.name()));
    } else {
        let remedy = format!("see why in {}", manager.log());
        findings.warn("service", "installed, but not running", remedy);
    }
    if manager.stops_at_logout() {
        let detail = "it stops when you log out, and does not start with the machine";
        findings.warn("service", detail, "on a server, run `loginctl enable-linger`");
    }
}
