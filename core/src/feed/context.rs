//! What a feed can reach: the sessions, the outside, and the other feeds.

use std::time::{Duration, SystemTime};

use super::Feed;
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::moment::{Frame, Moment, Outcome};
use crate::refusal::Refusal;
use crate::session::{Arrival, Session, SessionWriter, Sessions, Slot};
use crate::tasks::Task;
use crate::{Channel, Config, Failure, Id, limits};

pub(crate) struct Context<'a> {
    pub(crate) config: &'a Config,
    pub(crate) sessions: &'a mut Sessions,
    pub(crate) effects: &'a mut Effects,
    others: [&'a mut [Box<dyn Feed>]; 2],
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        config: &'a Config,
        sessions: &'a mut Sessions,
        effects: &'a mut Effects,
    ) -> Self {
        Self { config, sessions, effects, others: Default::default() }
    }

    pub(super) fn beside<'b>(&'b mut self, others: [&'b mut [Box<dyn Feed>]; 2]) -> Context<'b> {
        Context { config: self.config, sessions: self.sessions, effects: self.effects, others }
    }

    pub(super) fn is_run_elsewhere(&self, session: &str) -> bool {
        self.others.iter().flat_map(|feeds| feeds.iter()).any(|feed| feed.runs(session))
    }

    /// Has the other feeds tell what they keep of a session, and forget it.
    pub(super) fn take_over(&mut self, session: &str) {
        for feed in self.others.iter_mut().flat_map(|feeds| feeds.iter_mut()) {
            feed.give_way(session, &mut Context::new(self.config, self.sessions, self.effects));
        }
    }

    /// Gives a task to the feed that starts the agent.
    pub(super) fn start(&mut self, id: Id, task: &Task) {
        let mut others = self.others.iter_mut().flat_map(|feeds| feeds.iter_mut());
        if let Some(feed) = others.find(|feed| feed.route().is_some()) {
            feed.start(id, task, &mut Context::new(self.config, self.sessions, self.effects));
        }
    }

    /// Tells the session that a task has got, or why it has none.
    pub(super) fn report_start(&mut self, id: Id, session: Result<String, Refusal>) {
        self.sessions.starts.push((id, session));
    }

    /// Ends a write that did not happen, with a reason of the feed's own.
    pub(super) fn fail_write(&mut self, id: Id, refusal: Refusal) {
        self.effects.exchanges.refuse(id, refusal);
        self.finish(id, Ok(()));
    }

    pub(crate) fn change<T>(
        &mut self,
        slot: Slot,
        change: impl FnOnce(&mut Session, &mut SessionWriter<'_>) -> T,
    ) -> T {
        self.sessions.change(slot, self.effects, change)
    }

    /// Gives a frame to the session of this name, which is begun if it is new.
    pub(super) fn deliver(&mut self, name: &str, frame: &Frame<'_>, arrival: Arrival<'_>) {
        if !self.fits(frame) {
            return;
        }
        self.sessions.turn += 1;
        if let Some(slot) = self.sessions.admit(name, Channel::Plugin, self.effects) {
            self.sessions.deliver(slot, frame, arrival, self.effects);
        }
    }

    /// Whether the names in a frame are within their limits. If not, it says so.
    pub(super) fn fits(&mut self, frame: &Frame<'_>) -> bool {
        let id = match &frame.moment {
            Moment::Tool(tool) => tool.call.len(),
            Moment::Ask(ask) => ask.id.len(),
            _ => 0,
        };
        if id.max(frame.session.as_deref().map_or(0, str::len)) > limits::ID_BYTES {
            self.effects.refuse("an id", limits::ID_BYTES, "bytes");
        } else if frame.directory.as_deref().map_or(0, str::len) > limits::DIRECTORY_BYTES {
            self.effects.refuse("a directory's name", limits::DIRECTORY_BYTES, "bytes");
        } else {
            return true;
        }
        false
    }

    /// Decides a session's commands now, and lets the frames go on that they held back.
    pub(crate) fn settle(&mut self, slot: Slot) {
        self.sessions.settle(slot, Duration::MAX, self.effects);
    }

    /// Closes a session's open work, once its commands are decided.
    pub(super) fn give_up(&mut self, slot: Slot, outcome: Outcome) {
        self.settle(slot);
        self.change(slot, |session, writer| session.abandon(outcome, writer));
    }

    /// Ends an exchange, and tells the command that awaited it. `None` if nothing did.
    pub(crate) fn finish(
        &mut self,
        id: Id,
        result: Result<(), Failure<'_>>,
    ) -> Option<(Purpose, Reply)> {
        let (purpose, reply) = self.effects.exchanges.finish(id, result)?;
        if let Purpose::Sync(session) | Purpose::Command(session) = &purpose {
            self.sessions.advance(session, id, &reply, self.effects);
        }
        Some((purpose, reply))
    }

    /// The same with the whole of an answer, for a link that has no HTTP of its own.
    pub(super) fn respond(&mut self, id: Id, status: u16, body: &str) -> Option<(Purpose, Reply)> {
        self.effects.exchanges.opened(id, status, "");
        self.effects.exchanges.data(id, body.as_bytes());
        self.finish(id, Ok(()))
    }

    /// Does `work` with the clock at this Unix millisecond.
    pub(super) fn at_time(&mut self, time: u64, work: impl FnOnce(&mut Self)) {
        let set = |effects: &mut Effects, time| {
            effects.clock.set(effects.now, SystemTime::UNIX_EPOCH + Duration::from_millis(time))
        };
        let now = self.effects.unix_millis();
        set(self.effects, time);
        work(self);
        set(self.effects, now);
    }
}
