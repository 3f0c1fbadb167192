//! `tapline search`: reads the journal, and needs no relay.

use std::cmp::Reverse;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use tapline_common::Preferences;
use tapline_core::aep::Capture;
use tapline_journal::{Hit, Home, Search};

use super::moment;
use super::output::{self, FAINT, STRONG, escaped, escaped_json, prose, quoted};

const EXAMPLES: &str = "\
It looks in prompts, replies, commands and file names, in any case. The latest session comes first.
It exits with 1 if nothing is found. On a hub, the machines that joined it are included.

Examples:
  tapline search backfill
  tapline search 'npm test' --project shop --since 7d
  tapline search orders.sql --json | jq -r .session";

/// Find a prompt, a reply, a command or a file in all sessions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The text to find. Put -- before one that starts with a dash
    #[arg(required = true, value_parser = NonEmptyStringValueParser::new())]
    text: Vec<String>,
    /// Only from then on: a span back from now such as 2h or 7d, a date, or a time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only this project, by its folder's name
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// At most this many
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    limit: usize,
    /// Print each match as JSON, one a line
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let since = self.since.map(TryInto::try_into).transpose()?;
        let (text, project, limit) = (self.text.join(" "), self.project, self.limit);
        let (home, search) = (Home::from_env()?, Search { text, since, project, limit });
        let (mut hits, is_cut) = home.search(&search)?;
        let (others, are_others_cut) = output::from_hub(tapline_client::hub_search(&home, &search));
        if !others.is_empty() {
            hits.extend(others);
            let mut sessions = Vec::from_iter(hits.chunk_by(is_of_one_session));
            sessions.sort_by_key(|hits| Reverse(hits[0].time.parse::<Timestamp>().ok()));
            hits = sessions.concat();
        }
        let has_more = is_cut || are_others_cut || hits.len() > limit;
        hits.truncate(limit);
        let mut out = anstream::stdout().lock();
        if self.json {
            for hit in &hits {
                writeln!(out, "{}", escaped_json(&serde_json::to_string(hit)?))?;
            }
        } else {
            hits.chunk_by(is_of_one_session).try_for_each(|hits| show(hits, &mut out))?;
        }
        if has_more {
            output::note("there are more; narrow the search, or raise --limit");
        } else if hits.is_empty() {
            if Preferences::load().is_ok_and(|it| it.capture >= Some(Capture::Redacted)) {
                output::note("nothing was found");
            } else {
                output::note(format_args!("nothing was found; {}", output::CAPTURE_REMEDY));
            }
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn is_of_one_session(first: &Hit, second: &Hit) -> bool {
    first.session == second.session
}

/// One session's hits, which come latest first, and the commands that lead there.
fn show(hits: &[Hit], out: &mut impl Write) -> Result<()> {
    let Some(Hit { session, agent, project, title, time, .. }) = hits.last() else { return Ok(()) };
    let names = Vec::from_iter([project, title].into_iter().flatten().map(|name| prose(name)));
    let name = if names.is_empty() { escaped(session) } else { names.join(": ") };
    writeln!(out, "{STRONG}{name}{STRONG:#}  {FAINT}{}{FAINT:#}", escaped(agent))?;
    for Hit { time, kind, excerpt, .. } in hits.iter().rev() {
        let time = output::local(time.parse().unwrap_or_default(), "%Y-%m-%d %H:%M");
        let excerpt = if matches!(&**kind, "prompt" | "reply") { prose } else { escaped }(excerpt);
        writeln!(out, "  {FAINT}{time}  {:7}{FAINT:#}  {excerpt}", escaped(kind))?;
    }
    let (session, time) = (quoted(session), quoted(time));
    writeln!(out, "  {FAINT}tapline log {session} --since {time}")?;
    Ok(writeln!(out, "  tapline resume {session}{FAINT:#}\n")?)
}
