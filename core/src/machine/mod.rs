//! The machine: routes each input to the part that owns it, and keeps the timers.

mod commands;
mod intake;
mod reconcile;
mod restore;

use std::time::Duration;

use crate::aep::{Event, Severity};
use crate::bridge::Bridge;
use crate::control::Ledger;
use crate::emitter::Emitter;
use crate::exchange::Purpose;
use crate::plugins::Plugins;
use crate::session::{Session, Sessions, Slot};
use crate::uplink::{Heard, Uplink};
use crate::{Channel, Config, Effect, Failure, Health, Id, Input, Mode, Start, limits};

/// How long a stop waits for the relay to confirm the last events.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// Watches one agent, through its server, its plugins or both, and carries out commands.
///
/// After each [`handle`](Self::handle), drain [`poll_effect`](Self::poll_effect), then sleep until
/// [`poll_timeout`](Self::poll_timeout) or the next input. Effects only queue, so handling an input
/// in the middle of draining is safe.
#[derive(Debug)]
pub struct Machine {
    emitter: Emitter,
    sessions: Sessions,
    ledger: Ledger,
    bridge: Option<Bridge>,
    plugins: Plugins,
    journal_error: Option<String>,
    phase: Phase,
}

#[derive(Debug)]
enum Phase {
    /// With the journalled commands that have no ack so far.
    Restoring(Vec<(Channel, Event)>),
    Running,
    Stopping(Duration),
    Stopped,
}

impl Machine {
    /// A machine that starts on its first input other than a restore.
    pub fn new(config: Config, start: Start) -> Self {
        Self {
            bridge: config.bridge.map(|_| Bridge::new(config.profile)),
            ..Self::detached(config, start)
        }
    }

    /// A machine that opens no stream of its own.
    pub(crate) fn detached(config: Config, start: Start) -> Self {
        Self {
            emitter: Emitter::new(config, start),
            sessions: Sessions::default(),
            ledger: Ledger::default(),
            bridge: None,
            plugins: Plugins::default(),
            journal_error: None,
            phase: Phase::Restoring(Vec::new()),
        }
    }

    /// Takes one input. `now` is monotonic time since the start; a step backwards is ignored.
    pub fn handle(&mut self, now: Duration, input: Input<'_>) {
        self.emitter.outside.now = self.emitter.outside.now.max(now);
        match (&self.phase, input) {
            (Phase::Restoring(_), Input::Restore { channel, line }) => {
                return self.restore(channel, line);
            }
            (Phase::Restoring(_), Input::RestoreDirectory { session, directory }) => {
                return self.restore_directory(session, directory);
            }
            (Phase::Restoring(_), _) => self.finish_restoring(),
            (Phase::Stopped, _) => return,
            _ => {}
        }
        self.take(input);
        self.run_timers();
        self.pump();
    }

