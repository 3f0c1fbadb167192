//! Fills a state folder with finished sessions, as `up` would have journalled and sealed them.

use jiff::{SignedDuration, Timestamp};
use tapline_benches::host::Host;
use tapline_benches::traffic;
use tapline_core::aep::Severity;
use tapline_core::{Channel, Profile};
use tapline_journal::{Home, Journal};

use crate::program::Sandbox;

const TIME_BYTES: usize = "2026-01-31T09:00:00.000Z".len();
const BETWEEN_EVENTS: SignedDuration = SignedDuration::from_millis(100);

/// The lines of one session, from which any number are made.
pub(crate) struct Template(Vec<String>);

impl Template {
    pub(crate) fn new(min_severity: Severity, frames: impl Iterator<Item = String>) -> Self {
        let (mut host, mut lines) = (Host::new(min_severity), Vec::new());
        frames.for_each(|frame| host.feed(&frame, |record| lines.push(record.json().to_owned())));
        Self(lines)
    }

    pub(crate) fn of_turns(min_severity: Severity, turns: usize) -> Self {
        Self::new(min_severity, (0..turns).flat_map(|turn| traffic::turn(0, turn)))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(|line| line.len() + 1).sum()
    }

    /// The lines of the session with this number, with ids of its own, ending at `end`.
    pub(crate) fn session(&self, number: usize, end: Timestamp) -> impl Iterator<Item = String> {
        // All its ids start with the same digits of the time.
        let ids = &self.0[0].split_once(r#""id":"#).unwrap().1[..7];
        let (first, own, own_ids) =
            (traffic::session_id(0), traffic::session_id(number), format!("\"{number:06}"));
        self.0.iter().enumerate().map(move |(index, line)| {
            let mut line = line.replace(&first, &own).replace(ids, &own_ids);
            let time = end - BETWEEN_EVENTS * (self.0.len() - index) as i32;
            let at = line.find(r#""time":""#).unwrap() + r#""time":""#.len();
            line.replace_range(at..at + TIME_BYTES, &format!("{time:.3}"));
            line
        })
    }

    /// Writes sessions from number 1 on, `apart` from each other, of which the last ends now.
    pub(crate) fn store(&self, journal: &mut Journal, sessions: usize, apart: SignedDuration) {
        let now = Timestamp::now();
        for number in 1..=sessions {
            self.store_one(journal, number, now - apart * (sessions - number) as i32);
        }
    }

    pub(crate) fn store_one(&self, journal: &mut Journal, number: usize, end: Timestamp) {
        let session = traffic::session_id(number);
        self.session(number, end).for_each(|line| journal.append(&session, &line).unwrap());
        journal.locate(&session, "/home/user/proj").unwrap();
    }
}

/// The journal of the bridge in this sandbox.
pub(crate) fn journal(sandbox: &Sandbox) -> Journal {
    let home = Home::new(sandbox.state());
    Journal::open(&home, &Channel::Primary.name(&Profile::OPENCODE)).unwrap()
}
