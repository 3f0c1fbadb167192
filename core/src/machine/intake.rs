//! From the bytes of the stream and the plugins to the session that each frame belongs to.
//!
//! A session listens to one feed at a time, so each core event appears once. A plugin is preferred
//! wherever one serves the directory, and feeds change only between runs.

use std::time::Duration;

use super::Machine;
use crate::dialect::plugin::Message;
use crate::dialect::{self, Generation};
use crate::framing::TooLarge;
use crate::moment::{Canceller, Carrier, Frame, Moment, Outcome, Wants};
use crate::session::{Feed, Powers, Session, Slot};
use crate::{Channel, Id, Mode, limits};

impl Machine {
    pub(super) fn stream_data(&mut self, mut bytes: &[u8]) {
        let Some(bridge) = self.bridge.as_mut() else { return };
        if !bridge.heard(&self.emitter.outside) {
            return;
        }
        let mut frames = std::mem::take(&mut bridge.frames);
        while let Some(frame) = frames.next(&mut bytes) {
            self.frame(Feed::Stream, frame);
        }
        if let Some(bridge) = &mut self.bridge {
            bridge.frames = frames;
        }
    }

    pub(super) fn plugin_data(&mut self, id: Id, mut bytes: &[u8]) {
        let Some(plugin) = self.plugins.get_mut(id) else { return };
        let mut lines = std::mem::take(&mut plugin.lines);
        while let Some(line) = lines.next(&mut bytes) {
            if line != Ok(&[]) {
                self.frame(Feed::Plugin(id), line);
            }
        }
        if let Some(plugin) = self.plugins.get_mut(id) {
            plugin.lines = lines;
        }
    }

    /// The agent has exited or died.
    pub(super) fn plugin_gone(&mut self, id: Id) {
        self.abandon(Feed::Plugin(id), None);
        self.plugins.disconnect(id);
        self.emitter.outside.close(id);
    }

    /// Returns whether the frame could be read.
    pub(crate) fn frame(&mut self, feed: Feed, frame: Result<&[u8], TooLarge>) -> bool {
        let outside = &mut self.emitter.outside;
        match frame.map(dialect::text) {
            Ok(Ok(json)) => return self.decode(feed, &json),
            Ok(Err(error)) => outside.skip_malformed("frame", error),
            Err(TooLarge) => outside.refuse("a frame", limits::FRAME_BYTES, "bytes"),
        }
        false
    }

    /// A frame that was held. Its stream may be gone by now, so it is no sign of an attach.
    pub(super) fn resume(&mut self, feed: Feed, json: &str) {
        match feed {
            Feed::Plugin(_) => drop(self.decode(feed, json)),
            _ => dialect::decode(json).iter().for_each(|(frame, _)| self.route(feed, frame, json)),
        }
    }

    fn decode(&mut self, feed: Feed, json: &str) -> bool {
        let decoded = match feed {
            Feed::Plugin(id) => {
                dialect::plugin::decode(json).map(|message| self.plugin_message(id, message, json))
            }
            _ => dialect::decode(json)
                .map(|(frame, generation)| self.stream_frame(&frame, generation, json)),
        };
        // serde's message can quote the frame, which is the user's content.
        let explain = |error: &serde_json::Error| match error.is_data() {
            true => format!("not a known shape of event, at column {}", error.column()),
            false => error.to_string(),
        };
        decoded
            .inspect_err(|error| self.emitter.outside.skip_malformed("frame", explain(error)))
            .is_ok()
    }

    /// What the feed of a session may write.
    pub(super) fn powers(&self, session: &Session) -> Powers {
        let config = &self.emitter.config;
        match session.feed {
            Feed::Plugin(id) => Powers {
                control: true,
                questions: self.plugins.answers_questions(id, session.directory.as_deref())
                    == Some(true),
                typed_text: true,
            },
            Feed::Nobody
                if config.plugins
                    && (session.origin.channel == Channel::Plugin || !config.gate_is_on()) =>
            {
                Powers { control: true, questions: true, typed_text: true }
            }
            Feed::Nobody | Feed::Stream => Powers {
                control: config.gate_is_on(),
                questions: config.gate_is_on() && config.answer_questions,
                typed_text: false,
            },
        }
    }

    fn stream_frame(&mut self, frame: &Frame<'_>, generation: Generation, json: &str) {
        match &mut self.bridge {
            Some(bridge) if bridge.generation.is_some() => bridge.subscribing_until = None,
            _ => self.attach(generation),
        }
        self.route(Feed::Stream, frame, json);
    }

    fn plugin_message(&mut self, id: Id, message: Message<'_>, json: &str) {
        let outside = &mut self.emitter.outside;
        match message {
            Message::Serve { directory, answers_questions } => {
                self.plugins.serve(id, &directory, answers_questions, outside)
            }
            Message::Release { directory } => {
                self.abandon(Feed::Plugin(id), Some(&directory));
                self.plugins.release(id, &directory);
            }
            Message::Frame(frame) => self.route(Feed::Plugin(id), &frame, json),
            Message::Result { id, status, body } if outside.exchanges.is_write(id) => {
                outside.exchanges.opened(id, status, "");
                outside.exchanges.data(id, body.as_bytes());
                self.done(id, Ok(()));
            }
            Message::Result { .. } | Message::Unknown => {}
        }
    }

