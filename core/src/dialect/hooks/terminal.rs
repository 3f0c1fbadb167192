//! One session of an agent with hooks: what is open in it, and which part hears each new hook.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::asks::OpenAsk;
use super::prompts::Relayed;
use super::replies::{self, Output};
use super::subagents::Subagents;
use super::tools::OpenCall;
use super::waits::Source;
use super::{Event, Inbox, Line, payloads};
use crate::dialect::values::leniently;
use crate::moment::{Canceller, Fault, Moment, Outcome, SessionInfo, Text, Todo, Usage};
use crate::profile::Hooked;
use crate::{Id, limits};

/// What finds a session again after a restart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Whereabouts {
    pub(crate) process: Option<u32>,
    pub(super) home: Option<String>,
    pub(super) transcript: Option<String>,
    /// Claude Code's last permission mode other than planning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) mode: Option<String>,
    /// Its run seems to have ended, and no further hook may come to say so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_ending: bool,
    /// Claude Code's short id for it, if it runs in the background.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) job: Option<String>,
    /// Its last turn has left tasks running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_tasks: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Terminal {
    pub(crate) agent: Hooked,
    pub(crate) session: Arc<str>,
    /// What has happened since [`Terminal::take_moments`], which follows every change.
    pub(super) moments: Vec<Moment<'static>>,
    pub(crate) whereabouts: Whereabouts,
    /// Where the latest hook has said that the agent is.
    pub(super) folder: Option<String>,
    pub(crate) is_running: bool,
    /// How the run seems to have ended, while a hook that knows better may still come.
    pub(crate) ending: Option<Outcome>,
    /// In Unix milliseconds. What a log has from before is history.
    pub(super) run_began: u64,
    pub(super) asks: Vec<OpenAsk>,
    pub(super) subagents: Subagents,
    /// An error that may or may not end the run, and its Unix millisecond.
    pub(super) setback: Option<(u64, Fault)>,
    /// How often the model has been asked for its next answer, if that has failed.
    pub(super) attempts: u64,
    /// Whether the agent keeps a file of its status, and what that said since the last hook.
    pub(super) has_status: bool,
    pub(super) last_status: Option<String>,
    /// For how many more looks an `idle` there may still be from before the run.
    pub(super) stale_looks: u8,
    /// For how many looks it has said that it waits, with no request to account for that.
    pub(super) waiting_looks: u8,
    /// Hooks may have been lost since the last that was heard, so the lack of one proves nothing.
    pub(super) may_have_missed: bool,
    pub(super) calls: Vec<OpenCall>,
    /// Copilot's permission hooks, which only a later notification shows to have asked.
    pub(super) unconfirmed: Vec<OpenAsk>,
    /// The hook that waits for a follow-up.
    pub(super) waiter: Option<Id>,
    pub(super) inbox: Option<Inbox>,
    /// Qwen has yet to say that it rests after its last turn, which may be after the next has begun.
    pub(super) owes_idle: bool,
    /// Copilot and Gemini tell of a follow-up again, as if it had been typed.
    pub(super) owes_echo: bool,
    pub(super) has_denials: bool,
    /// For how many more looks `ending` waits.
    pub(super) looks_left: u8,
    pub(super) is_to_stop: bool,
    pub(super) follow_up: Option<String>,
    pub(super) relayed: Vec<Relayed>,
    pub(super) is_planning: bool,
    /// It runs in the background, and no terminal is attached to it.
    pub(super) is_unwatched: bool,
}

/// What becomes of a hook.
#[derive(Debug)]
pub(crate) enum Held {
    No,
    /// It waits, and this other one need not any more.
    Yes {
        replaces: Option<Id>,
    },
    /// It prints this, and once it has, these moments have happened.
    Told(Output, Vec<Moment<'static>>),
}

impl Terminal {
    pub(crate) fn new(agent: Hooked, session: Arc<str>, run_began: u64) -> Self {
        Self { agent, session, run_began, ..Self::default() }
    }

    pub(crate) fn take_moments(&mut self) -> Vec<Moment<'static>> {
        std::mem::take(&mut self.moments)
    }

