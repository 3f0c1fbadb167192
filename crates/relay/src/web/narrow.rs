//! The part of the history that a narrow token reaches.

use std::collections::BTreeSet;
use std::time::SystemTime;

use tapline_core::aep::Event;
use tapline_journal::{Grant, Hit, Page, PastSession, Search};

use super::Client;
use crate::Refusal;
use crate::backend::Paging;

/// Of the store's pages, for one answer. Past this, a list ends short and a session is out of reach.
const MAX_PAGES: usize = 64;
const EVENTS_PER_PAGE: usize = 1000;
/// Of everyone's hits, how many are looked through for those within reach.
const SIFTED_HITS: usize = 50_000;

impl Client {
    pub(super) async fn past_sessions(
        &self,
        paging: Paging,
        since: Option<SystemTime>,
    ) -> Result<Page<PastSession>, Refusal> {
        let store = &self.shared.backend;
        let Some(device) = self.caller.narrow() else {
            return store.past_sessions(paging, since).await;
        };
        let is_covered =
            |row: &PastSession| device.covers(&row.source, project_of(&row.events).as_deref());
        let (mut items, mut next) = (Vec::new(), paging.before);
        for _ in 0..MAX_PAGES {
            let rest = Paging { limit: paging.limit.saturating_sub(items.len()), before: next };
            let page = store.past_sessions(rest, since).await?;
            items.extend(page.items.into_iter().filter(is_covered));
            next = page.next;
            if next.is_none() || items.len() >= paging.limit {
                break;
            }
        }
        Ok(Page { items, next })
    }

    /// A session that is out of reach reads as one that does not exist.
    pub(super) async fn past_events(
        &self,
        session: &str,
        source: Option<&str>,
        paging: Paging,
    ) -> Result<Page<Event>, Refusal> {
        let page = self.shared.backend.past_events(session, source, paging).await?;
        let placed = page.items.iter().filter(|event| event.position().is_some());
        let mut sources: BTreeSet<_> = placed.map(Event::source).map(Some).collect();
        // A page may have only commands, whose source is their sender's.
        if sources.is_empty() {
            sources.insert(source);
        }
        for source in sources {
            if !self.reaches_past(session, source).await? {
                return Ok(Page { items: Vec::new(), next: None });
            }
        }
        Ok(page)
    }

    pub(super) async fn search(&self, search: Search) -> Result<(Vec<Hit>, bool), Refusal> {
        let (store, limit) = (&self.shared.backend, search.limit);
        let Some(device) = self.caller.narrow() else { return store.search(search).await };
        let (mut found, was_cut) = store.search(Search { limit: SIFTED_HITS, ..search }).await?;
        found.retain(|hit| device.covers(&hit.source, hit.project.as_deref()));
        // A hit's project may only be its folder's name, which opens no other route.
        let mut hits = Vec::new();
        for own in found.chunk_by(|a, b| (&a.session, &a.source) == (&b.session, &b.source)) {
            let Hit { session, source, .. } = &own[0];
            if hits.len() <= limit && self.reaches_past(session, Some(source)).await? {
                hits.extend_from_slice(own);
            }
        }
        let has_more = was_cut || hits.len() > limit;
        hits.truncate(limit);
        Ok((hits, has_more))
    }

    /// Reads back to the latest event that names the session's project.
    pub(super) async fn reaches_past(
        &self,
        session: &str,
        source: Option<&str>,
    ) -> Result<bool, Refusal> {
        let Some(device) = self.caller.narrow() else { return Ok(true) };
        let mut before = None;
        for _ in 0..MAX_PAGES {
            let paging = Paging { limit: EVENTS_PER_PAGE, before };
            let page = self.shared.backend.past_events(session, source, paging).await?;
            let last = page.items.iter().rfind(|event| event.position().is_some());
            let project = project_of(&page.items);
            if last.is_some_and(|last| device.covers(last.source(), project.as_deref())) {
                return Ok(true);
            }
            if project.is_some() || page.next.is_none() {
                break;
            }
            before = page.next;
        }
        Ok(false)
    }
}

fn project_of(events: &[Event]) -> Option<String> {
    events.iter().rev().find_map(Grant::project_in)
}
