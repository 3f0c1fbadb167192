//! Plays a recording into a relay, at about the pace at which it was recorded.

use std::path::Path;
use std::time::{Duration, SystemTime};

use futures_util::{SinkExt, StreamExt};
use jiff::Timestamp;
use serde_json::json;
use tapline_core::aep::{Event, VERSION};
use tapline_core::{Config, Record, Replay};
use tapline_host::Endpoint;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

/// Nobody wants to sit through a recording's long silences.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Playback {
    agent: &'static str,
    records: Vec<Record>,
}

impl Playback {
    /// Maps the whole file first, so that a bad one is refused before anything is served.
    pub(crate) fn load(file: &Path, config: Config) -> anyhow::Result<Self> {
        let mut playback = Self { agent: config.profile.name, records: Vec::new() };
        super::map::map(
            Replay::new(config).starting_at(SystemTime::now()),
            Some(file),
            |records| {
                playback.records.extend(records);
                Ok(())
            },
        )?;
        Ok(playback)
    }

    /// Stays connected afterwards as a read-only emitter, so that a command is refused as such.
    pub(crate) async fn play(self, relay: &Endpoint) -> anyhow::Result<()> {
        let mut request = relay.socket_url("/socket").into_client_request()?;
        request
            .headers_mut()
            .insert("authorization", relay.authorization().unwrap_or_default().parse()?);
        let (mut socket, _) = tokio_tungstenite::connect_async(request).await?;
        let hello = json!({
            "type": "hello",
            "versions": [VERSION],
            "role": "emitter",
            "identity": { "agent": self.agent, "instance": "replay" },
            "capabilities": { "control": { "accepts": [] } },
        });
        socket.send(Message::text(hello.to_string())).await?;
        socket.next().await.transpose()?;

        let mut last: Option<Timestamp> = None;
        for record in &self.records {
            let time: Timestamp = Event::parse(record.json())?.time().parse()?;
            let pause = time.duration_since(last.replace(time).unwrap_or(time)).unsigned_abs();
            if !pause.is_zero() {
                tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
            }
            socket.send(Message::text(record.json())).await?;
        }
        tracing::info!("played {} events; the relay stays up until Ctrl-C", self.records.len());

        while let Some(Ok(message)) = socket.next().await {
            let mut frame: serde_json::Value =
                serde_json::from_slice(&message.into_data()).unwrap_or_default();
            if frame["type"] == "ping" {
                frame["type"] = "pong".into();
                socket.send(Message::text(frame.to_string())).await?;
            }
        }
        Ok(())
    }
}