    /// The hooks that have a reason to be held.
    pub(crate) fn holds(&self, hook: Id) -> bool {
        self.waiter == Some(hook) || self.asks.iter().any(|ask| ask.hook == Some(hook))
    }

    /// Returns what becomes of the hook.
    pub(crate) fn hear(&mut self, hook: Id, line: &Line<'_>, setting: &Setting<'_>) -> Held {
        let (event, payload) = (line.event(), &line.payload);
        // It runs in the background, so it may come late and says nothing of the terminal's state.
        // The log has the whole reply as soon as the last piece is there.
        if event == Event::Writing {
            let text =
                payload.delta.as_deref().filter(|_| !payload.is_final && !line.is_subagents());
            self.moments
                .extend(text.map(|text| Moment::Writing { piece: None, text: Text::owned(text) }));
            return Held::No;
        }
        // Its hook waited for a daemon, and left this after the traces of the run's end were heard.
        if line.closed && !self.is_running {
            return Held::No;
        }
        self.note_whereabouts(line);
        self.may_have_missed |= line.is_among_lost;
        if line.waiter || (event == Event::Stop && line.again) {
            return self.wait_for_follow_up(hook, line.waiter || setting.is_away, setting);
        }
        (self.last_status, self.waiting_looks) = (None, 0);
        // Without a status to go by, any progress shows that a prompt has closed.
        let is_progress = !self.has_status && !matches!(event, Event::Notification | Event::Other);
        if is_progress || matches!(event, Event::Permission | Event::Form) {
            self.lapse(|ask| ask.source == Source::Sign);
        }
        self.owes_idle |= matches!(event, Event::Stop | Event::Failure) && !line.is_subagents();
        if self.agent == Hooked::Qwen && matches!(event, Event::Stop | Event::Failure) {
            self.ending = None;
        }
        if !matches!(event, Event::Notification | Event::Other) {
            self.finish_ending();
        }
        let is_work = matches!(event, Event::BeforeTool | Event::Permission);
        if is_work || matches!(event, Event::Start | Event::Prompt) {
            self.moments.push(Moment::Resumed);
        }
        if event == Event::Start {
            self.moments.push(Moment::SessionStarted(self.info(line, setting)));
        } else if is_work || event == Event::Prompt || line.is_of_clearing() {
            self.moments.push(Moment::Described(self.info(line, setting)));
        }
        if is_work && !self.is_running {
            self.begin_run(setting);
        }
        if is_work {
            self.stale_looks = 0;
        }
        let can_stop = self.is_to_stop && line.missed.is_none();
        let stop = can_stop.then(|| replies::stop(self.agent, line)).flatten();
        let mut held = Held::No;
        match event {
            Event::End => {
                // It may have exited before its log was read.
                if let Some((_, fault)) = self.setback.take() {
                    self.end_run(Outcome::Failed(fault));
                }
                if self.may_have_missed {
                    self.end_run(Outcome::Unknown);
                }
                self.moments.push(Moment::SessionEnded)
            }
            Event::Prompt => self.prompted(line, setting),
            Event::BeforeTool | Event::Permission if line.denied.is_some() => {
                self.note_denial(line, setting)
            }
            Event::BeforeTool => self.before_tool(line, setting),
            Event::Permission if stop.is_none() => held = self.asked(hook, line, setting),
            Event::AfterTool | Event::ToolFailed => self.after_tool(line, setting),
            Event::AfterBatch => self.after_batch(&payload.tool_calls),
            Event::Form => self.form_opened(line, setting),
            Event::FormClosed => self.form_closed(line),
            Event::Notification => self.notified(line, setting),
            Event::Stop if !line.is_subagents() => held = self.stopped(hook, line, setting),
            Event::Failure if !line.is_subagents() => self.failed(line, setting),
            Event::Interrupt => self.end_run(Outcome::Cancelled(Canceller::User)),
            Event::SubagentStart | Event::SubagentStop => {
                self.delegated(line, event == Event::SubagentStop, setting)
            }
            Event::Compacted => self.moments.push(Moment::Compacted {
                trigger: payload.trigger.as_deref().map(Text::owned),
                usage: Usage::default(),
            }),
            Event::Todos if payload.phase.as_deref() == Some("postWrite") => {
                let todos: Vec<Todo<'_>> = leniently(payload.all_todos);
                self.moments.push(Moment::Todos(todos.iter().map(Todo::owned).collect()))
            }
            Event::AfterModel => self.moments.push(payloads::tokens(payload, self.run_began)),
            Event::Start
            | Event::Permission
            | Event::Stop
            | Event::Failure
            | Event::Todos
            | Event::Writing
            | Event::Other => self.moments.push(Moment::Other),
        }
        // A hook of a run that goes on shows that its end was not among those that were lost.
        self.may_have_missed &= !(is_work || event == Event::Prompt);
        self.whereabouts.is_ending = self.ending.is_some();
        let Some((output, ends_run)) = stop else { return held };
        self.once_printed(output, |terminal| terminal.stop_delivered(ends_run))
    }

