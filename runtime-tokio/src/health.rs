//! Serves `/healthz`.

use std::io;
use std::time::Duration;

use tapline_core::Health;
use tapline_host::{HealthListener, HealthResponse};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

const TIMEOUT: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 16;

pub(crate) fn serve(
    listener: HealthListener,
    health: watch::Receiver<Health>,
) -> io::Result<impl Future<Output = ()>> {
    listener.socket.set_nonblocking(true)?;
    let (socket, response) = (TcpListener::from_std(listener.socket)?, listener.response);
    Ok(async move {
        let mut requests = JoinSet::new();
        loop {
            if requests.len() == AT_ONCE {
                requests.join_next().await;
            }
            match socket.accept().await {
                Ok((stream, _)) => drop(requests.spawn(tokio::time::timeout(
                    TIMEOUT,
                    answer(stream, response, health.clone()),
                ))),
                Err(_) => tokio::time::sleep(TIMEOUT).await,
            }
        }
    })
}

async fn answer(
    mut stream: TcpStream,
    response: HealthResponse,
    health: watch::Receiver<Health>,
) -> io::Result<()> {
    let mut head = BufReader::new((&mut stream).take(HealthResponse::REQUEST_BYTES)).lines();
    let request_line = head.next_line().await?.unwrap_or_default();
    // Closing with the head unread would reset the connection.
    while head.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let health = health.borrow().clone();
    stream.write_all(response.to(&request_line, health).as_bytes()).await
}