    fn route(&mut self, feed: Feed, frame: &Frame<'_>, json: &str) {
        self.emitter.turn += 1;
        let Some(slot) = self.addressee(feed, frame) else {
            return self.unhold(feed, &frame.moment);
        };
        let session = &mut self.sessions[slot];
        let owner = session.feed;
        if session.attempts.must_hold(&frame.moment) {
            if !session.attempts.hold(feed, &frame.moment, json) {
                self.settle(slot, Duration::MAX);
            }
            return;
        }
        if let Some(directory) = frame.directory.as_deref() {
            session.locate(directory, &mut self.emitter);
            if owner == Feed::Stream {
                self.survey_directory(directory);
            }
        }
        let powers = self.powers(&self.sessions[slot]);
        self.change(slot, |session, emitter| session.apply(frame, powers, emitter));
    }

    /// The session that is to take a frame. `None` when nothing more is to be done with it.
    fn addressee(&mut self, feed: Feed, frame: &Frame<'_>) -> Option<Slot> {
        if let Some((what, limit)) = oversized_name(frame) {
            self.emitter.outside.refuse(what, limit, "bytes");
            return None;
        }
        match (&frame.moment, frame.directory.as_deref()) {
            (Moment::Silent, _) => return None,
            (Moment::Disposed, Some(directory)) => self.abandon(feed, Some(directory)),
            _ => {}
        }
        let Some(name) = frame.session.as_deref().filter(|name| !name.is_empty()) else {
            self.sessionless(feed, frame);
            return None;
        };
        let known = self.sessions.find(name);
        let owner = self.owner(feed, frame, known)?;
        let channel = self.channel(owner);
        let slot = known.or_else(|| self.sessions.admit(name, channel, &mut self.emitter))?;

        let session = &mut self.sessions[slot];
        session.feed = owner;
        // A plugin can load too late for the start of its first session.
        let counts = owner == feed || matches!(frame.moment, Moment::SessionStarted(_));
        if !counts && feed == Feed::Stream {
            session.mirror(frame, &mut self.emitter);
        }
        counts.then_some(slot)
    }

    /// A hook that raises no request must not keep the agent's own prompt waiting.
    fn unhold(&mut self, feed: Feed, moment: &Moment<'_>) {
        if let (Feed::Plugin(link), Moment::Ask(ask)) = (feed, moment)
            && matches!(&ask.wants, Wants::Permission(asked) if asked.carrier == Carrier::Hook)
        {
            self.emitter.outside.send(link, dialect::plugin::hold(&ask.id, false));
        }
    }

    /// The feed that a session has from now on. `None` if the frame is none of `feed`'s business.
    fn owner(&self, feed: Feed, frame: &Frame<'_>, known: Option<Slot>) -> Option<Feed> {
        let session = known.map(|slot| &self.sessions[slot]);
        let directory =
            frame.directory.as_deref().or(session.and_then(|session| session.directory.as_deref()));
        let current = session.map_or(Feed::Nobody, |session| session.feed);
        let is_mid_stream =
            current == Feed::Stream && !session.is_some_and(|session| session.starts_afresh(frame));
        match (feed, current) {
            (Feed::Plugin(id), _) => {
                // OpenCode 2 gives a plugin the events of directories that have not installed it.
                self.plugins.answers_questions(id, directory)?;
                Some(if is_mid_stream && self.is_attached() { current } else { feed })
            }
            (_, Feed::Plugin(_)) => Some(current),
            _ if is_mid_stream || session.is_some_and(Session::awaits_plugin) => Some(current),
            _ => Some(self.plugins.serving(directory).map_or(Feed::Stream, Feed::Plugin)),
        }
    }

    pub(super) fn channel(&self, feed: Feed) -> Channel {
        match (feed, self.emitter.config.bridge) {
            (Feed::Plugin(_), _) | (_, None) => Channel::Plugin,
            (_, Some(Mode::Primary)) => Channel::Primary,
            (_, Some(Mode::Companion)) => Channel::Companion,
        }
    }

    /// The envelope needs a session on every `x.*` event, so these ride one of the channel's own.
    fn sessionless(&mut self, feed: Feed, frame: &Frame<'_>) {
        let (channel, draft) = (self.channel(feed), self.emitter.mapper.machinery(frame));
        if self.emitter.wants(draft.severity) {
            let name = format!("tapline-{}", channel.name(&self.emitter.config.profile));
            if let Some(slot) = self.sessions.admit(&name, channel, &mut self.emitter) {
                self.change(slot, |session, emitter| session.emit(draft, emitter));
            }
        }
    }

    /// Closes the open work of a feed, in one directory or in all.
    fn abandon(&mut self, feed: Feed, directory: Option<&str>) {
        let is_there =
            |session: &Session| directory.is_none() || session.directory.as_deref() == directory;
        for slot in self.sessions.select(|session| session.feed == feed && is_there(session)) {
            self.settle(slot, Duration::MAX);
            self.change(slot, |session, emitter| {
                session.abandon(Outcome::Cancelled(Canceller::Shutdown), emitter);
                session.feed = Feed::Nobody;
            });
        }
    }
}

fn oversized_name(frame: &Frame<'_>) -> Option<(&'static str, usize)> {
    let id = match &frame.moment {
        Moment::Tool(tool) => tool.call.len(),
        Moment::Ask(ask) => ask.id.len(),
        _ => 0,
    };
    if id.max(frame.session.as_deref().map_or(0, str::len)) > limits::ID_BYTES {
        return Some(("an id", limits::ID_BYTES));
    }
    let directory = frame.directory.as_deref().map_or(0, str::len);
    (directory > limits::DIRECTORY_BYTES).then_some(("a directory's name", limits::DIRECTORY_BYTES))
}
