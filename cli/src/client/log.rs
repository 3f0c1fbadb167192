//! `tapline log`: reads the journal, and needs no relay.

use std::fs;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use serde_json::json;
use tapline_client::{Entry, HubCopy, SessionLog, time};
use tapline_core::aep::{Capture, Severity};
use tapline_journal::Home;

use super::conversation::Conversation;
use super::describe;
use super::output::{self, FAINT, escaped, escaped_json};

const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

const EXAMPLES: &str = "\
The journal is under AEP_HOME (~/.aep), on the machine where the bridge or daemon ran. A hub also
has the sessions of the machines that joined it, in channels named CHANNEL@MACHINE. A joined
machine that may read the hub gets the others' sessions from there.

Examples:
  tapline log                                List the sessions, the latest last
  tapline log ses_4f2a                       Show the conversation, and who decided what
  tapline log 'shop login' --since 1h        By its project and title
  tapline log ses_4f2a --json > audit.jsonl  Keep the whole record";

/// Show a session's conversation and decisions from the journal, or list the sessions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[arg(help = output::SESSION_HELP, value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// Only from then on: a span back from now such as 2h or 7d, a date, or a time
    #[arg(long, value_name = "WHEN", value_parser = super::moment, requires = "session")]
    since: Option<Timestamp>,
    /// Show long outputs and edits whole, and the result of every tool
    #[arg(long, requires = "session")]
    full: bool,
    /// Show the protocol's events and commands. Without a session, list tapline's own logs too
    #[arg(long, short)]
    verbose: bool,
    /// Show the events of this level and above, and every command [default: info; debug with --json]
    #[arg(long, value_name = "LEVEL", requires = "session")]
    severity: Option<Severity>,
    /// Print each event or session as JSON, one a line
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let home = Home::from_env()?;
        match &self.session {
            Some(session) => self.show(&home, session)?,
            None => self.list(&home)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn list(&self, home: &Home) -> Result<()> {
        let (mut logs, hub) =
            (home.logs()?, output::from_hub(HubCopy::take(home, None, |_| false)));
        logs.extend(hub.as_ref().map(|hub| hub.home.logs()).transpose()?.into_iter().flatten());
        logs.sort();
        logs.retain(|log| self.verbose || self.json || !log.session.starts_with("tapline-"));
        let mut sessions = Vec::new();
        for logs in logs.chunk_by(|first, second| first.session == second.session) {
            let writes =
                logs.iter().filter_map(|log| fs::metadata(&log.path).ok()?.modified().ok());
            let updated = writes.max().and_then(|time| Timestamp::try_from(time).ok());
            let channels: Vec<_> = logs.iter().map(|log| log.channel.as_str()).collect();
            sessions.push((updated.unwrap_or_default(), &logs[0].session, channels));
        }
        sessions.sort();

        let mut out = anstream::stdout().lock();
        if sessions.is_empty() && !self.json {
            let folder = escaped(&home.path().to_string_lossy());
            writeln!(out, "The journal in {folder} has no sessions yet.")?;
        }
        for (updated, session, channels) in sessions {
            if self.json {
                let updated = format!("{updated:.3}");
                let entry = json!({ "session": session, "channels": channels, "updated": updated });
                writeln!(out, "{}", escaped_json(&entry.to_string()))?;
            } else {
                let time = output::local(updated, TIME_FORMAT);
                let (session, channels) = (escaped(session), escaped(&channels.join(", ")));
                writeln!(out, "{FAINT}{time}{FAINT:#}  {session}  {channels}")?;
            }
        }
        Ok(())
    }

    fn show(&self, home: &Home, given: &str) -> Result<()> {
        let own = SessionLog::open(home, given)?;
        let hub = own.is_none().then(|| output::from_hub(fetch(home, given))).flatten();
        let theirs = hub.as_ref().map(|hub| SessionLog::open(&hub.home, given)).transpose()?;
        let Some(transcript) = own.or(theirs.flatten()) else {
            let folder = home.path().display();
            bail!(
                "the journal in {folder} has no session {given}; `tapline log` lists those it has"
            );
        };
        let lowest =
            self.severity.unwrap_or(if self.json { Severity::Debug } else { Severity::Info });
        let channels = Vec::from_iter(transcript.files().map(|log| &log.channel));
        let needs_names = channels.len() > 1 || channels.iter().any(|name| name.contains('@'));
        let width = channels.iter().map(|name| name.len()).max().filter(|_| needs_names);
        let (mut has_runs, mut has_content) = (false, false);
        let mut out = anstream::stdout().lock();
        let is_protocol = self.json || self.verbose || self.severity.is_some();
        let mut conversation = Conversation::new(self.full);
        for entry in transcript {
            let (channel, event) = match entry? {
                Entry::Event(channel, event) => (channel, event),
                Entry::Damaged(fault) => {
                    output::note(fault);
                    continue;
                }
            };
            has_runs |= event.run().is_some();
            // Requests have a ceiling of their own.
            has_content |=
                !event.kind().contains("attention.") && event.capture() > Capture::Metadata;
            if (event.severity() < lowest && !event.is_command()) || time(&event) < self.since {
                continue;
            }
            if !is_protocol {
                conversation.show(&event)?;
            } else if self.json {
                writeln!(out, "{}", escaped_json(event.json()))?;
            } else if !describe::is_misleading(&event) {
                let mut origin = describe::local_time(&event, TIME_FORMAT);
                if let Some(width) = width {
                    origin += &format!("  {:width$}", escaped(&channel));
                }
                writeln!(out, "{FAINT}{origin}{FAINT:#}  {}", describe::in_full(&event))?;
            }
        }
        conversation.finish()?;
        if has_runs && !has_content && !self.json {
            output::note(format_args!("no conversation was kept; {}", output::CAPTURE_REMEDY));
        }
        Ok(())
    }
}

/// A copy of the hub's journal in which the session that `given` names is whole.
fn fetch(home: &Home, given: &str) -> Result<Option<HubCopy>, tapline_client::Error> {
    let Some(outline) = HubCopy::take(home, None, |_| false)? else { return Ok(None) };
    let first =
        SessionLog::open(&outline.home, given)?.and_then(|mut log| log.next()).transpose()?;
    let Some(Entry::Event(_, event)) = first else { return Ok(None) };
    HubCopy::take(home, None, |session| event.session() == Some(session))
}
