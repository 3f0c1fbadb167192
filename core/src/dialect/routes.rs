//! Every request that a bridge can make of an agent's server.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::{Value, json};

use super::Generation;
use crate::json::Object;
use crate::moment::AskKind;
use crate::profile::Family;
use crate::tasks::{Image, Prompt};
use crate::{Peer, Profile, Request};

/// Tried in this order, each only if the one before is missing. Every 1.x has one of the first two,
/// so 1.0 is never asked for a route that it would forward to its vendor's site.
pub(crate) const STREAM_ROUTES: [&str; 3] = ["/global/event", "/event", "/api/event"];

const RECENT_SESSIONS: usize = 100;
/// How far back a session's history is read after a gap.
const RECALLED_MESSAGES: usize = 20;
const RECENT_MILLIS: u64 = 7 * 24 * 60 * 60 * 1000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// The only writes there are.
#[derive(Debug, Clone)]
pub(crate) enum Action {
    Abort,
    Decide {
        request: String,
        decision: &'static str,
        reason: Option<String>,
        /// The plugin holds the hook open, and no reply will be broadcast.
        held: bool,
        /// Tells an agent which insists on it that a person has decided.
        by_person: bool,
    },
    /// Without answers it declines.
    Answer {
        request: String,
        kind: AskKind,
        answers: Option<Value>,
    },
    /// `settings` has the members that keep the session's agent and model.
    Prompt {
        prompt: Prompt,
        /// The person agrees to close the session's terminal, so that the prompt is their own.
        is_move: bool,
        settings: Value,
    },
}

/// What can be read of one session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Read {
    Session,
    Messages,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Address<'a> {
    pub(crate) session: &'a str,
    pub(crate) directory: Option<&'a str>,
}

/// The sessions that one list speaks for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Listing {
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

    /// Of the server's own directory, where lists go by directory.
    pub(crate) fn home() -> Self {
        Self::get("/path")
    }

    /// Without its directory, a list is empty, and on 1.0 a write answers 200 and does nothing.
    pub(super) fn within(mut self, profile: &Profile, directory: Option<&str>) -> Self {
        if let Some(directory) = directory.map(encode) {
            let separator = if self.path.contains('?') { '&' } else { '?' };
            self.path = format!("{}{separator}directory={directory}", self.path);
            self.headers
                .extend(profile.server.map(|it| (it.directory_header, directory.to_string())));
        }
        self
    }
}

impl Generation {
    pub(crate) fn write(self, profile: &Profile, action: &Action, to: Address<'_>) -> Request {
        let (method, path, body) = self.route(action, to.session);
        let headers = vec![("content-type", "application/json".into())];
        let request = Request { method, headers, body, ..Request::get(path) };
        request.within(profile, to.directory.filter(|_| self.lists_by_directory()))
    }

    /// The method, path and body of a write.
    pub(super) fn route(self, action: &Action, session: &str) -> (&'static str, String, String) {
        let (session, body) = (encode(session), Object::new());
        let (path, body) = match (action, self == Self::Two) {
            (Action::Abort, false) => (format!("/session/{session}/abort"), body),
            (Action::Abort, true) => (format!("/api/session/{session}/interrupt"), body),
            (Action::Decide { request, decision, reason: None, by_person: false, .. }, false) => (
                format!("/session/{session}/permissions/{}", encode(request)),
                body.text("response", decision),
            ),
            (Action::Decide { request, decision, reason, by_person, .. }, false) => (
                format!("/permission/{}/reply", encode(request)),
                body.text("reply", decision)
                    .maybe_text("message", reason.as_ref())
                    .flag("interactive", *by_person),
            ),
            (Action::Decide { request, decision, reason, .. }, true) => (
                format!("/api/session/{session}/permission/{}/reply", encode(request)),
                body.text("decision", decision).maybe_text("message", reason.as_ref()),
            ),
            (Action::Answer { request, kind, answers }, false) => {
                let (list, verb, body) = match (kind, answers) {
                    (AskKind::Suggestion, Some(answers)) => {
                        let index = answers[0][0].as_str().and_then(|index| index.parse().ok());
                        ("suggestion", "accept", body.maybe_count("index", index))
                    }
                    (AskKind::Suggestion, None) => ("suggestion", "dismiss", body),
                    (_, Some(answers)) => ("question", "reply", body.value("answers", answers)),
                    (_, None) => ("question", "reject", body),
                };
                (format!("/{list}/{}/{verb}", encode(request)), body)
            }
            (Action::Answer { request, answers, .. }, true) => {
                let form = format!("/api/session/{session}/form/{}", encode(request));
                let Some(answers) = answers else { return ("DELETE", form, String::new()) };
                (format!("{form}/reply"), body.value("answer", answers))
            }
            (Action::Prompt { prompt: Prompt { text, images }, settings, .. }, false) => {
                let body = ["agent", "model", "variant"].into_iter().fold(body, |body, key| {
                    if settings[key].is_null() { body } else { body.value(key, &settings[key]) }
                });
                let file = |it: &Image| json!({ "type": "file", "mime": it.media_type, "url": it.data_url() });
                let mut parts = vec![json!({ "type": "text", "text": text })];
                parts.extend(images.iter().map(file));
                (format!("/session/{session}/prompt_async"), body.value("parts", &parts))
            }
            (Action::Prompt { prompt, .. }, true) => (
                format!("/api/session/{session}/prompt"),
                with_prompt(body, prompt).text("delivery", "queue"),
            ),
        };
        ("POST", path, body.finish())
    }

