//! The queue of reads that follow an attach. The stream has no replay, so they are the only way to
//! learn what happened while it was down. Each is made once, and again only if it fails.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use crate::aep::Severity;
use crate::dialect::Scope;
use crate::exchange::Purpose;
use crate::outside::Outside;
use crate::{Id, Peer, Request, limits};

const AT_ONCE: usize = 4;
const TRIES: u8 = 3;
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// The first request in a directory can wait 70 s for the agent's own `npm install`.
const TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Debug)]
pub(crate) enum Question {
    Home,
    Recent,
    Busy(Scope),
    Pending {
        scope: Scope,
        questions: bool,
    },
    /// Is this listed ask alive, or left over from an aborted run?
    Alive {
        ask: String,
        listed_turn: u64,
    },
    /// How did the run end that the busy list omitted?
    Ending(Arc<str>),
}

#[derive(Debug)]
pub(crate) struct Lookup {
    pub(crate) question: Question,
    /// The answer says nothing of what changed after this turn.
    pub(crate) turn: u64,
    request: Request,
    tries: u8,
}

#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// The server's own directory, where a session belongs unless it names another.
    pub(crate) home: Option<Arc<str>>,
    /// The turn of the attach. What the stream has opened since, the stream will close.
    pub(crate) since_turn: u64,
    visited: BTreeSet<Arc<str>>,
    queue: VecDeque<Lookup>,
    in_flight: Vec<Id>,
    paused_until: Option<Duration>,
}

impl Survey {
    /// Returns the directory if it has not been seen since the attach.
    pub(crate) fn visit(&mut self, directory: &str, outside: &mut Outside) -> Option<Arc<str>> {
        if self.visited.contains(directory) {
            return None;
        }
        if self.visited.len() == limits::DIRECTORIES {
            outside.refuse("to read a directory's state", limits::DIRECTORIES, "directories");
            return None;
        }
        let directory = Arc::<str>::from(directory);
        self.visited.insert(directory.clone());
        Some(directory)
    }

    pub(crate) fn ask(&mut self, question: Question, request: Option<Request>) {
        self.queue.extend(request.map(|request| Lookup { question, turn: 0, request, tries: 0 }));
    }

    pub(crate) fn pause(&mut self, until: Duration) {
        self.paused_until = Some(until);
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.paused_until
    }

    pub(crate) fn pump(&mut self, turn: u64, outside: &mut Outside) {
        self.paused_until.take_if(|until| *until <= outside.now);
        while self.paused_until.is_none()
            && self.in_flight.len() < AT_ONCE
            && let Some(lookup) = self.queue.pop_front()
        {
            let request = lookup.request.clone();
            let lookup = Lookup { turn, tries: lookup.tries + 1, ..lookup };
            self.in_flight.push(outside.request(request, Purpose::Lookup(lookup), TIMEOUT));
        }
    }

    pub(crate) fn answered(&mut self, id: Id) {
        self.in_flight.retain(|other| *other != id);
    }

    /// Queues a failed lookup again, or gives it back when that is of no use.
    pub(crate) fn retry(
        &mut self,
        lookup: Lookup,
        is_lasting: bool,
        cause: &str,
        outside: &mut Outside,
    ) -> Option<Lookup> {
        if !is_lasting && lookup.tries < TRIES {
            self.queue.push_back(lookup);
            self.pause(outside.after(RETRY_AFTER));
            return None;
        }
        let route = lookup.request.path.split('?').next().unwrap_or_default();
        let message = format!(
            "did not give {route} ({cause}); what was waiting before the attach may be missing"
        );
        outside.notice(Severity::Warning, Some(Peer::Agent), &message);
        Some(lookup)
    }

    pub(super) fn cancel(self, outside: &mut Outside) {
        self.in_flight.into_iter().for_each(|id| outside.close(id));
    }
}
