//! What a feed or a command can reach: the sessions, the outside, and the feeds.

use std::time::{Duration, SystemTime};

use super::{Feed, Feeds};
use crate::aep::Event;
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::json::Object;
use crate::moment::{Frame, Moment, Outcome};
use crate::refusal::Refusal;
use crate::session::{Arrival, Session, SessionWriter, Sessions, Slot};
use crate::{Channel, Config, Failure, Id, Record, limits};

#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) config: Config,
    pub(crate) sessions: Sessions,
    pub(crate) effects: Effects,
    /// A feed that is being called finds only the others here.
    pub(crate) feeds: Feeds,
}

impl Context {
    /// Calls each feed in turn, until one returns true.
    pub(crate) fn any_feed(
        &mut self,
        mut call: impl FnMut(&mut dyn Feed, &mut Self) -> bool,
    ) -> bool {
        (0..self.feeds.all.len()).any(|index| {
            let mut feed = self.feeds.all.remove(index);
            let is_done = call(&mut *feed, self);
            self.feeds.all.insert(index, feed);
            is_done
        })
    }

    pub(crate) fn each_feed(&mut self, mut call: impl FnMut(&mut dyn Feed, &mut Self)) {
        self.any_feed(|feed, cx| {
            call(feed, cx);
            false
        });
    }

    pub(super) fn is_run_elsewhere(&self, session: &str) -> bool {
        self.feeds.iter().any(|feed| feed.runs(session))
    }

    pub(crate) fn admit(&mut self, name: &str, channel: Channel) -> Option<Slot> {
        self.sessions.admit(name, channel, &mut self.effects)
    }

    /// The session of the events that are about the machine itself.
    pub(super) fn own_slot(&mut self) -> Option<Slot> {
        let channel = self.config.own_channel();
        let name = format!("tapline-{}-{}", channel.name(&self.config.profile), self.config.host);
        self.admit(&name, channel)
    }

    /// Emits an event about the machine itself, as the outcome of `command` if there is one.
    pub(crate) fn emit_own(
        &mut self,
        kind: &'static str,
        data: Object,
        command: Option<&Event>,
    ) -> Option<Record> {
        let slot = self.own_slot()?;
        let draft = self.sessions.mapper.notice(kind, data).caused_by(command.map(Event::id));
        Some(self.change(slot, |_, writer| writer.insist(draft)))
    }

    pub(crate) fn change<T>(
        &mut self,
        slot: Slot,
        change: impl FnOnce(&mut Session, &mut SessionWriter<'_>) -> T,
    ) -> T {
        self.sessions.change(slot, &mut self.effects, change)
    }

    /// Changes the session of this name, if there is one.
    pub(crate) fn change_named<T>(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut Session, &mut SessionWriter<'_>) -> T,
    ) -> Option<T> {
        Some(self.change(self.sessions.find(name)?, change))
    }

    /// Gives a frame to the session of this name, which is begun if it is new.
    pub(super) fn deliver(&mut self, name: &str, frame: &Frame<'_>, arrival: Arrival<'_>) {
        if !self.fits(frame) {
            return;
        }
        self.sessions.turn += 1;
        if let Some(slot) = self.admit(name, Channel::Plugin) {
            self.sessions.deliver(slot, frame, arrival, &mut self.effects);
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
        self.sessions.settle(slot, Duration::MAX, &mut self.effects);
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
            self.sessions.advance(session, id, &reply, &mut self.effects);
        }
        Some((purpose, reply))
    }

    /// The same with the whole of an answer, for a link that has no HTTP of its own.
    pub(super) fn respond(&mut self, id: Id, status: u16, body: &str) -> Option<(Purpose, Reply)> {
        self.effects.exchanges.opened(id, status, "");
        self.effects.exchanges.data(id, body.as_bytes());
        self.finish(id, Ok(()))
    }

    /// Ends a write that went out, or did not for a reason of the feed's own.
    pub(super) fn end_write(&mut self, id: Id, result: Result<(), Refusal>) {
        self.effects.exchanges.decide(id, result);
        self.finish(id, Ok(()));
    }

    /// Tells the start or the write behind a task which session has its prompt, or why none has.
    pub(super) fn end_task(&mut self, id: Id, session: Result<String, Refusal>) {
        match self.effects.exchanges.awaits_agent(id) {
            true => self.end_write(id, session.map(drop)),
            false => self.feeds.starts.push((id, session)),
        }
    }

    /// Does `work` with the clock at this Unix millisecond.
    pub(super) fn at_time(&mut self, time: u64, work: impl FnOnce(&mut Self)) {
        let set = |effects: &mut Effects, time| {
            effects.clock.set(effects.now, SystemTime::UNIX_EPOCH + Duration::from_millis(time))
        };
        let now = self.effects.unix_millis();
        set(&mut self.effects, time);
        work(self);
        set(&mut self.effects, now);
    }
}
