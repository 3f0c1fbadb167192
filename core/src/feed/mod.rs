//! The ways to reach an agent. Each feed owns its links, and says which writes it can carry and
//! what its loss means. Sessions and commands ask, and need not know which feed it is.

mod codex;
mod hooks;
mod ownership;
mod plugins;
mod reconcile;
mod stream;
mod survey;

use std::time::Duration;

pub(crate) use codex::AppServer;
pub(crate) use hooks::{Hooks, Look};
pub(crate) use ownership::{Contests, Ownership};
pub(crate) use reconcile::Reconciler;
pub(crate) use survey::Lookup;

use crate::dialect::{self, Action, Address, Read};
use crate::effects::Effects;
use crate::moment::{AskKind, Frame};
use crate::session::Session;
use crate::{Channel, Config, Id, Mode};
use plugins::Plugins;
use stream::Stream;

/// How long a plugin has to come back and report what its session had open.
const ADOPTION: Duration = Duration::from_secs(15);

/// One connection of a feed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    /// The first to report a session takes it.
    None,
    Stream,
    Plugin(Id),
    /// Hooks come and go, so they are one link, which lasts as long as the agent's process.
    Hooks,
    AppServer,
}

impl Link {
    /// Whether a frame can be kept as it came, and mean the same later.
    pub(crate) fn can_decode_again(self) -> bool {
        self != Self::Hooks
    }

    /// Reads a frame again that was kept as it came.
    pub(crate) fn decode(self, json: &str) -> Option<Frame<'_>> {
        match self {
            Self::Plugin(_) => match dialect::plugin::decode(json) {
                Ok(dialect::plugin::Message::Frame(frame)) => Some(frame),
                _ => None,
            },
            Self::AppServer => dialect::codex::decode(json),
            _ => dialect::decode(json).ok(),
        }
    }
}

/// Which answers a feed can carry.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Abilities {
    /// Replies to permissions, and cancels.
    pub(crate) decides: bool,
    /// Can tell the agent that a person has decided.
    pub(crate) vouches: bool,
    pub(crate) answers: bool,
    /// How long it may hold a hook open.
    pub(crate) hold: Duration,
    /// An ask can come long before the first word of its call.
    pub(crate) names_calls_late: bool,
    /// The flags that would let permissions, and questions, be answered.
    remedies: [Option<&'static str>; 2],
}

impl Abilities {
    pub(crate) fn remedy(self, kind: AskKind) -> Option<&'static str> {
        self.remedies[usize::from(kind != AskKind::Permission)]
    }
}

/// Whether a write can go out. Without its link, its outcome would go unseen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    Now,
    /// After a read of the session's agent and model.
    NeedsSettings,
    Soon,
    Down,
    /// The far end is too old for it.
    Outdated,
    /// The agent is there, and nothing of it listens for this.
    NoWayIn,
    /// Another write of its kind is waiting to go out.
    Taken,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sent {
    Now,
    /// When the agent next gives a chance. No answer comes but its outcome.
    Later,
}

