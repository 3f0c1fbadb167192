//! Which link carries a session's writes, and how.

use super::stream::Stream;
use super::{OpenCode, STREAM, awaits_plugin};
use crate::dialect::plugin::{self, Routes};
use crate::dialect::{Action, Generation, Read};
use crate::effects::Effects;
use crate::feed::{Context, Readiness, Route, Sent, Writes};
use crate::refusal::Refusal;
use crate::session::{Abilities, Link, Session};
use crate::tasks::Task;
use crate::{Channel, Effect, Id};

enum Carrier<'a> {
    Stream(&'a Stream),
    /// With what it can do in the session's directory.
    Plugin(Id, Routes),
}

impl Writes for OpenCode {
    fn carries(&self, session: &Session) -> bool {
        self.carrier(session).is_some()
    }

    fn abilities(&self, session: &Session) -> Abilities {
        let usual = self.abilities_of(self.link_for(session), session.about.directory.as_deref());
        Abilities { takes_images: usual.takes_images || self.needs_server(session), ..usual }
    }

    fn route(&self) -> Option<Route> {
        // A plugin can be in any project, so it needs no hooks: each start waits to hear from it.
        self.launches.as_ref().map(|_| Route::USUAL)
    }

    fn start(&mut self, id: Id, task: Task, cx: &mut Context) {
        self.launches.iter_mut().for_each(|it| it.begin(id, task.clone(), &mut cx.effects));
    }

    /// A bridge's session may be on another machine, and one that has ended was deleted.
    fn reopens(&self, session: &Session) -> bool {
        self.launches.is_some() && session.channel == Channel::Plugin && !session.about.has_ended
    }

    fn readiness(&self, session: &Session, action: &Action) -> Readiness {
        let is_prompt = matches!(action, Action::Prompt { .. });
        let generation = match self.carrier(session) {
            _ if is_prompt && self.needs_server(session) => return Readiness::Now,
            Some(Carrier::Stream(stream))
                if self.is_attached() && (stream.decides || is_prompt) =>
            {
                if stream.subscribing_until.is_some() {
                    return Readiness::Soon;
                }
                stream.generation
            }
            Some(Carrier::Plugin(_, routes)) if routes.carry(action) => routes.generation,
            Some(Carrier::Plugin(..)) => return Readiness::Never(Refusal::OLD_PLUGIN),
            Some(Carrier::Stream(_)) | None => return Readiness::DOWN,
        };
        let needs_settings = is_prompt && generation.is_some_and(Generation::forgets_model);
        if needs_settings { Readiness::NeedsSettings } else { Readiness::Now }
    }

    fn write(&mut self, session: &Session, id: Id, action: &Action, effects: &mut Effects) -> Sent {
        if let Action::Prompt { prompt, .. } = action
            && self.needs_server(session)
            && let Some(launches) = &mut self.launches
        {
            launches.begin(id, Task::continuing(session, prompt), effects);
            return Sent::Starting;
        }
        let to = session.address();
        match self.carrier(session) {
            Some(Carrier::Stream(Stream { generation: Some(generation), profile, .. })) => {
                effects.push(Effect::Http { id, request: generation.write(profile, action, to) })
            }
            Some(Carrier::Plugin(link, routes)) => {
                effects.send(link, plugin::order(id, action, to, routes))
            }
            _ => return Sent::Never,
        }
        Sent::Now
    }

    fn read_settings(&self, session: &Session, id: Id, effects: &mut Effects) -> Sent {
        let (read, of) = (Read::Messages, session.address());
        match self.carrier(session) {
            Some(Carrier::Stream(Stream { generation: Some(generation), profile, .. })) => {
                effects.push(Effect::Http { id, request: generation.read(profile, read, of) })
            }
            Some(Carrier::Plugin(link, Routes { generation: Some(generation), .. })) => {
                effects.send(link, plugin::read(id, read, of, generation))
            }
            _ => return Sent::Never,
        }
        Sent::Now
    }
}

impl OpenCode {
    pub(super) fn abilities_of(&self, link: Link, directory: Option<&str>) -> Abilities {
        match self.far_end(link, directory) {
            Some(Carrier::Stream(stream)) => Abilities {
                vouches: true,
                answers: stream.answers,
                names_calls_late: stream
                    .generation
                    .is_some_and(|it| it.names_calls_late(&stream.profile)),
                remedies: [Some("--control"), Some("--control --answer-questions")],
                ..Abilities::of_gate(stream.decides)
            },
            Some(Carrier::Plugin(_, routes)) => {
                // OpenCode 2 gives a plugin no route for forms.
                let needs_bridge = routes.generation.is_none_or(|it| it == Generation::Two);
                let remedy = needs_bridge.then_some("--attach --control --answer-questions");
                Abilities {
                    vouches: routes.generation.is_some(),
                    answers: routes.questions,
                    takes_images: routes.pictures,
                    hold: self.hold,
                    remedies: [None, remedy],
                    ..Abilities::of_gate(true)
                }
            }
            None => Abilities::of_gate(self.plugins.are_served),
        }
    }

    /// Whether no process of the agent is left to take a prompt, and one can be started.
    fn needs_server(&self, session: &Session) -> bool {
        let link = self.link_for(session);
        let is_reached =
            matches!(link, Link::Connection(_)) || (link == STREAM && self.is_attached());
        self.reopens(session)
            && !is_reached
            && !session.has_open_work()
            && session.about.directory.is_some()
    }

    fn carrier(&self, session: &Session) -> Option<Carrier<'_>> {
        self.far_end(self.link_for(session), session.about.directory.as_deref())
    }

    /// Any process of the agent can continue a session at rest.
    fn link_for(&self, session: &Session) -> Link {
        let directory = session.about.directory.as_deref();
        let serving = || self.plugins.serving(directory).map_or(STREAM, Link::Connection);
        match (session.link, session.channel) {
            _ if awaits_plugin(session) => Link::None,
            (Link::None, Channel::Plugin) => serving(),
            (Link::None, _) if self.is_attached() || session.has_open_work() => STREAM,
            (Link::None, _) => serving(),
            (link, _) => link,
        }
    }

    fn far_end(&self, link: Link, directory: Option<&str>) -> Option<Carrier<'_>> {
        match link {
            STREAM => self.stream.as_ref().map(Carrier::Stream),
            Link::Connection(id) if self.plugins.has(id) => {
                Some(Carrier::Plugin(id, self.plugins.routes(id, directory).unwrap_or_default()))
            }
            _ => None,
        }
    }
}