    /// The next thing to do.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.emitter.outside.effects.pop_front()
    }

    /// When the machine next needs an [`Input::Tick`], on the clock of `now`.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let outside = &self.emitter.outside;
        let phase = match self.phase {
            _ if !outside.effects.is_empty() => return Some(outside.now),
            Phase::Restoring(_) => return Some(outside.now),
            Phase::Running => None,
            Phase::Stopping(deadline) => Some(deadline),
            Phase::Stopped => return None,
        };
        let deadlines = [
            phase,
            self.bridge.as_ref().map(Bridge::deadline),
            self.emitter.uplink.as_ref().map(Uplink::deadline),
            outside.exchanges.earliest().map(|(deadline, _)| deadline),
            self.next_session_timer(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// The state of the links, for `/healthz`.
    pub fn health(&self) -> Health {
        let Emitter { config, uplink, outside, .. } = &self.emitter;
        let health = Health {
            agent: config.profile.name,
            ok: self.journal_error.is_none(),
            relay: uplink.as_ref().is_some_and(Uplink::is_ready),
            source: self.is_attached(),
            control: config.gate_is_on(),
            primary: config.bridge == Some(Mode::Primary),
            plugins: self.plugins.len(),
            journal_error: self.journal_error.clone(),
            malformed: outside.malformed,
            over_limit: outside.over_limit,
            dropped: uplink.as_ref().map_or(0, Uplink::dropped),
        };
        if config.bridge.is_some() { health } else { health.of_daemon() }
    }

    pub(crate) fn next_session_timer(&self) -> Option<Duration> {
        self.sessions.earliest().map(|(deadline, _)| deadline)
    }

    fn take(&mut self, input: Input<'_>) {
        let Emitter { uplink, outside, .. } = &mut self.emitter;
        match input {
            Input::Opened { id, status, content_type } => match (&mut self.bridge, uplink) {
                (Some(bridge), _) if bridge.owns(id) => {
                    bridge.opened(status, content_type, outside)
                }
                (_, Some(uplink)) if uplink.owns(id) => uplink.opened(id, status, outside),
                _ => outside.exchanges.opened(id, status, content_type),
            },
            Input::Data { id, bytes } => self.data(id, bytes),
            Input::Done { id, result } => self.done(id, result),
            Input::PluginConnected { id } if self.emitter.config.plugins && self.is_running() => {
                self.plugins.connect(id, &mut self.emitter.outside);
            }
            Input::PluginConnected { id } => self.emitter.outside.close(id),
            Input::Command(json) => self.command(json),
            Input::JournalState(state) => self.journal_state(state),
            Input::WallClock(time) => self.emitter.clock.set(self.emitter.outside.now, time),
            Input::Stop if self.is_running() => self.begin_stop(),
            Input::Tick | Input::Stop | Input::Restore { .. } | Input::RestoreDirectory { .. } => {}
        }
    }

    fn data(&mut self, id: Id, bytes: &[u8]) {
        let Emitter { uplink, outside, .. } = &mut self.emitter;
        if self.bridge.as_ref().is_some_and(|bridge| bridge.owns(id)) {
            self.stream_data(bytes);
        } else if let Some(uplink) = uplink.as_mut().filter(|uplink| uplink.owns(id)) {
            match uplink.hear(id, bytes, outside) {
                Heard::Hello => uplink.rewind(self.sessions.iter().flat_map(Session::claims)),
                Heard::Event => self.command(&String::from_utf8_lossy(bytes)),
                Heard::Nothing => {}
            }
        } else if self.plugins.get_mut(id).is_some() {
            self.plugin_data(id, bytes);
        } else if !outside.exchanges.data(id, bytes) {
            outside.refuse("a response", limits::FRAME_BYTES, "bytes");
            self.give_up(id, "the response is too large");
        }
    }

    fn done(&mut self, id: Id, result: Result<(), Failure<'_>>) {
        let Emitter { uplink, outside, .. } = &mut self.emitter;
        if let Some(bridge) = self.bridge.as_mut().filter(|bridge| bridge.owns(id)) {
            bridge.closed(result, outside);
        } else if let Some(uplink) = uplink.as_mut().filter(|uplink| uplink.owns(id)) {
            uplink.closed(result, outside);
        } else if let Some((purpose, reply)) = outside.exchanges.finish(id, result) {
            match (purpose, uplink) {
                (Purpose::Record(session), _) => self.recorded(&session, id, &reply),
                (Purpose::Write(session), _) => self.written(&session, id, &reply),
                (Purpose::Lookup(lookup), _) => self.looked_up(id, lookup, &reply),
                (Purpose::Post, Some(uplink)) => uplink.posted(&reply, outside),
                (Purpose::Backfill, Some(uplink)) => uplink.backfilled(&reply, outside),
                (Purpose::Post | Purpose::Backfill, None) => {}
            }
        } else if self.plugins.get_mut(id).is_some() {
            self.plugin_gone(id);
        }
    }

    fn give_up(&mut self, id: Id, reason: &str) {
        self.emitter.outside.push(Effect::Close { id });
        self.done(id, Err(Failure::Broken(reason)));
    }

    fn run_timers(&mut self) {
        let now = self.emitter.outside.now;
        while let Some((_, slot)) =
            self.sessions.earliest().filter(|(deadline, _)| *deadline <= now)
        {
            self.settle(slot, now);
            self.change(slot, Session::expire);
        }
        while let Some((_, id)) =
            self.emitter.outside.exchanges.earliest().filter(|(deadline, _)| *deadline <= now)
        {
            self.give_up(id, "timed out");
        }
        if let Some(bridge) = &mut self.bridge {
            bridge.tick(&mut self.emitter.outside);
        }
        if let Some(uplink) = &mut self.emitter.uplink {
            uplink.tick(&mut self.emitter.outside);
        }
    }

    fn pump(&mut self) {
        let now = self.emitter.outside.now;
        for id in self.bridge.as_mut().map(|bridge| bridge.take_deferred(now)).unwrap_or_default() {
            self.done(id, Ok(()));
        }
        let is_stopping = !self.is_running();
        let Emitter { uplink, outside, turn, .. } = &mut self.emitter;
        if let Some(bridge) =
            self.bridge.as_mut().filter(|bridge| bridge.subscribing_until.is_none())
        {
            bridge.survey.pump(*turn, outside);
        }
        if let Some(uplink) = uplink {
            uplink.pump(is_stopping, outside);
        }
        if let Phase::Stopping(deadline) = self.phase
            && (deadline <= outside.now
                || uplink.as_ref().is_none_or(|uplink| uplink.is_delivered() || !uplink.is_ready()))
        {
            if let Some(uplink) = uplink {
                uplink.stop(outside);
            }
            outside.push(Effect::Stopped);
            self.phase = Phase::Stopped;
        }
    }

    /// Open runs and requests stay open: the agent goes on, and the next start adopts them.
    fn begin_stop(&mut self) {
        for slot in self.sessions.select(|session| !session.attempts.is_empty()) {
            self.settle(slot, Duration::MAX);
        }
        let outside = &mut self.emitter.outside;
        if let Some(mut bridge) = self.bridge.take() {
            bridge.hang_up(outside);
        }
        std::mem::take(&mut self.plugins).ids().into_iter().for_each(|id| outside.close(id));
        self.phase = Phase::Stopping(outside.after(STOP_TIMEOUT));
    }

    fn journal_state(&mut self, state: Result<(), &str>) {
        let was_failing =
            std::mem::replace(&mut self.journal_error, state.err().map(str::to_owned)).is_some();
        let outside = &mut self.emitter.outside;
        match state {
            Err(cause) if !was_failing => {
                outside.notice(
                    Severity::Error,
                    None,
                    &format!("{cause}; commands are refused until the journal can be written"),
                );
            }
            Ok(()) if was_failing => {
                outside.notice(Severity::Info, None, "the journal is being written again")
            }
            _ => {}
        }
    }

    fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    fn is_attached(&self) -> bool {
        self.bridge.as_ref().is_some_and(|bridge| bridge.generation.is_some())
    }

    /// The way to change a session, since any change can move its timer.
    fn change<T>(&mut self, slot: Slot, change: impl FnOnce(&mut Session, &mut Emitter) -> T) -> T {
        let result = change(&mut self.sessions[slot], &mut self.emitter);
        self.sessions.touch(slot, self.emitter.turn);
        result
    }
}
