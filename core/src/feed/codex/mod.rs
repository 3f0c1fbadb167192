//! A second client of Codex's app server, which shares each prompt with the terminal.
//!
//! The server comes and goes with Codex, so its absence is no fault. It unloads a thread only once
//! no client follows it: a thread is joined when it starts to work, and left when it has come to rest.
//!
//! Its socket is `app-server-control/app-server-control.sock` in `CODEX_HOME`. It says that a request
//! is resolved, but not how, so that is judged by what the call does next.

mod intake;
mod launches;
mod thread;
mod writes;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::aep::Severity;
use crate::dialect::codex::calls::{self, Call};
use crate::dialect::codex::{Note, Topic, asks};
use crate::dialect::values::{list, word};
use crate::effects::Effects;
use crate::feed::{Context, Feed};
use crate::refusal::Refusal;
use crate::session::{Abilities, Link, Session};
use crate::{Config, Effect, Failure, Id, limits};
use intake::{deliver, expect_requests_again};
use launches::{Launch, Stage};
use thread::{Answer, Standing, Thread};

const LINK: Link = Link::Named("app server");
const ABILITIES: Abilities =
    Abilities { vouches: true, takes_images: true, ..Abilities::of_gate(true) };
const REDIAL: Duration = Duration::from_secs(1);
/// For the handshake, and the list of threads after it.
const GREETING: Duration = Duration::from_secs(20);
const LINGER: Duration = Duration::from_secs(10);
/// A thread cannot be joined until its first prompt is on disk.
const REJOIN: Duration = Duration::from_millis(250);
const JOIN_TRIES: u8 = 8;
/// A server with more requests unanswered is taken for dead.
const UNANSWERED: usize = limits::SESSIONS + limits::COMMANDS_IN_FLIGHT;

/// Why a request was made.
#[derive(Debug)]
enum Awaited {
    Initialize,
    List,
    Join(String),
    Start(Id, Stage),
    /// Its answer does not matter.
    Tidy,
    /// With the commands that the turn has under way.
    Interrupt {
        write: Id,
        thread: String,
        commands: Vec<Value>,
    },
    FindCommands {
        thread: String,
        commands: Vec<Value>,
    },
    Prompt {
        write: Id,
        note: Note,
    },
    /// The refusal goes out in this thread once its reason is in.
    Explain(String, Answer),
}

#[derive(Debug, Default)]
struct AppServer {
    link: Option<Id>,
    /// When to dial, or to give up on the greeting. `None` once it is over.
    due: Option<Duration>,
    threads: BTreeMap<String, Thread>,
    awaited: BTreeMap<u64, Awaited>,
    last_call: u64,
    /// The writes that could not go out, with an HTTP status and words. Their commands hear next.
    unsent: Vec<(Id, u16, &'static str)>,
    can_start: bool,
    launches: Vec<Launch>,
    /// The program that is starting the server.
    server_start: Option<Id>,
    /// The last trouble that was told.
    reported: String,
}

pub(super) fn feed(config: &Config) -> Option<Box<dyn Feed>> {
    let (due, can_start) = (Some(Duration::ZERO), config.starting.is_some());
    let server = AppServer { due, can_start, ..AppServer::default() };
    (config.app_server && config.plugins).then(|| Box::new(server) as _)
}

impl AppServer {
    fn is_attached(&self) -> bool {
        self.due.is_none()
    }

    fn closed(&mut self, result: Result<(), Failure<'_>>, cx: &mut Context) {
        let was_attached = self.is_attached();
        if let (Err(Failure::Broken(cause)), false) = (result, was_attached) {
            self.report(&format!("cannot join its app server: {cause}"), &mut cx.effects);
        }
        let mut writes = Vec::new();
        for awaited in std::mem::take(&mut self.awaited).into_values() {
            match awaited {
                Awaited::Interrupt { write, .. }
                | Awaited::Prompt { write, .. }
                | Awaited::Explain(_, Answer { write, .. }) => writes.push(write),
                // A prompt that was sent may be at work.
                Awaited::Start(_, Stage::Prompting { .. }) => {}
                Awaited::Start(order, _) => cx.end_task(order, Err(Refusal::UNREACHABLE)),
                Awaited::Initialize | Awaited::List | Awaited::Join(_) => {}
                Awaited::Tidy | Awaited::FindCommands { .. } => {}
            }
        }
        for mut thread in std::mem::take(&mut self.threads).into_values() {
            thread.expire(Duration::MAX, cx);
            writes.extend(thread.writes());
        }
        (self.link, self.due) = (None, Some(cx.effects.after(REDIAL)));
        if !was_attached {
            return self.give_up_on_the_rest(cx);
        }
        for write in writes {
            cx.finish(write, Err(Failure::Broken("the link was lost")));
        }
        for slot in cx.sessions.select(|session| session.link == LINK) {
            cx.change(slot, Session::lose_sight);
        }
    }

