//! Earlier sessions, from the list that the leader keeps, and their events, from the stream.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use tapline_core::aep::{Event, Position};
use tapline_journal::{Error, Hit, Page, PastSession, Search, condense_events};

use super::log::Entry;
use super::view::{Session, event_in};
use super::{Member, layout};
use crate::Refusal;
use crate::backend::{Backend, History, Paging};

/// Further requests wait their turn.
pub(super) const READERS: usize = 4;
const SESSIONS_AT_ONCE: usize = 8;
/// A page ends with the item that passes this, whatever its limit.
const PAGE_BYTES: usize = 4 << 20;
/// A row is condensed from this much of its session's end.
const ROW_BYTES: usize = 8 << 20;
/// How far back in a session a repeat is recognised. No emitter keeps more to send again.
const RECENT_EVENTS: usize = 1 << 18;

#[async_trait]
impl History for Member {
    async fn past_sessions(
        &self,
        paging: Paging,
        since: Option<SystemTime>,
    ) -> Result<Page<PastSession>, Refusal> {
        let (limit, before) = (paging.limit.max(1), read_cursor(paging.before)?);
        let _turn = self.readers.acquire().await;
        self.readiness()?;
        let since = since.and_then(|time| Timestamp::try_from(time).ok()).unwrap_or(Timestamp::MIN);
        let listed = self.latest_rows(limit + 1, before, since).await?;
        let places: Vec<_> = listed.iter().map(|(sequence, _)| *sequence).collect();
        let rows = stream::iter(listed).take(limit).map(|(_, session)| self.row(session));
        let mut rows = rows.buffered(SESSIONS_AT_ONCE);

        let (mut items, mut bytes, mut taken) = (Vec::new(), 0, 0);
        let is_recent =
            |row: &PastSession| row.updated.parse().is_ok_and(|time: Timestamp| time >= since);
        while bytes < PAGE_BYTES
            && let Some(row) = rows.next().await
        {
            taken += 1;
            let Some(row) = row?.filter(is_recent) else { continue };
            bytes += row.events.iter().map(|event| event.json().len()).sum::<usize>();
            items.push(row);
        }
        Ok(Page { items, next: (taken < places.len()).then(|| places[taken - 1].to_string()) })
    }

    async fn past_events(
        &self,
        session: &str,
        source: Option<&str>,
        paging: Paging,
    ) -> Result<Page<Event>, Refusal> {
        let (limit, before) = (paging.limit.max(1), read_cursor(paging.before)?);
        let _turn = self.readers.acquire().await;
        self.readiness()?;
        self.latest_events(session, source, before, limit, PAGE_BYTES).await
    }

    async fn search(&self, _: Search) -> Result<(Vec<Hit>, bool), Refusal> {
        let detail = "this relay has no journal; run `tapline search` on the agents' machines";
        Err(Refusal::new("no-history", detail))
    }
}

impl Member {
    /// A stream is read forwards only, so this reads ever longer stretches back from its end.
    async fn latest_rows(
        &self,
        count: usize,
        before: u64,
        since: Timestamp,
    ) -> Result<Vec<(u64, Session)>, Refusal> {
        let state = self.logs.sessions.info().await?.state;
        let (mut end, mut span) = (before.min(state.last_sequence + 1), 4 * count as u64);
        let (mut rows, mut is_past) = (Vec::new(), false);
        while rows.len() < count && end > state.first_sequence.max(1) && !is_past {
            let (start, mut stretch) = (end.saturating_sub(span), VecDeque::new());
            let note = |entry: Entry<'_>| {
                is_past |= entry.time < since;
                let row = entry.json().filter(|_| entry.time >= since);
                row.into_iter().for_each(|row| stretch.push_front((entry.sequence, row)));
                stretch.truncate(count - rows.len());
            };
            self.logs.sessions.read("row.*", start..end, note).await?;
            rows.extend(stretch);
            (end, span) = (start, span.saturating_mul(8));
        }
        Ok(rows)
    }

    async fn row(&self, (source, session): Session) -> Result<Option<PastSession>, Refusal> {
        let page =
            self.latest_events(&session, Some(&source), u64::MAX, usize::MAX, ROW_BYTES).await?;
        let events = condense_events(page.items);
        let updated = events.last().map(|last| last.time().to_owned());
        Ok(updated.map(|updated| PastSession { source, session, updated, events }))
    }

    /// Reads the session from its start, since only the first copy of an event is in its place.
    async fn latest_events(
        &self,
        session: &str,
        source: Option<&str>,
        before: u64,
        limit: usize,
        most_bytes: usize,
    ) -> Result<Page<Event>, Refusal> {
        let (hasher, mut seen) = (RandomState::new(), HashSet::new());
        let (mut page, mut bytes, mut has_earlier) = (VecDeque::new(), 0, false);
        let mut latest = Position::default();
        let take = |entry: Entry<'_>| {
            let is_meant = |event: &Event| {
                event.position().is_none() || source.is_none_or(|source| source == event.source())
            };
            let Some(event) = event_in(&entry).filter(is_meant) else { return };
            if seen.len() == RECENT_EVENTS {
                seen.clear();
            }
            if !seen.insert(hasher.hash_one((event.source(), event.id()))) {
                return;
            }
            // A command stands after the latest event when it came.
            let place = (event.position().unwrap_or(latest), event.position().is_none());
            latest = latest.max(place.0);
            bytes += event.json().len();
            page.push_back((entry.sequence, place, event));
            while page.len() > limit || bytes - page[0].2.json().len() >= most_bytes {
                bytes -= page.pop_front().map_or(0, |(.., event)| event.json().len());
                has_earlier = true;
            }
        };
        self.logs.events.read(&layout::session_key(session), 1..before, take).await?;
        let next = page.front().filter(|_| has_earlier).map(|(sequence, ..)| sequence.to_string());
        // An event whose first write failed is stored after those that followed it.
        let mut page = Vec::from(page);
        page.sort_by_key(|(_, place, _)| *place);
        Ok(Page { items: page.into_iter().map(|(.., event)| event).collect(), next })
    }
}

fn read_cursor(cursor: Option<String>) -> Result<u64, Refusal> {
    let sequence = cursor.map_or(Ok(u64::MAX), |cursor| cursor.parse());
    sequence.map_err(|_| Refusal::new("invalid-query", Error::Cursor))
}
