//! After an attach, brings the sessions into line with what the server lists.
//!
//! The stream goes on meanwhile, and wins, for a list can be older or newer than the frames read so
//! far. A list reopens nothing that closed after it was asked for. It closes only what dates from
//! before the attach, and only if its own scope's successful answer omits it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Machine;
use crate::bridge::{Lookup, Question, Survey};
use crate::dialect::{self, Generation, Scope, lists};
use crate::exchange::Reply;
use crate::moment::{Ask, Canceller, Outcome};
use crate::session::{BROADCAST_WAIT, Feed, Request as OpenRequest, Session, Slot};
use crate::{Channel, Id, Mode, Profile, Request, limits};

/// Reading a directory makes the server load that project, so only the latest few are read unasked.
const RECENT_DIRECTORIES: usize = 16;
/// A read-only bridge lets running plugins find the daemon first, since they can answer.
const PLUGIN_HEAD_START: Duration = Duration::from_secs(3);

impl Machine {
    pub(super) fn attach(&mut self, generation: Generation) {
        let Some(bridge) = &mut self.bridge else { return };
        bridge.attach(generation, &mut self.emitter.outside);
        bridge.survey.since_turn = self.emitter.turn;
        let config = &self.emitter.config;
        if config.bridge != Some(Mode::Primary) {
            return;
        }
        if config.plugins && !config.gate_is_on() {
            bridge.survey.pause(self.emitter.outside.after(PLUGIN_HEAD_START));
        }
        if !generation.lists_by_directory() {
            return self.ask(Question::Busy(Scope::Server), |generation, profile| {
                Some(generation.busy(profile, &Scope::Server))
            });
        }
        bridge.survey.ask(Question::Home, generation.home());
        bridge.survey.ask(Question::Recent, generation.recent(self.emitter.unix_millis()));
        let open = self
            .sessions
            .iter()
            .filter(|session| session.has_open_work() && is_the_bridges(session));
        for directory in
            open.filter_map(|session| session.directory.clone()).collect::<BTreeSet<_>>()
        {
            self.survey_directory(&directory);
        }
    }

    /// Reads a directory's state, if this is the first sight of it since the attach.
    pub(super) fn survey_directory(&mut self, directory: &str) {
        let is_primary = self.emitter.config.bridge == Some(Mode::Primary);
        let Some(bridge) = self.bridge.as_mut().filter(|_| is_primary) else { return };
        if bridge.generation.is_some_and(Generation::lists_by_directory)
            && directory.len() <= limits::DIRECTORY_BYTES
            && let Some(directory) = bridge.survey.visit(directory, &mut self.emitter.outside)
        {
            let scope = Scope::Directory(directory);
            self.ask(Question::Busy(scope.clone()), |generation, profile| {
                Some(generation.busy(profile, &scope))
            });
        }
    }

    pub(super) fn looked_up(&mut self, id: Id, lookup: Lookup, reply: &Reply) {
        let Some(bridge) = &mut self.bridge else { return };
        let Some(generation) = bridge.generation else { return };
        bridge.survey.answered(id);
        let json = dialect::text(&reply.body)
            .ok()
            .filter(|_| reply.succeeded() && reply.failure.is_none());
        let cause = match json.map(|json| self.learn(generation, &lookup, &json)) {
            Some(Ok(())) => return,
            Some(Err(_)) => "the answer has an unknown shape".to_owned(),
            None => reply.describe(),
        };
        let is_lasting = reply.failure.is_none() && matches!(reply.status, Some(..500));
        let Some(bridge) = &mut self.bridge else { return };
        let failed = bridge.survey.retry(lookup, is_lasting, &cause, &mut self.emitter.outside);
        match failed.map(|lookup| lookup.question) {
            // Showing a dead ask costs a click. Hiding a live one stalls the agent.
            Some(Question::Alive { ask, listed_turn }) => {
                drop(self.learn_liveness(&ask, listed_turn, true))
            }
            Some(Question::Ending(session)) => {
                self.end_run(&session, Outcome::Cancelled(Canceller::Shutdown))
            }
            _ => {}
        }
    }

