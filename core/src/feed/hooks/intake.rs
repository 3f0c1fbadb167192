//! From the lines of hooks to the sessions that they tell of.

use crate::dialect::hooks::Line;
use crate::exchange::Reply;
use crate::feed::Link;
use crate::framing::TooLarge;
use crate::intake::Intake;
use crate::moment::{Frame, Moment, Text};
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
            for (session, moment) in news {
                self.tell_seen(&session, [moment]);
            }
        }
        self.feeds.hooks.iter_mut().for_each(|hooks| hooks.tend(self.effects));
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
        if !self.finish(order, result) {
            let reply = Reply { status: result.ok().map(|()| 200), ..Reply::default() };
            self.feeds.hooks.iter_mut().for_each(|hooks| hooks.written(&session, order, &reply));
        }
    }

    /// Moments that no hook has told.
    pub(super) fn tell_seen<'a>(
        &mut self,
        session: &'a str,
        moments: impl IntoIterator<Item = Moment<'a>>,
    ) {
        moments.into_iter().for_each(|moment| self.tell(session, WATCHED.into(), None, moment));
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
        self.take(session, Link::Hooks, &frame, "");
        if matches!(frame.moment, Moment::SessionEnded) {
            self.feeds.hooks.iter_mut().for_each(|hooks| hooks.forget(session));
        }
    }
}
