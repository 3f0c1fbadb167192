//! The ways to reach an agent. A feed owns its links, input, timers and stop, and says which writes
//! it can carry. The machine asks them all alike, and a session knows only its [`Link`].
//!
//! A new feed is a module with a [`Feed`], and its line in [`Feeds::new`].
//!
//! [`Link`]: crate::session::Link

#[cfg(feature = "acp")]
mod acp;
mod codex;
mod context;
mod guard;
mod hooks;
mod opencode;
mod schedule;
mod tasks;
mod traces;
mod unattended;

use std::fmt::Debug;
use std::time::Duration;

pub(crate) use context::Context;
use tasks::Route;

use crate::aep::Event;
use crate::dialect::Action;
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::framing::TooLarge;
use crate::refusal::Refusal;
use crate::session::commands::audit;
use crate::session::{Abilities, Link, Need, Session, Slot};
use crate::tasks::{Prompt, Task};
use crate::{Config, Health, Id, Input, Record};

/// How long a plugin or a hook has to speak for what its session had open. A bridge asks the
/// server instead, so it has no limit.
pub(crate) const ADOPTION: Duration = Duration::from_secs(15);

/// A way to reach an agent.
pub(crate) trait Feed: Writes + Debug + Send {
    /// Returns whether the input was for one of its links. Those of exchanges are not.
    fn input(&mut self, _input: Input<'_>, _cx: &mut Context) -> bool {
        false
    }
    /// An exchange is over, which may be another feed's. A command has heard of it already.
    fn answered(&mut self, _id: Id, _purpose: &Purpose, _reply: &Reply, _cx: &mut Context) {}
    /// A session wants something of `link`, which may be another feed's.
    fn meet(&mut self, _slot: Slot, _link: Link, _need: &Need, _cx: &mut Context) {}

    /// When it next needs a [`tick`](Self::tick).
    fn deadline(&self) -> Option<Duration>;
    /// Comes after every input, before the sessions' own timers.
    fn tick(&mut self, _cx: &mut Context) {}
    /// Comes after those timers and after every write, to pass on what they have left to tell.
    fn tend(&mut self, _cx: &mut Context) {}
    /// The machine is about to stop, so nothing more can be waited for.
    fn flush(&mut self, _cx: &mut Context) {}
    /// Closes its links. Open work stays open: the agent goes on, and the next start adopts it.
    fn stop(self: Box<Self>, _effects: &mut Effects) {}

    /// Whether it hosts the session, so that other feeds have nothing to add.
    fn runs(&self, _session: &str) -> bool {
        false
    }
    /// Another feed takes the session over.
    fn give_way(&mut self, _session: &str, _cx: &mut Context) {}

    /// One event of an earlier start.
    fn restore(&mut self, _event: &Event, _record: &Record) {}
    /// A session of an earlier start, with what its feed had stored to find it again.
    fn adopt(&mut self, _session: &Session, _whereabouts: &str, _effects: &Effects) {}
    /// The journal has been read.
    fn resume(&mut self, _cx: &mut Context) {}
    /// The events of its own that every new relay is sent again.
    fn claims(&self) -> Vec<&Record> {
        Vec::new()
    }
    /// The Unix milliseconds at which it will have work, for which the computer has to be awake.
    fn appointments(&self) -> Vec<u64> {
        Vec::new()
    }
    fn report(&self, _health: &mut Health) {}
    /// Takes a frame of a recording. Returns whether it could be read.
    fn replay(&mut self, _frame: Result<&[u8], TooLarge>, _cx: &mut Context) -> bool {
        false
    }
}

/// The commands that a feed carries. What a feed leaves out is refused, and never taken for done.
pub(crate) trait Writes {
    /// Whether the session's writes go by this feed. The first that says so has them.
    fn carries(&self, _session: &Session) -> bool {
        false
    }
    fn abilities(&self, _session: &Session) -> Abilities {
        Abilities::of_gate(false)
    }
    fn readiness(&self, _session: &Session, _action: &Action) -> Readiness {
        Readiness::DOWN
    }
    /// The result comes under `id`, as that of an exchange.
    fn write(&mut self, _: &Session, _id: Id, _: &Action, _: &mut Effects) -> Sent {
        Sent::Never
    }
    /// Follows [`Readiness::NeedsSettings`]. The answer comes under `id`.
    fn read_settings(&self, _session: &Session, _id: Id, _effects: &mut Effects) -> Sent {
        Sent::Never
    }

    /// How it starts the agent, if it can. The first that can is given every task.
    fn route(&self) -> Option<Route> {
        None
    }
    /// The task is on disk, and its folder is ready. The feed owes a [`Context::end_task`].
    fn start(&mut self, id: Id, _task: Task, cx: &mut Context) {
        cx.end_task(id, Err(Refusal::UNREACHABLE));
    }
    /// Whether it takes a prompt for this session, which has a directory, and which has ended or is
    /// out of its carrier's reach. The prompt then goes by `readiness` and `write` as any other.
    fn reopens(&self, _session: &Session) -> bool {
        false
    }

    /// Whether it takes commands of this type, whose scope is the whole machine.
    fn takes(&self, _kind: &str) -> bool {
        false
    }
    /// Whether it can carry out such a command now.
    fn check(&self, _command: &Event) -> Result<(), Refusal> {
        Err(Refusal::UNKNOWN_KIND)
    }
    /// The command is on disk and acked. The feed owes its proof, or else its end.
    fn obey(&mut self, command: &Event, cx: &mut Context) {
        let name = command.session().unwrap_or_default();
        cx.change_named(name, |_, writer| audit::failed(command, writer));
    }
}