    fn learn(
        &mut self,
        generation: Generation,
        lookup: &Lookup,
        json: &str,
    ) -> serde_json::Result<()> {
        match &lookup.question {
            Question::Home => {
                let home = lists::home(json)?;
                if let Some(survey) = self.survey() {
                    survey.home = Some(home.as_str().into());
                }
                self.survey_directory(&home);
            }
            Question::Recent => {
                let mut seen = BTreeSet::new();
                let directories = lists::directories(json)?
                    .into_iter()
                    .filter(|directory| seen.insert(directory.clone()));
                directories
                    .take(RECENT_DIRECTORIES)
                    .for_each(|directory| self.survey_directory(&directory));
            }
            Question::Busy(scope) => {
                self.learn_busy(scope, &lists::busy(generation, json)?, lookup.turn)
            }
            Question::Pending { scope, questions } => {
                let (listed, attach_turn) = (lists::asks(generation, json)?, self.attach_turn());
                for slot in self.sessions_in(scope) {
                    self.doubt_requests(slot, |request| {
                        request.is_question == *questions
                            && request.raised_turn <= attach_turn
                            && !listed.iter().any(|(_, ask, _)| *ask.id == request.vendor_id)
                    });
                }
                for (session, ask, json) in &listed {
                    self.learn_ask(generation, session, ask, json, lookup.turn);
                }
            }
            Question::Alive { ask, listed_turn } => {
                self.learn_liveness(ask, *listed_turn, !lists::message_is_over(json)?)?
            }
            Question::Ending(session) => self.end_run(session, lists::ending(generation, json)?),
        }
        Ok(())
    }

    fn learn_busy(&mut self, scope: &Scope, busy: &BTreeSet<String>, turn: u64) {
        for slot in self.sessions_in(scope) {
            let session = &self.sessions[slot];
            let (name, directory) = (session.origin.session.clone(), session.directory.clone());
            if self.has_run_from_before(session) && !busy.contains(&*name) {
                // A command may have ended it just now, and only the broadcast can credit that.
                if let Some(bridge) = self.bridge.as_mut().filter(|_| !session.attempts.is_empty())
                {
                    bridge.survey.pause(self.emitter.outside.after(BROADCAST_WAIT));
                }
                let question = Question::Ending(name.clone());
                self.ask(question, |generation, profile| {
                    Some(generation.ending(profile, &name, directory.as_deref()))
                });
            }
        }
        let directory = match scope {
            Scope::Directory(directory) => Some(&**directory),
            _ => None,
        };
        let mut scopes = Vec::from_iter(directory.map(|_| scope.clone()));
        for name in busy.iter().filter(|name| (1..=limits::ID_BYTES).contains(&name.len())) {
            let known = self.sessions.find(name).map(|slot| &self.sessions[slot]);
            let is_streamed = known.is_some_and(|session| session.feed == Feed::Stream);
            let is_plugged = known.is_some_and(|session| {
                matches!(session.feed, Feed::Plugin(_)) || session.awaits_plugin()
            });
            if is_plugged || (!is_streamed && self.plugins.serving(directory).is_some()) {
                continue;
            }
            let Some(slot) = self.sessions.admit(name, Channel::Primary, &mut self.emitter) else {
                continue;
            };
            self.change(slot, |session, emitter| {
                session.feed = Feed::Stream;
                if let Some(directory) = directory {
                    session.locate(directory, emitter);
                }
                if session.idle_turn <= turn {
                    session.found_busy(emitter);
                }
            });
            scopes.extend(directory.is_none().then(|| Scope::Session(name.as_str().into())));
        }
        for (scope, questions) in scopes.iter().flat_map(|scope| [(scope, false), (scope, true)]) {
            let question = Question::Pending { scope: scope.clone(), questions };
            self.ask(question, |generation, profile| generation.pending(profile, scope, questions));
        }
    }

