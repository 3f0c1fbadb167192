//! Why serving cannot start or go on.

/// Why serving cannot start or go on. Each message is one line with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, the state folder, or a machine's port.
    #[error(transparent)]
    Host(#[from] tapline_host::Error),
    /// The relay cannot listen as it was told to.
    #[error("{0}; {remedy}", remedy = remedy(.0))]
    Relay(tapline_relay::Error),
    /// The recording of this name cannot be read.
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    /// What has this name is not a recording.
    #[error(
        "{0} holds no events; expected the body of an agent's event stream, in UTF-8, with lines such as `data: {{\"type\":...}}`"
    )]
    NotARecording(String),
    /// The operating system refused, or the caller's own output failed.
    #[error(transparent)]
    System(#[from] std::io::Error),
}

impl From<tapline_journal::Error> for Error {
    fn from(error: tapline_journal::Error) -> Self {
        Self::Host(error.into())
    }
}

fn remedy(error: &tapline_relay::Error) -> &'static str {
    use tapline_relay::Error::{
        Certificate, ExposedWithoutToken, InUse, Listen, Store, UnusableToken,
    };

    match error {
        InUse(_) => "stop the tapline or other program there, or choose another --port",
        Certificate(_) => "check --tls-cert and --tls-key",
        Listen { cause, .. } if cause.kind() == std::io::ErrorKind::PermissionDenied => {
            "a port below 1024 needs privileges, so choose another --port and forward to it"
        }
        ExposedWithoutToken(_) => "leave out --no-token, or use --host 127.0.0.1",
        Store(_) => "check the servers, and --nats, its credentials and --replicas",
        UnusableToken => "change or unset AEP_TOKEN",
        _ => "check --host and --port",
    }
}
