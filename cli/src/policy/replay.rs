//! `tapline policy replay`.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::json;
use tapline_journal::Home;
use tapline_policy::{Case, Decision, Rules, Verdict};
use tapline_record::Permission;

use super::check::grounds;
use super::{Past, Source};
use crate::client::output::{escaped_json, note};
use crate::record::cell;

const TEXT_CHARACTERS: usize = 160;

const EXAMPLES: &str = "\
Nothing is changed. Links are followed as they are today, and a request that the journal has only in
part is never allowed. A ! marks where the rules would have gone against a person.

Examples:
  tapline policy replay --since 7d
  tapline policy replay --file draft.toml | grep '^!'";

/// Show what the rules would have done with this machine's past requests
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    past: Past,
    /// Print each request as JSON, one a line
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub(super) fn run(self, home: &Home) -> Result<()> {
        let (rules, zone) = (self.source.read(home)?, TimeZone::system());
        let (mut out, mut written) = (BufWriter::new(io::stdout().lock()), Ok(()));
        let (mut allowed, mut denied, mut asked, mut against_people) = (0, 0, 0, 0);
        self.past.read(|past| {
            let verdict = rules.judge(&past.case);
            match verdict.decision {
                Decision::Allow => allowed += 1,
                Decision::Deny => denied += 1,
                _ => asked += 1,
            }
            against_people += usize::from(goes_against(&past, &verdict));
            let line =
                if self.json { as_json(&past, &verdict) } else { as_text(&past, &verdict, &zone) };
            if written.is_ok() {
                written = writeln!(out, "{line}");
            }
        })?;
        written?;
        let summary = match allowed + asked + denied {
            0 => "The journal has no such requests.".to_owned(),
            all => format!(
                "Of {all}: {allowed} allowed, {denied} denied, {asked} left to a person; \
                 {against_people} against what a person decided."
            ),
        };
        if self.json {
            note(summary)
        } else {
            writeln!(out, "{summary}")?
        }
        Ok(out.flush()?)
    }
}

fn goes_against(past: &Permission, verdict: &Verdict) -> bool {
    let other_way = (verdict.decision, past.was_allowed);
    past.is_by_person
        && matches!(other_way, (Decision::Allow, Some(false)) | (Decision::Deny, Some(true)))
}

fn outcome(past: &Permission) -> &'static str {
    past.was_allowed
        .map_or("unanswered", |was_allowed| if was_allowed { "allowed" } else { "rejected" })
}

fn what(case: &Case) -> String {
    let call =
        || Vec::from_iter(case.tools.last().into_iter().chain(&case.paths).cloned()).join(" ");
    case.command.clone().or(case.url.clone()).unwrap_or_else(call)
}

fn as_text(past: &Permission, verdict: &Verdict, zone: &TimeZone) -> String {
    let time = past.time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M").to_string();
    let (mark, decision) =
        (if goes_against(past, verdict) { '!' } else { ' ' }, verdict.decision.as_str());
    let [what, grounds] =
        [what(&past.case), grounds(verdict)].map(|text| cell(&text, TEXT_CHARACTERS));
    format!("{mark} {time}  {decision:5}  was {:10}  {what}  ({decision} {grounds})", outcome(past))
}

fn as_json(past: &Permission, verdict: &Verdict) -> String {
    let row = json!({
        "time": format!("{:.3}", past.time), "agent": past.case.agent, "what": what(&past.case),
        "decision": verdict.decision.as_str(), "rule": verdict.rule, "why": verdict.why,
        "was": outcome(past), "by_person": past.is_by_person,
    });
    escaped_json(&row.to_string())
}
