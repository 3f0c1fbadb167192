//! Prompts that wait for their time, one for each session at most.
//!
//! The journal keeps a prompt's text only within the capture ceiling, so the host stores these apart.
//! Each try is an ordinary command whose id follows from the prompt's, so the ledger keeps a restart
//! from sending one twice.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::aep::{Event, Severity, VERSION};
use crate::command::{SCHEDULE_INPUT, SEND_INPUT};
use crate::exchange::{Purpose, Reply};
use crate::feed::{Context, Feed, Writes};
use crate::identity::parse_unix_millis;
use crate::json::Object;
use crate::refusal::Refusal;
use crate::session::Need;
use crate::session::commands::{CLAIM, Remembered, SENDER, audit};
use crate::{Config, Errand, Id, Record, capture};

const MAX_PROMPTS: usize = 64;
const MINUTE_MILLIS: u64 = 60 * 1000;
const FURTHEST_MILLIS: u64 = 32 * 24 * 60 * MINUTE_MILLIS;
/// A prompt that has been missed by more, as on a computer that was off, is not sent.
const LATEST_MILLIS: u64 = 12 * 60 * MINUTE_MILLIS;
/// The wait doubles after each refusal. It is also what agents get to reconnect after a restart.
const FIRST_WAIT: Duration = Duration::from_secs(5);
const TRIES: u32 = 8;
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

const BAD_TIME: Refusal =
    Refusal::new("invalid", "bad-time", "at must be a time within the next 32 days, or reset");
const NOTHING: Refusal = Refusal::new("refused", "nothing-scheduled", "no prompt is scheduled");

#[derive(Debug, Default)]
struct Schedule {
    prompts: BTreeMap<String, Prompt>,
    /// The command whose change is being stored. Nothing else changes meanwhile.
    storing: Option<(Id, Event, Option<Prompt>)>,
    wake_at: Option<Duration>,
    unix_millis: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Prompt {
    /// In Unix milliseconds.
    at: u64,
    text: String,
    id: String,
    source: String,
    by: String,
    claim: Option<String>,
    #[serde(skip)]
    refusals: u32,
    #[serde(skip)]
    is_being_tried: bool,
    #[serde(skip)]
    not_before: Duration,
    #[serde(skip)]
    record: Option<Record>,
}

pub(super) fn feed(config: &Config) -> Option<Box<dyn Feed>> {
    (config.schedule.is_some() && config.journal && config.takes_prompts())
        .then(|| Box::<Schedule>::default() as _)
}

impl Feed for Schedule {
    fn deadline(&self) -> Option<Duration> {
        self.wake_at
    }

    fn appointments(&self) -> Vec<u64> {
        self.prompts.values().map(|prompt| prompt.at).collect()
    }

    fn claims(&self) -> Vec<&Record> {
        self.prompts.values().flat_map(|prompt| &prompt.record).collect()
    }

    fn resume(&mut self, cx: &mut Context) {
        let stored = cx.config.schedule.as_deref().filter(|text| !text.is_empty());
        self.prompts = serde_json::from_str(stored.unwrap_or("{}")).unwrap_or_else(|_| {
            let words = "the scheduled prompts cannot be read, so none of them will be sent";
            cx.effects.notice(Severity::Error, None, words);
            BTreeMap::new()
        });
        self.unix_millis = cx.effects.unix_millis();
        for (session, prompt) in &mut self.prompts {
            prompt.not_before = cx.effects.after(FIRST_WAIT);
            prompt.record = tell(session, "set", prompt.data(), None, cx);
        }
    }

    fn answered(&mut self, id: Id, purpose: &Purpose, reply: &Reply, cx: &mut Context) {
        let Purpose::Schedule = purpose else { return };
        let storing = self.storing.take_if(|(own, ..)| *own == id);
        if let Some(cause) = &reply.failure {
            let words = format!("could not store the scheduled prompts: {cause}");
            cx.effects.notice(Severity::Error, None, &words);
        }
        let Some((_, command, prompt)) = storing else { return };
        let session = command.session().unwrap_or_default();
        match (prompt, &reply.failure) {
            (_, Some(_)) => {
                // A write that was only slow must not bring the change about after all.
                store(&self.prompts, cx);
                cx.change_named(session, |_, writer| audit::failed(&command, writer));
            }
            (Some(prompt), None) => {
                let record = tell(session, "set", prompt.data(), Some(&command), cx);
                self.prompts.insert(session.to_owned(), Prompt { record, ..prompt });
            }
            (None, None) => {
                self.prompts.remove(session);
                let data = Object::new().text("by", capture::name(command.agent()));
                tell(session, "withdrawn", data, Some(&command), cx);
            }
        }
    }

    fn tend(&mut self, cx: &mut Context) {
        (self.unix_millis, self.wake_at) = (cx.effects.unix_millis(), None);
        if self.prompts.is_empty() || self.storing.is_some() {
            return;
        }
        let count = self.prompts.len();
        self.prompts.retain(|session, prompt| {
            let Some(outcome) = prompt.advance(session, cx) else { return true };
            let subject = if outcome.is_ok() { "due" } else { "failed" };
            tell(session, subject, prompt.data().maybe_text("code", outcome.err()), None, cx);
            false
        });
        if self.prompts.len() < count {
            store(&self.prompts, cx);
        }
        let waiting = self.prompts.values().filter(|prompt| !prompt.is_being_tried);
        self.wake_at = waiting.map(|prompt| prompt.due(cx)).min();
    }
}

impl Writes for Schedule {
    fn takes(&self, kind: &str) -> bool {
        kind == SCHEDULE_INPUT.name
    }

