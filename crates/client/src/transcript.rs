//! One session's whole record, read from the journal's files.

use tapline_core::aep::{Event, Severity};
use tapline_journal::{Home, Lines, LogFile};

use crate::seen::Seen;
use crate::selection::select;
use crate::{Error, Inbox, Session, time};

/// A name is looked for among this many of the latest sessions.
const NAMED_SESSIONS: usize = 500;

/// A session's events, each once. Its channels are interleaved by time, and each keeps its own
/// order, whatever its clock did.
pub struct SessionLog {
    readers: Vec<Reader>,
    seen: Seen,
}

/// One line of the journal.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a line is an event, or is not")]
pub enum Entry {
    /// The channel, and its event or command.
    Event(String, Event),
    /// Where a line is that is no event, and why not.
    Damaged(String),
}

/// One channel's log, read one line ahead.
struct Reader {
    log: LogFile,
    /// `None` if retention has deleted the log since it was listed.
    lines: Option<Lines>,
    upcoming: Option<Entry>,
}

impl SessionLog {
    /// The session that `given` names, by a start of its id, its project or words of its title, if
    /// the journal has it.
    pub fn open(home: &Home, given: &str) -> Result<Option<Self>, Error> {
        // A long id is shortened in its file's name, so only the journal can match it.
        let mut logs = home.session_logs(given)?;
        if logs.is_empty() {
            let all = home.logs()?;
            let mut session = select(given, all.iter().map(|log| &*log.session), &[])?;
            if session.is_none() {
                session = select(given, [], &latest_sessions(home)?)?;
            }
            let Some(session) = session else { return Ok(None) };
            logs = home.session_logs(&session)?;
        }
        let readers = logs.into_iter().map(Reader::open).collect::<Result<Vec<_>, _>>()?;
        Ok((!readers.is_empty()).then(|| Self { readers, seen: Seen::default() }))
    }

    /// One for each channel that has reported it.
    pub fn files(&self) -> impl Iterator<Item = &LogFile> {
        self.readers.iter().map(|reader| &reader.log)
    }
}

impl Iterator for SessionLog {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let readers = self.readers.iter_mut().filter(|reader| reader.upcoming.is_some());
            let reader = readers.min_by_key(|reader| match &reader.upcoming {
                Some(Entry::Event(_, event)) => time(event),
                _ => None,
            })?;
            let entry = reader.upcoming.take()?;
            match (reader.advance(), &entry) {
                (Ok(()), Entry::Event(_, event)) if !self.seen.admit(event) => {}
                (result, _) => return Some(result.map(|()| entry)),
            }
        }
    }
}

impl Reader {
    fn open(log: LogFile) -> Result<Self, Error> {
        let lines = Lines::open(&log.path, 0)
            .map_err(|cause| Error::Unreadable(log.path.clone(), cause))?;
        let mut reader = Self { log, lines, upcoming: None };
        reader.advance().map(|()| reader)
    }

    /// Reads on to the next line that is not blank.
    fn advance(&mut self) -> Result<(), Error> {
        let Some(lines) = &mut self.lines else { return Ok(()) };
        let next = lines
            .next_event(Severity::Debug)
            .map_err(|cause| Error::Unreadable(self.log.path.clone(), cause))?;
        let entry = |event| Entry::Event(self.log.channel.clone(), event);
        self.upcoming = next.map(|next| next.map_or_else(Entry::Damaged, entry));
        Ok(())
    }
}

fn latest_sessions(home: &Home) -> Result<Vec<Session>, Error> {
    let (mut inbox, mut before, mut count) = (Inbox::default(), None, 0);
    loop {
        let page = home.past_sessions(NAMED_SESSIONS - count, before.as_deref(), None)?;
        page.items.iter().flat_map(|session| &session.events).for_each(|event| inbox.apply(event));
        (before, count) = (page.next, count + page.items.len());
        if before.is_none() || count >= NAMED_SESSIONS {
            return Ok(inbox.sessions());
        }
    }
}
