//! The requests that an earlier start left open, read back from their events.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Offer, Request, Requests, VENDOR_ID};
use crate::limits;
use crate::mapping::detail::DETAIL;
use crate::moment::{
    ALLOW_ALWAYS_DENY, ALLOW_DENY, AskKind, DENY, ONCE_ALWAYS_REJECT, Options, PLAN_OPTIONS,
};
use crate::session::Journalled;

impl Requests {
    pub(in crate::session) fn restore(&mut self, line: &Journalled<'_>) {
        let Journalled { event, record, .. } = line;
        let is_meant = |request: &Request| Some(request.id.as_str()) == event.subject();
        match event.kind() {
            DETAIL => self.detail = Some((event.data(), (*record).clone())),
            "attention.requested" if self.open.len() < limits::REQUESTS_PER_SESSION => {
                let (detail, detail_record) = self.detail.take().unzip();
                let (data, detail) = (event.data(), detail.unwrap_or_default());
                let kind = match data["kind"] == "form" {
                    true if detail["optional"] == true => AskKind::Suggestion,
                    true => AskKind::Question,
                    false => AskKind::Permission,
                };
                self.open.push(Request {
                    id: event.id().to_owned(),
                    vendor_id: event.text(VENDOR_ID).unwrap_or_default().to_owned(),
                    kind,
                    offer: offer(kind, &data, &detail),
                    settles_others: detail.is_null() || detail["settles"].is_array(),
                    call: detail["call_id"].as_str().map(str::to_owned),
                    expiry: line.adoption.map(|at| (at, false)),
                    is_unseen: true,
                    raised_at: line.unix_millis,
                    run: event.run().map(Arc::from),
                    records: detail_record.into_iter().chain([(*record).clone()]).collect(),
                    ..Request::default()
                });
            }
            // The crash may have come between this and its `attention.resolved`.
            "attention.answered" => {
                if let Some(request) = self.open.iter_mut().find(|request| is_meant(request)) {
                    (request.expiry, request.evidence) =
                        (Some((Duration::ZERO, false)), Some("answered"));
                }
            }
            "attention.resolved" | "attention.timeout" => {
                for request in self.open.extract_if(.., |request| is_meant(request)) {
                    self.settled.insert(&request.vendor_id, event.data()["inferred"] == true);
                }
            }
            _ => {}
        }
    }
}

/// What a request offered, by its own data and that of its detail, which the first releases lacked.
fn offer(kind: AskKind, data: &Value, detail: &Value) -> Offer {
    let is_listed = |options: &Options| {
        options.iter().enumerate().all(|(at, (id, _))| data["options"][at]["id"] == *id)
    };
    let plans = PLAN_OPTIONS.map(|(_, options)| options);
    let options = [ALLOW_DENY, ALLOW_ALWAYS_DENY, DENY].into_iter().chain(plans).find(is_listed);
    let options = options.unwrap_or(ONCE_ALWAYS_REJECT);
    match kind {
        _ if data["respond_via"][0] != "control" => Offer::Nothing,
        AskKind::Permission => Offer::Options {
            options,
            is_held: options == ALLOW_DENY && (detail.is_null() || detail["reasons"] == false),
            takes_reason: detail["reasons"] != false,
            needs_person: detail["person_only"] == true,
        },
        _ => Offer::Form(None),
    }
}
