//! Every session, however old: what a relay holds, and behind it the journal, a page at a time.

use std::time::SystemTime;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tapline_core::aep::Event;
use tapline_host::{Address, Endpoint};
use tapline_journal::Home;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::socket::PATIENCE;
use crate::{Error, Inbox, Machine, Session, Survey};

const PAGE_SESSIONS: usize = 100;
const MAX_PAGE_BYTES: u64 = 64 << 20;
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
    pub machines: Vec<Machine>,
}

/// The events of some sessions, and the cursor of earlier ones.
type Page = (Vec<Event>, Option<String>);

impl Listing {
    /// Up to `limit` wanted sessions that were active `since` then. If the relay is on this machine,
    /// and is not running or serves no history, the journal in the state folder stands in for it.
    pub fn take(
        relay: &Address,
        since: Option<Timestamp>,
        limit: usize,
        is_wanted: impl Fn(&Session) -> bool,
    ) -> Result<Self, Error> {
        let endpoint = relay.resolve()?;
        let (mut machines, mut is_local) = (Vec::new(), endpoint.is_loopback());
        let mut policy_problems = Vec::new();
        let (mut inbox, mut doubts, mut asks_relay) =
            match Survey::through(relay, json!({ "severity": { "gte": "info" } })) {
                Ok(survey) => {
                    let doubts = survey.doubts();
                    policy_problems.extend(survey.inbox.policy_problems());
                    machines = survey.machines;
                    (survey.inbox, doubts, true)
                }
                Err(Error::Unreachable(..)) if endpoint.is_loopback() => {
                    let mut inbox = Inbox::default();
                    inbox.apply_roster(&[]);
                    let doubt =
                        format!("no relay runs at {endpoint}, so this is the journal alone");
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
            sessions.retain(|each| Some(each.last_activity) >= since && is_wanted(each));
            before = next;
            // The relay's sessions count too, but only a page that has been read makes one whole.
            let oldest_read = events.last().and_then(crate::time);
            let whole = sessions.iter().filter(|each| Some(each.last_activity) >= oldest_read);
            if before.is_none() || whole.count() > limit {
                break;
            }
        }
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
    struct Served {
        sessions: Vec<Past>,
        next: Option<String>,
    }
    #[derive(Deserialize)]
    struct Past {
        events: Vec<Box<RawValue>>,
    }

    let lost = |cause: ureq::Error| Error::Lost(relay.clone(), cause.to_string());
    let mut request = (http_client(relay)?.get(relay.url("/history/sessions")))
        .query("limit", PAGE_SESSIONS.to_string())
        .query_pairs(before.map(|cursor| ("before", cursor)))
        .query_pairs(since.map(|time| ("since", time.to_string())));
    if let Some(credential) = relay.authorization() {
        request = request.header("authorization", credential);
    }
    let body = match request.call() {
        Err(ureq::Error::StatusCode(400..500)) => return Ok(None),
        response => response.map_err(lost)?.into_body().into_with_config().limit(MAX_PAGE_BYTES),
    };
    let served = serde_json::from_slice(&body.read_to_vec().map_err(lost)?).ok();
    Ok(served.map(|Served { sessions, next }| {
        let events = sessions.iter().flat_map(|session| &session.events);
        (events.filter_map(|json| Event::parse(json.get()).ok()).collect(), next)
    }))
}

pub(crate) fn http_client(relay: &Endpoint) -> Result<ureq::Agent, Error> {
    let lost = |cause: ureq::Error| Error::Lost(relay.clone(), cause.to_string());
    let roots = relay.uses_tls().then(|| rustls_native_certs::load_native_certs().certs);
    let roots = roots.iter().flatten().map(|root| Certificate::from_der(root).to_owned());
    #[allow(deprecated, reason = "the other provider needs a large C build")]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    let agent = ureq::Agent::config_builder()
        .tls_config(tls.root_certs(RootCerts::from(roots)).build())
        .proxy(relay.proxy_url().map(ureq::Proxy::new).transpose().map_err(lost)?)
        .max_redirects(0)
        .timeout_global(Some(PATIENCE * 3));
    Ok(agent.build().new_agent())
}
