//! Rebuilds a session from its own journalled events.

use std::time::Duration;

use super::calls::{Call, Maker};
use super::requests::{Ending, VENDOR_ID};
use super::runs::Run;
use super::{Feed, Offer, Request, Session};
use crate::aep::Event;
use crate::emitter::Emitter;
use crate::identity::parse_unix_millis;
use crate::moment::{Canceller, Outcome};
use crate::{Channel, Record, limits};

/// How long a plugin has to come back and report what its session had open.
const ADOPTION: Duration = Duration::from_secs(15);

impl Session {
    /// Whether it has open work from before the start, which its plugin has yet to speak for.
    pub(crate) fn awaits_plugin(&self) -> bool {
        self.feed == Feed::Nobody && self.origin.channel == Channel::Plugin && self.has_open_work()
    }

    pub(crate) fn restore(&mut self, event: &Event, record: &Record, emitter: &mut Emitter) {
        if !self.origin.is(record.channel, event.source()) {
            // A session has one owner, and a later log says who.
            if self.origin.channel != record.channel {
                self.abandon(Outcome::Cancelled(Canceller::Shutdown), emitter);
            }
            let (session, next_seq) = (self.origin.session.clone(), self.origin.next_seq);
            self.origin = emitter.origin(session, record.channel, Some(event.source()), next_seq);
        }
        // A bridge asks the server what is still open. A plugin has to say so.
        let adoption = (record.channel == Channel::Plugin).then_some(ADOPTION);
        let time = parse_unix_millis(event.time()).unwrap_or_default();
        let (data, subject) = (event.data(), event.subject().unwrap_or_default());
        let call = data["tool"]["call_id"].as_str();

        match (event.kind(), call) {
            ("session.started", _) => {
                (self.started, self.is_child) = (true, data["parent"].is_object())
            }
            ("session.ended", _) => self.ended = true,
            ("run.started", _) => {
                self.run = event.run().map(|id| Run {
                    id: id.to_owned(),
                    has_worked: true,
                    started_event: event.id().to_owned(),
                    started_at: time,
                    record: Some(record.clone()),
                    expires: adoption,
                    ..Run::default()
                });
            }
            ("run.finished" | "run.failed" | "run.cancelled", _) => {
                self.run = None;
                self.calls.start_grace(Duration::ZERO);
            }
            ("tool.requested", Some(call)) if self.calls.open.len() < limits::CALLS_PER_SESSION => {
                self.calls.open.push(Call {
                    id: call.to_owned(),
                    name: subject.to_owned(),
                    run: event.run().map(str::to_owned),
                    requested: Some((event.id().to_owned(), time)),
                    expires: self.run.is_none().then_some(ADOPTION),
                    ..Call::default()
                });
            }
            ("tool.completed" | "tool.failed", Some(call)) => {
                self.calls.open.retain(|open| open.id != call);
                self.calls.finished.insert(call, Maker::Forgotten);
            }
            ("attention.requested", _) if self.requests.len() < limits::REQUESTS_PER_SESSION => {
                let is_question = data["kind"] == "form";
                let offer = match data["options"][0]["id"].as_str() {
                    _ if data["respond_via"][0] != "control" => Offer::Nothing,
                    _ if is_question => Offer::Form(None),
                    Some("allow") => Offer::HeldHook,
                    _ => Offer::Reply,
                };
                self.requests.push(Request {
                    id: event.id().to_owned(),
                    vendor_id: event.text(VENDOR_ID).unwrap_or_default().to_owned(),
                    offer,
                    is_question,
                    raised_turn: 0,
                    expiry: adoption.map(|at| (at, Ending::Dismissed)),
                    raised_at: time,
                    run: event.run().map(str::to_owned),
                    record: Some(record.clone()),
                });
            }
            // The crash may have come between this and its `attention.resolved`.
            ("attention.answered", _) => {
                for request in self.requests.iter_mut().filter(|request| request.id == subject) {
                    request.expiry = Some((Duration::ZERO, Ending::Answered));
                }
            }
            ("attention.resolved" | "attention.timeout", _) => {
                for request in self.requests.extract_if(.., |request| request.id == subject) {
                    self.settled_requests.insert(&request.vendor_id, ());
                }
            }
            (kind @ ("progress.task.planned" | "progress.task.completed"), _) => {
                if self.tasks.len() == limits::TODOS_PER_SESSION {
                    self.tasks.pop_first();
                }
                self.tasks.insert(subject.to_owned(), kind == "progress.task.completed");
            }
            _ => {}
        }
    }
}