impl Task {
    /// A prompt for a session whose agent may have to be started first.
    fn continuing(session: &Session, prompt: &Prompt) -> Self {
        Self {
            session: Some(session.name.clone()),
            folder: session.about.directory.as_deref().unwrap_or_default().to_owned(),
            prompt: prompt.clone(),
            ..Self::default()
        }
    }
}

/// Whether a write can go out. Without its link, its outcome would go unseen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Readiness {
    Now,
    /// After a read of the session's agent and model.
    NeedsSettings,
    /// The feed will wake the commands that wait.
    Soon,
    Never(Refusal),
}

impl Readiness {
    const DOWN: Self = Self::Never(Refusal::UNREACHABLE);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sent {
    Now,
    /// When the agent next gives a chance. No answer comes but its outcome.
    Later,
    /// The agent is being started for it. The result comes within [`crate::START_WINDOW`].
    Starting,
    /// Nothing went out, and nothing will.
    Never,
}

#[derive(Debug)]
pub(crate) struct Feeds {
    all: Vec<Box<dyn Feed>>,
    /// What they have reported of the tasks that they were to start: each one's session.
    starts: Vec<(Id, Result<String, Refusal>)>,
    /// Whether the agent's hooks were installed when the host last looked.
    has_hooks: bool,
    /// Of a link that is not there, and may come.
    expected: Abilities,
}

impl Feeds {
    /// A stream that `is_recorded` is never opened, and takes no write.
    pub(crate) fn new(config: &Config, is_recorded: bool) -> Self {
        let all = [
            #[cfg(feature = "acp")]
            acp::feed(config),
            cfg!(feature = "hooks").then(|| codex::feed(config)).flatten(),
            cfg!(feature = "hooks").then(|| hooks::feed(config)).flatten(),
            opencode::feed(config, is_recorded),
            schedule::feed(config).filter(|_| !is_recorded),
            unattended::feed(config).filter(|_| !is_recorded),
        ];
        let mut all = Vec::from_iter(all.into_iter().flatten());
        // It comes last, to hear at once what the others have started.
        all.extend(tasks::feed(config, all.iter().find_map(|feed| feed.route())));
        Self {
            all,
            starts: Vec::new(),
            has_hooks: false,
            expected: Abilities::of_gate(config.plugins),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &dyn Feed> {
        self.all.iter().map(|feed| &**feed)
    }

    pub(crate) fn stop(&mut self, effects: &mut Effects) {
        self.all.drain(..).for_each(|feed| feed.stop(effects));
    }

    pub(crate) fn abilities(&self, session: &Session) -> Abilities {
        let carrier = self.iter().find(|feed| feed.carries(session));
        carrier.map_or(self.expected, |feed| feed.abilities(session))
    }

    pub(crate) fn readiness(&self, session: &Session, action: &Action) -> Readiness {
        let feed = match self.find_writer(session, action) {
            Ok(index) => &self.all[index],
            Err(refusal) => return Readiness::Never(refusal),
        };
        let has_images =
            matches!(action, Action::Prompt { prompt, .. } if !prompt.images.is_empty());
        match has_images && !feed.abilities(session).takes_images {
            true => Readiness::Never(Refusal::NO_IMAGES),
            false => feed.readiness(session, action),
        }
    }

    pub(crate) fn writer(&mut self, session: &Session, action: &Action) -> Option<&mut dyn Feed> {
        let index = self.find_writer(session, action).ok()?;
        Some(&mut *self.all[index])
    }

    /// Whether a command for the whole machine can be carried out now.
    pub(crate) fn check(&self, command: &Event) -> Result<(), Refusal> {
        let taker = self.iter().find(|feed| feed.takes(command.kind()));
        taker.ok_or(Refusal::UNKNOWN_KIND)?.check(command)
    }

    /// The place of the feed that a write goes by: the session's carrier, or one that reopens it.
    fn find_writer(&self, session: &Session, action: &Action) -> Result<usize, Refusal> {
        let carrier = self.iter().position(|feed| feed.carries(session));
        let is_down = |index: usize| self.all[index].readiness(session, action) == Readiness::DOWN;
        let is_closed = matches!(action, Action::Prompt { .. })
            && (session.about.has_ended
                || (!session.has_open_work() && carrier.is_none_or(is_down)));
        match self.iter().position(|feed| is_closed && feed.reopens(session)) {
            Some(_) if session.about.directory.is_none() => Err(Refusal::UNKNOWN_SESSION),
            Some(reopener) => Ok(reopener),
            None if is_closed && session.about.has_ended => Err(Refusal::ENDED),
            None => carrier.ok_or(Refusal::UNREACHABLE),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::Sessions;
    use crate::{Channel, Profile, Start};

    struct Forgetful;

    impl Writes for Forgetful {}

    #[test]
    fn a_feed_that_leaves_out_its_writes_claims_none() {
        let mut sessions = Sessions::new(&Config::new(Profile::OPENCODE), 0);
        let effects = &mut Effects::new(Start::new(0, 0, std::time::UNIX_EPOCH), false);
        let slot = sessions.admit("ses_1", Channel::Plugin, effects).unwrap();
        assert_eq!(Forgetful.write(&sessions[slot], Id(1), &Action::Abort, effects), Sent::Never);
        assert_eq!(Forgetful.read_settings(&sessions[slot], Id(1), effects), Sent::Never);
    }
}
