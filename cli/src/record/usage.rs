//! `tapline usage`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use jiff::tz::TimeZone;
use serde_json::Value;
use tabwriter::TabWriter;
use tapline_client::text::duration;
use tapline_record::{Grouping, Usage};

use super::{Format, Layout, NAME_CHARACTERS, Scope, cell, csv};
use crate::client::output::{escaped_json, note};

const SUMS: [&str; 10] = [
    "runs",
    "failed_runs",
    "input_tokens",
    "output_tokens",
    "runs_without_tokens",
    "runs_without_cost",
    "run_ms",
    "requests",
    "requests_by_rule",
    "waited_ms",
];
const HEADINGS: &str =
    "RUNS\tFAILED\tTOKENS IN\tTOKENS OUT\tCOST\tRUN TIME\tREQUESTS\tBY RULE\tWAITED\tCACHED";

const EXAMPLES: &str = "\
Runs and requests count at the time when they ended. WAITED is the time in which a session had a
request open for a person. CACHED is the part of TOKENS IN that was read from a cache. Tokens and
cost are what the agents report. ~ marks a cost that includes estimates from a table of prices.

Examples:
  tapline usage --since 7d
  tapline usage --by day --project shop
  tapline usage --by agent --format csv > usage.csv";

type Groups = BTreeMap<Option<String>, Usage>;

/// Sum up runs, tokens, cost, and time spent waiting for a person
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// What each row stands for
    #[arg(long, default_value = "project")]
    by: Grouping,
    #[command(flatten)]
    layout: Layout,
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let Self { scope, by, layout } = self;
        let grouping = by.to_possible_value().unwrap_or_default();
        let (key, zone) = (grouping.get_name(), TimeZone::system());
        let is_wanted = |project: Option<&str>| scope.has_project(project);
        let groups =
            scope.period.read_with_hub(|reader| Ok(reader.usage(by, &zone, is_wanted)?))?;
        let mut out = io::stdout().lock();
        match layout.format {
            Format::Table if groups.is_empty() => {
                let ending = if scope.is_all() { "yet" } else { "match" };
                writeln!(out, "No ended runs or requests {ending}.")?;
            }
            Format::Table => table(&groups, key, out)?,
            Format::Csv => spreadsheet(&groups, key, &mut out)?,
            Format::Json => {
                for group in &groups {
                    writeln!(out, "{}", escaped_json(&object(key, group)?.to_string()))?;
                }
            }
        }
        Ok(())
    }
}

fn object(key: &str, (name, usage): (&Option<String>, &Usage)) -> Result<Value> {
    let mut object = serde_json::to_value(usage)?;
    object[key] = name.as_deref().into();
    Ok(object)
}

/// Each currency has a column, so that its cells are numbers.
fn spreadsheet(groups: &Groups, key: &str, out: &mut impl Write) -> Result<()> {
    let column = |currency: &str| {
        let letters = currency.chars().filter(char::is_ascii_alphanumeric);
        format!("cost_{}", letters.collect::<String>().to_lowercase())
    };
    let currencies = groups.values().flat_map(|usage| usage.cost.keys().map(String::as_str));
    let costs: BTreeSet<_> = currencies.chain(["USD"]).map(column).collect();
    let columns = [key].into_iter().chain(SUMS).chain(costs.iter().map(String::as_str));
    // These are last, so that the columns of the first release keep their places.
    let columns: Vec<_> = columns.chain(["cached_tokens", "runs_with_estimate"]).collect();
    csv::header(out, &columns)?;
    for group in groups {
        let mut object = object(key, group)?;
        for (currency, total) in &group.1.cost {
            let cell = &mut object[column(currency)];
            *cell = (cell.as_f64().unwrap_or(0.0) + total).into();
        }
        csv::line(out, &columns, &object)?;
    }
    Ok(())
}

fn table(groups: &Groups, key: &str, out: impl Write) -> Result<()> {
    let (mut table, mut total) = (TabWriter::new(out), Usage::default());
    writeln!(table, "{}\t{HEADINGS}", key.to_uppercase())?;
    for (name, usage) in groups {
        writeln!(table, "{}", line(name.as_deref().unwrap_or("(unknown)"), usage))?;
        total.add(usage);
    }
    if groups.len() > 1 {
        writeln!(table, "{}", line("(total)", &total))?;
    }
    table.flush()?;
    for (count, what) in [(total.runs_without_tokens, "tokens"), (total.runs_without_cost, "cost")]
    {
        if count > 0 {
            note(format_args!("{count} of {} runs reported no {what}", total.runs));
        }
    }
    Ok(())
}

fn line(name: &str, usage: &Usage) -> String {
    let mark = if usage.runs_with_estimate > 0 { "~" } else { "" };
    let costs = usage.cost.iter().map(|(currency, total)| format!("{mark}{total:.4} {currency}"));
    let costs: Vec<_> = costs.collect();
    let or_dash = |is_known: bool, text: String| if is_known { text } else { "-".to_owned() };
    let tokens = |count: u64| or_dash(usage.runs > usage.runs_without_tokens, count.to_string());
    let span = |milliseconds| duration(Duration::from_millis(milliseconds));
    [
        cell(name, NAME_CHARACTERS),
        usage.runs.to_string(),
        usage.failed_runs.to_string(),
        tokens(usage.input_tokens),
        tokens(usage.output_tokens),
        or_dash(!costs.is_empty(), cell(&costs.join(", "), NAME_CHARACTERS)),
        span(usage.run_ms),
        usage.requests.to_string(),
        usage.requests_by_rule.to_string(),
        span(usage.waited_ms),
        tokens(usage.cached_tokens),
    ]
    .join("\t")
}
