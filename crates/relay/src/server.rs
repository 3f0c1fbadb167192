//! The listener: binding, accepting connections, and stopping.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::future::{FutureExt, select_all};
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tapline_journal::{Grant, Role};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

#[cfg(feature = "nats")]
use crate::backend::nats;
use crate::backend::{Backend, Local, Terms};
use crate::hub::{Hub, SharedHub};
use crate::strangers::{Seat, Strangers};
use crate::tls::{self, Tls};
use crate::{Config, PushRegistry, web};

/// Small, so that a slow reader's backlog sits where the backpressure rule sees it.
const SEND_BUFFER_BYTES: u32 = 128 * 1024;
const MAX_HEAD_BYTES: usize = 128 * 1024;
/// How long clients get to read their last messages.
const STOP_GRACE: Duration = Duration::from_secs(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(200);

/// A relay that holds its port. Connections wait until [`serve`](Self::serve) is awaited.
#[derive(derive_more::Debug)]
#[debug("Relay({config:?})")]
pub struct Relay {
    listeners: Vec<TcpListener>,
    config: Config,
    tls: Option<Tls>,
    hub: SharedHub,
    backend: Arc<dyn Backend>,
    push: Option<Arc<dyn PushRegistry>>,
    #[cfg(feature = "nats")]
    fleet: Option<nats::Membership>,
}

/// Why a relay cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is not a loopback one, and there is no token.
    #[error("{0} can be reached from other hosts, so the relay needs a token")]
    ExposedWithoutToken(SocketAddr),
    /// The token is empty, or could not be sent in a header.
    #[error("the relay's token must be printable ASCII, and not empty")]
    UnusableToken,
    /// Something else listens at the address.
    #[error("{0} is in use")]
    InUse(SocketAddr),
    /// The operating system refused the address.
    #[error("cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// The operating system's reason.
        cause: io::Error,
    },
    /// The certificate or its key cannot be used, for this reason.
    #[error("{0}")]
    Certificate(String),
    /// The fleet's store cannot be used, for this reason.
    #[error("{0}")]
    Store(String),
}

impl Relay {
    /// Checks the settings and takes the port. Port 0 takes a free one. A relay of a fleet also
    /// connects to NATS, and catches up with the others.
    pub async fn bind(mut config: Config) -> Result<Self, Error> {
        let address = config.address;
        match config.token.as_deref() {
            None if !address.ip().is_loopback() => return Err(Error::ExposedWithoutToken(address)),
            // These are private to the state folder's user.
            None => (config.devices, config.history) = (None, None),
            Some(token) if !is_usable(token) => return Err(Error::UnusableToken),
            Some(_) => {}
        }
        let failed = |cause: io::Error| match cause.kind() {
            ErrorKind::AddrInUse => Error::InUse(address),
            _ => Error::Listen { address, cause },
        };
        let tls = config.certificate.as_ref().map(Tls::new).transpose()?;
        let mut listeners = vec![listen(address).map_err(failed)?];
        config.address = listeners[0].local_addr().map_err(failed)?;
        if let Some(tls) = &tls {
            let (ip, port) = (address.ip(), config.address.port());
            if !ip.is_loopback() && !ip.is_unspecified() {
                listeners.push(listen((Ipv4Addr::LOCALHOST, port).into()).map_err(failed)?);
            }
            let named = tls.name.as_ref().map(|name| format!("{name}:{port}"));
            let host = named.or((!ip.is_unspecified()).then(|| config.address.to_string()));
            let url = host.map(|host| format!("https://{}", host.trim_end_matches(":443")));
            config.public_url = config.public_url.or(url);
        }
        let depth = config.buffer.unwrap_or(Config::DEFAULT_BUFFER);
        let hub = Hub::for_peers(config.connections(), depth, config.token.is_some());
        let hub = SharedHub::new(hub.into());
        let backend: Arc<dyn Backend> = Arc::new(Local::new(config.clone(), hub.clone()));
        #[cfg(feature = "nats")]
        let fleet = nats::join(&config, &hub).await.map_err(Error::Store)?;
        #[cfg(feature = "nats")]
        let backend = fleet.as_ref().map_or(backend, |membership| membership.backend.clone());
        Ok(Self {
            listeners,
            config,
            tls,
            hub,
            backend,
            push: None,
            #[cfg(feature = "nats")]
            fleet,
        })
    }

    /// Lets the page subscribe to Web Push at `/push`, if there is a token.
    pub fn set_push(&mut self, registry: Arc<dyn PushRegistry>) {
        self.push = self.config.token.is_some().then_some(registry);
    }

    /// The fleet that the relay is one of.
    #[cfg(feature = "nats")]
    pub fn fleet(&self) -> Option<nats::Fleet> {
        self.fleet.as_ref().map(|membership| membership.fleet.clone())
    }

