//! Every session, however old: what a relay holds, and behind it the journal, a page at a time.

use std::time::SystemTime;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use tapline_common::{Address, Endpoint};
use tapline_core::aep::Event;
use tapline_journal::Home;

use crate::http::{self, MAX_PAGE_BYTES};
use crate::selection::select;
use crate::{Error, Inbox, JoinedMachine, Need, Session, Survey};

/// All but the agents' own events, of which there can be one for each token.
const TYPES: [&str; 8] = [
    "attention.*",
    "delegation.*",
    "message.*",
    "progress.*",
    "run.*",
    "session.*",
    "tool.*",
    "x.tapline.*",
];
const PAGE_SESSIONS: usize = 100;
/// Well inside what an inbox remembers.
const MAX_PAGES: usize = 50;

/// A list of sessions, and what it may lack.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing {
    /// Those that need a person first, and then the latest first.
    pub sessions: Vec<Session>,
    /// Whether older ones were left out.
    pub has_more: bool,
    /// Each reason, in words, why it may be out of date or incomplete.
    pub doubts: Vec<String>,
    /// Why rules are not in force as they are written.
    pub policy_problems: Vec<String>,
    /// The machines that have joined the relay.
    pub machines: Vec<JoinedMachine>,
}

/// The events of some sessions, and the cursor of earlier ones.
type Page = (Vec<Event>, Option<String>);

impl Listing {
    /// The session that `given` names, as for [`Survey::session`], however old it is.
    pub fn select(survey: &Survey, given: &str) -> Result<Option<Session>, Error> {
        let id = survey.session(given)?;
        if let Some(held) = survey.inbox.sessions().into_iter().find(|each| each.id == id) {
            return Ok(Some(held));
        }
        let is_meant = |each: &Session| each.id.starts_with(&id) || each.is_named(&id);
        let sessions = Self::find(&survey.relay, PAGE_SESSIONS, is_meant)?;
        let id = select(&id, sessions.iter().map(|each| &*each.id), &sessions)?;
        Ok(sessions.into_iter().find(|each| Some(&each.id) == id.as_ref()))
    }

    /// Up to `limit` wanted sessions of any age, with none taken for news.
    pub fn find(
        relay: &Address,
        limit: usize,
        is_wanted: impl Fn(&Session) -> bool,
    ) -> Result<Vec<Session>, Error> {
        Ok(Self::take(relay, Timestamp::MAX, None, limit, is_wanted)?.sessions)
    }

    /// Up to `limit` wanted sessions that were active `since` then. If the relay is on this machine,
    /// and is not running or serves no history, the journal in the state folder stands in for it.
    ///
    /// What has come to need the person since they last `looked` comes first.
    pub fn take(
        relay: &Address,
        looked: Timestamp,
        since: Option<Timestamp>,
        limit: usize,
        is_wanted: impl Fn(&Session) -> bool,
    ) -> Result<Self, Error> {
        let mut endpoint = relay.resolve()?;
        let (mut machines, mut is_local) = (Vec::new(), endpoint.is_loopback());
        let mut policy_problems = Vec::new();
        let (mut inbox, mut doubts, mut asks_relay) = match Survey::of_types(relay, &TYPES, false) {
            Ok(survey) => {
                let doubts = survey.doubts();
                policy_problems.extend(survey.inbox.policy_problems());
                endpoint = survey.relay.resolve()?;
                machines = survey.status.machines;
                (survey.inbox, doubts, true)
            }
            Err(Error::Unreachable(..)) if endpoint.is_loopback() => {
                let mut inbox = Inbox::default();
                inbox.apply_roster(&[]);
                let doubt = format!("no relay runs at {endpoint}, so this is the journal alone");
                (inbox, vec![doubt], false)
            }
            Err(Error::Forbidden(_)) if Home::from_env()?.membership()?.is_some() => {
                let doubt = format!("this is the journal alone; the hub at {endpoint} has all");
                is_local = true;
                (Inbox::default(), vec![doubt], false)
            }
            Err(error) => return Err(error),
        };
        let (mut sessions, mut before) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let served = asks_relay.then(|| served_page(&endpoint, before.as_deref(), since));
            let page = served.transpose()?.flatten();
            asks_relay = page.is_some();
            let (events, next) = match page {
                Some(page) => page,
                None if is_local => local_page(before.as_deref(), since)?,
                None => {
                    doubts
                        .push("this relay keeps no history, so older sessions are missing".into());
                    Page::default()
                }
            };
            events.iter().for_each(|event| inbox.apply(event));
            sessions = inbox.sessions();
            for session in sessions.iter_mut().filter(|each| each.run_ended <= Some(looked)) {
                session.need.take_if(|need| *need == Need::Unread);
            }
            sessions.retain(|each| Some(each.last_activity) >= since && is_wanted(each));
            before = next;
            // The relay's sessions count too, but only a page that has been read makes one whole.
            let oldest_read = events.last().and_then(crate::time);
            let whole = sessions.iter().filter(|each| Some(each.last_activity) >= oldest_read);
            if before.is_none() || whole.count() > limit {
                break;
            }
        }
        sessions.sort_by_key(|each| {
            let is_news = each.need == Some(Need::Waiting) || each.run_ended > Some(looked);
            each.need.filter(|_| is_news).ok_or(())
        });
        let has_more = before.is_some() || sessions.len() > limit;
        sessions.truncate(limit);
        Ok(Self { sessions, has_more, doubts, policy_problems, machines })
    }
}

fn local_page(before: Option<&str>, since: Option<Timestamp>) -> Result<Page, Error> {
    let since = since.and_then(|time| SystemTime::try_from(time).ok());
    let page = Home::from_env()?.past_sessions(PAGE_SESSIONS, before, since)?;
    Ok((page.items.into_iter().flat_map(|session| session.events).collect(), page.next))
}

/// `None` if the relay serves no history.
fn served_page(
    relay: &Endpoint,
    before: Option<&str>,
    since: Option<Timestamp>,
) -> Result<Option<Page>, Error> {
    #[derive(Deserialize)]
    struct Past {
        events: Vec<Box<RawValue>>,
    }

    let since = since.map(|time| time.to_string());
    let range = http::parameters([("before", before), ("since", since.as_deref())]);
    let path = format!("/history/sessions?limit={PAGE_SESSIONS}{range}");
    let (status, page) = http::call::<http::Page<Past>>(relay, "GET", &path, None, MAX_PAGE_BYTES)?;
    if status.is_server_error() {
        return Err(Error::Lost(relay.clone(), format!("its history answers HTTP {status}")));
    }
    Ok(page.filter(|_| status.is_success()).map(|page| {
        let events = page.items.iter().flat_map(|session| &session.events);
        (events.filter_map(|json| Event::parse(json.get()).ok()).collect(), page.next)
    }))
}
