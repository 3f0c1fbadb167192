//! What the machine does by itself while nobody watches: it sees who is at a terminal, keeps the
//! computer awake, and sends the prompts that were left for later. It reaches no agent.

mod schedule;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::aep::{Event, Severity};
use crate::command::SCHEDULE_INPUT;
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::feed::{Context, Feed, Writes};
use crate::refusal::Refusal;
use crate::session::Need;
use crate::{Config, Effect, Errand, Id, Record};
use schedule::Schedule;

/// Between two rounds of the sessions with open work.
const ROUND: Duration = Duration::from_millis(500);
/// The computer is kept awake for one lease at a time, so that a crash cannot keep it awake.
const LEASE_SECONDS: u32 = 60;
const RENEWAL: Duration = Duration::from_secs(45);
const ERRAND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
struct Unattended {
    /// `None` while nothing happens.
    next_round: Option<Duration>,
    /// The sessions' turn at the last round.
    turn: u64,
    /// The sessions whose terminals are being looked at.
    looks: BTreeMap<Arc<str>, Id>,
    lease: Option<Id>,
    next_lease: Duration,
    has_told_of_sleep: bool,
    schedule: Option<Schedule>,
}

pub(super) fn feed(config: &Config) -> Option<Box<dyn Feed>> {
    let schedule = config.schedule.as_deref().filter(|_| config.journal && config.takes_prompts());
    let schedule = schedule.map(|_| Schedule::default());
    (config.quiet.is_some() || config.keep_awake.is_some() || schedule.is_some())
        .then(|| Box::new(Unattended { schedule, ..Unattended::default() }) as _)
}

impl Feed for Unattended {
    fn answered(&mut self, id: Id, purpose: &Purpose, reply: &Reply, cx: &mut Context<'_>) {
        if !matches!(purpose, Purpose::Unattended) {
            return;
        }
        if let Some((session, _)) = self.looks.extract_if(.., |_, look| *look == id).next() {
            note_presence(&session, reply, cx);
        } else if self.lease != Some(id) {
            self.schedule.iter_mut().for_each(|schedule| schedule.stored(id, reply, cx));
        } else if let Some(cause) = &reply.failure
            && !std::mem::replace(&mut self.has_told_of_sleep, true)
        {
            // A computer without the program is most often a server, which does not sleep.
            let severity = if reply.unsent { Severity::Info } else { Severity::Warning };
            cx.effects.notice(severity, None, &format!("cannot keep this computer awake: {cause}"));
        }
    }

    fn deadline(&self) -> Option<Duration> {
        self.schedule.iter().filter_map(|schedule| schedule.wake_at).chain(self.next_round).min()
    }

    fn tend(&mut self, cx: &mut Context<'_>) {
        self.schedule.iter_mut().for_each(|schedule| schedule.tend(cx));
        let is_news = self.turn != cx.sessions.turn;
        if self.next_round.map_or(is_news, |at| at <= cx.effects.now) {
            self.turn = cx.sessions.turn;
            let is_active = self.look_at_terminals(cx) | self.keep_awake(cx);
            self.next_round = (is_news || is_active).then(|| cx.effects.after(ROUND));
        }
    }

    fn resume(&mut self, cx: &mut Context<'_>) {
        self.schedule.iter_mut().for_each(|schedule| schedule.resume(cx));
        self.next_round = Some(cx.effects.after(ROUND));
    }

    fn claims(&self) -> Vec<&Record> {
        self.schedule.iter().flat_map(Schedule::records).collect()
    }
}

impl Writes for Unattended {
    fn takes(&self, kind: &str) -> bool {
        kind == SCHEDULE_INPUT.name && self.schedule.is_some()
    }

    fn check(&self, command: &Event) -> Result<(), Refusal> {
        self.schedule.as_ref().map_or(Ok(()), |schedule| schedule.check(command))
    }

    fn obey(&mut self, command: &Event, cx: &mut Context<'_>) {
        self.schedule.iter_mut().for_each(|schedule| schedule.obey(command, cx));
    }
}

impl Unattended {
    /// Returns whether there are any to look at.
    fn look_at_terminals(&mut self, cx: &mut Context<'_>) -> bool {
        let mut is_any = false;
        for session in
            cx.sessions.iter().filter(|it| cx.config.quiet.is_some() && it.has_open_work())
        {
            is_any = true;
            if !self.looks.contains_key(&session.name) {
                let folder = session.about.directory.as_deref().unwrap_or_default().to_owned();
                let errand = Errand::Terminal { process: session.process, folder };
                self.looks.insert(session.name.clone(), start(errand, cx.effects));
            }
        }
        is_any
    }

    /// Returns whether there is a reason to.
    fn keep_awake(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(longest) = cx.config.keep_awake else { return false };
        let now = cx.effects.unix_millis();
        let in_sight = cx.sessions.iter().filter(|session| !session.is_out_of_sight());
        let starts = in_sight.filter_map(|session| Some(session.runs.open.as_ref()?.started_at));
        let mut times = starts.chain(self.schedule.iter().flat_map(Schedule::times));
        let is_needed = times.any(|time| Duration::from_millis(time.abs_diff(now)) < longest);
        if is_needed && self.next_lease <= cx.effects.now {
            self.next_lease = cx.effects.after(RENEWAL);
            self.lease = Some(start(Errand::StayAwake { seconds: LEASE_SECONDS }, cx.effects));
        }
        is_needed
    }
}

fn start(errand: Errand, effects: &mut Effects) -> Id {
    let id = effects.expect(Purpose::Unattended, ERRAND_TIMEOUT);
    effects.push(Effect::Local { id, errand });
    id
}

/// Of a session without a terminal, the person is neither present nor absent.
fn note_presence(session: &str, reply: &Reply, cx: &mut Context<'_>) {
    // A look that was not taken changes nothing.
    let is_taken = reply.failure.is_none() || reply.unsent;
    let Some(slot) = cx.sessions.find(session).filter(|_| is_taken) else { return };
    let seen: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let (now, quiet) = (cx.effects.unix_millis(), cx.config.quiet.unwrap_or_default());
    let (last_input, left) = match seen["input"].as_u64() {
        _ if cx.sessions[slot].is_detached => (Some(now), Duration::ZERO),
        Some(time) => {
            (Some(time), quiet.saturating_sub(Duration::from_millis(now.saturating_sub(time))))
        }
        None => (None, Duration::ZERO),
    };
    let absent_since = last_input.filter(|_| left.is_zero() && seen["reachable"] == true);
    cx.change(slot, |_, writer| {
        writer.attend_for(left);
        writer.need(Need::Presence { absent_since });
    });
}
