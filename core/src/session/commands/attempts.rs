//! A session's commands between their judgement and their end.
//!
//! The agent often broadcasts an outcome before it answers the write that caused it. An ack must
//! precede its outcome, so such a frame, and all that follow it, wait here for the write's result.
//! The session's timers wait too. A lost link ends the wait, and the ack is then `will-try`.

use std::time::Duration;

use serde_json::Value;

use super::audit::{self, OUTCOME_FOLLOWS, SENDER};
use crate::aep::Event;
use crate::command::SEND_INPUT;
use crate::dialect::Action;
use crate::form::Form;
use crate::json::Object;
use crate::mapping::attention::Answer;
use crate::mapping::{Draft, Mapper};
use crate::moment::Moment;
use crate::policy::Ruling;
use crate::refusal::Refusal;
use crate::session::{Abilities, Decode, Journalled, SessionWriter};
use crate::tasks::SHIELD;
use crate::{Id, capture, limits};

/// A run that outlasts a cancel by this much was not ended by it.
const STOP_TAKES: Duration = Duration::from_secs(62);

/// What a command acts on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target<'a> {
    Run,
    /// By the vendor's id of its ask.
    Request(&'a str),
    Session,
}

impl Action {
    pub(crate) fn target(&self) -> Target<'_> {
        match self {
            Self::Abort => Target::Run,
            Self::Decide { request, .. } | Self::Answer { request, .. } => Target::Request(request),
            Self::Prompt { .. } => Target::Session,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Attempt {
    pub(crate) command: Event,
    pub(crate) action: Action,
    /// Set if it is no person's.
    pub(crate) ruling: Option<Ruling>,
    pub(crate) stage: Stage,
    /// The sync, the read or the write under way.
    pub(crate) exchange: Option<Id>,
    /// When it must be acked.
    pub(crate) guard: Duration,
    /// When it ends as unknown. `None` before its ack, and once it has.
    pub(crate) proof_due: Option<Duration>,
    /// Set if its target closed before its ack, so that it can have no outcome.
    pub(crate) fate: Option<Fate>,
    /// Whether the agent was busy when it was written.
    pub(crate) is_queued: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// The agent has confirmed the write, which proves less than its broadcast.
    Landed,
    /// Accepted as "will try": the write went out, and its result is unknown.
    Unconfirmed,
    Writing,
    /// Reading the session's agent and model, which a prompt has to name.
    Consulting,
    /// For a new stream to be able to carry the broadcast.
    Waiting,
    Recording,
}

/// The end of a command that was accepted, and is not known to be done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Unknown,
    Failed,
    /// Its target ended some other way.
    Superseded,
}

impl Attempt {
    pub(crate) fn is_acked(&self) -> bool {
        self.stage <= Stage::Unconfirmed
    }

    /// Whether it waits for nothing but its next stage.
    pub(crate) fn can_proceed(&self) -> bool {
        self.stage > Stage::Writing && self.exchange.is_none()
    }

    pub(crate) fn has_landed(&self) -> bool {
        self.stage == Stage::Landed
    }

    /// Whether this is the very reply that it sent. `None` declines.
    pub(crate) fn sent(&self, reply: Option<&Value>) -> bool {
        match &self.action {
            Action::Decide { decision, .. } => reply.is_some_and(|reply| reply == decision),
            Action::Answer { answers, .. } => reply == answers.as_ref(),
            _ => false,
        }
    }

    /// Whether it would have had the effect that a call's end shows.
    pub(crate) fn led_to(&self, evidence: &str) -> bool {
        let effect = match &self.action {
            Action::Decide { decision: "reject" | "deny", .. } => "reject",
            Action::Decide { .. } => "allowed",
            Action::Answer { answers: None, .. } => "declined",
            _ => "answered",
        };
        effect == evidence
    }

    /// The proof of an answer, which says what was applied.
    pub(crate) fn answered(&self, form: Option<&Form>, mapper: &Mapper) -> Draft<'_> {
        let (data, mut answer) = (self.command.data(), Answer::default());
        match &self.action {
            Action::Decide { decision, reason, .. } => {
                (answer.option, answer.text) = (Some(*decision), reason.as_deref())
            }
            Action::Answer { answers: None, .. } => answer.option = Some("reject"),
            _ => answer.values = form.zip(data["answer"]["values"].as_object()),
        }
        let draft = mapper.answered(answer, self.command.agent(), self.ruling.as_ref());
        audit::proof(&self.command, draft)
    }

