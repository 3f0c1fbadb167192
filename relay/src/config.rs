//! What a relay is started with.

use std::fmt;
use std::net::SocketAddr;

use tapline_journal::Home;

/// A relay's settings. Printing one hides the token.
#[derive(Clone)]
pub struct Config {
    pub(crate) address: SocketAddr,
    pub(crate) token: Option<String>,
    pub(crate) buffer: usize,
    pub(crate) history: Option<Home>,
}

impl Config {
    /// How many events of a session are kept for replay, unless [`with_buffer`](Self::with_buffer)
    /// says otherwise.
    pub const DEFAULT_BUFFER: usize = 10_000;

    /// A watch-only relay at `address`, which must be a loopback one until there is a token.
    pub fn new(address: SocketAddr) -> Self {
        Self { address, token: None, buffer: Self::DEFAULT_BUFFER, history: None }
    }

    /// Demands this bearer token of every client, and routes commands.
    pub fn with_token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Keeps this many events of each session for replay. The memory for all sessions together
    /// grows in step with it.
    pub fn with_buffer(self, events: usize) -> Self {
        Self { buffer: events, ..self }
    }

    /// Serves this state folder's journal at `/history`. That takes a token, since the journal is
    /// private to its user.
    pub fn with_history(self, home: Home) -> Self {
        Self { history: Some(home), ..self }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Config")
            .field("address", &self.address)
            .field("token", &self.token.as_ref().map(|_| "hidden"))
            .field("buffer", &self.buffer)
            .field("history", &self.history)
            .finish()
    }
}
