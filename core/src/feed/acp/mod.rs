//! A client of the Agent Client Protocol: each session that is in use has a process of the agent.
//!
//! Such an agent lives only as long as its pipes. So a stop of tapline interrupts its turn, and a
//! later prompt starts another process, which loads the conversation.

mod agent;
mod turn;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Context, Feed, Route};
use crate::effects::Effects;
use crate::moment::{Canceller, Frame, Moment, Outcome, Reach, SessionInfo, Text};
use crate::profile::{Family, Hooked};
use crate::refusal::Refusal;
use crate::session::{Abilities, Arrival, Link, Session};
use crate::tasks::TaskMode;
use crate::{Config, Id, Input, limits};
use agent::Agent;

const LINK: Link = Link::Named("acp");
const ABILITIES: Abilities = Abilities {
    is_ordered: true,
    lacks_titles: true,
    takes_images: true,
    ..Abilities::of_gate(true)
};
/// Begins what is stored beside a session's log, which no other feed then takes for its own.
const STORED: &str = "acp ";
/// Of an agent that calls no hook before a tool. Rules still judge all that it asks for.
const UNHOOKED: &[&str] = &["rules", "guards", "context"];

#[derive(Debug)]
struct Acp {
    name: &'static str,
    /// `None` for an agent that only the user's configuration names.
    known: Option<Hooked>,
    command: Vec<String>,
    route: Route,
    agents: BTreeMap<Id, Agent>,
    /// Of sessions that have no process now.
    choices: BTreeMap<Arc<str>, Choices>,
    /// The sessions whose turn the last stop has cut off.
    interrupted: Vec<Arc<str>>,
}

/// What a task was started with, which each later process is given again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Choices {
    mode: TaskMode,
    model: Option<String>,
}

/// What an agent's session and its commands are to hear of, in order.
#[derive(Debug)]
enum News {
    Opened,
    Moment(Moment<'static>),
    /// Its process is gone, and so is all that was open.
    CutOff(Outcome),
    /// A start or a write is over.
    Done(Id, Result<(), Refusal>),
}

pub(super) fn feed(config: &Config) -> Option<Box<dyn Feed>> {
    let starting = config.starting.as_ref()?;
    let (modes, unenforced): (_, [&[_]; 2]) = match config.profile.family {
        Family::Hooks(Hooked::Qwen) => (Route::USUAL.modes, [&[], &["rules"]]),
        Family::Hooks(Hooked::Copilot) => (&[TaskMode::Ask, TaskMode::Plan], [&[], &["rules"]]),
        Family::Hooks(Hooked::Gemini) | Family::Acp => (Route::USUAL.modes, [UNHOOKED; 2]),
        _ => return None,
    };
    let (known, usual) = (config.profile.hooked(), [config.profile.program, "--acp"]);
    Some(Box::new(Acp {
        name: config.profile.name,
        known,
        command: starting.command.clone().unwrap_or(usual.map(str::to_owned).into()),
        route: Route { modes, resume: known.map(|_| "afterwards"), needs_hooks: false, unenforced },
        agents: BTreeMap::new(),
        choices: BTreeMap::new(),
        interrupted: Vec::new(),
    }))
}

impl Feed for Acp {
    fn input(&mut self, input: Input<'_>, cx: &mut Context) -> bool {
        let (Input::Data { id, .. } | Input::Done { id, .. }) = input else { return false };
        let Some(agent) = self.agents.get_mut(&id) else { return false };
        match input {
            Input::Data { bytes, .. } => agent.read(bytes, &mut cx.effects),
            Input::Done { result, .. } => agent.exited(result, &mut cx.effects),
            _ => {}
        }
        self.tell_news(cx);
        true
    }

    fn deadline(&self) -> Option<Duration> {
        self.agents.values().filter_map(|agent| agent.due).min()
    }

