//! One thread of the app server: its turn, its calls under way and its open requests.
//!
//! The server says that a request is resolved, but neither how nor by whom, and drops a late answer
//! without a word. So the verdict waits for what the call or the turn does next.

use std::time::Duration;

use serde_json::{Value, json};

use super::intake::deliver;
use crate::dialect::codex::{Note, Topic, asks, items};
use crate::dialect::values::{list, word};
use crate::feed::Context;
use crate::refusal::Refusal;
use crate::{Id, limits};

/// A refusal ends its call at once. This long without one, an answer of ours stands.
const REFUSAL_WAIT: Duration = Duration::from_millis(1500);
/// How long a refusal of ours has to show, within the time that its command has for a proof.
const OWN_REFUSAL_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Thread {
    name: String,
    pub(super) standing: Standing,
    /// When to try to join it again, or to leave it.
    pub(super) due: Option<Duration>,
    pub(super) failed_joins: u8,
    /// It has been at work since it was last joined.
    pub(super) has_stirred: bool,
    pub(super) turn: Option<String>,
    pub(super) last_turn: Option<String>,
    /// A hook has told the prompt that is about to come.
    pub(super) skips_prompt: bool,
    /// It was waiting for a person when it was joined, and has yet to say for what.
    pub(super) owes_requests: bool,
    retries: u64,
    /// The calls that may yet ask, with their sizes.
    calls: Vec<(Value, usize)>,
    requests: Vec<Request>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Standing {
    /// Only changes of its status are heard.
    #[default]
    Apart,
    Joining,
    Joined,
    /// Codex's own, such as the one that writes a title.
    Ephemeral,
}

#[derive(Debug, Default)]
pub(super) struct Request {
    id: String,
    /// As the server sent it.
    pub(super) message: Value,
    call: Option<Value>,
    pub(super) sent: Option<Answer>,
    /// Set once it is resolved: until when its verdict waits.
    verdict_due: Option<Duration>,
}

/// One of ours, to a request.
#[derive(Debug)]
pub(super) struct Answer {
    pub(super) write: Id,
    pub(super) request: String,
    /// The decision or the answers. `None` declines a form.
    pub(super) reply: Option<Value>,
    /// The same as the server takes it. `None` if no open request does.
    pub(super) result: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Evidence {
    Ran,
    Refused,
    Interrupted,
    Nothing,
}

impl Request {
    fn refuses(&self) -> bool {
        let reply = self.sent.as_ref().and_then(|sent| sent.reply.as_ref());
        self.call.is_some() && reply.is_some_and(|reply| reply == "deny")
    }

    fn verdict(self, thread: &str, evidence: Evidence) -> Note {
        let refuses = self.refuses();
        let reply = match (evidence, self.sent) {
            // A call that the interruption had kept from running would have been declined by now.
            (Evidence::Interrupted, Some(sent)) if self.call.is_some() && !refuses => sent.reply,
            (Evidence::Interrupted, _) => None,
            (Evidence::Refused, Some(sent)) if refuses => sent.reply,
            (Evidence::Refused, _) => Some("deny".into()),
            (_, Some(sent)) if !refuses => sent.reply,
            (Evidence::Ran, _) => Some("allowed".into()),
            (Evidence::Nothing, _) => Some("answered".into()),
        };
        Note::new(thread, Topic::Settled, json!({ "id": self.id, "reply": reply }))
    }
}

impl Thread {
    pub(super) fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// A request that nobody is known to have answered.
    pub(super) fn open_request(&mut self, id: &str) -> Option<&mut Request> {
        self.requests.iter_mut().find(|request| request.id == id && request.verdict_due.is_none())
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.turn.is_none() && self.requests.is_empty()
    }

    /// The ids of the turn's commands that have not ended.
    pub(super) fn commands(&self) -> impl Iterator<Item = &Value> {
        let calls = self.calls.iter().map(|(item, _)| item);
        calls.filter(|item| item["type"] == "commandExecution").map(|item| &item["id"])
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = Id> {
        self.requests.iter().filter_map(|request| Some(request.sent.as_ref()?.write))
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.requests.iter().filter_map(|request| request.verdict_due).chain(self.due).min()
    }

    pub(super) fn expire(&mut self, time: Duration, cx: &mut Context) {
        self.judge(Evidence::Nothing, |request| request.verdict_due <= Some(time), cx);
    }

    /// A notification or a request, once the thread is joined.
    pub(super) fn hear(&mut self, message: &Value, cx: &mut Context) {
        let params = &message["params"];
        let is_of_this_turn = self.turn.as_deref() == Some(word(&params["turnId"]));
        match word(&message["method"]) {
            "turn/started" => {
                self.begin_turn(&params["turn"]).iter().for_each(|it| deliver(it, cx))
            }
            "turn/completed" => self.end_turn(&params["turn"], cx),
            method @ ("item/started" | "item/completed") => {
                let (item, is_over) = (&params["item"], method == "item/completed");
                match is_over {
                    true => self.end_call(item, cx),
                    false => self.begin_call(item),
                }
                // A command can end in a later turn, and a prompt out of one would open a run.
                if item["type"] == "userMessage" && (self.skips_prompt || !is_of_this_turn) {
                    self.skips_prompt &= !is_over;
                } else if is_of_this_turn || self.turn.is_none() {
                    let note = items::note(&self.name, word(&params["turnId"]), item, is_over);
                    note.iter().for_each(|note| deliver(note, cx));
                }
                if std::mem::take(&mut self.retries) > 0 && is_of_this_turn {
                    self.tell(Topic::Busy, Value::Null, cx);
                }
            }
            "item/fileChange/patchUpdated" => {
                let item = json!({ "type": "fileChange", "id": params["itemId"], "changes": params["changes"] });
                self.begin_call(&item);
            }
            "thread/tokenUsage/updated" if is_of_this_turn => {
                self.tell(Topic::Tokens, params["tokenUsage"].clone(), cx)
            }
            "item/agentMessage/delta" if is_of_this_turn => {
                self.tell(Topic::Writing, params["delta"].clone(), cx)
            }
            "turn/plan/updated" => self.tell(Topic::Steps, params["plan"].clone(), cx),
            "error" if params["willRetry"] == true && is_of_this_turn => {
                self.retries += 1;
                let retry =
                    json!({ "attempt": self.retries, "message": params["error"]["message"] });
                self.tell(Topic::Retry, retry, cx);
            }
            "serverRequest/resolved" => {
                let is_it = |request: &&mut Request| request.message["id"] == params["requestId"];
                let Some(request) = self.requests.iter_mut().find(is_it) else { return };
                let wait = if request.refuses() { OWN_REFUSAL_WAIT } else { REFUSAL_WAIT };
                request.verdict_due = Some(cx.effects.after(wait));
                request.sent.iter().for_each(|sent| cx.end_write(sent.write, Ok(())));
            }
            _ if asks::is_for_a_person(message) => self.ask(message, cx),
            _ => {}
        }
    }

    /// The notes that open a run.
    pub(super) fn begin_turn(&mut self, turn: &Value) -> [Note; 2] {
        (self.turn, self.retries) = (Some(word(&turn["id"]).to_owned()), 0);
        self.last_turn.clone_from(&self.turn);
        list(&turn["items"])
            .filter(|it| it["status"] == "inProgress")
            .for_each(|it| self.begin_call(it));
        let prompt = Note::new(&self.name, Topic::Prompt, json!({ "id": turn["id"] }));
        [prompt, Note::new(&self.name, Topic::Busy, Value::Null)]
    }

    pub(super) fn tell(&self, topic: Topic, body: Value, cx: &mut Context) {
        deliver(&Note::new(&self.name, topic, body), cx);
    }

    fn end_turn(&mut self, turn: &Value, cx: &mut Context) {
        let is_cut = turn["status"] == "interrupted";
        self.judge(if is_cut { Evidence::Interrupted } else { Evidence::Nothing }, |_| true, cx);
        self.writes().for_each(|write| cx.end_write(write, Err(Refusal::STALE)));
        // Its commands may run on, so no word of one does not mean that it was cut off.
        if self.commands().next().is_some()
            && let Some(slot) = cx.sessions.find(&self.name)
        {
            cx.sessions[slot].calls.mark_unseen();
        }
        (self.turn, self.calls, self.requests, self.skips_prompt) = Default::default();
        let ending = json!({ "status": turn["status"], "error": turn["error"] });
        self.tell(Topic::TurnEnded, ending, cx);
    }

    /// A call past the limits is not kept, and its request says that it lacks the arguments.
    fn begin_call(&mut self, item: &Value) {
        if !["commandExecution", "fileChange", "mcpToolCall"].contains(&word(&item["type"])) {
            return;
        }
        self.calls.retain(|(call, _)| call["id"] != item["id"]);
        let (size, kept) = (item.to_string().len(), self.calls.iter().map(|(_, size)| size));
        if kept.sum::<usize>() + size <= limits::ARGUMENT_BYTES
            && self.calls.len() < limits::CALLS_PER_SESSION
        {
            self.calls.push((item.clone(), size));
        }
    }

    fn end_call(&mut self, item: &Value, cx: &mut Context) {
        let evidence = if items::was_refused(item) { Evidence::Refused } else { Evidence::Ran };
        self.judge(evidence, |request| request.call.as_ref() == Some(&item["id"]), cx);
        self.calls.retain(|(call, _)| call["id"] != item["id"]);
        // The model has spoken again, so it has had its answers.
        if item["type"] == "agentMessage" {
            self.judge(Evidence::Nothing, |request| request.call.is_none(), cx);
        }
    }

    fn ask(&mut self, message: &Value, cx: &mut Context) {
        let id = asks::id(message);
        if self.requests.iter().any(|request| request.id == id) {
            return;
        }
        if self.requests.len() >= limits::REQUESTS_PER_SESSION {
            let unit = "open requests in a session";
            return cx.effects.refuse("a request", limits::REQUESTS_PER_SESSION, unit);
        }
        // Two MCP calls can be alike in all that their requests tell.
        let has_asked =
            |item: &&Value| self.requests.iter().any(|it| it.call.as_ref() == Some(&item["id"]));
        let calls = self.calls.iter().map(|(item, _)| item);
        let item = calls.filter(|item| asks::is_about(message, item)).min_by_key(has_asked);
        let mut asked = message.clone();
        asked["item"] = item.cloned().into();
        let call = item.map(|item| item["id"].clone());
        self.tell(Topic::Ask, asked, cx);
        self.requests.push(Request { id, message: message.clone(), call, ..Request::default() });
    }

    /// Ends the resolved requests that `is_meant` picks.
    fn judge(&mut self, by: Evidence, is_meant: impl Fn(&Request) -> bool, cx: &mut Context) {
        for request in self.requests.extract_if(.., |it| it.verdict_due.is_some() && is_meant(it)) {
            deliver(&request.verdict(&self.name, by), cx);
        }
    }
}
