//! Picks up after an earlier start, from its journal.

use super::{Machine, Phase};
use crate::aep::Event;
use crate::control::{Refusal, SENDER, WILL_WRITE};
use crate::identity::parse_unix_millis;
use crate::uplink::is_debug;
use crate::{Channel, Record, limits};

/// Older events are history, which a relay is not sent again.
const RESEND_MILLIS: u64 = 24 * 60 * 60 * 1000;

impl Machine {
    pub(super) fn restore(&mut self, channel: Channel, line: &str) {
        if is_debug(line) || line.trim_ascii().is_empty() {
            return;
        }
        let event = match Event::parse(line.trim_start_matches('\u{feff}')) {
            Ok(event) => event,
            Err(error) => return self.emitter.outside.skip_malformed("line of the journal", error),
        };
        let Phase::Restoring(unacked) = &mut self.phase else { return };
        let Some(record) = Record::journalled(&event, channel, self.emitter.next_serial()) else {
            if event.is_command() && unacked.len() < limits::REMEMBERED_COMMANDS {
                unacked.push((channel, event));
            }
            return;
        };
        if let (Some(source), Some(id)) = (event.text(SENDER), event.cause()) {
            unacked.retain(|(_, command)| (command.source(), command.id()) != (source, id));
            self.ledger.decide(source, id, record.clone());
        }
        // Beside a primary bridge, the companion channel only mirrors what a plugin owns.
        if channel != Channel::Companion || self.emitter.config.channels() == [channel] {
            self.emitter.turn += 1;
            if let Some(slot) = self.sessions.admit(&record.session, channel, &mut self.emitter) {
                self.change(slot, |session, emitter| session.restore(&event, &record, emitter));
            }
        }
        let time = parse_unix_millis(event.time()).unwrap_or_default();
        let age = self.emitter.millis_since(time);
        if let Some(uplink) = self.emitter.uplink.as_mut().filter(|_| age < RESEND_MILLIS) {
            uplink.remember(record, time);
        }
    }

    pub(super) fn restore_directory(&mut self, session: &str, directory: &str) {
        if let Some(slot) =
            self.sessions.find(session).filter(|_| directory.len() <= limits::DIRECTORY_BYTES)
        {
            self.sessions[slot].directory = Some(directory.into());
        }
    }

    /// A command that was cut off gets its decision, and never a second write. If its write may
    /// have gone out, that is "will try".
    pub(super) fn finish_restoring(&mut self) {
        let Phase::Restoring(unacked) = std::mem::replace(&mut self.phase, Phase::Running) else {
            return;
        };
        for (channel, command) in unacked {
            let session = command.session().unwrap_or_default();
            if self.ledger.find(command.source(), command.id()).is_none()
                && let Some(slot) = self.sessions.admit(session, channel, &mut self.emitter)
            {
                let verdict = command.attribute(WILL_WRITE).map(drop).ok_or(Refusal::RESTARTED);
                self.acknowledge(slot, &command, verdict);
            }
        }
    }
}
