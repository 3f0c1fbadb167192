//! Which link a session listens to, so that each of its events appears once.
//!
//! A plugin is preferred, and links change only between runs. That a plugin serves a directory does
//! not make a session in it the plugin's: the attached server may be another process. So the stream
//! keeps a new session's frames back for a moment, and takes the session if no plugin has by then.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{OpenCode, STREAM, awaits_plugin};
use crate::limits;
use crate::moment::{Frame, Moment};
use crate::session::{Link, Session};

/// How far a plugin can trail the stream of its own process.
const PLUGIN_LAG: Duration = Duration::from_millis(1500);

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// The session is the reporting link's.
    Its,
    /// It is another link's, or none of this one's business.
    Others,
    /// It is the stream's, unless a plugin reports it soon.
    Contested,
}

impl OpenCode {
    pub(crate) fn ownership(
        &self,
        from: Link,
        frame: &Frame<'_>,
        session: Option<&Session>,
    ) -> Ownership {
        let directory = frame
            .directory
            .as_deref()
            .or(session.and_then(|session| session.about.directory.as_deref()));
        let current = session.map_or(Link::None, |session| session.link);
        let is_afresh = session.is_none_or(|session| session.starts_afresh(frame));
        let is_work = matches!(frame.moment, Moment::Prompt { .. } | Moment::Busy | Moment::Ask(_));
        match (from, current) {
            // OpenCode 2 gives a plugin the events of directories that have not installed it.
            (Link::Connection(id), _) if self.plugins.routes(id, directory).is_none() => {
                Ownership::Others
            }
            (Link::Connection(_), STREAM) if is_afresh || !self.is_attached() => Ownership::Its,
            // The stream may have it only to look up an ending, of a run that was never the server's.
            (Link::Connection(_), STREAM)
                if is_work && session.is_some_and(Session::is_out_of_sight) =>
            {
                Ownership::Its
            }
            (Link::Connection(_), STREAM) => Ownership::Others,
            // Another process can rename a session, or show it, while this one runs it.
            (Link::Connection(_), Link::Connection(_))
                if from != current && !is_work && session.is_some_and(Session::has_open_work) =>
            {
                Ownership::Others
            }
            (Link::Connection(_), _) => Ownership::Its,
            _ if session.is_some_and(awaits_plugin) => Ownership::Others,
            (_, Link::Connection(_)) if !is_afresh => Ownership::Others,
            (_, STREAM) if !is_afresh => Ownership::Its,
            _ if self.plugins.serving(directory).is_some() => Ownership::Contested,
            _ => Ownership::Its,
        }
    }
}

/// The stream's frames of each contested session, and until when they are kept back.
#[derive(Debug, Default)]
pub(crate) struct Contests {
    sessions: BTreeMap<String, (Duration, Vec<String>)>,
    bytes: usize,
}

impl Contests {
    pub(crate) fn has(&self, session: &str) -> bool {
        self.sessions.contains_key(session)
    }

    pub(crate) fn keep(&mut self, session: &str, json: &str, now: Duration) {
        let until = now.saturating_add(PLUGIN_LAG);
        let (_, frames) = self.sessions.entry(session.to_owned()).or_insert((until, Vec::new()));
        frames.push(json.to_owned());
        self.bytes += json.len();
    }

    pub(crate) fn end(&mut self, session: &str) -> Vec<String> {
        let (_, frames) = self.sessions.remove(session).unwrap_or_default();
        self.bytes -= frames.iter().map(String::len).sum::<usize>();
        frames
    }

    /// The contest that ends first, and when: at once if too much is kept.
    pub(crate) fn earliest(&self) -> Option<(Duration, &str)> {
        let ends = self.sessions.iter().map(|(session, (until, _))| (*until, session.as_str()));
        ends.min().map(|(until, session)| {
            (if self.bytes > limits::HELD_BYTES { Duration::ZERO } else { until }, session)
        })
    }
}
