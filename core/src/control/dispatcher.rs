//! Takes a command through the journal to its feed.

use std::time::Duration;

use super::judge::{Judged, judge};
use crate::aep::{Event, has_expired};
use crate::command::{SCHEDULE_INPUT, SEND_INPUT, START};
use crate::dialect::values::{list, word};
use crate::exchange::{Purpose, Reply};
use crate::feed::{Context, Feeds, Readiness, Sent};
use crate::policy::Ruling;
use crate::refusal::Refusal;
use crate::restore::Restoration;
use crate::session::commands::audit::{self, RECORDED_ATTRIBUTES};
use crate::session::commands::{Attempt, Remembered, Stage, Target, Verdict};
use crate::session::{Need, Slot};
use crate::{ACK_WINDOW, Channel, Effect, Groundwork, Record, START_WINDOW, limits};

/// How long a write may go on after its command was accepted as "will try".
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// With the longest guard, this is the ack window.
const RECALL_TIMEOUT: Duration = Duration::from_secs(2);

/// The parts of the machine that a command passes through.
pub(crate) struct Dispatcher<'a> {
    pub(crate) feeds: &'a mut Feeds,
    pub(crate) cx: Context<'a>,
}

impl Dispatcher<'_> {
    pub(crate) fn command(&mut self, json: &str) {
        let Context { config, sessions, effects, .. } = &mut self.cx;
        let command = match Event::parse(json) {
            Ok(event) if event.is_command() => event,
            Ok(_) => return,
            Err(error) => return effects.skip_malformed("command", error),
        };
        let mut attributes = RECORDED_ATTRIBUTES.into_iter().filter_map(|name| command.text(name));
        if attributes.any(|text| text.len() > limits::ID_BYTES) {
            return effects.refuse("a command with an attribute", limits::ID_BYTES, "bytes");
        }
        match sessions.ledger.find(command.source(), command.id()) {
            Some(Remembered::Decided(ack)) => return effects.emit(ack.clone()),
            Some(Remembered::Pending) => return,
            None => sessions.turn += 1,
        }
        let name = command.session().unwrap_or_default();
        let Some(slot) = sessions.admit(name, config.own_channel(), effects) else { return };
        let may_be_old = [SEND_INPUT.name, SCHEDULE_INPUT.name].contains(&command.kind())
            && sessions[slot].is_unknown()
            && (config.journal && config.takes_prompts() && config.starting.is_some())
            && effects.exchanges.commands_in_flight() < limits::COMMANDS_IN_FLIGHT;
        if !may_be_old {
            return self.begin(slot, command, None);
        }
        sessions.ledger.begin(command.source(), command.id());
        let work = Groundwork::Recall { session: name.to_owned() };
        effects.ask(Purpose::Recall(command), RECALL_TIMEOUT, |id| Effect::Prepare { id, work });
    }

    /// The host has looked in the journal for the session of a prompt.
    pub(crate) fn recalled(&mut self, command: &Event, reply: &Reply) {
        let Context { config, sessions, effects, .. } = &mut self.cx;
        let name = command.session().unwrap_or_default();
        let Some(slot) = sessions.admit(name, config.own_channel(), effects) else { return };
        let found: serde_json::Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let is_its = |channel: &Channel| found["channel"] == channel.name(&config.profile);
        if let Some(channel) = config.channels().into_iter().find(is_its)
            && sessions[slot].is_unknown()
        {
            for event in list(&found["lines"]).filter_map(|line| Event::parse(word(line)).ok()) {
                if let Some(record) = Record::journalled(&event, channel, sessions.next_serial()) {
                    sessions.change(slot, effects, |session, writer| {
                        session.restore_about(&event, &record, writer)
                    });
                }
            }
            if let Some(place) = found["place"].as_str() {
                Restoration::directory(name, place, self.feeds, &mut self.cx);
            }
        }
        self.begin(slot, command.clone(), None);
    }

    /// Meets the needs of sessions that are for commands. Returns whether there were any.
    pub(crate) fn meet_needs(&mut self) -> bool {
        let is_ours = |(.., need): &mut (_, _, Need)| {
            matches!(need, Need::Answer { .. } | Need::Cancel(_) | Need::Command(_) | Need::Proceed)
        };
        let needs: Vec<_> = self.cx.sessions.needs.extract_if(.., is_ours).collect();
        for (slot, _, need) in &needs {
            match need {
                Need::Answer { request, ruling } => self.carry_out_ruling(*slot, request, ruling),
                Need::Cancel(measure) => self.cancel_at_limit(*slot, *measure),
                Need::Command(json) => self.command(json),
                _ => {
                    let attempts = &mut self.cx.sessions[*slot].attempts.list;
                    let ready = Vec::from_iter(attempts.extract_if(.., |it| it.can_proceed()));
                    ready.into_iter().for_each(|attempt| self.proceed(*slot, attempt));
                }
            }
        }
        !needs.is_empty()
    }

    /// The sync of a command for the whole machine is over.
    pub(crate) fn synced(&mut self, command: &Event, reply: &Reply) {
        let refusal = reply.failure.as_deref().map(|cause| Refusal::UNRECORDED.because(cause));
        self.obey(command, refusal);
    }

    /// Refuses the commands for the whole machine that wait for the journal.
    pub(crate) fn stop(&mut self) {
        let syncing = self.cx.effects.exchanges.purposes().filter_map(|(id, it)| match it {
            Purpose::MachineSync(command) => Some((id, command.clone())),
            _ => None,
        });
        for (sync, command) in Vec::from_iter(syncing) {
            self.cx.effects.exchanges.forget(sync);
            self.obey(&command, Some(Refusal::RESTARTED));
        }
    }

    /// Judges a new command, and records it.
    pub(super) fn begin(&mut self, slot: Slot, command: Event, ruling: Option<Ruling>) {
        let judged = self.judge_now(slot, &command);
        let Context { config, sessions, effects, .. } = &mut self.cx;
        let guard = config.ack_guard.min(ACK_WINDOW / 10 * 9);
        let mut sync = None;
        if config.journal {
            let record =
                audit::journal_line(&command, ruling.as_ref(), slot, judged.is_ok(), sessions);
            sync = judged.as_ref().ok().map(|judged| match judged {
                Judged::ForMachine => effects.expect(Purpose::MachineSync(command.clone()), guard),
                // A session keeps the guard of its own commands.
                Judged::Write(_) => {
                    effects.expect(Purpose::Sync(record.session.clone()), ACK_WINDOW)
                }
            });
            effects.push(Effect::Append { record, sync });
        }
        sessions.ledger.begin(command.source(), command.id());
        match judged {
            Err(refusal) => self.refuse(slot, &command, refusal),
            Ok(Judged::ForMachine) if sync.is_some() => {}
            Ok(Judged::ForMachine) => self.obey(&command, None),
            Ok(Judged::Write(action)) => {
                let attempt = Attempt {
                    command,
                    action,
                    ruling,
                    stage: Stage::Recording,
                    exchange: sync,
                    guard: effects.after(guard),
                    proof_due: None,
                    fate: None,
                    is_queued: false,
                };
                match sync {
                    Some(_) => self.cx.change(slot, |session, _| session.attempts.keep(attempt)),
                    None => self.proceed(slot, attempt),
                }
            }
        }
    }

    /// The judgement, unless the time, the link or the load stands against it.
    fn judge_now(&self, slot: Slot, command: &Event) -> Result<Judged, Refusal> {
        let Context { config, sessions, effects, .. } = &self.cx;
        let session = &sessions[slot];
        let judged = judge(command, session, self.feeds, config)?;
        let relays_time = effects.clock.relay.at(effects.unix_millis());
        if relays_time.is_some_and(|now| has_expired(command, now)) {
            return Err(Refusal::EXPIRED);
        }
        if let Judged::Write(action) = &judged
            && let Readiness::Never(refusal) = self.feeds.readiness(session, action)
        {
            return Err(refusal);
        }
        let under_way = effects.exchanges.commands_in_flight().max(session.attempts.list.len());
        if under_way < limits::COMMANDS_IN_FLIGHT { Ok(judged) } else { Err(Refusal::OVERLOADED) }
    }

    /// Decides a recorded command for the whole machine, and gives it to its feed.
    fn obey(&mut self, command: &Event, refusal: Option<Refusal>) {
        let Context { config, sessions, effects, .. } = &mut self.cx;
        let name = command.session().unwrap_or_default();
        let Some(slot) = sessions.admit(name, config.own_channel(), effects) else { return };
        // Another command may have changed the answer since it was judged.
        if let Some(refusal) = refusal.or_else(|| self.feeds.check(command).err()) {
            return self.refuse(slot, command, refusal);
        }
        let verdict =
            if command.kind() == START.name { Verdict::Starting } else { Verdict::Accepted };
        self.cx.change(slot, |_, writer| audit::accepted(command, verdict, writer));
        self.feeds.obey(command, &mut self.cx);
    }

    /// Takes a recorded command to its next stage.
    fn proceed(&mut self, slot: Slot, mut attempt: Attempt) {
        let Context { sessions, effects, .. } = &mut self.cx;
        let session = &sessions[slot];
        let readiness = match (attempt.action.target(), attempt.fate) {
            (Target::Request(_), Some(_)) => Readiness::Never(Refusal::STALE),
            (Target::Run, Some(_)) => Readiness::Never(Refusal::NO_RUN),
            (Target::Run | Target::Request(_), _) if session.attempts.holds_an_end => {
                Readiness::Never(Refusal::IN_FLIGHT)
            }
            _ => self.feeds.readiness(session, &attempt.action),
        };
        attempt.stage = match readiness {
            Readiness::Never(refusal) => return self.refuse(slot, &attempt.command, refusal),
            Readiness::Soon => Stage::Waiting,
            Readiness::NeedsSettings if attempt.stage != Stage::Consulting => Stage::Consulting,
            Readiness::NeedsSettings | Readiness::Now => Stage::Writing,
        };
        if attempt.stage == Stage::Waiting {
            return self.cx.change(slot, |session, _| session.attempts.keep(attempt));
        }
        let id = effects.expect(Purpose::Command(session.name.clone()), WRITE_TIMEOUT);
        (attempt.exchange, attempt.is_queued) = (Some(id), session.runs.open.is_some());
        let sent = match self.feeds.writer(session, &attempt.action) {
            Some(feed) if attempt.stage == Stage::Consulting => {
                feed.read_settings(session, id, effects)
            }
            Some(feed) => feed.write(session, id, &attempt.action, effects),
            None => Sent::Never,
        };
        match sent {
            Sent::Now => {}
            Sent::Starting => effects.exchanges.postpone(id, effects.after(START_WINDOW)),
            Sent::Later | Sent::Never => {
                effects.exchanges.forget(id);
                attempt.exchange = None;
            }
        }
        self.cx.change(slot, |session, writer| match sent {
            Sent::Now => session.attempts.keep(attempt),
            Sent::Starting => session.attempts.accept(attempt, Verdict::Starting, writer),
            Sent::Later => session.attempts.accept(attempt, Verdict::WillTry, writer),
            Sent::Never => audit::refused(&attempt.command, Refusal::UNREACHABLE, writer),
        });
    }

    fn refuse(&mut self, slot: Slot, command: &Event, refusal: Refusal) {
        self.cx.change(slot, |_, writer| audit::refused(command, refusal, writer));
    }
}
