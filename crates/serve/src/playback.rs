//! Plays a recording into a relay, at about the pace at which it was recorded.

use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::json;
use tapline_core::aep::Event;
use tapline_core::{Config, Record, Replay};
use tapline_relay::Inlet;

use crate::Error;

/// Nobody wants to sit through a recording's long silences.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Playback {
    agent: &'static str,
    records: Vec<Record>,
}

impl Playback {
    /// Maps the whole file first, so that a bad one is refused before anything is served.
    pub(crate) fn load(file: &Path, config: Config) -> Result<Self, Error> {
        let mut playback = Self { agent: config.profile.name, records: Vec::new() };
        crate::map(Replay::new(config).starting_at(SystemTime::now()), Some(file), |records| {
            playback.records.extend(records);
            Ok(())
        })?;
        Ok(playback)
    }

    /// Stays connected afterwards as a read-only emitter, so that a command is refused as such.
    pub(crate) async fn play(self, relay: Inlet) {
        let Some(emitter) = relay.connect(self.agent, "replay", json!({ "accepts": [] })) else {
            return;
        };
        let mut last: Option<Timestamp> = None;
        for record in &self.records {
            let time = Event::parse(record.json()).ok().and_then(|it| it.time().parse().ok());
            let pause = time.zip(last).map(|(time, last)| Timestamp::duration_since(time, last));
            last = time;
            match pause.unwrap_or_default().unsigned_abs().min(LONGEST_PAUSE) {
                Duration::ZERO => tokio::task::yield_now().await,
                pause => tokio::time::sleep(pause).await,
            }
            emitter.send(record.json());
        }
        tracing::info!("played {} events; the relay stays up until Ctrl-C", self.records.len());
        while emitter.commands().await.is_some() {}
    }
}
