//! `tapline send`.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;
use tapline_client::{Command, Listing, Outcome};
use tapline_core::command::SEND_INPUT;

use super::command::{EXIT_CODES, Sender, report};
use super::output::note;
use super::prompt::Prompt;
use super::schedule::When;

const EXAMPLES: &str = "\
The session keeps its agent and model. If it is busy, the prompt waits its turn. If it was
closed, its agent is started again.
tapline must run with --accept-prompts, or with accept_prompts = true in config.toml.

Examples:
  tapline send ses_4f2a 'Now add a test for it'
  tapline send ses_4f2a --image shot.png 'It still looks like this'
  tapline send ses_4f2a --at reset          Say Continue. when its usage limit resets
  tapline send ses_4f2a --at 06:30 'Run the migration now'
  cargo test 2>&1 | tapline send ses_4f2a -";

/// Give a session its next prompt
#[derive(clap::Args)]
#[command(after_help = format!("{EXIT_CODES}\n{EXAMPLES}"))]
#[command(mut_arg("text", |text| text.required(false).required_unless_present("at")))]
pub(crate) struct Arguments {
    #[arg(help = super::output::SESSION_HELP, value_parser = NonEmptyStringValueParser::new())]
    session: String,
    #[command(flatten)]
    prompt: Prompt,
    /// Close an idle Claude Code's terminal and go on in the background, where the prompt counts as its user's
    #[arg(long = "move")]
    is_move: bool,
    /// Send it later: after a span such as 2h, at a time such as 06:30, or at the usage limit's `reset`. `never` withdraws it
    #[arg(long, value_name = "TIME", value_parser = When::parse, conflicts_with_all = ["images", "is_move"])]
    at: Option<When>,
    #[command(flatten)]
    sender: Sender,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let prompt = self.prompt.load()?;
        let survey = self.sender.survey()?;
        let given = survey.session(&self.session)?;
        let row = match survey.inbox.sessions().into_iter().find(|row| row.id == *given) {
            None if survey.offers().next().is_some() => Listing::select(&survey, &given)?,
            row => row,
        };
        let session = row.as_ref().map_or(&given, |row| &row.id);
        let mut command = prompt.attach_to(match self.at {
            Some(when) => when.command(session, &prompt.text),
            None if self.is_move => {
                Command::new(&SEND_INPUT, session, json!({ "text": prompt.text, "move": true }))
            }
            None => Command::prompt(session, &prompt.text),
        });
        let machine = survey.offers().find(|it| row.iter().any(|row| it.continues(&row.source)));
        if let Some(offer) = machine {
            command = command.via(&offer.session);
        }
        let outcome = self.sender.send(&command, &survey)?;
        let name = row.as_ref().and_then(|row| row.names.heading()).unwrap_or(session.clone());
        let done =
            self.at.map_or(format!("Sent your prompt to {name}"), |at| at.done(&name, &outcome));
        let code = report(&outcome, &done);
        match (row.and_then(|row| row.reply).as_deref(), outcome) {
            _ if self.is_move || self.at == Some(When::Never) => {}
            (Some("peer"), Outcome::Done(_) | Outcome::Unknown(_)) => note(
                "this session is in a terminal, so its model takes the text as a teammate's, and never as your approval; --move makes it yours",
            ),
            (Some("notice"), Outcome::Done(_) | Outcome::Unknown(_)) => {
                note("this agent tells its model that the text is not from its user");
            }
            (Some("away"), Outcome::Refused(_) | Outcome::Unknown(_)) => note(
                "this agent takes a prompt only as a turn ends while you are away; see `tapline away on`",
            ),
            _ => {}
        }
        Ok(code)
    }
}
