//! Starts tasks: checks the folder, makes the worktree, and leaves the rest to the feed that can
//! start the agent. It carries no session's writes.
//!
//! ```text
//! synced ─▶ acked ─▶ folder found ─▶ worktree made ─▶ the feed starts it ─▶ task.started
//! ```
//!
//! A start that a crash cuts short is never taken up again, and ends as unknown.

mod launch;
mod offer;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::{Context, Feed, Writes};
use crate::aep::Event;
use crate::command::START;
use crate::exchange::{Purpose, Reply};
use crate::refusal::Refusal;
use crate::tasks::TaskMode;
use crate::{Config, Id, Record, Starting};
use launch::Launch;
use offer::Offer;

/// Of the sessions that were started here, only the latest count towards the limit.
const REMEMBERED_TASKS: usize = 256;

/// How a feed starts its agent.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Route {
    pub(crate) modes: &'static [TaskMode],
    /// `live` or `afterwards`, if a terminal can open its sessions.
    pub(crate) resume: Option<&'static str>,
    /// Nothing would be heard of a task without the user's hooks.
    pub(crate) needs_hooks: bool,
    /// Which of `rules`, `guards` and `context` do not wholly hold, with those hooks and without.
    pub(crate) unenforced: [&'static [&'static str]; 2],
}

impl Route {
    pub(crate) const USUAL: Self = Self {
        modes: &[TaskMode::Ask, TaskMode::Edits, TaskMode::Plan],
        resume: Some("live"),
        needs_hooks: false,
        unenforced: [&[]; 2],
    };

    pub(crate) fn unenforced(&self, has_hooks: bool) -> &'static [&'static str] {
        self.unenforced[usize::from(!has_hooks)]
    }
}

#[derive(Debug)]
struct Tasks {
    starting: Starting,
    route: Route,
    offer: Offer,
    /// By the id of what each waits for.
    launches: BTreeMap<Id, Launch>,
    sessions: VecDeque<String>,
}

pub(super) fn feed(config: &Config, route: Option<Route>) -> Option<Box<dyn Feed>> {
    let (starting, route) = config.starting.clone().zip(route)?;
    let (launches, sessions) = Default::default();
    Some(Box::new(Tasks { starting, route, offer: Offer::default(), launches, sessions }))
}

impl Feed for Tasks {
    fn answered(&mut self, id: Id, _: &Purpose, reply: &Reply, cx: &mut Context) {
        if let Some(launch) = self.launches.remove(&id) {
            self.advance(launch, reply, cx);
        } else if self.offer.listing.take_if(|own| *own == id).is_some() {
            self.listed(reply, cx);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        self.launches.values().map(|launch| launch.due).chain(self.offer.next_list).min()
    }

    fn tend(&mut self, cx: &mut Context) {
        for (id, result) in std::mem::take(&mut cx.feeds.starts) {
            self.launches.remove(&id).into_iter().for_each(|it| self.conclude(it, &result, cx));
        }
        let now = cx.effects.now;
        self.launches.extract_if(.., |_, it| it.due <= now).for_each(|(_, it)| it.give_up(cx));
        self.list_if_due(cx);
    }

    fn flush(&mut self, cx: &mut Context) {
        self.tend(cx);
        std::mem::take(&mut self.launches).into_values().for_each(|launch| launch.give_up(cx));
    }

    fn restore(&mut self, event: &Event, _: &Record) {
        self.offer.restore(event);
        if let Some(session) = event.subject().filter(|_| event.kind() == START.proof) {
            self.remember(session);
        }
    }

    fn resume(&mut self, cx: &mut Context) {
        self.resume_offer(cx);
    }

    /// From this a relay learns where to send a start, and a prompt for a closed session.
    fn claims(&self) -> Vec<&Record> {
        Vec::from_iter(&self.offer.record)
    }
}

impl Writes for Tasks {
    fn takes(&self, kind: &str) -> bool {
        kind == START.name
    }

    fn check(&self, command: &Event) -> Result<(), Refusal> {
        self.obstacle().map_or(Ok(()), Err)?;
        launch::read(command, &self.route).map(drop)
    }

    fn obey(&mut self, command: &Event, cx: &mut Context) {
        self.begin(command, cx);
    }
}

impl Tasks {
    fn remember(&mut self, session: &str) {
        self.sessions.truncate(REMEMBERED_TASKS - 1);
        self.sessions.push_front(session.to_owned());
    }

    fn at_work(&self, cx: &Context) -> usize {
        let known = self.sessions.iter().filter_map(|name| cx.sessions.named(name));
        self.launches.len() + known.filter(|session| session.has_open_work()).count()
    }
}

/// Whether a path is `root`, or below it. A path with `..` may lead anywhere.
fn is_within(path: &str, root: &str) -> bool {
    let rest = path.strip_prefix(root.trim_end_matches('/'));
    rest.is_some_and(|rest| {
        (rest.is_empty() || rest.starts_with('/')) && rest.split('/').all(|it| it != "..")
    })
}
