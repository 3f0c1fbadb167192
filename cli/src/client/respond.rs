//! `tapline respond`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use serde_json::{Map, Value};
use tapline_client::{Answer, Error, Event, Request, Survey};

use super::command::{Sender, report};
use super::{output, walk};

const EXAMPLES: &str = "\
With no answer given, on a terminal, it shows each waiting request and asks.
Exits 0 if the answer is accepted, 3 if it is refused, and 4 if no acknowledgement comes.

Examples:
  tapline respond
  tapline respond ses_4f2a 01KD3M --option once
  tapline respond ses_4f2a 01KD3M --option reject --text 'Use the staging database'
  tapline respond ses_4f2a 01KD3P --values '{\"1\": \"2\"}'";

/// Answer a request, or walk through those that wait
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The session's id, or a unique start of it
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// The request's id, or a unique start of it
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    request: Option<String>,
    /// One of the request's options, such as once, always or reject
    #[arg(long, value_name = "ID", requires = "request", value_parser = NonEmptyStringValueParser::new())]
    option: Option<String>,
    /// An answer in words, or the reason that goes with a refusing option
    #[arg(long, requires = "request", allow_hyphen_values = true)]
    text: Option<String>,
    /// A form's answers, as a JSON object with a member for each field's id
    #[arg(long, value_name = "JSON", requires = "request", conflicts_with_all = ["option", "text"], value_parser = values)]
    values: Option<Map<String, Value>>,
    #[command(flatten)]
    sender: Sender,
}

impl Arguments {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let answer = Answer { option: self.option, text: self.text, values: self.values };
        match (self.session.as_deref(), self.request.as_deref()) {
            (Some(session), Some(request)) if answer != Answer::default() => {
                send(&self.sender, session, request, &answer)
            }
            (session, request) if io::stdin().is_terminal() && io::stdout().is_terminal() => {
                walk::run(&self.sender, session, request)
            }
            _ => {
                let needs = "without a terminal, give SESSION, REQUEST and one of --option, --text \
                             and --values; `tapline pending` lists what is waiting";
                Err(Error::Usage(needs.to_owned()).into())
            }
        }
    }
}

fn send(
    sender: &Sender,
    session: &str,
    request: &str,
    answer: &Answer,
) -> anyhow::Result<ExitCode> {
    let survey = Survey::take(&sender.relay())?;
    let session = survey.waiting_session(session)?;
    let open = survey.request(session, request)?;
    if let Some(omission) = open.and_then(|event| Request::new(event).blind_spot(answer)) {
        output::note(format_args!("warning: {omission}; you are allowing more than it shows"));
    }
    let request = open.map_or(request, Event::id);
    Ok(report(&sender.send(&answer.order(session, request), &survey)?, &answer.summary(request)))
}

fn values(json: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|fault| format!("expected a JSON object such as {{\"1\": \"2\"}} ({fault})"))
}
