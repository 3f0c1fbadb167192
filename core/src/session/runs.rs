//! Runs, which the agent does not name: one opens on a fresh prompt or on work, and the first idle
//! closes it.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::conversation::ends_on_a_question;
use super::partial::Partial;
use super::recent::fingerprint;
use super::{Journalled, Need, SessionWriter};
use crate::Record;
use crate::aep::Event;
use crate::capture;
use crate::identity::parse_unix_millis;
use crate::mapping::told_tokens;
use crate::moment::{Canceller, Fault, Model, Moment, Outcome, Said, Usage};
use crate::session::commands::{Attempts, Fate, Target, audit};

/// A prompt sent with `noReply` is followed by no idle.
const NO_WORK: Duration = Duration::from_secs(30);
/// For how long a closed run's updates and second idle can trail it.
pub(super) const GRACE: Duration = Duration::from_secs(2);

/// What a run has used goes out this long after it has changed.
const USAGE_DELAY: Duration = Duration::from_secs(1);

/// The latest answers, whose totals can still grow.
type Answers = SmallVec<[(u64, Usage); 2]>;

#[derive(Debug, Default)]
pub(crate) struct Runs {
    pub(crate) open: Option<Run>,
    /// The turn of the last idle, which no older list may undo.
    pub(crate) idle_turn: u64,
    previous: Option<ClosedRun>,
    status: Option<Status>,
    /// The latest start or end.
    pub(super) record: Option<Record>,
    /// Tokens that were told between runs, and count towards the next.
    stray_usage: Usage,
    /// That of tokens which name no model of their own.
    model: Option<Model>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Busy,
    Retry(u64),
    AwaitingSubagents,
    Idle,
}

#[derive(Debug, Default)]
pub(crate) struct Run {
    pub(crate) id: Arc<str>,
    /// The turn of its start or its latest busy status.
    pub(crate) busy_turn: u64,
    pub(crate) has_worked: bool,
    pub(crate) started_at: u64,
    started_event: String,
    /// When and how it closes unless there is word of it.
    expiry: Option<(Duration, Outcome)>,
    /// Absent when a restart has lost a part of the count.
    earlier_usage: Option<Usage>,
    answers: Answers,
    usage_due: Option<Duration>,
    partial: Partial,
    /// Whether its latest reply ends on a question.
    asks: bool,
    is_aborted: bool,
    /// An error with no work after it.
    fault: Option<Fault>,
    /// Whether the last thing that happened was a person saying no.
    is_declined: bool,
    /// The kinds of the tasks that outlast it.
    left_running: Vec<String>,
}

#[derive(Debug)]
struct ClosedRun {
    id: Arc<str>,
    grace_ends: Duration,
    answers: Answers,
}

/// The run to which an update belongs, and when its grace ends if it has closed.
pub(super) type Current = Option<(Arc<str>, Option<Duration>)>;

impl Run {
    /// What it has used so far, as far as that is known.
    pub(super) fn usage(&self) -> Usage {
        self.answers
            .iter()
            .fold(self.earlier_usage.unwrap_or_default(), |sum, (_, usage)| sum.plus(*usage))
    }

    /// The agent does not say whether an error ends the turn. It does if the idle comes next.
    fn note_error(&mut self, fault: &Fault, is_abort: bool) {
        self.has_worked = true;
        let outcome = if is_abort {
            self.is_aborted = true;
            Outcome::Cancelled(Canceller::User)
        } else {
            self.fault = Some(fault.clone());
            Outcome::Failed(fault.clone())
        };
        self.expiry = self.expiry.take().map(|(at, _)| (at, outcome));
    }

    fn note_reply(&mut self, text: &str) {
        self.partial = Partial::default();
        self.asks = if text.trim().is_empty() { self.asks } else { ends_on_a_question(text) };
    }
}

impl Runs {
    pub(super) fn current(&self, now: Duration) -> Current {
        let trailed = self.previous.as_ref().filter(|run| now < run.grace_ends);
        let open = self.open.as_ref().map(|run| (run.id.clone(), None));
        open.or(trailed.map(|run| (run.id.clone(), Some(run.grace_ends))))
    }

    /// Whether the last run, or its grace, has lasted past `time`.
    pub(crate) fn has_lasted_past(&self, time: Duration) -> bool {
        self.previous.as_ref().is_some_and(|run| time < run.grace_ends)
    }

    /// Whether a run has only just closed, and the open one is no more than a prompt so far.
    pub(super) fn has_just_turned(&self, now: Duration) -> bool {
        self.has_lasted_past(now) && self.open.as_ref().is_some_and(|run| !run.has_worked)
    }

    pub(super) fn begin(&mut self, trigger: Option<&str>, writer: &mut SessionWriter<'_>) {
        let id: Arc<str> = format!("run_{}", writer.new_id().as_str()).into();
        writer.set_run(Some(id.clone()));
        writer.need(Need::Tally { run_started: Some(writer.unix_millis()) });
        let started = writer.new_id();
        self.record = writer.keep_as(started, writer.mapper.run_started(trigger));
        self.open = Some(Run {
            id,
            busy_turn: writer.turn,
            started_event: started.as_str().to_owned(),
            started_at: writer.unix_millis(),
            expiry: Some((writer.after(NO_WORK), Outcome::Finished)),
            earlier_usage: Some(std::mem::take(&mut self.stray_usage)),
            ..Run::default()
        });
    }

