//! `tapline sessions`.

use std::io::Write;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use tabwriter::TabWriter;
use tapline_client::text::{duration, since};
use tapline_client::{Ending, Listing, Need, RelayOptions, Session, State};

use super::looks::Looks;
use super::output::{self, CAUTION, FAINT, escaped, escaped_json, shortened};

const MAX_NAME_CHARACTERS: usize = 40;
const MAX_REMARK_CHARACTERS: usize = 100;

const EXAMPLES: &str = "\
What has come to need you since you last looked comes first: a request that waits, a run that failed
or was stopped, a question, and then what has finished. ~ marks a cost that is an estimate. Earlier
sessions come from the journal, also when no relay runs.

Examples:
  tapline sessions                        What each agent is doing
  tapline sessions shop failed            The failed ones of the project shop
  tapline sessions --since 7d --all --json | jq -s 'map(.cost.USD) | add'";

/// List the sessions, with what needs you first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Only those with each of these words in their task, project, host, agent, state or id
    filter: Vec<String>,
    /// Only those active since then: a span such as 2h or 7d, a date, or a time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// At most this many
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    limit: usize,
    /// As many as there are
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print each session as JSON, one a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let limit = if self.all { usize::MAX } else { self.limit };
        let is_wanted = |session: &Session| self.filter.iter().all(|word| session.matches(word));
        let is_a_look = !self.json && self.since.is_none() && self.filter.is_empty();
        let (relay, looks) = (self.relay.into(), Looks::read());
        let listing = Listing::take(&relay, looks.last_visit, self.since, limit, is_wanted)?;
        let (sessions, mut out) = (&listing.sessions, anstream::stdout().lock());
        if self.json {
            for session in sessions {
                writeln!(out, "{}", escaped_json(&serde_json::to_string(session)?))?;
            }
        } else if sessions.is_empty() {
            let is_narrowed = self.since.is_some() || !self.filter.is_empty();
            writeln!(out, "No sessions {}.", if is_narrowed { "match" } else { "yet" })?;
        } else {
            let mut table = TabWriter::new(out).ansi(true);
            let columns =
                "STATE\tPROJECT\tTASK\tACTIVE\tTODOS\tCHANGES\tTOKENS\tCOST\tAGENT\tHOST\tSESSION";
            writeln!(table, "{FAINT}{columns}{FAINT:#}")?;
            sessions.iter().try_for_each(|session| writeln!(table, "{}", row(session)))?;
            table.flush()?;
            is_a_look.then(|| looks.note());
            if sessions.iter().any(|session| session.names.title.is_none()) {
                output::note(format_args!("some tasks have no name; {}", output::CAPTURE_REMEDY));
            }
        }
        for machine in listing.machines.iter().filter(|machine| machine.away) {
            let left = machine.since.as_ref().and_then(|time| time.parse().ok());
            let left = left.map(|time| format!(", last seen {} ago", duration(since(time))));
            output::note(format_args!("{} is away{}", machine.name, left.unwrap_or_default()));
        }
        listing.policy_problems.iter().for_each(output::note);
        output::doubts(&listing.doubts);
        crate::record::note_export_troubles();
        if listing.has_more {
            let remedy = if self.all { "narrow it with --since" } else { "--all lists them" };
            output::note(format_args!("older sessions are left out; {remedy}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(session: &Session) -> String {
    let style = match session.state {
        State::Waiting | State::Unreachable => CAUTION,
        _ if matches!(session.need, Some(Need::Stopped | Need::Question)) => CAUTION,
        State::Failed => AnsiColor::Red.on_default(),
        State::Working | State::Retrying => AnsiColor::Green.on_default(),
        _ => Style::new(),
    };
    let name =
        |name: &Option<String>| shortened(name.as_deref().unwrap_or("-"), MAX_NAME_CHARACTERS);
    let done = session.todos.iter().filter(|todo| todo.status == "completed").count();
    let or_dash = |text: Option<String>| escaped(text.as_deref().unwrap_or("-"));
    let context = session.context.filter(|_| !session.ended);
    let fullness = context.and_then(|it| it.used.saturating_mul(100).checked_div(it.size?));
    let fullness = fullness.map(|percent| format!(", context {percent}%")).unwrap_or_default();
    let mut cells = vec![
        format!("{style}{}{style:#}", session.standing()),
        name(&session.names.project),
        name(&session.names.title),
        duration(since(session.last_activity)) + " ago",
        or_dash((!session.todos.is_empty()).then(|| format!("{done}/{}", session.todos.len()))),
        or_dash(session.changes.map(|changes| changes.to_string())),
        or_dash(session.usage.tokens_in_words().map(|tokens| tokens + &fullness)),
        or_dash(session.usage.cost_in_words()),
        shortened(&session.agent, MAX_NAME_CHARACTERS),
        name(&session.names.host),
        escaped(&session.id),
    ];
    if let Some(remark) = remark(session) {
        cells[10] += &format!("  {FAINT}{}{FAINT:#}", shortened(&remark, MAX_REMARK_CHARACTERS));
    }
    cells.join("\t")
}

/// The one thing that the columns leave unsaid.
fn remark(session: &Session) -> Option<String> {
    let in_progress = session.todos.iter().find(|todo| todo.status == "in_progress");
    let remark = match (session.state, session.last_run) {
        (State::Failed, _) if let Some(time) = session.resets_at => {
            Some(format!("a usage limit, which resets {}", output::local(time, "%a %H:%M")))
        }
        (State::Failed, _) => session.error.clone(),
        (State::Working, _) => in_progress.and_then(|todo| todo.title.clone()),
        (State::Idle | State::Ended, Some(Ending::Unknown)) => {
            Some("last run: outcome unknown".to_owned())
        }
        _ if session.need == Some(Need::Stopped) => Some(match &session.limit {
            Some(limit) => format!("by your limit on {limit}"),
            None => "by a rule or a limit".to_owned(),
        }),
        (State::Idle | State::Ended, Some(Ending::Cancelled)) => {
            Some("last run cancelled".to_owned())
        }
        _ => None,
    };
    let subagent = || Some(format!("subagent of {}", session.names.parent.as_ref()?));
    remark.or_else(subagent).or(session.last_words.clone())
}

pub(crate) fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now().to_zoned_datetime(TimeZone::system());
    let ago = || now.checked_sub(text.parse::<Span>()?.abs());
    let local = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    (text.parse().or_else(|_| ago().or_else(|_| local()).map(|time| time.timestamp()))).map_err(
        |_| "expected a span such as 2h or 7d, a date such as 2026-01-31, or an RFC 3339 time",
    )
}
