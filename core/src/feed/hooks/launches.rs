//! Gives Claude Code a prompt as its user's own, by starting or resuming a background session.
//!
//! ```text
//! pictures stored ─▶ turn over ─▶ listed ─▶ closed ─▶ process gone ─▶ started ─▶ its prompt's hook
//! ```
//!
//! A new task only stores its pictures and starts. Resuming a session that still runs would start a
//! copy, hence the steps between. The command exits with 0 whatever comes of the session, so only a
//! hook proves it.

use std::time::Duration;

use super::Hooks;
use crate::dialect::hooks::background::{self, Listed};
use crate::dialect::hooks::{Event, Line};
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::feed::Context;
use crate::moment::{Fault, Moment, Outcome};
use crate::refusal::Refusal;
use crate::tasks::Task;
use crate::{Effect, Errand, Groundwork, Id, Lifetime, Program, limits};

/// For each step, and for the hook after the last.
const STEP_TIMEOUT: Duration = Duration::from_secs(45);
const PAUSE: Duration = Duration::from_millis(200);
/// How often a session is listed again whose status trails the end of its turn.
const LISTINGS: u8 = 10;

pub(super) const NOT_IDLE: Refusal =
    Refusal::new("busy", "not-idle", "the session is at work, or shows a dialog");
const STILL_OPEN: Refusal =
    Refusal::new("refused", "still-open", "the session is open in a terminal");
const FORKED: Refusal = Refusal::new(
    "refused",
    "forked",
    "Claude Code started a copy of the session, which was stopped",
);

#[derive(Debug, Default)]
pub(super) struct Launch {
    /// The start or the write, until it has been answered.
    order: Option<Id>,
    /// Its pictures are taken as they are stored.
    task: Task,
    /// Of the stored pictures, for the end of the prompt.
    mentions: String,
    /// For a session that has none saved.
    options: Vec<String>,
    /// The person has agreed to close it wherever it runs.
    is_move: bool,
    stage: Stage,
    /// The errand or program under way.
    awaited: Option<Id>,
    /// When it is next looked at, if nothing is awaited.
    pub(super) wake: Option<Duration>,
    listings: u8,
    listed: Listed,
    /// The jobs and sessions whose prompt's hook has come since the start, or else their end's.
    heard: Vec<(String, String, Event)>,
}

/// How far a launch has come: its session once that has the prompt, or `None` while it goes on.
type Progress = Result<Option<String>, Refusal>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Queued,
    Storing,
    Messaging,
    Listing,
    Closing,
    /// With the time by which the process must have gone.
    Leaving(Duration),
    Starting,
    Started {
        job: String,
        due: Duration,
    },
}

impl Launch {
    /// `mode` has Claude Code's own name.
    pub(super) fn new(order: Id, task: Task, mode: &str, is_move: bool) -> Self {
        let options = background::options(mode, task.model.as_deref());
        Self { order: Some(order), task, options, is_move, ..Self::default() }
    }

    pub(super) fn is_of(&self, session: &str) -> bool {
        self.task.session.as_deref() == Some(session)
    }

    /// Whether the end of the session's process is its doing, and no end of the session.
    pub(super) fn has_closed(&self, session: &str) -> bool {
        let is_past = !matches!(self.stage, Stage::Queued | Stage::Listing);
        self.is_of(session) && is_past && self.listed.process.is_some()
    }

    pub(super) fn hear(&mut self, line: &Line<'_>) {
        let is_news = matches!(self.stage, Stage::Starting | Stage::Started { .. })
            && matches!(line.event(), Event::Prompt | Event::End)
            && line.pid != self.listed.process
            && self.heard.len() < limits::HOOKS;
        if let Some(job) = line.job().filter(|_| is_news) {
            self.heard.push((job.to_owned(), line.session().into(), line.event()));
        }
    }

    fn ask(&mut self, stage: Stage, errand: Errand, effects: &mut Effects) {
        self.stage = stage;
        self.awaited = Some(effects.errand(errand, Purpose::Groundwork, STEP_TIMEOUT));
    }

    fn run(&mut self, stage: Stage, arguments: &[&str], input: String, effects: &mut Effects) {
        (self.stage, self.awaited) =
            (stage, Some(run(arguments, Some(&self.task.folder), input, effects)));
    }

    /// Given any option, a background session would be copied and not resumed.
    fn start(&mut self, effects: &mut Effects) {
        let resume = self.task.session.iter().map(|session| format!("--resume={session}"));
        let options = self.options.iter().filter(|_| self.listed.job.is_none()).cloned();
        let words = Vec::from_iter(resume.chain(options));
        let arguments =
            Vec::from_iter(["--bg"].into_iter().chain(words.iter().map(String::as_str)));
        let input = self.task.prompt.as_plain_text() + &self.mentions;
        self.run(Stage::Starting, &arguments, input, effects);
    }

