//! From the bytes of the stream and the plugins to the session that each frame belongs to.

use std::time::Duration;

use super::ownership::Ownership;
use super::{OpenCode, STREAM};
use crate::aep::Severity;
use crate::dialect::plugin::{self, Message};
use crate::feed::{Context, Feed};
use crate::framing::TooLarge;
use crate::moment::{Canceller, Frame, Moment, Outcome};
use crate::session::{Abilities, Arrival, Decode, Link, Session, Slot};
use crate::{Channel, Id, dialect, limits};

const SHUT_DOWN: Outcome = Outcome::Cancelled(Canceller::Shutdown);

impl OpenCode {
    pub(super) fn stream_data(&mut self, mut bytes: &[u8], cx: &mut Context) {
        let Some(mut frames) = self.stream.as_mut().and_then(|it| it.heard(&cx.effects)) else {
            return;
        };
        while let Some(frame) = frames.next(&mut bytes) {
            self.frame(STREAM, frame, cx);
        }
        if let Some(stream) = &mut self.stream {
            stream.frames = Some(frames);
        }
    }

    pub(super) fn plugin_data(&mut self, id: Id, mut bytes: &[u8], cx: &mut Context) {
        let Some(plugin) = self.plugins.connected.get_mut(&id) else { return };
        let mut lines = std::mem::take(&mut plugin.lines);
        while let Some(line) = lines.next(&mut bytes) {
            if line != Ok(&[]) {
                self.frame(Link::Connection(id), line, cx);
            }
        }
        if let Some(plugin) = self.plugins.connected.get_mut(&id) {
            plugin.lines = lines;
        }
    }

    /// Gives the stream the sessions that no plugin has reported by `time`.
    pub(super) fn end_contests(&mut self, time: Duration, cx: &mut Context) {
        while let Some((_, session)) = self.contests.earliest().filter(|(until, _)| *until <= time)
        {
            let session = session.to_owned();
            for json in self.contests.end(&session) {
                if let Some(frame) = decode_streamed(&json) {
                    self.give(&session, None, STREAM, &frame, &json, cx);
                }
            }
        }
    }

    /// Returns whether the frame could be read.
    pub(super) fn frame(
        &mut self,
        from: Link,
        frame: Result<&[u8], TooLarge>,
        cx: &mut Context,
    ) -> bool {
        match frame.map(dialect::text) {
            Ok(Ok(json)) => match self.decode(from, &json, cx) {
                Ok(()) => return true,
                // serde's message can quote the frame, which is the user's content.
                Err(error) if error.is_data() => {
                    let column = error.column();
                    cx.effects.skip_malformed(
                        "frame",
                        format_args!("not a known shape of event, at column {column}"),
                    );
                }
                Err(error) => cx.effects.skip_malformed("frame", error),
            },
            Ok(Err(error)) => cx.effects.skip_malformed("frame", error),
            Err(TooLarge) => cx.effects.refuse("a frame", limits::FRAME_BYTES, "bytes"),
        }
        false
    }

    fn decode(&mut self, from: Link, json: &str, cx: &mut Context) -> serde_json::Result<()> {
        if let Link::Connection(id) = from {
            return plugin::decode(json).map(|message| self.plugin_message(id, message, json, cx));
        }
        let mut frame = Frame::default();
        let generation = dialect::decode_into(json, &mut frame)?;
        match &mut self.stream {
            Some(stream) if stream.generation.is_some() => stream.prove_live(),
            _ => self.reconciler(cx).attach(generation),
        }
        self.route(from, &frame, json, cx);
        Ok(())
    }

    fn plugin_message(&mut self, link: Id, message: Message<'_>, json: &str, cx: &mut Context) {
        let Some(plugin) = self.plugins.connected.get_mut(&link) else { return };
        match message {
            Message::Serve { directory, routes } => {
                plugin.serve(&directory, routes, &mut cx.effects)
            }
            Message::Release { directory } => {
                plugin.directories.remove(&*directory);
                self.abandon(Link::Connection(link), Some(&directory), &SHUT_DOWN, cx);
            }
            Message::State { session, is_busy, asks } => {
                self.reconciler(cx).plugin_state(link, &session, is_busy, &asks)
            }
            Message::Frame(frame) => self.route(Link::Connection(link), &frame, json, cx),
            Message::Result { id, status, body } if cx.effects.exchanges.awaits_agent(id) => {
                if let Some((purpose, reply)) = cx.respond(id, status, body) {
                    self.answered(id, &purpose, &reply, cx);
                }
            }
            Message::Result { .. } | Message::Unknown => {}
        }
    }

    fn route(&mut self, from: Link, frame: &Frame<'_>, json: &str, cx: &mut Context) {
        if !cx.fits(frame) {
            return unhold(from, frame, cx);
        }
        match (&frame.moment, frame.directory.as_deref()) {
            (Moment::Silent, _) => return,
            (Moment::Disposed, Some(directory)) => {
                self.end_contests(Duration::MAX, cx);
                self.abandon(from, Some(directory), &SHUT_DOWN, cx);
            }
            _ => {}
        }
        let Some(name) = frame.session.as_deref().filter(|name| !name.is_empty()) else {
            return sessionless(from, frame, cx);
        };
        let known = cx.sessions.find(name);
        let is_contested = self.contests.has(name);
        match self.ownership(from, frame, known.map(|slot| &cx.sessions[slot])) {
            Ownership::Others if !is_contested || from != STREAM => pass_by(from, known, frame, cx),
            Ownership::Its if !is_contested => self.give(name, known, from, frame, json, cx),
            Ownership::Its if from != STREAM => {
                for json in self.contests.end(name) {
                    match decode_streamed(&json) {
                        // A plugin can load too late for the start of its first session.
                        Some(frame @ Frame { moment: Moment::SessionStarted(_), .. }) => {
                            self.give(name, None, from, &frame, &json, cx)
                        }
                        Some(frame) => {
                            let slot = cx.admit(name, Channel::Plugin);
                            pass_by(STREAM, slot, &frame, cx);
                        }
                        None => {}
                    }
                }
                self.give(name, None, from, frame, json, cx);
            }
            _ => self.contests.keep(name, json, cx.effects.now),
        }
    }

