//! Sending one command until it is acknowledged (AEP-0004 §2 to §4), and following it to its outcome.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tapline_core::START_WINDOW;
use tapline_core::aep::{EXPIRES, Event};
use tapline_core::command::{self, CommandKind};

use crate::{Answer, Error, Feed, Identity, Inbox, Survey, Update, refusal, text};

pub(crate) const SEND_INPUT: &str = command::SEND_INPUT.name;
pub(crate) const SET_AWAY: &str = command::SET_AWAY.name;
pub(crate) const AWAY_CHANGED: &str = command::SET_AWAY.proof;
pub(crate) const CLAIM: &str = "taplineclaim";
const RESEND_INTERVAL: Duration = Duration::from_secs(2);
/// tapline states an outcome within 10 seconds of its ack.
const OUTCOME_WINDOW: Duration = Duration::from_secs(15);
/// For an event that may never come: another emitter's outcome, or the end of a contested request.
const GRACE: Duration = Duration::from_secs(2);
const NOT_IN_HOST: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Something for a session's emitter to do.
#[derive(Debug, Clone)]
pub struct Command(tapline_common::Command);

/// How a command ended. An ack alone is never [`Done`](Self::Done).
#[derive(Debug, Clone)]
#[expect(clippy::exhaustive_enums, reason = "a sender that misses a new one should not compile")]
pub enum Outcome {
    /// It took effect, as this event proves.
    Done(Event),
    /// An emitter other than tapline took it, and said no more.
    Accepted,
    /// The relay or the emitter did not take it, for this reason.
    Refused(String),
    /// It was taken, but the agent refused it or something else came first.
    Failed(String),
    /// It may or may not have taken effect. A new command may be tried.
    Unknown(String),
}

impl Command {
    /// A command of any kind. One for a whole machine goes to that machine's own session.
    pub fn new(kind: &CommandKind, session: &str, data: serde_json::Value) -> Self {
        Self(tapline_common::Command::new(kind, session, data))
    }

    /// Answers a request.
    pub fn respond(session: &str, request: &str, answer: &Answer) -> Self {
        Self(tapline_common::Command::respond(session, request, json!(answer)))
    }

    /// Stops the session's open run, or with `run` only that one.
    pub fn cancel(session: &str, run: Option<&str>) -> Self {
        let command = tapline_common::Command::cancel(session);
        Self(run.iter().fold(command, |command, run| command.with("run", run)))
    }

    /// Gives the session a prompt. Its emitter must have been started with `--accept-prompts`.
    pub fn prompt(session: &str, text: &str) -> Self {
        Self(tapline_common::Command::send_input(session, text))
    }

    /// Sends a prompt by the machine that has this session, if no machine claims the prompt's own.
    pub fn via(self, machine: &str) -> Self {
        Self(self.0.with(command::VIA, machine))
    }

    /// Adds a picture to a prompt or a start: a JPEG, PNG, GIF or WebP.
    pub fn with_image(self, media_type: &str, bytes: &[u8]) -> Self {
        Self(self.0.with_image(media_type, bytes))
    }

    /// Sends it to the surveyed relay in the name of `by`, and waits for its outcome. An error means
    /// that nothing was sent. `will_try` is called if the emitter is unsure that the agent got it.
    ///
    /// If it has not reached its emitter within the ack window of this call, it is refused.
    ///
    /// A device sends in its own name, and any other `by` is recorded beside that as a claim.
    pub fn send(
        &self,
        survey: &Survey,
        by: &str,
        will_try: impl FnMut(),
    ) -> Result<Outcome, Error> {
        let device = survey.status.identity.as_ref();
        if let Some(device) = device.filter(|device| !device.role.may_send(self.member("type"))) {
            return Ok(Outcome::Refused(device.to_string()));
        }
        let (command, given_at) = (self.0.clone().anew(), Timestamp::now());
        let mut feed = Feed::new(survey.relay.clone(), json!({ "cause": command.member("id") }));
        feed.wants_replay = false;
        feed.catch_up(|_| Ok::<_, Error>(()))?;
        let window = survey.ack_window(self.member("session"));
        let by_relays_clock =
            feed.status.clock_lead.and_then(|lead| given_at.checked_add(lead).ok());
        let expires = by_relays_clock.and_then(|time| time.checked_add(window).ok());
        let command = signed(command, expires, by, device)?;
        Ok(self.follow(&command, &mut feed, survey, will_try))
    }

    fn member(&self, name: &str) -> &str {
        self.0.member(name).unwrap_or_default()
    }

