//! The WebSockets to the relay and to an agent's app server.

use futures_util::{SinkExt, StreamExt};
use tapline_core::Id;
use tapline_core::aep::MAX_EVENT_BYTES;
use tapline_host::{LinkError, Report};
use tokio_tungstenite::client_async_with_config;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::Reports;
use crate::connect::{Connection, connect, connect_locally};
use crate::links::Outgoing;

pub(crate) async fn converse(
    id: Id,
    request: http::Request<()>,
    reports: Reports,
    outgoing: Outgoing,
) -> Result<(), LinkError> {
    let connection = connect(&request).await?;
    let pumped = pump(id, request, connection, 2 * MAX_EVENT_BYTES, &reports, outgoing).await;
    pumped.map_err(LinkError::broken)
}

pub(crate) async fn converse_locally(
    id: Id,
    path: std::path::PathBuf,
    reports: Reports,
    outgoing: Outgoing,
) -> Result<(), LinkError> {
    /// Above the machine's own limit, at which a message costs only itself.
    const MESSAGE_BYTES: usize = 64 << 20;
    let mut request = http::Request::new(());
    *request.uri_mut() = http::Uri::from_static("ws://localhost/");
    let connection = connect_locally(&path).await?;
    pump(id, request, connection, MESSAGE_BYTES, &reports, outgoing)
        .await
        .map_err(LinkError::broken)
}

async fn pump(
    id: Id,
    request: http::Request<()>,
    connection: Box<dyn Connection>,
    message_bytes: usize,
    reports: &Reports,
    mut outgoing: Outgoing,
) -> Result<(), Error> {
    let mut handshake = request.uri().into_client_request()?;
    handshake.headers_mut().extend(request.into_parts().0.headers);
    let config = WebSocketConfig::default()
        .read_buffer_size(4096)
        .max_frame_size(Some(message_bytes))
        .max_message_size(Some(message_bytes));
    let (socket, response) =
        match client_async_with_config(handshake, connection, Some(config)).await {
            Err(Error::Http(refusal)) => {
                drop(reports.send(Report::opened(id, &refusal)).await);
                return Ok(());
            }
            agreed => agreed?,
        };
    drop(reports.send(Report::opened(id, &response)).await);

    let (mut writer, mut reader) = socket.split();
    let reading = async {
        while let Some(message) = reader.next().await {
            if let Message::Text(text) = message? {
                drop(reports.send(Report::Data(id, text.as_bytes().to_vec())).await);
            }
        }
        Ok(())
    };
    let writing = async {
        while let Some(text) = outgoing.recv().await {
            writer.feed(Message::text(&*text)).await?;
            if outgoing.is_empty() {
                writer.flush().await?;
            }
        }
        writer.close().await
    };
    tokio::select! {
        result = reading => result,
        result = writing => result,
    }
}
