//! Hands a query to the machine that has its session, and its answer to the one who asked. Nothing
//! of either is kept.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use super::{Hub, Outgoing, PeerId};
use crate::Refusal;

/// A machine gives up on a query before this.
pub(crate) const QUERY_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_QUERIES: usize = 256;

#[derive(Serialize, Deserialize)]
pub(crate) struct Query {
    pub(crate) name: String,
    pub(crate) session: String,
    /// That of the session's events.
    pub(crate) source: String,
    pub(crate) arguments: BTreeMap<String, String>,
}

/// Those that wait for an answer, by number.
#[derive(Default)]
pub(super) struct Queries {
    waiting: BTreeMap<u64, (PeerId, oneshot::Sender<Value>)>,
    last: u64,
}

impl Query {
    /// Whether the session is of the emitter that declared this. An old one has no claim to say so.
    pub(crate) fn is_for(&self, declared: &Map<String, Value>) -> bool {
        let Some(queries) = declared.get("queries") else { return false };
        // A device's source is the relay's own word.
        let host = declared.get("source").unwrap_or(&queries["source"]).as_str();
        let agent = declared.get("agent").and_then(Value::as_str);
        host.zip(agent)
            .is_some_and(|(host, agent)| self.source.starts_with(&format!("{host}/agent/{agent}/")))
    }
}

impl Queries {
    pub(super) fn take_answer(&mut self, from: PeerId, frame: Value) {
        let is_asked = |number: &u64| self.waiting.get(number).is_some_and(|(it, _)| *it == from);
        let number = frame["id"].as_u64().filter(is_asked);
        if let Some((_, asker)) = number.and_then(|number| self.waiting.remove(&number)) {
            drop(asker.send(frame));
        }
    }

    pub(super) fn release(&mut self, peer: PeerId) {
        self.waiting.retain(|_, (asked, _)| *asked != peer);
    }
}

impl Hub {
    /// The connection of this relay that is to answer.
    pub(crate) fn answerer(&self, query: &Query) -> Option<PeerId> {
        let mut emitters = self.peers.iter().filter(|(_, it)| it.emits() && it.outbox.is_open());
        let named =
            emitters.find(|(_, it)| it.greeting.iter().any(|it| query.is_for(&it.declared)));
        named.map(|(id, _)| *id).or(self.claims.on(&query.session).first().map(|claim| claim.peer))
    }

    /// Sends it. What is returned gives the `answer` frame, and needs no lock.
    pub(crate) fn send_query(
        &mut self,
        id: Option<PeerId>,
        Query { name, session, arguments, .. }: &Query,
    ) -> Result<impl Future<Output = Result<Value, Refusal>> + use<>, Refusal> {
        let peer = id.and_then(|id| Some((id, self.peers.get_mut(&id)?)));
        let (id, peer) = peer.ok_or_else(Refusal::machine_away)?;
        if !peer.declares("queries", "names", name) {
            let detail = "the tapline that reports this session cannot answer that";
            return Err(Refusal::new("unsupported", detail));
        }
        let Queries { waiting, last } = &mut self.queries;
        waiting.retain(|_, (_, asker)| !asker.is_closed());
        if waiting.len() == MAX_QUERIES {
            return Err(Refusal::new("busy", "the relay is busy; try again"));
        }
        let (asker, answer) = oneshot::channel();
        *last += 1;
        waiting.insert(*last, (id, asker));
        let frame = json!({
            "type": "query", "id": last, "name": name, "session": session, "arguments": arguments,
        });
        peer.outbox.send(Outgoing::Text(frame.to_string().into()));
        Ok(async {
            let answer = tokio::time::timeout(QUERY_TIMEOUT, answer).await;
            answer.map_err(|_| Refusal::timeout())?.map_err(|_| Refusal::machine_away())
        })
    }
}
