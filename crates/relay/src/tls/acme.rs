//! A certificate that is ordered and renewed by ACME, with the TLS-ALPN-01 challenge (RFC 8737).

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::StreamExt;
use futures_util::future::{BoxFuture, FutureExt};
use parking_lot::RwLock;
use rustls_acme::acme::LETS_ENCRYPT_PRODUCTION_DIRECTORY;
use rustls_acme::caches::DirCache;
use rustls_acme::{AcmeConfig, AcmeState, EventError, EventOk, OrderError};
use tokio::time::{sleep, timeout};
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;

use super::client::client_config;

/// Let's Encrypt allows five failed validations an hour. These pauses leave one for a restart.
const PAUSES: [Duration; 3] =
    [Duration::from_mins(2), Duration::from_mins(15), Duration::from_mins(30)];
const LOOK_AT_CLOCK: Duration = Duration::from_secs(30);
/// A renewal may be this late.
const TOLERATED_LAG: Duration = Duration::from_mins(10);

/// Where a certificate is ordered. The authority must reach the relay at the domain's port 443.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Acme {
    /// The name that the certificate is for.
    pub domain: String,
    /// Keeps the account's key and the certificate's, so it must be private.
    pub folder: PathBuf,
    /// The URL of the authority's directory.
    pub directory: String,
    /// The account's e-mail address.
    pub email: Option<String>,
}

impl Acme {
    /// An order with Let's Encrypt, whose terms it thereby accepts.
    pub fn new(domain: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        let directory = LETS_ENCRYPT_PRODUCTION_DIRECTORY.to_owned();
        Self { domain: domain.into(), folder: folder.into(), directory, email: None }
    }

    pub(super) fn start(
        &self,
    ) -> Result<(Arc<dyn ResolvesServerCert>, BoxFuture<'static, ()>), String> {
        let client = Arc::new(client_config(None, None)?);
        let state = self.state(&client);
        let resolver = Arc::new(Resolver(RwLock::new(state.resolver())));
        Ok((resolver.clone(), self.clone().keep_fresh(client, state, resolver).boxed()))
    }

    fn state(&self, client: &Arc<ClientConfig>) -> AcmeState<io::Error> {
        AcmeConfig::new_with_client_config([&self.domain], client.clone())
            .directory(&self.directory)
            .contact(self.email.iter().map(|address| format!("mailto:{address}")))
            .cache(DirCache::new(self.folder.clone()))
            .state()
    }

    /// The library's timer stands still while the machine sleeps. So after a sleep it starts again
    /// from the stored certificate, and works out the time of the renewal anew.
    async fn keep_fresh(
        self,
        client: Arc<ClientConfig>,
        mut state: AcmeState<io::Error>,
        resolver: Arc<Resolver>,
    ) {
        let (mut started, mut failures) = ((SystemTime::now(), Instant::now()), 0);
        let mut is_stored = false;
        loop {
            let event = timeout(LOOK_AT_CLOCK, state.next()).await;
            // A new state takes over only now, when it has loaded the certificate.
            *resolver.0.write() = state.resolver();
            let lag = started.0.elapsed().unwrap_or_default().saturating_sub(started.1.elapsed());
            if let Ok(Some(event)) = event {
                is_stored = match event {
                    Ok(EventOk::DeployedCachedCert | EventOk::CertCacheStore) => true,
                    Ok(EventOk::DeployedNewCert) => false,
                    _ => is_stored,
                };
                sleep(self.report(event, &mut failures)).await;
            } else if is_stored && lag > TOLERATED_LAG {
                (state, started) = (self.state(&client), (SystemTime::now(), Instant::now()));
            }
        }
    }

    /// Logs the event, and says for how long nothing more is to be tried.
    fn report(&self, event: Event, failures: &mut usize) -> Duration {
        let domain = &self.domain;
        let words = |fault: OrderError| fault.to_string().replace(char::is_control, " ");
        match event {
            Ok(EventOk::DeployedNewCert) => {
                *failures = 0;
                tracing::info!("got a certificate for {domain}");
            }
            Ok(EventOk::DeployedCachedCert) => {
                tracing::info!("using the stored certificate for {domain}");
            }
            Ok(_) => {}
            // No validation has failed, so the library's own quick retries cost nothing.
            Err(EventError::Order(fault @ OrderError::Acme(_))) => {
                tracing::warn!(
                    "cannot order a certificate for {domain}; retrying ({})",
                    words(fault)
                );
            }
            Err(EventError::Order(fault)) => {
                let pause = PAUSES[(*failures).min(PAUSES.len() - 1)];
                *failures += 1;
                tracing::warn!(
                    "cannot get a certificate for {domain}, whose port 443 must lead to this relay; \
                     retrying in {} minutes, or at a restart ({})",
                    pause.as_secs() / 60,
                    words(fault)
                );
                return pause;
            }
            Err(fault) => tracing::warn!("the certificate for {domain}: {fault}"),
        }
        Duration::ZERO
    }
}

type Event = Result<EventOk, EventError<io::Error, io::Error>>;

/// The resolver of the library's latest state.
#[derive(Debug)]
struct Resolver(RwLock<Arc<dyn ResolvesServerCert>>);

impl ResolvesServerCert for Resolver {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().resolve(hello)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_hour_has_more_than_four_failed_validations() {
        let (acme, mut failures, mut now) = (Acme::new("hub.test", ""), 0, Duration::ZERO);
        let fail = |_| {
            let fault = OrderError::TooManyAttemptsAuth("hub.test".to_owned());
            let pause = acme.report(Err(EventError::Order(fault)), &mut failures);
            let failed_at = now;
            now += pause;
            failed_at
        };
        let times: Vec<_> = (0..20).map(fail).collect();
        assert!(times.windows(5).all(|five| five[4] - five[0] > Duration::from_hours(1)));
    }
}
