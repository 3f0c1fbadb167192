//! After a gap, brings the sessions into line with what the agent lists and has stored.
//!
//! Frames go on meanwhile, and win, for a list can be older or newer than those read so far. A list
//! reopens nothing that closed after it was asked for. It closes only what dates from before the
//! attach, and only if its own scope's successful answer omits it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::stream::Stream;
use super::survey::{self, Lookup, Question};
use super::{Feeds, Link, address, awaits_plugin};
use crate::dialect::{Generation, Read, Scope, history, lists, plugin};
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::moment::{Ask, AskKind, Ending, Outcome, Text};
use crate::session::{BROADCAST_WAIT, Need, Scribe, Session, Sessions, Slot};
use crate::{Channel, Id, Mode, Profile, Request, limits};

/// A bridge lets running plugins find the daemon first, where they can do more than it.
const PLUGIN_HEAD_START: Duration = Duration::from_secs(3);

/// The parts of the machine that a lookup touches.
pub(crate) struct Reconciler<'a> {
    pub(crate) feeds: &'a mut Feeds,
    pub(crate) sessions: &'a mut Sessions,
    pub(crate) effects: &'a mut Effects,
}

impl Reconciler<'_> {
    pub(crate) fn attach(&mut self, generation: Generation) {
        let plugins = self.feeds.plugins.expected_abilities();
        let Some(stream) = &mut self.feeds.stream else { return };
        stream.attach(generation, self.effects);
        stream.survey.since_turn = self.sessions.turn;
        if self.feeds.mode != Some(Mode::Primary) {
            return;
        }
        if (plugins.decides && !stream.gate.decides) || self.sessions.iter().any(awaits_plugin) {
            stream.survey.pause(self.effects.after(PLUGIN_HEAD_START));
        }
        if !generation.lists_by_directory() {
            return self.ask(Question::Busy(Scope::Server), |generation, profile| {
                Some(generation.busy(profile, &Scope::Server))
            });
        }
        stream.survey.ask(Question::Home, generation.home());
        stream
            .survey
            .ask(Question::Recent { page: 1 }, generation.recent(self.effects.unix_millis(), None));
        let open =
            self.sessions.iter().filter(|session| session.has_open_work() && !is_plugged(session));
        for directory in
            open.filter_map(|session| session.about.directory.clone()).collect::<BTreeSet<_>>()
        {
            self.survey_directory(&directory);
        }
    }

    /// Reads a directory's state, if this is the first sight of it since the attach.
    pub(crate) fn survey_directory(&mut self, directory: &str) {
        let is_primary = self.feeds.mode == Some(Mode::Primary);
        let Some(stream) = self.feeds.stream.as_mut().filter(|_| is_primary) else { return };
        if stream.generation.is_some_and(Generation::lists_by_directory)
            && directory.len() <= limits::DIRECTORY_BYTES
            && let Some(directory) = stream.survey.visit(directory, self.effects)
        {
            let scope = Scope::Directory(directory);
            self.ask(Question::Busy(scope.clone()), |generation, profile| {
                Some(generation.busy(profile, &scope))
            });
        }
    }

    /// Does for sessions what they have asked of their feeds.
    pub(crate) fn meet_needs(&mut self) {
        for (slot, link, need) in std::mem::take(&mut self.sessions.needs) {
            match (need, link) {
                (Need::Hold { ask, is_held }, Link::Plugin(link))
                    if self.feeds.plugins.get(link).is_some() =>
                {
                    self.effects.send(link, plugin::hold(&ask, is_held));
                }
                (Need::Hold { .. } | Need::Answer { .. }, _) => {}
                (Need::Description, _) => drop(self.look_up(slot, Read::Session, None)),
                (Need::History, _) => drop(self.look_up(slot, Read::Messages, None)),
            }
        }
    }

    /// A plugin's word on a session, after it has said again what is open in it.
    pub(crate) fn plugin_state(
        &mut self,
        link: Id,
        session: &str,
        is_busy: bool,
        asks: &[Text<'_>],
    ) {
        let is_its = |slot: &Slot| match self.sessions[*slot].link {
            Link::None => self.sessions[*slot].channel == Channel::Plugin,
            owner => owner == Link::Plugin(link),
        };
        let Some(slot) = self.sessions.find(session).filter(is_its) else { return };
        self.sessions[slot].link = Link::Plugin(link);
        let is_running = self.change(slot, |session, scribe| {
            session
                .requests
                .close_soon(|request| !asks.iter().any(|ask| **ask == request.vendor_id), scribe);
            session.runs.open.as_ref().is_some_and(|run| run.has_worked)
        });
        if is_running && !is_busy {
            self.find_ending(slot, self.sessions.turn);
        }
    }

    /// The session whose run this answer may end. Its commands must be decided first.
    pub(crate) fn may_end(&self, lookup: &Lookup) -> Option<Slot> {
        let Question::Stored { session, idle_turn: Some(turn), .. } = &lookup.question else {
            return None;
        };
        self.sessions.find(session).filter(|slot| has_run_from(&self.sessions[*slot], *turn))
    }

    pub(crate) fn looked_up(&mut self, id: Id, lookup: Lookup, reply: &Reply) {
        self.feeds.stream.iter_mut().for_each(|stream| stream.survey.answered(id));
        let cause = match reply.json().map(|json| self.learn(&lookup, &json)) {
            Some(Ok(())) => return,
            Some(Err(_)) => "the answer has an unknown shape".to_owned(),
            None => reply.describe(),
        };
        let is_lasting = reply.failure.is_none() && matches!(reply.status, Some(..500));
        let failed = match &mut self.feeds.stream {
            Some(stream) => stream.survey.retry(lookup, is_lasting, &cause, self.effects),
            None => Some(lookup),
        };
        let Some(failed) = failed else { return };
        let generation = self.feeds.stream.as_ref().and_then(|stream| stream.generation);
        match (self.may_end(&failed), &failed.question) {
            (Some(slot), &Question::Stored { read: Read::Messages, idle_turn, .. })
                if generation.is_some_and(Generation::states_outcomes)
                    && self.look_up(slot, Read::Session, idle_turn) => {}
            (Some(slot), _) => {
                self.end_run(slot, Ending { outcome: Outcome::Unknown, unix_millis: None })
            }
            (None, _) => {}
        }
        // Showing a dead ask costs a tap. Hiding a live one stalls the agent.
        if let Question::Alive { session, ask, listed_turn } = &failed.question {
            self.still_running(session, *listed_turn)
                .into_iter()
                .for_each(|slot| self.raise(slot, ask));
        }
    }

    fn learn(&mut self, lookup: &Lookup, json: &str) -> serde_json::Result<()> {
        match &lookup.question {
            Question::Home => {
                let home = lists::home(json)?;
                self.feeds
                    .stream
                    .iter_mut()
                    .for_each(|stream| stream.survey.home = Some(home.as_str().into()));
                self.survey_directory(&home);
            }
            Question::Recent { page } => self.learn_recent(*page, lists::directories(json)?),
            Question::Busy(scope) => self.learn_busy(scope, &lists::busy(json)?, lookup.turn),
            Question::Pending { scope, kind } => {
                let (listed, attach_turn) = (lists::asks(json)?, self.attach_turn());
                for slot in self.sessions_in(scope) {
                    self.change(slot, |session, scribe| {
                        let is_listed = |id: &str| listed.iter().any(|(_, ask)| ask.id == id);
                        session.requests.close_soon(
                            |request| {
                                request.kind == *kind
                                    && request.raised_turn <= attach_turn
                                    && !is_listed(&request.vendor_id)
                            },
                            scribe,
                        );
                    });
                }
                for (session, ask) in
                    listed.into_iter().filter(|(_, ask)| ask.id.len() <= limits::ID_BYTES)
                {
                    self.learn_ask(scope, &session, ask, lookup.turn);
                }
            }
            Question::Alive { session, ask, listed_turn } => {
                let (is_alive, message) = history::message(json)?;
                let Some(slot) = self.still_running(session, *listed_turn) else { return Ok(()) };
                self.change(slot, |session, scribe| match is_alive {
                    true => session.recall(&message, scribe),
                    false => {
                        session.requests.close_soon(|request| request.vendor_id == ask.id, scribe)
                    }
                });
                if is_alive {
                    self.raise(slot, ask);
                }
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

    fn learn_recent(&mut self, page: u8, sessions: Vec<(String, Option<u64>)>) {
        let (directories, times): (Vec<_>, Vec<_>) = sessions.into_iter().unzip();
        for directory in &directories {
            if self
                .feeds
                .stream
                .as_mut()
                .is_some_and(|stream| stream.survey.may_guess(directory, self.effects))
            {
                self.survey_directory(directory);
            }
        }
        let Some(before) = Generation::next_page(&times) else { return };
        if page == survey::RECENT_PAGES {
            return survey::warn("has more recent sessions than are read", self.effects);
        }
        let now = self.effects.unix_millis();
        self.ask(Question::Recent { page: page + 1 }, |generation, _| {
            generation.recent(now, Some(before))
        });
    }

    fn learn_busy(&mut self, scope: &Scope, busy: &BTreeSet<String>, turn: u64) {
        let attach_turn = self.attach_turn();
        for slot in self.sessions_in(scope) {
            let session = &self.sessions[slot];
            if has_run_from(session, attach_turn) && !busy.contains(&*session.name) {
                // A command may have ended it just now, and only the broadcast can credit that.
                if let Some(stream) =
                    self.feeds.stream.as_mut().filter(|_| session.attempts.is_under_way())
                {
                    stream.survey.pause(self.effects.after(BROADCAST_WAIT));
                }
                self.sessions[slot].link = Link::Stream;
                self.find_ending(slot, attach_turn);
            } else if session.runs.open.is_none() {
                self.change(slot, Session::regain_sight);
            }
        }
        let mut scopes =
            Vec::from_iter(matches!(scope, Scope::Directory(_)).then(|| scope.clone()));
        for name in busy {
            let Some(slot) = self.take_listed(name, scope) else { continue };
            self.change(slot, |session, scribe| {
                if session.regain_sight(scribe) {
                    scribe.need(Need::History);
                }
                if session.runs.idle_turn <= turn {
                    session.found_busy(scribe);
                }
            });
            scopes.extend((*scope == Scope::Server).then(|| Scope::Session(name.as_str().into())));
        }
        // Titles and calls are read first, so that a request can name them.
        self.meet_needs();
        for scope in &scopes {
            for kind in [AskKind::Permission, AskKind::Question, AskKind::Suggestion] {
                let question = Question::Pending { scope: scope.clone(), kind };
                self.ask(question, |generation, profile| generation.pending(profile, scope, kind));
            }
        }
    }

    /// The server runs a session that it lists, so the stream has it unless a plugin has said so too.
    fn take_listed(&mut self, name: &str, scope: &Scope) -> Option<Slot> {
        let known = self.sessions.find(name).map(|slot| &self.sessions[slot]);
        if !(1..=limits::ID_BYTES).contains(&name.len())
            || known.is_some_and(|session| is_plugged(session) && session.has_open_work())
        {
            return None;
        }
        let slot = self.sessions.admit(name, Channel::Primary, self.effects)?;
        self.sessions[slot].link = Link::Stream;
        if let Scope::Directory(directory) = scope {
            self.change(slot, |session, scribe| session.about.locate(directory, scribe));
        }
        Some(slot)
    }

    fn learn_ask(&mut self, scope: &Scope, session: &str, ask: Box<Ask>, listed_turn: u64) {
        if ask.kind() == AskKind::Suggestion {
            return self
                .take_listed(session, scope)
                .into_iter()
                .for_each(|slot| self.raise(slot, &ask));
        }
        let Some(slot) = self.still_running(session, listed_turn) else { return };
        let (session, stream) = (&self.sessions[slot], self.feeds.stream.as_ref());
        let request = ask.message.as_deref().zip(stream).and_then(|(message, stream)| {
            stream.generation?.message(&stream.profile, address(session), message)
        });
        match request {
            Some(_) => self.ask(
                Question::Alive { session: session.name.clone(), ask, listed_turn },
                |_, _| request,
            ),
            None => self.raise(slot, &ask),
        }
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
            self.change(slot, |session, scribe| {
                session.regain_sight(scribe);
                session.recall(&history, scribe);
            });
            return Ok(history.ending);
        }
        let (info, directory, ending) = history::session(json)?;
        self.change(slot, |session, scribe| {
            if let Some(directory) =
                directory.filter(|directory| directory.len() <= limits::DIRECTORY_BYTES)
            {
                session.about.locate(&directory, scribe);
            }
            session.about.describe(&info, scribe);
        });
        Ok(Some(ending))
    }

    fn find_ending(&mut self, slot: Slot, idle_turn: u64) {
        if !self.look_up(slot, Read::Messages, Some(idle_turn)) {
            self.end_run(slot, Ending { outcome: Outcome::Unknown, unix_millis: None });
        }
    }

    /// Returns whether the session's link can read.
    fn look_up(&mut self, slot: Slot, read: Read, idle_turn: Option<u64>) -> bool {
        let session = &self.sessions[slot];
        let question = Question::Stored { session: session.name.clone(), read, idle_turn };
        let directory = session.about.directory.as_deref();
        match (session.link, &mut self.feeds.stream) {
            (Link::Stream, Some(stream)) => {
                let request = stream
                    .generation
                    .map(|generation| generation.read(&stream.profile, read, address(session)));
                stream.survey.ask(question, request);
            }
            (Link::Plugin(id), _)
                if self.feeds.plugins.get(id).is_some_and(|plugin| plugin.can_read(directory)) =>
            {
                let id =
                    self.effects.expect(Purpose::Lookup(Lookup::once(question)), survey::TIMEOUT);
                self.feeds.read(session, id, read, self.effects);
            }
            _ => return false,
        }
        true
    }

    fn still_running(&self, session: &str, since_turn: u64) -> Option<Slot> {
        self.sessions.find(session).filter(|slot| {
            let Session { link, runs, .. } = &self.sessions[*slot];
            *link == Link::Stream && runs.open.is_some() && runs.idle_turn <= since_turn
        })
    }

    fn raise(&mut self, slot: Slot, ask: &Ask) {
        let abilities = self.feeds.abilities(&self.sessions[slot], None);
        self.sessions.turn += 1;
        self.change(slot, |session, scribe| {
            if session.ask(ask, abilities, scribe) {
                session.requests.mark_listed(&ask.id);
            }
        });
    }

    fn end_run(&mut self, slot: Slot, ending: Ending) {
        self.sessions.turn += 1;
        self.change(slot, |session, scribe| session.found_idle(ending, scribe));
    }

    /// The server knows nothing of a session that runs in another process, under a plugin.
    fn sessions_in(&self, scope: &Scope) -> Vec<Slot> {
        let home = self.feeds.stream.as_ref().and_then(|stream| stream.survey.home.as_ref());
        self.sessions.select(|session| {
            let is_within = match scope {
                Scope::Server => true,
                Scope::Directory(directory) => {
                    session.about.directory.as_ref().or(home) == Some(directory)
                }
                Scope::Session(name) => session.name == *name,
            };
            is_within && session.has_open_work() && !is_plugged(session) && !awaits_plugin(session)
        })
    }

    fn ask(
        &mut self,
        question: Question,
        request: impl FnOnce(Generation, &Profile) -> Option<Request>,
    ) {
        if let Some(Stream { survey, generation: Some(generation), profile, .. }) =
            &mut self.feeds.stream
        {
            survey.ask(question, request(*generation, profile));
        }
    }

    fn attach_turn(&self) -> u64 {
        self.feeds.stream.as_ref().map_or(0, |stream| stream.survey.since_turn)
    }

    fn change<T>(
        &mut self,
        slot: Slot,
        change: impl FnOnce(&mut Session, &mut Scribe<'_>) -> T,
    ) -> T {
        self.sessions.change(slot, self.effects, change)
    }
}

fn is_plugged(session: &Session) -> bool {
    matches!(session.link, Link::Plugin(_))
}

/// Whether a run is open of which no frame has shown work since `turn`.
fn has_run_from(session: &Session, turn: u64) -> bool {
    session.runs.open.as_ref().is_some_and(|run| run.has_worked && run.busy_turn <= turn)
}