    /// Tells its end, unless it has ended as unknown already.
    pub(super) fn end(
        &mut self,
        fate: Fate,
        cause: Option<&Refusal>,
        writer: &mut SessionWriter<'_>,
    ) {
        if self.proof_due.take().is_some() {
            audit::ended(self.command.source(), self.command.id(), fate, cause, writer);
        }
    }

    fn may_have_caused(&self, moment: &Moment<'_>) -> bool {
        match (self.action.target(), moment) {
            (Target::Request(mine), Moment::Settled { request, .. }) => mine == &**request,
            (Target::Session, _) => matches!(moment, Moment::Prompt { .. }),
            _ => ends_a_run(moment),
        }
    }
}

type HeldFrame = (String, Decode, Abilities);

#[derive(Debug, Default)]
pub(crate) struct Attempts {
    pub(crate) list: Vec<Attempt>,
    held: Vec<HeldFrame>,
    held_bytes: usize,
    /// The run has ended, though the session has yet to hear of it. An abort would hit the next.
    pub(crate) holds_an_end: bool,
    /// Until when the end of the run can be a cancel's doing, where hooks carry that.
    stop_counts_until: Option<Duration>,
    /// While restoring, the sender and id of each command that was accepted and has no end.
    unended: Vec<(String, String)>,
}

impl Attempts {
    /// The list stays in the order in which commands came.
    pub(crate) fn keep(&mut self, attempt: Attempt) {
        self.list.insert(self.list.partition_point(|it| it.guard <= attempt.guard), attempt);
    }

    pub(super) fn take(&mut self, is_it: impl Fn(&Attempt) -> bool) -> Option<Attempt> {
        Some(self.list.remove(self.list.iter().position(is_it)?))
    }

    /// Whether a command has yet to get its ack or its end.
    pub(crate) fn is_under_way(&self) -> bool {
        !self.unended.is_empty()
            || self.list.iter().any(|attempt| !attempt.is_acked() || attempt.proof_due.is_some())
    }

    /// When the first unacked command must be decided.
    pub(crate) fn guard(&self) -> Option<Duration> {
        self.list.iter().filter(|attempt| !attempt.is_acked()).map(|attempt| attempt.guard).min()
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.list.iter().filter_map(|attempt| attempt.proof_due).min()
    }

    /// Ends as unknown what has had no proof by `time`. A late one still counts, for the latest few.
    pub(crate) fn expire(&mut self, time: Duration, writer: &mut SessionWriter<'_>) {
        let is_due = |attempt: &&mut Attempt| attempt.proof_due.is_some_and(|due| due <= time);
        self.list.iter_mut().filter(is_due).for_each(|it| it.end(Fate::Unknown, None, writer));
        let has_ended = |attempt: &Attempt| attempt.is_acked() && attempt.proof_due.is_none();
        while self.list.iter().filter(|attempt| has_ended(attempt)).count()
            > limits::UNPROVEN_COMMANDS
            && let Some(oldest) = self.list.iter().position(has_ended)
        {
            self.list.remove(oldest).exchange.into_iter().for_each(|write| writer.withdraw(write));
        }
    }

    pub(crate) fn aimed_at(&self, target: Target<'_>) -> impl Iterator<Item = &Attempt> {
        self.list.iter().filter(move |it| it.fate.is_none() && it.action.target() == target)
    }

    pub(crate) fn is_cancelling(&self) -> bool {
        self.aimed_at(Target::Run).any(Attempt::is_acked)
    }

    /// The command that brought about what has happened to `target`, among those that `did_it`: the
    /// first whose write is confirmed, or else the first whose write has not failed. That is its end.
    pub(crate) fn credit(
        &mut self,
        target: Target<'_>,
        did_it: impl Fn(&Attempt) -> bool,
    ) -> Option<&Attempt> {
        let aimed = self.list.iter_mut().filter(|attempt| attempt.action.target() == target);
        let candidates = aimed.filter(|attempt| attempt.is_acked() && did_it(attempt));
        let attempt = candidates.min_by_key(|attempt| (attempt.stage, attempt.guard))?;
        attempt.proof_due = None;
        Some(attempt)
    }

    /// A cancel that waits for a hook has done nothing yet, and its end comes with that of its run.
    pub(crate) fn note_stop(&mut self, is_delivered: bool, now: Duration) {
        let until = if is_delivered { now.saturating_add(STOP_TAKES) } else { Duration::ZERO };
        self.stop_counts_until = self.stop_counts_until.max(Some(until));
        let cancels = self.list.iter_mut().filter(|it| it.action.target() == Target::Run);
        cancels.filter_map(|cancel| cancel.proof_due.as_mut()).for_each(|due| *due = Duration::MAX);
    }

