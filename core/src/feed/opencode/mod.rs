//! OpenCode and Kilo, by the event stream of their server, by a plugin in each process, or both.

mod intake;
mod launches;
mod lookups;
mod ownership;
mod plugins;
mod reconcile;
mod stream;
mod writes;

use std::collections::BTreeMap;
use std::time::Duration;

use super::{ADOPTION, Context, Feed, traces};
use crate::aep::Event;
use crate::dialect::plugin;
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::framing::TooLarge;
use crate::moment::Outcome;
use crate::session::{Link, Need, Session, Slot};
use crate::{Channel, Config, Health, Id, Input, Record};
use launches::Launches;
use lookups::Lookup;
use ownership::Contests;
use plugins::Plugins;
use reconcile::Reconciler;
use stream::Stream;

/// Each plugin is a [`Link::Connection`].
const STREAM: Link = Link::Named("stream");

/// A stream can have been dead for this long when its silence is noticed.
const SILENCE_MILLIS: u64 = 100_000;

#[derive(Debug, Default)]
struct OpenCode {
    stream: Option<Stream>,
    plugins: Plugins,
    /// The reads that plugins have under way.
    plugin_lookups: BTreeMap<Id, Lookup>,
    /// How long a plugin may hold a hook open.
    hold: Duration,
    contests: Contests,
    /// `None` if it starts nothing.
    launches: Option<Launches>,
    /// The Unix millisecond up to which an earlier stream, or an earlier start, had heard the agent.
    last_heard: Option<u64>,
    /// The Unix millisecond at which the latest stream began.
    attached_at: Option<u64>,
    /// When the plugins that outlived a restart have had their time to come back.
    roll_call: Option<Duration>,
}

pub(super) fn feed(config: &Config, is_recorded: bool) -> Option<Box<dyn Feed>> {
    let server = config.profile.server?;
    let stream = config.bridge.filter(|_| !is_recorded).map(|_| Stream::new(config, server));
    Some(Box::new(OpenCode {
        stream,
        plugins: Plugins { are_served: config.plugins, ..Plugins::default() },
        hold: config.attention_timeout,
        launches: (config.plugins && config.starting.is_some()).then(Launches::default),
        ..OpenCode::default()
    }))
}

impl Feed for OpenCode {
    fn input(&mut self, input: Input<'_>, cx: &mut Context) -> bool {
        match (input, &mut self.stream) {
            (Input::Data { id, bytes }, Some(stream)) if stream.owns(id) => {
                self.stream_data(bytes, cx)
            }
            (Input::Opened { id, status, content_type }, Some(stream)) if stream.owns(id) => {
                stream.opened(status, content_type, &mut cx.effects)
            }
            (Input::Done { id, result }, Some(stream)) if stream.owns(id) => {
                stream.closed(result, &mut cx.effects)
            }
            (Input::PluginConnected { id }, _) => self.plugins.connect(id, &mut cx.effects),
            (Input::Data { id, bytes }, _) if self.plugins.has(id) => {
                self.plugin_data(id, bytes, cx)
            }
            (Input::Done { id, .. }, _) if self.plugins.has(id) => {
                self.plugins.connected.remove(&id);
                cx.effects.close(id);
                self.reconciler(cx).look_again(Link::Connection(id));
                self.abandon(Link::Connection(id), None, &Outcome::Unknown, cx);
            }
            // The plugin leaves the trace of a denial whether or not it has a link.
            (Input::Missed(lines), _) => {
                traces::recover(lines, |line| line.denied.is_none(), |_, _, _| false, cx);
            }
            _ => return false,
        }
        true
    }

    fn answered(&mut self, id: Id, _: &Purpose, reply: &Reply, cx: &mut Context) {
        self.launches.iter_mut().for_each(|launches| launches.answered(id, reply, cx));
        let of_stream =
            self.stream.as_mut().and_then(|stream| stream.lookups.in_flight.remove(&id));
        let Some(lookup) = of_stream.or_else(|| self.plugin_lookups.remove(&id)) else { return };
        // Frames that are kept back are older than a list, and go first.
        if lookup.is_list() {
            self.end_contests(Duration::MAX, cx);
        }
        if let Some(slot) = self.reconciler(cx).may_end(&lookup) {
            cx.settle(slot);
        }
        self.reconciler(cx).looked_up(lookup, reply);
    }

