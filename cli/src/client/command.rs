//! The flags of the commands that send, and what they say of an outcome.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use tapline_client::{Address, Command, Outcome, RelayOptions, Survey};

use super::output::{escaped, note};

const EXIT_REFUSED: u8 = 3;
const EXIT_UNKNOWN: u8 = 4;

pub(super) const EXIT_CODES: &str = "\
It waits for the outcome. Exits 0 if it is done, 3 if it was refused, failed or came too late, and 4
if the outcome is unknown. A session that tapline does not run may only accept it, which exits 0.";

/// Who sends commands, and through which relay.
#[derive(clap::Args)]
pub(super) struct Sender {
    /// The name to record as the sender; with a device's token, beside that device's name [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    by: Option<String>,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Sender {
    pub(super) fn relay(&self) -> Address {
        self.relay.clone().into()
    }

    pub(super) fn survey(&self) -> Result<Survey> {
        Ok(Survey::take(&self.relay())?)
    }

    pub(super) fn send(&self, command: &Command, survey: &Survey) -> Result<Outcome> {
        let device = survey.status.identity.as_ref().map(|device| device.name.clone());
        let user = self.by.clone().or(device).or_else(|| whoami::username().ok());
        let will_try = || note("will try: the agent may not have got it; waiting for a sign");
        Ok(command.send(survey, user.as_deref().unwrap_or("tapline"), will_try)?)
    }
}

/// Tells the person how it went, in the words `done` if it took effect. The exit code holds even when nobody reads the output.
pub(super) fn report(outcome: &Outcome, done: &str) -> ExitCode {
    let (code, line) = match outcome {
        Outcome::Done(proof) if proof.data()["queued"] == true => {
            (0, format!("{done}. It is busy, so the prompt is queued"))
        }
        Outcome::Done(_) => (0, done.to_owned()),
        Outcome::Accepted => (0, "Accepted. This agent does not say what came of it.".to_owned()),
        Outcome::Refused(why) => (EXIT_REFUSED, format!("refused: {why}")),
        Outcome::Failed(why) => (EXIT_REFUSED, format!("not done: {why}")),
        Outcome::Unknown(why) => (
            EXIT_UNKNOWN,
            format!("outcome unknown: {why}; look with `tapline tail --replay`, then try again"),
        ),
    };
    match code {
        0 => drop(writeln!(io::stdout(), "{}", escaped(&line))),
        _ => note(line),
    }
    code.into()
}
