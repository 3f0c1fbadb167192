//! Queries: what a reader asks of the machine that has a session. The host finds the answer, which
//! passes the capture ceiling. Neither is an event, so neither is journalled.
//!
//! ```text
//! relay:   {"type":"query","id":7,"name":"diff","session":"…","arguments":{…}}
//! machine: {"type":"answer","id":7,"capture":"redacted","incomplete":[],"data":{…}}
//!          {"type":"answer","id":7,"error":"busy","detail":"…"}
//! ```

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::aep::MAX_EVENT_BYTES;
use crate::capture::Gate;
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::{Config, Effect, Id, Query, QueryKind, limits};

const TIMEOUT: Duration = Duration::from_secs(20);
const AT_ONCE: usize = 4;
/// All the content of an answer. With its escapes it must fit a frame.
const CONTENT_BYTES: usize = MAX_EVENT_BYTES / 4 * 3;

#[derive(Deserialize)]
struct Asked {
    id: u64,
    #[serde(flatten)]
    query: Query,
}

/// Takes a query from the relay's `socket`.
pub(crate) fn ask(socket: Id, frame: &[u8], config: &Config, effects: &mut Effects) {
    let asked = serde_json::from_slice::<Asked>(frame).ok();
    let Some(Asked { id: number, query }) =
        asked.filter(|it| it.query.session.len() <= limits::ID_BYTES)
    else {
        return effects.skip_malformed("query", "not a known shape");
    };
    let Some(kind) = config.queries.iter().find(|kind| kind.name == query.name) else {
        return effects.send(socket, failure(number, "unsupported", "there is no such query"));
    };
    let under_way = effects.exchanges.purposes().filter(|(_, it)| matches!(it, Purpose::Query(..)));
    if under_way.count() == AT_ONCE {
        return effects.send(socket, failure(number, "busy", "the machine is busy; try again"));
    }
    effects.ask(Purpose::Query(*kind, socket, number), TIMEOUT, |id| Effect::Query { id, query });
}

/// The frame that gives the relay what the host has found.
pub(crate) fn answer(kind: &QueryKind, number: u64, reply: &Reply, gate: Gate<'_>) -> String {
    let gate = gate.sharing(CONTENT_BYTES);
    let frame = match (&reply.failure, serde_json::from_slice(&reply.body)) {
        (None, Ok(data)) => {
            let data = within(data, kind.metadata, &gate);
            let (capture, incomplete) = (gate.honoured().as_str(), gate.omissions());
            json!({
                "type": "answer", "id": number, "capture": capture, "incomplete": incomplete,
                "data": data,
            })
            .to_string()
        }
        (cause, _) => {
            let cause = gate.text(cause.as_deref());
            failure(number, "failed", cause.as_deref().unwrap_or("the machine's log says why"))
        }
    };
    match frame.len() <= MAX_EVENT_BYTES {
        true => frame,
        false => failure(number, "failed", "the answer is over 1 MiB"),
    }
}

/// The value without the content that the ceiling keeps back.
fn within(value: Value, metadata: &str, gate: &Gate<'_>) -> Option<Value> {
    Some(match value {
        Value::String(text) => gate.text(Some(&text))?.into(),
        Value::Array(items) => {
            items.into_iter().filter_map(|it| within(it, metadata, gate)).collect()
        }
        Value::Object(members) => {
            Value::from_iter(members.into_iter().filter_map(|(key, value)| {
                let is_metadata = metadata.split(' ').any(|name| name == key);
                Some((key, if is_metadata { value } else { within(value, metadata, gate)? }))
            }))
        }
        plain => plain,
    })
}

fn failure(number: u64, code: &str, detail: &str) -> String {
    json!({ "type": "answer", "id": number, "error": code, "detail": detail }).to_string()
}
