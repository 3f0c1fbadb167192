//! The queue of reads that follow an attach. The stream has no replay, so they are the only way to
//! learn what happened while it was down. Each is made once, and again only if it fails.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::aep::Severity;
use crate::dialect::{Listing, Read};
use crate::effects::Effects;
use crate::exchange::Purpose;
use crate::moment::{Ask, AskKind};
use crate::{Id, Peer, Request, limits};

const AT_ONCE: usize = 4;
const TRIES: u8 = 3;
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// The first request in a directory can wait 70 s for the agent's own `npm install`.
pub(super) const TIMEOUT: Duration = Duration::from_secs(90);
pub(super) const RECENT_PAGES: u8 = 50;
/// Reading a directory makes the server load that project, so only so many are read on a guess.
const GUESSED_DIRECTORIES: usize = 64;

#[derive(Debug)]
pub(crate) enum Question {
    Home,
    Recent {
        page: u8,
        /// The Unix millisecond at which the page begins, unless it is the first.
        before: Option<u64>,
    },
    /// Has this session taken a turn in the Unix milliseconds in which there was no stream?
    Turns {
        session: String,
        directory: String,
        unseen: Range<u64>,
    },
    Busy(Listing),
    Pending {
        scope: Listing,
        kind: AskKind,
    },
    /// Is this listed ask alive, or left over from an aborted run?
    Alive {
        session: Arc<str>,
        ask: Box<Ask>,
        listed_turn: u64,
    },
    /// What has the agent stored of a session? With `idle_turn`, it was known to be idle then, and the
    /// answer ends its run.
    Stored {
        session: Arc<str>,
        read: Read,
        idle_turn: Option<u64>,
    },
}

#[derive(Debug)]
pub(crate) struct Lookup {
    pub(crate) question: Question,
    /// The answer says nothing of what changed after this turn.
    pub(crate) turn: u64,
    /// `None` if it does not go by the stream's server.
    request: Option<Request>,
    tries: u8,
}

impl Lookup {
    pub(crate) fn is_list(&self) -> bool {
        matches!(self.question, Question::Busy(_) | Question::Pending { .. })
    }

    pub(super) fn once(question: Question) -> Self {
        Self { question, turn: 0, request: None, tries: TRIES }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Lookups {
    /// The server's own directory, where a session belongs unless it names another.
    pub(crate) home: Option<Arc<str>>,
    /// The turn of the attach. What the stream has opened since, the stream will close.
    pub(crate) since_turn: u64,
    /// The Unix milliseconds from the last that was heard of the server to the attach.
    pub(crate) unseen: Range<u64>,
    visited: BTreeSet<Arc<str>>,
    guessed: usize,
    queue: VecDeque<Lookup>,
    pub(super) in_flight: BTreeMap<Id, Lookup>,
    pub(super) paused_until: Option<Duration>,
}

impl Lookups {
    /// Returns the directory if it has not been seen since the attach.
    pub(crate) fn visit(&mut self, directory: &str, effects: &mut Effects) -> Option<Arc<str>> {
        if self.visited.contains(directory) {
            return None;
        }
        if self.visited.len() == limits::DIRECTORIES {
            effects.refuse("to read a directory's state", limits::DIRECTORIES, "directories");
            return None;
        }
        let directory = Arc::<str>::from(directory);
        self.visited.insert(directory.clone());
        Some(directory)
    }

    /// Returns whether the directory had been seen.
    pub(super) fn forget(&mut self, directory: &str) -> bool {
        self.visited.remove(directory)
    }

    /// Whether a directory may be read only because a session was active in it.
    pub(super) fn may_guess(&mut self, directory: &str, effects: &mut Effects) -> bool {
        if self.visited.contains(directory) {
            return false;
        }
        self.guessed += 1;
        if self.guessed == GUESSED_DIRECTORIES + 1 {
            let fault = format!("has recent sessions in over {GUESSED_DIRECTORIES} directories");
            warn(&fault, effects);
        }
        self.guessed <= GUESSED_DIRECTORIES
    }

    pub(crate) fn ask(&mut self, question: Question, request: Request) {
        self.queue.push_back(Lookup { question, turn: 0, request: Some(request), tries: 0 });
    }

    pub(crate) fn pause(&mut self, until: Duration) {
        self.paused_until = Some(until);
    }

    pub(crate) fn pump(&mut self, turn: u64, effects: &mut Effects) {
        self.paused_until.take_if(|until| *until <= effects.now);
        while self.paused_until.is_none()
            && self.in_flight.len() < AT_ONCE
            && let Some(lookup) = self.queue.pop_front()
            && let Some(request) = lookup.request.clone()
        {
            let lookup = Lookup { turn, tries: lookup.tries + 1, ..lookup };
            self.in_flight.insert(effects.request(request, Purpose::Lookup, TIMEOUT), lookup);
        }
    }

    /// Queues a failed lookup again, or gives it back when that is of no use.
    pub(crate) fn retry(
        &mut self,
        lookup: Lookup,
        is_lasting: bool,
        cause: &str,
        effects: &mut Effects,
    ) -> Option<Lookup> {
        if !is_lasting && lookup.tries < TRIES {
            self.queue.push_back(lookup);
            self.pause(effects.after(RETRY_AFTER));
            return None;
        }
        // Without what is stored, an ending is unknown and says so itself.
        if let Some(request) =
            lookup.request.as_ref().filter(|_| !matches!(lookup.question, Question::Stored { .. }))
        {
            let route = request.path.split('?').next().unwrap_or_default();
            warn(&format!("did not give {route} ({cause})"), effects);
        }
        Some(lookup)
    }

    pub(super) fn cancel(self, effects: &mut Effects) {
        self.in_flight.into_keys().for_each(|id| effects.close(id));
    }
}

pub(super) fn warn(fault: &str, effects: &mut Effects) {
    let message = format!("{fault}; what was waiting before the attach may be missing");
    effects.notice(Severity::Warning, Some(Peer::Agent), &message);
}
