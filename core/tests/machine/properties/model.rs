//! The reference model: which runs, requests and acks a bridge or a daemon must report, step by step,
//! with rules or without.
//!
//! It has no ids, journal, JSON or links, and shares no code with the machine or the generator.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::step::{Happening, Key, Order, Step, WriteResult, ruled};

const GUARD: Duration = Duration::from_secs(8);
const PROOF_WAIT: Duration = Duration::from_secs(6);
const ACCEPTED: &str = "control.accepted";

#[derive(Debug, Default)]
pub(super) struct Model {
    gate: bool,
    has_rules: bool,
    detached: bool,
    now: Duration,
    /// Each command's session.
    received: BTreeMap<Key, usize>,
    sessions: [Session; 2],
}

#[derive(Debug, Default)]
struct Session {
    running: bool,
    raised: BTreeSet<u8>,
    open: Vec<u8>,
    settled: BTreeSet<u8>,
    /// The asks that were open in a gap. If one ends without a reply, that is a guess.
    unseen: BTreeSet<u8>,
    guessed: BTreeSet<u8>,
    acks: BTreeMap<Key, &'static str>,
    writes: Vec<Write>,
    held: Vec<Happening>,
    /// The asks that have been raised, and that the rules have yet to see.
    unjudged: Vec<u8>,
    rulings: usize,
    said: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
struct Write {
    key: Key,
    order: Order,
    sent: Duration,
    confirmed: bool,
    acked: Duration,
}

impl Model {
    pub(super) fn new(gate: bool, has_rules: bool) -> Self {
        Self { gate, has_rules, ..Self::default() }
    }

    /// What each session must have said since the last call.
    pub(super) fn take_said(&mut self) -> [Vec<String>; 2] {
        self.sessions.each_mut().map(|session| std::mem::take(&mut session.said))
    }

    /// `step` happens at `now`. If it ends a write, that is the write of `finished`.
    pub(super) fn apply(&mut self, step: Step, now: Duration, finished: Option<Key>) {
        for index in 0..self.sessions.len() {
            while let Some(first) =
                self.sessions[index].unacked().find(|write| write.sent + GUARD <= now)
            {
                let session = &mut self.sessions[index];
                let due = session.unacked().filter(|write| write.sent == first.sent);
                due.for_each(|write| session.ack(write.key, ACCEPTED));
                session.release();
                self.now = first.sent + GUARD;
                self.judge(index);
            }
        }
        self.now = now;
        match (step, finished) {
            (Step::Agent { session, happening }, _) if !self.detached => {
                self.sessions[session].hear(happening)
            }
            (Step::Command { key, session, order }, _) => self.command(key, session, order),
            (Step::Finish(result), Some(key)) => {
                self.sessions[self.received[&key]].finish(key, result, now)
            }
            (Step::LoseAgent, _) if !self.detached => {
                self.detached = true;
                self.sessions.iter_mut().for_each(|session| session.unseen.extend(&session.open));
            }
            (Step::FindAgent, _) => self.detached = false,
            (Step::Restart, _) => {
                self.detached = true;
                self.sessions.iter_mut().for_each(Session::restart);
            }
            _ => {}
        }
        (0..self.sessions.len()).for_each(|index| self.judge(index));
    }

    /// A rule answers each new request once, as one more sender would.
    fn judge(&mut self, index: usize) {
        for ask in std::mem::take(&mut self.sessions[index].unjudged) {
            let session = &mut self.sessions[index];
            let applies = self.gate && self.has_rules && session.open.contains(&ask);
            if let Some(option) = ruled(ask).filter(|_| applies) {
                let key = Key::of_rule(index, session.rulings);
                session.rulings += 1;
                self.command(key, index, Order::Answer(ask, option));
            }
        }
    }

    fn command(&mut self, key: Key, session: usize, order: Order) {
        if let Some(first) = self.received.get(&key) {
            let session = &mut self.sessions[*first];
            return session
                .acks
                .get(&key)
                .copied()
                .into_iter()
                .for_each(|ack| session.ack(key, ack));
        }
        self.received.insert(key, session);
        let session = &mut self.sessions[session];
        let is_rival = |write: &Write| ask_of(write.order) == ask_of(order);
        let refusal = match order {
            _ if !self.gate => "control.rejected unsupported read-only",
            Order::Cancel if !session.running => "control.rejected refused no-open-run",
            Order::Answer(ask, _) if !session.open.contains(&ask) => {
                "control.rejected refused stale-request"
            }
            Order::Answer(..)
                if session.writes.iter().any(|write| {
                    write.confirmed && self.now < write.acked + PROOF_WAIT && is_rival(write)
                }) =>
            {
                "control.rejected refused stale-request"
            }
            _ if session.unacked().any(|write| is_rival(&write)) => {
                "control.rejected busy in-flight"
            }
            _ if self.detached => "control.rejected busy agent-unreachable",
            _ if session.held.contains(&Happening::Idle) => "control.rejected busy in-flight",
            _ => {
                return session.writes.push(Write {
                    key,
                    order,
                    sent: self.now,
                    confirmed: false,
                    acked: self.now + GUARD,
                });
            }
        };
        session.ack(key, refusal);
    }
}

impl Session {
    fn unacked(&self) -> impl Iterator<Item = Write> + use<> {
        let unacked = self.writes.iter().filter(|write| !self.acks.contains_key(&write.key));
        unacked.copied().collect::<Vec<_>>().into_iter()
    }

