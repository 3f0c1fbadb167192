//! Answers, cancels and prompts, which a hook prints or an errand carries.

use super::launches::{self, Launch, NOT_IDLE};
use super::watch::LOOK_ASKING;
use super::{ABILITIES, Hooks, LINK};
use crate::aep::Event;
use crate::command::SET_AWAY;
use crate::dialect::Action;
use crate::dialect::hooks::{Terminal, Way, background};
use crate::effects::Effects;
use crate::feed::{Context, Readiness, Route, Sent, Writes};
use crate::moment::Moment;
use crate::refusal::Refusal;
use crate::session::{Abilities, Link, Session};
use crate::tasks::Task;
use crate::{Effect, Id, limits};

const NO_STATE: Refusal = Refusal::new("invalid", "answer-shape", "away must be true or false");

impl Writes for Hooks {
    fn carries(&self, session: &Session) -> bool {
        matches!(session.link, LINK | Link::None)
    }

    fn abilities(&self, _: &Session) -> Abilities {
        Abilities { takes_images: self.can_start, ..ABILITIES }
    }

    fn route(&self) -> Option<Route> {
        self.can_start.then_some(Route { needs_hooks: true, ..Route::USUAL })
    }

    fn start(&mut self, id: Id, task: Task, _: &mut Context) {
        let mode = background::mode_name(task.mode);
        self.launches.push(Launch::new(id, task, mode, false));
    }

    fn reopens(&self, _: &Session) -> bool {
        self.can_start
    }

    fn readiness(&self, session: &Session, action: &Action) -> Readiness {
        if self.needs_launch(session, action) {
            let waiting = self.launches.iter().filter(|it| it.is_of(&session.name)).count();
            return match action {
                Action::Prompt { is_move: true, .. } if session.has_open_work() => {
                    Readiness::Never(NOT_IDLE)
                }
                _ if waiting == limits::QUEUED_PROMPTS
                    || self.launches.len() >= limits::COMMANDS_IN_FLIGHT =>
                {
                    Readiness::Never(Refusal::OVERLOADED)
                }
                _ => Readiness::Now,
            };
        }
        let watched = self.sessions.get(&session.name);
        match watched.map(|watched| watched.terminal.takes(action, self.is_away)) {
            None => Readiness::DOWN,
            Some(None) => Readiness::Never(Refusal::IN_FLIGHT),
            Some(Some(false)) => Readiness::Never(Refusal::NO_WAY_IN),
            Some(Some(true)) => Readiness::Now,
        }
    }

    fn write(&mut self, session: &Session, id: Id, action: &Action, effects: &mut Effects) -> Sent {
        if let Action::Prompt { prompt, is_move, .. } = action
            && self.needs_launch(session, action)
        {
            let task = Task::continuing(session, prompt);
            let terminal = self.sessions.get(&session.name).map(|watched| &watched.terminal);
            let mode = terminal.map_or("default", Terminal::mode_to_keep);
            self.launches.push(Launch::new(id, task, mode, *is_move));
            return Sent::Starting;
        }
        let name = effects.new_ulid();
        let setting = self.setting(name.as_str(), effects);
        let Some(watched) = self.sessions.get_mut(&session.name) else { return Sent::Never };
        let way = watched.terminal.write(action, &setting);
        let outcome = watched.terminal.take_moments();
        watched.next_look = effects.after(LOOK_ASKING);
        watched.orders.extend((!outcome.is_empty()).then_some((id, outcome)));
        match way {
            Way::NextHook => {
                if matches!(action, Action::Abort) {
                    let job = watched.terminal.job_to_stop().filter(|_| self.can_start);
                    job.into_iter().for_each(|job| launches::stop(job, effects));
                    let moment = Moment::Stopping { is_delivered: job.is_some() };
                    self.news.push((session.name.clone(), moment));
                    watched.next_look = effects.now;
                }
                return Sent::Later;
            }
            Way::Hook(hook, output) => self.tell(hook, id, &output, effects),
            Way::Errand(errand) => {
                // It has no status of its own, so only its failure counts against it.
                effects.exchanges.succeeds_unless_failed(id);
                effects.push(Effect::Local { id, errand });
            }
        }
        Sent::Now
    }

    fn takes(&self, kind: &str) -> bool {
        kind == SET_AWAY.name
    }

    fn check(&self, command: &Event) -> Result<(), Refusal> {
        command.data()["away"].as_bool().map(drop).ok_or(NO_STATE)
    }

    fn obey(&mut self, command: &Event, cx: &mut Context) {
        self.set_away(command.data()["away"] == true, Some(command), cx);
    }
}

impl Hooks {
    /// Whether it is a prompt that takes more than one write to a session that runs.
    fn needs_launch(&self, session: &Session, action: &Action) -> bool {
        let Action::Prompt { prompt, is_move, .. } = action else { return false };
        let watched = self.sessions.get(&session.name).filter(|it| it.is_vouched_for());
        let is_direct = watched
            .is_some_and(|watched| !watched.terminal.is_resumed_for_prompts(true))
            && prompt.images.is_empty()
            && !is_move
            && !self.launches.iter().any(|launch| launch.is_of(&session.name));
        self.can_start && session.about.directory.is_some() && !is_direct
    }
}
