//! What a relay is started with.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tapline_journal::Home;

use crate::hub::USUAL_PEERS;
use crate::tls::{Acme, Certificate};

/// A relay's settings. Printing one hides the token. To a `with_` method, `None` means the default.
#[derive(Clone, derive_more::Debug)]
pub struct Config {
    pub(crate) address: SocketAddr,
    #[debug(skip)]
    pub(crate) token: Option<String>,
    pub(crate) buffer: Option<usize>,
    connections: Option<usize>,
    #[cfg(feature = "nats")]
    pub(crate) nats: Option<crate::Nats>,
    pub(crate) history: Option<Home>,
    pub(crate) devices: Option<Home>,
    pub(crate) retention: Option<Duration>,
    pub(crate) certificate: Option<Certificate>,
    pub(crate) public_url: Option<String>,
    pub(crate) rules: Option<ReadRules>,
}

/// Gives the text of the rules that a hub shares, if it has any, or else why it cannot.
pub(crate) type ReadRules = fn() -> Result<Option<String>, String>;

impl Config {
    /// How many events of a session are kept for replay, unless [`with_buffer`](Self::with_buffer)
    /// says otherwise.
    pub const DEFAULT_BUFFER: usize = 10_000;

    /// A watch-only relay at `address`, which must be a loopback one until there is a token.
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            token: None,
            buffer: None,
            connections: None,
            #[cfg(feature = "nats")]
            nats: None,
            history: None,
            devices: None,
            retention: None,
            certificate: None,
            public_url: None,
            rules: None,
        }
    }

    /// Demands this bearer token of every client, and routes commands.
    pub fn with_token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Also admits this state folder's devices, and takes its pairing codes, if there is a token.
    /// With [`with_history`](Self::with_history), their sessions are copied to its journal.
    pub fn with_devices(self, home: impl Into<Option<Home>>) -> Self {
        Self { devices: home.into(), ..self }
    }

    /// Deletes the copy of a device's session once that has been quiet for this long.
    pub fn with_retention(self, age: impl Into<Option<Duration>>) -> Self {
        Self { retention: age.into(), ..self }
    }

    /// Speaks TLS with these PEM files, which are read again when they change. Plain HTTP is then
    /// for loopback alone, where the relay listens too.
    pub fn with_certificate(self, chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        let files = Certificate::Files { chain: chain.into(), key: key.into() };
        Self { certificate: Some(files), ..self }
    }

    /// As [`with_certificate`](Self::with_certificate), with one that the relay orders and renews.
    pub fn with_acme(self, acme: Acme) -> Self {
        Self { certificate: Some(Certificate::Acme(acme)), ..self }
    }

    /// The base URL at which other devices reach the relay. A page from there may use it.
    pub fn with_public_url(self, url: &str) -> Self {
        Self { public_url: Some(url.trim_end_matches('/').to_owned()), ..self }
    }

    /// Serves what `read` gives to the machines that follow this relay's rules. It may block.
    #[must_use]
    pub fn with_rules(self, read: fn() -> Result<Option<String>, String>) -> Self {
        Self { rules: Some(read), ..self }
    }

    /// Keeps this many events of each session for replay. The memory for all sessions together
    /// grows in step with it, and no session is left to the history sooner.
    pub fn with_buffer(self, events: impl Into<Option<usize>>) -> Self {
        Self { buffer: events.into(), ..self }
    }

    /// Serves this state folder's journal at `/history`. That takes a token, since the journal is
    /// private to its user. Of the sessions at rest that it has, only the latest are then replayed.
    pub fn with_history(self, home: impl Into<Option<Home>>) -> Self {
        Self { history: home.into(), ..self }
    }

    /// Takes this many streams and sockets at once: 256 unless it is said, or 4,096 in a fleet.
    /// The room for sessions, claims and replay grows with each 256.
    pub fn with_max_connections(self, connections: impl Into<Option<usize>>) -> Self {
        Self { connections: connections.into(), ..self }
    }

    /// Makes the relay one of a fleet, whose events, claims and devices are in NATS. That takes a
    /// token. A state folder's history and devices are then not used.
    #[cfg(feature = "nats")]
    pub fn with_nats(self, nats: crate::Nats) -> Self {
        Self { nats: Some(nats), ..self }
    }

    pub(crate) fn connections(&self) -> usize {
        #[cfg(feature = "nats")]
        if self.nats.is_some() {
            return self.connections.unwrap_or(16 * USUAL_PEERS);
        }
        self.connections.unwrap_or(USUAL_PEERS)
    }
}
