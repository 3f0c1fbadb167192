//! Looks at an agent's process and files, for what no hook tells.

use std::sync::Arc;
use std::time::Duration;

use crate::dialect::hooks::{Terminal, Whereabouts};
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::framing::Lines;
use crate::intake::Intake;
use crate::moment::{Canceller, Moment, Outcome};
use crate::session::Session;
use crate::{Effect, Errand, Id, dialect};

/// How often a session is looked at while it asks, works and rests.
pub(super) const LOOK_ASKING: Duration = Duration::from_millis(300);
const LOOK_WORKING: Duration = Duration::from_secs(1);
const LOOK_RESTING: Duration = Duration::from_secs(5);
const ERRAND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    Process(u32),
    Status,
    Log,
}

#[derive(Debug)]
pub(super) struct Watched {
    pub(super) terminal: Terminal,
    log: Lines,
    log_offset: u64,
    /// The last byte read, which is read again to see that the log has only grown.
    log_end: Option<u8>,
    /// It was open before the start, and nothing has shown yet that its agent lives.
    is_adopted: bool,
    pub(super) next_look: Duration,
    /// The errands that are under way.
    looking: Vec<Look>,
    /// What will have happened once each write has gone out.
    pub(super) orders: Vec<(Id, Vec<Moment<'static>>)>,
    pub(super) stored: Option<(String, Whereabouts)>,
}

impl Watched {
    pub(super) fn new(terminal: Terminal, is_adopted: bool) -> Self {
        Self {
            terminal,
            log: Lines::default(),
            log_offset: 0,
            log_end: None,
            is_adopted,
            next_look: Duration::ZERO,
            looking: Vec::new(),
            orders: Vec::new(),
            stored: None,
        }
    }

    /// A hook has spoken. The end of a run waits for a look, so that one is made at once.
    pub(super) fn look_soon(&mut self, effects: &Effects) {
        let wait = if self.terminal.ending.is_some() { Duration::ZERO } else { LOOK_ASKING };
        self.next_look = effects.after(wait);
    }

    pub(super) fn tend(&mut self, session: &Arc<str>, effects: &mut Effects) {
        if effects.now < self.next_look {
            return;
        }
        let (wait, files): (_, &[_]) = match (self.terminal.is_asking(), self.terminal.is_running) {
            (true, _) => (LOOK_ASKING, &[Look::Status, Look::Log]),
            (_, true) => (LOOK_WORKING, &[Look::Status, Look::Log]),
            _ => (LOOK_RESTING, &[]),
        };
        self.next_look = effects.after(wait);
        let process = self.terminal.whereabouts.process.map(Look::Process);
        process.iter().chain(files).for_each(|look| self.look(session, *look, effects));
    }

    fn look(&mut self, session: &Arc<str>, look: Look, effects: &mut Effects) {
        let errand = match look {
            _ if self.looking.contains(&look) => None,
            Look::Process(process) => Some(Errand::Probe { process }),
            Look::Status => {
                self.terminal.status_file().map(|path| Errand::Read { path, offset: 0 })
            }
            Look::Log => self
                .terminal
                .log_file(session)
                .map(|path| Errand::Read { path, offset: self.log_offset.saturating_sub(1) }),
        };
        if let Some(errand) = errand {
            let id = effects.expect(Purpose::Errand(session.clone(), look), ERRAND_TIMEOUT);
            effects.push(Effect::Local { id, errand });
            self.looking.push(look);
        }
    }

    /// What is new in a piece of the log. `None` if the log has been cut, as Copilot's is when a
    /// turn is taken back, and must be read from its start.
    fn advance_log<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let Some(new) = bytes.strip_prefix(self.log_end.as_slice()) else {
            (self.log, self.log_offset, self.log_end) = (Lines::default(), 0, None);
            return None;
        };
        self.log_offset += new.len() as u64;
        self.log_end = bytes.last().copied();
        Some(new)
    }
}

impl Intake<'_> {
    pub(crate) fn errand_done(&mut self, session: &Arc<str>, look: Look, reply: &Reply) {
        let Some(watched) = self.watched(session) else { return };
        watched.looking.retain(|other| *other != look);
        let mut moments = Vec::new();
        match look {
            Look::Process(process) if watched.terminal.whereabouts.process != Some(process) => {}
            Look::Process(_) if reply.unsent => {
                watched.terminal.finish_ending(&mut moments);
                let outcome = match watched.is_adopted {
                    true => Outcome::Unknown,
                    false => Outcome::Cancelled(Canceller::Shutdown),
                };
                self.tell_seen(session, moments.drain(..));
                if let Some(slot) = self.sessions.find(session) {
                    self.give_up(slot, outcome);
                }
                moments.push(Moment::SessionEnded);
            }
            Look::Process(_) => {
                watched.terminal.find_alive(session, &mut moments);
                if reply.failure.is_none()
                    && std::mem::take(&mut watched.is_adopted)
                    && let Some(slot) = self.sessions.find(session)
                {
                    self.sessions.change(slot, self.effects, Session::found_alive);
                }
            }
            Look::Status => moments = watched.terminal.read_status(session, &reply.body),
            Look::Log if reply.failure.is_some() => watched.terminal.finish_ending(&mut moments),
            Look::Log => match watched.advance_log(&reply.body) {
                Some([]) => watched.terminal.reach_log_end(&mut moments),
                new => return self.read_log(session, new.unwrap_or_default()),
            },
        }
        self.tell_seen(session, moments);
    }

    fn read_log(&mut self, session: &Arc<str>, mut bytes: &[u8]) {
        let hooks = self.feeds.hooks.as_mut();
        let Some(watched) = hooks.and_then(|hooks| hooks.sessions.get_mut(session)) else { return };
        watched.look(session, Look::Log, self.effects);
        let mut lines = std::mem::take(&mut watched.log);
        while let Some(line) = lines.next(&mut bytes) {
            if let Ok(Ok(line)) = line.map(dialect::text)
                && let Some(watched) = self.watched(session)
            {
                let moments = watched.terminal.read_log(&line);
                self.tell_seen(session, moments);
            }
        }
        if let Some(watched) = self.watched(session) {
            watched.log = lines;
        }
    }

    fn watched(&mut self, session: &str) -> Option<&mut Watched> {
        self.feeds.hooks.as_mut()?.sessions.get_mut(session)
    }
}
