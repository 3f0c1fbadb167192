//! All that the parts of a session may do to the outside: tell the time, write to the session's own
//! log, and leave word for its feed. They can reach no link and no other session.

use std::sync::Arc;
use std::time::Duration;

use super::commands::Ledger;
use super::{Session, Sessions, Slot};
use crate::aep::Severity;
use crate::dialect::Read;
use crate::effects::Effects;
use crate::emitter::{Emitter, Origin};
use crate::identity::Ulid;
use crate::mapping::{Draft, Mapper};
use crate::policy::{InForce, Measure, Ruling};
use crate::{Channel, Effect, Id, Record};

/// What a session wants of its feed, or of the dispatcher of commands.
#[derive(Debug)]
pub(crate) enum Need {
    /// Go on holding this ask's hook open, or let the agent's own prompt have it.
    Hold { ask: String, is_held: bool },
    /// Read its title and parent, or what happened while it was out of sight.
    Read(Read),
    /// Give a rule's answer to the request with this id.
    Answer { request: String, ruling: Ruling },
    /// A rule's answer cannot be given, so the agent's own prompt must ask.
    Prompt,
    /// A limit has left to a person what a rule would have answered.
    Person,
    /// Cancel the run, which has reached this limit.
    Cancel(Measure),
    /// Take this command, which the machine has composed.
    Command(String),
    /// Its terminal has been looked at. If the person has left it and can be reached, this is the
    /// Unix millisecond of their last key.
    Presence { absent_since: Option<u64> },
    /// Have the host look at its repository, as a run starts at this Unix millisecond or else ends.
    Tally { run_started: Option<u64> },
    /// A command is ready for its next stage.
    Proceed,
}

#[derive(Debug)]
pub(super) struct Log {
    origin: Origin,
    /// The bridge's companion view, while a plugin owns the session.
    mirror: Option<Origin>,
    /// The open run, to which events belong unless they name another.
    run: Option<Arc<str>>,
    /// Until when a person counts as being at its terminal.
    attended_until: Duration,
}

impl Log {
    pub(super) fn new(origin: Origin) -> Self {
        Self { origin, mirror: None, run: None, attended_until: Duration::ZERO }
    }

    pub(super) fn next_seq(&self) -> u64 {
        self.origin.next_seq.max(self.mirror.as_ref().map_or(0, |mirror| mirror.next_seq))
    }
}

pub(crate) struct SessionWriter<'a> {
    pub(crate) mapper: &'a Mapper,
    pub(crate) policy: &'a InForce,
    pub(crate) turn: u64,
    pub(super) ledger: &'a mut Ledger,
    emitter: &'a mut Emitter,
    effects: &'a mut Effects,
    log: &'a mut Log,
    needs: Vec<Need>,
}

impl Sessions {
    /// The way to change a session, since any change can move its timer.
    pub(crate) fn change<T>(
        &mut self,
        slot: Slot,
        effects: &mut Effects,
        change: impl FnOnce(&mut Session, &mut SessionWriter<'_>) -> T,
    ) -> T {
        let entry = &mut self.entries[slot.0];
        let link = entry.session.link;
        let mut writer = SessionWriter {
            mapper: &self.mapper,
            policy: &self.policy,
            turn: self.turn,
            ledger: &mut self.ledger,
            emitter: &mut self.emitter,
            effects,
            log: &mut entry.log,
            needs: Vec::new(),
        };
        let result = change(&mut entry.session, &mut writer);
        entry.session.review_limits(&mut writer);
        if !writer.needs.is_empty() {
            self.needs.extend(writer.needs.into_iter().map(|need| (slot, link, need)));
        }
        entry.used_turn = self.turn;
        let deadline = entry.session.deadline();
        if deadline != entry.wake_at {
            if let Some(old) = std::mem::replace(&mut entry.wake_at, deadline) {
                self.timers.remove(&(old, slot));
            }
            self.timers.extend(deadline.map(|deadline| (deadline, slot)));
        }
        result
    }
}

impl SessionWriter<'_> {
    pub(crate) fn now(&self) -> Duration {
        self.effects.now
    }

    pub(crate) fn after(&self, wait: Duration) -> Duration {
        self.effects.after(wait)
    }

    pub(super) fn unix_millis(&self) -> u64 {
        self.effects.unix_millis()
    }

    pub(super) fn millis_since(&self, unix_millis: u64) -> u64 {
        self.unix_millis().saturating_sub(unix_millis)
    }

