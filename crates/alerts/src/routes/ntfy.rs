//! Alerts on an ntfy topic, with buttons that post to a second topic.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use http::{Method, Request, request};
use jiff::Timestamp;
use serde_json::{Value, json};
use tapline_common::{lock, names};
use tapline_host::{Endpoint, Preferences};

use super::{Fault, Route};
use crate::Error;
use crate::alert::{Alert, Kind, id_of};
use crate::buttons::Buttons;
use crate::http::{PATIENCE, send};
use crate::store::Store;

/// The server that is used unless `alerts.ntfy.url` names another.
pub const PUBLIC_NTFY: &str = "https://ntfy.sh";
/// What a trial posts to the reply topic.
pub(crate) const TEST_PRESS: &str = "test";
/// ntfy.sh takes 250 messages from an address in a day. After these, the rest are kept for what
/// needs a person.
const ORDINARY_A_DAY: u32 = 200;
/// An older request is not posted again.
const MAX_ANSWERABLE: usize = 32;

pub(crate) struct Ntfy {
    server: Endpoint,
    topic: String,
    reply_topic: String,
    public_url: Option<String>,
    pub(crate) buttons: Option<Buttons>,
    /// Off unless asked for: each costs a message, and the iPhone app shows it as a blank row.
    withdraws: bool,
    /// The alerts with buttons whose requests still wait, the newest first.
    answerable: Mutex<VecDeque<Alert>>,
    /// Only where the limit is known, which is on ntfy.sh without an account.
    allowance: Option<Mutex<Allowance>>,
}

/// The messages that this process has sent on one day, by UTC.
#[derive(Default)]
struct Allowance {
    day: i64,
    spent: u32,
}

/// A topic that nobody can guess. On a public server, its name is its only protection.
pub fn random_topic() -> io::Result<String> {
    Ok(format!("tapline-{}", &names::secret()?[..32]))
}

impl Ntfy {
    pub(super) fn read(
        preferences: &Preferences,
        store: &Store,
        public_url: Option<String>,
    ) -> Result<Option<Self>, Error> {
        let ntfy = preferences.alerts.ntfy.clone();
        let mistake = |fault| Err(Error::setting("[alerts.ntfy]", fault));
        let (answers, token) = (ntfy.answer, ntfy.token);
        let Some(topic) = ntfy.topic else {
            return if answers { mistake("answer = true needs a topic") } else { Ok(None) };
        };
        let server = Endpoint::new(ntfy.url.as_deref().unwrap_or(PUBLIC_NTFY))?;
        if server.is_exposed() && (answers || token.is_some()) && !preferences.insecure {
            return mistake(
                "plain http would show the token or the buttons to the network; \
                 use https, or set insecure = true",
            );
        }
        let is_limited = server.to_string() == PUBLIC_NTFY && token.is_none();
        Ok(Some(Self {
            withdraws: ntfy.withdraw,
            answerable: Mutex::default(),
            allowance: is_limited.then(Mutex::default),
            server: token.as_deref().into_iter().fold(server, Endpoint::with_token),
            reply_topic: format!("{topic}-reply"),
            topic,
            public_url,
            buttons: answers.then(|| Buttons::open(store)).transpose()?,
        }))
    }

    /// The reply topic's messages, as lines of JSON, for at most `patience`.
    pub(crate) fn replies(&self, query: &str, patience: Duration) -> Result<ureq::Body, Fault> {
        let request = self.request(Method::GET, &format!("/{}/json?{query}", self.reply_topic));
        Ok(send(request.body(()), patience)?.into_body())
    }

    /// Posts as a button does, with no token, and reads as tapline does.
    pub(super) fn try_replies(&self) -> Result<(), Fault> {
        send(Request::post(self.reply_url()).body(TEST_PRESS), PATIENCE)?;
        self.replies("poll=1", PATIENCE).map(drop)
    }

    fn reply_url(&self) -> String {
        self.server.url(&format!("/{}", self.reply_topic))
    }

    /// Reject is on the left, as on the page. A press leaves the alert, as it may not get through.
    fn actions(&self, alert: &Alert) -> Option<[Value; 2]> {
        let (buttons, [allow, reject]) = (self.buttons.as_ref()?, alert.options.as_ref()?);
        let request = alert.request.as_deref()?;
        Some([("Reject", reject), ("Allow", allow)].map(|(label, option)| {
            json!({
                "action": "http", "label": label, "method": "POST", "url": self.reply_url(),
                "body": buttons.secret(&alert.id, request, option),
            })
        }))
    }

