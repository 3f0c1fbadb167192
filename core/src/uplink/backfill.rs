//! Reads back from the journal the events that the outbox had no room for.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::outbox::{Log, Outbox};
use crate::aep::{Event, Position, Severity};
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::framing::Lines;
use crate::{Effect, Record};

const READ_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Backfill {
    log: Log,
    wanted: RangeInclusive<Position>,
    offset: u64,
    lines: Lines,
    is_reading: bool,
}

impl Backfill {
    pub(super) fn new((log, wanted): (Log, RangeInclusive<Position>)) -> Self {
        Self { log, wanted, offset: 0, lines: Lines::default(), is_reading: false }
    }

    pub(super) fn read_on(&mut self, effects: &mut Effects) {
        if !std::mem::replace(&mut self.is_reading, true) {
            let ((channel, session), offset) = (self.log.clone(), self.offset);
            let read = |id| Effect::Read { id, channel, session, offset };
            effects.ask(Purpose::Backfill, READ_TIMEOUT, read);
        }
    }

    /// Returns whether there is more to read.
    pub(super) fn take(
        &mut self,
        reply: &Reply,
        outbox: &mut Outbox,
        effects: &mut Effects,
    ) -> bool {
        self.is_reading = false;
        if let Some(failure) = &reply.failure {
            outbox.dropped += 1;
            let message = format!("cannot re-send events from the journal: {failure}");
            effects.notice(Severity::Warning, None, &message);
            return false;
        }
        self.offset += reply.body.len() as u64;
        let mut rest = reply.body.as_slice();
        while let Some(line) = self.lines.next(&mut rest) {
            if let Ok(Ok(line)) = line.map(str::from_utf8)
                && !is_debug(line)
                && let Ok(event) = Event::parse(line)
                && let Some(record) = Record::journalled(&event, self.log.0, 0)
                && record.severity >= Severity::Notice
                && self.wanted.contains(&record.position)
            {
                outbox.again.push_back(record);
            }
        }
        !reply.body.is_empty()
    }
}

/// Tells the bulk of a journal, the vendor's machinery, without parsing it.
pub(crate) fn is_debug(line: &str) -> bool {
    let envelope = line.split_once(r#","data":"#).map_or(line, |(envelope, _)| envelope);
    envelope.contains(r#","severity":"debug","#) && envelope.contains(r#","seq":"#)
}

impl Record {
    /// `None` for a command, which has no position and is never sent again.
    pub(crate) fn journalled(event: &Event, channel: crate::Channel, serial: u64) -> Option<Self> {
        Some(Self {
            json: event.json().clone(),
            session: event.session()?.into(),
            channel,
            severity: event.severity(),
            position: event.position()?,
            serial,
        })
    }
}
