//! One look at what a relay holds, what that look may lack, and the whole ids that prefixes stand for.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tapline_common::Address;
use tapline_core::ACK_WINDOW;

use crate::command::SET_AWAY;
use crate::inbox::RECENT;
use crate::selection::{by_prefix, select, some_of};
use crate::session::is_emitters;
use crate::{Claim, Error, Feed, Identity, Inbox, Offer, RelayStatus, Request, State, text};

/// An emitter that declares a longer window gets this one.
const LONGEST_ACK_WINDOW: Duration = Duration::from_secs(120);

/// What a relay held at one moment. An id that matches nothing here is kept as given: the emitter
/// has the last word on it.
pub struct Survey {
    /// The sessions and requests.
    pub inbox: Inbox,
    /// What else the relay told.
    pub status: RelayStatus,
    pub(crate) relay: Address,
    offers: Vec<Offer>,
    /// Why this relay cannot know of all that waits, if it is not the hub.
    apart: Option<String>,
}

/// What a person's ids name, when they answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// A session's whole id.
    pub session: String,
    /// A request's whole id, if one was named.
    pub request: Option<String>,
}

impl Survey {
    /// Connects, and reads what the relay holds of requests, runs and sessions' names.
    pub fn take(relay: &Address) -> Result<Self, Error> {
        Self::of_types(relay, &Inbox::TYPES, false)
    }

    /// As [`take`](Self::take), but sessions at rest may be left out. It is enough for
    /// [`waiting`](Self::waiting) and [`doubts`](Self::doubts), and as quick after any number of sessions.
    pub fn of_open_work(relay: &Address) -> Result<Self, Error> {
        Self::of_types(relay, &Inbox::TYPES, true)
    }

    pub(crate) fn of_types(
        relay: &Address,
        types: &[&str],
        only_open: bool,
    ) -> Result<Self, Error> {
        let (relay, apart) = crate::nearest_relay(relay)?;
        let mut feed = Feed::new(relay.clone(), json!({ "type": types }));
        feed.wants_only_open = only_open;
        let (mut inbox, mut offers) = (Inbox::default(), Vec::new());
        feed.catch_up(|event| {
            inbox.apply(&event);
            Offer::keep(&mut offers, &event);
            Ok::<_, Error>(())
        })?;
        feed.status.roster.iter().for_each(|roster| inbox.apply_roster(roster));
        Ok(Self { inbox, status: feed.status, relay, offers, apart })
    }

    /// The open requests. A relay that cannot tell must not pass for one with none.
    pub fn waiting(&self) -> Result<Vec<Request>, Error> {
        let fault = "this relay cannot replay what it has seen, so it cannot say what is waiting; \
                     watch for requests with `tapline tail --type 'attention.*'`";
        let requests = self.status.has_history().then(|| self.inbox.requests());
        requests.ok_or_else(|| Error::Refused(fault.into()))
    }

    /// The device, if its role does not let it answer requests.
    pub fn onlooker(&self) -> Option<&Identity> {
        self.status.identity.as_ref().filter(|it| !it.role.may_send("control.attention.respond"))
    }

    /// Each reason, in words, why more may be waiting than [`waiting`](Self::waiting) has.
    pub fn doubts(&self) -> Vec<String> {
        let recovering = "the relay's store has just come back, and some agents may not have yet";
        let recovering = self.status.is_recovering.then(|| recovering.to_owned());
        let mut doubts = Vec::from_iter(self.apart.clone().or(recovering));
        if let count @ 1.. = self.unkept_requests() {
            doubts.push(format!("up to {count} more requests may be waiting, which did not fit"));
        }
        let (connected, now) = (self.connected_sources(), Timestamp::now());
        let mut cut_off = BTreeMap::new();
        for session in self.inbox.sessions().into_iter().filter(|session| !session.ended) {
            let is_unreachable = session.state == State::Unreachable;
            if self.status.roster.is_some() && !connected.contains(&*session.source) {
                if is_unreachable || now.duration_since(session.last_activity) < RECENT {
                    let heard = cut_off.entry(session.source).or_insert(session.last_activity);
                    *heard = session.last_activity.max(*heard);
                }
            } else if is_unreachable {
                doubts
                    .push(format!("the agent of {} is unreachable, and may be asking", session.id));
            }
        }
        doubts.extend(cut_off.into_iter().map(|(source, heard)| {
            let heard = text::duration(text::since(heard));
            format!("{source} is not connected (last heard {heard} ago), and may be asking")
        }));
        doubts
    }

    /// Each connected emitter that can be told that the person is away, and whether it has been.
    pub fn away(&self) -> Vec<(&Claim, Option<bool>)> {
        let own = self.claims().filter(|claim| {
            is_emitters(&claim.session, &claim.agent)
                && claim.accepts.iter().any(|command| command == SET_AWAY)
        });
        let state = |claim: &Claim| {
            let namesakes = self.inbox.namesakes(&claim.session);
            namesakes.max_by_key(|(_, fold)| fold.last_activity)?.1.is_away.map(|(_, is)| is)
        };
        own.map(|claim| (claim, state(claim))).collect()
    }

