//! Takes a command through the journal and its write to its ack.

use std::time::Duration;

use serde_json::Value;

use super::Machine;
use crate::aep::Event;
use crate::control::{self, Attempt, Refusal, Remembered, Stage};
use crate::dialect::{Action, plugin, refuses_despite_success};
use crate::exchange::{Purpose, Reply};
use crate::session::{Feed, Session, Slot};
use crate::{ACK_WINDOW, Effect, Id, limits};

/// How long a write may go on after its command was accepted as "will try".
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

impl Machine {
    pub(super) fn command(&mut self, json: &str) {
        let command = match Event::parse(json) {
            Ok(event) if event.is_command() => event,
            Ok(_) => return,
            Err(error) => return self.emitter.outside.skip_malformed("command", error),
        };
        if control::RECORDED_ATTRIBUTES
            .into_iter()
            .filter_map(|name| command.text(name))
            .any(|text| text.len() > limits::ID_BYTES)
        {
            return self.emitter.outside.refuse(
                "a command with an attribute",
                limits::ID_BYTES,
                "bytes",
            );
        }
        match self.ledger.find(command.source(), command.id()) {
            Some(Remembered::Decided(ack)) => return self.emitter.repeat(ack.clone()),
            Some(Remembered::Pending) => return,
            None => self.emitter.turn += 1,
        }
        let (name, channel) = (command.session().unwrap_or_default(), self.channel(Feed::Nobody));
        if let Some(slot) = self.sessions.admit(name, channel, &mut self.emitter) {
            self.begin(slot, command);
        }
    }

    /// The command is on disk, or cannot be.
    pub(super) fn recorded(&mut self, session: &str, id: Id, reply: &Reply) {
        let Some((slot, attempt)) = self.take_attempt(session, id) else { return };
        match &reply.failure {
            Some(cause) => {
                self.acknowledge(slot, &attempt.command, Err(Refusal::UNRECORDED.because(cause)))
            }
            None => self.write(slot, attempt),
        }
    }

    pub(super) fn written(&mut self, session: &str, id: Id, reply: &Reply) {
        let Some((slot, mut attempt)) = self.take_attempt(session, id) else { return };
        let result = stage_after(reply);
        if !attempt.is_acked() {
            self.acknowledge(slot, &attempt.command, result.clone().map(drop));
        }
        let is_gone = matches!(reply.status, Some(404 | 409)) && !reply.is_html;
        self.change(slot, |session, emitter| match result {
            Ok(_) if attempt.is_moot => {}
            Ok(stage) => {
                attempt.stage = stage;
                let action = attempt.action.clone();
                session.attempts.list.push(attempt);
                // What a hook decides is never broadcast, so the plugin's word is the outcome.
                if let (Stage::Landed, Action::Decide { request, decision, held: true, .. }) =
                    (stage, action)
                {
                    session.replied(&request, Some(&decision.into()), emitter);
                }
            }
            Err(_) => session.doubt_requests(
                |request| is_gone && attempt.request() == Some(&request.vendor_id),
                emitter,
            ),
        });
        self.release(slot);
    }

    /// Decides the commands whose guard has run out by `time`, and lets held frames go on.
    pub(super) fn settle(&mut self, slot: Slot, time: Duration) {
        let is_due = |attempt: &Attempt| !attempt.is_acked() && attempt.guard <= time;
        while let Some(index) = self.sessions[slot].attempts.list.iter().position(is_due) {
            let mut attempt = self.sessions[slot].attempts.list.remove(index);
            if attempt.stage == Stage::Recording {
                let refusal = Refusal::UNRECORDED.because("the sync did not finish in time");
                self.acknowledge(slot, &attempt.command, Err(refusal));
                continue;
            }
            self.acknowledge(slot, &attempt.command, Ok(()));
            attempt.stage = Stage::Unconfirmed;
            if !attempt.is_moot {
                self.sessions[slot].attempts.list.insert(index, attempt);
            }
        }
        self.release(slot);
    }

    pub(super) fn acknowledge(
        &mut self,
        slot: Slot,
        command: &Event,
        verdict: Result<(), Refusal>,
    ) {
        let ack =
            self.change(slot, |session, emitter| control::ack(command, verdict, session, emitter));
        self.ledger.decide(command.source(), command.id(), ack);
    }