    pub(super) fn working(&mut self, moment: &Moment<'_>, writer: &mut SessionWriter<'_>) {
        if self.open.is_none() {
            self.begin(None, writer);
        }
        self.note_work();
        if let Some(run) = &mut self.open {
            (run.busy_turn, run.is_declined, run.fault) = (writer.turn, false, None);
        }
        if !self.repeats_status(moment) {
            writer.emit(match moment {
                Moment::Retry { message, .. } => writer.mapper.status("retry", message.as_deref()),
                Moment::AwaitingSubagents => writer.mapper.status("background", None),
                _ => writer.mapper.status("busy", None),
            });
        }
    }

    /// Notes the status that a moment gives, and returns whether that is no change.
    pub(super) fn repeats_status(&mut self, moment: &Moment<'_>) -> bool {
        let status = match moment {
            Moment::Busy => Status::Busy,
            Moment::Retry { attempt, .. } => Status::Retry(*attempt),
            Moment::AwaitingSubagents => Status::AwaitingSubagents,
            Moment::Idle { as_status: true, .. } => Status::Idle,
            _ => return false,
        };
        self.status.replace(status) == Some(status)
    }

    pub(super) fn forget_status(&mut self) {
        self.status = None;
    }

    /// Takes from a moment what bears on the run's use, its reply or its end. It emits nothing.
    pub(super) fn note(&mut self, moment: &Moment<'_>, writer: &SessionWriter<'_>) {
        match (moment, &mut self.open) {
            (Moment::Writing { piece, text }, Some(run)) => {
                run.partial.add(piece.as_deref(), text, writer)
            }
            (Moment::Words { text, is_users: false, .. }, Some(run)) => run.note_reply(text),
            (Moment::Error { fault, aborted }, Some(run)) => run.note_error(fault, *aborted),
            (Moment::LeftRunning(kinds), Some(run)) => run.left_running = kinds.clone(),
            (Moment::SessionStarted(info) | Moment::Described(info), _) => {
                let named = info.settings.iter().find(|(key, _)| *key == "gen_ai.request.model");
                self.model = named.map(|(_, name)| Model::named(name)).or(self.model);
            }
            (Moment::Spent(usage) | Moment::Delegated { usage, .. }, _) => {
                self.count(*usage, writer)
            }
            (Moment::Answer { id, usage, aborted, .. }, _) => {
                self.count_answer(id, *usage, *aborted, writer)
            }
            (Moment::Compacted { usage, .. }, _) => {
                let usage = self.priced(*usage, writer);
                if let Some(run) = &mut self.open {
                    run.earlier_usage = run.earlier_usage.map(|earlier| earlier.plus(usage));
                    run.fault = None;
                }
            }
            _ => {}
        }
    }

    pub(super) fn note_work(&mut self) {
        if let Some(run) = &mut self.open {
            (run.has_worked, run.expiry) = (true, None);
        }
    }

    pub(super) fn note_answer(&mut self, is_no: bool) {
        self.open.iter_mut().for_each(|run| run.is_declined = is_no);
    }

