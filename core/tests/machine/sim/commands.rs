//! Commands for [`SESSION`], and where their writes go.

use serde_json::{Value, json};

use super::SESSION;

pub(crate) const REPLY: &str = "/session/ses_1/permissions/per_1";
pub(crate) const ABORT: &str = "/session/ses_1/abort";

pub(crate) fn command(id: &str, kind: &str, data: Value) -> Value {
    json!({
        "aep": "0.1", "id": id, "type": kind, "time": "2027-01-15T08:00:00Z",
        "source": "aep://phone/inbox", "agent": "phone", "session": SESSION, "data": data,
    })
}

pub(crate) fn cancel(id: &str) -> Value {
    command(id, "control.cancel", json!({ "scope": "run" }))
}

pub(crate) fn send(id: &str, text: &str) -> Value {
    command(id, "x.tapline.control.send_input", json!({ "text": text }))
}

pub(crate) fn respond(id: &str, request: &str, answer: Value) -> Value {
    with(command(id, "control.attention.respond", json!({ "answer": answer })), "subject", request)
}

pub(crate) fn choose(id: &str, request: &str, option: &str) -> Value {
    respond(id, request, json!({ "option": option }))
}

pub(crate) fn with(mut command: Value, attribute: &str, value: &str) -> Value {
    command[attribute] = value.into();
    command
}
