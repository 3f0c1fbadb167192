//! Every request that the bridge can make of an agent's server.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::Value;

use super::Generation;
use crate::json::Object;
use crate::{Peer, Profile, Request};

/// Tried in this order, each only if the one before is missing. Every 1.x has one of the first two,
/// so 1.0 is never asked for a route that it would forward to its vendor's site.
pub(crate) const STREAM_ROUTES: [&str; 3] = ["/global/event", "/event", "/api/event"];

const RECENT_SESSIONS: usize = 100;
const RECENT_MILLIS: u64 = 7 * 24 * 60 * 60 * 1000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// The only writes there are.
#[derive(Debug, Clone)]
pub(crate) enum Action {
    Abort,
    /// `held` when the plugin holds the hook open, and no reply will be broadcast.
    Decide {
        request: String,
        decision: &'static str,
        reason: Option<String>,
        held: bool,
    },
    Answer {
        request: String,
        answers: Value,
    },
}

/// The sessions that one list speaks for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Server,
    Directory(Arc<str>),
    Session(Arc<str>),
}

impl Request {
    pub(crate) fn get(path: impl Into<String>) -> Self {
        let (headers, body) = (Vec::new(), String::new());
        Self {
            peer: Peer::Agent,
            method: "GET",
            path: path.into(),
            headers,
            body,
            streaming: false,
        }
    }

    pub(crate) fn stream(route: &str) -> Self {
        Self {
            streaming: true,
            headers: vec![("accept", "text/event-stream".into())],
            ..Self::get(route)
        }
    }

    /// Without its directory, a list is empty, and on 1.0 a write answers 200 and does nothing.
    fn within(mut self, profile: &Profile, directory: Option<&str>) -> Self {
        if let Some(directory) = directory.map(encode) {
            let separator = if self.path.contains('?') { '&' } else { '?' };
            self.path = format!("{}{separator}directory={directory}", self.path);
            self.headers.push((profile.directory_header, directory.to_string()));
        }
        self
    }
}

impl Generation {
    pub(crate) fn write(
        self,
        profile: &Profile,
        action: &Action,
        session: &str,
        directory: Option<&str>,
    ) -> Request {
        let (session, body) = (encode(session), Object::new());
        let (path, body) = match (action, self == Self::Two) {
            (Action::Abort, false) => (format!("/session/{session}/abort"), body),
            (Action::Abort, true) => (format!("/api/session/{session}/interrupt"), body),
            (Action::Decide { request, decision, .. }, false) => (
                format!("/session/{session}/permissions/{}", encode(request)),
                body.text("response", decision),
            ),
            (Action::Decide { request, decision, .. }, true) => (
                format!("/api/session/{session}/permission/{}/reply", encode(request)),
                body.text("decision", decision),
            ),
            (Action::Answer { request, answers }, false) => {
                (format!("/question/{}/reply", encode(request)), body.value("answers", answers))
            }
            (Action::Answer { request, answers }, true) => (
                format!("/api/session/{session}/form/{}/reply", encode(request)),
                body.value("answer", answers),
            ),
        };
        let headers = vec![("content-type", "application/json".into())];
        let request =
            Request { method: "POST", headers, body: body.finish(), ..Request::get(path) };
        request.within(profile, directory.filter(|_| self.lists_by_directory()))
    }

    pub(crate) fn lists_by_directory(self) -> bool {
        self != Self::Two
    }

    /// The server's own directory.
    pub(crate) fn home(self) -> Option<Request> {
        self.lists_by_directory().then(|| Request::get("/path"))
    }

    /// The sessions of every directory that were active in the last week.
    pub(crate) fn recent(self, unix_millis: u64) -> Option<Request> {
        let since = unix_millis.saturating_sub(RECENT_MILLIS);
        (self == Self::One).then(|| {
            Request::get(format!("/experimental/session?limit={RECENT_SESSIONS}&start={since}"))
        })
    }

    pub(crate) fn busy(self, profile: &Profile, scope: &Scope) -> Request {
        match scope {
            Scope::Directory(directory) => {
                Request::get("/session/status").within(profile, Some(directory))
            }
            _ => Request::get("/api/session/active"),
        }
    }

    /// The pending permissions, or else questions. 1.0 can list neither.
    pub(crate) fn pending(
        self,
        profile: &Profile,
        scope: &Scope,
        questions: bool,
    ) -> Option<Request> {
        match (self, scope) {
            (Self::One, Scope::Directory(directory)) => Some(
                Request::get(if questions { "/question" } else { "/permission" })
                    .within(profile, Some(directory)),
            ),
            (Self::Two, Scope::Session(session)) => {
                let list = if questions { "form" } else { "permission" };
                Some(Request::get(format!("/api/session/{}/{list}", encode(session))))
            }
            _ => None,
        }
    }

    /// The message that raised an ask, where the lists keep the asks of aborted runs.
    pub(crate) fn message(
        self,
        profile: &Profile,
        session: &str,
        message: &str,
        directory: Option<&str>,
    ) -> Option<Request> {
        let path = format!("/session/{}/message/{}", encode(session), encode(message));
        (self == Self::One).then(|| Request::get(path).within(profile, directory))
    }

    /// What tells how a session's last run ended.
    pub(crate) fn ending(
        self,
        profile: &Profile,
        session: &str,
        directory: Option<&str>,
    ) -> Request {
        match self {
            Self::Two => Request::get(format!("/api/session/{}", encode(session))),
            _ => Request::get(format!("/session/{}/message?limit=1", encode(session)))
                .within(profile, directory),
        }
    }
}

/// Whether the body of a 2xx says that nothing was done.
pub(crate) fn refuses_despite_success(body: &[u8]) -> bool {
    serde_json::from_slice::<Value>(body)
        .is_ok_and(|body| body == false || body["interrupted"] == false)
}

fn encode(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}