    fn count_answer(
        &mut self,
        id: &str,
        usage: Usage,
        is_aborted: bool,
        writer: &SessionWriter<'_>,
    ) {
        let (id, usage) = (fingerprint(id), self.priced(usage, writer));
        if self.previous.iter().flat_map(|run| &run.answers).any(|(known, _)| *known == id) {
            return;
        }
        self.note_work();
        let Some(run) = &mut self.open else { return };
        run.is_aborted |= is_aborted;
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

    /// Tokens from an agent's log. After a restart it tells those of the open run again.
    fn count(&mut self, usage: Usage, writer: &SessionWriter<'_>) {
        let usage = self.priced(usage, writer);
        let total = match &mut self.open {
            _ if usage == Usage::default() => return,
            // Gemini's has only the cached ones, which would pass for the whole count.
            Some(Run { earlier_usage: None, .. }) if usage.input_tokens == 0 => return,
            Some(run) => run.earlier_usage.get_or_insert_default(),
            None => &mut self.stray_usage,
        };
        *total = total.plus(usage);
    }

    /// Tokens are about to be counted.
    fn priced(&mut self, usage: Usage, writer: &SessionWriter<'_>) -> Usage {
        if let Some(run) = self.open.as_mut().filter(|_| usage != Usage::default()) {
            run.usage_due.get_or_insert(writer.after(USAGE_DELAY));
        }
        writer.mapper.priced(usage, self.model)
    }

    pub(super) fn note_said(&mut self, said: &Said<'_>, writer: &SessionWriter<'_>) {
        let (Some(run), json) = (&mut self.open, said.text.get()) else { return };
        match said.is_finished {
            true => run.note_reply(&serde_json::from_str::<String>(json).unwrap_or_default()),
            false => run.partial.restart(&said.id, json, writer),
        }
    }

    /// Sends what is due of the open run's reply and totals.
    pub(super) fn tell_progress(&mut self, writer: &mut SessionWriter<'_>) {
        let Some(run) = &mut self.open else { return };
        run.partial.expire(writer);
        let is_due = run.usage_due.take_if(|due| *due <= writer.now()).is_some();
        if is_due && run.earlier_usage.is_some() {
            writer.show_progress(writer.mapper.run_usage(run.usage()));
        }
    }

    pub(super) fn go_idle(&mut self, as_status: bool, writer: &mut SessionWriter<'_>) {
        self.idle_turn = writer.turn;
        if self.status.replace(Status::Idle) != Some(Status::Idle) && as_status {
            writer.emit(writer.mapper.status("idle", None));
        }
    }

    /// `stated` is how the agent, or its disappearance, says that the run ended.
    pub(super) fn close(
        &mut self,
        stated: Option<Outcome>,
        ended_at: Option<u64>,
        attempts: &mut Attempts,
        writer: &mut SessionWriter<'_>,
    ) {
        let Some(run) = self.open.take() else { return };
        let usage = run.earlier_usage.map(|_| run.usage());
        writer.need(Need::Tally { run_started: None });
        let stated = stated.or(run.fault.filter(|_| !run.is_aborted).map(Outcome::Failed));
        let is_unknown = matches!(stated, Some(Outcome::Unknown));
        let canceller = match stated {
            Some(Outcome::Finished | Outcome::Failed(_)) => None,
            _ => {
                let ago = ended_at
                    .map_or(writer.now(), |end| Duration::from_millis(writer.millis_since(end)));
                attempts.credit_cancel(writer.now().saturating_sub(ago), is_unknown)
            }
        };
        let limit = canceller.and_then(|cancel| cancel.ruling.as_ref());
        let outcome = match stated {
            _ if limit.is_some() => Outcome::Cancelled(Canceller::Policy),
            _ if canceller.is_some() => Outcome::Cancelled(Canceller::Control),
            Some(Outcome::Halted) if run.is_declined => Outcome::Finished,
            Some(outcome) => outcome,
            None if run.is_aborted => Outcome::Cancelled(Canceller::User),
            None => Outcome::Finished,
        };
        let resets_at = match &outcome {
            Outcome::Failed(fault) => {
                writer.mapper.resets_at(fault, ended_at.unwrap_or(writer.unix_millis()))
            }
            _ => None,
        };
        let draft = (writer.mapper.run_ended(&outcome, usage))
            .timed("duration_ms", ended_at.and_then(|end| end.checked_sub(run.started_at)))
            .with(|data| {
                data.any("background", &run.left_running)
                    .flag("question", run.asks && matches!(outcome, Outcome::Finished))
                    .flag("attended", writer.is_attended())
                    .maybe_text("limit", limit.map(|ruling| &ruling.rule))
                    .maybe_text("resets_at", resets_at)
            });
        self.record = writer.keep(match canceller.map(|cancel| &cancel.command) {
            Some(command) => {
                let by = capture::name(command.agent());
                audit::proof(command, draft.with(|data| data.text("requested_by", by)))
            }
            None => draft.caused_by(Some(&run.started_event)),
        });
        let fate = if is_unknown { Fate::Unknown } else { Fate::Superseded };
        attempts.retire(Target::Run, fate, writer);
        writer.set_run(None);
        self.previous =
            Some(ClosedRun { id: run.id, grace_ends: writer.after(GRACE), answers: run.answers });
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        let run = self.open.as_ref()?;
        let expiry = run.expiry.as_ref().map(|(at, _)| *at);
        [expiry, run.usage_due, run.partial.due].into_iter().flatten().min()
    }

    /// How the open run ends, if there has been no word of it in time.
    pub(super) fn overdue(&self, now: Duration) -> Option<Outcome> {
        self.open.as_ref()?.expiry.clone().filter(|(at, _)| *at <= now).map(|(_, outcome)| outcome)
    }

    /// The Unix millisecond at which the usage limit resets that has stopped the last run.
    pub(crate) fn resets_at(&self) -> Option<u64> {
        let end = Event::parse(self.record.as_ref()?.json()).ok()?;
        parse_unix_millis(end.data()["resets_at"].as_str()?)
    }

    pub(super) fn restore(&mut self, line: &Journalled<'_>, writer: &mut SessionWriter<'_>) {
        self.open = match line.event.kind() {
            "run.started" => line.event.run().map(|id| Run {
                id: id.into(),
                has_worked: true,
                started_event: line.event.id().to_owned(),
                started_at: line.unix_millis,
                expiry: line.adoption.map(|at| (at, Outcome::Unknown)),
                ..Run::default()
            }),
            "run.finished" | "run.failed" | "run.cancelled" => None,
            // A subagent's log is not read again.
            "delegation.subagent.stopped" if self.open.is_some() => {
                return self.count(told_tokens(&line.event.data()), writer);
            }
            _ => return,
        };
        self.record = Some(line.record.clone());
        writer.set_run(self.open.as_ref().map(|run| run.id.clone()));
    }
}
