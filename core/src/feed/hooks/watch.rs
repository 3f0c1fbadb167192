//! Looks at an agent's process and files, for what no hook tells.

use std::sync::Arc;
use std::time::Duration;

use super::Hooks;
use super::reader::Reader;
use crate::dialect::hooks::{Terminal, Whereabouts};
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::feed::Context;
use crate::moment::{Canceller, Moment, Outcome};
use crate::session::Session;
use crate::{Errand, Id};

/// How often a session is looked at while it asks, works and rests.
pub(super) const LOOK_ASKING: Duration = Duration::from_millis(300);
const LOOK_WORKING: Duration = Duration::from_secs(1);
const LOOK_RESTING: Duration = Duration::from_secs(5);
/// By how many seconds the age of a process can be off.
const AGE_GRAIN: u64 = 2;
const ERRAND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Look {
    Process(u32),
    Status,
    /// For the shells of the commands that a cancel waits for.
    Children(u32),
}

#[derive(Debug, Default)]
pub(super) struct Watched {
    pub(super) terminal: Terminal,
    pub(super) reader: Reader,
    /// The Unix millisecond of the last that is known of it, until something shows that its agent
    /// lives. Its process's id may be another's by now.
    unverified: Option<u64>,
    /// Its session has yet to hear that the agent lives, though a hook may have shown it.
    is_doubted: bool,
    /// The person has left its terminal, and can be reached.
    pub(super) is_absent: bool,
    pub(super) next_look: Duration,
    /// The errands that are under way.
    looking: Vec<(Id, Look)>,
    /// What will have happened once each write has gone out.
    pub(super) orders: Vec<(Id, Vec<Moment<'static>>)>,
    pub(super) stored: Option<(String, Whereabouts)>,
}

impl Watched {
    pub(super) fn new(terminal: Terminal, reader: Reader, unverified: Option<u64>) -> Self {
        Self { terminal, reader, unverified, is_doubted: unverified.is_some(), ..Self::default() }
    }

    /// Takes the terminal's moments, each with the name of its session.
    pub(super) fn news(&mut self) -> impl Iterator<Item = (Arc<str>, Moment<'static>)> {
        let moments = self.terminal.take_moments().into_iter();
        moments.map(|moment| (self.terminal.session.clone(), moment))
    }

    /// A hook has spoken, or has left a trace at the Unix millisecond `missed`. An end that is only
    /// expected waits for looks, so one is made at once.
    pub(super) fn note_hook(&mut self, missed: Option<u64>, effects: &Effects) {
        self.unverified = missed.map(|time| time.max(self.unverified.unwrap_or(0)));
        self.is_doubted |= missed.is_some();
        let is_urgent = self.terminal.ending.is_some() || missed.is_some();
        self.next_look = effects.after(if is_urgent { Duration::ZERO } else { LOOK_ASKING });
    }

    /// Whether there is reason to think that its process still runs.
    pub(super) fn is_vouched_for(&self) -> bool {
        self.unverified.is_none() || self.terminal.is_running
    }

    pub(super) fn tend(&mut self, effects: &mut Effects) {
        if effects.now < self.next_look {
            return;
        }
        let (wait, files): (_, &[_]) = match (self.terminal.is_asking(), self.terminal.is_running) {
            (true, _) => (LOOK_ASKING, &[Look::Status]),
            _ if self.terminal.has_commands_to_end() => (LOOK_ASKING, &[Look::Status]),
            (_, true) => (LOOK_WORKING, &[Look::Status]),
            _ => (LOOK_RESTING, &[]),
        };
        self.next_look = effects.after(wait);
        let process = self.terminal.whereabouts.process;
        let children =
            process.filter(|_| self.unverified.is_none() && self.terminal.has_commands_to_end());
        let looks = process.map(Look::Process).into_iter().chain(children.map(Look::Children));
        looks.chain(files.iter().copied()).for_each(|look| self.look(look, effects));
        self.reader.read_log(&self.terminal, effects);
    }

    fn look(&mut self, look: Look, effects: &mut Effects) {
        let errand = match look {
            _ if self.looking.iter().any(|(_, other)| *other == look) => None,
            Look::Process(process) if self.unverified.is_some() => Some(Errand::Age { process }),
            Look::Process(process) => Some(Errand::Probe { process }),
            Look::Children(process) => Some(Errand::Children { process }),
            Look::Status => {
                self.terminal.status_file().map(|path| Errand::Read { path, offset: 0 })
            }
        };
        let session = &self.terminal.session;
        self.looking.extend(errand.map(|errand| (start(errand, session, effects), look)));
    }
}

pub(super) fn start(errand: Errand, session: &Arc<str>, effects: &mut Effects) -> Id {
    effects.errand(errand, Purpose::Errand(session.clone()), ERRAND_TIMEOUT)
}

impl Hooks {
    pub(super) fn errand_done(
        &mut self,
        id: Id,
        session: &Arc<str>,
        reply: &Reply,
        cx: &mut Context,
    ) {
        let Some(watched) = self.sessions.get_mut(session) else { return };
        let Some((_, look)) = watched.looking.extract_if(.., |(other, _)| *other == id).next()
        else {
            let Watched { terminal, reader, .. } = watched;
            reader.aside_was_read(id, reply, cx.effects.now);
            let title = reader.log_was_read(id, reply, terminal, &mut cx.effects);
            let moments = terminal.take_moments().into_iter().chain(title);
            return self.tell_seen(session, moments, cx);
        };
        let now = cx.effects.unix_millis();
        let age = str::from_utf8(&reply.body).ok().and_then(|seconds| seconds.parse::<u64>().ok());
        let began = age.map(|seconds| {
            now.saturating_sub(seconds.saturating_add(AGE_GRAIN).saturating_mul(1000))
        });
        let is_gone = reply.unsent
            || watched.unverified.zip(began).is_some_and(|(heard, began)| began > heard);
        match look {
            Look::Process(process) if watched.terminal.whereabouts.process != Some(process) => {}
            Look::Process(_) if self.launches.iter().any(|it| it.has_closed(session)) => {}
            // What it has said last is still being read. The next look will find the same.
            Look::Process(_) if is_gone && !watched.reader.is_read_out() => {
                watched.next_look = watched.next_look.min(cx.effects.after(LOOK_ASKING));
            }
            Look::Process(_) if is_gone => {
                watched.terminal.finish_ending();
                let moments = watched.terminal.take_moments();
                let outcome = match watched.unverified.is_some() {
                    true => Outcome::Unknown,
                    false => Outcome::Cancelled(Canceller::Shutdown),
                };
                self.tell_seen(session, moments, cx);
                self.flush_backlog(session, cx);
                if let Some(slot) = cx.sessions.find(session) {
                    cx.give_up(slot, outcome);
                }
                return self.tell_seen(session, [Moment::SessionEnded], cx);
            }
            Look::Process(_) => {
                watched.terminal.find_alive();
                watched.terminal.give_up_on_hooks(now);
                // What traces have told goes first.
                if reply.failure.is_none()
                    && watched.reader.is_idle()
                    && std::mem::take(&mut watched.is_doubted)
                {
                    watched.unverified = None;
                    cx.change_named(session, Session::found_alive);
                }
            }
            Look::Children(_) => {
                for process in watched.terminal.shells_to_end(&reply.body, now) {
                    let errand = Errand::Terminate { process, with_group: true };
                    start(errand, session, &mut cx.effects);
                }
            }
            Look::Status => watched.terminal.read_status(&reply.body, now),
        }
        let moments = watched.terminal.take_moments();
        self.tell_seen(session, moments, cx);
    }
}
