//! What works here, and the remedy for what does not.

mod machine;
mod project;
mod rules;
mod services;
mod watched;

use std::path::Path;

pub(crate) use rules::rule_gaps;
use tapline_core::Profile;
use tapline_host::{Preferences, RelayOptions};
use tapline_journal::Home;

use crate::installation::finding::{Findings, Status};

/// Checks the settings, the relay, the agents, the project that `folder` is in, the daemons and the
/// service. Changes nothing. Only a wrong variable is an error. Unless tapline `should_run`, the
/// relay and the daemons are not asked.
pub(crate) fn examine(
    relay: &RelayOptions,
    folder: &Path,
    should_run: bool,
) -> anyhow::Result<Findings> {
    let (home, mut findings) = (Home::from_env()?, Findings::default());
    let preferences = machine::check_config(&home, &mut findings);
    // Without the settings, there is no telling where anything listens.
    let listening = preferences.as_ref().filter(|_| should_run);
    rules::check(&home, folder, &mut findings);
    let claims = listening.and_then(|_| services::check_relay(relay, &mut findings));
    let with_plugin = project::check(folder, &mut findings);
    let with_hooks = watched::check(&home, claims.as_ref(), &mut findings);
    machine::check_sockets(&home, &[&with_plugin[..], &with_hooks].concat(), &mut findings);
    if let Some(preferences) = listening {
        services::check_adapters(preferences, &with_plugin, &mut findings)?;
    }
    if let Some(preferences) = &preferences {
        machine::check_alerts(&home, preferences, &mut findings);
    }
    for trouble in tapline_record::export_troubles(&home) {
        findings.error("export", trouble, "see the log of `tapline up`");
    }
    machine::check_service(&mut findings);
    Ok(findings)
}

/// Whether the daemons answer, have reached their relay, and serve every agent that has the hooks.
pub(crate) fn are_daemons_linked() -> bool {
    let (Ok(home), Ok(preferences)) = (Home::from_env(), Preferences::load()) else { return false };
    let mut findings = Findings::default();
    let claims = services::check_relay(&RelayOptions::default(), &mut findings);
    watched::check(&home, claims.as_ref(), &mut findings);
    services::check_adapters(&preferences, &[Profile::OPENCODE.name], &mut findings).is_ok()
        && findings.0.iter().all(|it| it.status == Status::Ok || !it.check.ends_with("daemon"))
}
