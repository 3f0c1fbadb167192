//! The machine: routes each input to the part that owns it, and keeps the timers.

use std::time::Duration;

use crate::aep::{Severity, grammar};
use crate::control::{Dispatcher, accepted_kinds, enforce, query};
use crate::effects::Effects;
use crate::exchange::Purpose;
use crate::feed::{Context, Feed, Feeds};
use crate::framing::TooLarge;
use crate::json::Object;
use crate::restore::Restoration;
use crate::session::{Session, Sessions};
use crate::uplink::{Heard, Uplink};
use crate::{Config, Effect, Failure, Health, Id, Input, Mode, Start, changes, limits};

/// How long a stop waits for the relay to confirm the last events.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// Watches one agent, through its server, its plugins or its hooks, and carries out commands.
///
/// After each [`handle`](Self::handle), drain [`poll_effect`](Self::poll_effect), then sleep until
/// [`poll_timeout`](Self::poll_timeout) or the next input. Effects only queue, so handling an input
/// in the middle of draining is safe.
#[derive(Debug)]
pub struct Machine {
    config: Config,
    effects: Effects,
    feeds: Feeds,
    sessions: Sessions,
    uplink: Option<Uplink>,
    journal_error: Option<String>,
    phase: Phase,
}

#[derive(Debug)]
enum Phase {
    Restoring(Restoration),
    Running,
    Stopping(Duration),
    Stopped,
}

impl Machine {
    /// A machine that starts on its first input other than a restore.
    pub fn new(config: Config, start: Start) -> Self {
        Self::assemble(config, start, false)
    }

    /// A machine whose stream `is_recorded` opens none of its own.
    pub(crate) fn assemble(config: Config, start: Start, is_recorded: bool) -> Self {
        let feeds = Feeds::new(&config, is_recorded);
        Self {
            effects: Effects::new(start, config.relay),
            sessions: Sessions::new(&config, start.epoch),
            uplink: config.relay.then(|| Uplink::new(&config, &accepted_kinds(&config, &feeds))),
            journal_error: None,
            phase: Phase::Restoring(Restoration::default()),
            feeds,
            config,
        }
    }

    /// Takes one input. `now` is monotonic time since the start; a step backwards is ignored.
    pub fn handle(&mut self, now: Duration, input: Input<'_>) {
        self.effects.now = self.effects.now.max(now);
        let Self { config, effects, feeds, sessions, uplink, phase, .. } = self;
        let cx = &mut Context::new(config, sessions, effects);
        match (&mut *phase, input) {
            (Phase::Restoring(restoration), Input::Restore { channel, line }) => {
                return restoration.line(channel, line, feeds, uplink.as_mut(), cx);
            }
            (Phase::Restoring(_), Input::RestoreDirectory { session, directory }) => {
                return Restoration::directory(session, directory, feeds, cx);
            }
            (Phase::Restoring(restoration), _) => {
                std::mem::take(restoration).finish(feeds, cx);
                *phase = Phase::Running;
            }
            (Phase::Stopped, _) => return,
            _ => {}
        }
        self.take(input);
        self.run_timers();
        self.pump();
    }