    /// What each connected machine that takes prompts can start.
    pub fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.offers.iter().filter(|offer| self.claims().any(|claim| claim.session == offer.session))
    }

    /// The whole id of the session that `given` names: by a start of its id, its project, or words
    /// of its title.
    pub fn session(&self, given: &str) -> Result<String, Error> {
        Ok(select(given, self.sessions(), &self.inbox.sessions())?.unwrap_or(given.to_owned()))
    }

    /// What a person knows the session with this whole id by: its project and title, or else the id.
    pub fn name_of(&self, session: &str) -> String {
        let mut namesakes = self.inbox.namesakes(session);
        let heading = namesakes.find_map(|(source, fold)| fold.names(source).heading());
        heading.unwrap_or_else(|| session.to_owned())
    }

    /// The whole id of the session's latest run, if `given` starts it.
    pub fn run<'a>(&'a self, session: &str, given: &'a str) -> Result<&'a str, Error> {
        let runs = self.inbox.namesakes(session).filter_map(|(_, fold)| fold.latest_run());
        Ok(by_prefix(given, "run", runs)?.unwrap_or(given))
    }

    /// Reads a session and a request of it, or either alone. `None` if one alone names nothing.
    ///
    /// A whole id wins. Else a prefix must be unique among what waits, or failing that among the rest.
    pub fn target(&self, first: &str, second: Option<&str>) -> Result<Option<Target>, Error> {
        let requests = self.inbox.requests();
        let open: Vec<_> = requests.iter().map(|each| (each.session(), each.id())).collect();
        let closed: Vec<_> = self.inbox.closed().collect();
        let (waiting, sessions) = (open.iter().map(|each| each.0), self.sessions());
        // A name stands for a session only where no id starts so, and among those that wait first.
        let mut rows = self.inbox.sessions();
        if rows.iter().any(|row| row.requests > 0 && row.is_named(first)) {
            rows.retain(|row| row.requests > 0);
        }
        let mut ids = open.iter().chain(&closed).map(|each| each.1).chain(self.sessions());
        let is_id = ids.any(|id| id.starts_with(first));
        let named = if is_id { None } else { select(first, [], &rows)? };
        let first = named.as_deref().unwrap_or(first);
        let Some(given) = second else {
            let [open_ids, closed_ids] = [&open, &closed].map(|all| all.iter().map(|each| each.1));
            let found = prefer(first, "id", waiting.chain(open_ids), sessions.chain(closed_ids))?;
            let Some(id) = found else { return Ok(None) };
            let mut owners = open.iter().chain(&closed).filter(|each| each.1 == id);
            let owner = owners.next().map(|each| each.0);
            if owners.any(|each| Some(each.0) != owner) {
                return Err(Error::Usage(format!(
                    "several sessions have a request {id}; name one"
                )));
            }
            let request = owner.map(|_| id.to_owned());
            return Ok(Some(Target { session: owner.unwrap_or(id).to_owned(), request }));
        };
        let session = prefer(first, "session", waiting, sessions)?.unwrap_or(first);
        let [open, closed] = [&open, &closed]
            .map(|requests| requests.iter().filter(|each| each.0 == session).map(|each| each.1));
        let request = prefer(given, "request", open, closed)?.unwrap_or(given);
        Ok(Some(Target { session: session.to_owned(), request: Some(request.to_owned()) }))
    }

    /// The id of the one request that waits in `session`, if any does. Several are an error.
    pub fn only_request(&self, session: &str) -> Result<Option<String>, Error> {
        let requests = self.waiting()?;
        let open = requests.iter().filter(|request| request.session() == session);
        match open.map(Request::id).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [only] if self.unkept_requests() == 0 => Ok(Some(only.to_owned())),
            ref ids => Err(Error::Usage(format!(
                "{session} {} several requests ({}); name one, as `tapline pending` shows them",
                if ids.len() > 1 { "has" } else { "may have" },
                some_of(ids),
            ))),
        }
    }

    /// How long the session's emitter may take to acknowledge a command.
    pub(crate) fn ack_window(&self, session: &str) -> Duration {
        let claim = self.claims().find(|claim| claim.session == session);
        claim.and_then(|claim| claim.ack_window).unwrap_or(ACK_WINDOW).min(LONGEST_ACK_WINDOW)
    }

    /// A roster names only devices' sources. tapline's instance is `HOST/CHANNEL`; others are known by a session.
    fn connected_sources(&self) -> HashSet<&str> {
        let claimed: HashSet<_> = self.claims().map(|claim| &claim.session).collect();
        let emitters: HashSet<_> = (self.claims())
            .filter_map(|claim| {
                let host = format!("aep://{}", claim.instance.as_ref()?.split_once('/')?.0);
                Some(format!("{}/agent/{}/", claim.source.as_ref().unwrap_or(&host), claim.agent))
            })
            .collect();
        let connected = self.inbox.keys().filter(|(source, id)| {
            claimed.contains(id)
                || emitters.iter().any(|start| format!("{source}/").starts_with(start))
        });
        connected.map(|(source, _)| source.as_str()).collect()
    }

    /// Those that the relay, or else the inbox, had no room for.
    fn unkept_requests(&self) -> u64 {
        self.status.unkept_requests.saturating_add(self.inbox.forgotten)
    }

    fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.status.roster.iter().flatten()
    }

    fn sessions(&self) -> impl Iterator<Item = &str> {
        let known = self.inbox.keys().map(|(_, id)| id.as_str());
        known.chain(self.claims().map(|claim| &*claim.session))
    }
}

/// The whole id of something that is over is no prefix of something that is not.
fn prefer<'a>(
    given: &str,
    noun: &str,
    likely: impl Iterator<Item = &'a str>,
    rest: impl Iterator<Item = &'a str>,
) -> Result<Option<&'a str>, Error> {
    let rest: Vec<_> = rest.collect();
    let whole = rest.iter().copied().filter(|id| *id == given);
    match by_prefix(given, noun, likely.chain(whole))? {
        None => by_prefix(given, noun, rest),
        found => Ok(found),
    }
}