    /// Takes the answer of its step.
    fn advance(&mut self, reply: &Reply, effects: &mut Effects) -> Progress {
        match (self.stage.clone(), &reply.failure) {
            (Stage::Leaving(_), _) if reply.unsent => self.start(effects),
            (Stage::Leaving(due), _) if due <= effects.now => {
                self.listed.process = None;
                return Err(STILL_OPEN.because("it did not exit"));
            }
            (Stage::Leaving(_), _) => self.wake = Some(effects.after(PAUSE)),
            (Stage::Closing, _) => self.stage = Stage::Leaving(effects.after(STEP_TIMEOUT)),
            (_, Some(cause)) if cause.contains("not trusted") => {
                return Err(Refusal::UNTRUSTED.because(&self.task.folder));
            }
            (_, Some(cause)) => return Err(Refusal::AGENT_ERROR.because(cause)),
            (Stage::Storing, None) => {
                let path: String = serde_json::from_slice(&reply.body).unwrap_or_default();
                self.mentions += &background::mention(&path);
                self.stage = Stage::Queued;
            }
            (Stage::Listing, None) => self.close(&reply.body, effects)?,
            (Stage::Starting, None) => {
                let job = background::printed_job(&reply.body);
                let job =
                    job.ok_or_else(|| Refusal::AGENT_ERROR.because("`claude --bg` gave no id"))?;
                let is_copy = self.task.session.as_ref().is_some_and(|session| {
                    !session.starts_with(&job) && self.listed.job.as_ref() != Some(&job)
                });
                let due = effects.after(STEP_TIMEOUT);
                (self.stage, self.wake) = (Stage::Started { job, due }, Some(due));
                return if is_copy { Err(FORKED) } else { Ok(None) };
            }
            (Stage::Messaging | Stage::Queued | Stage::Started { .. }, None) => {
                return Ok(self.task.session.as_deref().map(str::to_owned));
            }
        }
        Ok(None)
    }

    /// Ends the session's process, if the list has one.
    fn close(&mut self, list: &[u8], effects: &mut Effects) -> Result<(), Refusal> {
        let listed = Listed::find(list, self.task.session.as_deref().unwrap_or_default());
        self.listed =
            listed.map_err(|_| Refusal::AGENT_ERROR.because("`claude agents` gave no list"))?;
        self.listings += 1;
        match (self.listed.process, self.listed.job.clone()) {
            (None, _) => self.start(effects),
            (Some(_), None) if !self.is_move => return Err(STILL_OPEN),
            _ if !self.listed.is_idle() && self.listings == LISTINGS => return Err(NOT_IDLE),
            _ if !self.listed.is_idle() => {
                (self.stage, self.listed) = (Stage::Queued, Listed::default());
                self.wake = Some(effects.after(PAUSE));
            }
            (_, Some(job)) => self.run(Stage::Closing, &["stop", &job], String::new(), effects),
            (Some(process), None) => {
                self.ask(Stage::Closing, Errand::Terminate { process, with_group: false }, effects)
            }
        }
        Ok(())
    }
}

impl Hooks {
    pub(super) fn launch_answered(&mut self, id: Id, reply: &Reply, cx: &mut Context) {
        let Some(index) = self.launches.iter().position(|it| it.awaited == Some(id)) else {
            return;
        };
        let launch = &mut self.launches[index];
        launch.awaited = None;
        if let Some(result) = launch.advance(reply, &mut cx.effects).transpose() {
            let launch = self.launches.remove(index);
            self.conclude(launch, result, cx);
        }
    }

    /// Takes each launch as far as it can go without an answer.
    pub(super) fn tend_launches(&mut self, cx: &mut Context) {
        for mut launch in std::mem::take(&mut self.launches) {
            match self.step(&mut launch, cx).transpose() {
                None => self.launches.push(launch),
                Some(result) => self.conclude(launch, result, cx),
            }
        }
    }

    /// No later start takes up a prompt that waits. One whose sender has been told that it is queued
    /// goes to the session as a message, which is better than not at all.
    pub(super) fn give_up_launches(&mut self, cx: &mut Context) {
        let is_lost = |launch: &mut Launch| match launch.stage {
            Stage::Messaging | Stage::Starting | Stage::Started { .. } => false,
            _ => launch.task.session.is_some(),
        };
        for launch in Vec::from_iter(self.launches.extract_if(.., is_lost)) {
            let is_promised = launch.order.is_none() && launch.stage == Stage::Queued;
            match self.message(&launch, &mut cx.effects).filter(|_| is_promised) {
                Some(errand) => drop(cx.effects.begin(|id| Effect::Local { id, errand })),
                None => self.conclude(launch, Err(Refusal::RESTARTED), cx),
            }
        }
    }

