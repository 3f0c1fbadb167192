//! The flags of the commands that send, and what they print.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use tapline_client::{Address, Order, RelayOptions, Survey, Verdict};

use super::output;

const EXIT_REFUSED: u8 = 3;
const EXIT_NO_ACK: u8 = 4;

/// Who sends commands, and through which relay.
#[derive(clap::Args)]
pub(super) struct Sender {
    /// The name to record as the sender [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    by: Option<String>,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Sender {
    pub(super) fn relay(&self) -> Address {
        self.relay.clone().into()
    }

    pub(super) fn send(&self, order: &Order<'_>, survey: &Survey) -> Result<Verdict> {
        let user = self.by.clone().or_else(|| whoami::username().ok());
        Ok(order.send(user.as_deref().unwrap_or("tapline"), self.relay(), survey)?)
    }
}

/// Tells the person. The exit code holds even when nobody reads the output.
pub(super) fn report(verdict: &Verdict, what: &str) -> ExitCode {
    match verdict {
        Verdict::Accepted => {
            writeln!(io::stdout(), "accepted: {}", output::escaped(what)).ok();
            ExitCode::SUCCESS
        }
        Verdict::Refused(why) => {
            output::note(format_args!("refused: {why}"));
            EXIT_REFUSED.into()
        }
        Verdict::Unanswered(why) => {
            output::note(why);
            EXIT_NO_ACK.into()
        }
        _ => EXIT_NO_ACK.into(),
    }
}
