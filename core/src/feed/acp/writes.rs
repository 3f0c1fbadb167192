//! Starts, prompts, answers and cancels. A write is done once it is in the agent's pipe.

use super::agent::Agent;
use super::{ABILITIES, Acp, Choices, News};
use crate::aep::Event;
use crate::command::{HOSTED_BY_CLIENT, RELEASE};
use crate::dialect::Action;
use crate::dialect::values::word;
use crate::effects::Effects;
use crate::feed::{Context, Readiness, Route, Sent, Writes};
use crate::json::Object;
use crate::refusal::Refusal;
use crate::session::{Abilities, Session};
use crate::tasks::Task;
use crate::{Effect, Id, Lifetime, Program, capture};

/// Each is a whole agent in memory, so the one that has rested longest makes way for a new one.
const RESTING_AGENTS: usize = 4;
const AGENTS: usize = 64;

const AT_WORK: Refusal = Refusal::new("busy", "at-work", "the session is in the middle of a turn");

impl Writes for Acp {
    fn carries(&self, session: &Session) -> bool {
        self.agent(&session.name).is_some()
    }

    fn reopens(&self, _: &Session) -> bool {
        true
    }

    fn abilities(&self, _: &Session) -> Abilities {
        ABILITIES
    }

    fn readiness(&self, session: &Session, action: &Action) -> Readiness {
        match (self.agent(&session.name), action) {
            (Some(agent), Action::Prompt { prompt, .. }) => {
                agent.obstacle(&prompt.images).map_or(Readiness::Now, Readiness::Never)
            }
            (None, _) if self.agents.len() >= AGENTS => Readiness::Never(Refusal::OVERLOADED),
            _ => Readiness::Now,
        }
    }

    fn write(&mut self, session: &Session, id: Id, action: &Action, effects: &mut Effects) -> Sent {
        let is_its = |agent: &&mut Agent| agent.session() == Some(&session.name);
        match (self.agents.values_mut().find(is_its), action) {
            (None, Action::Prompt { prompt, .. }) => {
                let choices = self.choices.get(&session.name).cloned().unwrap_or_default();
                self.spawn(id, Task::continuing(session, prompt), choices, effects);
                return Sent::Starting;
            }
            (None, _) => return Sent::Never,
            (Some(agent), Action::Prompt { prompt, .. }) => {
                agent.take(prompt.clone(), id, effects);
                return if agent.is_opening() { Sent::Starting } else { Sent::Now };
            }
            (Some(agent), Action::Abort) => agent.cancel(id, effects),
            (Some(agent), Action::Decide { request, decision, .. }) => {
                agent.decide(id, request, decision, effects)
            }
            (Some(agent), Action::Answer { .. }) => {
                agent.news.push(News::Done(id, Err(Refusal::STALE)))
            }
        }
        Sent::Now
    }

    fn route(&self) -> Option<Route> {
        Some(self.route)
    }

    fn start(&mut self, id: Id, task: Task, cx: &mut Context) {
        if self.agents.len() >= AGENTS {
            return cx.end_task(id, Err(Refusal::OVERLOADED));
        }
        let choices = Choices { mode: task.mode, model: task.model.clone() };
        self.spawn(id, task, choices, &mut cx.effects);
    }

    fn takes(&self, kind: &str) -> bool {
        kind == RELEASE.name
    }

    fn check(&self, command: &Event) -> Result<(), Refusal> {
        let agent = self.agent(word(&command.data()["session"]));
        if agent.is_none_or(Agent::is_resting) { Ok(()) } else { Err(AT_WORK) }
    }

    fn obey(&mut self, command: &Event, cx: &mut Context) {
        let data = command.data();
        let session = word(&data["session"]);
        let agents = self.agents.values_mut().filter(|agent| agent.session() == Some(session));
        agents.for_each(|agent| agent.dismiss(&mut cx.effects));
        let data = Object::new().text("session", capture::name(session));
        cx.emit_own(RELEASE.proof, data, Some(command));
    }
}

impl Acp {
    fn spawn(&mut self, id: Id, task: Task, choices: Choices, effects: &mut Effects) {
        let mut resting = Vec::from_iter(self.agents.values_mut().filter(|it| it.is_resting()));
        resting.sort_by_key(|agent| std::cmp::Reverse(agent.due));
        resting.into_iter().skip(RESTING_AGENTS).for_each(|agent| agent.dismiss(effects));

        let mut program = Program::new(&self.command, Lifetime::Tied);
        // They offer only some of their models as a setting, or none.
        let flag = choices.model.as_ref().filter(|_| self.known.is_some());
        program.command.extend(flag.map(|model| format!("--model={model}")));
        program.folder = Some(task.folder.clone());
        program.variables.push((HOSTED_BY_CLIENT, Some(self.name.to_owned())));
        let link = effects.begin(|id| Effect::Spawn { id, program });
        self.agents.insert(link, Agent::new(link, self.known, id, task, choices, effects));
    }
}
