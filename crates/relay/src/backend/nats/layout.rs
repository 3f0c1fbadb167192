//! What a fleet keeps in JetStream, and under which names.
//!
//! A subject may hold no space, dot or wildcard, and a key even less. So no text of an agent's is
//! ever in one: its digest is.
//!
//! | Name | Holds | For |
//! |---|---|---|
//! | Stream `tapline-events` | Each event as it came, and each delivered command at `metadata` | `retain_days` |
//! | Bucket `tapline-live` | Heartbeats, the leader's lease, claims, and hashes of pairing codes | 10 minutes, unless renewed |
//! | Bucket `tapline-devices` | Names, roles and tokens' hashes, and the alerts' keys, subscriptions and deliveries | Ever |
//! | Bucket `tapline-requests` | Open requests, with their details | Until they close, or are unclaimed and older than `retain_days` |
//! | Bucket `tapline-sessions` | Whose each session is, and the list of earlier ones | `retain_days` |

use std::time::Duration;

use async_nats::Client;
use async_nats::jetstream::context::ContextBuilder;
use async_nats::jetstream::stream::{Config, DiscardPolicy};
use sha2::{Digest, Sha256};
use tapline_core::aep::{Event, Severity};
use tokio::time::Instant;

use super::log::{Log, REQUEST_TIMEOUT};
use super::{Nats, wait_for};

/// How long a key of the `live` bucket lasts, unless it is written again.
pub(super) const LIVE_AGE: Duration = Duration::from_secs(10 * 60);
const USUAL_RETENTION: Duration = Duration::from_hours(7 * 24);
/// An emitter may send an event again long after this, so every reader drops repeats too.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(2 * 60);

pub(super) struct Logs {
    /// `kept.SESSION` and `debug`: one event each, as it came.
    pub(super) events: Log,
    /// `relay.RELAY`, `leader`, `emitter.RELAY.PEER`, `claim.RELAY.PEER.SESSION` and `code.HASH`.
    pub(super) live: Log,
    /// `device.NAME`, `use.ID` and `shared.NAME`.
    pub(super) devices: Log,
    /// `open.DIGEST`, and `through`: the place in the stream up to which those are complete.
    pub(super) requests: Log,
    /// `holder.SESSION` and `row.DIGEST`.
    pub(super) sessions: Log,
}

impl Logs {
    pub(super) fn new(client: &Client, nats: &Nats, retention: Option<Duration>) -> Self {
        // `receipts` bounds what is in flight.
        let context = ContextBuilder::new().timeout(REQUEST_TIMEOUT).max_ack_inflight(1 << 16);
        let context = context.build(client.clone());
        let retention = retention.unwrap_or(USUAL_RETENTION);
        let stream = |name: String, max_age: Duration| Config {
            name,
            max_age,
            num_replicas: nats.replicas,
            duplicate_window: match max_age.is_zero() {
                true => DUPLICATE_WINDOW,
                false => DUPLICATE_WINDOW.min(max_age),
            },
            ..Config::default()
        };
        // As NATS's own tools make one, so that `nats kv` reads it.
        let bucket = |name: &str, max_age| {
            let config = Config {
                max_messages_per_subject: 1,
                discard: DiscardPolicy::New,
                allow_rollup: true,
                deny_delete: true,
                ..stream(format!("KV_tapline-{name}"), max_age)
            };
            Log::new(context.clone(), config, format!("$KV.tapline-{name}."))
        };
        let events = stream("tapline-events".to_owned(), retention);
        Self {
            events: Log::new(context.clone(), events, "tapline.events.".to_owned()),
            live: bucket("live", LIVE_AGE),
            devices: bucket("devices", Duration::ZERO),
            requests: bucket("requests", Duration::ZERO),
            sessions: bucket("sessions", retention),
        }
    }

    /// Makes those that are missing. One that exists is left as its operator has it.
    pub(super) async fn create(&self, deadline: Instant) -> Result<(), String> {
        for log in [&self.events, &self.live, &self.devices, &self.requests, &self.sessions] {
            let (name, wanted) = (&log.config.name, log.config.num_replicas);
            let info = wait_for("JetStream", deadline, || log.open()).await?;
            if info.config.num_replicas < wanted {
                let has = info.config.num_replicas;
                tracing::warn!(
                    "{name} was made with {has} of the {wanted} replicas asked for; `nats stream edit` changes that"
                );
            }
        }
        Ok(())
    }
}

/// Where an event goes in the stream. History reads one session's subject, and no debug event.
pub(super) fn key_of(event: &Event) -> String {
    match event.session() {
        _ if event.severity() == Severity::Debug && event.position().is_some() => "debug".into(),
        session => session_key(session.unwrap_or_default()),
    }
}

pub(super) fn session_key(session: &str) -> String {
    format!("kept.{}", digest(&[session]))
}

/// The `Nats-Msg-Id`. An emitter repeats its ack for a repeated command, and that must get through.
pub(super) fn message_id(event: &Event) -> Option<String> {
    let is_ack = matches!(event.kind(), "control.accepted" | "control.rejected");
    (!is_ack).then(|| digest(&[event.source(), event.session().unwrap_or_default(), event.id()]))
}

/// 32 hexadecimal digits, distinct for distinct lists.
pub(super) fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    tapline_common::names::hex(&hasher.finalize()[..16])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::event;

    #[test]
    fn a_sessions_name_is_one_token_of_a_subject_that_later_releases_must_keep() {
        let key = |session: &str| key_of(&event(json!({ "session": session })));
        assert_eq!(key("s"), "kept.5cdb4a38438cecd2bd30f7dc699391ea");
        for name in ["a.b", "*", ">", "a b\r\nPUB x 0", "é"] {
            assert!(key(name)[5..].bytes().all(|byte| byte.is_ascii_hexdigit()), "{name}");
        }
        assert_ne!(digest(&["ab", "c"]), digest(&["a", "bc"]));
    }
}
