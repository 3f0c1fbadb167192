//! `tapline tail`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use serde_json::{Value, json};
use tapline_client::{Address, Feed, RelayOptions, Survey, Update};
use tapline_core::aep::{Event, Severity};

use super::describe;
use super::output::{self, FAINT, escaped, escaped_json};

/// How often a quiet stream looks whether anyone still reads it.
const READER_CHECK: Duration = Duration::from_millis(500);

const EXAMPLES: &str = "\
Examples:
  tapline tail                                  Follow every session from now on
  tapline tail --replay --session ses_4f2a      One session, from as far back as the relay holds
  tapline tail --type 'attention.*,run.*'       Only requests and runs
  tapline tail --severity warning --json        Only trouble, as JSON lines";

/// Follow what the agents are doing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Only this type, such as run.failed, or this family, such as 'tool.*'; may be repeated
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', value_parser = type_pattern)]
    types: Vec<String>,
    /// Only this session, by its id or a unique start of it; may be repeated
    #[arg(long = "session", value_name = "SESSION", value_parser = NonEmptyStringValueParser::new())]
    sessions: Vec<String>,
    /// Only this level and above: debug, info, notice, warning, error or critical
    /// [default: info; debug with --type or --json]
    #[arg(long, value_name = "LEVEL")]
    severity: Option<Severity>,
    /// Start with the events that the relay holds
    #[arg(long)]
    replay: bool,
    /// Print each event as JSON, one a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let (relay, doubt) = tapline_client::nearest_relay(&self.relay.clone().into())?;
        doubt.into_iter().for_each(super::output::note);
        let mut feed = Feed::new(relay.clone(), self.filter(&relay)?);
        // The feed meets the history even unshown, so that a later resume does not take it for news.
        feed.catch_up(|event| {
            if self.replay {
                self.show(&event)?;
            }
            anyhow::Ok(())
        })?;
        if self.replay && !feed.status.has_history() {
            output::note("this relay cannot replay what it has seen");
        }
        if self.replay && feed.status.evicted > 0 {
            output::note("the relay no longer holds all earlier events; see `tapline log`");
        }
        output::note(format_args!("following {}", relay.resolve()?));

        let mut last_fault = None;
        let mut known = feed.status.machines.clone();
        loop {
            match feed.next(Instant::now() + READER_CHECK) {
                Some(Update::Event(event)) => self.show(&event)?,
                Some(Update::Down(error)) => {
                    if last_fault != Some(error.to_string()) {
                        output::note(format_args!("reconnecting: {error}"));
                    }
                    last_fault = Some(error.to_string());
                }
                Some(Update::CaughtUp) if last_fault.is_some() => {
                    last_fault = None;
                    output::note("connected again");
                }
                Some(Update::Gap(session)) => output::note(format_args!(
                    "some events of {session} may be missing here; see `tapline log`"
                )),
                Some(Update::Missed(why)) => output::note(format_args!(
                    "some events may be missing here: {why}; see `tapline log`"
                )),
                Some(Update::Machines(machines)) => {
                    for machine in machines.iter().filter(|machine| !known.contains(machine)) {
                        let state = if machine.away { "away" } else { "connected" };
                        output::note(format_args!("{} is {state}", machine.name));
                    }
                    known = machines;
                }
                Some(Update::Invalid(fault)) => {
                    output::note(format_args!("skipped a message that is not an event: {fault}"));
                }
                None if output::is_closed() => return Ok(ExitCode::SUCCESS),
                _ => {}
            }
        }
    }

    fn filter(&self, relay: &Address) -> Result<Value> {
        let mut filter = json!({});
        if !self.types.is_empty() {
            filter["type"] = json!(self.types);
        }
        if !self.sessions.is_empty() {
            let survey = Survey::take(relay)?;
            let sessions = self.sessions.iter().map(|given| survey.session(given));
            filter["session"] = sessions.collect::<Result<_, _>>()?;
        }
        let default = (!self.json && self.types.is_empty()).then_some(Severity::Info);
        if let Some(severity) = self.severity.or(default) {
            filter["severity"] = json!({ "gte": severity.as_str() });
        }
        Ok(filter)
    }

    fn show(&self, event: &Event) -> io::Result<()> {
        if self.json {
            return writeln!(io::stdout(), "{}", escaped_json(event.json()));
        }
        if describe::is_misleading(event) {
            return Ok(());
        }
        let time = describe::local_time(event, "%H:%M:%S");
        let (agent, session) = (escaped(event.agent()), escaped(event.session().unwrap_or("-")));
        let summary = describe::summary(event);
        writeln!(anstream::stdout(), "{FAINT}{time}{FAINT:#}  {agent:8}  {session}  {summary}")
    }
}

/// Every type has a dot, so a lone word can only mean its family.
fn type_pattern(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_word = |word: &str| {
        let is_legal = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
        !word.is_empty() && word.bytes().all(is_legal)
    };
    if !text.strip_suffix(".*").unwrap_or(text).split('.').all(is_word) {
        return Err("expected a type such as run.failed, or a family such as 'tool.*'");
    }
    Ok(if text.contains('.') { text.to_owned() } else { format!("{text}.*") })
}
