//! Takes a command through the journal to its feed.

use std::time::Duration;

use super::judge::{Judged, judge};
use super::rulings::{cancel_at_limit, carry_out_ruling};
use crate::aep::{Event, has_expired};
use crate::command::{SCHEDULE_INPUT, SEND_INPUT, START};
use crate::dialect::values::{list, word};
use crate::exchange::{Purpose, Reply};
use crate::feed::{Context, Readiness, Sent};
use crate::policy::Ruling;
use crate::refusal::Refusal;
use crate::restore;
use crate::session::commands::audit::{self, RECORDED_ATTRIBUTES};
use crate::session::commands::{Attempt, Remembered, Stage, Target, Verdict};
use crate::session::{Need, Slot};
use crate::{ACK_WINDOW, Channel, Effect, Groundwork, Record, START_WINDOW, limits};

/// How long a write may go on after its command was accepted as "will try".
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// With the longest guard, this is the ack window.
const RECALL_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) fn command(json: &str, cx: &mut Context) {
    let Context { config, sessions, effects, .. } = cx;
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
        return begin(slot, command, None, cx);
    }
    sessions.ledger.begin(command.source(), command.id());
    let work = Groundwork::Recall { session: name.to_owned() };
    effects.ask(Purpose::Recall(command), RECALL_TIMEOUT, |id| Effect::Prepare { id, work });
}

/// The host has looked in the journal for the session of a prompt.
pub(crate) fn recalled(command: &Event, reply: &Reply, cx: &mut Context) {
    let Context { config, sessions, effects, .. } = cx;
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
            restore::directory(name, place, cx);
        }
    }
    begin(slot, command.clone(), None, cx);
}

/// Meets the needs of sessions that are for commands. Returns whether there were any.
pub(crate) fn meet_needs(cx: &mut Context) -> bool {
    let is_ours = |(.., need): &mut (_, _, Need)| {
        matches!(need, Need::Answer { .. } | Need::Cancel(_) | Need::Command(_) | Need::Proceed)
    };
    let needs: Vec<_> = cx.sessions.needs.extract_if(.., is_ours).collect();
    for (slot, _, need) in &needs {
        match need {
            Need::Answer { request, ruling } => carry_out_ruling(*slot, request, ruling, cx),
            Need::Cancel(measure) => cancel_at_limit(*slot, *measure, cx),
            Need::Command(json) => command(json, cx),
            _ => {
                let attempts = &mut cx.sessions[*slot].attempts.list;
                let ready = Vec::from_iter(attempts.extract_if(.., |it| it.can_proceed()));
                ready.into_iter().for_each(|attempt| proceed(*slot, attempt, cx));
            }
        }
    }
    !needs.is_empty()
}

/// The sync of a command for the whole machine is over.
pub(crate) fn synced(command: &Event, reply: &Reply, cx: &mut Context) {
    let refusal = reply.failure.as_deref().map(|cause| Refusal::UNRECORDED.because(cause));
    obey(command, refusal, cx);
}

/// Refuses the commands for the whole machine that wait for the journal.
pub(crate) fn stop(cx: &mut Context) {
    let syncing = cx.effects.exchanges.purposes().filter_map(|(id, it)| match it {
        Purpose::MachineSync(command) => Some((id, command.clone())),
        _ => None,
    });
    for (sync, command) in Vec::from_iter(syncing) {
        cx.effects.exchanges.forget(sync);
        obey(&command, Some(Refusal::RESTARTED), cx);
    }
}

/// Judges a new command, and records it.
pub(super) fn begin(slot: Slot, command: Event, ruling: Option<Ruling>, cx: &mut Context) {
    let judged = judge_now(slot, &command, cx);
    let Context { config, sessions, effects, .. } = cx;
    let guard = config.ack_guard.min(ACK_WINDOW / 10 * 9);
    let mut sync = None;
    if config.journal {
        let record = audit::journal_line(&command, ruling.as_ref(), slot, judged.is_ok(), sessions);
        sync = judged.as_ref().ok().map(|judged| match judged {
            Judged::ForMachine => effects.expect(Purpose::MachineSync(command.clone()), guard),
            // A session keeps the guard of its own commands.
            Judged::Write(_) => effects.expect(Purpose::Sync(record.session.clone()), ACK_WINDOW),
        });
        effects.push(Effect::Append { record, sync });
    }
    sessions.ledger.begin(command.source(), command.id());
    match judged {
        Err(refusal) => refuse(slot, &command, refusal, cx),
        Ok(Judged::ForMachine) if sync.is_some() => {}
        Ok(Judged::ForMachine) => obey(&command, None, cx),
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
                Some(_) => cx.change(slot, |session, _| session.attempts.keep(attempt)),
                None => proceed(slot, attempt, cx),
            }
        }
    }
}

