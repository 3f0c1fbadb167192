//! What a stream of events says of its sessions and open requests, whatever order they come in.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use hashlink::LruCache;
use jiff::{SignedDuration, Timestamp};
use tapline_core::aep::{Event, Position, Transition};

use crate::fold::SessionFold;
use crate::{Claim, Names, Request, Resolution, Session, State};

/// Of the open requests, their details, the closed ones and the sessions, the least recently met is
/// forgotten.
const REMEMBERED: usize = 10_000;
/// Of sessions at rest and of closed requests, in an inbox that lives for months.
const BRIEFLY_REMEMBERED: usize = 1000;
/// For this long, a session in trouble comes before those at work.
pub(crate) const RECENT: SignedDuration = SignedDuration::from_hours(24);

/// An emitter's `source`, and an id that is unique within it.
type Key = (String, String);

/// The sessions and requests that events tell of. Events may come twice and in any order.
pub struct Inbox {
    open: LruCache<Key, Event>,
    details: LruCache<Key, Event>,
    closed: LruCache<Key, (String, Resolution)>,
    sessions: LruCache<Key, SessionFold>,
    /// Past this many, a new session displaces one at rest.
    kept_sessions: usize,
    claimed: Option<HashSet<String>>,
    /// How many open requests did not fit.
    pub(crate) forgotten: u64,
}

impl Default for Inbox {
    fn default() -> Self {
        Self {
            open: LruCache::new(REMEMBERED),
            details: LruCache::new(REMEMBERED),
            closed: LruCache::new(REMEMBERED),
            sessions: LruCache::new(REMEMBERED),
            kept_sessions: REMEMBERED,
            claimed: None,
            forgotten: 0,
        }
    }
}

impl Inbox {
    /// The types that requests and the names of sessions come from, as a filter's patterns.
    pub const TYPES: [&str; 4] = ["attention.*", "run.*", "session.*", "x.tapline.*"];

    /// One that keeps all open work, but only the latest 1,000 sessions and closed requests.
    pub fn with_short_memory() -> Self {
        let closed = LruCache::new(BRIEFLY_REMEMBERED);
        Self { closed, kept_sessions: BRIEFLY_REMEMBERED, ..Self::default() }
    }

    /// Learns from one event.
    pub fn apply(&mut self, event: &Event) {
        let (Some(session), Some(position)) = (event.session(), event.position()) else { return };
        let known = self.sessions.remove(&key(event, session));
        if known.is_none() && (self.kept_sessions..REMEMBERED).contains(&self.sessions.len()) {
            self.forget_a_session_at_rest();
        }
        let mut fold = known.unwrap_or_default();
        fold.apply(event, position);
        self.sessions.insert(key(event, session), fold);

        match event.transition() {
            Some(Transition::Settled(id)) => self.close(event, id),
            // An answer closes it for a person, though its resolution is still to come.
            None if event.kind() == "attention.answered" => {
                event.subject().or(event.cause()).into_iter().for_each(|id| self.close(event, id));
            }
            Some(Transition::Detailed(id) | Transition::Asked(id))
                if self.closed.contains_key(&key(event, id)) => {}
            Some(Transition::Detailed(id)) => {
                drop(self.details.insert(key(event, id), event.clone()))
            }
            Some(Transition::Asked(id)) => {
                let is_full = self.open.len() == REMEMBERED;
                let is_new = self.open.insert(key(event, id), event.clone()).is_none();
                self.forgotten += u64::from(is_full && is_new);
            }
            _ => {}
        }
    }

    fn close(&mut self, event: &Event, id: &str) {
        let request = key(event, id);
        self.open.remove(&request);
        self.details.remove(&request);
        let (_, mut resolution) = self.closed.remove(&request).unwrap_or_default();
        resolution.learn(event);
        self.closed.insert(request, (session_key(event).1, resolution));
    }

    fn forget_a_session_at_rest(&mut self) {
        let asking = self.open_by_session();
        let at_rest = (self.sessions.iter())
            .find(|(key, fold)| !fold.is_running() && !asking.contains_key(*key));
        if let Some(key) = at_rest.map(|(key, _)| key.clone()) {
            self.sessions.remove(&key);
        }
    }

