//! What the record says of a command: its copy in the journal, its ack, and an end that is no success.

use super::judge::{CANCEL, RESPOND, SEND_INPUT, SET_AWAY};
use super::{Fate, Refusal};
use crate::Record;
use crate::aep::{Capture, Event, Position, Severity, VERSION};
use crate::capture::Gate;
use crate::json::Object;
use crate::mapping::Draft;
use crate::mapping::attention::Answer;
use crate::policy::Ruling;
use crate::session::{Offer, Scribe, Session, Sessions, Slot};

pub(super) const INPUT_SENT: &str = "x.tapline.input.sent";
/// On an ack, that an event will say what came of the command.
pub(super) const OUTCOME_FOLLOWS: &str = "taplineoutcome";
/// On an ack or an outcome, the command's `source`: `cause` alone does not tell two senders with one id apart.
pub(crate) const SENDER: &str = "taplinesender";
/// On a journalled command, that its write goes out once the line is on disk.
pub(crate) const WILL_WRITE: &str = "taplinewrite";
/// On a command, a name that the sender gives beside the one that the relay has verified.
pub(crate) const CLAIM: &str = "taplineclaim";
/// The attributes that the journal keeps of a command, and whose length is therefore limited.
pub(super) const RECORDED_ATTRIBUTES: [&str; 11] = [
    "id", "type", "time", "source", "agent", "session", "run", "subject", "cause", "severity",
    CLAIM,
];

#[derive(Debug)]
pub(super) enum Verdict {
    Accepted,
    /// The write may or may not have reached the agent.
    WillTry,
    Refused(Refusal),
}

/// The command within the capture ceiling. A payload that breaks its schema is left out.
pub(super) fn journal_line(
    command: &Event,
    ruling: Option<&Ruling>,
    slot: Slot,
    will_write: bool,
    sessions: &mut Sessions,
) -> Record {
    let serial = sessions.next_serial();
    let (session, gate) = (&sessions[slot], sessions.mapper.gate());
    let data = payload(command, session, &gate).filter(|_| gate.ceiling() > Capture::None);
    let mut line = (RECORDED_ATTRIBUTES.into_iter())
        .fold(Object::new().text("aep", VERSION), |line, name| {
            line.maybe_text(name, command.text(name))
        })
        .maybe_text("taplinerule", ruling.map(|ruling| &ruling.rule))
        .maybe_text("taplinedigest", ruling.map(|ruling| &ruling.digest))
        .text("capture", gate.honoured().as_str())
        .flag(WILL_WRITE, will_write);
    if let Some(data) = data {
        line = line.object("data", &data);
    }
    Record {
        json: line.finish().into(),
        session: session.name.clone(),
        channel: session.channel,
        // Whatever the sender says, a journal under pressure must not take it for debug.
        severity: Severity::Notice,
        position: Position::default(),
        serial,
    }
}

fn payload(command: &Event, session: &Session, gate: &Gate<'_>) -> Option<Object> {
    let data = command.data();
    match command.kind() {
        CANCEL => {
            let scope =
                data["scope"].as_str().filter(|scope| ["run", "session"].contains(scope))?;
            Some(
                Object::new()
                    .text("scope", scope)
                    .maybe_text("reason", gate.text(data["reason"].as_str())),
            )
        }
        RESPOND => {
            let answer = Some(&data["answer"]).filter(|answer| answer.is_object())?;
            let form =
                session.requests.find(command.subject().unwrap_or_default()).and_then(|request| {
                    match &request.offer {
                        Offer::Form(form) => form.clone(),
                        _ => None,
                    }
                });
            let answer = Answer {
                option: answer["option"].as_str().map(str::to_owned),
                text: answer["text"].as_str().map(str::to_owned),
                values: form.zip(answer["values"].as_object().cloned()),
                ruling: None,
            };
            Some(Object::new().object("answer", &answer.within(gate)))
        }
        SET_AWAY => Some(Object::new().value("away", &data["away"].as_bool()?)),
        SEND_INPUT => Some(Object::new().maybe_text("text", gate.text(data["text"].as_str()))),
        _ => None,
    }
}

pub(super) fn ack(command: &Event, verdict: Verdict, scribe: &mut Scribe<'_>) -> Record {
    let accepted =
        scribe.mapper.notice("control.accepted", Object::new()).marked(OUTCOME_FOLLOWS, "follows");
    let draft = match verdict {
        Verdict::Accepted => accepted,
        Verdict::WillTry => accepted.about("will-try"),
        Verdict::Refused(Refusal { reason, code, detail }) => {
            let gate = scribe.mapper.gate();
            let data =
                Object::new().text("reason", reason).maybe_text("detail", gate.text(Some(&detail)));
            Draft::new("control.rejected", Severity::Notice, data, &gate).about(code)
        }
    };
    scribe.insist(draft.caused_by(Some(command.id())).marked(SENDER, command.source()))
}

pub(super) fn ended(sender: &str, command: &str, fate: Fate, scribe: &mut Scribe<'_>) {
    let code = match fate {
        Fate::Unknown => "unknown",
        Fate::Failed => "failed",
        Fate::Superseded => "superseded",
    };
    let draft = scribe.mapper.notice("x.tapline.command.ended", Object::new());
    scribe.insist(draft.about(code).caused_by(Some(command)).marked(SENDER, sender));
}
