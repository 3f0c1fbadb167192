//! What works here, and the remedy for what does not.

mod machine;
mod project;
mod rules;
mod services;
mod watched;

use std::path::Path;

pub(crate) use rules::rule_gaps;
pub(crate) use services::are_daemons_linked;
use tapline_host::{Error, RelayOptions};

use crate::installation::finding::Findings;

/// Checks the settings, the relay, the agents, the project that `folder` is in, the daemons and the
/// service. Changes nothing. Only a wrong variable is an error. Unless tapline `should_run`, the
/// relay and the daemons are not asked.
pub(crate) fn examine(
    relay: &RelayOptions,
    folder: &Path,
    should_run: bool,
) -> Result<Findings, Error> {
    let mut findings = Findings::default();
    // Without the settings, there is no telling where anything listens.
    let can_ask = machine::check_config(&mut findings) && should_run;
    rules::check(folder, &mut findings);
    let claims = can_ask.then(|| services::check_relay(relay, &mut findings)).flatten();
    let with_plugin = project::check(folder, &mut findings);
    let with_hooks = watched::check(claims.as_ref(), &mut findings);
    machine::check_sockets(&[&with_plugin[..], &with_hooks].concat(), &mut findings);
    if can_ask {
        services::check_adapters(&with_plugin, &mut findings)?;
    }
    machine::check_alerts(&mut findings);
    machine::check_export(&mut findings);
    machine::check_service(&mut findings);
    Ok(findings)
}
