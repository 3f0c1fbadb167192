//! The hooks feed: a short link for each run of a hook, and a watch on each agent's process.
//!
//! A hook is let go at once unless it is held for a person. One that hides the terminal's prompt is
//! held only while the person is away, by their word or as their terminal shows, or for the moment that a rule takes.

mod aside;
mod backlog;
mod intake;
mod launches;
mod order;
mod reader;
mod tail;
mod watch;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::aep::{Capture, Event};
use crate::command::SET_AWAY;
use crate::dialect::hooks::{self, Adopted, Held, Line, Output, Setting, Terminal};
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::feed::{Context, Feed};
use crate::framing::Lines;
use crate::json::Object;
use crate::moment::{Moment, Text};
use crate::policy::{Decision, InForce};
use crate::profile::Hooked;
use crate::session::{Abilities, Link, Need, Session, Slot};
use crate::{ACK_WINDOW, Config, Id, Input, Record, capture, limits};
use launches::Launch;
use reader::Reader;
use watch::Watched;

/// Hooks come and go, so they are one link, which lasts as long as the agent's process.
const LINK: Link = Link::Named("hooks");
const ABILITIES: Abilities =
    Abilities { is_ordered: true, lacks_titles: true, ..Abilities::of_gate(true) };
const HOLDING: &str = "{\"kind\":\"holding\"}\n";
/// How often held hooks hear that the daemon lives.
const PULSE: Duration = Duration::from_secs(1);
/// For a hook that has connected to speak, or one that was told something to confirm it.
const HOOK_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
struct Hooks {
    agent: Hooked,
    takes_prompts: bool,
    /// It is Claude Code, and the host can run its command line.
    can_start: bool,
    launches: Vec<Launch>,
    shows_words: bool,
    is_away: bool,
    away_record: Option<Record>,
    observes_presence: bool,
    /// The Unix millisecond at which the person has last said that they are not away. That holds
    /// for each terminal until its next key.
    back_at: u64,
    hooks: BTreeMap<Id, Hook>,
    sessions: BTreeMap<Arc<str>, Watched>,
    /// What has happened in sessions other than by a hook's own word, for them to hear.
    news: Vec<(Arc<str>, Moment<'static>)>,
    next_pulse: Option<Duration>,
    /// The session that each process has last cleared, until its successor starts.
    cleared: BTreeMap<u32, Arc<str>>,
}

#[derive(Debug, Default)]
struct Hook {
    lines: Lines,
    session: Option<Arc<str>>,
    /// The write that it was given.
    order: Option<Id>,
    /// When it is hung up on. `None` while it is held.
    expires: Option<Duration>,
    /// Until when it may hide the terminal's prompt, if it is held for a rule's answer.
    rule_due: Option<Duration>,
    /// Until when later hooks wait for the rest of its line.
    speaks_by: Duration,
    early: Option<order::Early>,
}

pub(super) fn feed(config: &Config) -> Option<Box<dyn Feed>> {
    Some(Box::new(Hooks {
        agent: config.profile.hooked().filter(|_| config.plugins)?,
        takes_prompts: config.accept_prompts,
        can_start: config.starting.is_some() && config.profile.hooked() == Some(Hooked::Claude),
        shows_words: config.capture >= Capture::Redacted,
        observes_presence: config.quiet.is_some(),
        ..Hooks::default()
    }))
}

impl Feed for Hooks {
    fn input(&mut self, input: Input<'_>, cx: &mut Context) -> bool {
        match input {
            Input::PluginConnected { id } => self.connect(id, &mut cx.effects),
            Input::Data { id, bytes } if self.hooks.contains_key(&id) => self.data(id, bytes, cx),
            Input::Done { id, .. } if self.hooks.contains_key(&id) => self.gone(id, cx),
            Input::Missed(lines) => self.recover(lines, cx),
            _ => return false,
        }
        true
    }