    fn hang_up(&mut self, effects: &mut Effects) {
        self.link.take().into_iter().for_each(|link| effects.close(link));
    }

    fn do_what_is_due(&mut self, cx: &mut Context) {
        let now = cx.effects.now;
        let is_due = |due: Option<Duration>| due.is_some_and(|due| due <= now);
        match self.link {
            _ if !is_due(self.due) && self.awaited.len() <= UNANSWERED => {}
            Some(_) => self.give_up("it does not answer", cx),
            None => {
                self.link = Some(cx.effects.begin(|id| Effect::ConnectAppServer { id }));
                self.due = Some(cx.effects.after(GREETING));
            }
        }
        let due = self.threads.iter().filter(|(_, thread)| is_due(thread.deadline()));
        for name in Vec::from_iter(due.map(|(name, _)| name.clone())) {
            let Some(thread) = self.threads.get_mut(&name) else { continue };
            thread.expire(now, cx);
            match thread.standing {
                _ if thread.due.take_if(|due| *due <= now).is_none() => {}
                Standing::Joined if thread.is_at_rest() => {
                    thread.standing = Standing::Apart;
                    self.call(calls::leave(&name), Awaited::Tidy, &mut cx.effects);
                }
                Standing::Joined => thread.due = Some(cx.effects.after(LINGER)),
                _ => self.join(&name, &mut cx.effects),
            }
        }
    }

    fn hear(&mut self, message: &Value, cx: &mut Context) {
        let Some(method) = message["method"].as_str() else { return self.answered(message, cx) };
        let params = &message["params"];
        let Some(name) = params["threadId"].as_str().or(params["thread"]["id"].as_str()) else {
            return;
        };
        let is_unloaded = ["thread/closed", "thread/archived", "thread/deleted"].contains(&method);
        if is_unloaded || params["status"]["type"] == "notLoaded" {
            let met = self.threads.remove(name).filter(|thread| thread.last_turn.is_some());
            return met.iter().for_each(|thread| thread.tell(Topic::Closed, Value::Null, cx));
        }
        if matches!(method, "thread/started" | "thread/status/changed") {
            self.admit(name, &mut cx.effects);
        }
        let Some(thread) = self.threads.get_mut(name) else { return };
        match (method, thread.standing) {
            ("thread/started", _) if params["thread"]["ephemeral"] == true => {
                thread.standing = Standing::Ephemeral
            }
            ("thread/name/updated", _) if thread.last_turn.is_some() => {
                thread.tell(Topic::Described, json!({ "name": params["threadName"] }), cx)
            }
            (_, Standing::Joined) => {
                thread.due = Some(cx.effects.after(LINGER));
                if (asks::is_for_a_person(message) || method == "thread/status/changed")
                    && std::mem::take(&mut thread.owes_requests)
                {
                    expect_requests_again(name, cx);
                }
                thread.hear(message, cx);
            }
            ("thread/status/changed", _) if params["status"]["type"] == "active" => {
                thread.has_stirred = true;
                self.join(name, &mut cx.effects);
            }
            // What comes before the answer to a join is in that answer.
            _ => {}
        }
    }

