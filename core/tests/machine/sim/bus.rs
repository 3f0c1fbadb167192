//! Bus events in the shapes that OpenCode 1.19 sends, all of [`SESSION`] unless moved by [`of`].

use serde_json::{Value, json};

use super::{DIRECTORY, SESSION};

pub(crate) fn event(name: &str, mut properties: Value) -> Value {
    properties["sessionID"] = SESSION.into();
    holding(json!({ "id": "evt_1", "type": name }), "properties", properties)
}

/// An event of OpenCode 2.
pub(crate) fn event_v2(name: &str, mut data: Value) -> Value {
    data["sessionID"] = SESSION.into();
    json!({ "id": "evt_1", "type": name, "data": data })
}

pub(crate) fn of(session: &str, mut event: Value) -> Value {
    fn rename(value: &mut Value, session: &str) {
        match value {
            Value::String(text) if text == SESSION => session.clone_into(text),
            Value::Object(members) => members.values_mut().for_each(|it| rename(it, session)),
            _ => {}
        }
    }
    rename(&mut event, session);
    event
}

pub(crate) fn within(directory: &str, event: Value) -> Value {
    holding(json!({ "directory": directory }), "payload", event)
}

pub(crate) fn connected() -> Value {
    json!({ "payload": { "id": "evt_0", "type": "server.connected", "properties": {} } })
}

pub(crate) fn connected_v1_0() -> Value {
    json!({ "payload": { "type": "server.connected", "properties": {} } })
}

pub(crate) fn connected_v2() -> Value {
    json!({ "id": "evt_0", "type": "server.connected", "data": {} })
}

pub(crate) fn created() -> Value {
    event("session.created", json!({ "info": { "id": SESSION } }))
}

pub(crate) fn titled(title: &str) -> Value {
    event("session.updated", json!({ "info": { "id": SESSION, "title": title, "version": "1" } }))
}

/// A piece of text. The agent's has times, and the user's has none.
pub(crate) fn said(message: &str, text: &str, time: Value) -> Value {
    let part = json!({
        "id": format!("prt_{message}"), "type": "text", "sessionID": SESSION,
        "messageID": message, "text": text, "time": time,
    });
    event("message.part.updated", json!({ "part": part }))
}

pub(crate) fn deleted() -> Value {
    event("session.deleted", json!({ "info": { "id": SESSION } }))
}

pub(crate) fn message(mut info: Value) -> Value {
    info["sessionID"] = SESSION.into();
    event("message.updated", json!({ "info": info }))
}

pub(crate) fn prompt(id: &str) -> Value {
    message(json!({ "id": id, "role": "user" }))
}

pub(crate) fn busy() -> Value {
    event("session.status", json!({ "status": { "type": "busy" } }))
}

/// Every flip to idle is broadcast as these two.
pub(crate) fn idle() -> [Value; 2] {
    let status = event("session.status", json!({ "status": { "type": "idle" } }));
    [status, event("session.idle", json!({}))]
}

pub(crate) fn error(name: &str) -> Value {
    event("session.error", json!({ "error": { "name": name, "data": { "message": "it broke" } } }))
}

pub(crate) fn tool(call: &str, status: &str) -> Value {
    tool_state(call, json!({ "status": status, "input": { "command": "ls" } }))
}

pub(crate) fn tool_state(call: &str, state: Value) -> Value {
    let part = json!({
        "type": "tool", "sessionID": SESSION, "messageID": "msg_a",
        "callID": call, "tool": "bash", "state": state,
    });
    event("message.part.updated", json!({ "part": part }))
}

pub(crate) fn ask(id: &str) -> Value {
    ask_to_run(id, "touch x")
}

pub(crate) fn ask_to_run(id: &str, command: &str) -> Value {
    let ask = json!({
        "id": id, "permission": "bash", "patterns": [command], "always": ["touch *"],
        "metadata": { "command": command }, "tool": { "messageID": "msg_a", "callID": "call_1" },
    });
    event("permission.asked", ask)
}

pub(crate) fn replied(id: &str, reply: &str) -> Value {
    event("permission.replied", json!({ "requestID": id, "reply": reply }))
}

pub(crate) fn question(id: &str) -> Value {
    let options = json!([{ "label": "Red" }, { "label": "Blue" }]);
    let questions = json!([{ "question": "Which colour?", "options": options, "custom": false }]);
    event("question.asked", json!({ "id": id, "questions": questions }))
}

pub(crate) fn todos(todos: &[(&str, &str)]) -> Value {
    let todos =
        todos.iter().map(|(content, status)| json!({ "content": content, "status": status }));
    event("todo.updated", json!({ "todos": todos.collect::<Value>() }))
}

/// The line in which a plugin forwards an event.
pub(crate) fn forwarded(event: Value) -> Value {
    holding(json!({ "kind": "bus", "directory": DIRECTORY }), "event", event)
}

/// The line in which a plugin reports that it holds `permission.ask` open, as it does on 1.0.
pub(crate) fn held_hook(id: &str) -> Value {
    let permission = json!({ "id": id, "type": "bash", "sessionID": SESSION, "title": "touch x" });
    json!({ "kind": "permission.ask", "directory": DIRECTORY, "permission": permission })
}

/// `json!` would copy the member.
fn holding(mut object: Value, name: &str, member: Value) -> Value {
    object[name] = member;
    object
}