    /// The base URL for other devices: the one given, or else that of the certificate's name.
    pub fn public_url(&self) -> Option<&str> {
        self.config.public_url.as_deref()
    }

    /// The address that the relay listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.config.address
    }

    /// The base URL for clients on this host.
    pub fn url(&self) -> String {
        format!("http://{}", self.address_on_host())
    }

    /// The address at which clients on this host reach the relay.
    pub fn address_on_host(&self) -> SocketAddr {
        let mut address = self.config.address;
        match address {
            _ if self.listeners.len() > 1 => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        address
    }

    /// The inbox page's link. Its fragment holds the token, so keep it out of logs.
    pub fn page_link(&self) -> String {
        match &self.config.token {
            Some(token) => {
                format!("{}/#token={}", self.url(), utf8_percent_encode(token, NON_ALPHANUMERIC))
            }
            None => format!("{}/", self.url()),
        }
    }

    /// A link that signs one browser in as the owner's, within five minutes. Where the relay has no
    /// token or no devices, it is the page's plain address.
    pub async fn sign_in_link(&self) -> String {
        let Some(registry) = self.backend.registry() else { return format!("{}/", self.url()) };
        let (role, grant) = (Some(Role::Operator), Grant::of_owners_browser());
        match registry.offer(Terms { name: None, role, grant }).await {
            Ok(code) => format!("{}/#signin={code}", self.url()),
            Err(refusal) => {
                tracing::warn!("the link signs nobody in: {}", refusal.detail);
                format!("{}/", self.url())
            }
        }
    }

    /// The way in for emitters of this process.
    pub fn inlet(&self) -> crate::Inlet {
        crate::Inlet(self.hub.clone())
    }

    /// Serves until `stop` completes, then tells every client and waits briefly for them to go.
    /// A current-thread runtime is enough.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Self { listeners, config, tls, hub, backend, push, .. } = self;
        let (stopping, stop_notice) = watch::channel(());
        backend.start(&stop_notice);
        let mut strangers = Strangers::new(config.connections().saturating_mul(2));
        let mut connections = JoinSet::new();
        let router = web::router(config, hub.clone(), backend.clone(), push, stop_notice);
        let (acceptor, renewal) = tls.map(|tls| (tls.acceptor, tls.upkeep.into_inner())).unzip();
        let mut renewal = renewal.unwrap_or(std::future::pending().boxed()).fuse();
        let (mut stop, mut upkeep) = (pin!(stop), backend.upkeep());
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                () = &mut renewal => {}
                () = &mut upkeep => {}
                accepted = accept(&listeners, &mut strangers) => strangers.add(|seat| {
                    let (tls, router) = (acceptor.clone(), router.clone());
                    connections.spawn(converse(accepted, tls, seat, router, stopping.subscribe()))
                }),
            }
        }

        hub.lock().stop();
        stopping.send_replace(());
        drop(upkeep);
        drop((listeners, router, hub));
        timeout(STOP_GRACE, backend.leave()).await.ok();
        drop(backend);
        // Every connection holds a receiver, WebSockets included.
        if timeout(STOP_GRACE, stopping.closed()).await.is_err() {
            tracing::debug!("the relay stops with clients still connected");
        }
    }
}

fn is_usable(token: &str) -> bool {
    !token.trim().is_empty() && token.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let another process take over the port.
    #[cfg(unix)]
    socket.set_reuseaddr(true)?;
    socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// Failing to accept, as when file descriptors run out, passes once a connection ends.
async fn accept(listeners: &[TcpListener], strangers: &mut Strangers) -> (TcpStream, SocketAddr) {
    loop {
        strangers.make_room().await;
        match select_all(listeners.iter().map(|it| Box::pin(it.accept())))
            .map(|(first, ..)| first)
            .await
        {
            Ok((stream, peer)) if stream.set_nodelay(true).is_ok() => return (stream, peer),
            Ok(_) => {}
            Err(_) if strangers.count() > 0 => {
                strangers.close_oldest();
                tokio::task::yield_now().await;
            }
            Err(error) => {
                tracing::warn!("the relay cannot accept a connection: {error}");
                sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn converse(
    (stream, peer): (TcpStream, SocketAddr),
    acceptor: Option<TlsAcceptor>,
    seat: Seat,
    router: Router,
    mut stop_notice: watch::Receiver<()>,
) {
    let opened = tokio::select! {
        opened = timeout(web::PATIENCE, tls::open(stream, peer, acceptor)) => opened,
        _ = stop_notice.changed() => return,
    };
    let stream = match opened.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(stream) => stream,
        Err(error) => return tracing::debug!("a connection to the relay did not start: {error}"),
    };
    let routes = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(seat.clone());
        request.extensions_mut().insert(peer);
        routes.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(web::PATIENCE)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut connection = pin!(connection);
    let outcome = tokio::select! {
        outcome = &mut connection => outcome,
        _ = stop_notice.changed() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!("a connection to the relay ended: {error}");
    }
}