    pub(crate) fn read(self, profile: &Profile, read: Read, of: Address<'_>) -> Request {
        let request = Request::get(self.path(read, of.session));
        request.within(profile, of.directory.filter(|_| self.lists_by_directory()))
    }

    pub(super) fn path(self, read: Read, session: &str) -> String {
        let (root, order) = if self == Self::Two { ("/api", "&order=desc") } else { ("", "") };
        let session = format!("{root}/session/{}", encode(session));
        match read {
            Read::Session => session,
            Read::Messages => format!("{session}/message?limit={RECALLED_MESSAGES}{order}"),
        }
    }

    pub(crate) fn lists_by_directory(self) -> bool {
        self != Self::Two
    }

    /// A page of the sessions of every directory that were active in the last week. Of
    /// OpenCode 2 only the first is read.
    pub(crate) fn recent(self, unix_millis: u64, before: Option<u64>) -> Option<Request> {
        let since = unix_millis.saturating_sub(RECENT_MILLIS);
        let cursor = before.map(|before| format!("&cursor={before}")).unwrap_or_default();
        let path = format!("/experimental/session?limit={RECENT_SESSIONS}&start={since}{cursor}");
        match self {
            Self::One => Some(Request::get(path)),
            Self::Two if before.is_none() => {
                Some(Request::get(format!("/api/session?limit={RECENT_SESSIONS}&order=desc")))
            }
            _ => None,
        }
    }

    /// Where the page after this one begins. The bound is exclusive, and sessions can share a time.
    pub(crate) fn next_page(times: &[Option<u64>]) -> Option<u64> {
        let (first, last) =
            (times[..].first().copied()??, times.get(RECENT_SESSIONS - 1).copied()??);
        Some(last.saturating_add(u64::from(first > last)))
    }

    pub(crate) fn busy(self, profile: &Profile, scope: &Listing) -> Request {
        match scope {
            Listing::Directory(directory) => {
                Request::get("/session/status").within(profile, Some(directory))
            }
            _ => Request::get("/api/session/active"),
        }
    }

    /// The asks of one kind. 1.0 can list none.
    pub(crate) fn pending(
        self,
        profile: &Profile,
        scope: &Listing,
        kind: AskKind,
    ) -> Option<Request> {
        let list = match kind {
            AskKind::Permission => "permission",
            AskKind::Question if self == Self::Two => "form",
            AskKind::Question => "question",
            AskKind::Suggestion if profile.family == Family::Kilo => "suggestion",
            AskKind::Suggestion => return None,
        };
        match (self, scope) {
            (Self::One, Listing::Directory(directory)) => {
                Some(Request::get(format!("/{list}")).within(profile, Some(directory)))
            }
            (Self::Two, Listing::Session(session)) => {
                Some(Request::get(format!("/api/session/{}/{list}", encode(session))))
            }
            _ => None,
        }
    }

    /// The message that raised an ask, where the lists keep the asks of aborted runs.
    pub(crate) fn message(
        self,
        profile: &Profile,
        of: Address<'_>,
        message: &str,
    ) -> Option<Request> {
        let path = format!("/session/{}/message/{}", encode(of.session), encode(message));
        (self == Self::One).then(|| Request::get(path).within(profile, of.directory))
    }
}

/// Adds a prompt as OpenCode 2 takes it.
pub(super) fn with_prompt(body: Object, Prompt { text, images }: &Prompt) -> Object {
    let files = images.iter().map(|image| json!({ "uri": image.data_url() }));
    body.text("text", text).any("files", &Vec::from_iter(files))
}

/// Whether the body of a 2xx says that nothing was done.
pub(crate) fn refusal_in_success(body: &[u8]) -> bool {
    serde_json::from_slice::<Value>(body)
        .is_ok_and(|body| body == false || body["interrupted"] == false)
}

/// The message of an error's body, without JSON's escapes, behind which redaction would miss a secret.
pub(crate) fn error_message(body: &[u8]) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let message =
        [&json, &json["message"], &json["data"]["message"]].into_iter().find_map(Value::as_str);
    message.map_or_else(|| String::from_utf8_lossy(body).into_owned(), str::to_owned)
}

pub(super) fn encode(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}
