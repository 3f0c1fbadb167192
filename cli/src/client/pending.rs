//! `tapline pending`.

use std::io::{self, Write};
use std::process::ExitCode;

use tapline_client::text::prose;
use tapline_client::{Choice, RelayOptions, Request, Survey};

use super::output::{self, FAINT, escaped, escaped_json, quoted};
use super::request::{label, none_waiting, show};

const FOLDED_LINES: usize = 40;

const EXAMPLES: &str = "\
If more may be waiting than the relay can tell, standard error says so.

Examples:
  tapline pending                                Show what is waiting, and how to answer it
  tapline pending --json | jq -r .data.prompt    Print the prompts alone";

/// List the requests that wait for an answer
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Print each request's attention.requested event, one a line, with its detail in data.tapline
    #[arg(long)]
    json: bool,
    /// Show long diffs, files and plans whole
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Arguments {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let survey = Survey::of_open_work(&self.relay.into())?;
        let (waiting, doubts) = (survey.waiting()?, survey.doubts());
        let mut out = anstream::stdout().lock();
        if waiting.is_empty() && !self.json {
            writeln!(out, "{}", none_waiting(&doubts))?;
        }
        for (index, request) in waiting.iter().enumerate() {
            if self.json {
                writeln!(out, "{}", escaped_json(&request.json()))?;
                continue;
            }
            if index > 0 {
                writeln!(out)?;
            }
            show(request, if self.full { usize::MAX } else { FOLDED_LINES }, &mut out)?;
            let may_answer = request.is_answerable() && survey.onlooker().is_none();
            show_answers(request, may_answer, &mut out)?;
        }
        survey.onlooker().filter(|_| !waiting.is_empty()).into_iter().for_each(output::note);
        survey.inbox.policy_problems().iter().for_each(output::note);
        output::doubts(&doubts);
        Ok(ExitCode::SUCCESS)
    }
}

/// Ids are printed whole: those made close in time share their start.
fn show_answers(request: &Request, may_answer: bool, out: &mut impl Write) -> io::Result<()> {
    for field in &request.fields {
        let (id, label) = (escaped(&field.id), prose(&field.label));
        writeln!(out, "  field {id}: {label} {FAINT}({}){FAINT:#}", field.takes())?;
        if field.choices.iter().any(|choice| choice.description.is_some()) {
            for choice in &field.choices {
                writeln!(out, "    {}", list(std::slice::from_ref(choice)))?;
            }
        } else if !field.choices.is_empty() {
            writeln!(out, "    choices: {}", list(&field.choices))?;
        }
    }
    if !request.options.is_empty() && may_answer {
        writeln!(out, "  options: {}", list(&request.options))?;
    }
    let (session, id) = (quoted(request.session()), quoted(request.event.id()));
    if !may_answer {
        return writeln!(out, "  request {id}");
    }
    let answer = match (request.fields.is_empty(), request.options.is_empty()) {
        (false, _) => "--values '{\"FIELD\": VALUE}'",
        (true, false) => "--option OPTION",
        (true, true) => "--text TEXT",
    };
    let decline = if request.is_declinable() { "  # or --decline" } else { "" };
    writeln!(out, "  tapline respond {session} {id} {answer}{decline}")
}

fn list(choices: &[Choice]) -> String {
    let entries =
        choices.iter().map(|choice| format!("{} ({})", escaped(&choice.id), label(choice)));
    entries.collect::<Vec<_>>().join(", ")
}