    fn answered(&mut self, id: Id, purpose: &Purpose, reply: &Reply, cx: &mut Context) {
        match purpose {
            Purpose::Command(session) => self.written(session, id, reply.succeeded()),
            Purpose::Groundwork => self.launch_answered(id, reply, cx),
            Purpose::Errand(session) => self.errand_done(id, session, reply, cx),
            _ => {}
        }
    }

    fn meet(&mut self, slot: Slot, _: Link, need: &Need, cx: &mut Context) {
        let session = &cx.sessions[slot].name;
        let Some(watched) = self.sessions.get_mut(session) else { return };
        match need {
            Need::Prompt | Need::Person => {
                let stays = matches!(need, Need::Person) && (self.is_away || watched.is_absent);
                for hook in
                    self.hooks.values_mut().filter(|it| it.session.as_ref() == Some(session))
                {
                    hook.rule_due = hook.rule_due.and((!stays).then_some(Duration::ZERO));
                }
            }
            Need::Presence { absent_since } => {
                let is_absent = absent_since.is_some_and(|time| time > self.back_at);
                if std::mem::replace(&mut watched.is_absent, is_absent)
                    && !is_absent
                    && !self.is_away
                {
                    watched.terminal.come_back();
                    self.news.extend(watched.news());
                }
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let due = |watched: &Watched| [Some(watched.next_look), watched.reader.deadline()];
        let launches = self.launches.iter().map(|launch| launch.wake);
        let own = [self.next_pulse, self.turn_deadline()];
        self.sessions.values().flat_map(due).chain(launches).chain(own).flatten().min()
    }

    fn tend(&mut self, cx: &mut Context) {
        self.tell_what_waits(cx);
        self.tend_launches(cx);
        self.let_go_and_look(&mut cx.effects);
    }

    fn flush(&mut self, cx: &mut Context) {
        self.give_up_launches(cx);
        for session in Vec::from_iter(self.sessions.keys().cloned()) {
            self.flush_backlog(&session, cx);
        }
    }

    /// Held hooks find the next daemon by themselves.
    fn stop(self: Box<Self>, effects: &mut Effects) {
        self.hooks.into_keys().for_each(|id| effects.close(id));
    }

    fn give_way(&mut self, session: &str, cx: &mut Context) {
        self.flush_backlog(session, cx);
        self.sessions.remove(session);
    }

    fn restore(&mut self, event: &Event, record: &Record) {
        if event.kind() == SET_AWAY.proof {
            (self.is_away, self.away_record) = (event.data()["away"] == true, Some(record.clone()));
            self.back_at =
                if event.cause().is_some() && !self.is_away { event.unix_millis() } else { 0 };
        }
    }

    fn adopt(&mut self, session: &Session, whereabouts: &str, effects: &Effects) {
        if let Ok(whereabouts) = serde_json::from_str(whereabouts)
            && !session.about.has_ended
        {
            let (now, run) = (effects.unix_millis(), session.runs.open.as_ref());
            let run_began = run.map_or(now, |run| run.started_at);
            let mut terminal = Terminal::new(self.agent, session.name.clone(), run_began);
            (terminal.whereabouts, terminal.is_running) = (whereabouts, run.is_some());
            let asks = session.requests.open().map(|request| Adopted {
                id: &request.vendor_id,
                kind: request.kind,
                call: request.call.as_deref(),
                was_held: !request.offer.is_nothing(),
            });
            terminal.adopt(session.calls.open(), asks, now);
            let reader = Reader::resumed(self.agent, self.shows_words, session, now);
            let watched = Watched::new(terminal, reader, Some(session.past.last_heard));
            self.sessions.insert(session.name.clone(), watched);
        }
    }

    fn resume(&mut self, cx: &mut Context) {
        if self.away_record.is_none() {
            self.set_away(false, None, cx);
        }
    }

    /// From this a relay learns where to send "away".
    fn claims(&self) -> Vec<&Record> {
        Vec::from_iter(&self.away_record)
    }
}

impl Hooks {
    fn set_away(&mut self, is_away: bool, command: Option<&Event>, cx: &mut Context) {
        self.is_away = is_away;
        self.back_at = if command.is_some() && !is_away { cx.effects.unix_millis() } else { 0 };
        let by = command.map(|command| capture::name(command.agent()));
        let data = Object::new().value("away", &is_away).maybe_text("by", by);
        self.away_record = cx.emit_own(SET_AWAY.proof, data, command);
        for watched in self.sessions.values_mut().filter(|_| !is_away) {
            watched.is_absent = false;
            watched.terminal.come_back();
            self.news.extend(watched.news());
        }
    }

    fn connect(&mut self, id: Id, effects: &mut Effects) {
        if self.hooks.len() == limits::HOOKS {
            effects.refuse("a hook", limits::HOOKS, "hooks at once");
            return effects.close(id);
        }
        let expires = Some(effects.after(HOOK_TIMEOUT));
        let speaks_by = effects.after(order::PAUSE);
        self.hooks.insert(id, Hook { expires, speaks_by, ..Hook::default() });
        self.next_pulse.get_or_insert(effects.after(PULSE));
    }

    /// Whether a rule will answer this hook, so that it has to be held whoever is there.
    fn is_ruled(&self, line: &Line<'_>, project: Option<&str>, policy: &InForce) -> bool {
        let can_be = policy.has_rules() && line.is_held_for_rules(self.agent);
        let asked = can_be.then(|| line.permission(self.agent)).flatten();
        let verdict = asked.and_then(|asked| policy.judge(project, &asked));
        verdict.is_some_and(|verdict| verdict.decision != Decision::Ask)
    }

    /// Answers a hook, before anything is journalled for it, and gives its moments.
    fn hear(
        &mut self,
        id: Id,
        line: &Line<'_>,
        is_ruled: bool,
        effects: &mut Effects,
    ) -> Vec<Moment<'static>> {
        let session: Arc<str> = line.session().into();
        if self.sessions.len() == limits::SESSIONS && !self.sessions.contains_key(&session) {
            effects.refuse("a session", limits::SESSIONS, "sessions with hooks");
            self.finish(id, effects);
            return Vec::new();
        }
        let made_up = effects.new_ulid();
        let name = line.id.as_str().map_or(made_up.as_str(), capture::name);
        let (setting, agent) = (self.setting(name, effects), self.agent);
        let watched = self.sessions.entry(session.clone()).or_insert_with(|| {
            let is_mid_turn = !matches!(line.event(), hooks::Event::Start | hooks::Event::Prompt);
            let terminal = Terminal::new(agent, session.clone(), setting.unix_millis);
            let reader = Reader::new(agent, self.shows_words, is_mid_turn, setting.unix_millis);
            Watched::new(terminal, reader, None)
        });
        let is_live = line.missed.is_none();
        let is_request = line.would_ask(agent);
        // It was held before a restart, and stays so until its terminal has been looked at.
        watched.is_absent |= is_request && line.again && self.observes_presence;
        let is_away = is_live && (setting.is_away || is_ruled || (is_request && watched.is_absent));
        let setting =
            Setting { is_away, takes_prompts: is_live && setting.takes_prompts, ..setting };
        let held = watched.terminal.hear(id, line, &setting);
        let mut moments = watched.terminal.take_moments();
        watched.note_hook(line.missed, effects);
        self.hooks.entry(id).and_modify(|hook| hook.session = Some(session.clone()));
        match held {
            Held::No => self.finish(id, effects),
            Held::Yes { replaces } => {
                let rule_due = is_ruled.then(|| effects.after(ACK_WINDOW));
                self.hooks
                    .entry(id)
                    .and_modify(|hook| (hook.expires, hook.rule_due) = (None, rule_due));
                effects.send(id, HOLDING);
                replaces.into_iter().for_each(|other| self.finish(other, effects));
            }
            Held::Told(output, outcome) => {
                let order = effects.next_id();
                watched.orders.push((order, outcome));
                self.tell(id, order, &output, effects);
            }
        }
        self.link_cleared(line, &mut moments);
        moments
    }

    /// Only their process ties a cleared session to its successor.
    fn link_cleared(&mut self, line: &Line<'_>, moments: &mut [Moment<'_>]) {
        let Some(process) = line.pid.filter(|_| line.is_of_clearing()) else { return };
        if line.event() == hooks::Event::End {
            if self.cleared.len() == limits::HOOKS {
                self.cleared.pop_first();
            }
            self.cleared.insert(process, line.session().into());
        }
        for moment in moments {
            if let Moment::SessionStarted(info) = moment {
                let cleared = self.cleared.remove(&process).filter(|it| **it != *line.session());
                info.predecessor = cleared.as_deref().map(Text::owned);
            }
        }
    }