    pub(super) fn new_id(&mut self) -> Ulid {
        self.effects.new_ulid()
    }

    pub(super) fn run(&self) -> Option<Arc<str>> {
        self.log.run.clone()
    }

    pub(super) fn set_run(&mut self, run: Option<Arc<str>>) {
        self.log.run = run;
    }

    pub(crate) fn attend_for(&mut self, time: Duration) {
        self.log.attended_until = self.after(time);
    }

    pub(super) fn is_attended(&self) -> bool {
        self.now() < self.log.attended_until
    }

    pub(super) fn wants(&self, severity: Severity) -> bool {
        severity >= self.emitter.min_severity
    }

    /// Emits within the open run, unless the severity is filtered.
    #[inline]
    pub(crate) fn emit(&mut self, draft: Draft<'_>) -> Ulid {
        let id = self.new_id();
        if self.wants(draft.severity) {
            let record = self.record(&id, &draft);
            self.effects.emit(record);
        }
        id
    }

    /// Emits how far a run has come. That is `debug` only so that it is dropped first: it is news to
    /// whoever takes `info`.
    pub(super) fn show_progress(&mut self, draft: Draft<'_>) {
        if self.wants(Severity::Info) {
            self.insist(draft);
        }
    }

    /// Like `emit`, for an event that a new relay is to be sent again.
    pub(super) fn keep(&mut self, draft: Draft<'_>) -> Option<Record> {
        let id = self.new_id();
        self.keep_as(id, draft)
    }

    pub(super) fn keep_as(&mut self, id: Ulid, draft: Draft<'_>) -> Option<Record> {
        self.wants(draft.severity).then(|| self.publish(&id, &draft))
    }

    /// Emits within a run that may have closed, or within none.
    pub(super) fn emit_in(&mut self, run: &Option<Arc<str>>, draft: Draft<'_>) -> Ulid {
        let open = std::mem::replace(&mut self.log.run, run.clone());
        let id = self.emit(draft);
        self.log.run = open;
        id
    }

    /// Emits whatever the severity.
    pub(crate) fn insist(&mut self, draft: Draft<'_>) -> Record {
        let id = self.new_id();
        self.publish(&id, &draft)
    }

    /// Shows the stream's side of a session whose plugin says the same, so all of it is `debug`.
    pub(crate) fn mirror(&mut self, draft: Draft<'_>) {
        let (id, Log { origin, mirror, .. }) = (self.new_id(), &mut *self.log);
        let mirror = mirror.get_or_insert_with(|| {
            self.emitter.origin(origin.session.clone(), Channel::Companion, None, origin.next_seq)
        });
        let draft = Draft { severity: Severity::Debug, ..draft };
        let record = self.emitter.record(mirror, &id, None, &draft, self.effects);
        self.effects.emit(record);
    }

    /// Goes on under the channel and source of an earlier start.
    pub(super) fn adopt(&mut self, channel: Channel, source: &str) {
        let Origin { session, next_seq, .. } = &self.log.origin;
        if !self.log.origin.is(channel, source) {
            self.log.origin =
                self.emitter.origin(session.clone(), channel, Some(source), *next_seq);
        }
    }

    /// The session's directory and, after a NUL, what its feed needs to find it again.
    pub(crate) fn store_place(&mut self, directory: Arc<str>) {
        let (channel, session) = (self.log.origin.channel, self.log.origin.session.clone());
        if self.emitter.has_journal && channel != Channel::Companion {
            self.effects.push(Effect::Locate { channel, session, directory });
        }
    }

    pub(crate) fn need(&mut self, need: Need) {
        self.needs.push(need);
    }

    /// Abandons a write that is still on its way.
    pub(crate) fn withdraw(&mut self, write: Id) {
        self.effects.close(write);
    }

    pub(super) fn refuse(&mut self, what: &str, limit: usize, unit: &str) {
        self.effects.refuse(what, limit, unit);
    }

    fn publish(&mut self, id: &Ulid, draft: &Draft<'_>) -> Record {
        let record = self.record(id, draft);
        self.effects.emit(record.clone());
        record
    }

    fn record(&mut self, id: &Ulid, draft: &Draft<'_>) -> Record {
        let Log { origin, run, .. } = &mut *self.log;
        self.emitter.record(origin, id, run.as_deref(), draft, self.effects)
    }
}
