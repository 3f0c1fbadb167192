//! The check of the export to a collector.

use tapline_journal::Home;

use crate::finding::Findings;

pub(super) fn check(findings: &mut Findings) {
    for trouble in Home::from_env().iter().flat_map(tapline_record::export_troubles) {
        findings.error("export", trouble, "see the log of `tapline up`");
    }
}
