//! `tapline audit`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::tz::TimeZone;
use tabwriter::TabWriter;
use tapline_client::text::duration;
use tapline_journal::Home;
use tapline_record::{Row, Rows};

use super::{Format, Layout, NAME_CHARACTERS, Scope, cell, csv, signed};
use crate::client::output::{escaped_json, note};

const HEADINGS: &str = "TIME\tHOST\tPROJECT\tAGENT\tDECISION\tBY\tROUTE\tWAITED\tOUTCOME\tWHAT";
/// The table is aligned a page at a time, so that it is never all in memory.
const PAGE_ROWS: usize = 1000;
const TEXT_CHARACTERS: usize = 200;

const EXAMPLES: &str = "\
A request and the answer that settled it share a row. Every other command has its own, and so has
each refusal by a tapline.toml guard. On a hub, the machines that joined it are included. The table
cuts long texts; CSV and JSON have every column.

A device's name is verified by its token. One given with the owner's token is only claimed.

Examples:
  tapline audit --since 1d
  tapline audit --project shop --by phone
  tapline audit --since 2026-01-01 --until 2026-04-01 --format csv > q1.csv
  tapline audit --project shop --signed shop.txt     For a reviewer, who runs `tapline verify`
  tapline audit --format json | jq 'select(.granted)'";

/// List each request and command: what was asked, who or which rule decided, and what came of it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// Only what this person, device or rule decided or sent; or `policy`; or a route, such as `terminal`
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Write the rows to this file as text, signed with the journal's key
    #[arg(long, value_name = "FILE", conflicts_with_all = ["format", "json"])]
    signed: Option<PathBuf>,
    #[command(flatten)]
    layout: Layout,
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let is_wanted = |row: &Row| {
            let is_by = |name: &String| row.is_by(name) || row.route.as_ref() == Some(name);
            self.scope.has_project(row.project.as_deref()) && self.by.as_ref().is_none_or(is_by)
        };
        let (home, Scope { period, project }) = (Home::from_env()?, &self.scope);
        let check = || home.has_journal().then(|| home.verify(None, &[])).transpose();
        let Some(file) = &self.signed else {
            let (rows, checked) = std::thread::scope(|scope| {
                let checking = scope.spawn(check);
                let rows = period.read_with_hub(|reader| Ok(reader.audit(is_wanted)?));
                (rows, checking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            });
            let rows = rows?;
            match checked {
                Ok(report) => report.iter().for_each(signed::warn_of_tampering),
                Err(error) => {
                    note(format_args!("the journal's seal could not be checked: {error}"))
                }
            }
            return self.print(rows);
        };
        let rows = period.read(|reader| Ok(reader.audit(is_wanted)?))?;
        let report = check()?.unwrap_or_default();
        signed::warn_of_tampering(&report);
        ensure!(report.findings.is_empty(), "nothing is signed from a journal that fails its seal");
        let choice = [
            ("since", period.since.map(|time| format!("{time:.0}"))),
            ("until", period.until.map(|time| format!("{time:.0}"))),
            ("project", project.clone()),
            ("by", self.by.clone()),
        ];
        signed::write(&home, file, &choice, rows, &report)
    }

    fn print(&self, rows: Rows) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        match self.layout.format {
            Format::Table => self.table(rows, &mut out)?,
            Format::Csv => {
                csv::header(&mut out, Row::COLUMNS)?;
                for row in rows {
                    csv::line(&mut out, Row::COLUMNS, &serde_json::to_value(row?)?)?;
                }
            }
            Format::Json => {
                for row in rows {
                    writeln!(out, "{}", escaped_json(&serde_json::to_string(&row?)?))?;
                }
            }
        }
        Ok(out.flush()?)
    }

    fn table(&self, rows: Rows, out: &mut impl Write) -> Result<()> {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            let is_all = self.scope.is_all() && self.by.is_none();
            writeln!(out, "No requests or commands {}.", if is_all { "yet" } else { "match" })?;
        }
        let (mut table, zone) = (TabWriter::new(out), TimeZone::system());
        for (index, row) in rows.enumerate() {
            if index % PAGE_ROWS == 0 {
                table.flush()?;
                writeln!(table, "{HEADINGS}")?;
            }
            writeln!(table, "{}", line(&row?, &zone))?;
        }
        Ok(table.flush()?)
    }
}

fn line(row: &Row, zone: &TimeZone) -> String {
    let name = |name: Option<&str>| cell(name.unwrap_or("-"), NAME_CHARACTERS);
    let text = |text: &str| cell(text, TEXT_CHARACTERS);
    let decision = match (row.kind.as_str(), row.decision.as_deref()) {
        ("answer", Some(decision)) => Some(format!("tried {decision}")),
        ("cancel" | "prompt" | "schedule" | "start" | "away" | "command", _) => {
            Some(row.kind.clone())
        }
        _ => row.decision.clone(),
    };
    let by = match (&row.rule, &row.by, &row.claimed_by) {
        (Some(rule), ..) => format!("rule {}", name(Some(rule))),
        (_, None, _) => name(None),
        (_, Some(by), _) if !row.verified => format!("{} (claimed)", name(Some(by))),
        (_, Some(by), Some(claim)) => format!("{} (claims {})", name(Some(by)), name(Some(claim))),
        (_, Some(by), None) => name(Some(by)),
    };
    let mut what = row.tool.as_ref().map(|tool| name(Some(tool)) + ": ").unwrap_or_default();
    what += &text(row.what.as_deref().unwrap_or("-"));
    for (label, remark) in
        [("answer", &row.answer), ("granted", &row.granted), ("incomplete", &row.incomplete)]
    {
        what.extend(remark.as_ref().map(|remark| format!("  [{label}: {}]", text(remark))));
    }
    [
        row.time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S").to_string(),
        name(row.host.as_deref()),
        name(row.project.as_deref()),
        name(row.agent.as_deref()),
        name(decision.as_deref()),
        by,
        name(row.route.as_deref()),
        row.waited_ms.map_or(name(None), |waited| duration(Duration::from_millis(waited))),
        name(Some(&row.outcome)),
        what,
    ]
    .join("\t")
}