    fn check(&self, command: &Event) -> Result<(), Refusal> {
        let (data, now) = (command.data(), self.unix_millis);
        let known = self.prompts.get(command.session().unwrap_or_default());
        let is_near = |at| (now.saturating_sub(MINUTE_MILLIS)..now + FURTHEST_MILLIS).contains(&at);
        let is_time = |at: &str| at == "reset" || parse_unix_millis(at).is_some_and(is_near);
        match &data["at"] {
            _ if self.storing.is_some() || known.is_some_and(|it| it.is_being_tried) => {
                Err(Refusal::IN_FLIGHT)
            }
            at if at.is_null() => known.map(drop).ok_or(NOTHING),
            at if !at.as_str().is_some_and(is_time) => Err(BAD_TIME),
            _ if known.is_none() && self.prompts.len() >= MAX_PROMPTS => Err(Refusal::OVERLOADED),
            _ => Ok(()),
        }
    }

    fn obey(&mut self, command: &Event, cx: &mut Context) {
        let (data, session) = (command.data(), command.session().unwrap_or_default());
        let now = cx.effects.unix_millis();
        // A reset is told to the minute.
        let reset = || Some(cx.sessions.named(session)?.runs.resets_at()? + MINUTE_MILLIS);
        let at = data["at"]
            .as_str()
            .map(|at| parse_unix_millis(at).or_else(reset).unwrap_or(now).max(now));
        let prompt = at.map(|at| Prompt {
            at,
            text: data["text"].as_str().unwrap_or_default().to_owned(),
            id: cx.effects.new_ulid().as_str().to_owned(),
            source: command.source().to_owned(),
            by: command.agent().to_owned(),
            claim: command.text(CLAIM).map(str::to_owned),
            ..Prompt::default()
        });
        let others =
            self.prompts.iter().map(|(name, it)| (name.as_str(), it)).filter(|it| it.0 != session);
        let all = BTreeMap::from_iter(others.chain(prompt.as_ref().map(|it| (session, it))));
        let id = store(&all, cx);
        self.storing = Some((id, command.clone(), prompt));
    }
}

impl Prompt {
    fn due(&self, cx: &Context) -> Duration {
        let wait = Duration::from_millis(self.at.saturating_sub(cx.effects.unix_millis()));
        cx.effects.after(wait).max(self.not_before)
    }

    /// Tries it if it is due. Once that is over, gives the code of the last refusal, if it was one.
    fn advance(&mut self, session: &str, cx: &mut Context) -> Option<Result<(), String>> {
        while self.is_being_tried || self.due(cx) <= cx.effects.now {
            let id = format!("scheduled-{}-{}", self.id, self.refusals);
            let ack = match cx.sessions.ledger.find(&self.source, &id) {
                Some(Remembered::Pending) => return None,
                Some(Remembered::Decided(ack)) => Event::parse(ack.json()).ok(),
                None if self.is_being_tried => None,
                None if cx.effects.unix_millis().saturating_sub(self.at) > LATEST_MILLIS => {
                    return Some(Err("too-late".to_owned()));
                }
                None => {
                    let is_sent = self.send(session, &id, cx).is_some();
                    return (!is_sent).then(|| Err("restarted".to_owned()));
                }
            };
            if ack.as_ref().is_some_and(|ack| ack.kind() == "control.accepted") {
                return Some(Ok(()));
            }
            let code = ack.as_ref().and_then(Event::subject).unwrap_or("too-many-commands");
            if self.refusals + 1 == TRIES || code == Refusal::ENDED.code {
                return Some(Err(code.to_owned()));
            }
            if std::mem::take(&mut self.is_being_tried) {
                self.not_before = cx.effects.after(FIRST_WAIT * (1 << self.refusals));
            }
            self.refusals += 1;
        }
        None
    }

    fn send(&mut self, session: &str, id: &str, cx: &mut Context) -> Option<()> {
        let mut command = json!({
            "aep": VERSION, "id": id, "type": SEND_INPUT.name, "time": cx.effects.clock.text(cx.effects.now),
            "source": self.source, "agent": self.by, "session": session, "data": { "text": self.text },
        });
        self.claim.iter().for_each(|claim| command[CLAIM] = claim.as_str().into());
        let slot = cx.admit(session, cx.config.own_channel())?;
        cx.change(slot, |_, writer| writer.need(Need::Command(command.to_string())));
        self.is_being_tried = true;
        Some(())
    }

    fn data(&self) -> Object {
        let at = Timestamp::from_millisecond(self.at as i64).ok().map(|at| format!("{at:.0}"));
        Object::new().maybe_text("at", at).text("by", capture::name(&self.by))
    }
}

fn store(prompts: &impl Serialize, cx: &mut Context) -> Id {
    let errand = Errand::StoreSchedule { text: json!(prompts).to_string() };
    cx.effects.errand(errand, Purpose::Schedule, STORE_TIMEOUT)
}

fn tell(
    session: &str,
    subject: &str,
    data: Object,
    command: Option<&Event>,
    cx: &mut Context,
) -> Option<Record> {
    let slot = cx.admit(session, cx.config.own_channel())?;
    let draft = cx.sessions.mapper.notice(SCHEDULE_INPUT.proof, data).about(subject);
    let draft = match command {
        Some(command) => draft.caused_by(Some(command.id())).marked(SENDER, command.source()),
        None => draft,
    };
    Some(cx.change(slot, |_, writer| writer.insist(draft)))
}
