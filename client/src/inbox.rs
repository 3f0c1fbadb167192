//! What a stream of events says of its sessions and open requests, whatever order they come in.

use hashlink::LruCache;
use tapline_core::aep::{Event, Position};

/// Of the open requests, the closed ones and the sessions, the least recently met is forgotten.
const REMEMBERED: usize = 10_000;

/// An emitter's `source`, and an id that is unique within it.
type Key = (String, String);

/// The sessions and open requests that events tell of.
pub struct Inbox {
    open: LruCache<Key, Event>,
    closed: LruCache<Key, ()>,
    sessions: LruCache<Key, Session>,
}

#[derive(Default)]
struct Session {
    parent: Option<String>,
    latest_run: Option<(Position, String)>,
    ended: Option<Position>,
}

impl Inbox {
    /// The types that it learns from, as a filter's patterns.
    pub const TYPES: [&str; 3] = ["attention.*", "run.*", "session.*"];

    pub(crate) fn new() -> Self {
        Self {
            open: LruCache::new(REMEMBERED),
            closed: LruCache::new(REMEMBERED),
            sessions: LruCache::new(REMEMBERED),
        }
    }

    /// Learns from one event.
    pub fn apply(&mut self, event: &Event) {
        let Some(position) = event.position() else { return };
        let mut session = self.sessions.remove(&session_key(event)).unwrap_or_default();
        match (event.kind(), event.subject()) {
            ("attention.requested", _) => {
                let request = key(event, event.id());
                if !self.closed.contains_key(&request) {
                    self.open.insert(request, event.clone());
                }
            }
            ("attention.answered" | "attention.resolved" | "attention.timeout", Some(request)) => {
                self.open.remove(&key(event, request));
                self.closed.insert(key(event, request), ());
            }
            ("session.started", _) => {
                session.parent = event.data()["parent"]["session"].as_str().map(str::to_owned);
            }
            ("session.ended", _) => session.ended = session.ended.max(Some(position)),
            _ => {}
        }
        let run = event.run().map(|run| (position, run.to_owned()));
        session.latest_run = session.latest_run.max(run);
        self.sessions.insert(session_key(event), session);
    }

    /// Whether this `attention.requested` still waits for a person.
    pub fn is_open(&self, request: &Event) -> bool {
        let ended = self.session(request).and_then(|session| session.ended);
        self.open.contains_key(&key(request, request.id())) && ended < request.position()
    }

    /// The session that started this event's session, if it is a subagent's.
    pub fn parent(&self, event: &Event) -> Option<&str> {
        self.session(event)?.parent.as_deref()
    }

    /// The open requests, the longest waiting first.
    pub fn requests(&self) -> Vec<&Event> {
        let requests = self.open.iter().map(|(_, request)| request);
        let mut requests: Vec<_> = requests.filter(|request| self.is_open(request)).collect();
        requests.sort_by_cached_key(|request| (time(request), request.position()));
        requests
    }

    pub(crate) fn was_closed(&self, request: &str) -> bool {
        self.closed.iter().any(|((_, id), ())| id == request)
    }

    pub(crate) fn sessions(&self) -> impl Iterator<Item = &str> {
        self.sessions.iter().map(|((_, name), _)| name.as_str())
    }

    /// The latest run of each session of this name.
    pub fn latest_runs(&self, name: &str) -> impl Iterator<Item = &str> {
        let namesakes = self.sessions.iter().filter(move |((_, each), _)| each == name);
        namesakes.filter_map(|(_, session)| Some(session.latest_run.as_ref()?.1.as_str()))
    }

    fn session(&self, event: &Event) -> Option<&Session> {
        self.sessions.peek(&session_key(event))
    }
}

/// When an event happened, by its emitter's clock.
pub fn time(event: &Event) -> Option<jiff::Timestamp> {
    event.time().parse().ok()
}

fn key(event: &Event, id: &str) -> Key {
    (event.source().to_owned(), id.to_owned())
}

fn session_key(event: &Event) -> Key {
    key(event, event.session().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::event;

    fn open_after<'a>(events: impl IntoIterator<Item = &'a Event>) -> Vec<String> {
        let mut inbox = Inbox::new();
        events.into_iter().for_each(|event| inbox.apply(event));
        inbox.requests().iter().map(|request| request.id().to_owned()).collect()
    }

    #[test]
    fn a_closed_request_stays_closed_in_any_order() {
        let asked = event(1, "attention.requested", json!({}));
        for kind in
            ["attention.answered", "attention.resolved", "attention.timeout", "session.ended"]
        {
            let closed = event(2, kind, json!({ "subject": "e1" }));
            assert!(open_after([&asked, &closed, &asked]).is_empty(), "{kind}");
            assert!(open_after([&closed, &asked]).is_empty(), "{kind}");
        }
    }

    #[test]
    fn another_emitter_or_an_earlier_end_closes_nothing() {
        let asked = event(5, "attention.requested", json!({}));
        let foreign = json!({ "subject": "e5", "source": "aep://other" });
        let foreign = event(6, "attention.resolved", foreign);
        let earlier_end = event(4, "session.ended", json!({}));
        assert_eq!(open_after([&asked, &foreign, &earlier_end]), ["e5"]);
    }

    #[test]
    fn the_longest_waiting_comes_first() {
        let later = event(1, "attention.requested", json!({}));
        let earlier = json!({ "session": "ses_2", "time": "2026-01-01T13:00:00+02:00" });
        let earlier = event(2, "attention.requested", earlier);
        assert_eq!(open_after([&later, &earlier]), ["e2", "e1"]);
    }
}
