//! From the lines of hooks to the sessions that they tell of.

use std::sync::Arc;
use std::time::Duration;

use super::backlog::{LONGEST_WAIT, Waiting};
use super::watch::Watched;
use super::{ABILITIES, Hook, Hooks, LINK};
use crate::aep::Capture;
use crate::dialect::hooks::{Event, Line};
use crate::feed::{Context, traces};
use crate::framing::TooLarge;
use crate::moment::{Frame, Gap, Moment, Permission, Text};
use crate::policy::Decision;
use crate::session::Arrival;
use crate::{Failure, Id, dialect, limits};

impl Hooks {
    pub(super) fn data(&mut self, id: Id, bytes: &[u8], cx: &mut Context) {
        match self.early(id, cx.effects.now) {
            Some(early) if early.bytes.len() <= limits::FRAME_BYTES => early.bytes.extend(bytes),
            // Its line is too long already.
            Some(_) => {}
            None => self.read(id, bytes, cx),
        }
    }

    pub(super) fn gone(&mut self, id: Id, cx: &mut Context) {
        match self.hooks.get_mut(&id).and_then(|hook| hook.early.as_mut()) {
            Some(early) => early.has_ended = true,
            None => self.ended(id, false, Err(Failure::Broken("the hook ended")), cx),
        }
    }

    /// Hears the hooks whose turn has come, and tells sessions what is ready for them.
    pub(super) fn tell_what_waits(&mut self, cx: &mut Context) {
        let now = cx.effects.now;
        while let Some((id, early)) = self.next_early(now) {
            self.read(id, &early.bytes, cx);
            early.has_ended.then(|| self.gone(id, cx));
        }
        self.give_up_on_rules(now);
        for (session, moment) in std::mem::take(&mut self.news) {
            self.tell_seen(&session, [moment], cx);
        }
        let is_due = |watched: &Watched| watched.reader.deadline().is_some_and(|at| at <= now);
        let due = self.sessions.iter().filter(|(_, watched)| is_due(watched));
        for session in Vec::from_iter(due.map(|(session, _)| session.clone())) {
            self.tell_seen(&session, [], cx);
        }
    }