    fn meet(&mut self, slot: Slot, link: Link, need: &Need, cx: &mut Context) {
        match (need, link) {
            (Need::Hold { ask, is_held }, Link::Connection(id)) if self.plugins.has(id) => {
                cx.effects.send(id, plugin::hold(ask, *is_held));
            }
            (Need::Read(read), _) => drop(self.reconciler(cx).look_up(slot, *read, None)),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let contest = self.contests.earliest().map(|(deadline, _)| deadline);
        let launch = self.launches.as_ref().and_then(Launches::deadline);
        let own = [contest, launch, self.roll_call].into_iter().flatten();
        self.stream.iter().map(Stream::deadline).chain(own).min()
    }

    fn tick(&mut self, cx: &mut Context) {
        self.end_contests(cx.effects.now, cx);
        if self.roll_call.take_if(|at| *at <= cx.effects.now).is_some() {
            for slot in cx.sessions.select(|session| session.link == Link::None) {
                // At its own time, or an old session would look active.
                cx.at_time(cx.sessions[slot].past.last_heard, |cx| self.note_if_deserted(slot, cx));
            }
        }
        let Some(stream) = &mut self.stream else { return };
        stream.tick(&mut cx.effects);
        let has_settled = std::mem::take(&mut stream.has_settled);
        if std::mem::take(&mut stream.was_lost) {
            self.stream_lost(cx);
        }
        if has_settled {
            cx.sessions.wake_commands();
        }
    }

    fn tend(&mut self, cx: &mut Context) {
        self.launches.iter_mut().for_each(|launches| launches.tend(&self.plugins, cx));
        if let Some(stream) = self.stream.as_mut().filter(|_| cx.sessions.needs.is_empty()) {
            stream.pump(cx.sessions.turn, &mut cx.effects);
        }
    }

    fn flush(&mut self, cx: &mut Context) {
        self.launches.iter_mut().for_each(|launches| launches.give_up(cx));
        self.end_contests(Duration::MAX, cx);
    }

    fn stop(mut self: Box<Self>, effects: &mut Effects) {
        self.stream.iter_mut().for_each(|stream| stream.hang_up(effects));
        self.plugins.connected.keys().for_each(|link| effects.close(*link));
    }

    fn restore(&mut self, event: &Event, _: &Record) {
        if !event.kind().starts_with("x.") {
            self.last_heard = self.last_heard.max(Some(event.unix_millis()));
        }
    }

    fn resume(&mut self, cx: &mut Context) {
        self.launches.iter_mut().for_each(|launches| launches.review_later(&cx.effects));
        self.roll_call = self
            .last_heard
            .filter(|_| cx.config.accept_prompts)
            .map(|_| cx.effects.after(ADOPTION));
    }

    fn report(&self, health: &mut Health) {
        (health.source, health.plugins) = (self.is_attached(), self.plugins.connected.len());
    }

    fn replay(&mut self, frame: Result<&[u8], TooLarge>, cx: &mut Context) -> bool {
        self.frame(STREAM, frame, cx)
    }
}

impl OpenCode {
    fn is_attached(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.generation.is_some())
    }

    fn reconciler<'a>(&'a mut self, cx: &'a mut Context) -> Reconciler<'a> {
        let Context { config, sessions, effects, .. } = cx;
        Reconciler { feed: self, config, sessions, effects }
    }

    /// The server may well go on, and the next attach will tell.
    fn stream_lost(&mut self, cx: &mut Context) {
        self.last_heard =
            self.attached_at.max(cx.effects.unix_millis().checked_sub(SILENCE_MILLIS));
        self.end_contests(Duration::MAX, cx);
        // Held any longer, its frames would pass for newer than the lists of the next attach.
        for slot in cx.sessions.select(|it| it.link == STREAM && it.attempts.is_holding()) {
            cx.settle(slot);
        }
        for slot in cx.sessions.select(|it| it.link == STREAM && it.has_open_work()) {
            cx.change(slot, Session::lose_sight);
        }
    }
}

/// Whether it has open work from before the start, which its plugin has yet to speak for.
fn awaits_plugin(session: &Session) -> bool {
    session.link == Link::None && session.channel == Channel::Plugin && session.has_open_work()
}
