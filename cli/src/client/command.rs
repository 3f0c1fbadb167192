//! Sending one command until it is answered or its ack window ends (AEP-0004 §2 to §4).

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tapline_core::aep::{Event, VERSION};
use tapline_host::{Address, RelayOptions};

use super::feed::{Feed, Update};
use super::survey::Survey;
use super::{Usage, output, refusal};

const EXIT_REFUSED: u8 = 3;
const EXIT_NO_ACK: u8 = 4;
const RESEND_INTERVAL: Duration = Duration::from_secs(2);
const NOT_IN_HOST: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Who sends commands, and through which relay.
#[derive(clap::Args)]
pub(super) struct Sender {
    /// The name to record as the sender [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    by: Option<String>,
    #[command(flatten)]
    relay: RelayOptions,
}

/// What is particular to one command.
pub(super) struct Order<'a> {
    pub(super) kind: &'static str,
    pub(super) session: &'a str,
    pub(super) run: Option<&'a str>,
    pub(super) request: Option<&'a str>,
    pub(super) data: Value,
    /// Whether `data` may hold what a person typed, which no redaction has passed over.
    pub(super) has_text: bool,
}

pub(super) enum Verdict {
    Accepted,
    Refused(String),
    Unanswered(String),
}

impl Sender {
    pub(super) fn relay(&self) -> Address {
        self.relay.clone().into()
    }

    pub(super) fn send(&self, order: &Order<'_>, survey: &Survey) -> Result<Verdict> {
        let command = self.envelope(order)?;
        let acks =
            json!({ "type": ["control.accepted", "control.rejected"], "cause": command.id() });
        let mut feed = Feed::new(self.relay(), acks).without_history();
        feed.catch_up(|_| Ok(()))?;
        Ok(deliver(&command, &mut feed, survey.ack_window(order.session)))
    }

    fn envelope(&self, order: &Order<'_>) -> Result<Event, Usage> {
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        let user = self.by.clone().or_else(|| whoami::username().ok());
        let mut command = json!({
            "aep": VERSION,
            "id": ulid::Ulid::generate().to_string(),
            "type": order.kind,
            "time": format!("{:.3}", jiff::Timestamp::now()),
            "source": format!("aep://{}/agent/tapline/cli", utf8_percent_encode(&host, NOT_IN_HOST)),
            "agent": user.as_deref().unwrap_or("tapline"),
            "session": order.session,
            "severity": "notice",
            "capture": if order.has_text { "full" } else { "metadata" },
            "data": order.data,
        });
        for (name, id) in [("run", order.run), ("subject", order.request), ("cause", order.request)]
        {
            if let Some(id) = id {
                command[name] = id.into();
            }
        }
        Event::parse(&command.to_string()).map_err(|fault| Usage(format!("not sent: {fault}")))
    }
}

impl Verdict {
    /// Tells the person. The exit code holds even when nobody reads the output.
    pub(super) fn report(&self, what: &str) -> ExitCode {
        match self {
            Self::Accepted => {
                writeln!(io::stdout(), "accepted: {}", output::escaped(what)).ok();
                ExitCode::SUCCESS
            }
            Self::Refused(why) => {
                output::note(format_args!("refused: {why}"));
                EXIT_REFUSED.into()
            }
            Self::Unanswered(why) => {
                output::note(why);
                EXIT_NO_ACK.into()
            }
        }
    }
}

fn deliver(command: &Event, feed: &mut Feed, window: Duration) -> Verdict {
    let deadline = Instant::now() + window;
    let mut resend_at = Instant::now();
    // A relay's refusal of one copy says nothing of an earlier one, which may have been carried out.
    let mut copies_at_large = 0_u32;
    let mut obstacle = None;
    loop {
        if Instant::now() >= resend_at {
            copies_at_large += u32::from(feed.send(command));
            resend_at = Instant::now() + RESEND_INTERVAL;
        }
        match feed.next(resend_at.min(deadline)) {
            Some(Update::Event(ack)) if ack.cause() == Some(command.id()) => match ack.kind() {
                "control.accepted" => return Verdict::Accepted,
                "control.rejected" => return Verdict::Refused(refusal::by_emitter(&ack)),
                _ => {}
            },
            Some(Update::Refused(frame)) if frame["cause"] == command.id() => {
                copies_at_large = copies_at_large.saturating_sub(1);
                if copies_at_large == 0 {
                    return Verdict::Refused(refusal::by_relay(&frame));
                }
                obstacle = Some(refusal::by_relay(&frame));
            }
            Some(Update::CaughtUp) => (resend_at, obstacle) = (Instant::now(), None),
            Some(Update::Down(error)) => obstacle = Some(error.to_string()),
            _ => {}
        }
        if Instant::now() >= deadline {
            let obstacle = obstacle.map(|why| format!(". The last try: {why}")).unwrap_or_default();
            return Verdict::Unanswered(format!(
                "no acknowledgement in {}, so the command may or may not have been carried out; \
                 check with `tapline tail --replay`{obstacle}",
                output::duration(window),
            ));
        }
    }
}