    /// The cancel that has ended the run at `time`. If that is not known, only a confirmed one can have.
    pub(crate) fn credit_cancel(&mut self, time: Duration, is_unknown: bool) -> Option<&Attempt> {
        let until = self.stop_counts_until;
        self.credit(Target::Run, |cancel| match is_unknown {
            true => cancel.has_landed() && until != Some(Duration::ZERO),
            false => time < until.unwrap_or(cancel.guard.saturating_add(STOP_TAKES)),
        })
    }

    /// `target` has closed. An abort that is still on its way would hit the next run, so it is withdrawn.
    pub(crate) fn retire(
        &mut self,
        target: Target<'_>,
        fate: Fate,
        writer: &mut SessionWriter<'_>,
    ) {
        self.stop_counts_until.take_if(|_| target == Target::Run);
        self.list.retain_mut(|attempt| {
            if attempt.action.target() != target || attempt.fate.is_some() {
                return true;
            }
            attempt.fate = Some(fate);
            attempt.end(fate, None, writer);
            if let Some(write) =
                attempt.exchange.filter(|_| attempt.is_acked() && target == Target::Run)
            {
                writer.withdraw(write);
            }
            !attempt.is_acked()
        });
    }

    /// The agent has broadcast a prompt, which proves the command that sent it.
    pub(crate) fn prompt_arrived(&mut self, typed: &str, writer: &mut SessionWriter<'_>) {
        let typed = typed.trim_start_matches(SHIELD);
        let sent_it = |attempt: &Attempt| {
            let Action::Prompt { prompt, .. } = &attempt.action else { return false };
            // The agent's plugins can add to a prompt.
            attempt.is_acked() && typed.starts_with(prompt.text.trim_end())
        };
        // One that has ended as unknown is often sent again, and the broadcast is then the second's.
        let candidates = self.list.iter().enumerate().filter(|(_, attempt)| sent_it(attempt));
        let likeliest = candidates.min_by_key(|(_, it)| (it.proof_due.is_none(), it.stage));
        let Some((index, _)) = likeliest else { return };
        let Attempt { command, is_queued, .. } = self.list.remove(index);
        let by = capture::name(command.agent());
        let data = Object::new().text("by", by).flag("queued", is_queued);
        writer.emit(audit::proof(&command, writer.mapper.notice(SEND_INPUT.proof, data)));
    }

    pub(crate) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub(crate) fn must_hold(&self, moment: &Moment<'_>) -> bool {
        let writing =
            |attempt: &Attempt| attempt.stage == Stage::Writing && attempt.may_have_caused(moment);
        !self.held.is_empty() || self.list.iter().any(writing)
    }

    /// False when too much is held, and the wait has to end.
    pub(crate) fn hold(&mut self, moment: &Moment<'_>, frame: HeldFrame) -> bool {
        self.holds_an_end |= ends_a_run(moment);
        self.held_bytes += frame.0.len();
        self.held.push(frame);
        self.held_bytes <= limits::HELD_BYTES
    }

    pub(crate) fn release(&mut self) -> Vec<HeldFrame> {
        (self.held_bytes, self.holds_an_end) = (0, false);
        std::mem::take(&mut self.held)
    }

    pub(crate) fn restore(&mut self, line: &Journalled<'_>) {
        let Some(cause) = line.event.cause() else { return };
        match line.event.text(SENDER).filter(|_| line.event.text(OUTCOME_FOLLOWS).is_some()) {
            Some(sender) if self.unended.len() < limits::COMMANDS_IN_FLIGHT => {
                self.unended.push((sender.to_owned(), cause.to_owned()));
            }
            _ if line.event.kind().starts_with("control.") => {}
            _ => {
                let sender = line.event.text(SENDER);
                let is_it = |(from, id): &(String, String)| {
                    id == cause && sender.is_none_or(|sender| sender == from)
                };
                if let Some(index) = self.unended.iter().position(is_it) {
                    self.unended.remove(index);
                }
            }
        }
    }

    /// Nothing can prove a command of an earlier start any more.
    pub(crate) fn give_up_restored(&mut self, writer: &mut SessionWriter<'_>) {
        for (sender, id) in std::mem::take(&mut self.unended) {
            audit::ended(&sender, &id, Fate::Unknown, None, writer);
        }
    }
}

fn ends_a_run(moment: &Moment<'_>) -> bool {
    matches!(moment, Moment::Idle { .. } | Moment::SessionEnded)
}
