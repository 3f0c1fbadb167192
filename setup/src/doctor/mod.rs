//! What works here, and the remedy for what does not.

mod project;
mod services;

use std::path::Path;

use tapline_host::{Error, RelayOptions};

use crate::finding::{Finding, Findings};

/// Checks the relay, the agents, the project that `folder` is in, and the daemons. Changes nothing.
pub fn examine(relay: &RelayOptions, folder: &Path) -> Result<Vec<Finding>, Error> {
    let mut findings = Findings::default();
    services::check_relay(relay, &mut findings);
    let with_plugin = project::check(folder, &mut findings);
    services::check_adapters(&with_plugin, &mut findings)?;
    Ok(findings.0)
}
