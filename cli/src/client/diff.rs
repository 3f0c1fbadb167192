//! `tapline diff`: asks the machine that has a session what it has changed.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use serde::Deserialize;
use serde_json::Value;
use tapline_client::{Changes, Listing, RelayOptions, Survey};

use super::output::{
    self, CAUTION, STRONG, diff_style, escaped, escaped_json, in_margin, keeping_tabs, quoted,
};

const EXAMPLES: &str = "\
It shows what changed in the session's git repository during its runs, by tools or by shell, committed
or not. Files that git ignores are left out. It changes nothing there, and runs nothing of the
repository's configuration.

Examples:
  tapline diff 'shop login'
  tapline diff ses_4f2a --stat
  tapline diff ses_4f2a src/login.js";

/// Show the files that a session has changed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[arg(help = output::SESSION_HELP, value_parser = NonEmptyStringValueParser::new())]
    session: String,
    /// Only this file or folder, from the repository's root
    path: Option<String>,
    /// List the files without their diffs
    #[arg(long)]
    stat: bool,
    /// Print the answer as one JSON object
    #[arg(long, conflicts_with = "stat")]
    json: bool,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let relay = self.relay.clone().into();
        let survey = Survey::take(&relay)?;
        let row = Listing::select(&survey, &self.session)?;
        let session = row.map_or_else(|| survey.session(&self.session), |row| Ok(row.id))?;
        let path = self.path.as_deref().map(|path| ("path", path));
        let answer = tapline_client::query(&relay, "diff", &session, path.as_slice())?;
        let (data, mut out) = (&answer["data"], anstream::stdout().lock());
        if self.json {
            writeln!(out, "{}", escaped_json(&data.to_string()))?;
        } else {
            self.show(&session, data, &mut out)?;
        }
        for reason in
            list(&answer["incomplete"]).filter(|_| data["totals"]["files"].as_u64() > Some(0))
        {
            output::note(match reason.as_str() {
                Some("capture") => {
                    "files and their diffs are content, which tapline shows only with \
                    --capture redacted, or with capture = \"redacted\" in config.toml"
                }
                Some("redacted") => "secrets were redacted",
                _ => "a long diff was cut",
            });
        }
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, session: &str, data: &Value, out: &mut impl Write) -> io::Result<()> {
        let text = |value: &Value| escaped(value.as_str().unwrap_or_default());
        if let Ok(totals) = Changes::deserialize(&data["totals"]) {
            let branch = data["branch"].as_str().map(|name| format!(" on {}", escaped(name)));
            writeln!(out, "{STRONG}{totals}{}{STRONG:#}", branch.unwrap_or_default())?;
        }
        if data["note"].is_string() {
            writeln!(out, "{CAUTION}{}{CAUTION:#}", text(&data["note"]))?;
        }
        for commit in list(&data["commits"]) {
            writeln!(out, "  commit {} {}", text(&commit["id"]), text(&commit["subject"]))?;
        }
        for file in list(&data["files"]) {
            let Some(path) = file["path"].as_str() else { continue };
            let lines =
                file["added"].as_u64().map(|added| format!(" +{added} -{}", file["removed"]));
            let gap = if self.stat { "" } else { "\n" };
            let heading = format!("{} {}", text(&file["change"]), escaped(path));
            let (heading, lines) = (heading.trim_start(), lines.unwrap_or_default());
            writeln!(out, "{gap}{STRONG}{heading}{STRONG:#}{lines}")?;
            let omitted = file["omitted"].as_str().and_then(|reason| match reason {
                "binary" => Some("It is a binary file.".to_owned()),
                "denied" => Some("A rule denies reading it.".to_owned()),
                "ignored" => Some("git ignores it, so tapline does not follow it.".to_owned()),
                "room" if self.stat => None,
                "room" => {
                    Some(format!("To see it: tapline diff {} {}", quoted(session), quoted(path)))
                }
                _ => Some("It is too large to show.".to_owned()),
            });
            for remark in list(&file["remarks"]).map(text).chain(omitted) {
                writeln!(out, "  {CAUTION}{remark}{CAUTION:#}")?;
            }
            for line in file["diff"].as_str().filter(|_| !self.stat).unwrap_or_default().lines() {
                writeln!(out, "  {}", in_margin(diff_style(line), &keeping_tabs(line, escaped)))?;
            }
        }
        Ok(())
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
