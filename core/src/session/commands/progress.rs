//! Takes a command from the result of its write to its ack, and keeps frames from overtaking that.

use std::time::Duration;

use super::{Attempt, Attempts, Fate, Stage, Target, Verdict, audit};
use crate::dialect::{Action, error_message, history, refusal_in_success};
use crate::effects::Effects;
use crate::exchange::Reply;
use crate::moment::Frame;
use crate::refusal::Refusal;
use crate::session::{Arrival, Need, Session, SessionWriter, Sessions, Slot};
use crate::{Id, START_WINDOW};

/// From the ack to the end of a command of which the agent broadcasts nothing.
const PROOF_WAIT: Duration = Duration::from_secs(6);

impl Sessions {
    /// Gives a session to the link of a frame, and the frame to the session. It is held if a write
    /// under way may have caused it.
    pub(crate) fn deliver(
        &mut self,
        slot: Slot,
        frame: &Frame<'_>,
        Arrival { link, abilities, text }: Arrival<'_>,
        effects: &mut Effects,
    ) {
        self[slot].link = link;
        match (self[slot].attempts.must_hold(&frame.moment), text) {
            (false, _) => {}
            (true, None) => self.settle(slot, Duration::MAX, effects),
            (true, Some((json, decode))) => {
                if !self[slot].attempts.hold(&frame.moment, (json.to_owned(), decode, abilities)) {
                    self.settle(slot, Duration::MAX, effects);
                }
                return;
            }
        }
        self.change(slot, effects, |session, writer| session.apply(frame, abilities, writer));
    }

    /// The sync, the read or the write of a command is over.
    pub(crate) fn advance(&mut self, session: &str, id: Id, reply: &Reply, effects: &mut Effects) {
        let Some(slot) = self.find(session) else { return };
        let Some(mut attempt) = self[slot].attempts.take(|it| it.exchange == Some(id)) else {
            return;
        };
        attempt.exchange = None;
        if attempt.can_proceed() {
            self.change(slot, effects, |it, writer| it.attempts.prepared(attempt, reply, writer));
        } else {
            self.change(slot, effects, |it, writer| it.written(attempt, reply, writer));
            self.release(slot, effects);
        }
    }

    /// Lets the commands go on that waited for their link.
    pub(crate) fn wake_commands(&mut self) {
        for slot in self.select(|session| session.attempts.list.iter().any(Attempt::can_proceed)) {
            self.needs.push((slot, self[slot].link, Need::Proceed));
        }
    }

    /// Decides the commands whose guard has run out by `time`, and lets held frames go on.
    pub(crate) fn settle(&mut self, slot: Slot, time: Duration, effects: &mut Effects) {
        self.change(slot, effects, |session, writer| session.attempts.decide_overdue(time, writer));
        self.release(slot, effects);
    }

    fn release(&mut self, slot: Slot, effects: &mut Effects) {
        let held = self.change(slot, effects, |session, _| session.attempts.release());
        for (json, decode, abilities) in held {
            if let Some(frame) = decode(&json) {
                self.turn += 1;
                let (link, text) = (self[slot].link, Some((&*json, decode)));
                self.deliver(slot, &frame, Arrival { link, abilities, text }, effects);
            }
        }
    }
}

impl Attempts {
    /// Its write has gone out, or will. The guard may have had it acked already.
    pub(crate) fn accept(
        &mut self,
        mut attempt: Attempt,
        verdict: Verdict,
        writer: &mut SessionWriter<'_>,
    ) {
        if !attempt.is_acked() {
            audit::accepted(&attempt.command, verdict, writer);
            let wait = if verdict == Verdict::Starting { START_WINDOW } else { PROOF_WAIT };
            attempt.proof_due = Some(writer.after(wait));
        }
        attempt.stage =
            if verdict == Verdict::Accepted { Stage::Landed } else { Stage::Unconfirmed };
        match attempt.fate {
            Some(fate) => attempt.end(fate, None, writer),
            None => self.keep(attempt),
        }
    }

    /// The sync or the read that comes before a write is over.
    fn prepared(&mut self, mut attempt: Attempt, reply: &Reply, writer: &mut SessionWriter<'_>) {
        let refusal = match (attempt.stage, &mut attempt.action) {
            (Stage::Recording, _) => {
                reply.failure.as_deref().map(|it| Refusal::UNRECORDED.because(it))
            }
            (_, Action::Prompt { settings, .. })
                if let Some(Ok(found)) = reply.json().map(|json| history::settings(&json)) =>
            {
                *settings = found;
                None
            }
            _ => Some(verdict_on(reply).err().unwrap_or(Refusal::UNREACHABLE)),
        };
        if let Some(refusal) = refusal {
            return audit::refused(&attempt.command, refusal, writer);
        }
        self.keep(attempt);
        writer.need(Need::Proceed);
    }

    fn decide_overdue(&mut self, time: Duration, writer: &mut SessionWriter<'_>) {
        while let Some(attempt) = self.take(|it| !it.is_acked() && it.guard <= time) {
            match attempt.stage {
                Stage::Writing => self.accept(attempt, Verdict::WillTry, writer),
                Stage::Recording => {
                    let refusal = Refusal::UNRECORDED.because("the sync did not finish in time");
                    audit::refused(&attempt.command, refusal, writer)
                }
                _ => audit::refused(&attempt.command, Refusal::UNREACHABLE, writer),
            }
        }
    }
}

impl Session {
    fn written(&mut self, mut attempt: Attempt, reply: &Reply, writer: &mut SessionWriter<'_>) {
        match verdict_on(reply) {
            Ok(verdict) => {
                let action = attempt.action.clone();
                self.attempts.accept(attempt, verdict, writer);
                // What a hook decides is never broadcast, so the plugin's word is the outcome.
                if let Action::Decide { request, decision, held: true, .. } = action
                    && verdict == Verdict::Accepted
                {
                    self.replied(&request, Some(&decision.into()), writer);
                }
            }
            Err(refusal) => {
                match attempt.is_acked() {
                    true => attempt.end(Fate::Failed, Some(&refusal), writer),
                    false => audit::refused(&attempt.command, refusal, writer),
                }
                let is_gone = matches!(reply.status, Some(404 | 409)) && !reply.is_html;
                if let (Target::Request(ask), true) = (attempt.action.target(), is_gone) {
                    self.requests.close_soon(|request| request.vendor_id == ask, writer);
                }
            }
        }
    }
}

fn verdict_on(reply: &Reply) -> Result<Verdict, Refusal> {
    let explained = |refusal: Refusal| {
        let words = if reply.is_html { String::new() } else { error_message(&reply.body) };
        refusal.because(format!("{} {words}", reply.describe()).trim_end())
    };
    if let Some(refusal) = &reply.refusal {
        return Err(refusal.clone());
    }
    match reply.status {
        None if reply.unsent => Err(explained(Refusal::UNREACHABLE)),
        None => Ok(Verdict::WillTry),
        Some(410) => Err(Refusal::STALE),
        Some(500..) => Err(explained(Refusal::AGENT_ERROR)),
        Some(_) if reply.succeeded() && !refusal_in_success(&reply.body) => Ok(Verdict::Accepted),
        Some(_) => Err(explained(Refusal::AGENT_REFUSED)),
    }
}
