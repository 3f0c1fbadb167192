//! How a relay reaches NATS.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;
use tapline_core::aep::MAX_EVENT_BYTES;
use tokio::time::Instant;

use super::{Fault, wait_for};
use crate::tls::client_config;

/// How long a relay that starts waits for a server that was started with it.
const CONNECT_PATIENCE: Duration = Duration::from_secs(20);
/// A server that hangs is left after three of these.
const PING_INTERVAL: Duration = Duration::from_secs(3);

/// The NATS servers of a fleet. Printing it hides their URLs, which may hold a password.
#[derive(Clone, derive_more::Debug)]
#[non_exhaustive]
pub struct Nats {
    #[debug(skip)]
    servers: String,
    /// A `.creds` file, with a user's JWT and seed.
    pub credentials: Option<PathBuf>,
    /// PEM certificates to trust in place of the system's. TLS is then required.
    pub authority: Option<PathBuf>,
    /// The PEM files of a client certificate and its key. TLS is then required.
    pub certificate: Option<(PathBuf, PathBuf)>,
    /// How many servers hold the stream and each bucket, if this relay is the one to make them.
    pub replicas: usize,
}

impl Nats {
    /// `servers` has URLs between commas, each `nats://` or `tls://`. One may name `USER:PASSWORD@`
    /// or `TOKEN@` for them all.
    pub fn new(servers: impl Into<String>) -> Self {
        let servers = servers.into();
        Self { servers, credentials: None, authority: None, certificate: None, replicas: 1 }
    }

    pub(super) async fn connect(&self) -> Result<Client, String> {
        let servers = self.addresses()?;
        let names = servers.iter().map(|server| format!("{}:{}", server.host(), server.port()));
        let names = names.collect::<Vec<_>>().join(", ");
        let options = self.options(&servers).await?;
        let connect = || async {
            options.clone().connect(&servers).await.map_err(|error| Fault {
                words: format!("cannot connect to NATS at {names}: {error}"),
                is_lasting: !is_absent(&error),
            })
        };
        let client = wait_for("NATS", Instant::now() + CONNECT_PATIENCE, connect).await?;
        if !client.server_info().jetstream {
            return Err(format!(
                "NATS at {names} has no JetStream, which `nats-server -js` starts"
            ));
        }
        if let limit @ ..MAX_EVENT_BYTES = client.max_payload() {
            tracing::warn!("NATS has a max_payload of {limit} bytes, so larger events are refused");
        }
        Ok(client)
    }

    fn addresses(&self) -> Result<Vec<ServerAddr>, String> {
        let urls = self.servers.split(',').map(str::trim).filter(|url| !url.is_empty());
        let usable = |server: &ServerAddr| !server.is_websocket() && !server.host().is_empty();
        let servers: Option<Vec<_>> = urls.map(|url| url.parse().ok().filter(usable)).collect();
        let fault = "expected URLs such as nats://HOST:4222 or tls://HOST:4222, between commas";
        servers.filter(|servers| !servers.is_empty()).ok_or(fault.to_owned())
    }

    async fn options(&self, servers: &[ServerAddr]) -> Result<ConnectOptions, String> {
        let needs_tls = self.authority.is_some()
            || self.certificate.is_some()
            || servers.iter().any(ServerAddr::tls_required);
        let mut options = ConnectOptions::new()
            .name("tapline relay")
            .require_tls(needs_tls)
            .ping_interval(PING_INTERVAL)
            .event_callback(async |event| match event {
                Event::Disconnected => tracing::warn!("lost a NATS server; reconnecting"),
                // Such as a subject that this user may not use.
                Event::ServerError(error) => tracing::warn!("NATS says: {error}"),
                _ => {}
            });
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match servers.iter().find_map(|it| Some((it.username()?, it.password()))) {
            Some((user, Some(password))) => {
                options.user_and_password(decode(user), decode(password))
            }
            Some((token, None)) => options.token(decode(token)),
            None => options,
        };
        if let Some(path) = &self.credentials {
            let unusable =
                |error| format!("cannot use the credentials {}: {error}", path.display());
            options = options.credentials_file(path).await.map_err(unusable)?;
        }
        if self.authority.is_some() || self.certificate.is_some() {
            let tls = client_config(self.authority.as_deref(), self.certificate.as_ref())?;
            options = options.tls_client_config(tls);
        }
        Ok(options)
    }
}

/// Whether no server is there yet, as opposed to one that has refused this relay.
fn is_absent(error: &ConnectError) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    matches!(error.kind(), ConnectErrorKind::Dns | ConnectErrorKind::TimedOut)
        || cause.is_some_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_listed_as_nats_users_list_them() {
        let servers = Nats::new("nats://me:s3cret@a:1, tls://b,c:3,").addresses().unwrap();
        let places: Vec<_> = servers.iter().map(|it| (it.host(), it.port())).collect();
        assert_eq!(places, [("a", 1), ("b", 4222), ("c", 3)]);
        for wrong in ["", " , ", "http://me:s3cret@a", "ws://a", "nats://", "nats://a:port"] {
            let nats = Nats::new(wrong);
            assert!(!format!("{nats:?} {}", nats.addresses().unwrap_err()).contains("s3cret"));
        }
    }
}
