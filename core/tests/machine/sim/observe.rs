//! What a test can see of the machine's effects.

use serde_json::Value;
use tapline_core::aep::Event;
use tapline_core::{Effect, Id, Peer, Request};

use super::Host;

impl Host {
    /// Asserts the [`outline`] of the core events since the last call, statuses aside.
    #[track_caller]
    pub(crate) fn expect<const COUNT: usize>(&mut self, expected: [&str; COUNT]) {
        assert_eq!(self.news(), expected);
    }

    pub(crate) fn news(&mut self) -> Vec<String> {
        let seen = std::mem::replace(&mut self.events_seen, self.emitted.len());
        let is_core = |line: &String| !line.starts_with("x.") && line != "progress.status";
        self.emitted[seen..].iter().map(outline).filter(is_core).collect()
    }

    pub(crate) fn all(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).collect()
    }

    #[track_caller]
    pub(crate) fn last(&self, kind: &str) -> Value {
        let Some(event) = self.all(kind).pop() else { panic!("no {kind} was emitted") };
        event.clone()
    }

    /// Each command that has ended without being done, and how.
    pub(crate) fn fates(&self) -> Vec<String> {
        let ends = self.all("x.tapline.command.ended").into_iter();
        ends.map(|end| format!("{} {}", text(&end["cause"]), text(&end["subject"]))).collect()
    }

    /// The id of the latest `attention.requested`.
    pub(crate) fn request(&self) -> String {
        text(&self.last("attention.requested")["id"]).to_owned()
    }

    pub(crate) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Http { request, .. } => Some(request),
            _ => None,
        })
    }

    pub(crate) fn writes(&self) -> Vec<&Request> {
        let is_write = |request: &&Request| request.peer == Peer::Agent && request.method != "GET";
        self.requests().filter(is_write).collect()
    }

    /// What was sent on a connection since the last start.
    pub(crate) fn sent_text(&self, link: Id) -> Vec<&str> {
        let texts =
            self.effects[self.effects_before_start..].iter().filter_map(|effect| match effect {
                Effect::Send { id, text } if *id == link => Some(&**text),
                _ => None,
            });
        texts.collect()
    }

    pub(crate) fn sent(&self, link: Id) -> Vec<Value> {
        self.sent_text(link).into_iter().map(|text| serde_json::from_str(text).unwrap()).collect()
    }

    pub(crate) fn last_sent(&self, link: Id) -> Option<Value> {
        let mut effects = self.effects[self.effects_before_start..].iter().rev();
        effects.find_map(|effect| match effect {
            Effect::Send { id, text } if *id == link => Some(text.parse().unwrap()),
            _ => None,
        })
    }

    /// How many notices hold these words.
    pub(crate) fn notices(&self, words: &str) -> usize {
        let has_them = |effect: &&Effect| matches!(effect, Effect::Notice(notice) if notice.message.contains(words));
        self.effects.iter().filter(has_them).count()
    }
}

/// An event's type, with the words that tell its kinds apart.
pub(crate) fn outline(event: &Event) -> String {
    let (kind, subject) = (event.kind(), event.subject().unwrap_or_default());
    match kind {
        "control.rejected" => format!("{kind} {} {subject}", text(&event.data()["reason"])),
        "attention.resolved" => format!("{kind} {}", text(&event.data()["resolution"])),
        "run.cancelled" => format!("{kind} {}", text(&event.data()["by"])),
        _ => kind.to_owned(),
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
