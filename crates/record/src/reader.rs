//! The whole journal, one log after another.

use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};
use tapline_core::aep::Severity;
use tapline_journal::{Home, Lines, LogFile};

use crate::Error;

/// By how much the clock that timed an event may be ahead of the one that timed its file.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);

/// Reads a part of the journal of a state folder. On a hub, that has the joined machines too.
#[non_exhaustive]
pub struct Reader<'a> {
    /// Only what happened at this time or later.
    pub since: Option<Timestamp>,
    /// Only what happened before this time.
    pub until: Option<Timestamp>,
    elsewhere: Option<&'a Home>,
    pub(crate) home: &'a Home,
    pub(crate) on_damage: &'a dyn Fn(String),
}

impl<'a> Reader<'a> {
    /// A line that is no event is passed over, and `on_damage` gets its place and its fault.
    pub fn new(home: &'a Home, on_damage: &'a dyn Fn(String)) -> Self {
        Self { since: None, until: None, elsewhere: None, home, on_damage }
    }

    /// The same, reading a second journal too, such as a copy of the hub's.
    pub fn beside<'b>(&'b self, elsewhere: Option<&'b Home>) -> Reader<'b> {
        Reader { elsewhere, ..*self }
    }

    pub(crate) fn covers(&self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time < until)
    }

    /// The parts of each session that may have anything from `since` on.
    pub(crate) fn sessions(&self) -> Result<Vec<Vec<LogFile>>, Error> {
        let mut logs = self.home.logs()?;
        logs.extend(self.elsewhere.map(Home::logs).transpose()?.into_iter().flatten());
        logs.sort();
        let earliest = self.since.and_then(|since| since.checked_sub(CLOCK_SKEW).ok());
        let earliest = earliest.and_then(|time| SystemTime::try_from(time).ok());
        let is_recent = |part: &LogFile| {
            earliest.is_none_or(|earliest| part.written().is_none_or(|time| time >= earliest))
        };
        let sessions = logs.iter().map(|log| (log, self.parts(log)));
        let sessions =
            sessions.filter(|(log, parts)| parts[0] == **log && parts.iter().any(is_recent));
        Ok(sessions.map(|(_, parts)| parts).collect())
    }

    /// The oldest first. A machine that was paired again, under another name, has sent its open work
    /// again, and the hub has a copy under each name.
    fn parts(&self, log: &LogFile) -> Vec<LogFile> {
        let kind = |log: &LogFile| log.channel.split_once('@').map(|(kind, _)| kind.to_owned());
        let homes = [self.home].into_iter().chain(self.elsewhere).filter(|_| kind(log).is_some());
        let mut parts: Vec<_> =
            homes.flat_map(|home| home.session_logs(&log.session)).flatten().collect();
        parts.retain(|part| kind(part) == kind(log) && part != log);
        parts.push(log.clone());
        if parts.len() > 1 {
            let first_place = |part: &LogFile| {
                let event =
                    Lines::open(&part.path, 0).ok()??.next_event(Severity::Debug).ok()??;
                event.ok()?.position()
            };
            parts.sort_by_cached_key(|part| (first_place(part), part.written(), part.clone()));
        }
        parts
    }
}