    /// From now on, open work in a session that no emitter in `roster` claims is unreachable.
    pub(crate) fn apply_roster(&mut self, roster: &[Claim]) {
        self.claimed = Some(roster.iter().map(|claim| claim.session.clone()).collect());
    }

    /// The open requests, the longest waiting first.
    pub fn requests(&self) -> Vec<Request> {
        let by_session = self.open_by_session();
        let mut events: Vec<_> = self.open_events().collect();
        events.sort_by_cached_key(|event| (time(event), event.position()));
        let read = |event| self.read(event, by_session[&session_key(event)].len() - 1);
        events.into_iter().map(read).collect()
    }

    /// How the request with this id ended, if it has.
    pub fn resolution(&self, request: &str) -> Option<&Resolution> {
        self.closed.iter().find(|((_, id), _)| id == request).map(|(_, (_, resolution))| resolution)
    }

    /// The sessions, those that need a person first, and then the latest first.
    pub fn sessions(&self) -> Vec<Session> {
        let by_session = self.open_by_session();
        let listed = self.sessions.iter().filter(|(_, fold)| fold.is_listed);
        let rows = listed.map(|(key, fold)| {
            let requests = by_session.get(key).map(Vec::as_slice).unwrap_or_default();
            fold.row(key, requests, self.is_claimed(&key.1))
        });
        let mut rows: Vec<_> = rows.collect();
        let latest = rows.iter().map(|row| row.last_activity).max().unwrap_or_default();
        rows.sort_by_key(|row| {
            let is_recent = latest.duration_since(row.last_activity) <= RECENT;
            let rank = match row.state {
                State::Waiting => 0,
                State::Unreachable | State::Failed if is_recent => 1,
                State::Retrying => 2,
                State::Working => 3,
                _ if row.is_unused => 5,
                _ => 4,
            };
            (rank, Reverse(row.busy_since))
        });
        rows
    }

    /// Why rules are not in force as they are written, once for each machine and fault.
    pub fn policy_problems(&self) -> BTreeSet<String> {
        let connected = self.sessions.iter().filter(|((_, id), _)| self.is_claimed(id));
        let problems = connected.filter_map(|((source, _), fold)| {
            let problem = fold.policy_problem.as_ref()?.1.as_ref()?;
            Some(format!("on {}: {problem}", fold.names(source).host.unwrap_or_default()))
        });
        problems.collect()
    }

    /// What a person knows this event's session by.
    pub fn names(&self, event: &Event) -> Names {
        self.fold(event).map(|fold| fold.names(event.source())).unwrap_or_default()
    }

    /// The session and id of each closed request.
    pub(crate) fn closed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.closed.iter().map(|((_, id), (session, _))| (session.as_str(), id.as_str()))
    }

    /// The source and id of each session, listed or not.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.sessions.iter().map(|(key, _)| key)
    }

    /// The sessions with this id, each with its source.
    pub(crate) fn namesakes(&self, id: &str) -> impl Iterator<Item = (&str, &SessionFold)> {
        let namesakes = self.sessions.iter().filter(move |(key, _)| key.1 == id);
        namesakes.map(|((source, _), fold)| (source.as_str(), fold))
    }

    fn read(&self, event: &Event, others: usize) -> Request {
        let detail = self.details.peek(&key(event, event.id())).map(Event::data);
        let is_lost = self.fold(event).is_some_and(|fold| fold.is_lost_since(place(event)));
        let is_unreachable = is_lost || !self.is_claimed(event.session().unwrap_or_default());
        Request::new(event, detail.unwrap_or_default(), self.names(event), others, is_unreachable)
    }

    fn open_events(&self) -> impl Iterator<Item = &Event> {
        let has_ended = |event| self.fold(event).is_some_and(|it| it.has_ended_since(place(event)));
        self.open.iter().map(|(_, event)| event).filter(move |event| !has_ended(event))
    }

    fn open_by_session(&self) -> HashMap<Key, Vec<Position>> {
        let mut by_session = HashMap::<_, Vec<_>>::new();
        for event in self.open_events() {
            by_session.entry(session_key(event)).or_default().push(place(event));
        }
        by_session
    }

    fn is_claimed(&self, session: &str) -> bool {
        self.claimed.as_ref().is_none_or(|claimed| claimed.contains(session))
    }

    fn fold(&self, event: &Event) -> Option<&SessionFold> {
        self.sessions.peek(&session_key(event))
    }
}

