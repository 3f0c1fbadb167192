//! Open requests for a person: one for each ask, and one end for each request.

mod denial;
mod offer;
mod raise;
mod restore;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub(crate) use offer::Offer;
pub(super) use raise::tell_hook;

use super::recent::Recent;
use super::{Abilities, Need, Session, SessionWriter};
use crate::Record;
use crate::mapping::attention::Resolution;
use crate::moment::{Ask, AskKind, Exit, Stage, Tool};
use crate::session::commands::{Attempt, Fate, Target};

/// The extension attribute that keeps the vendor's id of an ask in the journal.
const VENDOR_ID: &str = "taplineask";
/// How far the stream can trail the answer to an HTTP request.
pub(crate) const BROADCAST_WAIT: Duration = Duration::from_secs(2);
/// Replies this close after an `always` or a `reject` of the same kind are its doing.
const CASCADE: Duration = Duration::from_secs(1);
/// How soon silence is tried again, where its rejection could not be delivered.
const REJECT_AGAIN: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct Requests {
    open: Vec<Request>,
    /// Asks that are not shown yet, and until when each may wait.
    unraised: Vec<(Ask, Abilities, Duration)>,
    /// With whether the ending gives way if the agent asks again.
    settled: Recent<bool>,
    /// The last decision that settles others too, until when, and the turn at which it came.
    cascade: Option<(&'static str, Duration, u64)>,
    /// While restoring, the detail that precedes a request.
    detail: Option<(Value, Record)>,
}

#[derive(Debug, Default)]
pub(crate) struct Request {
    /// The id of its `attention.requested`.
    pub(crate) id: String,
    pub(crate) vendor_id: String,
    pub(crate) kind: AskKind,
    pub(crate) offer: Offer,
    pub(crate) raised_turn: u64,
    settles_others: bool,
    pub(crate) call: Option<String>,
    /// When it ends unless there is word of it, and whether that is a timeout.
    expiry: Option<(Duration, bool)>,
    /// When the policy rejects it for having waited too long.
    reject_at: Option<Duration>,
    /// It was open in a gap, and the agent has not spoken of it since.
    is_unseen: bool,
    /// Only a list has told of it. An idle that is older than that list may yet come.
    is_only_listed: bool,
    /// What its call shows to have been decided, should the request turn out to be gone.
    evidence: Option<&'static str>,
    raised_at: u64,
    run: Option<Arc<str>>,
    records: Vec<Record>,
}

impl Request {
    pub(super) fn outlives_run(&self) -> bool {
        self.kind == AskKind::Suggestion
    }

    fn time_silence(&mut self, writer: &SessionWriter<'_>) {
        let waited = Duration::from_millis(writer.millis_since(self.raised_at));
        let blocks = !self.offer.is_nothing() && !self.outlives_run();
        let patience = writer.policy.policy.reject_after.filter(|_| blocks);
        self.reject_at = patience.map(|patience| writer.after(patience.saturating_sub(waited)));
    }
}

impl Requests {
    pub(crate) fn find(&self, id: &str) -> Option<&Request> {
        self.open.iter().find(|request| request.id == id)
    }

    pub(crate) fn open(&self) -> impl Iterator<Item = &Request> {
        self.open.iter()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.unraised.is_empty()
    }

    /// Whether a request that outlives its run waits on this call.
    pub(super) fn awaits(&self, call: &str) -> bool {
        self.open
            .iter()
            .any(|request| request.outlives_run() && request.call.as_deref() == Some(call))
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.open.iter().flat_map(|request| &request.records)
    }

    /// A call whose request was out of sight tells what was decided.
    pub(super) fn note_call(&mut self, tool: &Tool<'_>, writer: &SessionWriter<'_>) {
        let is_its = |it: &&mut Request| it.is_unseen && it.call.as_deref() == Some(&tool.call);
        for request in self.open.iter_mut().filter(is_its) {
            request.evidence = match (&tool.stage, request.kind) {
                (Stage::Completed { exit: Exit::Killed, .. }, _) => None,
                (Stage::Completed { .. }, AskKind::Permission) => Some("allowed"),
                (Stage::Completed { .. }, _) => Some("answered"),
                (Stage::Failed(fault), AskKind::Permission) if fault.is_refusal => Some("reject"),
                (Stage::Failed(fault), _) => fault.is_refusal.then_some("declined"),
                _ => continue,
            };
            request.expiry = Some((writer.after(BROADCAST_WAIT), false));
        }
    }

    /// The agent no longer has these requests. They end, unless a broadcast says first how they did.
    pub(crate) fn close_soon(
        &mut self,
        is_gone: impl Fn(&Request) -> bool,
        writer: &SessionWriter<'_>,
    ) {
        for request in self.open.iter_mut().filter(|request| is_gone(request)) {
            (request.expiry, request.is_unseen) =
                (Some((writer.after(BROADCAST_WAIT), false)), true);
        }
    }

    pub(crate) fn mark_listed(&mut self, vendor_id: &str) {
        if let Some(index) = self.position(vendor_id) {
            self.open[index].is_only_listed = true;
        }
    }

    pub(super) fn keep_open(&mut self) {
        for request in self.open.iter_mut().filter(|request| request.evidence.is_none()) {
            request.expiry = None;
        }
    }

    pub(super) fn mark_unseen(&mut self) {
        self.open.iter_mut().for_each(|request| request.is_unseen = true);
    }

    /// The policy has changed.
    pub(crate) fn time_silence(&mut self, writer: &SessionWriter<'_>) {
        self.open.iter_mut().for_each(|request| request.time_silence(writer));
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        let expiries = self.open.iter().filter_map(|request| Some(request.expiry?.0));
        let rejections = self.open.iter().filter_map(|request| request.reject_at);
        expiries.chain(rejections).chain(self.unraised.iter().map(|(.., until)| *until)).min()
    }

    fn position(&self, vendor_id: &str) -> Option<usize> {
        self.open.iter().position(|request| request.vendor_id == vendor_id)
    }
}

impl Session {
    /// The agent has settled an ask, with `reply` unless it was put aside. Returns whether it was open.
    pub(super) fn replied(
        &mut self,
        ask: &str,
        reply: Option<&Value>,
        writer: &mut SessionWriter<'_>,
    ) -> bool {
        self.raise(Duration::MAX, writer);
        let requests = &mut self.requests;
        let Some(index) = requests.position(ask) else {
            // A list that was read before this reply may still name it.
            if requests.settled.note_mut(ask).map(std::mem::take).is_none() {
                requests.settled.insert(ask, false);
            }
            return false;
        };
        let request = &requests.open[index];
        let options =
            ["once", "always", "reject", "allow", "deny", "allowed", "accept-edits", "ask-edits"];
        let decision = reply.map_or("declined", |reply| {
            options.into_iter().find(|option| reply == option).unwrap_or("answered")
        });
        let is_cascade = requests.cascade.is_some_and(|(first, until, turn)| {
            first == decision && writer.now() < until && request.raised_turn <= turn
        });
        if !is_cascade && request.settles_others && ["always", "reject"].contains(&decision) {
            requests.cascade = Some((decision, writer.after(CASCADE), writer.turn));
        }
        // Before a restart, a command of ours may have done it.
        let via = (!request.is_unseen).then_some(if is_cascade { "cascade" } else { "agent" });
        let resolution = Resolution { decision: Some(decision), via, ..Resolution::default() };
        self.end_request(index, Some(resolution), |attempt| attempt.sent(reply), writer);
        self.runs.note_answer(matches!(decision, "declined" | "reject"));
        self.keep_awaited_calls(writer);
        true
    }

    /// The ask is over, and only its call may have told how.
    pub(super) fn lapse(&mut self, ask: &str, writer: &mut SessionWriter<'_>) {
        self.raise(Duration::MAX, writer);
        if let Some(index) = self.requests.position(ask) {
            self.requests.open[index].is_unseen = true;
        }
        self.dismiss(|request| request.vendor_id == ask, writer);
    }

    /// Ends requests of which no answer was broadcast.
    pub(super) fn dismiss(
        &mut self,
        is_over: impl Fn(&Request) -> bool,
        writer: &mut SessionWriter<'_>,
    ) {
        while let Some(index) = self.requests.open.iter().position(&is_over) {
            let Request { evidence: decision, is_unseen, .. } = self.requests.open[index];
            let is_inferred = is_unseen && decision.is_none();
            let resolution = Resolution { decision, is_inferred, ..Resolution::default() };
            let did_it = |attempt: &Attempt| decision.is_some_and(|it| attempt.led_to(it));
            self.end_request(index, Some(resolution), did_it, writer);
        }
    }

    pub(super) fn expire_requests(&mut self, writer: &mut SessionWriter<'_>) {
        let now = writer.now();
        let is_due = |request: &Request, as_timeout| {
            request.expiry.is_some_and(|(at, is_timeout)| at <= now && is_timeout == as_timeout)
        };
        while let Some(index) = self.requests.open.iter().position(|it| is_due(it, true)) {
            self.end_request(index, None, |_| false, writer);
        }
        self.dismiss(|request| is_due(request, false), writer);
        for request in &mut self.requests.open {
            if request.reject_at.is_some_and(|at| at <= now) {
                request.reject_at = Some(writer.after(REJECT_AGAIN));
                let ruling = writer.policy.ruling_on_silence();
                writer.need(Need::Answer { request: request.id.clone(), ruling });
            }
        }
    }

    /// Without a resolution it has timed out. `did_it` tells the commands that can take the credit.
    fn end_request(
        &mut self,
        index: usize,
        resolution: Option<Resolution<'_>>,
        did_it: impl Fn(&Attempt) -> bool,
        writer: &mut SessionWriter<'_>,
    ) {
        let request = self.requests.open.remove(index);
        let target = Target::Request(&request.vendor_id);
        let is_inferred = resolution.is_some_and(|resolution| resolution.is_inferred);
        let is_undecided = resolution.is_some_and(|resolution| resolution.decision.is_none());
        let gives_way = is_inferred || (is_undecided && request.is_only_listed);
        self.requests.settled.insert(&request.vendor_id, gives_way);

        let (mut resolution, mut answered) = (resolution, None);
        if let Some(attempt) = self.attempts.credit(target, did_it) {
            let draft = attempt.answered(request.offer.form(), writer.mapper);
            answered = Some(writer.emit_in(&request.run, draft.about(&request.id)));
            let (by, ruling) = (Some(attempt.command.agent()), attempt.ruling.as_ref());
            resolution = resolution.map(|it| Resolution { via: Some("control"), by, ruling, ..it });
        }
        let waited = Some(writer.millis_since(request.raised_at)).filter(|_| !request.is_unseen);
        let draft = match resolution {
            Some(resolution) => writer.mapper.resolved(resolution).timed("latency_ms", waited),
            None => writer.mapper.timed_out().timed("after_ms", waited),
        };
        let cause = answered.as_ref().map_or(request.id.as_str(), |id| id.as_str());
        writer.emit_in(&request.run, draft.about(&request.id).caused_by(Some(cause)));

        let fate = if is_inferred { Fate::Unknown } else { Fate::Superseded };
        self.attempts.retire(target, fate, writer);
        if request.offer.is_held() && answered.is_none() {
            writer.need(Need::Hold { ask: request.vendor_id, is_held: false });
        }
    }
}
