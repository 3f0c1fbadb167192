//! After a gap, brings the sessions into line with what the agent lists and has stored.

mod listed;

use std::collections::BTreeSet;
use std::time::Duration;

use super::lookups::{self, Lookup, Question};
use super::{OpenCode, STREAM, awaits_plugin};
use crate::dialect::{Address, Generation, Listing, Read, history, lists, plugin};
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::moment::{Ending, Outcome, Text};
use crate::session::{Link, Session, SessionWriter, Sessions, Slot};
use crate::{Channel, Config, Id, Mode, Request, limits};

/// A bridge lets running plugins find the daemon first, where they can do more than it.
const PLUGIN_HEAD_START: Duration = Duration::from_secs(3);
const UNKNOWN: Ending = Ending { outcome: Outcome::Unknown, unix_millis: None };

/// The parts of the machine that a lookup touches.
pub(super) struct Reconciler<'a> {
    pub(super) feed: &'a mut OpenCode,
    pub(super) config: &'a Config,
    pub(super) sessions: &'a mut Sessions,
    pub(super) effects: &'a mut Effects,
}

impl Reconciler<'_> {
    pub(super) fn attach(&mut self, generation: Generation) {
        let Some(stream) = &mut self.feed.stream else { return };
        stream.attach(generation, self.effects);
        stream.lookups.since_turn = self.sessions.turn;
        if self.config.bridge != Some(Mode::Primary) {
            return;
        }
        if (self.config.plugins && !stream.decides) || self.sessions.iter().any(awaits_plugin) {
            stream.lookups.pause(self.effects.after(PLUGIN_HEAD_START));
        }
        let now = self.effects.unix_millis();
        stream.lookups.unseen = self.feed.last_heard.unwrap_or(now)..now;
        self.feed.attached_at = Some(now);
        let has_gap = !stream.lookups.unseen.is_empty();
        let recent = Question::Recent { page: 1, before: None };
        if !generation.lists_by_directory() {
            self.ask(Question::Busy(Listing::Server));
            if has_gap {
                self.ask(recent);
            }
            return;
        }
        self.ask(Question::Home);
        self.ask(recent);
        let open =
            self.sessions.iter().filter(|session| session.has_open_work() && !is_plugged(session));
        for directory in
            open.filter_map(|session| session.about.directory.clone()).collect::<BTreeSet<_>>()
        {
            self.look_at_directory(&directory);
        }
    }

    /// Reads a directory's state, if this is the first sight of it since the attach.
    pub(super) fn look_at_directory(&mut self, directory: &str) {
        let is_primary = self.config.bridge == Some(Mode::Primary);
        let Some(stream) = self.feed.stream.as_mut().filter(|_| is_primary) else { return };
        if stream.generation.is_some_and(Generation::lists_by_directory)
            && directory.len() <= limits::DIRECTORY_BYTES
            && let Some(directory) = stream.lookups.visit(directory, self.effects)
        {
            self.ask(Question::Busy(Listing::Directory(directory)));
        }
    }

    /// The server may be what runs the open work of a lost link, which its lists have passed by.
    pub(super) fn look_again(&mut self, lost: Link) {
        for slot in self.sessions.select(|it| it.link == lost && it.has_open_work()) {
            if let Some(directory) = self.sessions[slot].about.directory.clone()
                && let Some(stream) = &mut self.feed.stream
                && stream.lookups.forget(&directory)
            {
                stream.lookups.pause(self.effects.after(PLUGIN_HEAD_START));
                self.look_at_directory(&directory);
            }
        }
    }

    /// A plugin's word on a session, after it has said again what is open in it.
    pub(super) fn plugin_state(
        &mut self,
        link: Id,
        session: &str,
        is_busy: bool,
        asks: &[Text<'_>],
    ) {
        let is_its = |slot: &Slot| match self.sessions[*slot].link {
            Link::None => self.sessions[*slot].channel == Channel::Plugin,
            owner => owner == Link::Connection(link),
        };
        let Some(slot) = self.sessions.find(session).filter(is_its) else { return };
        self.sessions[slot].link = Link::Connection(link);
        let is_running = self.change(slot, |session, writer| {
            session.about.set_deserted(false, writer);
            session
                .requests
                .close_soon(|request| !asks.iter().any(|ask| **ask == request.vendor_id), writer);
            session.runs.open.as_ref().is_some_and(|run| run.has_worked)
        });
        if is_running && !is_busy {
            self.find_ending(slot, self.sessions.turn);
        }
    }

    /// The session whose run this answer may end. Its commands must be decided first.
    pub(super) fn may_end(&self, lookup: &Lookup) -> Option<Slot> {
        let Question::Stored { session, idle_turn: Some(turn), .. } = &lookup.question else {
            return None;
        };
        self.sessions.find(session).filter(|slot| has_run_from(&self.sessions[*slot], *turn))
    }

    pub(super) fn looked_up(&mut self, lookup: Lookup, reply: &Reply) {
        let cause = match reply.json().map(|json| self.learn(&lookup, &json)) {
            Some(Ok(())) => return,
            Some(Err(_)) => "the answer has an unknown shape".to_owned(),
            None => reply.describe(),
        };
        let is_lasting = reply.failure.is_none() && matches!(reply.status, Some(..500));
        let failed = match &mut self.feed.stream {
            Some(stream) => stream.lookups.retry(lookup, is_lasting, &cause, self.effects),
            None => Some(lookup),
        };
        let Some(failed) = failed else { return };
        let generation = self.feed.stream.as_ref().and_then(|stream| stream.generation);
        match (self.may_end(&failed), &failed.question) {
            (Some(slot), &Question::Stored { read: Read::Messages, idle_turn, .. })
                if generation.is_some_and(Generation::states_outcomes)
                    && self.look_up(slot, Read::Session, idle_turn) => {}
            (Some(slot), _) => self.end_run(slot, UNKNOWN),
            (None, _) => {}
        }
        // Showing a dead ask costs a tap. Hiding a live one stalls the agent.
        if let Question::Alive { session, ask, listed_turn } = &failed.question
            && let Some(slot) = self.still_running(session, *listed_turn)
        {
            self.raise(slot, ask);
        }
    }

    fn learn(&mut self, lookup: &Lookup, json: &str) -> serde_json::Result<()> {
        match &lookup.question {
            Question::Home => {
                let home = lists::home(json)?;
                if let Some(stream) = &mut self.feed.stream {
                    stream.lookups.home = Some(home.as_str().into());
                }
                self.look_at_directory(&home);
            }
            Question::Recent { page, .. } => self.learn_recent(*page, lists::recent(json)?),
            Question::Turns { session, directory, unseen } => {
                self.learn_turns(session, directory, unseen, &history::messages(json)?)
            }
            Question::Busy(scope) => self.learn_busy(scope, &lists::busy(json)?, lookup.turn),
            Question::Pending { scope, kind } => {
                self.learn_pending(scope, *kind, lists::asks(json)?, lookup.turn)
            }
            Question::Alive { session, ask, listed_turn } => {
                self.learn_alive(session, ask, *listed_turn, history::message(json)?)
            }
            Question::Stored { session, read, idle_turn } => {
                let Some(slot) = self.sessions.find(session) else { return Ok(()) };
                match (self.learn_stored(slot, *read, json)?, self.may_end(lookup)) {
                    (Some(ending), Some(_)) => self.end_run(slot, ending),
                    (None, Some(_)) => drop(self.look_up(slot, Read::Session, *idle_turn)),
                    (_, None) => {}
                }
            }
        }
        Ok(())
    }

    /// Returns how the last run ended, if the answer tells.
    fn learn_stored(
        &mut self,
        slot: Slot,
        read: Read,
        json: &str,
    ) -> serde_json::Result<Option<Ending>> {
        if read == Read::Messages {
            let history = history::messages(json)?;
            self.change(slot, |session, writer| {
                session.regain_sight(writer);
                session.recall(&history, writer);
            });
            return Ok(history.ending);
        }
        let (info, directory, ending) = history::session(json)?;
        self.change(slot, |session, writer| {
            if let Some(directory) =
                directory.filter(|directory| directory.len() <= limits::DIRECTORY_BYTES)
            {
                session.about.locate(&directory, writer);
            }
            session.about.describe(&info, writer);
        });
        Ok(Some(ending))
    }

    fn find_ending(&mut self, slot: Slot, idle_turn: u64) {
        if !self.look_up(slot, Read::Messages, Some(idle_turn)) {
            self.end_run(slot, UNKNOWN);
        }
    }

    /// Returns whether the session's link can read.
    pub(super) fn look_up(&mut self, slot: Slot, read: Read, idle_turn: Option<u64>) -> bool {
        let session = &self.sessions[slot];
        let question = Question::Stored { session: session.name.clone(), read, idle_turn };
        let of = session.address();
        match session.link {
            STREAM if self.feed.stream.is_some() => drop(self.ask(question)),
            Link::Connection(link) => {
                let routes = self.feed.plugins.routes(link, of.directory).unwrap_or_default();
                let Some(generation) = routes.generation else { return false };
                let id = self.effects.expect(Purpose::Lookup, lookups::TIMEOUT);
                self.effects.send(link, plugin::read(id, read, of, generation));
                self.feed.plugin_lookups.insert(id, Lookup::once(question));
            }
            _ => return false,
        }
        true
    }

    fn end_run(&mut self, slot: Slot, ending: Ending) {
        self.sessions.turn += 1;
        self.change(slot, |session, writer| session.found_idle(ending, writer));
    }

    /// Queues a read. `None` unless the server is attached and has a route for it.
    fn ask(&mut self, question: Question) -> Option<()> {
        let stream = self.feed.stream.as_mut()?;
        let (generation, profile) = (stream.generation?, &stream.profile);
        let address = |name| self.sessions.named(name).map(Session::address);
        let request = match &question {
            Question::Home => Request::home(),
            Question::Recent { before, .. } => {
                generation.recent(self.effects.unix_millis(), *before)?
            }
            Question::Turns { session, directory, .. } => {
                let of = Address { session, directory: Some(directory) };
                generation.read(profile, Read::Messages, of)
            }
            Question::Busy(scope) => generation.busy(profile, scope),
            Question::Pending { scope, kind } => generation.pending(profile, scope, *kind)?,
            Question::Alive { session, ask, .. } => {
                generation.message(profile, address(session)?, ask.message.as_deref()?)?
            }
            Question::Stored { session, read, .. } => {
                generation.read(profile, *read, address(session)?)
            }
        };
        stream.lookups.ask(question, request);
        Some(())
    }

    fn change<T>(
        &mut self,
        slot: Slot,
        change: impl FnOnce(&mut Session, &mut SessionWriter<'_>) -> T,
    ) -> T {
        self.sessions.change(slot, self.effects, change)
    }
}

fn is_plugged(session: &Session) -> bool {
    matches!(session.link, Link::Connection(_))
}

/// Whether a run is open of which no frame has shown work since `turn`.
fn has_run_from(session: &Session, turn: u64) -> bool {
    session.runs.open.as_ref().is_some_and(|run| run.has_worked && run.busy_turn <= turn)
}
