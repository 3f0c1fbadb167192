//! What is known of one session, and the events that follow from each new frame.
//!
//! Guarantees one terminal for each run, tool call and request, whatever repeats or trails.

mod calls;
mod recent;
mod requests;
mod restore;
mod runs;
mod table;

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

pub(crate) use requests::{BROADCAST_WAIT, Offer, Powers, Request};
pub(crate) use table::{Sessions, Slot};

use crate::aep::Severity;
use crate::control::Attempts;
use crate::emitter::{Emitted, Emitter, Origin};
use crate::mapping::{Draft, todos};
use crate::moment::{Canceller, Frame, Moment, Outcome, Todo};
use crate::{Channel, Effect, Id, Record, limits};
use calls::Calls;
use recent::Recent;
use runs::{ClosedRun, Run, Status};

/// Whose reports count for a session, and where its commands go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feed {
    /// The first to report takes it.
    Nobody,
    Stream,
    Plugin(Id),
}

#[derive(Debug)]
pub(crate) struct Session {
    pub(crate) origin: Origin,
    pub(crate) feed: Feed,
    pub(crate) directory: Option<Arc<str>>,
    pub(crate) run: Option<Run>,
    pub(crate) requests: Vec<Request>,
    pub(crate) attempts: Attempts,
    /// The turn of the last idle, which no older list may undo.
    pub(crate) idle_turn: u64,
    /// The bridge's companion view, while a plugin owns the session.
    aside: Option<Origin>,
    started: bool,
    ended: bool,
    is_child: bool,
    status: Status,
    previous_run: Option<ClosedRun>,
    calls: Calls,
    prompts: Recent,
    settled_requests: Recent,
    tasks: todos::Tasks,
}

impl Session {
    fn new(origin: Origin) -> Self {
        Self {
            origin,
            feed: Feed::Nobody,
            directory: None,
            run: None,
            requests: Vec::new(),
            attempts: Attempts::default(),
            idle_turn: 0,
            aside: None,
            started: false,
            ended: false,
            is_child: false,
            status: Status::Unknown,
            previous_run: None,
            calls: Calls::default(),
            prompts: Recent::default(),
            settled_requests: Recent::default(),
            tasks: todos::Tasks::new(),
        }
    }

    pub(crate) fn apply(&mut self, frame: &Frame<'_>, powers: Powers, emitter: &mut Emitter) {
        if self.origin.channel == Channel::Companion {
            return self.accompany(frame, emitter);
        }
        let is_news = match &frame.moment {
            _ if self.ended => false,
            Moment::SessionStarted(info) => {
                self.is_child = info.parent.is_some();
                if !std::mem::replace(&mut self.started, true) {
                    self.emit_mapped(frame, emitter);
                }
                true
            }
            Moment::SessionEnded => {
                self.abandon(Outcome::Cancelled(Canceller::User), emitter);
                self.emit_mapped(frame, emitter);
                self.ended = true;
                true
            }
            Moment::Compacted { usage, .. } => {
                self.count_compaction(*usage);
                self.emit_mapped(frame, emitter);
                true
            }
            Moment::Prompt { id } => self.prompted(id, emitter),
            Moment::Answer { id, usage, aborted } => {
                self.count_answer(id, *usage, *aborted);
                false
            }
            Moment::Error { aborted, .. } => {
                self.note_work(*aborted);
                false
            }
            Moment::Busy => {
                self.working(Status::Busy, None, emitter);
                true
            }
            Moment::Retry { attempt, message } => {
                self.working(Status::Retry(*attempt), message.as_deref(), emitter);
                true
            }
            Moment::Idle { as_status, outcome } => {
                self.idle(*as_status, outcome.clone(), emitter);
                true
            }
            Moment::Tool(tool) => self.tool(tool, emitter),
            Moment::Ask(ask) => self.ask(ask, powers, emitter),
            Moment::Replied { request, reply } => self.replied(request, Some(reply), emitter),
            Moment::Declined { request } => self.replied(request, None, emitter),
            Moment::Todos(todos) => {
                self.plan(todos, emitter);
                true
            }
            _ => false,
        };
        if !is_news
            && (emitter.wants(Severity::Debug) || matches!(frame.moment, Moment::Error { .. }))
        {
            self.emit(emitter.mapper.machinery(frame), emitter);
        }
    }