    /// Hears the traces of hooks that missed the machine.
    pub(super) fn recover(&mut self, lines: &[u8], cx: &mut Context) {
        let hear = |line: &Line<'_>, gap, cx: &mut Context| {
            (!cx.is_run_elsewhere(line.session())).then(|| self.hook(None, line, gap, cx)).is_some()
        };
        let is_whole = traces::recover(lines, |_| true, hear, cx);
        for watched in self.sessions.values_mut() {
            watched.terminal.catch_up(is_whole);
            self.news.extend(watched.news());
        }
    }

    /// Moments that no hook has told.
    pub(super) fn tell_seen(
        &mut self,
        session: &str,
        moments: impl IntoIterator<Item = Moment<'static>>,
        cx: &mut Context,
    ) {
        let (time, now) = (cx.effects.unix_millis(), cx.effects.now);
        let moments = moments.into_iter().map(|moment| Waiting::new(moment, time, now));
        self.queue(session, moments.collect(), false, cx);
    }

    pub(super) fn flush_backlog(&mut self, session: &str, cx: &mut Context) {
        while let Some(watched) = self.sessions.get_mut(session)
            && let Some(waiting) = watched.reader.pop_at_once()
        {
            self.deliver(session, waiting, cx);
        }
    }

    fn read(&mut self, id: Id, mut bytes: &[u8], cx: &mut Context) {
        let Some(hook) = self.hooks.get_mut(&id) else { return };
        let mut lines = std::mem::take(&mut hook.lines);
        while let Some(line) = lines.next(&mut bytes) {
            if !self.line(id, line, cx) {
                self.finish(id, &mut cx.effects);
            }
        }
        self.hooks.entry(id).and_modify(|hook| hook.lines = lines);
    }

    /// Returns whether it could be read.
    fn line(&mut self, id: Id, line: Result<&[u8], TooLarge>, cx: &mut Context) -> bool {
        let Ok(bytes) = line else {
            cx.effects.refuse("a hook's payload", limits::FRAME_BYTES, "bytes");
            return false;
        };
        let json = dialect::text(bytes).unwrap_or_default();
        let Some(line) = serde_json::from_str(&json).ok().filter(Line::is_whole) else {
            // serde's message can quote the payload, which is the user's content.
            cx.effects.skip_malformed("hook", "not a known shape of payload");
            return false;
        };
        match &*line.kind {
            "hook" if cx.is_run_elsewhere(line.session()) => {
                self.finish(id, &mut cx.effects);
                traces::note_elsewhere(&line, &json, None, cx);
            }
            "hook" if self.hooks.contains_key(&id) => self.hook(Some(id), &line, None, cx),
            "result" => self.ended(id, true, Ok(()), cx),
            "gone" => self.ended(id, true, Err(Failure::Unreachable("the hook had given up")), cx),
            _ => {}
        }
        true
    }

    /// Without a `link` it is a trace, of which a session's first comes with its `gap`.
    fn hook(&mut self, link: Option<Id>, line: &Line<'_>, gap: Option<Gap>, cx: &mut Context) {
        let id = link.unwrap_or_else(|| cx.effects.next_id());
        let session = line.session();
        self.launches.iter_mut().for_each(|launch| launch.hear(line));
        if line.event() == Event::End && self.launches.iter().any(|it| it.has_closed(session)) {
            return self.finish(id, &mut cx.effects);
        }
        // The agent can change its directory, and the session stays in its project.
        let known = cx.sessions.named(session).and_then(|it| it.about.directory.clone());
        let directory = known
            .as_deref()
            .or(line.project.as_deref())
            .or(line.payload.cwd.as_deref())
            .filter(|path| !path.contains('\0'));
        let is_ruled = self.is_ruled(line, directory, &cx.sessions.policy);
        let mut moments = self.hear(id, line, is_ruled, &mut cx.effects);
        // Nothing may come before a session's start.
        let place = if line.event() == Event::Start { moments.len() } else { 0 };
        moments.splice(place..place, gap.map(Moment::Unseen));
        let name = line.vendor_name();
        let (time, now) = (cx.effects.unix_millis(), cx.effects.now);
        let moments = moments.into_iter().map(|moment| Waiting {
            name: Text::owned(&name),
            directory: directory.map(Arc::from),
            ..Waiting::new(moment, time, now)
        });
        self.queue(session, moments.collect(), line.is_subagents(), cx);
        if let Some((slot, directory)) = cx.sessions.find(session).zip(directory)
            && let Some(place) = self.place(session, directory)
        {
            cx.change(slot, |_, writer| writer.store_place(place));
        }
    }

    /// `result` is how its write went, if it was given one.
    fn ended(
        &mut self,
        id: Id,
        has_spoken: bool,
        result: Result<(), Failure<'_>>,
        cx: &mut Context,
    ) {
        let Some(Hook { session, order, .. }) = self.hooks.remove(&id) else { return };
        cx.effects.close(id);
        let Some(session) = session else { return };
        if let Some(watched) = self.sessions.get_mut(&session) {
            watched.terminal.lose(id, has_spoken);
            self.news.extend(watched.news());
        }
        let Some(order) = order else { return };
        cx.effects.exchanges.succeeds_unless_failed(order);
        cx.finish(order, result);
        self.written(&session, order, result.is_ok());
    }

    /// Moments go to their session by way of its backlog.
    fn queue(
        &mut self,
        session: &str,
        moments: Vec<Waiting>,
        is_subagents: bool,
        cx: &mut Context,
    ) {
        let Some(Watched { reader, terminal, .. }) = self.sessions.get_mut(session) else {
            return moments.into_iter().for_each(|waiting| self.deliver(session, waiting, cx));
        };
        moments.into_iter().for_each(|waiting| reader.push(waiting, is_subagents, terminal));
        while let Some(waiting) = self.next_ready(session, cx) {
            self.deliver(session, waiting, cx);
        }
        if let Some((slot, watched)) = cx.sessions.find(session).zip(self.sessions.get(session)) {
            cx.sessions[slot].process = watched.terminal.whereabouts.process;
            cx.sessions[slot].is_detached = watched.terminal.is_detached();
        }
    }

    fn next_ready(&mut self, session: &str, cx: &mut Context) -> Option<Waiting> {
        let Watched { reader, terminal, .. } = self.sessions.get_mut(session)?;
        // A rule may deny a change in order to keep the file to itself.
        let may_compare = |asked: &Permission| {
            let project = cx.sessions.named(session).and_then(|it| it.about.directory.as_deref());
            let verdict = || cx.sessions.policy.judge(project, asked);
            cx.config.attention_capture >= Capture::Redacted
                && verdict().is_none_or(|verdict| verdict.decision != Decision::Deny)
        };
        reader.pop(terminal, &mut cx.effects, may_compare)
    }

    fn deliver(&mut self, session: &str, waiting: Waiting, cx: &mut Context) {
        let Waiting { name, directory, moment, time, .. } = waiting;
        if matches!(moment, Moment::Silent) {
            return;
        }
        let directory = directory.as_deref().map(Text::from);
        let frame = Frame { name, session: Some(session.into()), directory, moment };
        // What was missed keeps its own time.
        let now = cx.effects.unix_millis();
        let is_late = Duration::from_millis(now.saturating_sub(time)) > LONGEST_WAIT;
        let time = if is_late || matches!(frame.moment, Moment::Unseen(_)) { time } else { now };
        let arrival = Arrival { link: LINK, abilities: ABILITIES, text: None };
        cx.at_time(time, |cx| cx.deliver(session, &frame, arrival));
        // It may have been resumed since.
        let is_last = self.sessions.get(session).is_some_and(|watched| watched.reader.is_idle());
        if matches!(frame.moment, Moment::SessionEnded) && is_last {
            self.sessions.remove(session);
        }
    }
}
