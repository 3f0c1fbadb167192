//! Starts tasks in the app server, and continues the threads that it has not loaded.
//!
//! ```text
//! server started ─▶ account read ─▶ hooks listed ─▶ thread opened ─▶ prompt taken
//!                └▶ thread joined ─▶ prompt taken
//! ```

use std::time::Duration;

use serde_json::Value;

use super::thread::{Standing, Thread};
use super::{AppServer, Awaited};
use crate::dialect::codex::calls;
use crate::dialect::values::word;
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::feed::{Context, Route};
use crate::refusal::Refusal;
use crate::tasks::Task;
use crate::{Effect, Id, Lifetime, Program};

pub(super) const ROUTE: Route =
    Route { unenforced: [&[], &["rules", "guards", "context"]], ..Route::USUAL };

/// At its first start the server copies 400 MB.
const SERVER_TIMEOUT: Duration = Duration::from_secs(80);

/// What waits for the server, or for its thread to be joined.
#[derive(Debug)]
pub(super) struct Launch {
    order: Id,
    task: Task,
    pub(super) due: Duration,
}

/// What the server is being asked for a task. The later ones know whether tapline's hooks run there.
#[derive(Debug)]
pub(super) enum Stage {
    Account(Task),
    Hooks(Task),
    Opening { task: Task, has_hooks: bool },
    Prompting { thread: String, has_hooks: bool },
}

impl Launch {
    pub(super) fn is_of(&self, name: &str) -> bool {
        self.task.session.as_deref() == Some(name)
    }
}

impl AppServer {
    pub(super) fn launch(&mut self, order: Id, task: Task, effects: &mut Effects) {
        self.launches.push(Launch { order, task, due: effects.after(SERVER_TIMEOUT) });
        if !self.is_attached() && self.server_start.is_none() {
            let mut program =
                Program::new(&calls::START_SERVER, Lifetime::Brief { input: String::new() });
            // The server outlives any project's folder.
            program.folder = Some("/".to_owned());
            let spawn = |id| Effect::Spawn { id, program };
            self.server_start = Some(effects.ask(Purpose::Groundwork, SERVER_TIMEOUT, spawn));
        }
    }

    pub(super) fn server_started(&mut self, reply: &Reply, cx: &mut Context) {
        match &reply.failure {
            Some(cause) if !self.is_attached() => {
                self.fail_launches(|_| true, Refusal::AGENT_ERROR.because(cause), cx)
            }
            _ if self.link.is_none() => self.due = Some(cx.effects.now),
            _ => {}
        }
    }

    pub(super) fn fail_launches(
        &mut self,
        which: impl Fn(&Launch) -> bool,
        refusal: Refusal,
        cx: &mut Context,
    ) {
        for launch in self.launches.extract_if(.., |launch| which(launch)) {
            cx.end_task(launch.order, Err(refusal.clone()));
        }
    }

    pub(super) fn tend_launches(&mut self, cx: &mut Context) {
        let now = cx.effects.now;
        self.fail_launches(|launch| launch.due <= now, Refusal::UNREACHABLE, cx);
        if !self.is_attached() {
            return;
        }
        let is_joined = |thread: &Thread| thread.standing == Standing::Joined;
        for launch in std::mem::take(&mut self.launches) {
            match &launch.task.session {
                None => {
                    let awaited = Awaited::Start(launch.order, Stage::Account(launch.task));
                    self.call(calls::account(), awaited, &mut cx.effects);
                }
                Some(name) if self.threads.get(&**name).is_some_and(is_joined) => {
                    self.prompt(name, launch.order, &launch.task.prompt, &mut cx.effects)
                }
                Some(name) => {
                    self.admit(name, &mut cx.effects);
                    self.join(name, &mut cx.effects);
                    self.launches.push(launch);
                }
            }
        }
    }

    pub(super) fn advance(
        &mut self,
        order: Id,
        stage: Stage,
        answer: Result<&Value, &str>,
        cx: &mut Context,
    ) {
        let (call, next) = match (stage, answer) {
            (Stage::Account(_), Ok(account)) if calls::is_signed_out(account) => {
                return cx.end_task(order, Err(Refusal::SIGNED_OUT));
            }
            (Stage::Account(task), _) => (calls::hooks(&task.folder), Stage::Hooks(task)),
            (Stage::Hooks(task), hooks) => {
                let has_hooks = hooks.is_ok_and(calls::runs_our_hooks);
                (calls::open(&task), Stage::Opening { task, has_hooks })
            }
            (_, Err(error)) => {
                return cx.end_task(order, Err(Refusal::AGENT_REFUSED.because(error)));
            }
            (Stage::Opening { task, has_hooks }, Ok(opened)) => {
                let name = word(&opened["thread"]["id"]);
                self.admit(name, &mut cx.effects);
                let call = calls::first_prompt(&task, cx.effects.new_ulid().as_str(), opened);
                let next = Stage::Prompting { thread: name.to_owned(), has_hooks };
                self.call(call, Awaited::Start(order, next), &mut cx.effects);
                return self.joined(name, opened, cx);
            }
            (Stage::Prompting { thread, has_hooks }, Ok(_)) => {
                cx.feeds.has_hooks = has_hooks;
                return cx.end_task(order, Ok(thread));
            }
        };
        self.call(call, Awaited::Start(order, next), &mut cx.effects);
    }
}
