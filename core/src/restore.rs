//! Picks up after an earlier start, from its journal.

use std::sync::Arc;

use crate::aep::Event;
use crate::control::{SENDER, WILL_WRITE};
use crate::feed::Feeds;
use crate::intake::Intake;
use crate::session::{Journalled, Session};
use crate::uplink::{Uplink, is_debug};
use crate::{Channel, Record, limits};

/// Older events are history, which a relay is not sent again.
const RESEND_MILLIS: u64 = 24 * 60 * 60 * 1000;

#[derive(Debug, Default)]
pub(crate) struct Restoration {
    /// The journalled commands that have no ack so far.
    unacked: Vec<(Channel, Event)>,
    /// The log that is being read, and the latest time in it so far.
    log: Option<(Channel, Arc<str>, u64)>,
}

impl Restoration {
    pub(crate) fn line(
        &mut self,
        channel: Channel,
        line: &str,
        parts: Intake<'_>,
        uplink: Option<&mut Uplink>,
    ) {
        let Intake { config, feeds, ledger, sessions, effects, .. } = parts;
        if is_debug(line) || line.trim_ascii().is_empty() {
            return;
        }
        let event = match Event::parse(line.trim_start_matches('\u{feff}')) {
            Ok(event) => event,
            Err(error) => return effects.skip_malformed("line of the journal", error),
        };
        let Some(record) = Record::journalled(&event, channel, sessions.next_serial()) else {
            if event.is_command() && self.unacked.len() < limits::REMEMBERED_COMMANDS {
                self.unacked.push((channel, event));
            }
            return;
        };
        if let (Some(source), Some(id), true) =
            (event.text(SENDER), event.cause(), event.kind().starts_with("control."))
        {
            self.unacked.retain(|(_, command)| (command.source(), command.id()) != (source, id));
            ledger.decide(source, id, record.clone());
        }
        feeds.hooks.iter_mut().for_each(|hooks| hooks.restore(&event, &record));
        sessions.policy.restore(&event, &record);
        let unix_millis = event.unix_millis();
        // Beside a primary bridge, the companion channel only mirrors what a plugin owns.
        if channel != Channel::Companion || config.channels() == [channel] {
            sessions.turn += 1;
            let adoption = Feeds::adoption(channel);
            let line = Journalled { event: &event, record: &record, unix_millis, adoption };
            if let Some(slot) = sessions.admit(&record.session, channel, effects) {
                sessions.change(slot, effects, |session, scribe| session.restore(&line, scribe));
            }
        }
        // Within a log time only rises here, so a clock that was wrong cannot part a start from its end.
        let same_log =
            self.log.take().filter(|(of, session, _)| (*of, session) == (channel, &record.session));
        let time = same_log.map_or(unix_millis, |(.., latest)| latest.max(unix_millis));
        self.log = Some((channel, record.session.clone(), time));
        if let Some(uplink) =
            uplink.filter(|_| effects.unix_millis().saturating_sub(time) < RESEND_MILLIS)
        {
            uplink.remember(record, time);
        }
    }

    pub(crate) fn directory(session: &str, place: &str, parts: Intake<'_>) {
        let (directory, whereabouts) = place.split_once('\0').unwrap_or((place, ""));
        let Some(slot) =
            parts.sessions.find(session).filter(|_| directory.len() <= limits::DIRECTORY_BYTES)
        else {
            return;
        };
        let session = &mut parts.sessions[slot];
        session.about.directory = Some(directory.into());
        if let Some(hooks) = parts.feeds.hooks.as_mut().filter(|_| !session.about.has_ended) {
            hooks.adopt(session, whereabouts, parts.effects);
        }
    }

    pub(crate) fn finish(self, mut parts: Intake<'_>) {
        if let Some(hooks) = parts.feeds.hooks.as_mut().filter(|hooks| hooks.claim().is_none()) {
            hooks.set_away(false, None, parts.sessions, parts.effects);
        }
        for slot in parts.sessions.select(Session::has_loose_ends) {
            parts.sessions.change(slot, parts.effects, Session::resume);
        }
        for (channel, command) in self.unacked {
            if parts.ledger.find(command.source(), command.id()).is_none()
                && let Some(slot) = parts.sessions.admit(
                    command.session().unwrap_or_default(),
                    channel,
                    parts.effects,
                )
            {
                parts.desk().decide_restored(
                    slot,
                    &command,
                    command.attribute(WILL_WRITE).is_some(),
                );
            }
        }
    }
}
