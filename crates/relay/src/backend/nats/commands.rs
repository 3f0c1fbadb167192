//! Calls between relays, by request and reply: nothing is stored for later, and nothing is retried.

use std::sync::Arc;

use async_nats::{Message, Request, RequestErrorKind, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tapline_core::aep::{Capture, Event, has_expired};
use tapline_core::command::ways_to_emitter;

use super::log::{REQUEST_TIMEOUT, json};
use super::receipts::{Account, bytes};
use super::{Member, unavailable};
use crate::backend::{Backend, UNAVAILABLE};
use crate::hub::{PeerId, QUERY_TIMEOUT, Query, read_event};
use crate::{Refusal, downlevel};

const CALLS_AT_ONCE: usize = 1024;

impl Member {
    /// Hands a command to the relay of its session's emitter. If that relay does not answer, the
    /// command may have arrived, so it is not refused: its sender sees that no ack comes.
    pub(super) async fn route(&self, command: &Event) -> Result<(), Refusal> {
        self.check_size(command)?;
        self.logs.live.catch_up().await?;
        let claimants_of = |session| self.directory.lock().claimants(session);
        let claimants = ways_to_emitter(command).map(claimants_of).find(|all| !all.is_empty());
        let mut claimants = claimants.unwrap_or_default();
        if claimants.len() > 1 {
            // An emitter is back at another relay sooner than its dead relay's claims lapse.
            let asked = claimants.iter().map(|address| self.call(address, "probe", Bytes::new()));
            let mut answers = join_all(asked).await.into_iter();
            claimants.retain(|_| !matches!(answers.next(), Some(Err(_))));
        }
        match &claimants[..] {
            [] => Err(Refusal::no_route()),
            [address] => self.call(address, "command", bytes(command.json())).await,
            _ => Err(Refusal::ambiguous()),
        }
    }

    pub(super) async fn ask_machine(&self, query: &Query) -> Result<Value, Refusal> {
        self.logs.live.catch_up().await?;
        let address = self.directory.lock().answerer(query).ok_or_else(Refusal::machine_away)?;
        let request = Request::new().payload(json(query)).timeout(Some(QUERY_TIMEOUT));
        match self.client.send_request(subject(&address, "query"), request).await {
            Ok(reply) => serde_json::from_slice(&reply.payload).map_err(unavailable),
            Err(error) if error.kind() == RequestErrorKind::TimedOut => Err(Refusal::timeout()),
            Err(_) => Err(Refusal::machine_away()),
        }
    }

    /// Returns when every relay that answers has caught up with the devices.
    pub(super) async fn spread_devices(&self) {
        self.logs.live.catch_up().await.ok();
        let address = |(relay, _): &(&str, _)| format!("{relay}.0");
        let relays: Vec<_> = self.directory.lock().relays().iter().map(address).collect();
        join_all(relays.iter().map(|relay| self.call(relay, "devices", Bytes::new()))).await;
    }

    pub(super) async fn listen(&self) -> Result<Subscriber, Refusal> {
        self.client.subscribe(format!("tapline.relay.{}.*.*", self.id)).await.map_err(unavailable)
    }

    pub(super) async fn answer_calls(self: Arc<Self>, calls: Subscriber) {
        calls.for_each_concurrent(CALLS_AT_ONCE, |call| self.answer_call(call)).await;
    }

    /// An error means that the call had no effect.
    async fn call(&self, address: &str, verb: &str, payload: Bytes) -> Result<(), Refusal> {
        let request = Request::new().payload(payload).timeout(Some(REQUEST_TIMEOUT));
        let reply = match self.client.send_request(subject(address, verb), request).await {
            Ok(reply) => reply,
            Err(error) if error.kind() == RequestErrorKind::NoResponders => {
                return Err(Refusal::no_route());
            }
            Err(error) => {
                tracing::debug!("a relay did not answer a call: {error}");
                return Ok(());
            }
        };
        let refusal: Option<(String, String)> =
            serde_json::from_slice(&reply.payload).unwrap_or_default();
        let Some((code, detail)) = refusal else { return Ok(()) };
        let known = ["no-route", "unsupported", "expired"].into_iter().find(|known| *known == code);
        Err(Refusal::new(known.unwrap_or(UNAVAILABLE), detail))
    }

    async fn answer_call(&self, call: Message) {
        let mut tokens = call.subject.rsplit('.');
        let verb = tokens.next().unwrap_or_default();
        let peer = tokens.next().and_then(|peer| peer.parse().map(PeerId).ok());
        let answer = if verb == "query" {
            let answer = self.answer_query(peer, &call.payload).await;
            answer.unwrap_or_else(|it| json!({ "error": it.code, "detail": it.detail }))
        } else {
            json!(self.obey(verb, peer, &call.payload).await.err().map(|it| (it.code, it.detail)))
        };
        if let Some(reply) = call.reply {
            self.client.publish(reply, json(&answer)).await.ok();
        }
    }

    async fn answer_query(&self, peer: Option<PeerId>, payload: &[u8]) -> Result<Value, Refusal> {
        let query = serde_json::from_slice(payload).map_err(unavailable)?;
        let answer = self.hub.lock().send_query(peer, &query)?;
        answer.await
    }

    async fn obey(&self, verb: &str, peer: Option<PeerId>, payload: &[u8]) -> Result<(), Refusal> {
        let peer = peer.ok_or_else(Refusal::no_route)?;
        match verb {
            "devices" => self.logs.devices.catch_up().await,
            "probe" => self.hub.lock().enrolment(peer).map(drop).ok_or_else(Refusal::no_route),
            "command" => {
                let command = str::from_utf8(payload).ok().and_then(|text| read_event(text).ok());
                let command = command.filter(Event::is_command).ok_or_else(Refusal::no_route)?;
                // A relay that was cut off or paused may find an old call waiting.
                self.readiness()?;
                if has_expired(&command, self.time().unix_millis) {
                    return Err(Refusal::expired());
                }
                self.hub.lock().hand_over(peer, &command)?;
                if let Err(refusal) = self.record(&command).await {
                    tracing::warn!("a command is missing from the stream: {}", refusal.detail);
                }
                Ok(())
            }
            _ => Err(Refusal::no_route()),
        }
    }

    /// What a person typed is kept only as the emitter repeats it, redacted and within its ceiling.
    async fn record(&self, command: &Event) -> Result<(), Refusal> {
        let kept = downlevel::within_ceiling(command, Capture::Metadata).unwrap_or_default();
        let account = Account::new(None);
        self.append(&read_event(&kept)?, &account).await?;
        self.confirm(&account).await
    }
}

fn subject(address: &str, verb: &str) -> String {
    format!("tapline.relay.{address}.{verb}")
}
