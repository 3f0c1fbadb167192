//! What the machine does by itself while nobody watches: it sees who is at a terminal, and keeps
//! the computer awake. It reaches no agent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::aep::Severity;
use crate::exchange::{Purpose, Reply};
use crate::feed::{Context, Feed, Writes};
use crate::session::Need;
use crate::{Config, Errand, Id};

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
    next_lease: Duration,
    has_told_of_sleep: bool,
}

pub(super) fn feed(config: &Config) -> Option<Box<dyn Feed>> {
    (config.quiet.is_some() || config.keep_awake.is_some())
        .then(|| Box::<Unattended>::default() as _)
}

impl Feed for Unattended {
    fn answered(&mut self, id: Id, purpose: &Purpose, reply: &Reply, cx: &mut Context) {
        if !matches!(purpose, Purpose::Unattended) {
            return;
        }
        if let Some((session, _)) = self.looks.extract_if(.., |_, look| *look == id).next() {
            note_presence(&session, reply, cx);
        } else if let Some(cause) = &reply.failure
            && !std::mem::replace(&mut self.has_told_of_sleep, true)
        {
            // A computer without the program is most often a server, which does not sleep.
            let severity = if reply.unsent { Severity::Info } else { Severity::Warning };
            cx.effects.notice(severity, None, &format!("cannot keep this computer awake: {cause}"));
        }
    }

    fn deadline(&self) -> Option<Duration> {
        self.next_round
    }

    fn tend(&mut self, cx: &mut Context) {
        let is_news = self.turn != cx.sessions.turn;
        if self.next_round.map_or(is_news, |at| at <= cx.effects.now) {
            self.turn = cx.sessions.turn;
            let is_active = self.look_at_terminals(cx) | self.keep_awake(cx);
            self.next_round = (is_news || is_active).then(|| cx.effects.after(ROUND));
        }
    }

    fn resume(&mut self, cx: &mut Context) {
        self.next_round = Some(cx.effects.after(ROUND));
    }
}

impl Writes for Unattended {}

impl Unattended {
    /// Returns whether there are any to look at.
    fn look_at_terminals(&mut self, cx: &mut Context) -> bool {
        let mut is_any = false;
        for session in
            cx.sessions.iter().filter(|it| cx.config.quiet.is_some() && it.has_open_work())
        {
            is_any = true;
            if !self.looks.contains_key(&session.name) {
                let folder = session.about.directory.as_deref().unwrap_or_default().to_owned();
                let errand = Errand::Terminal { process: session.process, folder };
                let look = cx.effects.errand(errand, Purpose::Unattended, ERRAND_TIMEOUT);
                self.looks.insert(session.name.clone(), look);
            }
        }
        is_any
    }

    /// Returns whether there is a reason to.
    fn keep_awake(&mut self, cx: &mut Context) -> bool {
        let Some(longest) = cx.config.keep_awake else { return false };
        let now = cx.effects.unix_millis();
        let in_sight = cx.sessions.iter().filter(|session| !session.is_out_of_sight());
        let starts = in_sight.filter_map(|session| Some(session.runs.open.as_ref()?.started_at));
        let is_near = |time: u64| Duration::from_millis(time.abs_diff(now)) < longest;
        let is_needed = starts.chain(cx.feeds.iter().flat_map(Feed::appointments)).any(is_near);
        if is_needed && self.next_lease <= cx.effects.now {
            self.next_lease = cx.effects.after(RENEWAL);
            let errand = Errand::StayAwake { seconds: LEASE_SECONDS };
            cx.effects.errand(errand, Purpose::Unattended, ERRAND_TIMEOUT);
        }
        is_needed
    }
}

/// Of a session without a terminal, the person is neither present nor absent.
fn note_presence(session: &str, reply: &Reply, cx: &mut Context) {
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