trait Feed {
    fn abilities(&self, directory: Option<&str>) -> Abilities;
    fn readiness(&self, action: &Action, to: Address<'_>) -> Readiness;
    /// The answer comes under `id`, as for a read.
    fn write(&mut self, id: Id, action: &Action, to: Address<'_>, effects: &mut Effects) -> Sent;
    fn read(&self, id: Id, read: Read, of: Address<'_>, effects: &mut Effects);
}

#[derive(Debug)]
pub(crate) struct Feeds {
    pub(crate) stream: Option<Stream>,
    pub(crate) plugins: Plugins,
    pub(crate) hooks: Option<Hooks>,
    pub(crate) app_server: Option<AppServer>,
    mode: Option<Mode>,
}

impl Feeds {
    /// A stream that `is_recorded` is never opened, and takes no write.
    pub(crate) fn new(config: &Config, is_recorded: bool) -> Self {
        let stream = config.bridge.filter(|_| !is_recorded).map(|_| Stream::new(config));
        Self {
            stream,
            plugins: Plugins::new(config),
            hooks: Hooks::new(config),
            app_server: (config.app_server && config.plugins).then(AppServer::new),
            mode: config.bridge,
        }
    }

    /// The channel of a session that is first heard of on this link.
    pub(crate) fn channel(&self, link: Link) -> Channel {
        match (link, self.mode) {
            (Link::Plugin(_) | Link::Hooks | Link::AppServer, _) | (_, None) => Channel::Plugin,
            (_, Some(Mode::Primary)) => Channel::Primary,
            (_, Some(Mode::Companion)) => Channel::Companion,
        }
    }

    /// What a restart means for open work. A bridge asks the server what is still open, so that has
    /// no limit. A plugin has to say so in time.
    pub(crate) fn adoption(channel: Channel) -> Option<Duration> {
        (channel == Channel::Plugin).then_some(ADOPTION)
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.generation.is_some())
    }

    /// `directory` is where the session is, if that has only just been said.
    pub(crate) fn abilities(&self, session: &Session, directory: Option<&str>) -> Abilities {
        match self.feed(self.carrier(session)) {
            Some(feed) => feed.abilities(directory.or(session.about.directory.as_deref())),
            None => self.plugins.expected_abilities(),
        }
    }

    pub(crate) fn readiness(&self, session: &Session, action: &Action) -> Readiness {
        let feed = self.feed(self.carrier(session));
        feed.map_or(Readiness::Down, |feed| feed.readiness(action, address(session)))
    }

    pub(crate) fn write(
        &mut self,
        session: &Session,
        id: Id,
        action: &Action,
        effects: &mut Effects,
    ) -> Sent {
        let feed = self.feed_mut(self.carrier(session));
        feed.map_or(Sent::Now, |feed| feed.write(id, action, address(session), effects))
    }

    pub(crate) fn read(&self, session: &Session, id: Id, read: Read, effects: &mut Effects) {
        if let Some(feed) = self.feed(self.carrier(session)) {
            feed.read(id, read, address(session), effects);
        }
    }

    /// The link that takes a session's writes. Any process of the agent can continue one at rest.
    fn carrier(&self, session: &Session) -> Link {
        let serving = || {
            self.plugins
                .serving(session.about.directory.as_deref())
                .map_or(Link::Stream, Link::Plugin)
        };
        match (session.link, session.channel) {
            (Link::None, _) if self.hooks.is_some() => Link::Hooks,
            _ if awaits_plugin(session) => Link::None,
            (Link::None, Channel::Plugin) => serving(),
            (Link::None, _) if self.is_attached() || session.has_open_work() => Link::Stream,
            (Link::None, _) => serving(),
            (link, _) => link,
        }
    }

    fn feed(&self, link: Link) -> Option<&dyn Feed> {
        Some(match link {
            Link::None => return None,
            Link::Stream => self.stream.as_ref()?,
            Link::Plugin(id) => self.plugins.get(id)?,
            Link::Hooks => self.hooks.as_ref()?,
            Link::AppServer => self.app_server.as_ref()?,
        })
    }

    fn feed_mut(&mut self, link: Link) -> Option<&mut dyn Feed> {
        Some(match link {
            Link::None => return None,
            Link::Stream => self.stream.as_mut()?,
            Link::Plugin(id) => self.plugins.get_mut(id)?,
            Link::Hooks => self.hooks.as_mut()?,
            Link::AppServer => self.app_server.as_mut()?,
        })
    }
}

/// Whether it has open work from before the start, which its plugin has yet to speak for.
fn awaits_plugin(session: &Session) -> bool {
    session.link == Link::None && session.channel == Channel::Plugin && session.has_open_work()
}

fn address(session: &Session) -> Address<'_> {
    Address { session: &session.name, directory: session.about.directory.as_deref() }
}