    /// Gives a session to a link, and the frame to the session.
    fn give(
        &mut self,
        name: &str,
        known: Option<Slot>,
        link: Link,
        frame: &Frame<'_>,
        json: &str,
        cx: &mut Context,
    ) {
        cx.sessions.turn += 1;
        let Some(slot) = known.or_else(|| cx.admit(name, channel(link, cx))) else {
            return unhold(link, frame, cx);
        };
        if cx.sessions[slot].about.is_deserted() {
            cx.change(slot, |session, writer| session.about.set_deserted(false, writer));
        }
        let session = &cx.sessions[slot];
        let directory = frame.directory.as_deref();
        let abilities = match frame.moment {
            Moment::Ask(_) => {
                self.abilities_of(link, directory.or(session.about.directory.as_deref()))
            }
            _ => Abilities::of_gate(false),
        };
        match (session.link, link, directory) {
            // What the plugin said while the session seemed to be the stream's was not heeded.
            (was @ (STREAM | Link::None), Link::Connection(id), _)
                if session.has_open_work()
                    && (was == STREAM || session.channel != Channel::Plugin) =>
            {
                cx.effects.send(id, plugin::announce())
            }
            (_, STREAM, Some(directory)) => self.reconciler(cx).look_at_directory(directory),
            _ => {}
        }
        let decode: Decode = if link == STREAM { decode_streamed } else { decode_forwarded };
        let arrival = Arrival { link, abilities, text: Some((json, decode)) };
        cx.sessions.deliver(slot, frame, arrival, &mut cx.effects);
    }

    /// Closes the open work of a link, in one directory or in all.
    pub(super) fn abandon(
        &self,
        link: Link,
        directory: Option<&str>,
        outcome: &Outcome,
        cx: &mut Context,
    ) {
        let is_there = |session: &Session| {
            directory.is_none() || session.about.directory.as_deref() == directory
        };
        for slot in cx.sessions.select(|session| session.link == link && is_there(session)) {
            cx.give_up(slot, outcome.clone());
            cx.sessions[slot].link = Link::None;
            self.note_if_deserted(slot, cx);
        }
    }

    /// Says so if a prompt for a plugin's session has no process of the agent left to go to.
    pub(super) fn note_if_deserted(&self, slot: Slot, cx: &mut Context) {
        let Session { channel, about, .. } = &cx.sessions[slot];
        let is_served =
            self.is_attached() || self.plugins.serving(about.directory.as_deref()).is_some();
        if cx.config.accept_prompts
            && self.launches.is_none()
            && *channel == Channel::Plugin
            && about.directory.is_some()
            && !is_served
        {
            cx.change(slot, |session, writer| session.about.set_deserted(true, writer));
        }
    }
}

/// A frame of a session that listens to another link.
fn pass_by(from: Link, slot: Option<Slot>, frame: &Frame<'_>, cx: &mut Context) {
    unhold(from, frame, cx);
    let Some(slot) = slot else { return };
    let is_mirrored = from == STREAM && cx.sessions.wants(Severity::Debug);
    cx.change(slot, |session, writer| match &frame.moment {
        Moment::SessionStarted(info) if from == STREAM => session.about.start(info, writer),
        _ if is_mirrored => writer.mirror(writer.mapper.vendor_event(frame)),
        _ => {}
    });
}

/// A hook that raises no request must not keep the agent's own prompt waiting.
fn unhold(from: Link, frame: &Frame<'_>, cx: &mut Context) {
    if let (Link::Connection(id), Moment::Ask(ask)) = (from, &frame.moment)
        && ask.is_held()
    {
        cx.effects.send(id, plugin::hold(&ask.id, false));
    }
}

/// The envelope needs a session on every `x.*` event, so these ride one of the channel's own.
fn sessionless(from: Link, frame: &Frame<'_>, cx: &mut Context) {
    let (channel, draft) = (channel(from, cx), cx.sessions.mapper.vendor_event(frame));
    if cx.sessions.wants(draft.severity) {
        let name = format!("tapline-{}", channel.name(&cx.config.profile));
        if let Some(slot) = cx.admit(&name, channel) {
            cx.change(slot, |_, writer| writer.emit(draft));
        }
    }
}

/// The channel of a session that is first heard of on this link.
fn channel(link: Link, cx: &Context) -> Channel {
    if link == STREAM { cx.config.own_channel() } else { Channel::Plugin }
}

fn decode_streamed(json: &str) -> Option<Frame<'_>> {
    dialect::decode(json).ok()
}

fn decode_forwarded(json: &str) -> Option<Frame<'_>> {
    if let Ok(Message::Frame(frame)) = plugin::decode(json) { Some(frame) } else { None }
}
