//! Sending one command until it is answered or its ack window ends (AEP-0004 §2 to §4).

use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tapline_core::aep::{Event, VERSION};
use tapline_host::Address;

use crate::feed::{Feed, Update};
use crate::survey::Survey;
use crate::{Error, refusal, text};

const RESEND_INTERVAL: Duration = Duration::from_secs(2);
const NOT_IN_HOST: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// What is particular to one command.
pub struct Order<'a> {
    /// Its type.
    pub kind: &'static str,
    /// The session that it addresses.
    pub session: &'a str,
    /// The run, if it names one.
    pub run: Option<&'a str>,
    /// The request, if it answers one.
    pub request: Option<&'a str>,
    /// Its payload.
    pub data: Value,
    /// Whether `data` may hold what a person typed, which no redaction has passed over.
    pub has_text: bool,
}

/// How a command was received.
#[non_exhaustive]
pub enum Verdict {
    /// The emitter took it.
    Accepted,
    /// The emitter or the relay refused it, for this reason.
    Refused(String),
    /// No ack came.
    Unanswered(String),
}

impl Order<'_> {
    /// Sends it in the name of `by`, and waits for its ack.
    pub fn send(&self, by: &str, relay: Address, survey: &Survey) -> Result<Verdict, Error> {
        let command = self.envelope(by)?;
        let acks =
            json!({ "type": ["control.accepted", "control.rejected"], "cause": command.id() });
        let mut feed = Feed::new(relay, acks).without_history();
        feed.catch_up(|_| Ok::<_, Error>(()))?;
        Ok(deliver(&command, &mut feed, survey.ack_window(self.session)))
    }

    fn envelope(&self, by: &str) -> Result<Event, Error> {
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        let mut command = json!({
            "aep": VERSION,
            "id": ulid::Ulid::generate().to_string(),
            "type": self.kind,
            "time": format!("{:.3}", jiff::Timestamp::now()),
            "source": format!("aep://{}/agent/tapline/cli", utf8_percent_encode(&host, NOT_IN_HOST)),
            "agent": by,
            "session": self.session,
            "severity": "notice",
            "capture": if self.has_text { "full" } else { "metadata" },
            "data": self.data,
        });
        for (name, id) in [("run", self.run), ("subject", self.request), ("cause", self.request)] {
            if let Some(id) = id {
                command[name] = id.into();
            }
        }
        Event::parse(&command.to_string())
            .map_err(|fault| Error::Usage(format!("not sent: {fault}")))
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
                text::duration(window),
            ));
        }
    }
}
