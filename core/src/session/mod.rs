//! What is known of one session, and the events that follow from each new frame.
//!
//! Each part owns its state, and this file says in which order they hear of a moment. Together they
//! guarantee one terminal for each run, tool call and request, whatever repeats or trails.

mod about;
mod calls;
pub(crate) mod commands;
mod conversation;
mod gauge;
mod link;
mod partial;
mod past;
mod recent;
mod requests;
mod runs;
mod sight;
mod table;
mod todos;
mod writer;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use link::{Abilities, Arrival, Decode, Link};
pub(crate) use requests::{BROADCAST_WAIT, Offer, Request};
pub(crate) use table::{Sessions, Slot};
pub(crate) use writer::{Need, SessionWriter};

use crate::aep::{Event, Severity};
use crate::dialect::{Address, Read};
use crate::moment::{Canceller, Ending, Frame, History, Moment, Outcome, Stage, Tool};
use crate::{Channel, Record};
use about::About;
use calls::Calls;
use commands::Attempts;
use conversation::Conversation;
use gauge::Gauge;
use past::Past;
use requests::Requests;
use runs::Runs;
use sight::Sight;
use todos::Todos;

/// One line of a session's own journal, from which its parts are rebuilt.
pub(crate) struct Journalled<'a> {
    pub(crate) event: &'a Event,
    pub(crate) record: &'a Record,
    pub(crate) unix_millis: u64,
    /// How long what is open may wait for its feed to speak for it. `None` if the feed will ask.
    pub(crate) adoption: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) struct Session {
    pub(crate) name: Arc<str>,
    pub(crate) channel: Channel,
    /// Whose reports count, and where commands go.
    pub(crate) link: Link,
    /// Its agent's process, if that is its own.
    pub(crate) process: Option<u32>,
    /// It runs in the background, on a terminal of the agent's own making at which nobody sits.
    pub(crate) is_detached: bool,
    pub(crate) about: About,
    pub(crate) runs: Runs,
    pub(crate) requests: Requests,
    pub(crate) attempts: Attempts,
    pub(crate) past: Past,
    pub(crate) calls: Calls,
    conversation: Conversation,
    gauge: Gauge,
    todos: Todos,
    sight: Sight,
}

impl Session {
    pub(crate) fn apply(
        &mut self,
        frame: &Frame<'_>,
        abilities: Abilities,
        writer: &mut SessionWriter<'_>,
    ) {
        if let Some(directory) = frame.directory.as_deref() {
            self.about.locate(directory, writer);
        }
        if let Moment::Unseen(gap) = frame.moment {
            return self.note_gap(gap, writer);
        }
        self.gauge.note_life(writer.now());
        if self.regain_sight(writer) {
            writer.need(Need::Read(Read::Messages));
        }
        if matches!(frame.moment, Moment::Resumed) {
            return self.about.resume();
        }
        let is_news = match self.channel {
            Channel::Companion => self.runs.repeats_status(&frame.moment),
            _ if self.about.has_ended => {
                if let Moment::Ask(ask) = &frame.moment {
                    requests::tell_hook(ask, false, writer);
                }
                false
            }
            _ => self.hear(&frame.moment, abilities, writer),
        };
        if !is_news
            && (writer.wants(Severity::Debug) || matches!(frame.moment, Moment::Error { .. }))
        {
            writer.emit(writer.mapper.vendor_event(frame));
        }
    }

