//! Open requests for a person: one for each ask, and one end for each request.

use std::time::Duration;

use serde_json::Value;

use super::{Feed, Session};
use crate::dialect::plugin;
use crate::emitter::Emitter;
use crate::form::Form;
use crate::mapping::Draft;
use crate::mapping::attention::{Answering, Detail};
use crate::moment::{Ask, Carrier, Wants};
use crate::{Record, limits};

/// The extension attribute that keeps the vendor's id of an ask in the journal.
pub(super) const VENDOR_ID: &str = "taplineask";
/// How far the stream can trail the answer to an HTTP request.
pub(crate) const BROADCAST_WAIT: Duration = Duration::from_secs(2);

/// What a session's feed may write.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Powers {
    pub(crate) control: bool,
    pub(crate) questions: bool,
    /// Whether typed text counts as an answer to a permission (AEP-0008).
    pub(crate) typed_text: bool,
}

#[derive(Debug)]
pub(crate) struct Request {
    /// The id of its `attention.requested`.
    pub(crate) id: String,
    pub(crate) vendor_id: String,
    pub(crate) offer: Offer,
    pub(crate) is_question: bool,
    pub(crate) raised_turn: u64,
    pub(crate) expiry: Option<(Duration, Ending)>,
    pub(super) raised_at: u64,
    pub(super) run: Option<String>,
    pub(super) record: Option<Record>,
}

/// Which answers a command can give.
#[derive(Debug)]
pub(crate) enum Offer {
    Nothing,
    Reply,
    HeldHook,
    /// `None` after a restart, until the agent says what the redacted labels stand for.
    Form(Option<Form>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Answered,
    Dismissed,
    TimedOut,
}

impl Session {
    /// Returns whether it emitted.
    pub(crate) fn ask(&mut self, ask: &Ask<'_>, powers: Powers, emitter: &mut Emitter) -> bool {
        let (offer, answering) = match &ask.wants {
            Wants::Answers(form) if powers.questions && form.answerable => {
                (Offer::Form(Some(form.clone())), Answering::Control)
            }
            Wants::Answers(_) => (Offer::Nothing, Answering::Elsewhere),
            Wants::Permission(_) if !powers.control => (Offer::Nothing, Answering::Undeclared),
            Wants::Permission(asked) if asked.carrier == Carrier::Hook => {
                (Offer::HeldHook, Answering::Control)
            }
            Wants::Permission(_) => (Offer::Reply, Answering::Control),
        };
        let timeout = emitter.outside.after(emitter.config.attention_timeout);
        let expiry = matches!(offer, Offer::HeldHook).then_some((timeout, Ending::TimedOut));
        self.note_work(false);

        if let Some(index) = self.requests.iter().position(|request| request.vendor_id == *ask.id) {
            let request = &mut self.requests[index];
            match (&request.offer, &offer) {
                // The plugin has stopped holding, and the agent shows its own prompt.
                (Offer::HeldHook, Offer::Reply | Offer::Nothing) => {
                    self.end_request(index, Ending::TimedOut, None, emitter);
                    return true;
                }
                // It was raised where nobody could answer it, and an event cannot be amended.
                (Offer::Nothing, Offer::Reply | Offer::Form(_)) => {
                    self.end_request(index, Ending::Dismissed, None, emitter)
                }
                _ => {
                    (request.offer, request.expiry) = (offer, expiry);
                    self.tell_hook(&self.requests[index].offer, &ask.id, true, emitter);
                    return false;
                }
            }
        } else if self.ended || self.settled_requests.contains(&ask.id) {
            self.tell_hook(&offer, &ask.id, false, emitter);
            return false;
        } else if self.requests.len() == limits::REQUESTS_PER_SESSION {
            emitter.outside.refuse(
                "a request",
                limits::REQUESTS_PER_SESSION,
                "open requests in a session",
            );
            self.tell_hook(&offer, &ask.id, false, emitter);
            return false;
        }

        let command = ask.call.as_deref().and_then(|call| self.calls.command(call));
        let draft = emitter.mapper.request(ask, answering, Some(Detail { command }));
        let raised = self.emit(Draft { extension: Some((VENDOR_ID, &ask.id)), ..draft }, emitter);
        self.tell_hook(&offer, &ask.id, true, emitter);
        self.requests.push(Request {
            id: raised.id.as_str().to_owned(),
            vendor_id: ask.id.to_string(),
            offer,
            is_question: matches!(ask.wants, Wants::Answers(_)),
            raised_turn: emitter.turn,
            expiry,
            raised_at: emitter.unix_millis(),
            run: self.run.as_ref().map(|run| run.id.clone()),
            record: raised.record,
        });
        true
    }