    fn ack(&mut self, key: Key, ack: &'static str) {
        self.acks.insert(key, ack);
        self.said.push(caused_by(ack, key));
    }

    fn finish(&mut self, key: Key, result: WriteResult, now: Duration) {
        let Some(index) = self.writes.iter().position(|write| write.key == key) else { return };
        let ack = match result {
            WriteResult::Status(500..) => "control.rejected busy agent-error",
            WriteResult::Status(300..) => "control.rejected refused agent-refused",
            WriteResult::Unreachable => "control.rejected busy agent-unreachable",
            WriteResult::Status(_) | WriteResult::Broken => ACCEPTED,
        };
        if !self.acks.contains_key(&key) {
            self.ack(key, ack);
            self.writes[index].acked = now;
        }
        self.writes[index].confirmed = result == WriteResult::Status(200);
        if result.failed() {
            self.writes.remove(index);
        }
        self.release();
    }

    fn restart(&mut self) {
        self.unacked().for_each(|write| self.ack(write.key, ACCEPTED));
        self.writes.clear();
        self.held.clear();
        self.unseen.extend(&self.open);
        self.settled.retain(|ask| self.raised.contains(ask) && !self.guessed.contains(ask));
    }

    fn release(&mut self) {
        std::mem::take(&mut self.held).into_iter().for_each(|happening| self.hear(happening));
    }

    fn hear(&mut self, happening: Happening) {
        let may_have_caused_it = |write: Write| match happening {
            Happening::Reply(ask, _) => ask_of(write.order) == Some(ask),
            _ => happening == Happening::Idle,
        };
        if !self.held.is_empty() || self.unacked().any(may_have_caused_it) {
            return self.held.push(happening);
        }
        match happening {
            Happening::Busy if !self.running => {
                self.running = true;
                self.said.push("run.started".into());
            }
            Happening::Ask(ask) if self.open.contains(&ask) => drop(self.unseen.remove(&ask)),
            Happening::Ask(ask) if !self.settled.contains(&ask) => {
                self.raised.insert(ask);
                self.guessed.remove(&ask);
                self.open.push(ask);
                self.unjudged.retain(|earlier| *earlier != ask);
                self.unjudged.push(ask);
                self.said.push("attention.requested".into());
            }
            Happening::Reply(ask, option) => {
                let credited = self.credited(Order::Answer(ask, option));
                self.said.extend(credited.map(|key| caused_by("attention.answered", key)));
                self.settle(
                    ask,
                    if credited.is_some_and(Key::is_rules) { "auto" } else { "answered" },
                );
            }
            Happening::Idle => self.idle(),
            _ => {}
        }
    }

    fn idle(&mut self) {
        self.open.clone().into_iter().for_each(|ask| self.settle(ask, "dismissed"));
        if std::mem::take(&mut self.running) {
            self.said.push(match self.credited(Order::Cancel) {
                Some(key) => format!("run.cancelled control c{}", key.id),
                None => "run.finished".into(),
            });
        }
        self.writes.clear();
    }

    fn settle(&mut self, ask: u8, resolution: &str) {
        if self.open.contains(&ask) {
            self.said.push(format!("attention.resolved {resolution}"));
        }
        self.open.retain(|open| *open != ask);
        if self.unseen.remove(&ask) && resolution == "dismissed" {
            self.guessed.insert(ask);
        } else {
            self.settled.insert(ask);
        }
        self.writes.retain(|write| ask_of(write.order) != Some(ask));
    }

    /// The first command to order this whose write is confirmed, or else whose write may have landed.
    fn credited(&self, order: Order) -> Option<Key> {
        let candidates = self.writes.iter().filter(|write| write.order == order);
        candidates.min_by_key(|write| !write.confirmed).map(|write| write.key)
    }
}

/// The id of a rule's command is the machine's to choose.
fn caused_by(event: &str, key: Key) -> String {
    if key.is_rules() { event.to_owned() } else { format!("{event} c{}", key.id) }
}

fn ask_of(order: Order) -> Option<u8> {
    match order {
        Order::Cancel => None,
        Order::Answer(ask, _) => Some(ask),
    }
}
