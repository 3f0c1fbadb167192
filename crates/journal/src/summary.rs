//! A log condensed to the events that a row in a list of sessions is folded from.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use tapline_common::files::if_present;
use tapline_core::aep::{Event, OpenWork, Severity};

use crate::line_head::LineHead;
use crate::lines::{Forwards, read_event};

/// Past this, the earliest runs and tasks are left out. What is open, and the title, stay.
const MOST_EVENTS: usize = 16 * 1024;

/// Events, each with a number that gives its order.
#[derive(Default)]
struct Summary {
    /// Of the kinds where a later event replaces an earlier one.
    latest: BTreeMap<&'static str, (u64, Event)>,
    work: OpenWork<(u64, Event)>,
    /// Its detail names the session, where nothing else does.
    last_closed_request: Vec<(u64, Event)>,
    others: BTreeMap<u64, Event>,
}

/// The events in the log's order. There are none if it holds only debug events.
pub(crate) fn condense(path: &Path) -> io::Result<Vec<Event>> {
    let Some(mut lines) = if_present(Forwards::open(path, 0, u64::MAX))? else {
        return Ok(Vec::new());
    };
    let placed =
        |line: &[u8]| read_event(line, Severity::Info).filter(|it| it.position().is_some());
    let is_call =
        |head: LineHead<'_>| head.kind.starts_with("tool.") && head.severity() > Severity::Debug;
    // Calls are most of a log, and one counts only as its last event.
    let (mut summary, mut last_call) = (Summary::default(), Vec::new());
    while let Some(line) = lines.next_line()? {
        if LineHead::own(line.bytes).is_some_and(is_call) {
            line.bytes.clone_into(&mut last_call);
        } else if let Some(event) = placed(line.bytes) {
            summary.take(line.start, event);
            last_call.clear();
        }
    }
    placed(&last_call).into_iter().for_each(|event| summary.take(u64::MAX, event));
    Ok(summary.finish())
}

/// Of a session's events, in their order, those that [`PastSession`](crate::PastSession) has.
pub fn condense_events(events: impl IntoIterator<Item = Event>) -> Vec<Event> {
    let mut summary = Summary::default();
    let placed = events.into_iter().filter(|event| event.position().is_some());
    placed.zip(0..).for_each(|(event, number)| summary.take(number, event));
    summary.finish()
}

impl Summary {
    fn finish(self) -> Vec<Event> {
        let Self { latest, work, last_closed_request, mut others } = self;
        others.extend(latest.into_values().chain(last_closed_request));
        others.extend(work.marks().cloned());
        others.into_values().collect()
    }

    fn take(&mut self, number: u64, event: Event) {
        self.latest.insert("any", (number, event.clone()));
        let settled = self.work.apply(&event, || (number, event.clone()));
        if !settled.is_empty() {
            self.last_closed_request = [settled, vec![(number, event.clone())]].concat();
        }
        let slot = match event.kind() {
            "session.started" => "start",
            "x.tapline.session.updated" => "names",
            "x.tapline.todos.updated" => "todos",
            "progress.status" => "status",
            "message.agent.replied" => "reply",
            "x.tapline.session.changes" => "changes",
            kind if kind.starts_with("x.tapline.feed.") => "feed",
            "attention.answered" => "answer",
            kind => {
                let groups = ["session.", "x.tapline.session.", "run.", "progress."];
                if groups.iter().any(|group| kind.starts_with(group)) {
                    self.others.insert(number, event);
                }
                if self.others.len() > MOST_EVENTS {
                    self.others.pop_first();
                }
                return;
            }
        };
        self.latest.insert(slot, (number, event));
    }
}