    /// The next thing to do.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.queue.pop_front()
    }

    /// When the machine next needs an [`Input::Tick`], on the clock of `now`.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let phase = match self.phase {
            _ if !self.effects.queue.is_empty() => return Some(self.effects.now),
            Phase::Restoring(_) => return Some(self.effects.now),
            Phase::Running => None,
            Phase::Stopping(deadline) => Some(deadline),
            Phase::Stopped => return None,
        };
        let deadlines = [
            phase,
            self.feeds.iter().filter_map(Feed::deadline).min(),
            self.uplink.as_ref().map(Uplink::deadline),
            self.effects.exchanges.earliest().map(|(deadline, _)| deadline),
            self.next_session_timer(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// The state of the links, for `/healthz`.
    pub fn health(&self) -> Health {
        let Self { config, uplink, effects, .. } = self;
        let mut health = Health {
            agent: config.profile.name,
            ok: self.journal_error.is_none(),
            relay: uplink.as_ref().is_some_and(Uplink::is_ready),
            control: config.gate_is_on(),
            primary: config.bridge == Some(Mode::Primary),
            journal_error: self.journal_error.clone(),
            malformed: effects.malformed,
            over_limit: effects.over_limit,
            dropped: uplink.as_ref().map_or(0, Uplink::dropped),
            ..Health::default()
        };
        self.feeds.iter().for_each(|feed| feed.report(&mut health));
        if config.bridge.is_some() { health } else { health.of_daemon() }
    }

    pub(crate) fn next_session_timer(&self) -> Option<Duration> {
        self.sessions.earliest().map(|(deadline, _)| deadline)
    }

    /// Returns whether the frame could be read.
    pub(crate) fn recorded_frame(&mut self, frame: Result<&[u8], TooLarge>) -> bool {
        self.any_feed(|feed, cx| feed.replay(frame, cx))
    }

    fn dispatcher(&mut self) -> Dispatcher<'_> {
        let Self { config, effects, feeds, sessions, .. } = self;
        Dispatcher { feeds, cx: Context::new(config, sessions, effects) }
    }

    fn any_feed(&mut self, call: impl FnMut(&mut dyn Feed, &mut Context<'_>) -> bool) -> bool {
        let Dispatcher { feeds, mut cx } = self.dispatcher();
        feeds.any(&mut cx, call)
    }

    fn each_feed(&mut self, call: impl FnMut(&mut dyn Feed, &mut Context<'_>)) {
        let Dispatcher { feeds, mut cx } = self.dispatcher();
        feeds.each(&mut cx, call)
    }

    fn take(&mut self, input: Input<'_>) {
        if self.any_feed(|feed, cx| feed.input(input, cx)) {
            return;
        }
        let effects = &mut self.effects;
        let uplink = |id| self.uplink.as_ref().is_some_and(|uplink| uplink.owns(id));
        match input {
            Input::Opened { id, .. } | Input::Data { id, .. } | Input::Done { id, .. }
                if uplink(id) =>
            {
                self.hear_relay(input)
            }
            Input::Opened { id, status, content_type } => {
                effects.exchanges.opened(id, status, content_type)
            }
            Input::Data { id, bytes } if !effects.exchanges.data(id, bytes) => {
                effects.refuse("a response", limits::FRAME_BYTES, "bytes");
                self.give_up(id, "the response is too large");
            }
            Input::Done { id, result } => self.finish(id, result),
            Input::PluginConnected { id } => effects.close(id),
            Input::Command(json) => self.dispatcher().command(json),
            Input::JournalState(state) => self.journal_state(state),
            Input::WallClock(time) => effects.clock.set(effects.now, time),
            Input::Announce { kind, data } => self.announce(kind, data),
            Input::Policy(policy) => enforce(policy, &mut self.dispatcher().cx),
            Input::Stop if matches!(self.phase, Phase::Running) => self.begin_stop(),
            Input::Tick | Input::Stop | Input::Data { .. } | Input::Missed(_) => {}
            Input::Restore { .. } | Input::RestoreDirectory { .. } => {}
        }
    }

    fn hear_relay(&mut self, input: Input<'_>) {
        let Self { config, effects, feeds, sessions, uplink: Some(uplink), .. } = self else {
            return;
        };
        match input {
            Input::Opened { id, status, .. } => uplink.opened(id, status, effects),
            Input::Done { result, .. } => uplink.closed(result, effects),
            Input::Data { id, bytes } => match uplink.hear(id, bytes, effects) {
                Heard::Hello => uplink.rewind(
                    (sessions.iter().flat_map(|session| session.claims(config.takes_prompts())))
                        .chain(feeds.iter().flat_map(Feed::claims))
                        .chain(sessions.policy.claim()),
                ),
                Heard::Event => self.dispatcher().command(&String::from_utf8_lossy(bytes)),
                Heard::Query => query::ask(id, bytes, config, effects),
                Heard::Nothing => {}
            },
            _ => {}
        }
    }

    /// An exchange is over.
    fn finish(&mut self, id: Id, result: Result<(), Failure<'_>>) {
        let Some((purpose, reply)) = self.dispatcher().cx.finish(id, result) else { return };
        match (&purpose, &mut self.uplink) {
            (Purpose::Post, Some(uplink)) => uplink.posted(&reply, &mut self.effects),
            (Purpose::Backfill, Some(uplink)) => uplink.backfilled(&reply, &mut self.effects),
            (Purpose::Query(kind, socket, number), _) => {
                let frame = query::answer(kind, *number, &reply, self.sessions.mapper.gate());
                self.effects.send(*socket, frame)
            }
            (Purpose::Recall(command), _) => self.dispatcher().recalled(command, &reply),
            (Purpose::Tally(session), _) => {
                changes::tell(session, &reply, &mut self.dispatcher().cx)
            }
            (Purpose::MachineSync(command), _) => self.dispatcher().synced(command, &reply),
            (Purpose::Sync(_), _) => {}
            _ => self.each_feed(|feed, cx| feed.answered(id, &purpose, &reply, cx)),
        }
        // Before any timer, since a command that is ready has not been waited for in vain.
        self.dispatcher().meet_needs();
    }

    fn give_up(&mut self, id: Id, reason: &str) {
        self.effects.push(Effect::Close { id });
        self.finish(id, Err(Failure::Broken(reason)));
    }

    fn run_timers(&mut self) {
        let now = self.effects.now;
        while let Some((_, id)) = self.effects.exchanges.earliest().filter(|(at, _)| *at <= now) {
            self.give_up(id, "timed out");
        }
        self.each_feed(|feed, cx| feed.tick(cx));
        self.run_session_timers();
        if let Some(uplink) = &mut self.uplink {
            uplink.tick(&mut self.effects);
        }
    }

    fn run_session_timers(&mut self) {
        let now = self.effects.now;
        while let Some((_, slot)) = self.sessions.earliest().filter(|(at, _)| *at <= now) {
            self.sessions.settle(slot, now, &mut self.effects);
            self.sessions.change(slot, &mut self.effects, Session::expire);
        }
    }

    /// What a feed tells late can show that a session's timer has passed.
    fn tend_feeds(&mut self) {
        self.each_feed(|feed, cx| feed.tend(cx));
        self.run_session_timers();
    }

    fn pump(&mut self) {
        self.tend_feeds();
        while !self.sessions.needs.is_empty() {
            changes::ask(&mut self.dispatcher().cx);
            if !self.dispatcher().meet_needs() {
                for (slot, link, need) in std::mem::take(&mut self.sessions.needs) {
                    self.each_feed(|feed, cx| feed.meet(slot, link, &need, cx));
                }
            }
            self.tend_feeds();
        }
        let Self { uplink, effects, .. } = self;
        if let Some(uplink) = uplink {
            uplink.pump(!matches!(self.phase, Phase::Running), effects);
        }
        if let Phase::Stopping(deadline) = self.phase
            && (deadline <= effects.now
                || uplink.as_ref().is_none_or(|uplink| uplink.is_delivered() || !uplink.is_ready()))
        {
            if let Some(uplink) = uplink {
                uplink.stop(effects);
            }
            effects.push(Effect::Stopped);
            self.phase = Phase::Stopped;
        }
    }

    fn begin_stop(&mut self) {
        self.each_feed(|feed, cx| feed.flush(cx));
        self.dispatcher().stop();
        for slot in self.sessions.select(Session::has_loose_ends) {
            self.sessions.settle(slot, Duration::MAX, &mut self.effects);
            self.sessions.change(slot, &mut self.effects, |session, writer| {
                session.attempts.expire(Duration::MAX, writer);
                session.lose_sight(writer);
            });
        }
        self.feeds.stop(&mut self.effects);
        self.phase = Phase::Stopping(self.effects.after(STOP_TIMEOUT));
    }

    /// An event that the host has composed.
    fn announce(&mut self, kind: &'static str, data: &str) {
        let is_own =
            kind.starts_with("x.tapline.") && grammar::is_type(kind) && !grammar::is_command(kind);
        match Object::parse(data).filter(|_| is_own) {
            Some(data) => drop(self.sessions.emit_own(kind, data, None, &mut self.effects)),
            None => self.effects.skip_malformed("announcement", kind),
        }
    }

    fn journal_state(&mut self, state: Result<(), &str>) {
        let was_failing =
            std::mem::replace(&mut self.journal_error, state.err().map(str::to_owned)).is_some();
        match state {
            Err(cause) if !was_failing => {
                let message =
                    format!("{cause}; commands are refused until the journal can be written");
                self.effects.notice(Severity::Error, None, &message);
            }
            Ok(()) if was_failing => {
                self.effects.notice(Severity::Info, None, "the journal is being written again")
            }
            _ => {}
        }
    }
}
