//! Starts tasks in the agent's own server, and continues there the sessions that no process serves.
//!
//! ```text
//! server started ─▶ folder loaded ─▶ its plugin heard ─▶ session opened, or read ─▶ prompt taken
//! ```
//!
//! The server is only written to. The plugin in it reports, as in any other process of the agent.

use std::time::Duration;

use serde_json::Value;

use super::plugins::Plugins;
use crate::dialect::{Action, Address, Generation, Read, error_message, history, opening};
use crate::effects::Effects;
use crate::exchange::Reply;
use crate::feed::Context;
use crate::refusal::Refusal;
use crate::session::Session;
use crate::tasks::Task;
use crate::{Effect, Groundwork, Id, Profile, Request};

const STEP_TIMEOUT: Duration = Duration::from_secs(60);
const PLUGIN_WAIT: Duration = Duration::from_secs(20);
/// The server takes hundreds of megabytes, so it goes once the agent has been quiet for this long.
const IDLE: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Default)]
pub(super) struct Launches {
    list: Vec<Launch>,
    /// When to see whether the server is still needed.
    next_review: Option<Duration>,
}

#[derive(Debug)]
struct Launch {
    /// The start, or the write.
    order: Id,
    /// A new one has its session once that has been opened.
    task: Task,
    generation: Generation,
    /// The members that the prompt has to name.
    settings: Value,
    stage: Stage,
    awaited: Option<Id>,
}

#[derive(Debug)]
enum Stage {
    Serving,
    Loading,
    Unheard { agents: Value, due: Duration },
    Opening,
    Reading,
    Prompting,
}

impl Launches {
    pub(super) fn deadline(&self) -> Option<Duration> {
        let waits = self.list.iter().filter_map(|launch| match launch.stage {
            Stage::Unheard { due, .. } => Some(due),
            _ => None,
        });
        waits.chain(self.next_review).min()
    }

    /// A server may be running, of this start or an earlier one.
    pub(super) fn review_later(&mut self, effects: &Effects) {
        self.next_review = Some(effects.after(IDLE));
    }

    pub(super) fn answered(&mut self, id: Id, reply: &Reply, cx: &mut Context) {
        let Some(index) = self.list.iter().position(|it| it.awaited == Some(id)) else { return };
        let launch = &mut self.list[index];
        let session = match (&launch.stage, launch.take(reply)) {
            // The prompt may have been taken, so nothing is said, and its outcome ends as unknown.
            (Stage::Prompting, _) if reply.failure.is_some() => {
                return drop(self.list.remove(index));
            }
            (Stage::Prompting, taken) => taken.map(|_| launch.address().session.to_owned()),
            (_, answer) => match answer.and_then(|it| launch.advance(it, cx)) {
                Ok(()) => return,
                Err(refusal) => Err(refusal),
            },
        };
        cx.end_task(self.list.remove(index).order, session);
    }

    pub(super) fn tend(&mut self, plugins: &Plugins, cx: &mut Context) {
        for mut launch in std::mem::take(&mut self.list) {
            match launch.go_on_once_heard(plugins, cx) {
                Ok(()) => self.list.push(launch),
                Err(refusal) => cx.end_task(launch.order, Err(refusal)),
            }
        }
        if self.next_review.take_if(|at| *at <= cx.effects.now).is_some() {
            let since = cx.effects.now.saturating_sub(IDLE);
            let is_in_use = |it: &Session| {
                it.about.directory.is_some()
                    && (it.has_open_work() || it.runs.has_lasted_past(since))
            };
            if self.list.is_empty() && !cx.sessions.iter().any(is_in_use) {
                cx.effects.begin(|id| Effect::Prepare { id, work: Groundwork::StopServer });
            }
            self.review_later(&cx.effects);
        }
    }

    pub(super) fn give_up(&mut self, cx: &mut Context) {
        let unsent = self.list.drain(..).filter(|it| !matches!(it.stage, Stage::Prompting));
        unsent.for_each(|launch| cx.end_task(launch.order, Err(Refusal::RESTARTED)));
    }

