//! The check of `policy.toml`.

use tapline_host::{policy_path, read_rules};
use tapline_journal::Home;

use crate::finding::Findings;

pub(super) fn check(findings: &mut Findings) {
    let Ok(home) = Home::from_env() else { return };
    let path = policy_path(&home);
    match read_rules(&path, &home) {
        Ok(None) => {}
        Ok(Some(rules)) => {
            let count = rules.into_policy().count;
            let plural = if count == 1 { "" } else { "s" };
            findings.ok("policy.toml", format!("{count} rule{plural} in {}", path.display()));
        }
        Err(error) => {
            let remedy = "correct it: until then a running tapline keeps its last good rules, \
                          and a new one has none";
            findings.fail("policy.toml", error, remedy);
        }
    }
}