    /// What to store beside a session's log, if that has changed.
    fn place(&mut self, session: &str, directory: &str) -> Option<Arc<str>> {
        let Watched { terminal, stored, .. } = self.sessions.get_mut(session)?;
        let now = (directory.to_owned(), terminal.whereabouts.clone());
        let is_new = stored.replace(now) != *stored;
        is_new.then(|| format!("{directory}\0{}", serde_json::json!(terminal.whereabouts)).into())
    }

    /// A write is over, and what it brought about has happened if it went out.
    fn written(&mut self, session: &Arc<str>, id: Id, went_out: bool) {
        let Some(watched) = self.sessions.get_mut(session) else { return };
        let orders = watched.orders.extract_if(.., |(order, _)| *order == id);
        let moments = orders.flat_map(|(_, moments)| moments).filter(|_| went_out);
        self.news.extend(moments.map(|moment| (session.clone(), moment)));
    }

    /// Leaves to the terminal what a rule was to answer, and has not.
    fn give_up_on_rules(&mut self, now: Duration) {
        for (id, hook) in &mut self.hooks {
            if hook.rule_due.take_if(|due| *due <= now).is_some()
                && let Some(session) = &hook.session
                && let Some(watched) = self.sessions.get_mut(session)
            {
                watched.terminal.lose(*id, true);
                self.news.extend(watched.news());
            }
        }
    }