    /// The agent has settled an ask, with `reply` unless it was put aside. Returns whether it emitted.
    pub(crate) fn replied(
        &mut self,
        vendor_id: &str,
        reply: Option<&Value>,
        emitter: &mut Emitter,
    ) -> bool {
        let Some(index) = self.requests.iter().position(|request| request.vendor_id == vendor_id)
        else {
            // A list that was read before this reply may still name it.
            self.settled_requests.insert(vendor_id, ());
            return false;
        };
        if let Some(run) = &mut self.run {
            run.declined = reply.is_none_or(|reply| reply == "reject");
        }
        let request = &self.requests[index];
        let answered = reply.and_then(|reply| self.attempts.answerer(vendor_id, reply)).map(
            |(command, answer)| {
                let draft = emitter
                    .mapper
                    .answered(answer, command.agent())
                    .about(&request.id)
                    .caused_by(Some(command.id()));
                emitter.emit(&mut self.origin, Draft { run: request.run.as_deref(), ..draft }).id
            },
        );
        let ending = if reply.is_some() { Ending::Answered } else { Ending::Dismissed };
        self.end_request(index, ending, answered.as_ref().map(|id| id.as_str()), emitter);
        true
    }

    /// The agent no longer has these requests. Unless a broadcast says why, they are dismissed.
    pub(crate) fn doubt_requests(&mut self, is_gone: impl Fn(&Request) -> bool, emitter: &Emitter) {
        for request in self.requests.iter_mut().filter(|request| is_gone(request)) {
            request.expiry = Some((emitter.outside.after(BROADCAST_WAIT), Ending::Dismissed));
        }
    }

    pub(super) fn dismiss_requests(&mut self, emitter: &mut Emitter) {
        while !self.requests.is_empty() {
            self.end_request(0, Ending::Dismissed, None, emitter);
        }
    }

    pub(super) fn expire_requests(&mut self, emitter: &mut Emitter) {
        let now = emitter.outside.now;
        let due = |(index, request): (usize, &Request)| {
            request.expiry.filter(|(at, _)| *at <= now).map(|(_, ending)| (index, ending))
        };
        while let Some((index, ending)) = self.requests.iter().enumerate().find_map(due) {
            self.end_request(index, ending, None, emitter);
        }
    }

    fn end_request(
        &mut self,
        index: usize,
        ending: Ending,
        cause: Option<&str>,
        emitter: &mut Emitter,
    ) {
        let request = self.requests.remove(index);
        let waited = Some(emitter.millis_since(request.raised_at));
        let draft = match ending {
            Ending::Answered => emitter.mapper.resolved("answered").timed("latency_ms", waited),
            Ending::Dismissed => emitter.mapper.resolved("dismissed").timed("latency_ms", waited),
            Ending::TimedOut => emitter.mapper.timed_out().timed("after_ms", waited),
        };
        let draft = draft.about(&request.id).caused_by(cause.or(Some(&request.id)));
        emitter.emit(&mut self.origin, Draft { run: request.run.as_deref(), ..draft });
        self.settled_requests.insert(&request.vendor_id, ());
        self.attempts.request_closed(&request.vendor_id);
        if ending != Ending::Answered {
            self.tell_hook(&request.offer, &request.vendor_id, false, emitter);
        }
    }

    fn tell_hook(&self, offer: &Offer, vendor_id: &str, is_held: bool, emitter: &mut Emitter) {
        if let (Offer::HeldHook, Feed::Plugin(link)) = (offer, self.feed) {
            emitter.outside.send(link, plugin::hold(vendor_id, is_held));
        }
    }
}
