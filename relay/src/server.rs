//! The listener: binding, accepting connections, and stopping.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Config;
use crate::strangers::{Seat, Strangers};
use crate::web::{self, Shared};

/// Small, so that a slow reader's backlog sits where the backpressure rule sees it.
const SEND_BUFFER_BYTES: u32 = 128 * 1024;
const MAX_HEAD_BYTES: usize = 128 * 1024;
/// How long clients get to read their last messages.
const STOP_GRACE: Duration = Duration::from_secs(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(200);

/// A relay that holds its port. Connections wait until [`serve`](Self::serve) is awaited.
#[derive(Debug)]
pub struct Relay {
    listener: TcpListener,
    config: Config,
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
}

impl Relay {
    /// Checks the settings and takes the port. Port 0 takes a free one.
    pub async fn bind(mut config: Config) -> Result<Self, Error> {
        let address = config.address;
        match config.token.as_deref() {
            None if !address.ip().is_loopback() => return Err(Error::ExposedWithoutToken(address)),
            Some(token) if !is_usable(token) => return Err(Error::UnusableToken),
            _ => {}
        }
        let failed = |cause: io::Error| match cause.kind() {
            ErrorKind::AddrInUse => Error::InUse(address),
            _ => Error::Listen { address, cause },
        };
        let listener = listen(address).map_err(failed)?;
        config.address = listener.local_addr().map_err(failed)?;
        Ok(Self { listener, config })
    }

    /// The address that the relay listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.config.address
    }

    /// The base URL for clients on this host.
    pub fn url(&self) -> String {
        let mut address = self.config.address;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        format!("http://{address}")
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

    /// Serves until `stop` completes, then tells every client and waits briefly for them to go.
    /// A current-thread runtime is enough.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let (stopping, stop_notice) = watch::channel(());
        let shared = Shared::new(self.config, stop_notice);
        let router = web::router(shared.clone());
        let (mut connections, mut strangers) = (JoinSet::new(), Strangers::new());
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                stream = accept(&self.listener, &mut strangers) => strangers.add(|seat| {
                    connections.spawn(converse(stream, seat, router.clone(), stopping.subscribe()))
                }),
            }
        }

        shared.hub().stop();
        stopping.send_replace(());
        drop((self.listener, router, shared));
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
async fn accept(listener: &TcpListener, strangers: &mut Strangers) -> TcpStream {
    loop {
        strangers.make_room().await;
        match listener.accept().await {
            Ok((stream, _)) if stream.set_nodelay(true).is_ok() => return stream,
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
    stream: TcpStream,
    seat: Seat,
    router: Router,
    mut stop_notice: watch::Receiver<()>,
) {
    let routes = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(seat.clone());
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