    fn tend(&mut self, cx: &mut Context) {
        self.tell_news(cx);
        for agent in self.agents.values_mut() {
            // Its hooks report only from a terminal, which has opened the session itself.
            let session = agent.session().and_then(|name| cx.sessions.named(name));
            let is_taken = agent.is_resting() && session.is_some_and(|it| it.link != LINK);
            if is_taken { agent.dismiss(&mut cx.effects) } else { agent.expire(&mut cx.effects) }
        }
        self.tell_news(cx);
    }

    fn flush(&mut self, cx: &mut Context) {
        self.agents.values_mut().for_each(|agent| agent.dismiss(&mut cx.effects));
        self.tell_news(cx);
    }

    fn runs(&self, session: &str) -> bool {
        self.agent(session).is_some_and(|agent| !agent.is_resting())
    }

    fn adopt(&mut self, session: &Session, whereabouts: &str, _: &Effects) {
        let stored = whereabouts.strip_prefix(STORED);
        let Some(choices) = stored.and_then(|json| serde_json::from_str(json).ok()) else { return };
        self.remember(session.name.clone(), choices);
        self.interrupted.extend(session.has_open_work().then(|| session.name.clone()));
    }

    fn resume(&mut self, cx: &mut Context) {
        for session in self.interrupted.drain(..) {
            cut_off(&session, Outcome::Cancelled(Canceller::Shutdown), cx);
        }
    }
}

impl Acp {
    fn agent(&self, session: &str) -> Option<&Agent> {
        self.agents.values().find(|agent| agent.session() == Some(session))
    }

    fn remember(&mut self, session: Arc<str>, choices: Choices) {
        if self.choices.len() >= limits::SESSIONS && !self.choices.contains_key(&session) {
            self.choices.pop_first();
        }
        self.choices.insert(session, choices);
    }

    fn tell_news(&mut self, cx: &mut Context) {
        let mut opened = Vec::new();
        for agent in self.agents.values_mut().filter(|agent| !agent.news.is_empty()) {
            let session = agent.session.clone().unwrap_or_default();
            for news in std::mem::take(&mut agent.news) {
                match news {
                    News::Opened => {
                        tell_opened(&session, agent, &self.route, cx);
                        opened.push((session.clone(), agent.choices.clone()));
                    }
                    News::Moment(moment) => deliver(&session, None, moment, cx),
                    News::CutOff(outcome) => cut_off(&session, outcome, cx),
                    News::Done(id, result) => cx.end_task(id, result.map(|()| session.to_string())),
                }
            }
        }
        opened.into_iter().for_each(|(session, choices)| self.remember(session, choices));
        self.agents.retain(|_, agent| !agent.is_gone());
    }
}

fn tell_opened(session: &str, agent: &Agent, route: &Route, cx: &mut Context) {
    cx.each_feed(|feed, cx| feed.give_way(session, cx));
    let info = Box::new(SessionInfo {
        version: agent.version.as_deref().map(Text::from),
        reach: Some(Reach::default()),
        unenforced: Some(route.unenforced(cx.feeds.has_hooks)),
        ..SessionInfo::default()
    });
    let told = if agent.is_new { Moment::SessionStarted(info) } else { Moment::Described(info) };
    deliver(session, Some(&agent.folder), Moment::Resumed, cx);
    deliver(session, None, told, cx);
    let place = format!("{}\0{STORED}{}", agent.folder, serde_json::json!(agent.choices));
    cx.change_named(session, |_, writer| writer.store_place(place.into()));
}

fn cut_off(session: &str, outcome: Outcome, cx: &mut Context) {
    if let Some(slot) = cx.sessions.find(session) {
        cx.give_up(slot, outcome);
    }
}

fn deliver(session: &str, folder: Option<&str>, moment: Moment<'_>, cx: &mut Context) {
    let (name, directory) = ("session.update".into(), folder.map(Text::from));
    let frame = Frame { name, session: Some(session.into()), directory, moment };
    cx.deliver(session, &frame, Arrival { link: LINK, abilities: ABILITIES, text: None });
}
