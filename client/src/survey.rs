//! One look at what a relay holds, and the whole ids that a person's prefixes stand for.

use std::time::Duration;

use serde_json::json;
use tapline_core::ACK_WINDOW;
use tapline_core::aep::Event;
use tapline_host::Address;

use crate::feed::Feed;
use crate::inbox::Inbox;
use crate::{Claim, Error, prefix};

/// An emitter that declares a longer window gets this one.
const LONGEST_ACK_WINDOW: Duration = Duration::from_secs(120);

/// An id that matches nothing here is kept as given: the emitter has the last word on it.
pub struct Survey {
    /// What the relay holds.
    pub inbox: Inbox,
    roster: Vec<Claim>,
    has_history: bool,
}

impl Survey {
    /// Connects, and reads the replay.
    pub fn take(relay: &Address) -> Result<Self, Error> {
        let mut inbox = Inbox::new();
        let mut feed = Feed::new(relay.clone(), json!({ "type": Inbox::TYPES }));
        feed.catch_up(|event| {
            inbox.apply(&event);
            Ok::<_, Error>(())
        })?;
        Ok(Self { inbox, roster: feed.roster().to_vec(), has_history: feed.has_history() })
    }

    /// The open requests. A relay that cannot tell must not pass for one with none.
    pub fn waiting(&self) -> Result<Vec<&Event>, Error> {
        if !self.has_history {
            return Err(Error::Refused(
                "this relay cannot replay what it has seen, so it cannot say what is waiting; \
             watch for requests with `tapline tail --type 'attention.*'`"
                    .into(),
            ));
        }
        Ok(self.inbox.requests())
    }

    /// The whole id of the session that `given` names.
    pub fn session<'a>(&'a self, given: &'a str) -> Result<&'a str, Error> {
        Ok(prefix::find(given, "session", self.sessions())?.unwrap_or(given))
    }

    /// As [`session`](Self::session), but a prefix need only be unique among those that wait.
    pub fn waiting_session<'a>(&'a self, given: &'a str) -> Result<&'a str, Error> {
        if self.sessions().any(|session| session == given) {
            return Ok(given);
        }
        let waiting = self.inbox.requests().into_iter().filter_map(Event::session);
        prefix::find(given, "session", waiting)?.map_or_else(|| self.session(given), Ok)
    }

    /// The open request of `session` that `given` names.
    pub fn request(&self, session: &str, given: &str) -> Result<Option<&Event>, Error> {
        let mut requests = self.inbox.requests();
        // The whole id of a closed request is no prefix of another.
        let is_whole = self.inbox.was_closed(given);
        requests
            .retain(|each| each.session() == Some(session) && (!is_whole || each.id() == given));
        let id = prefix::find(given, "request", requests.iter().map(|request| request.id()))?;
        Ok(requests.into_iter().find(|request| Some(request.id()) == id))
    }

    /// How long the session's emitter may take to acknowledge a command.
    pub(crate) fn ack_window(&self, session: &str) -> Duration {
        let claim = self.roster.iter().find(|claim| claim.session == session);
        let declared = claim.and_then(|claim| claim.ack_window);
        declared.unwrap_or(ACK_WINDOW).min(LONGEST_ACK_WINDOW)
    }

    fn sessions(&self) -> impl Iterator<Item = &str> {
        let claimed = self.roster.iter().map(|claim| &*claim.session);
        self.inbox.sessions().chain(claimed)
    }
}
