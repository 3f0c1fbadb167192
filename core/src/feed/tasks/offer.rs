//! What the machine tells senders that it can start, and where.

use std::time::Duration;

use serde::Deserialize;

use super::{Tasks, is_within};
use crate::aep::{Event, Severity};
use crate::capture::{self, Gate};
use crate::command::OFFERED;
use crate::exchange::Reply;
use crate::feed::Context;
use crate::json::Object;
use crate::mapping::Draft;
use crate::refusal::Refusal;
use crate::{Groundwork, Id, Record};

const LIST_EVERY: Duration = Duration::from_secs(60);
const RECENT_PROJECTS: usize = 10;
const PROJECTS: usize = 200;
/// Of each list. A relay keeps an offer for good only if it is small.
const LIST_BYTES: [usize; 3] = [2048, 2048, 8192];

const START_OFF: Refusal =
    Refusal::new("unsupported", "start-off", "start_in in config.toml names no folder");

#[derive(Debug, Default)]
pub(super) struct Offer {
    pub(super) record: Option<Record>,
    pub(super) next_list: Option<Duration>,
    pub(super) listing: Option<Id>,
    found: Option<Found>,
    recent: Vec<String>,
    told: Object,
    /// An earlier start has offered something, which a relay may still show.
    is_outstanding: bool,
}

#[derive(Debug, Default, Deserialize)]
struct Found {
    has_program: bool,
    has_hooks: bool,
    roots: Vec<String>,
    projects: Vec<String>,
}

impl Offer {
    pub(super) fn restore(&mut self, event: &Event) {
        if event.kind() == OFFERED {
            self.is_outstanding = event.data()["unavailable"] != Refusal::PROMPTS_OFF.code;
        }
    }

    pub(super) fn note_start(&mut self, project: &str) {
        self.recent.retain(|other| other != project);
        self.recent.truncate(RECENT_PROJECTS - 1);
        self.recent.insert(0, project.to_owned());
    }
}

impl Tasks {
    pub(super) fn resume_offer(&mut self, cx: &mut Context) {
        match cx.config.takes_prompts() {
            true => self.offer.next_list = Some(Duration::ZERO),
            false if self.offer.is_outstanding => self.tell_offer(cx),
            false => {}
        }
    }

    pub(super) fn list_if_due(&mut self, cx: &mut Context) {
        if self.offer.next_list.take_if(|at| *at <= cx.effects.now).is_some() {
            let own = self.starting.command.iter().flatten().next();
            let program = own.map_or(cx.config.profile.program, String::as_str).to_owned();
            let work = Groundwork::List { program, roots: self.starting.roots.clone() };
            self.offer.listing = Some(cx.effects.prepare(work, LIST_EVERY));
        }
    }

    pub(super) fn listed(&mut self, reply: &Reply, cx: &mut Context) {
        self.offer.next_list = Some(cx.effects.after(LIST_EVERY));
        let Ok(mut found) = serde_json::from_slice::<Found>(&reply.body) else { return };
        found.projects.sort();
        found.projects.dedup();
        cx.feeds.has_hooks = found.has_hooks;
        let directories = cx.sessions.by_recency().filter_map(|it| it.about.directory.as_deref());
        let mut recent = Vec::new();
        for directory in directories.map(crate::tasks::project_folder) {
            let is_allowed = found.roots.iter().any(|root| is_within(directory, root));
            if is_allowed
                && recent.len() < RECENT_PROJECTS
                && !recent.iter().any(|it| it == directory)
            {
                recent.push(directory.to_owned());
            }
        }
        // Two sessions at work would swap their places every time.
        if recent.iter().any(|project| !self.offer.recent.contains(project)) {
            self.offer.recent = recent;
        }
        self.offer.found = Some(found);
        self.tell_offer(cx);
    }

    /// Why no task can be started, if none can.
    pub(super) fn obstacle(&self) -> Option<Refusal> {
        match &self.offer.found {
            Some(found) if !found.has_program => Some(Refusal::AGENT_MISSING),
            Some(found) if self.route.needs_hooks && !found.has_hooks => {
                Some(Refusal::AGENT_MISSING.because("its hooks are not installed"))
            }
            _ => self.starting.roots.is_empty().then_some(START_OFF),
        }
    }

    /// The paths that a sender's word for a project can stand for, the likeliest first.
    pub(super) fn meant_by(&self, project: &str, home: Option<&str>) -> Vec<String> {
        let below_home =
            project.strip_prefix('~').filter(|it| it.is_empty() || it.starts_with('/'));
        match below_home.zip(home) {
            Some((rest, home)) => vec![format!("{home}{rest}")],
            None if project.starts_with('/') => vec![project.to_owned()],
            None => {
                let known = self.offer.found.iter().flat_map(|found| &found.projects);
                let named = known.filter(|path| path.ends_with(&format!("/{project}"))).cloned();
                let roots = self.starting.roots.iter();
                roots.map(|root| format!("{root}/{project}")).chain(named).collect()
            }
        }
    }

    /// Emits the offer, if it has changed.
    pub(super) fn tell_offer(&mut self, cx: &mut Context) {
        let Some(slot) = cx.own_slot() else { return };
        let config = &cx.config;
        let obstacle = match config.takes_prompts() {
            true => self.obstacle(),
            false => Some(Refusal::PROMPTS_OFF),
        };
        let usable = self.offer.found.as_ref().filter(|_| obstacle.is_none());
        let lists = usable.into_iter().flat_map(|found| {
            let lists = [
                ("folders", &found.roots),
                ("recent", &self.offer.recent),
                ("projects", &found.projects),
            ];
            lists.into_iter().zip(LIST_BYTES)
        });
        let draft = {
            let gate = cx.sessions.mapper.attention_gate();
            let data = Object::new()
                .text("host", capture::name(&config.host))
                .text("title", config.profile.title)
                .value("modes", self.route.modes)
                .maybe_text("resume", self.route.resume)
                .maybe_text("unavailable", obstacle.map(|refusal| refusal.code));
            let data = lists
                .fold(data, |data, ((key, paths), room)| data.any(key, &shown(paths, room, &gate)));
            Draft::new(OFFERED, Severity::Notice, data, &gate)
        };
        if draft.data != self.offer.told {
            self.offer.told = draft.data.clone();
            self.offer.record = Some(cx.change(slot, |_, writer| writer.insist(draft)));
        }
    }
}

/// A path that redaction has changed would lead nowhere, and is left out.
fn shown(paths: &[String], mut room: usize, gate: &Gate<'_>) -> Vec<String> {
    let passed = paths.iter().take(PROJECTS).filter_map(|path| gate.text(Some(path)));
    let fitting = passed.filter(|path| !path.contains("[REDACTED:")).map_while(|path| {
        room = room.checked_sub(path.len() + 3)?;
        Some(path.into_owned())
    });
    fitting.collect()
}