    fn begin(&mut self, slot: Slot, command: Event) {
        let session = &self.sessions[slot];
        let verdict = control::judge(&command, session, self.powers(session)).and_then(|judged| {
            let under_way = self
                .emitter
                .outside
                .exchanges
                .commands_in_flight()
                .max(session.attempts.list.len());
            match self.can_reach(session) {
                false => Err(Refusal::UNREACHABLE),
                true if under_way >= limits::COMMANDS_IN_FLIGHT => Err(Refusal::OVERLOADED),
                true => Ok(judged),
            }
        });
        let guard =
            self.emitter.outside.after(self.emitter.config.ack_guard.min(ACK_WINDOW / 10 * 9));
        let mut sync = None;
        if self.emitter.config.journal {
            let record =
                control::journal_line(&command, session, verdict.is_ok(), &mut self.emitter);
            let outside = &mut self.emitter.outside;
            sync = verdict
                .is_ok()
                .then(|| outside.expect(Purpose::Record(record.session.clone()), ACK_WINDOW));
            outside.push(Effect::Append { record, sync });
        }
        let (action, answer) = match verdict {
            Ok(judged) => judged,
            Err(refusal) => return self.acknowledge(slot, &command, Err(refusal)),
        };
        self.ledger.begin(command.source(), command.id());
        let attempt = Attempt {
            command,
            action,
            answer,
            stage: Stage::Recording,
            exchange: sync,
            guard,
            is_moot: false,
        };
        match sync {
            Some(_) => self.change(slot, |session, _| session.attempts.list.push(attempt)),
            None => self.write(slot, attempt),
        }
    }

    /// Without the feed, the outcome of a write would go unseen.
    fn can_reach(&self, session: &Session) -> bool {
        match session.feed {
            Feed::Plugin(_) => self.is_running(),
            Feed::Stream => self.is_attached(),
            Feed::Nobody => {
                self.is_attached()
                    && self.emitter.config.gate_is_on()
                    && !self.powers(session).typed_text
            }
        }
    }

    fn write(&mut self, slot: Slot, mut attempt: Attempt) {
        let session = &self.sessions[slot];
        let refusal = match attempt.request() {
            Some(_) if attempt.is_moot => Some(Refusal::STALE),
            None if attempt.is_moot => Some(Refusal::NO_RUN),
            _ if session.attempts.holds_an_end => Some(Refusal::IN_FLIGHT),
            _ => (!self.can_reach(session) || !self.powers(session).control)
                .then_some(Refusal::UNREACHABLE),
        };
        if let Some(refusal) = refusal {
            return self.acknowledge(slot, &attempt.command, Err(refusal));
        }
        let (name, directory) = (&session.origin.session, session.directory.as_deref());
        let outside = &mut self.emitter.outside;
        let is_streamed = !matches!(session.feed, Feed::Plugin(_));
        if let Some(bridge) =
            self.bridge.as_mut().filter(|bridge| is_streamed && bridge.subscribing_until.is_some())
        {
            // It waits as it would for a sync, and comes back here the same way.
            attempt.exchange = Some(outside.expect(Purpose::Record(name.clone()), ACK_WINDOW));
            bridge.deferred.extend(attempt.exchange);
            return self.change(slot, |session, _| session.attempts.list.push(attempt));
        }
        let id = outside.expect(Purpose::Write(name.clone()), WRITE_TIMEOUT);
        if let Feed::Plugin(link) = session.feed {
            outside.send(link, plugin::order(id, &attempt.action, name, directory));
        } else if let Some(generation) = self.bridge.as_ref().and_then(|bridge| bridge.generation) {
            let request =
                generation.write(&self.emitter.config.profile, &attempt.action, name, directory);
            outside.push(Effect::Http { id, request });
        }
        (attempt.stage, attempt.exchange) = (Stage::Writing, Some(id));
        self.change(slot, |session, _| session.attempts.list.push(attempt));
    }

    fn take_attempt(&mut self, session: &str, id: Id) -> Option<(Slot, Attempt)> {
        let slot = self.sessions.find(session)?;
        let attempts = &mut self.sessions[slot].attempts.list;
        let index = attempts.iter().position(|attempt| attempt.exchange == Some(id))?;
        Some((slot, Attempt { exchange: None, ..attempts.remove(index) }))
    }

    fn release(&mut self, slot: Slot) {
        for (feed, json) in self.change(slot, |session, _| session.attempts.release()) {
            self.resume(feed, &json);
        }
    }
}

fn stage_after(reply: &Reply) -> Result<Stage, Refusal> {
    let explained = |refusal: Refusal| {
        let words = if reply.is_html { String::new() } else { error_message(&reply.body) };
        refusal.because(format!("{} {words}", reply.describe()).trim_end())
    };
    match reply.status {
        None if reply.unsent => Err(explained(Refusal::UNREACHABLE)),
        None => Ok(Stage::Unconfirmed),
        Some(500..) => Err(explained(Refusal::AGENT_ERROR)),
        Some(_) if reply.succeeded() && !refuses_despite_success(&reply.body) => Ok(Stage::Landed),
        Some(_) => Err(explained(Refusal::AGENT_REFUSED)),
    }
}

/// The message of an error's body, without JSON's escapes, behind which redaction would miss a secret.
fn error_message(body: &[u8]) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let message =
        [&json, &json["message"], &json["data"]["message"]].into_iter().find_map(Value::as_str);
    message.map_or_else(|| String::from_utf8_lossy(body).into_owned(), str::to_owned)
}
