//! What the record says of a command: its copy in the journal, and its ack.

use super::Refusal;
use super::judge::{CANCEL, RESPOND, addressed_request};
use crate::Record;
use crate::aep::{Capture, Event, Position, Severity, VERSION};
use crate::capture::Gate;
use crate::emitter::Emitter;
use crate::json::Object;
use crate::mapping::Draft;
use crate::mapping::attention::Answer;
use crate::session::{Offer, Session};

/// On an ack, the command's `source`: `cause` alone does not tell two senders with one id apart.
pub(crate) const SENDER: &str = "taplinesender";
/// On a journalled command, that its write goes out once the line is on disk.
pub(crate) const WILL_WRITE: &str = "taplinewrite";
/// The attributes that the journal keeps of a command, and whose length is therefore limited.
pub(crate) const RECORDED_ATTRIBUTES: [&str; 10] =
    ["id", "type", "time", "source", "agent", "session", "run", "subject", "cause", "severity"];

/// The command within the capture ceiling. A payload that breaks its schema is left out.
pub(crate) fn journal_line(
    command: &Event,
    session: &Session,
    will_write: bool,
    emitter: &mut Emitter,
) -> Record {
    let gate = emitter.mapper.gate();
    let data = payload(command, session, &gate).filter(|_| gate.ceiling() > Capture::None);
    let mut line = (RECORDED_ATTRIBUTES.into_iter())
        .fold(Object::new().text("aep", VERSION), |line, name| {
            line.maybe_text(name, command.text(name))
        })
        .text("capture", gate.honoured().as_str());
    if will_write {
        line = line.value(WILL_WRITE, &true);
    }
    if let Some(data) = data {
        line = line.object("data", &data);
    }
    Record {
        json: line.finish().into(),
        session: session.origin.session.clone(),
        channel: session.origin.channel,
        // Whatever the sender says, a journal under pressure must not take it for debug.
        severity: Severity::Notice,
        position: Position::default(),
        serial: emitter.next_serial(),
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
                addressed_request(command, session).and_then(|request| match &request.offer {
                    Offer::Form(form) => form.clone(),
                    _ => None,
                });
            let answer = Answer {
                option: answer["option"].as_str().map(str::to_owned),
                text: answer["text"].as_str().map(str::to_owned),
                values: form.zip(answer["values"].as_object().cloned()),
            };
            Some(Object::new().object("answer", &answer.within(gate)))
        }
        _ => None,
    }
}

pub(crate) fn ack(
    command: &Event,
    verdict: Result<(), Refusal>,
    session: &mut Session,
    emitter: &mut Emitter,
) -> Record {
    let (gate, data) = (emitter.mapper.gate(), Object::new());
    let draft = match verdict {
        Ok(()) => Draft::new("control.accepted", Severity::Notice, data, &gate),
        Err(Refusal { reason, code, detail }) => {
            let data = data.text("reason", reason).maybe_text("detail", gate.text(Some(&detail)));
            Draft::new("control.rejected", Severity::Notice, data, &gate).about(code)
        }
    };
    let draft = Draft {
        run: session.run.as_ref().map(|run| run.id.as_str()),
        extension: Some((SENDER, command.source())),
        ..draft.caused_by(Some(command.id()))
    };
    let id = emitter.new_id();
    emitter.publish(&mut session.origin, id, draft)
}
