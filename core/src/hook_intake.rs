//! From the lines of hooks, and from looks at their agents, to the sessions that they tell of.

use std::sync::Arc;
use std::time::Duration;

use crate::dialect::hooks::Line;
use crate::exchange::Reply;
use crate::feed::{Link, Look};
use crate::framing::TooLarge;
use crate::intake::{Intake, oversized_name};
use crate::moment::{Canceller, Frame, Moment, Outcome, Text};
use crate::session::Session;
use crate::{Failure, Id, dialect, limits};

/// The vendor's name of what no hook has told.
const WATCHED: &str = "session.watched";

impl Intake<'_> {
    pub(crate) fn hook_data(&mut self, id: Id, mut bytes: &[u8]) {
        let Some(mut lines) =
            self.feeds.hooks.as_mut().and_then(|hooks| hooks.lines(id)).map(std::mem::take)
        else {
            return;
        };
        while let Some(line) = lines.next(&mut bytes) {
            if !self.hook_line(id, line) {
                self.feeds.hooks.iter_mut().for_each(|hooks| hooks.finish(id, self.effects));
            }
        }
        if let Some(kept) = self.feeds.hooks.as_mut().and_then(|hooks| hooks.lines(id)) {
            *kept = lines;
        }
    }

    pub(crate) fn hook_gone(&mut self, id: Id) {
        self.hook_ended(id, false, Err(Failure::Broken("the hook ended")));
    }

    pub(crate) fn tend_hooks(&mut self) {
        self.feeds.hooks.iter_mut().for_each(|hooks| hooks.give_up_on_rules(self.effects.now));
        while let Some(news) = self
            .feeds
            .hooks
            .as_mut()
            .map(|hooks| std::mem::take(&mut hooks.news))
            .filter(|news| !news.is_empty())
        {
            news.into_iter()
                .for_each(|(session, moment)| self.tell(&session, WATCHED.into(), None, moment));
        }
        self.feeds.hooks.iter_mut().for_each(|hooks| hooks.tend(self.effects));
    }

    pub(crate) fn errand_done(&mut self, session: &Arc<str>, look: Look, reply: &Reply) {
        let Some(watched) = self.feeds.hooks.as_mut().and_then(|hooks| hooks.watched(session))
        else {
            return;
        };
        watched.looked(look);
        let mut moments = Vec::new();
        match look {
            Look::Process(process) if watched.terminal.whereabouts.process != Some(process) => {}
            Look::Process(_) if reply.unsent => {
                watched.terminal.finish_ending(&mut moments);
                let outcome = if watched.is_adopted {
                    Outcome::Unknown
                } else {
                    Outcome::Cancelled(Canceller::Shutdown)
                };
                moments
                    .drain(..)
                    .for_each(|moment| self.tell(session, WATCHED.into(), None, moment));
                if let Some(slot) = self.sessions.find(session) {
                    self.desk().settle(slot, Duration::MAX);
                    self.sessions.change(slot, self.effects, |session, scribe| {
                        session.abandon(outcome, scribe)
                    });
                }
                moments.push(Moment::SessionEnded);
            }
            Look::Process(_) => {
                watched.terminal.find_alive(session, &mut moments);
                if let Some(slot) = self
                    .sessions
                    .find(session)
                    .filter(|_| reply.failure.is_none() && std::mem::take(&mut watched.is_adopted))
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
        moments.into_iter().for_each(|moment| self.tell(session, WATCHED.into(), None, moment));
    }

    fn read_log(&mut self, session: &Arc<str>, mut bytes: &[u8]) {
        let Some(watched) = self.feeds.hooks.as_mut().and_then(|hooks| hooks.watched(session))
        else {
            return;
        };
        watched.look(session, Look::Log, self.effects);
        let mut lines = std::mem::take(&mut watched.log);
        while let Some(line) = lines.next(&mut bytes) {
            let watched = self.feeds.hooks.as_mut().and_then(|hooks| hooks.watched(session));
            let moments =
                watched.zip(line.ok()).map(|(watched, line)| watched.terminal.read_log(line));
            moments
                .into_iter()
                .flatten()
                .for_each(|moment| self.tell(session, WATCHED.into(), None, moment));
        }
        if let Some(watched) = self.feeds.hooks.as_mut().and_then(|hooks| hooks.watched(session)) {
            watched.log = lines;
        }
    }

    /// Returns whether it could be read.
    fn hook_line(&mut self, id: Id, line: Result<&[u8], TooLarge>) -> bool {
        let Ok(bytes) = line else {
            self.effects.refuse("a hook's payload", limits::FRAME_BYTES, "bytes");
            return false;
        };
        let json = dialect::text(bytes).unwrap_or_default();
        let is_whole = |line: &Line<'_>| {
            &*line.kind != "hook" || (1..=limits::ID_BYTES).contains(&line.session().len())
        };
        let Some(line) = serde_json::from_str(&json).ok().filter(is_whole) else {
            // serde's message can quote the payload, which is the user's content.
            self.effects.skip_malformed("hook", "not a known shape of payload");
            return false;
        };
        match &*line.kind {
            "hook" => self.hook(id, &line),
            "refusal" => self.guard_refused(&json),
            "result" => self.hook_ended(id, true, Ok(())),
            "gone" => self.hook_ended(id, true, Err(Failure::Unreachable("the hook had given up"))),
            _ => {}
        }
        true
    }

    fn hook(&mut self, id: Id, line: &Line<'_>) {
        let Some(hooks) = self.feeds.hooks.as_mut().filter(|hooks| hooks.owns(id)) else { return };
        if self.feeds.app_server.as_ref().is_some_and(|server| server.runs(line.session())) {
            return hooks.finish(id, self.effects);
        }
        let session = line.session();
        // The agent can change its directory, and the session stays in its project.
        let known = self
            .sessions
            .find(session)
            .and_then(|slot| self.sessions[slot].about.directory.clone());
        let directory =
            known.as_deref().or(line.payload.cwd.as_deref()).filter(|path| !path.contains('\0'));
        let is_ruled = hooks.is_ruled(line, directory, &self.sessions.policy);
        let moments = hooks.hear(id, line, is_ruled, self.effects);
        let (place, name) =
            (directory.and_then(|directory| hooks.place(session, directory)), line.vendor_name());
        moments
            .into_iter()
            .for_each(|moment| self.tell(session, name.as_str().into(), directory, moment));
        if let Some((slot, place)) = self.sessions.find(session).zip(place) {
            self.sessions.change(slot, self.effects, |_, scribe| scribe.store_place(place));
        }
    }

    /// `result` is how its write went, if it was given one.
    fn hook_ended(&mut self, id: Id, has_spoken: bool, result: Result<(), Failure<'_>>) {
        let Some(hooks) = &mut self.feeds.hooks else { return };
        let Some((session, order)) = hooks.disconnect(id, has_spoken, self.effects) else { return };
        self.effects.exchanges.succeeds_unless_failed(order);
        match self.effects.exchanges.finish(order, result) {
            Some((purpose, reply)) => self.answered(order, purpose, &reply),
            None => hooks.written(
                &session,
                order,
                &Reply { status: result.ok().map(|()| 200), ..Reply::default() },
            ),
        }
    }

    fn tell<'a>(
        &mut self,
        session: &'a str,
        name: Text<'a>,
        directory: Option<&'a str>,
        moment: Moment<'a>,
    ) {
        let frame = Frame {
            name,
            session: Some(session.into()),
            directory: directory.map(Text::from),
            moment,
        };
        match oversized_name(&frame) {
            Some((what, limit)) => self.effects.refuse(what, limit, "bytes"),
            None => self.give(session, Link::Hooks, &frame, ""),
        }
        if matches!(frame.moment, Moment::SessionEnded) {
            self.feeds.hooks.iter_mut().for_each(|hooks| hooks.forget(session));
        }
    }
}