    /// Has a hook print `output`. The moments of `outcome` are kept back until it has.
    pub(super) fn once_printed(&mut self, output: Output, outcome: impl FnOnce(&mut Self)) -> Held {
        let earlier = self.moments.len();
        outcome(self);
        Held::Told(output, self.moments.split_off(earlier))
    }

    fn note_whereabouts(&mut self, line: &Line<'_>) {
        let fits = |path: &String| path.len() <= limits::DIRECTORY_BYTES;
        let Whereabouts { process, home, transcript, mode, job, .. } = &mut self.whereabouts;
        let is_own = self.agent == Hooked::Claude && !line.is_subagents();
        let told = line.payload.permission_mode.as_deref().filter(|_| is_own);
        self.is_planning = told.map_or(self.is_planning, |told| told == "plan");
        let told = told.filter(|_| !self.is_planning);
        *job = line.job().map(str::to_owned);
        *mode = told.map(|told| crate::capture::name(told).to_owned()).or(mode.take());
        // Qwen runs this hook under a process of its own, which ends at once.
        let is_agents = line.event() != Event::Failure;
        *process = line.pid.filter(|process| *process > 1 && is_agents).or(*process);
        *home = line.home.clone().filter(fits).or(home.take());
        let log = line.payload.transcript_path.clone().filter(|_| !line.is_subagents());
        *transcript = log.filter(fits).or(transcript.take());
        self.folder = line.payload.cwd.as_deref().map(str::to_owned);
        self.inbox = line.inbox.clone().or(self.inbox.take());
    }

    pub(super) fn info(&self, line: &Line<'_>, setting: &Setting<'_>) -> Box<SessionInfo<'static>> {
        let payload = &line.payload;
        let mode = payload.permission_mode.clone().filter(|_| self.agent != Hooked::Codex);
        let settings = [
            ("trigger", payload.source.clone()),
            ("gen_ai.request.model", leniently(payload.model)),
            ("permission_mode", mode),
        ];
        let settings =
            settings.into_iter().filter_map(|(key, word)| Some((key, Text::owned(&word?))));
        Box::new(SessionInfo {
            title: payload.session_title.as_deref().map(Text::owned),
            is_cleared: line.event() == Event::End,
            settings: settings.collect(),
            reach: Some(self.reach(setting.can_start)),
            ..SessionInfo::default()
        })
    }
}

/// What a terminal needs to know of the rest of the machine.
pub(crate) struct Setting<'a> {
    /// Unique to this hook or write, and the same if a hook is told again. It stands in for missing ids.
    pub(crate) name: &'a str,
    pub(crate) unix_millis: u64,
    pub(crate) random: [u64; 2],
    pub(crate) is_away: bool,
    pub(crate) takes_prompts: bool,
    pub(crate) can_start: bool,
}

impl Setting<'_> {
    /// The agent can log what follows a hook before the hook's process has spoken.
    pub(super) fn hook_began(&self) -> u64 {
        self.unix_millis.saturating_sub(200)
    }
}
