//! `GET /socket`: moves WebSocket frames to and from the hub, and keeps the connection's time.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tapline_core::aep::Position;
use tokio::time::{Instant, interval_at, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{
    Client, Connection, EVENTS_PER_TURN, MAX_MESSAGE_BYTES, PATIENCE, PING_INTERVAL, Reply, access,
};
use crate::Refusal;
use crate::backend::{UNAVAILABLE, system_millis};
use crate::hub::{Outgoing, Shortfall, Time};

const SUBPROTOCOL: &str = "aep";
/// The library's default is 128 KiB each way for every connection.
const BUFFER_BYTES: usize = 16 * 1024;
const CLOSE_HANDSHAKE: Duration = Duration::from_secs(1);

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub(super) async fn upgrade(client: Client, request: Request) -> Reply {
    let mut response = create_response_with_body(&request, Body::empty)
        .map_err(|error| Refusal::new("websocket-required", error))?;
    if access::list(request.headers(), "sec-websocket-protocol").any(|name| name == SUBPROTOCOL) {
        let chosen = HeaderValue::from_static(SUBPROTOCOL);
        response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, chosen);
    }
    let connection = Connection::open(client)?;
    tokio::spawn(async move {
        let Ok(upgraded) = hyper::upgrade::on(request).await else { return };
        let config = WebSocketConfig::default()
            .read_buffer_size(BUFFER_BYTES)
            .write_buffer_size(BUFFER_BYTES)
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES));
        let io = TokioIo::new(upgraded);
        converse(Socket::from_raw_socket(io, Role::Server, Some(config)).await, connection).await;
    });
    Ok(response)
}

async fn converse(socket: Socket, connection: Connection) {
    let (mut sink, mut source) = socket.split();
    let mut stop_notice = connection.client.shared.stop_notice.clone();
    tokio::select! {
        () = read(&mut source, &connection) => {}
        () = write(&mut sink, &connection) => {}
        () = async { while stop_notice.changed().await.is_ok() {} } => return,
    }
    drop(connection);
    // Dropping a socket with unread input resets it, and the peer may lose our last frames.
    let handshake = async {
        sink.close().await.ok();
        while let Some(Ok(_)) = source.next().await {}
    };
    timeout(CLOSE_HANDSHAKE, handshake).await.ok();
}

/// Returns when the peer has gone. When the relay is the one to close, `write` ends instead.
async fn read(source: &mut SplitStream<Socket>, connection: &Connection) {
    let Connection { client, id, .. } = connection;
    let mut attendant = client.shared.backend.clone().attend(*id, &client.caller);
    let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
    pings.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut last_heard = Instant::now();
    let mut frames = 0_usize;
    let reason = loop {
        let message = tokio::select! {
            message = source.next() => message,
            now = pings.tick() => {
                if now.duration_since(last_heard) > PATIENCE {
                    break "timeout";
                }
                client.hub().ping(*id, system_millis());
                continue;
            }
        };
        last_heard = Instant::now();
        match message {
            Some(Ok(_)) if !connection.is_admitted() => break "revoked",
            Some(Ok(Message::Text(text))) => {
                let uptime = last_heard.duration_since(client.shared.started);
                let time = Time { uptime, ..client.shared.backend.time() };
                let ask = client.hub().receive(*id, &text, time);
                if let Some(ask) = ask
                    && let Err(refusal) = attendant.answer(ask).await
                {
                    break refusal.code;
                }
            }
            Some(Ok(Message::Binary(_))) => {
                let refusal = Refusal::invalid_event("binary frames are reserved; send text");
                client.hub().refuse_invalid(*id, &refusal, None);
            }
            Some(Err(Error::Capacity(fault))) => {
                client.hub().refuse_invalid(*id, &Refusal::invalid_event(fault), None);
                break "too-large";
            }
            Some(Ok(Message::Close(_)) | Err(_)) | None => return,
            Some(Ok(_)) => {}
        }
        frames = frames.wrapping_add(1);
        if frames.is_multiple_of(EVENTS_PER_TURN) {
            tokio::task::yield_now().await;
        }
    };
    client.hub().close(*id, reason);
    drop(attendant);
    std::future::pending().await
}

async fn write(sink: &mut SplitSink<Socket, Message>, connection: &Connection) {
    let mut last_ping = Instant::now();
    while let Some(batch) = connection.next_batch().await {
        let send = async {
            // Every WebSocket library answers this, even under a client that ignores AEP's ping.
            if last_ping.elapsed() > PING_INTERVAL / 2 {
                last_ping = Instant::now();
                sink.feed(Message::Ping(Default::default())).await?;
            }
            for message in &batch {
                sink.feed(Message::text(encode(message))).await?;
                if let Outgoing::Closing { reason, .. } = *message {
                    let code = match reason {
                        "shutdown" => CloseCode::Away,
                        UNAVAILABLE => CloseCode::Again,
                        _ => CloseCode::Policy,
                    };
                    let frame = CloseFrame { code, reason: reason.into() };
                    sink.feed(Message::Close(Some(frame))).await?;
                }
            }
            sink.flush().await
        };
        if !matches!(timeout(PATIENCE, send).await, Ok(Ok(()))) {
            return;
        }
    }
}

fn encode(message: &Outgoing) -> String {
    let frame = match message {
        Outgoing::Event(parcel) => return String::from(&*parcel.json),
        Outgoing::Text(text) => return String::from(&**text),
        Outgoing::Exhausted { subscription, session, earliest: Position { epoch, seq } } => json!({
            "type": "replay-exhausted",
            "sub": subscription,
            "session": session,
            "earliest": { "epoch": epoch, "seq": seq },
        }),
        Outgoing::Partial(subscription, Shortfall { requests, evicted, dropped }) => json!({
            "type": "partial",
            "sub": subscription,
            "requests": requests,
            "evicted": evicted,
            "dropped": dropped,
        }),
        Outgoing::Closing { reason, delivered } => {
            let mut positions = Vec::new();
            for (sub, sessions) in delivered {
                positions.extend(sessions.iter().map(|(session, Position { epoch, seq })| {
                    json!({ "sub": sub, "session": **session, "epoch": epoch, "seq": seq })
                }));
            }
            json!({ "type": "closing", "reason": reason, "delivered": positions })
        }
    };
    frame.to_string()
}