    /// Where the app can, it puts a message in the place of an earlier one with the same `sequence`.
    fn publish(&self, alert: &Alert, sequence: &str, priority: u8) -> Result<(), Fault> {
        let message = json!({
            "topic": self.topic, "sequence_id": sequence, "priority": priority,
            "title": alert.title, "message": alert.body,
            "click": alert.link(self.public_url.as_deref()), "actions": self.actions(alert),
        });
        self.spend(self.request(Method::POST, "/").body(message.to_string()))
    }

    fn spend(&self, request: http::Result<Request<String>>) -> Result<(), Fault> {
        send(request, PATIENCE)?;
        self.allowance.iter().for_each(|it| *lock(it).spent_on(Timestamp::now()) += 1);
        Ok(())
    }

    fn request(&self, method: Method, path: &str) -> request::Builder {
        let request = Request::builder().method(method).uri(self.server.url(path));
        let credential = self.server.authorization().into_iter();
        credential.fold(request, |request, value| request.header("authorization", value))
    }
}

impl Route for Ntfy {
    fn name(&self) -> String {
        "ntfy".to_owned()
    }

    /// An alert that went to another topic, or without buttons, is worth sending again.
    fn id(&self) -> String {
        id_of(&[&self.reply_url(), &self.buttons.is_some().to_string()])
    }

    fn deliver(&self, alert: &Alert) -> Result<(), Fault> {
        if self.allowance.as_ref().is_some_and(|it| !lock(it).covers(alert.kind, Timestamp::now()))
        {
            return Err(Fault::Refused(format!(
                "{ORDINARY_A_DAY} of the 250 messages that ntfy.sh takes in a day are spent, \
                 so only requests and failures are sent until midnight UTC"
            )));
        }
        let sequence = match (alert.kind, &alert.source, &alert.request) {
            // It takes the request's place, so that no withdrawal is needed.
            (Kind::Answered, Some(source), Some(id)) if !self.withdraws => &id_of(&[source, id]),
            _ => &alert.id,
        };
        let priority = match alert.kind {
            Kind::Answered => 2,
            Kind::Waiting | Kind::Reminder | Kind::Unanswered => 4,
            _ => 3,
        };
        self.publish(alert, sequence, priority)?;
        if self.buttons.is_some() && alert.options.is_some() {
            let mut answerable = lock(&self.answerable);
            answerable.retain(|earlier| earlier.id != alert.id);
            answerable.push_front(alert.clone());
            answerable.truncate(MAX_ANSWERABLE);
        }
        Ok(())
    }

    /// The iPhone app keeps only the newest notification's buttons alive. So when that request is
    /// over, the one before it is posted again, without a sound.
    fn withdraw(&self, id: &str) -> Result<(), Fault> {
        let mut answerable = lock(&self.answerable);
        if let Some(next) = answerable.get(1).filter(|_| answerable[0].id == id) {
            self.publish(next, &next.id, 2)?;
        }
        answerable.retain(|alert| alert.id != id);
        if !self.withdraws {
            return Ok(());
        }
        let request = self.request(Method::DELETE, &format!("/{}/{id}", self.topic));
        match self.spend(request.body(String::new())) {
            // Older servers have no such route.
            Err(Fault::Gone(_)) => Ok(()),
            outcome => outcome,
        }
    }
}

impl Allowance {
    fn covers(&mut self, kind: Kind, now: Timestamp) -> bool {
        let can_wait = matches!(kind, Kind::Finished | Kind::Cancelled | Kind::Unknown);
        !can_wait || *self.spent_on(now) < ORDINARY_A_DAY
    }

    fn spent_on(&mut self, now: Timestamp) -> &mut u32 {
        let day = now.as_second() / 86_400;
        if day != self.day {
            *self = Self { day, spent: 0 };
        }
        &mut self.spent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_messages_of_a_day_are_kept_for_requests_and_failures() {
        let (mut allowance, noon) = (Allowance::default(), crate::testing::TIME.parse().unwrap());
        *allowance.spent_on(noon) = ORDINARY_A_DAY;
        let covered =
            [Kind::Waiting, Kind::Failed, Kind::Finished].map(|it| allowance.covers(it, noon));
        assert_eq!(covered, [true, true, false]);
        assert!(allowance.covers(Kind::Finished, noon + Duration::from_hours(12)));
    }
}