    /// `self` has only the launches before this one.
    fn step(&mut self, launch: &mut Launch, cx: &mut Context) -> Progress {
        let is_paused = launch.wake.is_some_and(|wake| wake > cx.effects.now);
        launch.wake.take_if(|_| !is_paused);
        match (&launch.stage, launch.listed.process) {
            (Stage::Started { job, due }, _) => {
                let cause = match launch.heard.iter().find(|(of, ..)| of == job) {
                    Some((_, session, Event::Prompt)) => return Ok(Some(session.clone())),
                    Some(_) => {
                        "it exited before it took the prompt, as when the conversation has been deleted"
                    }
                    None if *due <= cx.effects.now => "no hook told that it took the prompt",
                    None => return Ok(None),
                };
                let cause = format!("{cause}; `claude logs {job}` shows why");
                return Err(Refusal::AGENT_ERROR.because(&cause));
            }
            _ if is_paused || launch.awaited.is_some() => {}
            (Stage::Leaving(_), Some(process)) => {
                launch.ask(launch.stage.clone(), Errand::Probe { process }, &mut cx.effects)
            }
            (Stage::Queued, _) if !launch.task.prompt.images.is_empty() => {
                let image = launch.task.prompt.images.remove(0);
                let kind = image.media_type.trim_start_matches("image/");
                let name = format!("{}.{kind}", cx.effects.new_ulid().as_str());
                let work = Groundwork::StorePicture { name, base64: image.base64 };
                let id = cx.effects.prepare(work, STEP_TIMEOUT);
                (launch.stage, launch.awaited) = (Stage::Storing, Some(id));
            }
            (Stage::Queued, _) => match launch.task.session.clone() {
                Some(session) => self.take_turn(launch, &session, cx)?,
                None => launch.start(&mut cx.effects),
            },
            _ => {}
        }
        Ok(None)
    }

    fn take_turn(
        &mut self,
        launch: &mut Launch,
        session: &str,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        let mut earlier = self.launches.iter().filter(|it| it.is_of(session)).peekable();
        let is_first = earlier.peek().is_none();
        if earlier.any(|it| it.stage != Stage::Queued) {
            return Ok(());
        }
        let watched = self.sessions.get_mut(session).filter(|it| it.is_vouched_for());
        match watched.map(|it| &mut it.terminal) {
            Some(terminal) if !launch.is_move && !terminal.is_resumed_for_prompts(true) => {
                let errand = self.message(launch, &mut cx.effects).ok_or(Refusal::NO_WAY_IN)?;
                launch.ask(Stage::Messaging, errand, &mut cx.effects);
            }
            Some(terminal) if terminal.is_running && launch.is_move => return Err(NOT_IDLE),
            Some(terminal) if terminal.is_running => {
                let Some(write) = launch.order.take() else { return Ok(()) };
                let told =
                    terminal.tell_queued(&launch.task.prompt.text, cx.effects.new_ulid().as_str());
                cx.end_write(write, Ok(()));
                self.tell_seen(session, [told], cx);
            }
            _ if is_first => {
                launch.run(Stage::Listing, &background::LIST, String::new(), &mut cx.effects)
            }
            _ => {}
        }
        Ok(())
    }

    fn message(&mut self, launch: &Launch, effects: &mut Effects) -> Option<Errand> {
        let session = launch.task.session.as_ref()?;
        let setting = self.setting("", effects);
        let text = format!("{}{}", launch.task.prompt.text, launch.mentions);
        self.sessions.get_mut(session)?.terminal.message(&text, &setting)
    }

    fn conclude(&mut self, launch: Launch, result: Result<String, Refusal>, cx: &mut Context) {
        // Its supervisor would start it again and again.
        if let (Stage::Started { job, .. }, Err(_)) = (&launch.stage, &result) {
            stop(job, &mut cx.effects);
        }
        match (launch.order, launch.task.session, result) {
            (Some(order), _, result) => cx.end_task(order, result),
            (None, Some(session), Err(refusal)) => self.tell_dropped(&session, &refusal, cx),
            (None, Some(_), Ok(_)) | (None, None, _) => {}
        }
    }

    /// A prompt's sender was told that it is queued. A failed run is what brings them back.
    fn tell_dropped(&mut self, session: &str, refusal: &Refusal, cx: &mut Context) {
        let words = format!("a queued prompt was not delivered: {}", refusal.detail);
        let fault = Fault::new(Some("prompt-dropped"), Some(&words));
        let watched = self.sessions.get(session);
        let moments = match watched.is_some_and(|it| it.terminal.is_running) {
            true => vec![Moment::Error { fault, aborted: false }],
            false => vec![Moment::Resumed, Moment::Busy, Moment::ended(Outcome::Failed(fault))],
        };
        let end = watched.is_none().then_some(Moment::SessionEnded);
        self.tell_seen(session, moments.into_iter().chain(end), cx);
    }
}

/// Stops a background session, and with it all that it runs.
pub(super) fn stop(job: &str, effects: &mut Effects) {
    run(&["stop", job], None, String::new(), effects);
}

fn run(arguments: &[&str], folder: Option<&str>, input: String, effects: &mut Effects) -> Id {
    let mut program = Program::new(&[&["claude"], arguments].concat(), Lifetime::Brief { input });
    program.folder = folder.map(str::to_owned);
    effects.ask(Purpose::Groundwork, STEP_TIMEOUT, |id| Effect::Spawn { id, program })
}
