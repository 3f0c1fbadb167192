//! Why alerts cannot start, or a device cannot subscribe.

use std::io;

/// Why alerts cannot start, or a device cannot subscribe.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is wrong, or a stored file cannot be used.
    #[error(transparent)]
    Setting(#[from] tapline_host::Error),
    /// A device sent a subscription that cannot be taken, for this reason.
    #[error("{0}")]
    Subscription(String),
    /// A device sent a subscription that its push service has ended.
    #[error("the push service has ended this subscription; the browser must make a new one")]
    Unsubscribed,
    /// The operating system refused a thread, or random bytes.
    #[error(transparent)]
    System(#[from] io::Error),
}

impl From<tapline_journal::Error> for Error {
    fn from(error: tapline_journal::Error) -> Self {
        Self::Setting(error.into())
    }
}
