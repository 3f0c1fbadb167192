//! The commands that an embedder gives its own machine.

use serde_json::{Value, json};
use tapline_core::aep::{EnvelopeError, Event, VERSION};

/// A command for [`Handle::send`](crate::Handle::send). Sending the same one again repeats its
/// ack, and never its effect.
#[derive(Debug, Clone)]
pub struct Command(Value);

impl Command {
    /// Answers an `attention.requested` with one of its options, such as `once` or `reject`.
    pub fn choose(request: &Event, option: &str) -> Self {
        Self::answer(request, json!({ "option": option }))
    }

    /// Answers an `attention.requested` with AEP's `answer` object: `option`, `text` or `values`.
    pub fn answer(request: &Event, answer: Value) -> Self {
        let session = request.session().unwrap_or_default();
        let mut command =
            Self::new("control.attention.respond", session, json!({ "answer": answer }));
        (command.0["subject"], command.0["cause"]) = (request.id().into(), request.id().into());
        command
    }

    /// Cancels the session's open run.
    pub fn cancel(session: &str) -> Self {
        Self::new("control.cancel", session, json!({ "scope": "run" }))
    }

    /// Sends the session a prompt. The machine's `accept_prompts` must be on.
    pub fn send_input(session: &str, text: &str) -> Self {
        Self::new("x.tapline.control.send_input", session, json!({ "text": text }))
    }

    /// Names the sender in the journal. Without this it is `embedder`.
    pub fn by(mut self, name: &str) -> Self {
        self.0["agent"] = name.into();
        self
    }

    pub(crate) fn to_event(&self) -> Result<Event, EnvelopeError> {
        Event::parse(&self.0.to_string())
    }

    fn new(kind: &str, session: &str, data: Value) -> Self {
        let (now, chance) = (jiff::Timestamp::now(), getrandom::u64().unwrap_or_default());
        Self(json!({
            "aep": VERSION,
            "id": ulid::Ulid::from_parts(now.as_millisecond().unsigned_abs(), chance.into()).to_string(),
            "type": kind,
            "time": format!("{now:.3}"),
            "source": "aep://localhost/agent/tapline/embedder",
            "agent": "embedder",
            "session": session,
            "severity": "notice",
            "capture": "full",
            "data": data,
        }))
    }
}
