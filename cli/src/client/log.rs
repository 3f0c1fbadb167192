//! `tapline log`: reads the journal, and needs no relay.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use tapline_client::{Seen, prefix};
use tapline_core::aep::{Event, MAX_EVENT_BYTES, Severity};
use tapline_journal::{Home, LogFile};

use super::describe;
use super::output::{self, FAINT, escaped, escaped_json};

const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";
/// An event, with room for a byte order mark and a line ending.
const MAX_LINE_BYTES: u64 = MAX_EVENT_BYTES as u64 + 8;

const EXAMPLES: &str = "\
The journal is under AEP_HOME (~/.aep), on the machine where the bridge or daemon ran.

Examples:
  tapline log                                List the sessions, the latest last
  tapline log ses_4f2a                       Show what happened, and who decided what
  tapline log ses_4f2a --json > audit.jsonl  Keep the whole record";

/// Show a session's history from the journal, or list the sessions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The session's id, or a unique start of it
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// Only this level and above, and every command [default: info; debug with --json]
    #[arg(long, value_name = "LEVEL", requires = "session")]
    severity: Option<Severity>,
    /// Print each event or session as JSON, one a line
    #[arg(long)]
    json: bool,
}

/// One channel's log, read one event ahead.
struct Reader {
    log: LogFile,
    lines: BufReader<File>,
    line_number: u64,
    upcoming: Option<Event>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let home = Home::from_env()?;
        match &self.session {
            Some(session) => self.show(find_logs(&home, session)?)?,
            None => self.list(&home)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn list(&self, home: &Home) -> Result<()> {
        let logs = home.logs()?;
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
                let time =
                    updated.to_zoned_datetime(TimeZone::system()).strftime(TIME_FORMAT).to_string();
                let (session, channels) = (escaped(session), escaped(&channels.join(", ")));
                writeln!(out, "{FAINT}{time}{FAINT:#}  {session}  {channels}")?;
            }
        }
        Ok(())
    }

    /// Channels are interleaved by time. Each keeps its own order, whatever its clock did.
    fn show(&self, logs: Vec<LogFile>) -> Result<()> {
        let default = if self.json { Severity::Debug } else { Severity::Info };
        let lowest = self.severity.unwrap_or(default);
        let has_several = logs.len() > 1;
        let channel_width = logs.iter().map(|log| log.channel.len()).max().unwrap_or_default();
        let mut readers = logs.into_iter().map(Reader::open).collect::<Result<Vec<_>>>()?;
        let mut seen = Seen::default();
        let mut out = anstream::stdout().lock();
        loop {
            readers.retain(|reader| reader.upcoming.is_some());
            let time =
                |reader: &&mut Reader| reader.upcoming.as_ref().and_then(tapline_client::time);
            let Some(reader) = readers.iter_mut().min_by_key(time) else { return Ok(()) };
            let event = reader.upcoming.take().filter(|event| {
                (event.severity() >= lowest || event.is_command()) && seen.admit(event)
            });
            match event {
                Some(event) if self.json => writeln!(out, "{}", escaped_json(event.json()))?,
                Some(event) => {
                    let mut origin = describe::local_time(&event, TIME_FORMAT);
                    if has_several {
                        origin += &format!("  {:channel_width$}", escaped(&reader.log.channel));
                    }
                    writeln!(out, "{FAINT}{origin}{FAINT:#}  {}", describe::summary(&event))?;
                }
                None => {}
            }
            reader.advance()?;
        }
    }
}

fn find_logs(home: &Home, given: &str) -> Result<Vec<LogFile>> {
    // A long id is shortened in its file's name, so only the journal can match it.
    let exact = home.session_logs(given)?;
    if !exact.is_empty() {
        return Ok(exact);
    }
    let logs = home.logs()?;
    let Some(session) = prefix::find(given, "session", logs.iter().map(|log| &*log.session))?
    else {
        let folder = home.path().display();
        bail!("the journal in {folder} has no session {given}; `tapline log` lists those it has");
    };
    Ok(logs.iter().filter(|log| log.session == session).cloned().collect())
}

impl Reader {
    fn open(log: LogFile) -> Result<Self> {
        let file = File::open(&log.path).with_context(|| cannot_read(&log))?;
        let mut reader = Self { log, lines: BufReader::new(file), line_number: 0, upcoming: None };
        reader.advance()?;
        Ok(reader)
    }

    /// Reads on to the next event. A line that is not one is reported and skipped.
    fn advance(&mut self) -> Result<()> {
        while let Some(line) = self.read_line().with_context(|| cannot_read(&self.log))? {
            let line = String::from_utf8_lossy(&line);
            let line = line.trim_start_matches('\u{feff}').trim_end();
            match Event::parse(line) {
                Ok(event) => {
                    self.upcoming = Some(event);
                    break;
                }
                Err(_) if line.is_empty() => {}
                Err(fault) => {
                    let (path, number) = (self.log.path.display(), self.line_number);
                    output::note(format_args!("{path}:{number}: skipped a damaged line: {fault}"));
                }
            }
        }
        Ok(())
    }

    fn read_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let length = self.lines.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            self.lines.skip_until(b'\n')?;
        }
        self.line_number += 1;
        Ok((length > 0).then_some(line))
    }
}

fn cannot_read(log: &LogFile) -> String {
    format!("cannot read {}", log.path.display())
}