    /// Returns whether it is dealt with, or else is to go out under the vendor's name.
    fn hear(
        &mut self,
        moment: &Moment<'_>,
        abilities: Abilities,
        writer: &mut SessionWriter<'_>,
    ) -> bool {
        self.runs.note(moment, writer);
        match moment {
            Moment::SessionStarted(info) => self.about.start(info, writer),
            Moment::Described(info) => {
                self.about.describe(info, writer);
                return false;
            }
            Moment::SessionEnded => {
                self.abandon(Outcome::Cancelled(Canceller::User), writer);
                self.about.end(writer);
            }
            Moment::Delegated { id, kind, has_stopped, usage } => {
                writer.emit(writer.mapper.delegation(id, kind.as_deref(), *has_stopped, *usage));
            }
            Moment::Compacted { trigger, .. } => {
                writer.emit(writer.mapper.session_compacted(trigger.as_deref()));
            }
            Moment::Prompt { id, text } => {
                if let Some(text) = text.as_deref().filter(|_| abilities.lacks_titles) {
                    self.about.title_after(text, writer);
                }
                return self.prompted(id, text.as_deref(), writer);
            }
            Moment::Said(said) => {
                if self.conversation.is_reply(said) {
                    self.runs.note_said(said, writer);
                }
                let is_live = self.runs.current(writer.now()).is_some();
                let typed = self.conversation.said(said, is_live, writer);
                typed.iter().for_each(|text| self.attempts.prompt_arrived(text, writer));
                if said.is_finished {
                    self.calls.release(Duration::MAX, writer);
                    self.raise(writer.now(), writer);
                }
                return false;
            }
            Moment::Words { id, text, is_users } => {
                if *is_users {
                    self.about.title_after(text, writer);
                }
                self.conversation.tell(id, *is_users, text, writer);
            }
            Moment::Answer { id, is_summary, .. } => {
                self.conversation.note_answer(id, *is_summary);
                return false;
            }
            Moment::Busy | Moment::Retry { .. } | Moment::AwaitingSubagents => {
                self.about.meet(writer);
                self.runs.working(moment, writer);
            }
            Moment::Idle { as_status, outcome } => self.idle(*as_status, outcome.clone(), writer),
            Moment::Tool(tool) => return self.tool(tool, false, abilities.is_ordered, writer),
            Moment::Ask(ask) => return self.ask(ask, abilities, writer),
            Moment::Settled { request, reply } => {
                return self.replied(request, reply.as_ref(), writer);
            }
            Moment::Lapsed { request } => self.lapse(request, writer),
            Moment::Denied(denied) => self.note_denial(&denied.0, &denied.1, writer),
            Moment::Stopping { is_delivered } => {
                self.attempts.note_stop(*is_delivered, writer.now())
            }
            Moment::Todos(todos) => self.todos.update(todos, &self.name, writer),
            Moment::TodoChanged(todo) => self.todos.change(todo, &self.name, writer),
            // The run has noted these, or `apply` has taken them.
            Moment::Spent(_) | Moment::LeftRunning(_) | Moment::Resumed | Moment::Unseen(_) => {}
            Moment::Writing { .. } | Moment::Error { .. } => return false,
            Moment::FileEdited { .. } | Moment::CommandExecuted { .. } => return false,
            Moment::Silent | Moment::Other | Moment::Disposed => return false,
        }
        true
    }

    /// Takes a list's word that the session is busy.
    pub(crate) fn found_busy(&mut self, writer: &mut SessionWriter<'_>) {
        if !self.about.has_ended {
            self.about.meet(writer);
            match self.runs.open {
                Some(_) => self.runs.note_work(),
                None => self.runs.working(&Moment::Busy, writer),
            }
        }
    }

    /// Its agent is still running, so what an earlier start left open stays so.
    pub(crate) fn found_alive(&mut self, writer: &mut SessionWriter<'_>) {
        self.regain_sight(writer);
        self.runs.note_work();
        self.requests.keep_open();
    }

    /// Takes from the agent's own record what no frame has told.
    pub(crate) fn recall(&mut self, history: &History<'_>, writer: &mut SessionWriter<'_>) {
        let since = self.runs.open.as_ref().map_or(u64::MAX, |run| run.started_at);
        for (completed, moment) in &history.moments {
            let is_of_this_run = completed.unwrap_or(u64::MAX - 1) >= since;
            match moment {
                Moment::Tool(tool) if is_of_this_run || self.calls.is_open(&tool.call) => {
                    self.tool(tool, true, true, writer);
                }
                _ if is_of_this_run => self.conversation.recall(moment, writer),
                _ => {}
            }
        }
    }

