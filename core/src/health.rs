//! What `/healthz` reports.

use serde::Serialize;

/// The state of a machine's links, and what it has had to drop.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// False while the journal cannot be written.
    pub ok: bool,
    /// The profile's name.
    pub agent: &'static str,
    /// Whether the relay has answered the hello.
    pub relay: bool,
    /// Whether the agent's stream is attached or, without a bridge, a plugin is connected.
    pub source: bool,
    /// Whether the bridge's gate is honoured. Always true without a bridge.
    pub control: bool,
    /// Whether a primary bridge is configured.
    pub primary: bool,
    /// Connected plugins.
    pub plugins: usize,
    /// Why the journal cannot be written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journal_error: Option<String>,
    /// Frames, messages and commands that could not be read.
    pub malformed: u64,
    /// Those refused for passing a limit.
    pub over_limit: u64,
    /// Events that the relay never got, because it was slow or away.
    pub dropped: u64,
}

impl Health {
    /// The same machine as its plugins see it, for one that has a bridge as well.
    pub fn of_daemon(self) -> Self {
        Self { source: self.plugins > 0, control: true, ..self }
    }
}
