//! Starts tasks in the app server, and continues the threads that it has not loaded.
//!
//! ```text
//! server started ─▶ account read ─▶ hooks listed ─▶ thread opened ─▶ prompt taken
//!                └▶ thread joined ─▶ prompt taken
//! ```

use std::sync::Arc;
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
use crate::tasks::{Prompt, Task};
use crate::{Effect, Id, Lifetime, Program};

pub(super) const ROUTE: Route =
    Route { unenforced: [&[], &["rules", "guards", "context"]], ..Route::USUAL };

/// At its first start the server copies 400 MB.
const SERVER_TIMEOUT: Duration = Duration::from_secs(80);

/// What waits for the server, or for its thread to be joined.
#[derive(Debug)]
pub(super) struct Launch {
    order: Id,
    work: Work,
    pub(super) due: Duration,
}

#[derive(Debug)]
pub(super) enum Work {
    Start(Task),
    Continue(Arc<str>, Prompt),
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
        matches!(&self.work, Work::Continue(thread, _) if **thread == *name)
    }
}

impl AppServer {
    pub(super) fn launch(&mut self, order: Id, work: Work, effects: &mut Effects) {
        self.launches.push(Launch { order, work, due: effects.after(SERVER_TIMEOUT) });
        if !self.is_attached() && self.server_start.is_none() {
            let id = *self.server_start.insert(effects.expect(Purpose::Groundwork, SERVER_TIMEOUT));
            let mut program =
                Program::new(&calls::START_SERVER, Lifetime::Brief { input: String::new() });
            // The server outlives any project's folder.
            program.folder = Some("/".to_owned());
            effects.push(Effect::Spawn { id, program });
        }
    }

    pub(super) fn server_started(&mut self, reply: &Reply, cx: &mut Context<'_>) {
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
        cx: &mut Context<'_>,
    ) {
        for Launch { order, work, .. } in self.launches.extract_if(.., |launch| which(launch)) {
            match work {
                Work::Start(_) => cx.report_start(order, Err(refusal.clone())),
                Work::Continue(..) => cx.fail_write(order, refusal.clone()),
            }
        }
    }

    pub(super) fn tend_launches(&mut self, cx: &mut Context<'_>) {
        let now = cx.effects.now;
        self.fail_launches(|launch| launch.due <= now, Refusal::UNREACHABLE, cx);
        if !self.is_attached() {
            return;
        }
        let is_joined = |thread: &Thread| thread.standing == Standing::Joined;
        for launch in std::mem::take(&mut self.launches) {
            match launch.work {
                Work::Start(task) => {
                    let awaited = Awaited::Start(launch.order, Stage::Account(task));
                    self.call(calls::account(), awaited, cx.effects);
                }
                Work::Continue(name, prompt) if self.threads.get(&*name).is_some_and(is_joined) => {
                    self.prompt(&name, launch.order, &prompt, cx.effects)
                }
                Work::Continue(ref name, _) => {
                    self.admit(name, cx.effects);
                    self.join(name, cx.effects);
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
        cx: &mut Context<'_>,
    ) {
        let (call, next) = match (stage, answer) {
            (Stage::Account(_), Ok(account)) if calls::is_signed_out(account) => {
                return cx.report_start(order, Err(Refusal::SIGNED_OUT));
            }
            (Stage::Account(task), _) => (calls::hooks(&task.folder), Stage::Hooks(task)),
            (Stage::Hooks(task), hooks) => {
                let has_hooks = hooks.is_ok_and(calls::runs_our_hooks);
                (calls::open(&task), Stage::Opening { task, has_hooks })
            }
            (_, Err(error)) => {
                return cx.report_start(order, Err(Refusal::AGENT_REFUSED.because(error)));
            }
            (Stage::Opening { task, has_hooks }, Ok(opened)) => {
                let name = word(&opened["thread"]["id"]);
                self.admit(name, cx.effects);
                let call = calls::first_prompt(&task, cx.effects.new_ulid().as_str(), opened);
                let next = Stage::Prompting { thread: name.to_owned(), has_hooks };
                self.call(call, Awaited::Start(order, next), cx.effects);
                return self.joined(name, opened, cx);
            }
            (Stage::Prompting { thread, has_hooks }, Ok(_)) => {
                cx.sessions.has_hooks = has_hooks;
                return cx.report_start(order, Ok(thread));
            }
        };
        self.call(call, Awaited::Start(order, next), cx.effects);
    }
}
