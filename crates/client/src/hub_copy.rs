//! The history of the hub that this machine has joined, as a journal that can be read like its own.

use std::io::Write;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tapline_common::files::{self, At};
use tapline_common::{Endpoint, names};
use tapline_journal::{Device, Hit, Home, Membership, Role, Search};
use tempfile::TempDir;

use crate::Error;
use crate::http::{self, MAX_PAGE_BYTES, Page};

/// The other machines' sessions, in a private folder that goes when this is dropped.
#[derive(Debug)]
pub struct HubCopy {
    /// The folder.
    pub home: Home,
    _folder: TempDir,
}

#[derive(Deserialize)]
struct Listed {
    source: String,
    session: String,
    updated: Timestamp,
    events: Vec<Box<RawValue>>,
}

impl HubCopy {
    /// Fetches the sessions that were active `since` then: the wanted ones whole, and of the rest what
    /// a list needs. `None` unless this machine has joined a hub that it may read.
    pub fn take(
        own: &Home,
        since: Option<Timestamp>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>, Error> {
        let Some(hub) = readable_hub(own)? else { return Ok(None) };
        let relay = endpoint(&hub)?;
        let folder = TempDir::new_in(own.path()).at(own.path())?;
        let copy = Self { home: Home::new(folder.path()), _folder: folder };
        let since = since.map(|time| format!("&since={time}")).unwrap_or_default();
        let mut listed: Vec<Listed> =
            fetch_all(&relay, &format!("/history/sessions?limit=500{since}"))?;
        // This machine's own journal has more of its sessions than the hub.
        listed.retain(|it| Device::name_in(&it.source) != Some(&hub.name));
        for Listed { source, session, updated, mut events } in listed {
            if is_wanted(&session) {
                let query =
                    http::parameters([("session", Some(&*session)), ("source", Some(&source))]);
                events = fetch_all(&relay, &format!("/history/events?limit=5000{query}"))?;
            }
            let device = Device::name_in(&source).map(|name| format!("@{}", names::encode(name)));
            let logs =
                copy.home.path().join("logs").join(format!("hub{}", device.unwrap_or_default()));
            files::create_folder(&logs)?;
            let path = logs.join(names::encode(&session) + ".jsonl");
            let text: String = events.iter().flat_map(|event| [event.get(), "\n"]).collect();
            let mut log = files::appending().open(&path).at(&path)?;
            log.write_all(text.as_bytes()).at(&path)?;
            updated.try_into().map(|time| log.set_modified(time)).ok();
        }
        Ok(Some(copy))
    }
}

/// The other machines' hits, and whether there are more, if this machine has joined a hub that it may read.
pub fn hub_search(own: &Home, search: &Search) -> Result<(Vec<Hit>, bool), Error> {
    #[derive(Deserialize)]
    struct Found {
        hits: Vec<Hit>,
        more: bool,
    }
    let Some(hub) = readable_hub(own)? else { return Ok(Default::default()) };
    let since =
        search.since.and_then(|time| Timestamp::try_from(time).ok()).map(|it| it.to_string());
    let (text, project) = (Some(&*search.text), search.project.as_deref());
    let query =
        http::parameters([("text", text), ("project", project), ("since", since.as_deref())]);
    let path = format!("/history/search?limit={}{query}", search.limit);
    let Found { mut hits, more } = fetch(&endpoint(&hub)?, &path)?;
    hits.retain(|hit| Device::name_in(&hit.source) != Some(&hub.name));
    Ok((hits, more))
}

/// The text of the hub's `policy.toml`, if it has one.
pub fn hub_rules(hub: &Membership) -> Result<Option<String>, Error> {
    #[derive(Deserialize)]
    struct Rules {
        text: Option<String>,
    }
    Ok(fetch::<Rules>(&endpoint(hub)?, "/rules")?.text)
}

fn readable_hub(own: &Home) -> Result<Option<Membership>, Error> {
    Ok(own.membership()?.filter(|hub| hub.role != Role::Agent))
}

fn endpoint(hub: &Membership) -> Result<Endpoint, Error> {
    let relay = Endpoint::guarded("hub.json", &hub.url, hub.insecure)?;
    Ok(relay.with_proxy_from_env()?.with_token(&hub.token))
}

/// Every page, the earliest first.
fn fetch_all<Item: DeserializeOwned>(relay: &Endpoint, path: &str) -> Result<Vec<Item>, Error> {
    let (mut pages, mut before) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = before {
        let Page { items, next } =
            fetch(relay, &format!("{path}&before={}", http::encoded(&cursor)))?;
        pages.push(items);
        before = next.filter(|next| *next != cursor);
    }
    Ok(pages.into_iter().rev().flatten().collect())
}

fn fetch<T: DeserializeOwned>(relay: &Endpoint, path: &str) -> Result<T, Error> {
    let (status, reply) = http::call(relay, "GET", path, None, MAX_PAGE_BYTES)?;
    let reply = reply.filter(|_| status.is_success());
    reply.ok_or_else(|| Error::Refused(format!("the hub at {relay} answers {status}")))
}