    /// Lets go of the hooks that nothing waits on any more, and does what is due.
    fn let_go_and_look(&mut self, effects: &mut Effects) {
        let is_pulse = self.next_pulse.take_if(|at| *at <= effects.now).is_some();
        let mut over = Vec::new();
        for (id, hook) in &self.hooks {
            let watched = hook.session.as_ref().and_then(|session| self.sessions.get(session));
            match hook.expires {
                Some(at) if at > effects.now => {}
                None if watched.is_some_and(|watched| watched.terminal.holds(*id)) => {
                    is_pulse.then(|| effects.send(*id, HOLDING));
                }
                _ => over.push(*id),
            }
        }
        over.into_iter().for_each(|id| self.finish(id, effects));
        if !self.hooks.is_empty() {
            self.next_pulse.get_or_insert(effects.after(PULSE));
        }
        self.sessions.values_mut().for_each(|watched| watched.tend(effects));
    }

    fn finish(&mut self, id: Id, effects: &mut Effects) {
        let Some(hook) = self.hooks.remove(&id) else { return };
        effects.send(id, "{\"kind\":\"finish\"}\n");
        effects.close(id);
        if let Some((session, order)) = hook.session.zip(hook.order) {
            self.written(&session, order, false);
        }
    }

    fn tell(&mut self, id: Id, order: Id, output: &Output, effects: &mut Effects) {
        let line = Object::new()
            .text("kind", "finish")
            .count("id", order.0)
            .count("code", output.code.into())
            .text("stdout", &output.stdout)
            .text("stderr", &output.stderr);
        effects.send(id, line.finish() + "\n");
        let expires = Some(effects.after(HOOK_TIMEOUT));
        self.hooks.entry(id).and_modify(|hook| (hook.order, hook.expires) = (Some(order), expires));
    }

    fn setting<'a>(&self, name: &'a str, effects: &mut Effects) -> Setting<'a> {
        let Self { is_away, takes_prompts, can_start, .. } = *self;
        let (unix_millis, random) =
            (effects.unix_millis(), [(); 2].map(|()| effects.random.next()));
        Setting { name, unix_millis, random, is_away, takes_prompts, can_start }
    }
}