    pub(super) fn begin(&mut self, order: Id, task: Task, effects: &mut Effects) {
        self.list.push(Launch {
            order,
            task,
            generation: Generation::One,
            settings: Value::Null,
            stage: Stage::Serving,
            awaited: Some(effects.prepare(Groundwork::StartServer, STEP_TIMEOUT)),
        });
        self.review_later(effects);
    }
}

impl Launch {
    fn take(&self, reply: &Reply) -> Result<Value, Refusal> {
        let mut answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        match (&reply.failure, answer["status"].as_u64()) {
            (Some(cause), _) => Err(Refusal::AGENT_ERROR.because(cause)),
            (None, None) => Ok(answer),
            (None, Some(200..300)) => Ok(answer["body"].take()),
            (None, Some(status)) => {
                let words = error_message(answer["body"].to_string().as_bytes());
                Err(Refusal::AGENT_REFUSED.because(&format!("HTTP {status} {words}")))
            }
        }
    }

    fn advance(&mut self, answer: Value, cx: &mut Context) -> Result<(), Refusal> {
        let profile = &cx.config.profile;
        match self.stage {
            Stage::Serving => {
                self.generation =
                    if answer["generation"] == 2 { Generation::Two } else { Generation::One };
                let request = self.generation.agents(profile, &self.task.folder);
                self.ask(Stage::Loading, request, &mut cx.effects);
            }
            Stage::Loading => {
                let due = cx.effects.after(PLUGIN_WAIT);
                (self.stage, self.awaited) = (Stage::Unheard { agents: answer, due }, None);
            }
            Stage::Opening => {
                let unnamed = || Refusal::AGENT_ERROR.because("it gave the session no id");
                self.task.session = Some(opening::session(&answer).ok_or_else(unnamed)?.into());
                self.prompt(profile, &mut cx.effects);
            }
            Stage::Reading => {
                self.settings = history::settings(&answer.to_string()).unwrap_or_default();
                self.prompt(profile, &mut cx.effects);
            }
            Stage::Unheard { .. } | Stage::Prompting => {}
        }
        Ok(())
    }

    /// Without the plugin, nothing would be heard of the work, and no rule would hold.
    fn go_on_once_heard(&mut self, plugins: &Plugins, cx: &mut Context) -> Result<(), Refusal> {
        let Stage::Unheard { agents, due } = &self.stage else { return Ok(()) };
        let profile = &cx.config.profile;
        match plugins.serving(Some(&self.task.folder)) {
            None if *due <= cx.effects.now => {
                let cause = "its plugin is not installed for that folder";
                return Err(Refusal::AGENT_MISSING.because(cause));
            }
            None => {}
            Some(_) if self.task.session.is_none() => {
                let (request, settings) = self.generation.open(profile, &self.task, agents)?;
                self.settings = settings;
                self.ask(Stage::Opening, request, &mut cx.effects);
            }
            // Of OpenCode 2 this only proves that it still has the session.
            Some(_) => {
                let request = self.generation.read(profile, Read::Messages, self.address());
                self.ask(Stage::Reading, request, &mut cx.effects);
            }
        }
        Ok(())
    }

    fn prompt(&mut self, profile: &Profile, effects: &mut Effects) {
        let prompt = self.task.prompt.clone();
        let action = Action::Prompt { prompt, is_move: false, settings: self.settings.take() };
        let request = self.generation.write(profile, &action, self.address());
        self.ask(Stage::Prompting, request, effects);
    }

    fn address(&self) -> Address<'_> {
        let session = self.task.session.as_deref().unwrap_or_default();
        Address { session, directory: Some(&self.task.folder) }
    }

    fn ask(&mut self, stage: Stage, request: Request, effects: &mut Effects) {
        self.stage = stage;
        self.awaited = Some(effects.prepare(Groundwork::AskServer(request), STEP_TIMEOUT));
    }
}
