//! Runs, which the agent does not name: one opens on a fresh prompt or on work, and the first idle
//! closes it.

use std::time::Duration;

use super::recent::fingerprint;
use super::{Few, Session};
use crate::Record;
use crate::emitter::Emitter;
use crate::mapping::Draft;
use crate::moment::{Canceller, Outcome, Usage};

/// A prompt sent with `noReply` is followed by no idle.
const NO_WORK: Duration = Duration::from_secs(30);
/// For how long a closed run's updates and second idle can trail it.
pub(super) const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Unknown,
    Busy,
    Retry(u64),
    Idle,
}

#[derive(Debug, Default)]
pub(crate) struct Run {
    pub(crate) id: String,
    /// The turn of its start or its latest busy status.
    pub(crate) busy_turn: u64,
    pub(crate) has_worked: bool,
    pub(super) started_event: String,
    pub(super) started_at: u64,
    pub(super) record: Option<Record>,
    /// When it closes unless there is word of it.
    pub(super) expires: Option<Duration>,
    /// Absent when a restart has lost a part of the count.
    pub(super) earlier_usage: Option<Usage>,
    /// The latest answers, whose totals can still grow.
    pub(super) answers: Few<(u64, Usage)>,
    pub(super) aborted: bool,
    /// Whether the last thing that happened was a person saying no.
    pub(super) declined: bool,
}

#[derive(Debug)]
pub(super) struct ClosedRun {
    pub(super) id: String,
    pub(super) grace_ends: Duration,
    answers: Few<(u64, Usage)>,
}

impl Session {
    /// Takes a list's word that the session is busy.
    pub(crate) fn found_busy(&mut self, emitter: &mut Emitter) {
        // The list can overtake the session's first frame, and a start must not follow a run.
        self.started = true;
        match self.run {
            _ if self.ended => {}
            Some(_) => self.note_work(false),
            None => self.working(Status::Busy, None, emitter),
        }
    }

    pub(super) fn prompted(&mut self, prompt: &str, emitter: &mut Emitter) -> bool {
        if self.prompts.contains(prompt) {
            return false;
        }
        self.prompts.insert(prompt, ());
        if self.run.is_some() {
            return false;
        }
        self.open_run(Some(if self.is_child { "agent" } else { "user" }), emitter);
        true
    }

    pub(super) fn working(&mut self, status: Status, message: Option<&str>, emitter: &mut Emitter) {
        if self.run.is_none() {
            self.open_run(None, emitter);
        }
        self.note_work(false);
        if let Some(run) = &mut self.run {
            (run.busy_turn, run.declined) = (emitter.turn, false);
        }
        if std::mem::replace(&mut self.status, status) != status {
            let word = if status == Status::Busy { "busy" } else { "retry" };
            self.emit(emitter.mapper.status(word, message), emitter);
        }
    }

    pub(super) fn note_work(&mut self, aborted: bool) {
        if let Some(run) = &mut self.run {
            (run.has_worked, run.expires) = (true, None);
            run.aborted |= aborted;
        }
    }

    pub(super) fn count_answer(&mut self, id: &str, usage: Usage, aborted: bool) {
        let id = fingerprint(id);
        if self.previous_run.iter().flat_map(|run| &run.answers).any(|(known, _)| *known == id) {
            return;
        }
        self.note_work(aborted);
        let Some(run) = &mut self.run else { return };
        if let Some((_, total)) = run.answers.iter_mut().find(|(known, _)| *known == id) {
            *total = usage;
            return;
        }
        if run.answers.len() == run.answers.inline_size() {
            let (_, oldest) = run.answers.remove(0);
            run.earlier_usage = run.earlier_usage.map(|earlier| earlier.plus(oldest));
        }
        run.answers.push((id, usage));
    }

    pub(super) fn count_compaction(&mut self, usage: Usage) {
        if let Some(run) = &mut self.run {
            run.earlier_usage = run.earlier_usage.map(|earlier| earlier.plus(usage));
        }
    }

    pub(crate) fn idle(
        &mut self,
        as_status: bool,
        outcome: Option<Outcome<'_>>,
        emitter: &mut Emitter,
    ) {
        // After an abort the idle comes twice, and the next prompt can get in between.
        let trails =
            self.previous_run.as_ref().is_some_and(|run| emitter.outside.now < run.grace_ends);
        let is_only_a_prompt = self.run.as_ref().is_some_and(|run| !run.has_worked);
        if trails && is_only_a_prompt && outcome.is_none() && self.attempts.canceller().is_none() {
            return;
        }
        self.idle_turn = emitter.turn;
        self.dismiss_requests(emitter);
        self.calls.start_grace(emitter.outside.after(GRACE));
        if std::mem::replace(&mut self.status, Status::Idle) != Status::Idle && as_status {
            self.emit(emitter.mapper.status("idle", None), emitter);
        }
        self.close_run(outcome, emitter);
    }

    pub(super) fn expire_run(&mut self, emitter: &mut Emitter) {
        let Some(run) = &self.run else { return };
        if run.expires.is_some_and(|at| at <= emitter.outside.now) {
            let outcome = run.has_worked.then_some(Outcome::Cancelled(Canceller::Shutdown));
            self.abandon(outcome.unwrap_or(Outcome::Finished), emitter);
        }
    }

    /// `stated` is how the agent, or its disappearance, says that the run ended.
    pub(super) fn close_run(&mut self, stated: Option<Outcome<'_>>, emitter: &mut Emitter) {
        let Some(run) = self.run.take() else { return };
        let command = self.attempts.canceller();
        let (outcome, cause) = match (stated, command) {
            (Some(outcome @ (Outcome::Finished | Outcome::Failed(_))), _) => (outcome, None),
            (_, Some(command)) => (Outcome::Cancelled(Canceller::Control), Some(command.id())),
            // OpenCode 2 gives this reason when a plain reject ends the run.
            (Some(Outcome::Cancelled(Canceller::Shutdown)), None) if run.declined => {
                (Outcome::Finished, None)
            }
            (Some(outcome), None) => (outcome, None),
            (None, None) if run.aborted => (Outcome::Cancelled(Canceller::User), None),
            (None, None) => (Outcome::Finished, None),
        };
        let usage = run
            .earlier_usage
            .map(|earlier| run.answers.iter().fold(earlier, |sum, (_, usage)| sum.plus(*usage)));
        let draft = (emitter.mapper.run_ended(&outcome, usage))
            .timed("duration_ms", Some(emitter.millis_since(run.started_at)))
            .caused_by(cause.or(Some(&run.started_event)));
        emitter.emit(&mut self.origin, Draft { run: Some(&run.id), ..draft });
        self.attempts.run_closed(&mut emitter.outside);
        let grace_ends = emitter.outside.after(GRACE);
        self.previous_run = Some(ClosedRun { id: run.id, grace_ends, answers: run.answers });
    }

    fn open_run(&mut self, trigger: Option<&str>, emitter: &mut Emitter) {
        let id = format!("run_{}", emitter.new_id().as_str());
        let started =
            self.emit(Draft { run: Some(&id), ..emitter.mapper.run_started(trigger) }, emitter);
        self.run = Some(Run {
            id,
            busy_turn: emitter.turn,
            started_event: started.id.as_str().to_owned(),
            started_at: emitter.unix_millis(),
            record: started.record,
            expires: Some(emitter.outside.after(NO_WORK)),
            earlier_usage: Some(Usage::default()),
            ..Run::default()
        });
    }
}