    /// Ends the run as the agent's record says that it ended.
    pub(crate) fn found_idle(&mut self, ending: Ending, writer: &mut SessionWriter<'_>) {
        self.go_idle(true, writer);
        self.runs.close(Some(ending.outcome), ending.unix_millis, &mut self.attempts, writer);
    }

    /// Closes all that is open, because no more will be heard of it.
    pub(crate) fn abandon(&mut self, outcome: Outcome, writer: &mut SessionWriter<'_>) {
        let is_unknown = matches!(outcome, Outcome::Unknown);
        if is_unknown {
            self.mark_unseen(writer);
        }
        self.raise(Duration::MAX, writer);
        self.dismiss(|_| true, writer);
        self.calls.interrupt(Duration::MAX, writer);
        let ended_at = (!is_unknown).then(|| writer.unix_millis());
        self.runs.close(Some(outcome), ended_at, &mut self.attempts, writer);
        self.runs.forget_status();
    }

    pub(crate) fn address(&self) -> Address<'_> {
        Address { session: &self.name, directory: self.about.directory.as_deref() }
    }

    pub(crate) fn has_open_work(&self) -> bool {
        self.runs.open.is_some() || !self.requests.is_empty()
    }

    /// Whether `frame` begins new work, at which point another feed can take over cleanly.
    pub(crate) fn starts_afresh(&self, frame: &Frame<'_>) -> bool {
        let is_new = |id| !self.conversation.has_prompt(id);
        matches!(&frame.moment, Moment::Prompt { id, .. } if self.runs.open.is_none() && is_new(id))
    }

    /// The events from which a relay learns that the session is ours, and what is open in it.
    /// A session at rest is claimed only if it `takes_prompts`.
    pub(crate) fn claims(&self, takes_prompts: bool) -> impl Iterator<Item = &Record> {
        let is_claimed = self.has_open_work() || (takes_prompts && !self.about.has_ended);
        let records = self.about.record.iter().chain(&self.runs.record).chain(self.sight.record());
        records.chain(self.requests.records()).filter(move |_| is_claimed)
    }

    pub(crate) fn expire(&mut self, writer: &mut SessionWriter<'_>) {
        if self.attempts.guard().is_some() {
            return;
        }
        self.raise(writer.now(), writer);
        self.expire_requests(writer);
        self.runs.tell_progress(writer);
        if let Some(outcome) = self.runs.overdue(writer.now()) {
            self.abandon(outcome, writer);
        }
        self.keep_awaited_calls(writer);
        self.calls.interrupt(writer.now(), writer);
        self.attempts.expire(writer.now(), writer);
    }

    pub(crate) fn restore(&mut self, line: &Journalled<'_>, writer: &mut SessionWriter<'_>) {
        // A session has one owner, and a later log says who.
        if self.channel != line.record.channel {
            self.abandon(Outcome::Unknown, writer);
        }
        self.restore_about(line.event, line.record, writer);
        self.runs.restore(line, writer);
        self.calls.restore(line);
        self.requests.restore(line);
        self.attempts.restore(line);
        self.conversation.restore(line);
        self.todos.restore(line);
        self.sight.restore(line);
        self.past.restore(line);
        self.gauge.restore(line, self.runs.open.as_ref(), self.is_paused());
    }

    /// Whether nothing but its name is known, as of one too old to have been restored.
    pub(crate) fn is_unknown(&self) -> bool {
        self.link == Link::None && self.about.directory.is_none() && !self.has_open_work()
    }

    /// Takes from a line of such a session what it is, and none of its work.
    pub(crate) fn restore_about(
        &mut self,
        event: &Event,
        record: &Record,
        writer: &mut SessionWriter<'_>,
    ) {
        self.channel = record.channel;
        writer.adopt(self.channel, event.source());
        self.about.restore(event, record);
    }

    /// The journal has been read, and no feed has spoken yet.
    pub(crate) fn resume(&mut self, writer: &mut SessionWriter<'_>) {
        self.attempts.give_up_restored(writer);
        self.lose_sight(writer);
        if self.runs.open.is_none() {
            self.calls.start_grace(writer.now());
            self.keep_awaited_calls(writer);
        }
    }

    fn review_limits(&mut self, writer: &mut SessionWriter<'_>) {
        self.gauge.review(self.runs.open.as_ref(), self.is_paused(), writer);
    }

    fn is_paused(&self) -> bool {
        !self.requests.is_empty() || self.is_out_of_sight()
    }

    fn prompted(&mut self, id: &str, text: Option<&str>, writer: &mut SessionWriter<'_>) -> bool {
        let opens = self.runs.open.is_none() && !self.conversation.has_prompt(id);
        if opens {
            self.about.meet(writer);
            self.runs.begin(Some(if self.about.is_child() { "agent" } else { "user" }), writer);
        }
        if let (true, Some(text)) = (self.conversation.prompted(id, text, writer), text) {
            self.attempts.prompt_arrived(text, writer);
        }
        opens
    }

    fn tool(
        &mut self,
        tool: &Tool<'_>,
        is_recalled: bool,
        is_late: bool,
        writer: &mut SessionWriter<'_>,
    ) -> bool {
        let follows_reply = !is_late && self.conversation.may_precede(&tool.stage, writer);
        let run = self.runs.current(writer.now());
        let Some(is_first) = self.calls.request(tool, run, follows_reply, writer) else {
            return false;
        };
        if is_first {
            let name = self.calls.open().find(|(id, _)| *id == &*tool.call).map(|(_, name)| name);
            self.gauge.note_call(name.unwrap_or_default());
            self.raise(writer.now(), writer);
        }
        self.requests.note_call(tool, writer);
        if let Stage::Completed { todos: Some(todos), .. } = &tool.stage {
            self.todos.update(todos, &self.name, writer);
        }
        self.calls.end(tool, is_recalled || (is_late && tool.millis.is_some()), writer) || is_first
    }

    fn idle(&mut self, as_status: bool, outcome: Option<Outcome>, writer: &mut SessionWriter<'_>) {
        // After an abort the idle comes twice, and the next prompt can get in between.
        if outcome.is_none()
            && self.runs.has_just_turned(writer.now())
            && !self.attempts.is_cancelling()
        {
            return;
        }
        self.go_idle(as_status, writer);
        self.runs.close(outcome, Some(writer.unix_millis()), &mut self.attempts, writer);
    }

    fn go_idle(&mut self, as_status: bool, writer: &mut SessionWriter<'_>) {
        self.calls.release(Duration::MAX, writer);
        self.raise(Duration::MAX, writer);
        self.dismiss(|request| !request.outlives_run(), writer);
        self.calls.start_grace(writer.after(runs::GRACE));
        self.runs.go_idle(as_status, writer);
    }

    fn keep_awaited_calls(&mut self, writer: &SessionWriter<'_>) {
        self.calls.keep_waiting(|call| self.requests.awaits(call), writer.after(runs::GRACE));
    }

    /// Whether something would be left unfinished by forgetting the session.
    pub(crate) fn has_loose_ends(&self) -> bool {
        self.has_open_work() || !self.calls.is_empty() || self.attempts.is_under_way()
    }

    /// While an ack is awaited its guard is the only timer, so that no outcome can overtake it.
    fn deadline(&self) -> Option<Duration> {
        if self.attempts.list.is_empty() && self.requests.is_empty() && self.calls.is_empty() {
            return self.runs.deadline().into_iter().chain(self.gauge.review_at).min();
        }
        self.attempts.guard().or_else(|| {
            let work = [self.requests.deadline(), self.attempts.deadline(), self.calls.deadline()];
            work.into_iter().chain([self.runs.deadline(), self.gauge.review_at]).flatten().min()
        })
    }
}