    fn follow(
        &self,
        command: &Event,
        feed: &mut Feed,
        survey: &Survey,
        mut will_try: impl FnMut(),
    ) -> Outcome {
        let window = survey.ack_window(self.member("session"));
        let (mut deadline, mut resend_at) = (Instant::now() + window, Instant::now());
        // A relay's refusal of one copy says nothing of an earlier one, which may have been carried out.
        let mut copies_at_large = 0_u32;
        let mut obstacle = None;
        // Once there is an ack: whether its emitter is one that states outcomes.
        let mut owes_outcome = None;
        while Instant::now() < deadline {
            if owes_outcome.is_some() {
                resend_at = deadline;
            } else if Instant::now() >= resend_at {
                copies_at_large += u32::from(feed.send(command));
                resend_at = Instant::now() + RESEND_INTERVAL;
            }
            match feed.next(resend_at.min(deadline)) {
                Some(Update::Event(event)) if event.cause() == Some(command.id()) => {
                    if let Some(outcome) = self.outcome(&event, survey) {
                        return outcome;
                    }
                    if event.kind() == "control.accepted" && owes_outcome.is_none() {
                        let is_unsure = event.subject() == Some("will-try");
                        is_unsure.then(&mut will_try);
                        let owes = is_unsure || event.text("taplinesender").is_some();
                        deadline = Instant::now() + if owes { OUTCOME_WINDOW } else { GRACE };
                        if event.subject() == Some("starting") {
                            deadline += START_WINDOW;
                        }
                        (owes_outcome, obstacle) = (Some(owes), None);
                    }
                }
                Some(Update::Refused(frame))
                    if frame["cause"] == command.id() && owes_outcome.is_none() =>
                {
                    let why = refusal::by_relay(&frame, self.member("type"));
                    copies_at_large = copies_at_large.saturating_sub(1);
                    if copies_at_large == 0 {
                        return Outcome::Refused(why);
                    }
                    obstacle = Some(why);
                }
                Some(Update::CaughtUp) => (resend_at, obstacle) = (Instant::now(), None),
                Some(Update::Down(error)) => obstacle = Some(error.to_string()),
                _ => {}
            }
        }
        let silence = match owes_outcome {
            Some(false) => return Outcome::Accepted,
            Some(true) => "the command was taken, but no outcome came".to_owned(),
            None => format!("no acknowledgement in {}", text::duration(window)),
        };
        let obstacle = obstacle.map(|why| format!(" (the last try: {why})")).unwrap_or_default();
        Outcome::Unknown(silence + &obstacle)
    }

    /// What an event that the command caused says of it, if that is final.
    fn outcome(&self, event: &Event, survey: &Survey) -> Option<Outcome> {
        let proof = CommandKind::named(self.member("type")).map(|kind| kind.proof);
        Some(match (event.kind(), event.subject()) {
            (kind, _) if Some(kind) == proof => match event.data()["inferred"] == true {
                true => Outcome::Unknown("the emitter lost sight of the agent".to_owned()),
                false => Outcome::Done(event.clone()),
            },
            ("control.rejected", _) => {
                let winner = refusal::is_race(event).then(|| self.winner(survey)).flatten();
                Outcome::Refused(refusal::by_emitter(event) + &winner.unwrap_or_default())
            }
            ("x.tapline.command.ended", Some("failed")) => {
                Outcome::Failed(refusal::of_failure(event))
            }
            ("x.tapline.command.ended", Some("superseded")) => {
                let what = if self.0.member("subject").is_some() { "request" } else { "run" };
                let winner = self.winner(survey).unwrap_or_default();
                Outcome::Failed(format!("superseded, since the {what} ended another way{winner}"))
            }
            ("x.tapline.command.ended", _) => {
                Outcome::Unknown("the agent gave no sign that it took effect".to_owned())
            }
            _ => return None,
        })
    }

    /// How the request ended, as the end of a sentence. The loser's refusal can come before that.
    fn winner(&self, survey: &Survey) -> Option<String> {
        let request = self.0.member("subject")?;
        let mut resolution = survey.inbox.resolution(request).cloned();
        if resolution.is_none() && survey.inbox.requests().iter().any(|open| open.id() == request) {
            let filter = json!({ "type": ["attention.*"], "session": [self.member("session")] });
            let (mut feed, mut inbox) = (Feed::new(survey.relay.clone(), filter), Inbox::default());
            let deadline = Instant::now() + GRACE;
            while resolution.is_none() {
                if let Update::Event(event) = feed.next(deadline)? {
                    inbox.apply(&event);
                    resolution = inbox.resolution(request).cloned();
                }
            }
        }
        Some(format!("; it ended as: {}", resolution?))
    }
}

/// The event, in the name of `by` or of this machine's device.
fn signed(
    command: tapline_common::Command,
    expires: Option<Timestamp>,
    by: &str,
    device: Option<&Identity>,
) -> Result<Event, Error> {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let own = format!("aep://{}/agent/tapline", utf8_percent_encode(&host, NOT_IN_HOST));
    let (source, name) = device.map_or((&own, by), |device| (&device.source, &device.name));
    let mut command = command.with("source", &format!("{source}/cli")).by(name);
    if by != name {
        command = command.with(CLAIM, by);
    }
    if let Some(expires) = expires {
        command = command.with(EXPIRES, &format!("{expires:.3}"));
    }
    command.to_event().map_err(|fault| Error::Usage(format!("not sent: {fault}")))
}
