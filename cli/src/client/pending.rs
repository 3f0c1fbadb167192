//! `tapline pending`.

use std::io::{self, Write};
use std::process::ExitCode;

use tapline_client::{Choice, RelayOptions, Request, Survey};

use super::output::{FAINT, escaped, escaped_json, quoted};
use super::request::show;

const EXAMPLES: &str = "\
Examples:
  tapline pending                                Show what is waiting, and how to answer it
  tapline pending --json | jq -r .data.prompt    Print the prompts alone";

/// List the requests that wait for an answer
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Print each request's attention.requested event, one a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Arguments {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let survey = Survey::take(&self.relay.into())?;
        let waiting = survey.waiting()?;
        let mut out = anstream::stdout().lock();
        if waiting.is_empty() && !self.json {
            writeln!(out, "Nothing is waiting.")?;
        }
        for (index, event) in waiting.into_iter().enumerate() {
            if self.json {
                writeln!(out, "{}", escaped_json(event.json()))?;
                continue;
            }
            if index > 0 {
                writeln!(out)?;
            }
            let request = Request::new(event);
            show(&request, &survey.inbox, &mut out)?;
            show_answers(&request, &mut out)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Ids are printed whole: those made close in time share their start.
fn show_answers(request: &Request<'_>, out: &mut impl Write) -> io::Result<()> {
    for field in &request.fields {
        let (id, label) = (escaped(&field.id), escaped(&field.label));
        writeln!(out, "  field {id}: {label} {FAINT}({}){FAINT:#}", field.takes())?;
        if !field.choices.is_empty() {
            writeln!(out, "    choices: {}", list(&field.choices))?;
        }
    }
    if !request.options.is_empty() {
        writeln!(out, "  options: {}", list(&request.options))?;
    }
    let (session, id) = (quoted(request.session()), quoted(request.event.id()));
    if !request.is_answerable() {
        return writeln!(out, "  request {id}");
    }
    let answer = match (request.fields.is_empty(), request.options.is_empty()) {
        (false, _) => "--values '{\"FIELD\": VALUE}'",
        (true, false) => "--option OPTION",
        (true, true) => "--text TEXT",
    };
    writeln!(out, "  tapline respond {session} {id} {answer}")
}

fn list(choices: &[Choice]) -> String {
    let entries = choices.iter().map(|choice| format!("{} ({})", choice.id, choice.label));
    escaped(&entries.collect::<Vec<_>>().join(", "))
}