    /// Shows the stream's side of a session whose plugin says the same, so all of it is `debug`.
    pub(crate) fn mirror(&mut self, frame: &Frame<'_>, emitter: &mut Emitter) {
        if emitter.wants(Severity::Debug) {
            let Origin { session, next_seq, .. } = &self.origin;
            let aside = (self.aside).get_or_insert_with(|| {
                emitter.origin(session.clone(), Channel::Companion, None, *next_seq)
            });
            emitter.emit(
                aside,
                Draft { severity: Severity::Debug, ..emitter.mapper.machinery(frame) },
            );
        }
    }

    /// Closes all that is open, because no more will be heard of it.
    pub(crate) fn abandon(&mut self, outcome: Outcome<'_>, emitter: &mut Emitter) {
        self.dismiss_requests(emitter);
        self.interrupt_calls(Duration::MAX, emitter);
        self.close_run(Some(outcome), emitter);
        self.status = Status::Unknown;
    }

    pub(crate) fn locate(&mut self, directory: &str, emitter: &mut Emitter) {
        if self.directory.as_deref() == Some(directory) {
            return;
        }
        let directory = self.directory.insert(directory.into()).clone();
        let Origin { channel, session, .. } = &self.origin;
        if emitter.config.journal && *channel != Channel::Companion {
            emitter.outside.push(Effect::Locate {
                channel: *channel,
                session: session.clone(),
                directory,
            });
        }
    }

    pub(crate) fn has_open_work(&self) -> bool {
        self.run.is_some() || !self.requests.is_empty()
    }

    /// Whether nothing would be left unfinished by forgetting the session.
    fn is_at_rest(&self) -> bool {
        !self.has_open_work() && self.calls.is_empty() && self.attempts.is_empty()
    }

    /// Whether `frame` begins new work, at which point another feed can take over cleanly.
    pub(crate) fn starts_afresh(&self, frame: &Frame<'_>) -> bool {
        matches!(&frame.moment, Moment::Prompt { id } if !self.has_open_work() && !self.prompts.contains(id))
    }

    /// The events from which a relay learns that the session is ours, and what is open in it.
    pub(crate) fn claims(&self) -> impl Iterator<Item = &Record> {
        let requests = self.requests.iter().map(|request| &request.record);
        self.run.iter().map(|run| &run.record).chain(requests).flatten()
    }

    /// While an ack is awaited its guard is the only timer, so that no outcome can overtake it.
    fn deadline(&self) -> Option<Duration> {
        self.attempts.guard().or_else(|| {
            let requests = self.requests.iter().filter_map(|request| Some(request.expiry?.0));
            requests
                .chain(self.calls.deadline())
                .chain(self.run.as_ref().and_then(|run| run.expires))
                .min()
        })
    }

    pub(crate) fn expire(&mut self, emitter: &mut Emitter) {
        if self.attempts.guard().is_none() {
            self.expire_requests(emitter);
            self.expire_run(emitter);
            self.interrupt_calls(emitter.outside.now, emitter);
        }
    }

    /// Emits within the open run, unless the draft names another.
    pub(crate) fn emit(&mut self, draft: Draft<'_>, emitter: &mut Emitter) -> Emitted {
        let run = draft.run.or(self.run.as_ref().map(|run| run.id.as_str()));
        emitter.emit(&mut self.origin, Draft { run, ..draft })
    }

    fn emit_mapped(&mut self, frame: &Frame<'_>, emitter: &mut Emitter) {
        if let Some(draft) = emitter.mapper.map(frame, self.origin.channel) {
            self.emit(draft, emitter);
        }
    }

    fn accompany(&mut self, frame: &Frame<'_>, emitter: &mut Emitter) {
        let status = match frame.moment {
            Moment::Busy => Some(Status::Busy),
            Moment::Retry { attempt, .. } => Some(Status::Retry(attempt)),
            Moment::Idle { as_status: true, .. } => Some(Status::Idle),
            _ => None,
        };
        if status.is_none_or(|status| std::mem::replace(&mut self.status, status) != status) {
            self.emit_mapped(frame, emitter);
        }
    }

    fn plan(&mut self, todos: &[Todo<'_>], emitter: &mut Emitter) {
        if todos.len() > limits::TODOS_PER_SESSION {
            return emitter.outside.refuse("a todo list", limits::TODOS_PER_SESSION, "items");
        }
        let (tasks, changes) = todos::diff(&self.tasks, todos, &self.origin.session);
        self.tasks = tasks;
        for change in &changes {
            self.emit(emitter.mapper.task(change), emitter);
        }
    }
}

/// The usual length of the lists that a session keeps.
type Few<T> = SmallVec<[T; 2]>;