    fn learn_ask(
        &mut self,
        generation: Generation,
        session: &str,
        ask: &Ask<'_>,
        json: &str,
        listed_turn: u64,
    ) {
        let Some(slot) =
            self.still_running(session, listed_turn).filter(|_| ask.id.len() <= limits::ID_BYTES)
        else {
            return;
        };
        let (profile, directory) =
            (&self.emitter.config.profile, self.sessions[slot].directory.as_deref());
        match ask
            .message
            .as_deref()
            .and_then(|message| generation.message(profile, session, message, directory))
        {
            Some(request) => self
                .ask(Question::Alive { ask: json.to_owned(), listed_turn }, |_, _| Some(request)),
            None => self.raise(slot, ask),
        }
    }

    fn learn_liveness(
        &mut self,
        ask: &str,
        listed_turn: u64,
        is_alive: bool,
    ) -> serde_json::Result<()> {
        let (session, ask) = lists::ask(ask)?;
        match self.still_running(&session, listed_turn) {
            Some(slot) if is_alive => self.raise(slot, &ask),
            Some(slot) => self.doubt_requests(slot, |request| request.vendor_id == *ask.id),
            None => {}
        }
        Ok(())
    }

    fn still_running(&self, session: &str, since_turn: u64) -> Option<Slot> {
        self.sessions.find(session).filter(|slot| {
            let session = &self.sessions[*slot];
            session.feed == Feed::Stream && session.run.is_some() && session.idle_turn <= since_turn
        })
    }

    fn raise(&mut self, slot: Slot, ask: &Ask<'_>) {
        let powers = self.powers(&self.sessions[slot]);
        self.emitter.turn += 1;
        self.change(slot, |session, emitter| session.ask(ask, powers, emitter));
    }

    fn doubt_requests(&mut self, slot: Slot, is_gone: impl Fn(&OpenRequest) -> bool) {
        self.change(slot, |session, emitter| session.doubt_requests(is_gone, emitter));
    }

    fn end_run(&mut self, session: &str, outcome: Outcome<'_>) {
        let slot = self.sessions.find(session);
        let Some(slot) = slot.filter(|slot| self.has_run_from_before(&self.sessions[*slot])) else {
            return;
        };
        self.settle(slot, Duration::MAX);
        if self.has_run_from_before(&self.sessions[slot]) {
            self.emitter.turn += 1;
            self.change(slot, |session, emitter| session.idle(true, Some(outcome), emitter));
        }
    }

    fn sessions_in(&mut self, scope: &Scope) -> Vec<Slot> {
        let home = self.survey().and_then(|survey| survey.home.clone());
        self.sessions.select(|session| {
            let is_within = match scope {
                Scope::Server => true,
                Scope::Directory(directory) => {
                    session.directory.as_ref().or(home.as_ref()) == Some(directory)
                }
                Scope::Session(name) => session.origin.session == *name,
            };
            is_within && session.has_open_work() && is_the_bridges(session)
        })
    }

    fn ask(
        &mut self,
        question: Question,
        request: impl FnOnce(Generation, &Profile) -> Option<Request>,
    ) {
        if let Some(bridge) = &mut self.bridge {
            let profile = &self.emitter.config.profile;
            bridge.survey.ask(
                question,
                bridge.generation.and_then(|generation| request(generation, profile)),
            );
        }
    }

    /// Whether a run is open of which the stream has shown no work since the attach.
    fn has_run_from_before(&self, session: &Session) -> bool {
        let run = session.run.as_ref().filter(|_| is_the_bridges(session));
        run.is_some_and(|run| run.has_worked && run.busy_turn <= self.attach_turn())
    }

    fn attach_turn(&self) -> u64 {
        self.bridge.as_ref().map_or(0, |bridge| bridge.survey.since_turn)
    }

    fn survey(&mut self) -> Option<&mut Survey> {
        self.bridge.as_mut().map(|bridge| &mut bridge.survey)
    }
}

/// The server knows nothing of a session that runs in another process, under a plugin.
fn is_the_bridges(session: &Session) -> bool {
    match session.feed {
        Feed::Stream => true,
        Feed::Nobody => session.origin.channel == Channel::Primary,
        Feed::Plugin(_) => false,
    }
}
