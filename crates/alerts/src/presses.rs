//! Listens on ntfy's reply topic, answers the request that a button names, and says what came of it.

use std::io::{BufRead, BufReader, Read};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use hashlink::LruCache;
use jiff::Timestamp;
use serde_json::Value;
use tapline_client::text::prose;
use tapline_client::{Address, Answer, Command, Outcome, Survey};
use tapline_common::Backoff;

use crate::alert::{Alert, Kind, id_of};
use crate::buttons::Press;
use crate::heard::Heard;
use crate::queue::RouteQueue;
use crate::routes::Fault;
use crate::routes::ntfy::{Ntfy, TEST_PRESS};
use crate::store::Store;
use crate::wording;

/// The name in the record. No device can have it.
const SENDER: &str = "ntfy";
/// A connection that died in a laptop's sleep gives no sign, so each is replaced after this.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);
const RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };
const LONGEST_LINE: u64 = 64 << 10;
/// A replay of a button that is forgotten gets another notice, and still no effect.
const REMEMBERED: usize = 1000;

pub(crate) struct Presses {
    ntfy: Arc<Ntfy>,
    queue: RouteQueue,
    relay: Address,
    /// A time or a message's id, from which the next connection resumes.
    since: String,
    heard: Heard,
    /// Buttons whose request is over, and whose presser has been told.
    spent: LruCache<String, ()>,
}

impl Presses {
    pub(crate) fn new(ntfy: Arc<Ntfy>, queue: RouteQueue, relay: Address, store: &Store) -> Self {
        let since = Timestamp::now().as_second().to_string();
        Self {
            ntfy,
            queue,
            relay,
            since,
            heard: Heard::load(store),
            spent: LruCache::new(REMEMBERED),
        }
    }

    /// Listens for as long as `owner` lives.
    pub(crate) fn run(mut self, owner: &Weak<()>) {
        let mut failures = 0_u32;
        while owner.strong_count() > 0 {
            let mut asked = Duration::ZERO;
            match self.listen(owner) {
                Ok(()) => failures = 0,
                Err(fault) => {
                    if failures == 0 {
                        tracing::warn!("ntfy's buttons are not heard for now: {fault}");
                    }
                    if let Fault::Passing(_, pause) = fault {
                        asked = pause;
                    }
                    failures = failures.saturating_add(1);
                }
            }
            thread::sleep(RETRY.after(failures.saturating_add(1)).max(asked));
        }
    }

    fn listen(&mut self, owner: &Weak<()>) -> Result<(), Fault> {
        let ntfy = self.ntfy.clone();
        let body = ntfy.replies(&format!("since={}", self.since), CONNECTION_LIFE)?;
        let (mut lines, mut has_warned) = (BufReader::new(body.into_reader()), false);
        loop {
            let mut line = Vec::new();
            let read = lines.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
            if !matches!(read, Ok(1..)) || owner.strong_count() == 0 {
                return Ok(());
            }
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            let id = message["id"].as_str().filter(|_| message["event"] == "message");
            let Some(id) = id.filter(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
            else {
                continue;
            };
            id.clone_into(&mut self.since);
            let secret = message["message"].as_str().unwrap_or_default();
            match ntfy.buttons.as_ref().and_then(|buttons| buttons.verify(secret)) {
                Some(press) if self.heard.is_new(id) => self.take(&press),
                Some(_) => {}
                None if has_warned || secret == TEST_PRESS => {}
                None => {
                    has_warned = true;
                    tracing::warn!("ignored a message on ntfy's reply topic that no button sent");
                }
            }
        }
    }

    fn take(&mut self, press: &Press<'_>) {
        let id = id_of(&[press.alert, press.option]);
        if self.spent.contains_key(&id) {
            return;
        }
        let allows = matches!(press.option, "once" | "allow");
        let label = if allows { "Allow" } else { "Reject" };
        let (outcome, about) = self.answer(press, &id).unwrap_or_else(|error| {
            (Outcome::Refused(format!("tapline could not send it: {error}")), None)
        });
        let (kind, title, why) = match outcome {
            Outcome::Done(_) => {
                self.spent.insert(id.clone(), ());
                (Kind::Answered, if allows { "Allowed" } else { "Rejected" }.to_owned(), None)
            }
            Outcome::Refused(why) | Outcome::Failed(why) => {
                (Kind::Unanswered, format!("Your {label} was not used"), Some(why))
            }
            Outcome::Unknown(why) => {
                (Kind::Unanswered, format!("Your {label} may not have arrived"), Some(why))
            }
            Outcome::Accepted => (Kind::Answered, format!("Your {label} was passed on"), None),
        };
        let about = about.unwrap_or_default();
        let lines = [prose(&why.unwrap_or_default()), about.body.clone()];
        let body = lines.join("\n").trim().to_owned();
        self.queue.send([Alert { id, kind, title, body, options: None, ..about }.into()].into());
    }

    /// The outcome, and the request's alert if it was open.
    fn answer(
        &mut self,
        press: &Press<'_>,
        button: &str,
    ) -> Result<(Outcome, Option<Alert>), tapline_client::Error> {
        let survey = Survey::take(&self.relay)?;
        let mut open = survey.waiting()?.into_iter();
        let Some(request) = open.find(|request| wording::request_id(request) == press.alert) else {
            let why = match survey.inbox.resolution(press.request) {
                Some(resolution) => {
                    self.spent.insert(button.to_owned(), ());
                    format!("The request had ended as: {resolution}")
                }
                None => "The request is not in sight: it has ended, or its agent is away.".into(),
            };
            return Ok((Outcome::Refused(why), None));
        };
        let answer = Answer::option(press.option);
        let command = Command::respond(request.session(), request.id(), &answer);
        Ok((command.send(&survey, SENDER, || {})?, Some(wording::request(&request, None))))
    }
}