/// The judgement, unless the time, the link or the load stands against it.
fn judge_now(slot: Slot, command: &Event, cx: &Context) -> Result<Judged, Refusal> {
    let Context { config, sessions, effects, feeds } = cx;
    let session = &sessions[slot];
    let judged = judge(command, session, feeds, config)?;
    let relays_time = effects.clock.relay.at(effects.unix_millis());
    if relays_time.is_some_and(|now| has_expired(command, now)) {
        return Err(Refusal::EXPIRED);
    }
    if let Judged::Write(action) = &judged
        && let Readiness::Never(refusal) = feeds.readiness(session, action)
    {
        return Err(refusal);
    }
    let under_way = effects.exchanges.commands_in_flight().max(session.attempts.list.len());
    if under_way < limits::COMMANDS_IN_FLIGHT { Ok(judged) } else { Err(Refusal::OVERLOADED) }
}

/// Decides a recorded command for the whole machine, and gives it to its feed.
fn obey(command: &Event, refusal: Option<Refusal>, cx: &mut Context) {
    let name = command.session().unwrap_or_default();
    let Some(slot) = cx.admit(name, cx.config.own_channel()) else { return };
    // Another command may have changed the answer since it was judged.
    if let Some(refusal) = refusal.or_else(|| cx.feeds.check(command).err()) {
        return refuse(slot, command, refusal, cx);
    }
    let verdict = if command.kind() == START.name { Verdict::Starting } else { Verdict::Accepted };
    cx.change(slot, |_, writer| audit::accepted(command, verdict, writer));
    cx.any_feed(|feed, cx| feed.takes(command.kind()).then(|| feed.obey(command, cx)).is_some());
}

/// Takes a recorded command to its next stage.
fn proceed(slot: Slot, mut attempt: Attempt, cx: &mut Context) {
    let Context { sessions, effects, feeds, .. } = cx;
    let session = &sessions[slot];
    let readiness = match (attempt.action.target(), attempt.fate) {
        (Target::Request(_), Some(_)) => Readiness::Never(Refusal::STALE),
        (Target::Run, Some(_)) => Readiness::Never(Refusal::NO_RUN),
        (Target::Run | Target::Request(_), _) if session.attempts.holds_an_end => {
            Readiness::Never(Refusal::IN_FLIGHT)
        }
        _ => feeds.readiness(session, &attempt.action),
    };
    attempt.stage = match readiness {
        Readiness::Never(refusal) => return refuse(slot, &attempt.command, refusal, cx),
        Readiness::Soon => Stage::Waiting,
        Readiness::NeedsSettings if attempt.stage != Stage::Consulting => Stage::Consulting,
        Readiness::NeedsSettings | Readiness::Now => Stage::Writing,
    };
    if attempt.stage == Stage::Waiting {
        return cx.change(slot, |session, _| session.attempts.keep(attempt));
    }
    let id = effects.expect(Purpose::Command(session.name.clone()), WRITE_TIMEOUT);
    (attempt.exchange, attempt.is_queued) = (Some(id), session.runs.open.is_some());
    let sent = match feeds.writer(session, &attempt.action) {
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
    cx.change(slot, |session, writer| match sent {
        Sent::Now => session.attempts.keep(attempt),
        Sent::Starting => session.attempts.accept(attempt, Verdict::Starting, writer),
        Sent::Later => session.attempts.accept(attempt, Verdict::WillTry, writer),
        Sent::Never => audit::refused(&attempt.command, Refusal::UNREACHABLE, writer),
    });
}

fn refuse(slot: Slot, command: &Event, refusal: Refusal, cx: &mut Context) {
    cx.change(slot, |_, writer| audit::refused(command, refusal, writer));
}
