//! `tapline cancel`.

use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use serde_json::json;
use tapline_client::{Order, Survey, prefix};

use super::command::{Sender, report};

const EXAMPLES: &str = "\
Exits 0 if the command is accepted, 3 if it is refused, and 4 if no acknowledgement comes.

Examples:
  tapline cancel ses_4f2a                  Stop whatever this session is doing
  tapline cancel ses_4f2a --run run_01KD   Stop that run, and no later one";

/// Stop a session's run
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The session's id, or a unique start of it
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    session: String,
    /// Cancel only if this is the open run
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    run: Option<String>,
    #[command(flatten)]
    sender: Sender,
}

impl Arguments {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let survey = Survey::take(&self.sender.relay())?;
        let session = survey.session(&self.session)?;
        let run = match self.run.as_deref() {
            Some(given) => {
                prefix::find(given, "run", survey.inbox.latest_runs(session))?.or(Some(given))
            }
            None => None,
        };
        let order = Order {
            kind: "control.cancel",
            session,
            run,
            request: None,
            data: json!({ "scope": "run" }),
            has_text: false,
        };
        Ok(report(&self.sender.send(&order, &survey)?, &format!("cancel the run of {session}")))
    }
}