/// When an event happened, by its emitter's clock.
pub fn time(event: &Event) -> Option<Timestamp> {
    event.time().parse().ok()
}

fn place(event: &Event) -> Position {
    event.position().unwrap_or_default()
}

fn key(event: &Event, id: &str) -> Key {
    (event.source().to_owned(), id.to_owned())
}

fn session_key(event: &Event) -> Key {
    key(event, event.session().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn events(defaults: &Value, case: &Value) -> Vec<Event> {
        let events = (1..).zip(case["events"].as_array().unwrap()).map(|(seq, own): (u32, _)| {
            let time = format!("2026-01-01T12:00:{seq:02}Z");
            let numbered = json!({ "id": format!("e{seq}"), "seq": seq, "time": time });
            let layers = [defaults, &numbered, own].map(|layer| layer.as_object().unwrap().clone());
            let mut event: serde_json::Map<_, _> = layers.into_iter().flatten().collect();
            event.retain(|_, value| !value.is_null());
            Event::parse(&json!(event).to_string()).unwrap()
        });
        events.collect()
    }

    fn found(inbox: &Inbox, list: &str, expected: &[Value]) -> Vec<Value> {
        let request = |request: &Request| {
            let mut found = request.all_context();
            (found["id"], found["session"]) = (request.id().into(), request.session().into());
            found
        };
        let closed = |wanted: &Value| {
            let mut found = json!(inbox.resolution(wanted["id"].as_str().unwrap()));
            found["id"] = wanted["id"].clone();
            found
        };
        match list {
            "sessions" => inbox.sessions().iter().map(|session| json!(session)).collect(),
            "requests" => inbox.requests().iter().map(request).collect(),
            _ => expected.iter().map(closed).collect(),
        }
    }

    /// The page's fold runs the same file.
    #[test]
    fn every_case_holds_in_order_in_reverse_and_twice() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/fold/cases.json");
        let file: Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
        for case in file["cases"].as_array().unwrap() {
            let events = events(&file["defaults"], case);
            let reversed = events.iter().rev().cloned().collect();
            for arrival in [events.clone(), reversed, [&events[..]; 2].concat()] {
                let claimed = serde_json::from_value(case["roster"].clone()).unwrap();
                let mut inbox = Inbox { claimed, ..Inbox::default() };
                arrival.iter().for_each(|event| inbox.apply(event));
                for list in ["sessions", "requests", "closed"] {
                    let Some(expected) = case[list].as_array() else { continue };
                    let found = found(&inbox, list, expected);
                    assert_eq!(found.len(), expected.len(), "{}: {found:?}", case["name"]);
                    for (found, expected) in found.iter().zip(expected) {
                        for (member, value) in expected.as_object().unwrap() {
                            assert_eq!(
                                found.get(member),
                                Some(value),
                                "{}: {member}",
                                case["name"]
                            );
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn a_short_memory_forgets_only_what_is_over() {
        let mut inbox = Inbox::with_short_memory();
        let of = |session: &str, kind| {
            crate::testing::event(0, kind, serde_json::json!({ "session": session, "run": "r" }))
        };
        inbox.apply(&of("working", "run.started"));
        inbox.apply(&of("asking", "attention.requested"));
        (0..1500).for_each(|number| inbox.apply(&of(&format!("s{number}"), "run.finished")));
        let ids: Vec<_> = inbox.sessions().into_iter().map(|session| session.id).collect();
        assert_eq!(ids.len(), BRIEFLY_REMEMBERED);
        assert_eq!(ids[..2], ["asking", "working"]);
    }
}
