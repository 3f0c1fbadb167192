//! Open requests for a person: one for each ask, and one end for each request.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::about::About;
use super::calls::Calls;
use super::recent::Recent;
use super::{Journalled, Need, Scribe};
use crate::control::{Attempt, Attempts, Fate, Target};
use crate::feed::Abilities;
use crate::form::Form;
use crate::mapping::attention::{Answering, Resolution};
use crate::mapping::detail::{DETAIL, Setting};
use crate::moment::{
    ALLOW_ALWAYS_DENY, ALLOW_DENY, Ask, AskKind, DENY, Exit, ONCE_ALWAYS_REJECT, Options, Stage,
    Tool, Wants,
};
use crate::policy::Verdict;
use crate::{Record, capture, limits};

/// The extension attribute that keeps the vendor's id of an ask in the journal.
const VENDOR_ID: &str = "taplineask";
/// How far the stream can trail the answer to an HTTP request.
pub(crate) const BROADCAST_WAIT: Duration = Duration::from_secs(2);
/// How long an ask waits for the arguments of its call, which can come a frame after it.
const ARGUMENTS_WAIT: Duration = Duration::from_millis(500);
/// The same, on a feed that names calls late.
const CALL_WAIT: Duration = Duration::from_secs(8);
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

#[derive(Debug)]
pub(crate) struct Request {
    /// The id of its `attention.requested`.
    pub(crate) id: String,
    pub(crate) vendor_id: String,
    pub(crate) kind: AskKind,
    pub(crate) offer: Offer,
    pub(crate) raised_turn: u64,
    settles_others: bool,
    call: Option<String>,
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

/// Which answers a command can give.
#[derive(Debug)]
pub(crate) enum Offer {
    Nothing,
    Options {
        options: Options,
        is_held: bool,
        takes_reason: bool,
        needs_person: bool,
    },
    /// `None` after a restart, until the agent says what the redacted labels stand for.
    Form(Option<Form>),
}

impl Offer {
    fn of(ask: &Ask, abilities: Abilities) -> Self {
        match (ask.permission(), ask.form()) {
            _ if ask.terminal_only.is_some() => Self::Nothing,
            (Some(asked), _) if abilities.decides && (abilities.vouches || !asked.needs_person) => {
                let (takes_reason, needs_person) = (asked.takes_reason, asked.needs_person);
                Self::Options {
                    options: asked.options,
                    is_held: ask.is_held(),
                    takes_reason,
                    needs_person,
                }
            }
            (_, Some(form)) if abilities.answers && form.answerable => {
                Self::Form(Some(form.clone()))
            }
            _ => Self::Nothing,
        }
    }

    fn is_held(&self) -> bool {
        matches!(self, Self::Options { is_held: true, .. })
    }

    fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }
}

impl Request {
    pub(super) fn outlives_run(&self) -> bool {
        self.kind == AskKind::Suggestion
    }

    fn time_silence(&mut self, scribe: &Scribe<'_>) {
        let waited = Duration::from_millis(scribe.millis_since(self.raised_at));
        let blocks = !self.offer.is_nothing() && !self.outlives_run();
        let patience = scribe.policy.reject_after().filter(|_| blocks);
        self.reject_at = patience.map(|patience| scribe.after(patience.saturating_sub(waited)));
    }

    fn target(&self) -> Target {
        Target::Request(self.vendor_id.clone())
    }
}

