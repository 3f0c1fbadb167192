//! `tapline audit --signed`: rows as text that can be checked away from the journal.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;
use tapline_journal::{Home, Verification};
use tapline_record::{Row, Rows};

use crate::client::output::{escaped, note};

const FINDINGS_NAMED: usize = 10;

pub(super) fn warn_of_tampering(report: &Verification) {
    for finding in report.findings.iter().take(FINDINGS_NAMED) {
        note(format_args!(
            "the journal fails its seal, so rows may be wrong or missing: {finding}"
        ));
    }
}

/// `choice` is how the rows were chosen, so that a reader knows what the file leaves out.
pub(super) fn write(
    home: &Home,
    file: &Path,
    choice: &[(&str, Option<String>)],
    rows: Rows,
    report: &Verification,
) -> Result<()> {
    let mut text = format!("An audit by tapline, made at {:.0}\n", Timestamp::now());
    for (name, value) in choice {
        if let Some(value) = value {
            writeln!(text, "Only rows {name}: {}", escaped(value))?;
        }
    }
    if let unsealed @ 1.. = report.unsealed.iter().map(|(_, lines)| lines).sum::<u64>() {
        writeln!(text, "Lines of the journal that were not sealed yet: {unsealed}")?;
    }
    let mut count = 0_u64;
    for row in rows {
        let row = serde_json::to_value(row?)?;
        count += 1;
        writeln!(text, "\nRow {count}")?;
        for (column, value) in Row::COLUMNS.iter().map(|column| (column, &row[column])) {
            match value {
                Value::Null => {}
                Value::String(words) => writeln!(text, "  {column}: {}", escaped(words))?,
                other => writeln!(text, "  {column}: {other}")?,
            }
        }
    }
    writeln!(text, "\nRows in all: {count}")?;
    let (text, key) = home.sign_document(text)?;
    std::fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))?;
    note(format_args!(
        "signed; check it anywhere with: tapline verify {} --key {key}",
        file.display()
    ));
    Ok(())
}
