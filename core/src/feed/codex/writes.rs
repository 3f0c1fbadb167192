//! Answers, cancels and prompts. An answer has no result of its own: the request's end stands for one.

use serde_json::{Value, json};

use super::launches::ROUTE;
use super::thread::{Answer, Standing};
use super::{ABILITIES, AppServer, Awaited, LINK};
use crate::Id;
use crate::dialect::Action;
use crate::dialect::codex::{Note, Topic, asks, calls};
use crate::dialect::values::word;
use crate::effects::Effects;
use crate::feed::{Context, Readiness, Route, Sent, Writes};
use crate::session::{Abilities, Session};
use crate::tasks::{Prompt, Task};

impl AppServer {
    pub(super) fn prompt(&mut self, name: &str, write: Id, prompt: &Prompt, effects: &mut Effects) {
        let id = effects.new_ulid();
        let note =
            Note::new(name, Topic::Prompt, json!({ "id": id.as_str(), "text": prompt.text }));
        let call = calls::prompt(name, id.as_str(), prompt);
        self.call(call, Awaited::Prompt { write, note }, effects);
    }

    fn interrupt(&mut self, name: &str, write: Id, effects: &mut Effects) {
        let working = self.threads.get(name).and_then(|it| Some((it, it.turn.as_ref()?)));
        let Some((thread, turn)) = working else {
            return self.unsent.push((write, 409, "no turn is under way"));
        };
        let commands = thread.commands().cloned().collect();
        let awaited = Awaited::Interrupt { write, thread: name.to_owned(), commands };
        self.call(calls::interrupt(name, turn), awaited, effects);
    }

    /// A request as the server sent it, if it is still open.
    fn asked(&mut self, name: &str, request: &str) -> &Value {
        let open = self.threads.get_mut(name).and_then(|thread| thread.open_request(request));
        open.map_or(&Value::Null, |open| &open.message)
    }

    pub(super) fn respond(&mut self, name: &str, answer: Answer, effects: &mut Effects) {
        let open = self.threads.get_mut(name).and_then(|it| it.open_request(&answer.request));
        // The server takes the first answer that it reads, also of two that are ours.
        let Some(open) = open.filter(|open| open.sent.is_none() && answer.result.is_some()) else {
            return self.unsent.push((answer.write, 410, "it has been answered already"));
        };
        let response = json!({ "id": open.message["id"], "result": answer.result });
        open.sent = Some(answer);
        self.send(&response.to_string(), effects);
    }
}

impl Writes for AppServer {
    fn carries(&self, session: &Session) -> bool {
        session.link == LINK
    }

    fn abilities(&self, _: &Session) -> Abilities {
        ABILITIES
    }

    fn route(&self) -> Option<Route> {
        self.can_start.then_some(ROUTE)
    }

    fn start(&mut self, id: Id, task: Task, cx: &mut Context) {
        self.launch(id, task, &mut cx.effects);
    }

    fn reopens(&self, _: &Session) -> bool {
        self.can_start
    }

    fn readiness(&self, session: &Session, action: &Action) -> Readiness {
        match (self.threads.get(&*session.name), action) {
            (Some(_), Action::Prompt { .. }) => Readiness::Now,
            (None, Action::Prompt { .. }) if self.can_start && !session.has_open_work() => {
                Readiness::Now
            }
            (Some(thread), Action::Decide { .. }) if thread.owes_requests => Readiness::Soon,
            (Some(thread), _) if thread.standing == Standing::Joined => Readiness::Now,
            _ => Readiness::DOWN,
        }
    }

    fn write(&mut self, session: &Session, id: Id, action: &Action, effects: &mut Effects) -> Sent {
        let name = &*session.name;
        match action {
            Action::Abort => self.interrupt(name, id, effects),
            Action::Decide { request, decision, reason, .. } => {
                let asked = self.asked(name, request);
                let (reply, result) = (Some((*decision).into()), asks::decision(asked, decision));
                let answer = Answer { write: id, request: request.clone(), reply, result };
                match reason.as_ref().filter(|_| answer.result.is_some()) {
                    Some(reason) => {
                        let call = calls::explain(name, word(&asked["params"]["turnId"]), reason);
                        self.call(call, Awaited::Explain(name.to_owned(), answer), effects);
                    }
                    None => self.respond(name, answer, effects),
                }
            }
            Action::Answer { request, answers, .. } => {
                let result = asks::answers(self.asked(name, request), answers.as_ref());
                let (request, reply) = (request.clone(), answers.clone());
                self.respond(name, Answer { write: id, request, reply, result }, effects);
            }
            Action::Prompt { prompt, .. } => {
                let is_behind = self.launches.iter().any(|launch| launch.is_of(name));
                if is_behind || !self.threads.contains_key(name) {
                    self.launch(id, Task::continuing(session, prompt), effects);
                    return Sent::Starting;
                }
                self.join(name, effects);
                self.prompt(name, id, prompt, effects);
            }
        }
        Sent::Now
    }
}
