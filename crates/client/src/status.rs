//! What a relay says beside its events: what it can do, whom it takes this for, and who is connected.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tapline_common::state::Role;

use crate::session::string;

/// What a relay has told on one connection.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RelayStatus {
    /// The device whose token is in use, unless that is the owner's.
    pub identity: Option<Identity>,
    /// The claims on sessions when the connection was made (AEP-0003 §4.1), if it tells.
    pub roster: Option<Vec<Claim>>,
    /// The machines that have joined it.
    pub machines: Vec<JoinedMachine>,
    /// How many events it no longer held when it was last subscribed to, if it tells.
    pub evicted: u64,
    /// Open requests that it had no room for.
    pub(crate) unkept_requests: u64,
    pub(crate) capabilities: Value,
    /// The least by which its clock is ahead of this machine's, if its hello told the time.
    pub(crate) clock_lead: Option<SignedDuration>,
    /// Whether its store had just come back, so that emitters may not have.
    pub(crate) is_recovering: bool,
}

/// The device whose token is in use. The owner's token has none.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    /// The name that the record gives it.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// All that it sends must have this `source`, or one below it.
    pub source: String,
}

/// A machine that has joined the relay.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct JoinedMachine {
    /// Its name, which is the host of its sessions.
    pub name: String,
    /// The sources of its sessions are below this.
    pub source: String,
    /// Whether it has no connection to the relay.
    pub away: bool,
    /// When it went away, in RFC 3339.
    pub since: Option<String>,
}

/// A connected emitter's claim on a session (AEP-0003 §4.1).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Claim {
    /// The session's id.
    pub session: String,
    /// The emitter's agent, such as `opencode`.
    pub agent: String,
    /// The emitter's name for itself.
    pub instance: Option<String>,
    /// The source that its token is bound to, if it is a device.
    pub source: Option<String>,
    /// The types of the commands that it takes.
    pub accepts: Vec<String>,
    /// How long it may take to acknowledge one.
    pub ack_window: Option<Duration>,
}

impl RelayStatus {
    pub(crate) fn of_hello(hello: &Value) -> Self {
        let time = hello["now"].as_i64().and_then(|it| Timestamp::from_millisecond(it).ok());
        Self {
            identity: Identity::deserialize(&hello["you"]).ok(),
            capabilities: hello["capabilities"].clone(),
            clock_lead: time.map(|time| time.duration_since(Timestamp::now())),
            is_recovering: hello["recovering"] == true,
            ..Self::default()
        }
    }

    /// Whether it can replay sessions that a consumer does not know by name.
    pub fn has_history(&self) -> bool {
        let [replay, roster] = ["replay", "roster"].map(|name| &self.capabilities[name]);
        replay["all"] == true || (replay.is_object() && roster.is_object())
    }
}

impl Claim {
    /// A relay that does not group its roster gives an entry for each session.
    pub(crate) fn read(entry: &Value) -> impl Iterator<Item = Self> {
        let declared = Self {
            session: String::new(),
            agent: string(&entry["agent"]).unwrap_or_default(),
            instance: string(&entry["instance"]),
            source: string(&entry["source"]),
            accepts: Vec::deserialize(&entry["control"]["accepts"]).unwrap_or_default(),
            ack_window: entry["control"]["ack_window_ms"].as_u64().map(Duration::from_millis),
        };
        let grouped = entry["sessions"].as_array().into_iter().flatten();
        let sessions = grouped.chain([&entry["session"]]).filter_map(string);
        sessions.map(move |session| Self { session, ..declared.clone() })
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, role, .. } = self;
        write!(formatter, "{name} has the role {role}, which may {}", role.powers())
    }
}
