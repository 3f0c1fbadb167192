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
use crate::exchange::{Purpose, Reply};
use crate::feed::Context;
use crate::refusal::Refusal;
use crate::tasks::{Prompt, Task};
use crate::{Effect, Groundwork, Id, Profile};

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
    task: Task,
    is_new: bool,
    /// Empty until a new one has been opened.
    session: String,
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

    pub(super) fn answered(&mut self, id: Id, reply: &Reply, cx: &mut Context<'_>) {
        let Some(index) = self.list.iter().position(|it| it.awaited == Some(id)) else { return };
        let launch = &mut self.list[index];
        match (&launch.stage, launch.take(reply)) {
            // The prompt may have been taken, so nothing is said, and its outcome ends as unknown.
            (Stage::Prompting, _) if reply.failure.is_some() => drop(self.list.remove(index)),
            (Stage::Prompting, outcome) => self.list.remove(index).end(outcome.map(drop), cx),
            (_, answer) => {
                if let Err(refusal) = answer.and_then(|it| launch.advance(it, cx)) {
                    self.list.remove(index).end(Err(refusal), cx);
                }
            }
        }
    }

    pub(super) fn tend(&mut self, plugins: &Plugins, cx: &mut Context<'_>) {
        for mut launch in std::mem::take(&mut self.list) {
            match launch.go_on_once_heard(plugins, cx) {
                Ok(()) => self.list.push(launch),
                Err(refusal) => launch.end(Err(refusal), cx),
            }
        }
        if self.next_review.take_if(|at| *at <= cx.effects.now).is_some() {
            let since = cx.effects.unix_millis().saturating_sub(IDLE.as_secs() * 1000);
            let is_in_use = |it: &crate::session::Session| {
                it.about.directory.is_some() && (it.has_open_work() || it.last_heard() > since)
            };
            if self.list.is_empty() && !cx.sessions.by_recency().any(is_in_use) {
                let id = cx.effects.next_id();
                cx.effects.push(Effect::Prepare { id, work: Groundwork::StopServer });
            }
            self.review_later(cx.effects);
        }
    }

    pub(super) fn give_up(&mut self, cx: &mut Context<'_>) {
        let unsent = self.list.drain(..).filter(|it| !matches!(it.stage, Stage::Prompting));
        unsent.for_each(|launch| launch.end(Err(Refusal::RESTARTED), cx));
    }

    /// Starts a task, or gives its prompt to a `session` that exists.
    pub(super) fn begin(
        &mut self,
        order: Id,
        task: Task,
        session: Option<&str>,
        effects: &mut Effects,
    ) {
        let mut launch = Launch {
            order,
            task,
            is_new: session.is_none(),
            session: session.unwrap_or_default().to_owned(),
            generation: Generation::One,
            settings: Value::Null,
            stage: Stage::Serving,
            awaited: None,
        };
        launch.ask(Stage::Serving, Groundwork::StartServer, effects);
        self.list.push(launch);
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

    fn advance(&mut self, answer: Value, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let profile = &cx.config.profile;
        match self.stage {
            Stage::Serving => {
                self.generation =
                    if answer["generation"] == 2 { Generation::Two } else { Generation::One };
                let request = self.generation.agents(profile, &self.task.folder);
                self.ask(Stage::Loading, Groundwork::AskServer(request), cx.effects);
            }
            Stage::Loading => {
                let due = cx.effects.after(PLUGIN_WAIT);
                (self.stage, self.awaited) = (Stage::Unheard { agents: answer, due }, None);
            }
            Stage::Opening => {
                let unnamed = || Refusal::AGENT_ERROR.because("it gave the session no id");
                opening::session(&answer).ok_or_else(unnamed)?.clone_into(&mut self.session);
                self.prompt(profile, cx.effects);
            }
            Stage::Reading => {
                self.settings = history::settings(&answer.to_string()).unwrap_or_default();
                self.prompt(profile, cx.effects);
            }
            Stage::Unheard { .. } | Stage::Prompting => {}
        }
        Ok(())
    }

    /// Without the plugin, nothing would be heard of the work, and no rule would hold.
    fn go_on_once_heard(&mut self, plugins: &Plugins, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let Stage::Unheard { agents, due } = &self.stage else { return Ok(()) };
        let profile = &cx.config.profile;
        match plugins.serving(Some(&self.task.folder)) {
            None if *due <= cx.effects.now => {
                let cause = "its plugin is not installed for that folder";
                return Err(Refusal::AGENT_MISSING.because(cause));
            }
            None => {}
            Some(_) if self.is_new => {
                let (request, settings) = self.generation.open(profile, &self.task, agents)?;
                self.settings = settings;
                self.ask(Stage::Opening, Groundwork::AskServer(request), cx.effects);
            }
            // Of OpenCode 2 this only proves that it still has the session.
            Some(_) => {
                let request = self.generation.read(profile, Read::Messages, self.address());
                self.ask(Stage::Reading, Groundwork::AskServer(request), cx.effects);
            }
        }
        Ok(())
    }

    fn prompt(&mut self, profile: &Profile, effects: &mut Effects) {
        let Prompt { text, images } = self.task.prompt.clone();
        let action =
            Action::Prompt { text, images, is_move: false, settings: self.settings.take() };
        let request = self.generation.write(profile, &action, self.address());
        self.ask(Stage::Prompting, Groundwork::AskServer(request), effects);
    }

    fn address(&self) -> Address<'_> {
        Address { session: &self.session, directory: Some(&self.task.folder) }
    }

    fn ask(&mut self, stage: Stage, work: Groundwork, effects: &mut Effects) {
        let id = effects.ask(Purpose::Groundwork, STEP_TIMEOUT, |id| Effect::Prepare { id, work });
        (self.stage, self.awaited) = (stage, Some(id));
    }

    fn end(self, outcome: Result<(), Refusal>, cx: &mut Context<'_>) {
        match outcome {
            _ if self.is_new => cx.report_start(self.order, outcome.map(|()| self.session)),
            Ok(()) => drop(cx.respond(self.order, 200, "")),
            Err(refusal) => cx.fail_write(self.order, refusal),
        }
    }
}
