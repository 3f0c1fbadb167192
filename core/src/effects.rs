//! What every part of the machine needs to reach the host: the time, ids and the queue of effects.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crate::aep::Severity;
use crate::exchange::{Exchanges, Purpose};
use crate::identity::{Random, Ulid, WallClock};
use crate::{Effect, Errand, Groundwork, Id, Notice, Peer, Record, Request, Start};

const NOTICE_CHARACTERS: usize = 400;
/// After this many faults of a kind, only each doubling of the count is reported.
const FAULTS_REPORTED: u64 = 16;

#[derive(Debug)]
pub(crate) struct Effects {
    pub(crate) now: Duration,
    pub(crate) clock: WallClock,
    pub(crate) random: Random,
    /// The events that the link to the relay has yet to take. `None` without a relay.
    pub(crate) for_relay: Option<Vec<Record>>,
    pub(crate) queue: VecDeque<Effect>,
    pub(crate) exchanges: Exchanges,
    pub(crate) malformed: u64,
    pub(crate) over_limit: u64,
    last_id: u64,
}

impl Effects {
    pub(crate) fn new(start: Start, has_relay: bool) -> Self {
        let mut clock = WallClock::default();
        clock.set(Duration::ZERO, start.wall_clock);
        Self {
            now: Duration::ZERO,
            clock,
            random: Random::new(start.seed, start.epoch),
            for_relay: has_relay.then(Vec::new),
            queue: VecDeque::new(),
            exchanges: Exchanges::default(),
            malformed: 0,
            over_limit: 0,
            last_id: 0,
        }
    }

    pub(crate) fn after(&self, wait: Duration) -> Duration {
        self.now.saturating_add(wait)
    }

    pub(crate) fn unix_millis(&self) -> u64 {
        self.clock.unix_millis(self.now)
    }

    pub(crate) fn new_ulid(&mut self) -> Ulid {
        Ulid::new(self.unix_millis(), &mut self.random)
    }

    /// Sends an event that the journal has already.
    pub(crate) fn emit(&mut self, record: Record) {
        if let Some(records) = &mut self.for_relay {
            records.push(record.clone());
        }
        self.push(Effect::Emit(record));
    }

    pub(crate) fn next_id(&mut self) -> Id {
        self.last_id += 1;
        Id(self.last_id)
    }

    pub(crate) fn push(&mut self, effect: Effect) {
        self.queue.push_back(effect);
    }

    /// Queues the effect that it makes of a new id, and expects no answer.
    pub(crate) fn begin(&mut self, effect: impl FnOnce(Id) -> Effect) -> Id {
        let id = self.next_id();
        self.push(effect(id));
        id
    }

    /// Expects one answer under the id that it returns.
    pub(crate) fn expect(&mut self, purpose: Purpose, timeout: Duration) -> Id {
        let id = self.next_id();
        self.exchanges.start(id, purpose, self.after(timeout));
        id
    }

    /// Expects the answer to the effect that it makes of a new id.
    pub(crate) fn ask(
        &mut self,
        purpose: Purpose,
        timeout: Duration,
        effect: impl FnOnce(Id) -> Effect,
    ) -> Id {
        let id = self.expect(purpose, timeout);
        self.push(effect(id));
        id
    }

    pub(crate) fn request(&mut self, request: Request, purpose: Purpose, timeout: Duration) -> Id {
        self.ask(purpose, timeout, |id| Effect::Http { id, request })
    }

    pub(crate) fn errand(&mut self, errand: Errand, purpose: Purpose, timeout: Duration) -> Id {
        self.ask(purpose, timeout, |id| Effect::Local { id, errand })
    }

    pub(crate) fn prepare(&mut self, work: Groundwork, timeout: Duration) -> Id {
        self.ask(Purpose::Groundwork, timeout, |id| Effect::Prepare { id, work })
    }

    pub(crate) fn send(&mut self, id: Id, text: impl Into<Arc<str>>) {
        self.push(Effect::Send { id, text: text.into() });
    }

    pub(crate) fn close(&mut self, id: Id) {
        self.exchanges.forget(id);
        self.push(Effect::Close { id });
    }

    pub(crate) fn notice(&mut self, severity: Severity, peer: Option<Peer>, text: &str) {
        let mut message = String::new();
        for character in text.chars().take(NOTICE_CHARACTERS) {
            match character {
                '"' | '\'' | '\\' => message.push(character),
                _ => message.extend(character.escape_debug()),
            }
        }
        self.push(Effect::Notice(Notice { severity, peer, message }));
    }

    pub(crate) fn skip_malformed(&mut self, what: &str, cause: impl Display) {
        self.malformed += 1;
        self.report(self.malformed, format_args!("skipped a malformed {what}: {cause}"));
    }

    pub(crate) fn refuse(&mut self, what: &str, limit: usize, unit: &str) {
        self.over_limit += 1;
        self.report(
            self.over_limit,
            format_args!("refused {what} past the limit of {limit} {unit}"),
        );
    }

    fn report(&mut self, count: u64, fault: impl Display) {
        if count <= FAULTS_REPORTED || count.is_power_of_two() {
            self.notice(Severity::Warning, None, &format!("{fault} ({count} so far)"));
        }
    }
}
