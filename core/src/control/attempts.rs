//! A session's commands between their judgement and their outcome.
//!
//! The agent often broadcasts an outcome before it answers the write that caused it. An ack must
//! precede its outcome, so such a frame, and all that follow it, wait here for the write's result.

use std::time::Duration;

use serde_json::Value;

use crate::aep::Event;
use crate::dialect::Action;
use crate::mapping::attention::Answer;
use crate::moment::Moment;
use crate::outside::Outside;
use crate::session::Feed;
use crate::{Id, limits};

#[derive(Debug)]
pub(crate) struct Attempt {
    pub(crate) command: Event,
    pub(crate) action: Action,
    /// What `attention.answered` will say was applied.
    pub(crate) answer: Answer,
    pub(crate) stage: Stage,
    /// The sync or the write under way.
    pub(crate) exchange: Option<Id>,
    pub(crate) guard: Duration,
    /// Its run or request has closed, so it can have no outcome.
    pub(crate) is_moot: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// The agent has confirmed the write.
    Landed,
    /// Accepted as "will try": the write went out, and its result is unknown.
    Unconfirmed,
    Writing,
    Recording,
}

impl Attempt {
    pub(crate) fn is_acked(&self) -> bool {
        self.stage <= Stage::Unconfirmed
    }

    /// The vendor's id of the ask that it answers. `None` for a cancel.
    pub(crate) fn request(&self) -> Option<&str> {
        match &self.action {
            Action::Abort => None,
            Action::Decide { request, .. } | Action::Answer { request, .. } => Some(request),
        }
    }

    fn sent(&self, reply: &Value) -> bool {
        match &self.action {
            Action::Abort => false,
            Action::Decide { decision, .. } => reply == decision,
            Action::Answer { answers, .. } => reply == answers,
        }
    }

    fn may_have_caused(&self, moment: &Moment<'_>) -> bool {
        match (self.request(), moment) {
            (Some(mine), Moment::Replied { request, .. }) => mine == &**request,
            _ => ends_a_run(moment),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Attempts {
    pub(crate) list: Vec<Attempt>,
    held: Vec<(Feed, String)>,
    held_bytes: usize,
    /// The run has ended, though the session has yet to hear of it. An abort would hit the next.
    pub(crate) holds_an_end: bool,
}

impl Attempts {
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// When the first unacked command must be decided.
    pub(crate) fn guard(&self) -> Option<Duration> {
        self.list.iter().filter(|attempt| !attempt.is_acked()).map(|attempt| attempt.guard).min()
    }

    /// The live attempts on one request, or on the open run.
    pub(crate) fn aimed_at(&self, request: Option<&str>) -> impl Iterator<Item = &Attempt> {
        self.list.iter().filter(move |attempt| !attempt.is_moot && attempt.request() == request)
    }

    /// The command to credit with the end of the open run.
    pub(crate) fn canceller(&self) -> Option<&Event> {
        credited(self.aimed_at(None)).map(|attempt| &attempt.command)
    }

    /// The command to credit with a broadcast reply: one that sent this very value.
    pub(crate) fn answerer(&self, request: &str, reply: &Value) -> Option<(&Event, &Answer)> {
        let senders = self.aimed_at(Some(request)).filter(|attempt| attempt.sent(reply));
        credited(senders).map(|attempt| (&attempt.command, &attempt.answer))
    }

    /// An abort that is still on its way would hit the next run, so it is withdrawn.
    pub(crate) fn run_closed(&mut self, outside: &mut Outside) {
        let late_aborts = self.aimed_at(None).filter(|attempt| attempt.is_acked());
        late_aborts.filter_map(|attempt| attempt.exchange).for_each(|id| outside.close(id));
        self.retire(None);
    }

    pub(crate) fn request_closed(&mut self, request: &str) {
        self.retire(Some(request));
    }

    pub(crate) fn must_hold(&self, moment: &Moment<'_>) -> bool {
        let writing =
            |attempt: &Attempt| attempt.stage == Stage::Writing && attempt.may_have_caused(moment);
        !self.held.is_empty() || self.list.iter().any(writing)
    }

    /// False when too much is held, and the wait has to end.
    pub(crate) fn hold(&mut self, feed: Feed, moment: &Moment<'_>, json: &str) -> bool {
        self.holds_an_end |= ends_a_run(moment);
        self.held.push((feed, json.to_owned()));
        self.held_bytes += json.len();
        self.held_bytes <= limits::HELD_BYTES
    }

    pub(crate) fn release(&mut self) -> Vec<(Feed, String)> {
        (self.held_bytes, self.holds_an_end) = (0, false);
        std::mem::take(&mut self.held)
    }

    fn retire(&mut self, request: Option<&str>) {
        self.list.retain_mut(|attempt| {
            attempt.is_moot |= attempt.request() == request;
            !(attempt.is_moot && attempt.is_acked())
        });
    }
}

fn ends_a_run(moment: &Moment<'_>) -> bool {
    matches!(moment, Moment::Idle { .. } | Moment::SessionEnded)
}

/// The first whose write is confirmed, or else the first whose write has not failed.
fn credited<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> Option<&'a Attempt> {
    attempts
        .filter(|attempt| attempt.is_acked())
        .min_by_key(|attempt| (attempt.stage, attempt.guard))
}
