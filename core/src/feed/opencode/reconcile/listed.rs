//! What follows from the server's lists of recent sessions, busy sessions and open asks.
//!
//! Frames go on meanwhile, and win, for a list can be older or newer than those read so far. A list
//! reopens nothing that closed after it was asked for. It closes only what dates from before the
//! attach, and only if its own scope's successful answer omits it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Reconciler, has_run_from, is_plugged};
use crate::dialect::lists::Recent;
use crate::dialect::{Generation, Listing, Read};
use crate::feed::Writes;
use crate::feed::opencode::lookups::{self, Question};
use crate::feed::opencode::{STREAM, awaits_plugin};
use crate::moment::{Ask, AskKind, History, Text};
use crate::session::{BROADCAST_WAIT, Need, Request, Session, Slot};
use crate::{Channel, limits};

impl Reconciler<'_> {
    pub(super) fn learn_recent(&mut self, page: u8, sessions: Vec<Recent>) {
        let times = Vec::from_iter(sessions.iter().map(|session| session.updated));
        for Recent { id, directory, updated } in sessions {
            let Some(stream) = &mut self.feed.stream else { return };
            let unseen = stream.lookups.unseen.clone();
            if stream.generation.is_some_and(Generation::lists_by_directory)
                && stream.lookups.may_guess(&directory, self.effects)
            {
                self.look_at_directory(&directory);
            }
            // A plugin leaves its own trace, and open work has its gap marked already.
            let known = self.sessions.named(&id);
            let is_covered =
                known.is_some_and(|it| it.channel == Channel::Plugin || it.is_out_of_sight());
            let fits = (1..=limits::ID_BYTES).contains(&id.len())
                && directory.len() <= limits::DIRECTORY_BYTES;
            if fits && !is_covered && !unseen.is_empty() && updated >= Some(unseen.start) {
                self.ask(Question::Turns { session: id, directory, unseen });
            }
        }
        let Some(before) = Generation::next_page(&times) else { return };
        if page == lookups::RECENT_PAGES {
            return lookups::warn("has more recent sessions than are read", self.effects);
        }
        self.ask(Question::Recent { page: page + 1, before: Some(before) });
    }

    pub(super) fn learn_turns(
        &mut self,
        name: &str,
        directory: &str,
        unseen: &Range<u64>,
        history: &History<'_>,
    ) {
        let known = self.sessions.named(name);
        if Session::has_missed(known, history, unseen)
            && let Some(slot) = self.take_listed(name, &Listing::Directory(directory.into()))
        {
            self.change(slot, |session, writer| session.recall_turns(history, unseen, writer));
            self.look_up(slot, Read::Session, None);
        }
    }

    pub(super) fn learn_busy(&mut self, scope: &Listing, busy: &BTreeSet<String>, turn: u64) {
        let attach_turn = self.attach_turn();
        for slot in self.sessions_in(scope) {
            let session = &self.sessions[slot];
            if has_run_from(session, attach_turn) && !busy.contains(&*session.name) {
                // A command may have ended it just now, and only the broadcast can credit that.
                if let Some(stream) =
                    self.feed.stream.as_mut().filter(|_| session.attempts.is_under_way())
                {
                    stream.lookups.pause(self.effects.after(BROADCAST_WAIT));
                }
                self.sessions[slot].link = STREAM;
                self.find_ending(slot, attach_turn);
            } else if session.runs.open.is_none() {
                self.change(slot, Session::regain_sight);
            }
        }
        let mut scopes =
            Vec::from_iter(matches!(scope, Listing::Directory(_)).then(|| scope.clone()));
        for name in busy {
            let Some(slot) = self.take_listed(name, scope) else { continue };
            self.change(slot, |session, writer| {
                if session.regain_sight(writer) {
                    writer.need(Need::Read(Read::Messages));
                }
                if session.runs.idle_turn <= turn {
                    session.found_busy(writer);
                }
            });
            if *scope == Listing::Server {
                scopes.push(Listing::Session(name.as_str().into()));
            }
        }
        // Titles and calls are read first, so that a request can name them.
        for (slot, link, need) in std::mem::take(&mut self.sessions.needs) {
            match need {
                Need::Read(read) => drop(self.look_up(slot, read, None)),
                need => self.sessions.needs.push((slot, link, need)),
            }
        }
        for scope in &scopes {
            for kind in [AskKind::Permission, AskKind::Question, AskKind::Suggestion] {
                self.ask(Question::Pending { scope: scope.clone(), kind });
            }
        }
    }

    pub(super) fn learn_pending(
        &mut self,
        scope: &Listing,
        kind: AskKind,
        listed: Vec<(Text<'_>, Box<Ask>)>,
        turn: u64,
    ) {
        let attach_turn = self.attach_turn();
        let is_gone = |request: &Request| {
            request.kind == kind
                && request.raised_turn <= attach_turn
                && !listed.iter().any(|(_, ask)| ask.id == request.vendor_id)
        };
        for slot in self.sessions_in(scope) {
            self.change(slot, |session, writer| session.requests.close_soon(is_gone, writer));
        }
        for (session, ask) in listed.into_iter().filter(|(_, ask)| ask.id.len() <= limits::ID_BYTES)
        {
            self.learn_ask(scope, &session, ask, turn);
        }
    }

    /// The message that raised a listed ask shows whether an abort has left that behind.
    pub(super) fn learn_alive(
        &mut self,
        session: &str,
        ask: &Ask,
        listed_turn: u64,
        (is_alive, message): (bool, History<'_>),
    ) {
        let Some(slot) = self.still_running(session, listed_turn) else { return };
        if is_alive {
            self.change(slot, |session, writer| session.recall(&message, writer));
            self.raise(slot, ask);
        } else {
            let is_it = |request: &Request| request.vendor_id == ask.id;
            self.change(slot, |session, writer| session.requests.close_soon(is_it, writer));
        }
    }

    pub(super) fn still_running(&self, session: &str, since_turn: u64) -> Option<Slot> {
        self.sessions.find(session).filter(|slot| {
            let Session { link, runs, .. } = &self.sessions[*slot];
            *link == STREAM && runs.open.is_some() && runs.idle_turn <= since_turn
        })
    }

    pub(super) fn raise(&mut self, slot: Slot, ask: &Ask) {
        let abilities = self.feed.abilities(&self.sessions[slot]);
        self.sessions.turn += 1;
        self.change(slot, |session, writer| {
            if session.ask(ask, abilities, writer) {
                session.requests.mark_listed(&ask.id);
            }
        });
    }

    /// The server runs a session that it lists, so the stream has it unless a plugin has said so too.
    fn take_listed(&mut self, name: &str, scope: &Listing) -> Option<Slot> {
        let known = self.sessions.named(name);
        if !(1..=limits::ID_BYTES).contains(&name.len())
            || known.is_some_and(|session| is_plugged(session) && session.has_open_work())
        {
            return None;
        }
        let slot = self.sessions.admit(name, Channel::Primary, self.effects)?;
        self.sessions[slot].link = STREAM;
        if let Listing::Directory(directory) = scope {
            self.change(slot, |session, writer| session.about.locate(directory, writer));
        }
        Some(slot)
    }

    fn learn_ask(&mut self, scope: &Listing, session: &str, ask: Box<Ask>, listed_turn: u64) {
        if ask.kind() == AskKind::Suggestion {
            if let Some(slot) = self.take_listed(session, scope) {
                self.raise(slot, &ask);
            }
            return;
        }
        let Some(slot) = self.still_running(session, listed_turn) else { return };
        let session = self.sessions[slot].name.clone();
        if self.ask(Question::Alive { session, ask: ask.clone(), listed_turn }).is_none() {
            self.raise(slot, &ask);
        }
    }

    /// The server knows nothing of a session that runs in another process, under a plugin.
    fn sessions_in(&self, scope: &Listing) -> Vec<Slot> {
        let home = self.feed.stream.as_ref().and_then(|stream| stream.lookups.home.as_ref());
        self.sessions.select(|session| {
            let is_within = match scope {
                Listing::Server => true,
                Listing::Directory(directory) => {
                    session.about.directory.as_ref().or(home) == Some(directory)
                }
                Listing::Session(name) => session.name == *name,
            };
            is_within && session.has_open_work() && !is_plugged(session) && !awaits_plugin(session)
        })
    }

    fn attach_turn(&self) -> u64 {
        self.feed.stream.as_ref().map_or(0, |stream| stream.lookups.since_turn)
    }
}