impl Requests {
    pub(crate) fn find(&self, id: &str) -> Option<&Request> {
        self.open.iter().find(|request| request.id == id)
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

    /// Returns whether the ask is new, and is to be raised.
    pub(super) fn admit(
        &mut self,
        ask: &Ask,
        abilities: Abilities,
        attempts: &mut Attempts,
        scribe: &mut Scribe<'_>,
    ) -> bool {
        let offer = Offer::of(ask, abilities);
        let is_new = match self.position(&ask.id) {
            // The plugin has stopped holding, and the agent shows its own prompt.
            Some(index) if self.open[index].offer.is_held() && !ask.is_held() => {
                self.end(index, None, None, attempts, scribe);
                return true;
            }
            // Whether it can be answered has changed, and an event cannot be amended.
            Some(index) if self.open[index].offer.is_nothing() != offer.is_nothing() => {
                self.end(index, Some(Resolution::default()), None, attempts, scribe);
                true
            }
            Some(index) => {
                let request = &mut self.open[index];
                request.expiry = offer.is_held().then(|| (scribe.after(abilities.hold), true));
                (request.offer, request.is_unseen, request.evidence) = (offer, false, None);
                tell_hook(ask, true, scribe);
                return false;
            }
            None if self.unraised.iter().any(|(known, ..)| known.id == ask.id) => return false,
            None if self.open.len() + self.unraised.len() >= limits::REQUESTS_PER_SESSION => {
                scribe.refuse(
                    "a request",
                    limits::REQUESTS_PER_SESSION,
                    "open requests in a session",
                );
                false
            }
            None => self.settled.note_mut(&ask.id).is_none_or(|was_inferred| *was_inferred),
        };
        tell_hook(ask, is_new, scribe);
        if is_new {
            let wait = if abilities.names_calls_late { CALL_WAIT } else { ARGUMENTS_WAIT };
            self.unraised.push((ask.clone(), abilities, scribe.after(wait)));
        }
        is_new
    }

    /// Shows the asks whose calls are whole, or whose wait is over by `time`.
    pub(super) fn raise(
        &mut self,
        time: Duration,
        calls: &Calls,
        about: &About,
        scribe: &mut Scribe<'_>,
    ) {
        let awaits_call = |ask: &Ask, abilities: &Abilities| {
            ask.call.as_deref().filter(|_| ask.permission().is_some()).is_some_and(|call| {
                calls.is_being_written(call) || (abilities.names_calls_late && !calls.is_open(call))
            })
        };
        let is_ready = |(ask, abilities, until): &mut (Ask, _, Duration)| {
            *until <= time || !awaits_call(ask, abilities)
        };
        for (mut ask, abilities, _) in self.unraised.extract_if(.., is_ready) {
            let call = ask.call.as_deref().and_then(|call| calls.describe(call));
            let is_overdue = awaits_call(&ask, &abilities);
            if let Wants::Permission(asked) = &mut ask.wants {
                asked.facts.tool = call.as_ref().map(|(tool, _)| (*tool).to_owned());
                match call {
                    Some((tool, Some(all))) => (asked.read_call)(&mut asked.facts, tool, all),
                    _ => asked.facts.lacks_arguments = is_overdue,
                }
            }
            let (offer, kind) = (Offer::of(&ask, abilities), ask.kind());
            let answering = match offer {
                Offer::Nothing if kind == AskKind::Permission && !abilities.decides => {
                    Answering::Undeclared
                }
                Offer::Nothing => Answering::Elsewhere,
                _ => Answering::Control,
            };
            let remedy =
                abilities.remedy(kind).filter(|_| ask.form().is_none_or(|form| form.answerable));
            let remedy = ask.terminal_only.unwrap_or(remedy);
            let setting = Setting { is_answerable: !offer.is_nothing(), remedy, ..about.setting() };
            // The detail goes first, so that no consumer ever has a request without it.
            let id = scribe.new_id();
            let judged = ask.permission().filter(|_| !offer.is_nothing());
            let verdict = judged.and_then(|asked| scribe.policy.judge(setting.directory, asked));
            let detail = scribe.mapper.detail(&ask, &setting).with(|data| match &verdict {
                Some(Verdict { rule, decision, .. }) => data
                    .maybe_text("rule", rule.as_deref().map(capture::name))
                    .text("verdict", decision.as_str()),
                None => data,
            });
            let detail = scribe.emit(detail.about(id.as_str()));
            if let Some(ruling) = verdict.and_then(|verdict| scribe.policy.ruling(verdict)) {
                scribe.need(Need::Answer { request: id.as_str().to_owned(), ruling });
            }
            let draft = scribe.mapper.request(&ask, answering, &setting).marked(VENDOR_ID, &ask.id);
            let raised = scribe.emit_as(id, draft);
            let request = self.open.push_mut(Request {
                id: id.as_str().to_owned(),
                settles_others: ask.permission().is_some_and(|asked| !asked.settles.is_empty()),
                vendor_id: ask.id,
                kind,
                raised_turn: scribe.turn,
                call: ask.call,
                expiry: offer.is_held().then(|| (scribe.after(abilities.hold), true)),
                offer,
                reject_at: None,
                is_unseen: false,
                is_only_listed: false,
                evidence: None,
                raised_at: scribe.unix_millis(),
                run: scribe.run(),
                records: detail.record.into_iter().chain(raised.record).collect(),
            });
            request.time_silence(scribe);
        }
    }

    pub(super) fn replied(
        &mut self,
        vendor_id: &str,
        reply: Option<&Value>,
        attempts: &mut Attempts,
        scribe: &mut Scribe<'_>,
    ) -> bool {
        let Some(index) = self.position(vendor_id) else {
            // A list that was read before this reply may still name it.
            if self.settled.note_mut(vendor_id).map(std::mem::take).is_none() {
                self.settled.insert(vendor_id, false);
            }
            return false;
        };
        let request = &self.open[index];
        let options = ["once", "always", "reject", "allow", "deny", "allowed"];
        let decision = reply.map_or("declined", |reply| {
            options.into_iter().find(|option| reply == option).unwrap_or("answered")
        });
        let is_cascade = self.cascade.is_some_and(|(first, until, turn)| {
            first == decision && scribe.now() < until && request.raised_turn <= turn
        });
        if !is_cascade && request.settles_others && ["always", "reject"].contains(&decision) {
            self.cascade = Some((decision, scribe.after(CASCADE), scribe.turn));
        }
        // Before a restart, a command of ours may have done it.
        let via = (!request.is_unseen).then_some(if is_cascade { "cascade" } else { "agent" });
        let resolution = Resolution { decision: Some(decision), via, ..Resolution::default() };
        self.end(index, Some(resolution), Some(&|attempt| attempt.sent(reply)), attempts, scribe);
        true
    }

    /// A call whose request was out of sight tells what was decided.
    pub(super) fn note_call(&mut self, tool: &Tool<'_>, scribe: &Scribe<'_>) {
        let is_its = |request: &&mut Request| {
            request.is_unseen && request.call.as_deref() == Some(&tool.call)
        };
        for request in self.open.iter_mut().filter(is_its) {
            request.evidence = match (&tool.stage, request.kind) {
                (Stage::Completed { exit: Exit::Killed, .. }, _) => None,
                (Stage::Completed { .. }, AskKind::Permission) => Some("allowed"),
                (Stage::Completed { .. }, _) => Some("answered"),
                (Stage::Failed(fault), AskKind::Permission) if fault.is_refusal => Some("reject"),
                (Stage::Failed(fault), _) => fault.is_refusal.then_some("declined"),
                _ => continue,
            };
            request.expiry = Some((scribe.after(BROADCAST_WAIT), false));
        }
    }

    /// The agent no longer has these requests. They end, unless a broadcast says first how they did.
    pub(crate) fn close_soon(&mut self, is_gone: impl Fn(&Request) -> bool, scribe: &Scribe<'_>) {
        for request in self.open.iter_mut().filter(|request| is_gone(request)) {
            (request.expiry, request.is_unseen) =
                (Some((scribe.after(BROADCAST_WAIT), false)), true);
        }
    }

    pub(crate) fn mark_listed(&mut self, vendor_id: &str) {
        self.position(vendor_id)
            .into_iter()
            .for_each(|index| self.open[index].is_only_listed = true);
    }

    pub(super) fn keep_open(&mut self) {
        self.open
            .iter_mut()
            .filter(|request| request.evidence.is_none())
            .for_each(|request| request.expiry = None);
    }

    pub(super) fn mark_unseen(&mut self) {
        self.open.iter_mut().for_each(|request| request.is_unseen = true);
    }

    /// Ends requests of which no answer was broadcast.
    pub(super) fn dismiss(
        &mut self,
        is_over: impl Fn(&Request) -> bool,
        attempts: &mut Attempts,
        scribe: &mut Scribe<'_>,
    ) {
        while let Some(index) = self.open.iter().position(&is_over) {
            let Request { evidence: decision, is_unseen, .. } = self.open[index];
            let is_inferred = is_unseen && decision.is_none();
            let resolution = Resolution { decision, is_inferred, ..Resolution::default() };
            let did_it =
                |attempt: &Attempt| decision.is_some_and(|decision| attempt.led_to(decision));
            self.end(index, Some(resolution), Some(&did_it), attempts, scribe);
        }
    }

    pub(super) fn expire(&mut self, attempts: &mut Attempts, scribe: &mut Scribe<'_>) {
        let now = scribe.now();
        let is_due = |request: &Request, as_timeout| {
            request.expiry.is_some_and(|(at, is_timeout)| at <= now && is_timeout == as_timeout)
        };
        while let Some(index) = self.open.iter().position(|request| is_due(request, true)) {
            self.end(index, None, None, attempts, scribe);
        }
        self.dismiss(|request| is_due(request, false), attempts, scribe);
        for request in &mut self.open {
            if request.reject_at.is_some_and(|at| at <= now) {
                request.reject_at = Some(scribe.after(REJECT_AGAIN));
                let ruling = scribe.policy.ruling_on_silence();
                scribe.need(Need::Answer { request: request.id.clone(), ruling });
            }
        }
    }

    /// The policy has changed.
    pub(crate) fn time_silence(&mut self, scribe: &Scribe<'_>) {
        self.open.iter_mut().for_each(|request| request.time_silence(scribe));
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        let expiries = self.open.iter().filter_map(|request| Some(request.expiry?.0));
        let rejections = self.open.iter().filter_map(|request| request.reject_at);
        expiries.chain(rejections).chain(self.unraised.iter().map(|(.., until)| *until)).min()
    }

    pub(super) fn restore(&mut self, line: &Journalled<'_>) {
        let Journalled { event, data, record, .. } = line;
        let is_meant = |request: &mut Request| Some(request.id.as_str()) == event.subject();
        match event.kind() {
            DETAIL => self.detail = Some((data.clone(), (*record).clone())),
            "attention.requested" if self.open.len() < limits::REQUESTS_PER_SESSION => {
                let (detail, detail_record) = self.detail.take().unzip();
                let detail = detail.unwrap_or_default();
                let kind = match data["kind"] == "form" {
                    true if detail["optional"] == true => AskKind::Suggestion,
                    true => AskKind::Question,
                    false => AskKind::Permission,
                };
                let is_listed = |options: &Options| {
                    (0..2).zip(*options).all(|(at, (id, _))| data["options"][at]["id"] == *id)
                };
                let options = [ALLOW_DENY, ALLOW_ALWAYS_DENY, DENY]
                    .into_iter()
                    .find(is_listed)
                    .unwrap_or(ONCE_ALWAYS_REJECT);
                let offer = match kind {
                    _ if data["respond_via"][0] != "control" => Offer::Nothing,
                    AskKind::Permission => Offer::Options {
                        options,
                        is_held: options == ALLOW_DENY
                            && (detail.is_null() || detail["reasons"] == false),
                        takes_reason: detail["reasons"] != false,
                        needs_person: detail["person_only"] == true,
                    },
                    _ => Offer::Form(None),
                };
                self.open.push(Request {
                    id: event.id().to_owned(),
                    vendor_id: event.text(VENDOR_ID).unwrap_or_default().to_owned(),
                    kind,
                    offer,
                    settles_others: detail.is_null() || detail["settles"].is_array(),
                    raised_turn: 0,
                    call: detail["call_id"].as_str().map(str::to_owned),
                    expiry: line.adoption.map(|at| (at, false)),
                    reject_at: None,
                    is_unseen: true,
                    is_only_listed: false,
                    evidence: None,
                    raised_at: line.unix_millis,
                    run: event.run().map(Arc::from),
                    records: detail_record.into_iter().chain([(*record).clone()]).collect(),
                });
            }
            // The crash may have come between this and its `attention.resolved`.
            "attention.answered" => {
                if let Some(request) = self
                    .open
                    .iter_mut()
                    .find(|request| Some(request.id.as_str()) == event.subject())
                {
                    (request.expiry, request.evidence) =
                        (Some((Duration::ZERO, false)), Some("answered"));
                }
            }
            "attention.resolved" | "attention.timeout" => {
                for request in self.open.extract_if(.., is_meant) {
                    self.settled.insert(&request.vendor_id, data["inferred"] == true);
                }
            }
            _ => {}
        }
    }

    fn position(&self, vendor_id: &str) -> Option<usize> {
        self.open.iter().position(|request| request.vendor_id == vendor_id)
    }

    /// Without a resolution it has timed out. `did_it` tells the commands that can take the credit.
    fn end(
        &mut self,
        index: usize,
        resolution: Option<Resolution<'_>>,
        did_it: Option<&dyn Fn(&Attempt) -> bool>,
        attempts: &mut Attempts,
        scribe: &mut Scribe<'_>,
    ) {
        let request = self.open.remove(index);
        let credited = did_it.and_then(|did_it| attempts.credit(&request.target(), did_it));
        let answered = credited.as_ref().map(|(command, answer)| {
            let draft = scribe.mapper.answered(answer, command.agent());
            let claim = command.text(crate::control::CLAIM);
            let draft = draft.with(|data| data.maybe_text("claimed_by", claim));
            scribe.emit_in(&request.run, draft.about(&request.id).caused_by(Some(command.id()))).id
        });
        let waited = Some(scribe.millis_since(request.raised_at)).filter(|_| !request.is_unseen);
        let by = credited.as_ref().map(|(command, _)| command.agent());
        let draft = match resolution {
            Some(resolution) => {
                let via = by.map(|_| "control").or(resolution.via);
                let ruling = credited.as_ref().and_then(|(_, answer)| answer.ruling.as_ref());
                scribe
                    .mapper
                    .resolved(Resolution { via, by, ruling, ..resolution })
                    .timed("latency_ms", waited)
            }
            None => scribe.mapper.timed_out().timed("after_ms", waited),
        };
        let cause = answered.as_ref().map_or(request.id.as_str(), |id| id.as_str());
        scribe.emit_in(&request.run, draft.about(&request.id).caused_by(Some(cause)));

        let is_inferred = resolution.is_some_and(|resolution| resolution.is_inferred);
        let is_undecided = resolution.is_some_and(|resolution| resolution.decision.is_none());
        self.settled
            .insert(&request.vendor_id, is_inferred || (is_undecided && request.is_only_listed));
        attempts.retire(
            &request.target(),
            if is_inferred { Fate::Unknown } else { Fate::Superseded },
            scribe,
        );
        if request.offer.is_held() && credited.is_none() {
            scribe.need(Need::Hold { ask: request.vendor_id, is_held: false });
        }
    }
}

/// A hook that raises no request must not keep the agent's own prompt waiting.
pub(super) fn tell_hook(ask: &Ask, is_held: bool, scribe: &mut Scribe<'_>) {
    if ask.is_held() {
        scribe.need(Need::Hold { ask: ask.id.clone(), is_held });
    }
}
