//! Whether a session with open work can be seen, and the marks that a gap leaves in its log.

use std::ops::Range;
use std::time::Duration;

use super::{Journalled, Session, SessionWriter};
use crate::Record;
use crate::json::Object;
use crate::moment::{Gap, History, Moment};

pub(super) const LOST: &str = "x.tapline.feed.lost";
pub(super) const RESTORED: &str = "x.tapline.feed.restored";

#[derive(Debug, Default)]
pub(super) struct Sight {
    /// Since when it is lost, and the event that says so.
    lost: Option<(u64, Option<Record>)>,
    /// The time of the last line in the journal. After a crash the gap began there.
    last_journalled: Option<u64>,
}

impl Sight {
    pub(super) fn record(&self) -> Option<&Record> {
        self.lost.as_ref()?.1.as_ref()
    }

    pub(super) fn restore(&mut self, line: &Journalled<'_>) {
        self.last_journalled = Some(line.unix_millis);
        match line.event.kind() {
            LOST => self.lost = Some((line.unix_millis, Some(line.record.clone()))),
            RESTORED => self.lost = None,
            _ => {}
        }
    }
}

impl Session {
    /// Whether no feed has vouched for its open work since a gap.
    pub(crate) fn is_out_of_sight(&self) -> bool {
        self.sight.lost.is_some()
    }

    /// Its feed is down, and what is open may or may not go on.
    pub(crate) fn lose_sight(&mut self, writer: &mut SessionWriter<'_>) {
        if self.has_open_work() {
            self.mark_unseen(writer);
            let since = self.sight.last_journalled.unwrap_or(writer.unix_millis());
            let tell = || (since, writer.keep(writer.mapper.notice(LOST, Object::new())));
            self.sight.lost.get_or_insert_with(tell);
        }
    }

    /// Returns whether there was a gap, in which something that is still open may have ended.
    pub(crate) fn regain_sight(&mut self, writer: &mut SessionWriter<'_>) -> bool {
        self.sight.last_journalled = None;
        let Some((since, _)) = self.sight.lost.take() else { return false };
        let data = Object::new().count("unseen_ms", writer.millis_since(since));
        writer.emit(writer.mapper.notice(RESTORED, data));
        self.has_open_work()
    }

    /// The agent has worked out of sight, from now until the gap's end.
    pub(crate) fn note_gap(&mut self, gap: Gap, writer: &mut SessionWriter<'_>) {
        let since = self.sight.lost.take().map_or(u64::MAX, |(since, _)| since);
        let unseen = gap.until.saturating_sub(since.min(writer.unix_millis()));
        let data = Object::new().count("unseen_ms", unseen).count("missed", gap.missed);
        writer.emit(writer.mapper.notice(RESTORED, data));
        self.sight.last_journalled = None;
    }

    pub(super) fn mark_unseen(&mut self, writer: &mut SessionWriter<'_>) {
        self.raise(Duration::MAX, writer);
        self.requests.mark_unseen();
        self.calls.mark_unseen();
    }

    /// Whether the agent's record has a prompt from these Unix milliseconds that no frame has told.
    pub(crate) fn has_missed(
        known: Option<&Self>,
        history: &History<'_>,
        unseen: &Range<u64>,
    ) -> bool {
        history.moments.iter().any(|(time, moment)| {
            matches!(moment, Moment::Prompt { id, .. } if time.is_some_and(|it| unseen.contains(&it))
                && !known.is_some_and(|session| session.conversation.has_prompt(id)))
        })
    }

    /// Tells the words of turns that were taken out of sight, and marks the gap that their calls leave.
    pub(crate) fn recall_turns(
        &mut self,
        history: &History<'_>,
        unseen: &Range<u64>,
        writer: &mut SessionWriter<'_>,
    ) {
        // In a run that is under way they would pass for its own.
        let is_told = |time: &Option<u64>| {
            self.runs.open.is_none() && time.is_some_and(|time| time >= unseen.start)
        };
        for (_, moment) in history.moments.iter().filter(|(time, _)| is_told(time)) {
            self.conversation.recall(moment, writer);
        }
        let data = Object::new().count("unseen_ms", unseen.end.saturating_sub(unseen.start));
        writer.emit(writer.mapper.notice(RESTORED, data));
    }
}
