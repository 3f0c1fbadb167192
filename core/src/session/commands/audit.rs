//! What the record says of a command: its copy in the journal, its ack, and its end.

use serde_json::Value;

use super::Fate;
use crate::Record;
use crate::aep::{Capture, Event, Position, Severity, VERSION};
use crate::capture::{self, Gate};
use crate::command::{CommandKind, Scope};
use crate::json::Object;
use crate::mapping::Draft;
use crate::mapping::attention::Answer;
use crate::policy::{RULES, Ruling};
use crate::refusal::Refusal;
use crate::session::{Need, Session, SessionWriter, Sessions, Slot};

/// On an ack, that an event will say what came of the command.
pub(crate) const OUTCOME_FOLLOWS: &str = "taplineoutcome";
/// On an ack or an outcome, the command's `source`: `cause` alone does not tell two senders with one id apart.
pub(crate) const SENDER: &str = "taplinesender";
/// On a journalled command, that its write goes out once the line is on disk.
pub(crate) const WILL_WRITE: &str = "taplinewrite";
/// On a command, a name that the sender gives beside the one that the relay has verified.
pub(crate) const CLAIM: &str = "taplineclaim";
/// The attributes that the journal keeps of a command, and whose length is therefore limited.
pub(crate) const RECORDED_ATTRIBUTES: [&str; 11] = [
    "id", "type", "time", "source", "agent", "session", "run", "subject", "cause", "severity",
    CLAIM,
];

const ENDED: &str = "x.tapline.command.ended";

/// How a command is accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Accepted,
    /// The write may or may not have reached the agent.
    WillTry,
    /// An agent has to be started, so the outcome takes longer.
    Starting,
}

/// The command within the capture ceiling. A payload that breaks its schema is left out.
pub(crate) fn journal_line(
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
    let (kind, data) = (CommandKind::named(command.kind())?, command.data());
    let mut kept = Object::new();
    // AEP's own commands have schemas, which their copies must keep to.
    match kind.scope {
        Scope::Run => {
            let scope = data["scope"].as_str().filter(|it| ["run", "session"].contains(it))?;
            Some(kept.text("scope", scope).maybe_text("reason", gate.text(data["reason"].as_str())))
        }
        Scope::Request => {
            let answer = Some(&data["answer"]).filter(|answer| answer.is_object())?;
            let request = session.requests.find(command.subject().unwrap_or_default());
            let form = request.and_then(|request| request.offer.form());
            let (option, text) = (answer["option"].as_str(), answer["text"].as_str());
            let answer = Answer { option, text, values: form.zip(answer["values"].as_object()) };
            Some(kept.object("answer", &answer.within(gate)))
        }
        Scope::Session | Scope::Machine => {
            for key in kind.metadata.split_whitespace() {
                kept = match &data[key] {
                    Value::String(name) => kept.text(key, capture::name(name)),
                    value @ (Value::Bool(_) | Value::Number(_)) => kept.value(key, value),
                    _ => kept,
                };
            }
            kept = kept.maybe_count("images", data["images"].as_array().map(|it| it.len() as u64));
            for key in kind.content.split_whitespace() {
                kept = kept.maybe_text(key, gate.text(data[key].as_str()));
            }
            Some(kept)
        }
    }
}

pub(crate) fn accepted(command: &Event, verdict: Verdict, writer: &mut SessionWriter<'_>) {
    let subject = match verdict {
        Verdict::Accepted => None,
        Verdict::WillTry => Some("will-try"),
        Verdict::Starting => Some("starting"),
    };
    let draft = Draft { subject, ..writer.mapper.notice("control.accepted", Object::new()) };
    acknowledge(command, draft.marked(OUTCOME_FOLLOWS, "follows"), writer);
}

pub(crate) fn refused(command: &Event, refusal: Refusal, writer: &mut SessionWriter<'_>) {
    if command.agent() == RULES {
        writer.need(Need::Prompt);
    }
    let (Refusal { reason, code, detail }, gate) = (refusal, writer.mapper.gate());
    let data = Object::new().text("reason", reason).maybe_text("detail", gate.text(Some(&detail)));
    let draft = Draft::new("control.rejected", Severity::Notice, data, &gate);
    acknowledge(command, draft.about(code), writer);
}

fn acknowledge(command: &Event, ack: Draft<'_>, writer: &mut SessionWriter<'_>) {
    let ack = writer.insist(ack.caused_by(Some(command.id())).marked(SENDER, command.source()));
    writer.ledger.decide(command.source(), command.id(), ack);
}

/// Makes an event the proof that `command` is done.
pub(crate) fn proof<'a>(command: &'a Event, draft: Draft<'a>) -> Draft<'a> {
    let draft = draft.with(|data| data.maybe_text("claimed_by", command.text(CLAIM)));
    draft.caused_by(Some(command.id())).marked(SENDER, command.source())
}

pub(crate) fn failed(command: &Event, writer: &mut SessionWriter<'_>) {
    ended(command.source(), command.id(), Fate::Failed, None, writer);
}

/// Tells an end that is no success.
pub(crate) fn ended(
    sender: &str,
    command: &str,
    fate: Fate,
    cause: Option<&Refusal>,
    writer: &mut SessionWriter<'_>,
) {
    let code = match fate {
        Fate::Unknown => "unknown",
        Fate::Failed => "failed",
        Fate::Superseded => "superseded",
    };
    let draft = match cause {
        None => writer.mapper.notice(ENDED, Object::new()),
        // Whoever sent it must read why, as they must read what an agent asks.
        Some(Refusal { code, detail, .. }) => {
            let gate = writer.mapper.attention_gate();
            let data =
                Object::new().text("code", code).maybe_text("detail", gate.text(Some(detail)));
            Draft::new(ENDED, Severity::Notice, data, &gate)
        }
    };
    writer.insist(draft.about(code).caused_by(Some(command)).marked(SENDER, sender));
}