    fn answered(&mut self, answer: &Value, cx: &mut Context) {
        let awaited = answer["id"].as_u64().and_then(|id| self.awaited.remove(&id));
        let Some(awaited) = awaited else { return };
        let result = &answer["result"];
        match (awaited, answer.get("error").map(|error| word(&error["message"]))) {
            (Awaited::Initialize | Awaited::List, Some(error)) => self.give_up(error, cx),
            (Awaited::Initialize, None) => {
                self.send(calls::INITIALIZED, &mut cx.effects);
                self.call(calls::loaded(), Awaited::List, &mut cx.effects);
            }
            (Awaited::List, None) => {
                (self.due, self.reported) = Default::default();
                for name in list(&result["data"]).filter_map(Value::as_str) {
                    self.admit(name, &mut cx.effects);
                    self.join(name, &mut cx.effects);
                }
                self.give_up_on_the_rest(cx);
            }
            (Awaited::Join(name), None) => self.joined(&name, result, cx),
            (Awaited::Join(name), Some(error)) => self.not_joined(&name, error, cx),
            (Awaited::Start(order, stage), error) => {
                self.advance(order, stage, error.map_or(Ok(result), Err), cx)
            }
            (Awaited::Tidy, _) => {}
            (Awaited::FindCommands { thread, commands }, _) => {
                let running = list(&result["data"]).filter(|it| commands.contains(&it["itemId"]));
                for command in running.take(limits::CALLS_PER_SESSION) {
                    let call = calls::terminate(&thread, &command["processId"]);
                    self.call(call, Awaited::Tidy, &mut cx.effects);
                }
            }
            (
                Awaited::Interrupt { write, .. }
                | Awaited::Prompt { write, .. }
                | Awaited::Explain(_, Answer { write, .. }),
                Some(error),
            ) => drop(cx.respond(write, 400, error)),
            (Awaited::Interrupt { write, thread, commands }, None) => {
                if !commands.is_empty() {
                    let call = calls::commands(&thread);
                    self.call(call, Awaited::FindCommands { thread, commands }, &mut cx.effects);
                }
                cx.end_write(write, Ok(()));
            }
            (Awaited::Prompt { write, note }, None) => {
                cx.end_write(write, Ok(()));
                // A turn under way shows it only when the model is next called, which can take hours.
                let turn = self.threads.get(&note.thread).and_then(|thread| thread.turn.as_deref());
                if turn == Some(word(&result["turn"]["id"])) {
                    deliver(&note, cx);
                }
            }
            (Awaited::Explain(thread, answer), None) => {
                self.respond(&thread, answer, &mut cx.effects)
            }
        }
    }

    fn admit(&mut self, name: &str, effects: &mut Effects) {
        if name.len() > limits::ID_BYTES {
            effects.refuse("an id", limits::ID_BYTES, "bytes");
        } else if self.threads.len() < limits::SESSIONS {
            self.threads.entry(name.to_owned()).or_insert_with(|| Thread::named(name));
        } else if !self.threads.contains_key(name) {
            effects.refuse("a thread", limits::SESSIONS, "loaded threads");
        }
    }

    fn join(&mut self, name: &str, effects: &mut Effects) {
        if let Some(thread) = self.threads.get_mut(name).filter(|it| it.standing == Standing::Apart)
        {
            (thread.standing, thread.due) = (Standing::Joining, None);
            self.call(calls::join(name), Awaited::Join(name.to_owned()), effects);
        }
    }

    fn not_joined(&mut self, name: &str, error: &str, cx: &mut Context) {
        // Only a thread that was not loaded has a prompt waiting for its join.
        if self.launches.iter().any(|launch| launch.is_of(name)) {
            self.threads.remove(name);
            let refusal = Refusal::AGENT_REFUSED.because(error);
            return self.fail_launches(|launch| launch.is_of(name), refusal, cx);
        }
        let Some(thread) = self.threads.get_mut(name).filter(|it| it.standing == Standing::Joining)
        else {
            return;
        };
        thread.standing = Standing::Apart;
        // One that has had no prompt yet is no fault, but it may have been taking its first.
        if !thread.has_stirred {
            thread.due = (thread.failed_joins == 0).then(|| cx.effects.after(REDIAL));
            return thread.failed_joins = 1;
        }
        thread.failed_joins = thread.failed_joins.saturating_add(1);
        if thread.failed_joins < JOIN_TRIES {
            thread.due = Some(cx.effects.after(REJOIN * thread.failed_joins.into()));
        } else {
            let trouble = format!("its app server keeps a session to itself: {error}");
            self.report(&trouble, &mut cx.effects);
        }
    }

    fn call(&mut self, (method, params): Call, awaited: Awaited, effects: &mut Effects) {
        self.last_call += 1;
        self.awaited.insert(self.last_call, awaited);
        let request = json!({ "id": self.last_call, "method": method, "params": params });
        self.send(&request.to_string(), effects);
    }

    fn send(&self, text: &str, effects: &mut Effects) {
        self.link.into_iter().for_each(|link| effects.send(link, text));
    }

    fn give_up(&mut self, cause: &str, cx: &mut Context) {
        self.hang_up(&mut cx.effects);
        self.closed(Err(Failure::Broken(cause)), cx);
    }

    fn report(&mut self, trouble: &str, effects: &mut Effects) {
        if self.reported != trouble {
            trouble.clone_into(&mut self.reported);
            effects.notice(Severity::Warning, None, &format!("{trouble}; only hooks report"));
        }
    }
}
