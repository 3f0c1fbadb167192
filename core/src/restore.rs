//! Picks up after an earlier start, from its journal.

use std::sync::Arc;

use crate::aep::Event;
use crate::feed::{ADOPTION, Context};
use crate::refusal::Refusal;
use crate::session::commands::{Fate, SENDER, Verdict, WILL_WRITE, audit};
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
        uplink: Option<&mut Uplink>,
        cx: &mut Context,
    ) {
        if is_debug(line) || line.trim_ascii().is_empty() {
            return;
        }
        let event = match Event::parse(line.trim_start_matches('\u{feff}')) {
            Ok(event) => event,
            Err(error) => return cx.effects.skip_malformed("line of the journal", error),
        };
        let Some(record) = Record::journalled(&event, channel, cx.sessions.next_serial()) else {
            if event.is_command() && self.unacked.len() < limits::REMEMBERED_COMMANDS {
                self.unacked.push((channel, event));
            }
            return;
        };
        if let (Some(source), Some(id), true) =
            (event.text(SENDER), event.cause(), event.kind().starts_with("control."))
        {
            self.unacked.retain(|(_, command)| (command.source(), command.id()) != (source, id));
            cx.sessions.ledger.decide(source, id, record.clone());
        }
        cx.each_feed(|feed, _| feed.restore(&event, &record));
        let Context { config, sessions, effects, .. } = cx;
        sessions.policy.restore(&event, &record);
        let unix_millis = event.unix_millis();
        // Beside a primary bridge, the companion channel only mirrors what a plugin owns.
        if channel != Channel::Companion || config.channels() == [channel] {
            sessions.turn += 1;
            let adoption = (channel == Channel::Plugin).then_some(ADOPTION);
            let line = Journalled { event: &event, record: &record, unix_millis, adoption };
            if let Some(slot) = sessions.admit(&record.session, channel, effects) {
                sessions.change(slot, effects, |session, writer| session.restore(&line, writer));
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
            uplink.outbox.keep(record, time);
        }
    }

    pub(crate) fn finish(self, cx: &mut Context) {
        cx.each_feed(|feed, cx| feed.resume(cx));
        for slot in cx.sessions.select(Session::has_loose_ends) {
            cx.change(slot, Session::resume);
        }
        // A command that the last start journalled and did not ack is never written again.
        for (channel, command) in self.unacked {
            let name = command.session().unwrap_or_default();
            if cx.sessions.ledger.find(command.source(), command.id()).is_none()
                && let Some(slot) = cx.admit(name, channel)
            {
                cx.change(slot, |_, writer| {
                    if command.attribute(WILL_WRITE).is_none() {
                        return audit::refused(&command, Refusal::RESTARTED, writer);
                    }
                    audit::accepted(&command, Verdict::WillTry, writer);
                    audit::ended(command.source(), command.id(), Fate::Unknown, None, writer);
                });
            }
        }
    }
}

pub(crate) fn directory(session: &str, place: &str, cx: &mut Context) {
    let (directory, whereabouts) = place.split_once('\0').unwrap_or((place, ""));
    let known = cx.sessions.find(session);
    let Some(slot) = known.filter(|_| directory.len() <= limits::DIRECTORY_BYTES) else { return };
    cx.sessions[slot].about.directory = Some(directory.into());
    cx.each_feed(|feed, cx| feed.adopt(&cx.sessions[slot], whereabouts, &cx.effects));
}
