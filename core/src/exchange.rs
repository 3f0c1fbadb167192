//! Requests that have one answer: collects it, within a size and a deadline.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::aep::Event;
use crate::refusal::Refusal;
use crate::{Failure, Id, QueryKind, dialect, limits};

#[derive(Debug)]
pub(crate) enum Purpose {
    /// Syncing a command to this session's journal.
    Sync(Arc<str>),
    /// Syncing this command, which is for the whole machine.
    MachineSync(Event),
    /// The read or the write that a command to this session makes of the agent.
    Command(Arc<str>),
    /// A read that a feed makes of the agent for itself.
    Lookup,
    /// A look at the process or a file of this session.
    Errand(Arc<str>),
    /// A query of this kind, with the relay's socket and its number for the query.
    Query(QueryKind, Id, u64),
    /// What the host finds out or prepares for a start.
    Groundwork,
    /// The search in the journal for the session of this prompt.
    Recall(Event),
    /// A look at a terminal, or keeping the computer awake.
    Unattended,
    /// Storing the prompts that wait for their time.
    Schedule,
    /// A look at the repository of this session.
    Tally(Arc<str>),
    Post,
    Backfill,
}

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub(crate) status: Option<u16>,
    pub(crate) is_html: bool,
    pub(crate) body: Vec<u8>,
    /// Why the exchange did not run to its end.
    pub(crate) failure: Option<String>,
    /// Whether the request certainly had no effect.
    pub(crate) unsent: bool,
    /// Why a write did not happen, if its feed knows.
    pub(crate) refusal: Option<Refusal>,
}

impl Reply {
    /// OpenCode answers a route that it lacks with 200 and its web page.
    pub(crate) fn succeeded(&self) -> bool {
        matches!(self.status, Some(200..300)) && !self.is_html
    }

    /// The body of a whole and successful answer.
    pub(crate) fn json(&self) -> Option<Cow<'_, str>> {
        dialect::text(&self.body).ok().filter(|_| self.succeeded() && self.failure.is_none())
    }

    pub(crate) fn describe(&self) -> String {
        match (&self.failure, self.status) {
            (Some(failure), _) => failure.clone(),
            (None, _) if self.is_html => "the answer was a web page".to_owned(),
            (None, Some(status)) => format!("HTTP {status}"),
            (None, None) => "no answer".to_owned(),
        }
    }
}

#[derive(Debug)]
struct Exchange {
    purpose: Purpose,
    deadline: Duration,
    reply: Reply,
    /// It is no HTTP request, so it has no status.
    is_plain: bool,
}

/// Bounded by its users, each of which limits what it has in flight.
#[derive(Debug, Default)]
pub(crate) struct Exchanges(BTreeMap<Id, Exchange>);

impl Exchanges {
    pub(crate) fn start(&mut self, id: Id, purpose: Purpose, deadline: Duration) {
        self.0.insert(id, Exchange { purpose, deadline, reply: Reply::default(), is_plain: false });
    }

    pub(crate) fn opened(&mut self, id: Id, status: u16, content_type: &str) {
        if let Some(Exchange { reply, .. }) = self.0.get_mut(&id) {
            reply.status = Some(status);
            reply.is_html = has_media_type(content_type, "text/html");
        }
    }

    pub(crate) fn succeeds_unless_failed(&mut self, id: Id) {
        self.0.entry(id).and_modify(|exchange| exchange.is_plain = true);
    }

    pub(crate) fn postpone(&mut self, id: Id, deadline: Duration) {
        self.0.entry(id).and_modify(|exchange| exchange.deadline = deadline);
    }

    pub(crate) fn decide(&mut self, id: Id, result: Result<(), Refusal>) {
        if let Some(Exchange { reply, .. }) = self.0.get_mut(&id) {
            (reply.status, reply.refusal) = (result.is_ok().then_some(200), result.err());
        }
    }

    /// False when the body has passed its limit.
    pub(crate) fn data(&mut self, id: Id, bytes: &[u8]) -> bool {
        let Some(Exchange { reply, .. }) = self.0.get_mut(&id) else { return true };
        let fits = reply.body.len() + bytes.len() <= limits::FRAME_BYTES;
        if fits {
            reply.body.extend_from_slice(bytes);
        }
        fits
    }

    pub(crate) fn finish(
        &mut self,
        id: Id,
        result: Result<(), Failure<'_>>,
    ) -> Option<(Purpose, Reply)> {
        let Exchange { purpose, mut reply, is_plain, .. } = self.0.remove(&id)?;
        reply.status = reply.status.or((is_plain && result.is_ok()).then_some(200));
        reply.failure = result.err().map(|failure| failure.to_string());
        reply.unsent = matches!(result, Err(Failure::Unreachable(_)));
        Some((purpose, reply))
    }

    pub(crate) fn forget(&mut self, id: Id) {
        self.0.remove(&id);
    }

    /// Whether the answer is the agent's to give.
    pub(crate) fn awaits_agent(&self, id: Id) -> bool {
        let purpose = self.0.get(&id).map(|exchange| &exchange.purpose);
        matches!(purpose, Some(Purpose::Command(_) | Purpose::Lookup))
    }

    pub(crate) fn purposes(&self) -> impl Iterator<Item = (Id, &Purpose)> {
        self.0.iter().map(|(id, exchange)| (*id, &exchange.purpose))
    }

    pub(crate) fn commands_in_flight(&self) -> usize {
        use Purpose::{Command, MachineSync, Recall, Sync};
        let purposes = self.purposes().map(|(_, purpose)| purpose);
        purposes
            .filter(|it| matches!(it, Sync(_) | MachineSync(_) | Command(_) | Recall(_)))
            .count()
    }

    pub(crate) fn earliest(&self) -> Option<(Duration, Id)> {
        self.0.iter().map(|(id, exchange)| (exchange.deadline, *id)).min()
    }
}

pub(crate) fn has_media_type(content_type: &str, wanted: &str) -> bool {
    content_type.split(';').next().is_some_and(|media| media.trim().eq_ignore_ascii_case(wanted))
}
