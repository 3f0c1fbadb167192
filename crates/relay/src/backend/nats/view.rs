//! Feeds the hub from the stream. A relay that starts reads the open requests, and the stream's end.

use std::collections::HashMap;
use std::sync::Arc;

use async_nats::jetstream::stream::State;
use tapline_core::aep::Event;

use super::Member;
use super::log::Entry;
use crate::Refusal;
use crate::backend::UNAVAILABLE;
use crate::hub::read_event;

/// How far back in the stream a relay starts: about what its hub has room for.
const WINDOW: u64 = 200_000;
/// Past this, a session is not moved up the list of earlier ones.
const MAX_UNLISTED: usize = 1 << 18;

/// A source, and its name for a session.
pub(super) type Session = (String, String);

/// Sessions whose row is out of date, with the sequence number of the event that made it so.
/// Every relay keeps them, since any may be the next leader.
pub(super) type Unlisted = HashMap<Session, u64>;

impl Member {
    pub(super) async fn follow_events(self: Arc<Self>) {
        let apply = |entry: Entry<'_>, missed| self.show(&entry, missed);
        self.logs.events.follow(|stream| self.reset_hub(stream), apply).await;
    }

    /// The place in the stream up to which the buckets have been kept.
    pub(super) async fn saved_through(&self) -> Result<u64, Refusal> {
        self.logs.requests.info().await?;
        let (value, _) = self.logs.requests.get("through").await?;
        Ok(value.and_then(|value| serde_json::from_slice(&value).ok()).unwrap_or(0))
    }

    async fn reset_hub(&self, stream: State) -> Result<u64, Refusal> {
        // First, so that whatever closes one of these requests is after it.
        let through = self.saved_through().await?;
        let mut open = Vec::new();
        self.logs.requests.read("open.*", 1..u64::MAX, |it| open.extend(event_in(&it))).await?;
        open.sort_by_key(Event::position);

        let expired = stream.first_sequence.saturating_sub(1);
        let passed = through.min(stream.last_sequence.saturating_sub(WINDOW)).max(expired);
        let mut hub = self.hub.lock();
        // Emitters then send their open requests and latest events again.
        hub.close_all(UNAVAILABLE);
        hub.store.clear();
        hub.store.miss(passed - expired);
        open.iter().for_each(|event| hub.publish(event));
        self.unlisted.lock().clear();
        Ok(passed)
    }

    fn show(&self, entry: &Entry<'_>, missed: u64) {
        let event = event_in(entry);
        let mut hub = self.hub.lock();
        hub.store.miss(missed);
        let Some(event) = event else { return };
        if hub.is_milestone(&event) {
            let session =
                (event.source().to_owned(), event.session().unwrap_or_default().to_owned());
            let mut unlisted = self.unlisted.lock();
            if unlisted.len() < MAX_UNLISTED {
                unlisted.insert(session, entry.sequence);
            }
        }
        hub.publish(&event);
    }
}

/// Whoever else may publish to NATS is held to the same rules as an emitter.
pub(super) fn event_in(entry: &Entry<'_>) -> Option<Event> {
    read_event(str::from_utf8(entry.value?).ok()?).ok()
}
