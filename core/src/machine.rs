//! The machine: routes each input to the part that owns it, and keeps the timers.

use std::time::Duration;

use crate::aep::{Severity, grammar};
use crate::control::{self, accepted_kinds, enforce, query};
use crate::effects::Effects;
use crate::exchange::Purpose;
use crate::feed::{Context, Feed, Feeds};
use crate::json::Object;
use crate::restore::{self, Restoration};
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
    pub(crate) cx: Context,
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
        let uplink = config.relay.then(|| Uplink::new(&config, &accepted_kinds(&config, &feeds)));
        let effects = Effects::new(start, config.relay);
        let cx = Context { sessions: Sessions::new(&config, start.epoch), config, effects, feeds };
        Self { cx, uplink, journal_error: None, phase: Phase::Restoring(Restoration::default()) }
    }

    /// Takes one input. `now` is monotonic time since the start; a step backwards is ignored.
    pub fn handle(&mut self, now: Duration, input: Input<'_>) {
        let Self { cx, uplink, phase, .. } = self;
        cx.effects.now = cx.effects.now.max(now);
        match (&mut *phase, input) {
            (Phase::Restoring(restoration), Input::Restore { channel, line }) => {
                return restoration.line(channel, line, uplink.as_mut(), cx);
            }
            (Phase::Restoring(_), Input::RestoreDirectory { session, directory }) => {
                return restore::directory(session, directory, cx);
            }
            (Phase::Restoring(restoration), _) => {
                std::mem::take(restoration).finish(cx);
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
        self.cx.effects.queue.pop_front()
    }

    /// When the machine next needs an [`Input::Tick`], on the clock of `now`.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let Context { sessions, effects, feeds, .. } = &self.cx;
        let phase = match self.phase {
            _ if !effects.queue.is_empty() => return Some(effects.now),
            Phase::Restoring(_) => return Some(effects.now),
            Phase::Running => None,
            Phase::Stopping(deadline) => Some(deadline),
            Phase::Stopped => return None,
        };
        let deadlines = [
            phase,
            feeds.iter().filter_map(Feed::deadline).min(),
            self.uplink.as_ref().map(Uplink::deadline),
            effects.exchanges.earliest().map(|(deadline, _)| deadline),
            sessions.earliest().map(|(deadline, _)| deadline),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// The state of the links, for `/healthz`.
    pub fn health(&self) -> Health {
        let Self { cx: Context { config, effects, feeds, .. }, uplink, .. } = self;
        let mut health = Health {
            agent: config.profile.name,
            ok: self.journal_error.is_none(),
            relay: uplink.as_ref().is_some_and(Uplink::is_ready),
            control: config.gate_is_on(),
            primary: config.bridge == Some(Mode::Primary),
            journal_error: self.journal_error.clone(),
            malformed: effects.malformed,
            over_limit: effects.over_limit,
            dropped: uplink.as_ref().map_or(0, |uplink| uplink.outbox.dropped),
            ..Health::default()
        };
        feeds.iter().for_each(|feed| feed.report(&mut health));
        if config.bridge.is_some() { health } else { health.of_daemon() }
    }

    fn take(&mut self, input: Input<'_>) {
        let cx = &mut self.cx;
        if cx.any_feed(|feed, cx| feed.input(input, cx)) {
            return;
        }
        if let Input::Opened { id, .. } | Input::Data { id, .. } | Input::Done { id, .. } = input
            && let Some(uplink) = self.uplink.as_mut().filter(|uplink| uplink.owns(id))
        {
            return hear_relay(uplink, input, cx);
        }
        let effects = &mut cx.effects;
        match input {
            Input::Opened { id, status, content_type } => {
                effects.exchanges.opened(id, status, content_type)
            }
            Input::Data { id, bytes } if !effects.exchanges.data(id, bytes) => {
                effects.refuse("a response", limits::FRAME_BYTES, "bytes");
                self.give_up(id, "the response is too large");
            }
            Input::Done { id, result } => self.finish(id, result),
            Input::PluginConnected { id } => effects.close(id),
            Input::Command(json) => control::command(json, cx),
            Input::JournalState(state) => self.journal_state(state),
            Input::WallClock(time) => effects.clock.set(effects.now, time),
            Input::Announce { kind, data } => announce(kind, data, cx),
            Input::Policy(policy) => enforce(policy, cx),
            Input::Stop if matches!(self.phase, Phase::Running) => self.begin_stop(),
            Input::Tick | Input::Stop | Input::Data { .. } | Input::Missed(_) => {}
            Input::Restore { .. } | Input::RestoreDirectory { .. } => {}
        }
    }

    /// An exchange is over.
    fn finish(&mut self, id: Id, result: Result<(), Failure<'_>>) {
        let cx = &mut self.cx;
        let Some((purpose, reply)) = cx.finish(id, result) else { return };
        match (&purpose, &mut self.uplink) {
            (Purpose::Post, Some(uplink)) => uplink.posted(&reply, &mut cx.effects),
            (Purpose::Backfill, Some(uplink)) => uplink.backfilled(&reply, &mut cx.effects),
            (Purpose::Query(kind, socket, number), _) => {
                let frame = query::answer(kind, *number, &reply, cx.sessions.mapper.gate());
                cx.effects.send(*socket, frame)
            }
            (Purpose::Recall(command), _) => control::recalled(command, &reply, cx),
            (Purpose::Tally(session), _) => changes::tell(session, &reply, cx),
            (Purpose::MachineSync(command), _) => control::synced(command, &reply, cx),
            (Purpose::Sync(_), _) => {}
            _ => cx.each_feed(|feed, cx| feed.answered(id, &purpose, &reply, cx)),
        }
        // Before any timer, since a command that is ready has not been waited for in vain.
        control::meet_needs(cx);
    }

    fn give_up(&mut self, id: Id, reason: &str) {
        self.cx.effects.push(Effect::Close { id });
        self.finish(id, Err(Failure::Broken(reason)));
    }

    fn run_timers(&mut self) {
        while let Some((deadline, id)) = self.cx.effects.exchanges.earliest()
            && deadline <= self.cx.effects.now
        {
            self.give_up(id, "timed out");
        }
        self.cx.each_feed(|feed, cx| feed.tick(cx));
        run_session_timers(&mut self.cx);
        self.uplink.iter_mut().for_each(|uplink| uplink.tick(&mut self.cx.effects));
    }

    fn pump(&mut self) {
        let Self { cx, uplink, phase, .. } = self;
        loop {
            cx.each_feed(|feed, cx| feed.tend(cx));
            // What a feed tells late can show that a session's timer has passed.
            run_session_timers(cx);
            if cx.sessions.needs.is_empty() {
                break;
            }
            changes::ask(cx);
            if !control::meet_needs(cx) {
                for (slot, link, need) in std::mem::take(&mut cx.sessions.needs) {
                    cx.each_feed(|feed, cx| feed.meet(slot, link, &need, cx));
                }
            }
        }
        let effects = &mut cx.effects;
        uplink.iter_mut().for_each(|it| it.pump(!matches!(phase, Phase::Running), effects));
        if let Phase::Stopping(deadline) = *phase
            && (deadline <= effects.now
                || uplink.as_ref().is_none_or(|uplink| uplink.is_delivered() || !uplink.is_ready()))
        {
            uplink.iter_mut().for_each(|uplink| uplink.stop(effects));
            effects.push(Effect::Stopped);
            *phase = Phase::Stopped;
        }
    }

    fn begin_stop(&mut self) {
        let cx = &mut self.cx;
        cx.each_feed(|feed, cx| feed.flush(cx));
        control::stop(cx);
        for slot in cx.sessions.select(Session::has_loose_ends) {
            cx.settle(slot);
            cx.change(slot, |session, writer| {
                session.attempts.expire(Duration::MAX, writer);
                session.lose_sight(writer);
            });
        }
        cx.feeds.stop(&mut cx.effects);
        self.phase = Phase::Stopping(cx.effects.after(STOP_TIMEOUT));
    }

    fn journal_state(&mut self, state: Result<(), &str>) {
        let was_failing =
            std::mem::replace(&mut self.journal_error, state.err().map(str::to_owned)).is_some();
        match state {
            Err(cause) if !was_failing => {
                let message =
                    format!("{cause}; commands are refused until the journal can be written");
                self.cx.effects.notice(Severity::Error, None, &message);
            }
            Ok(()) if was_failing => {
                self.cx.effects.notice(Severity::Info, None, "the journal is being written again")
            }
            _ => {}
        }
    }
}

fn hear_relay(uplink: &mut Uplink, input: Input<'_>, cx: &mut Context) {
    let Context { config, effects, feeds, sessions } = cx;
    match input {
        Input::Opened { id, status, .. } => uplink.opened(id, status, effects),
        Input::Done { result, .. } => uplink.closed(result, effects),
        Input::Data { id, bytes } => match uplink.hear(id, bytes, effects) {
            Heard::Hello => uplink.outbox.rewind(
                (sessions.iter().flat_map(|session| session.claims(config.takes_prompts())))
                    .chain(feeds.iter().flat_map(Feed::claims))
                    .chain(sessions.policy.claim()),
            ),
            Heard::Event => control::command(&String::from_utf8_lossy(bytes), cx),
            Heard::Query => query::ask(id, bytes, config, effects),
            Heard::Nothing => {}
        },
        _ => {}
    }
}

fn run_session_timers(cx: &mut Context) {
    let now = cx.effects.now;
    while let Some((_, slot)) = cx.sessions.earliest().filter(|(at, _)| *at <= now) {
        cx.sessions.settle(slot, now, &mut cx.effects);
        cx.change(slot, Session::expire);
    }
}

/// An event that the host has composed.
fn announce(kind: &'static str, data: &str, cx: &mut Context) {
    let is_own =
        kind.starts_with("x.tapline.") && grammar::is_type(kind) && !grammar::is_command(kind);
    match Object::parse(data).filter(|_| is_own) {
        Some(data) => drop(cx.emit_own(kind, data, None)),
        None => cx.effects.skip_malformed("announcement", kind),
    }
}
