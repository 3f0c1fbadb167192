//! One session of an agent with hooks: what is open in it, and what each new hook means.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::payloads::{answer, exit, fault, input, owned, todos, tool};
use super::replies::{self, Output};
use super::{Event, Inbox, Line, calls, files};
use crate::dialect::leniently;
use crate::moment::{
    Ask, Canceller, Fault, Moment, Outcome, Reach, Said, SessionInfo, Stage, Text, Usage,
};
use crate::profile::Hooked;
use crate::{Id, limits};

const AWAY: &str = "tapline away on";
/// The question that an MCP server's form is shown as.
const FORM: &str = "ask_user";
const TITLE_CHARACTERS: usize = 80;

/// What finds a session again after a restart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Whereabouts {
    pub(crate) process: Option<u32>,
    pub(super) home: Option<String>,
    pub(super) transcript: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Terminal {
    pub(super) agent: Hooked,
    pub(crate) whereabouts: Whereabouts,
    pub(crate) is_running: bool,
    /// How the run has ended, while its last tokens are still to be read.
    pub(crate) ending: Option<Outcome>,
    /// In Unix milliseconds. What a log has from before is history.
    pub(super) run_began: u64,
    pub(super) asks: Vec<OpenAsk>,
    pub(super) subagents: BTreeSet<String>,
    /// Whether the agent keeps a file of its status, and what that said since the last hook.
    pub(super) has_status: bool,
    pub(super) last_status: Option<String>,
    /// For how many more looks an `idle` there may still be from before the run.
    pub(super) stale_looks: u8,
    calls: Vec<OpenCall>,
    /// Copilot's latest permission hook, which only a later notification shows to have asked.
    pub(super) unconfirmed: Vec<OpenAsk>,
    /// The hook that waits for a follow-up.
    pub(super) waiter: Option<Id>,
    pub(super) inbox: Option<Inbox>,
    is_titled: bool,
    /// Qwen has yet to say that it rests after its last turn, which may be after the next has begun.
    owes_idle: bool,
    /// Copilot and Gemini tell of a follow-up again, as if it had been typed.
    pub(super) owes_echo: bool,
    has_denials: bool,
    /// How many more looks the run's end waits for a log that trails the hooks.
    pub(super) looks_left: u8,
    pub(super) is_to_stop: bool,
    pub(super) follow_up: Option<String>,
}

#[derive(Debug)]
pub(super) struct OpenAsk {
    pub(super) ask: Ask,
    /// The hook that is held for it.
    pub(super) hook: Option<Id>,
    pub(super) tool: String,
    pub(super) input: Value,
    pub(super) suggestions: Value,
    pub(super) is_prompt_live: bool,
    /// The agent has said that it waits for a person.
    pub(super) was_shown: bool,
    /// A deny has gone out, which the terminal may have beaten.
    pub(super) is_denied: bool,
}

#[derive(Debug)]
struct OpenCall {
    id: String,
    tool: String,
    input: Value,
    has_asked: bool,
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
    pub(crate) fn new(
        agent: Hooked,
        whereabouts: Whereabouts,
        is_running: bool,
        unix_millis: u64,
    ) -> Self {
        Self {
            agent,
            whereabouts,
            is_running,
            ending: None,
            run_began: unix_millis,
            asks: Vec::new(),
            subagents: BTreeSet::new(),
            has_status: false,
            last_status: None,
            stale_looks: 0,
            calls: Vec::new(),
            unconfirmed: Vec::new(),
            waiter: None,
            inbox: None,
            is_titled: is_running,
            owes_idle: false,
            owes_echo: false,
            has_denials: false,
            looks_left: 0,
            is_to_stop: false,
            follow_up: None,
        }
    }

    pub(crate) fn is_asking(&self) -> bool {
        !self.asks.is_empty()
    }

    /// The hooks that have a reason to be held.
    pub(crate) fn holds(&self, hook: Id) -> bool {
        self.waiter == Some(hook) || self.asks.iter().any(|ask| ask.hook == Some(hook))
    }

    /// The moments of a hook, and what becomes of it.
    pub(crate) fn hear<'a>(
        &mut self,
        hook: Id,
        line: &Line<'a>,
        setting: &Setting<'_>,
    ) -> (Vec<Moment<'a>>, Held) {
        let (event, payload, mut moments) = (line.event(), &line.payload, Vec::new());
        self.note_whereabouts(line);
        if line.waiter || (event == Event::Stop && line.again) {
            return (
                moments,
                self.wait_for_follow_up(hook, line.waiter || setting.is_away, setting),
            );
        }
        self.last_status = None;
        self.owes_idle |= matches!(event, Event::Stop | Event::Failure) && !line.is_subagents();
        if self.agent == Hooked::Qwen && matches!(event, Event::Stop | Event::Failure) {
            self.ending = None;
        }
        if !matches!(event, Event::Notification | Event::Other) {
            self.finish_ending(&mut moments);
        }
        let is_work = matches!(event, Event::BeforeTool | Event::Permission);
        if is_work || matches!(event, Event::Start | Event::Prompt) {
            moments.push(Moment::Resumed);
        }
        if event == Event::Start {
            moments.push(Moment::SessionStarted(self.info(line)));
        } else if is_work || event == Event::Prompt {
            moments.push(Moment::Described(self.info(line)));
        }
        if is_work && !self.is_running {
            self.begin_run(setting, &mut moments);
        }
        if is_work {
            self.stale_looks = 0;
        }
        let stop = self.is_to_stop.then(|| replies::stop(self.agent, line)).flatten();
        let mut held = Held::No;
        match event {
            Event::End => moments.push(Moment::SessionEnded),
            Event::Prompt => self.prompted(line, setting, &mut moments),
            Event::BeforeTool => self.before_tool(line, setting, &mut moments),
            Event::Permission if stop.is_none() => {
                held = self.asked(hook, line, setting, &mut moments)
            }
            Event::AfterTool | Event::ToolFailed => self.after_tool(line, setting, &mut moments),
            Event::AfterBatch => self.after_batch(&payload.tool_calls, &mut moments),
            Event::Form => {
                let question = json!({ "message": payload.message.as_deref() });
                let ask = self.new_ask(FORM, question, Value::Null, setting);
                self.show_in_terminal(ask, None, &mut moments);
            }
            Event::FormClosed => {
                self.settle(|ask| ask.tool == FORM, payload.action == "accept", &mut moments)
            }
            Event::Notification => self.notified(line, setting, &mut moments),
            Event::Stop if !line.is_subagents() => {
                held = self.stopped(hook, line, setting, &mut moments)
            }
            Event::Failure => self.end_run(
                Outcome::Failed(fault(&payload.error, &payload.error_details)),
                &mut moments,
            ),
            Event::Interrupt => self.end_run(Outcome::Cancelled(Canceller::User), &mut moments),
            Event::SubagentStart | Event::SubagentStop => {
                let (id, has_stopped) =
                    (payload.agent_id.clone().unwrap_or_default(), event == Event::SubagentStop);
                if has_stopped {
                    self.subagents.remove(&*id);
                } else if self.subagents.len() < limits::CALLS_PER_SESSION {
                    self.subagents.insert(id.to_string());
                }
                moments.push(Moment::Delegated {
                    id,
                    kind: payload.agent_type.clone(),
                    has_stopped,
                });
            }
            Event::Compacted => moments.push(Moment::Compacted {
                trigger: payload.trigger.clone(),
                usage: Usage::default(),
            }),
            Event::Todos if payload.phase.as_deref() == Some("postWrite") => {
                moments.push(Moment::Todos(leniently(payload.all_todos)))
            }
            Event::AfterModel => {
                // It fires for each piece of an answer, with the totals so far.
                let response: Value = leniently(payload.llm_response);
                let count =
                    |name: &str| response["usageMetadata"][name].as_u64().unwrap_or_default();
                let id = format!("{}-{}", self.run_began, count("promptTokenCount"));
                moments.push(answer(id, count("promptTokenCount"), count("candidatesTokenCount")));
            }
            _ => moments.push(Moment::Other),
        }
        if let Some((output, ends_run)) = stop {
            held = Held::Told(output, self.stop_delivered(ends_run));
        }
        (moments, held)
    }

    /// A held hook has ended by itself. Unless it `gave_up`, the agent ended it because the person said no.
    pub(crate) fn lose(&mut self, hook: Id, gave_up: bool) -> Vec<Moment<'static>> {
        let mut moments = Vec::new();
        self.waiter.take_if(|waiter| *waiter == hook);
        let Some(ask) = self.asks.iter_mut().find(|ask| ask.hook == Some(hook)) else {
            return moments;
        };
        if gave_up {
            moments.push(ask.leave_to_terminal(None));
        } else {
            self.settle(|ask| ask.hook == Some(hook), false, &mut moments);
            // It may also be the agent's own end, which its last hook or its process will show.
            if self.asks.is_empty() {
                self.end_run(Outcome::Cancelled(Canceller::User), &mut moments);
            }
        }
        moments
    }

    /// The person is back, so no hook may hide the prompt any more.
    pub(crate) fn come_back(&mut self) -> Vec<Moment<'static>> {
        if self.agent != Hooked::Claude {
            (self.waiter, self.follow_up) = (None, None);
        }
        let hidden = self.asks.iter_mut().filter(|ask| ask.hook.is_some() && !ask.is_prompt_live);
        let moments = hidden.map(|ask| ask.leave_to_terminal(Some(AWAY))).collect();
        if self.agent != Hooked::Copilot {
            return moments;
        }
        // Its own rules come next, and may well not ask.
        self.unconfirmed = std::mem::take(&mut self.asks);
        self.unconfirmed
            .iter()
            .map(|ask| Moment::Declined { request: owned(&ask.ask.id) })
            .collect()
    }

    pub(crate) fn finish_ending(&mut self, moments: &mut Vec<Moment<'_>>) {
        self.ending.take().into_iter().for_each(|outcome| self.end_run(outcome, moments));
    }

    pub(super) fn end_run(&mut self, outcome: Outcome, moments: &mut Vec<Moment<'_>>) {
        if std::mem::take(&mut self.is_running) {
            let outcome = self.ending.take().unwrap_or(outcome);
            moments.push(Moment::Idle { as_status: true, outcome: Some(outcome) });
        }
        (self.asks, self.unconfirmed, self.calls) = (Vec::new(), Vec::new(), Vec::new());
        (self.is_to_stop, self.owes_echo) = (false, false);
        self.subagents.clear();
    }

    /// The terminal has answered these asks.
    pub(super) fn settle(
        &mut self,
        is_it: impl Fn(&OpenAsk) -> bool,
        is_yes: bool,
        moments: &mut Vec<Moment<'_>>,
    ) {
        for OpenAsk { ask, .. } in self.asks.extract_if(.., |ask| is_it(ask)).collect::<Vec<_>>() {
            let request = owned(&ask.id);
            moments.push(match (ask.form(), is_yes) {
                (Some(_), true) => Moment::Replied { request, reply: Value::Null },
                (Some(_), false) => Moment::Declined { request },
                (None, _) => Moment::Replied {
                    request,
                    reply: if is_yes { "allowed" } else { "deny" }.into(),
                },
            });
            self.refuse_call(ask.call.filter(|_| !is_yes), moments);
        }
    }

    fn note_whereabouts(&mut self, line: &Line<'_>) {
        let fits = |path: &String| path.len() <= limits::DIRECTORY_BYTES;
        let Whereabouts { process, home, transcript } = &mut self.whereabouts;
        // Qwen runs this hook under a process of its own, which ends at once.
        let is_agents = line.event() != Event::Failure;
        *process = line.pid.filter(|process| *process > 1 && is_agents).or(*process);
        *home = line.home.clone().filter(fits).or(home.take());
        *transcript = line
            .payload
            .transcript_path
            .clone()
            .filter(|path| fits(path) && !line.is_subagents())
            .or(transcript.take());
        self.inbox =
            line.inbox.clone().filter(|_| self.agent == Hooked::Qwen).or(self.inbox.take());
    }

    fn info<'a>(&mut self, line: &Line<'a>) -> Box<SessionInfo<'a>> {
        let payload = &line.payload;
        let mode = payload.permission_mode.clone().filter(|_| self.agent != Hooked::Codex);
        let settings = [
            ("trigger", payload.source.clone()),
            ("gen_ai.request.model", leniently(payload.model)),
            ("permission_mode", mode),
        ];
        let reply = Some(if matches!(self.agent, Hooked::Claude | Hooked::Qwen) {
            "notice"
        } else {
            "away"
        });
        let cancel = Some(if replies::can_cancel(self.agent) { "next-hook" } else { "no" });
        self.is_titled |= payload.session_title.is_some();
        Box::new(SessionInfo {
            title: payload.session_title.clone(),
            settings: settings.into_iter().filter_map(|(key, word)| Some((key, word?))).collect(),
            reach: Some(Reach { reply, cancel }),
            ..SessionInfo::default()
        })
    }

    pub(super) fn begin_run(&mut self, setting: &Setting<'_>, moments: &mut Vec<Moment<'_>>) {
        if !std::mem::replace(&mut self.is_running, true) {
            // The agent can log its first answer before this hook's process has started.
            self.run_began = setting.unix_millis.saturating_sub(200);
            self.stale_looks = 20;
            self.looks_left = if self.agent == Hooked::Copilot { 5 } else { 0 };
        }
        if self.agent != Hooked::Claude {
            self.waiter = None;
        }
        moments.push(Moment::Busy);
    }

    fn prompted<'a>(
        &mut self,
        line: &Line<'a>,
        setting: &Setting<'_>,
        moments: &mut Vec<Moment<'a>>,
    ) {
        let payload = &line.payload;
        // Qwen fires it again after each tool's result, without the prompt as it was typed.
        let is_repeat =
            self.agent == Hooked::Qwen && payload.submitted_prompt.is_none() && self.is_running;
        if is_repeat || line.is_subagents() || std::mem::take(&mut self.owes_echo) {
            return;
        }
        self.owes_idle = false;
        // A prompt cannot be typed over a dialog, and Gemini takes none in a turn: Esc, which has no hook, came first.
        if self.agent == Hooked::Gemini || (self.is_asking() && self.subagents.is_empty()) {
            self.end_run(Outcome::Cancelled(Canceller::User), moments);
        }
        let text = payload.submitted_prompt.clone().or(payload.prompt.clone());
        let text = text.filter(|text| !text.starts_with("<task-notification>"));
        let first_line =
            text.as_deref().and_then(|text| text.lines().find(|line| !line.trim().is_empty()));
        if let Some(title) = first_line.filter(|_| setting.has_content && !self.is_titled) {
            // Cut at a space, so that no part of a secret is left for redaction to miss.
            let end =
                title.char_indices().skip(TITLE_CHARACTERS).find(|(_, letter)| *letter == ' ');
            moments.push(files::titled(&title[..end.map_or(title.len(), |(at, _)| at)]));
            self.is_titled = true;
        }
        moments.push(Moment::Prompt { id: owned(setting.name), text });
        self.begin_run(setting, moments);
    }

    fn before_tool<'a>(
        &mut self,
        line: &Line<'a>,
        setting: &Setting<'_>,
        moments: &mut Vec<Moment<'a>>,
    ) {
        let (payload, input) = (&line.payload, input(line));
        let id = payload.tool_use_id.as_deref().unwrap_or(setting.name).to_owned();
        // Qwen asks first, so this hook is the yes.
        let key = calls::key(&input);
        let first =
            self.asks.iter().find(|ask| ask.ask.call.is_none() && calls::key(&ask.input) == key);
        let first = first.filter(|_| self.agent == Hooked::Qwen).map(|ask| ask.ask.id.clone());
        self.settle(|ask| Some(&ask.ask.id) == first.as_ref(), true, moments);
        moments.push(tool(
            &id,
            Some(payload.tool_name.clone()),
            payload.tool_input,
            Stage::Intercepted,
        ));
        if self.calls.len() < limits::CALLS_PER_SESSION {
            self.calls.push(OpenCall {
                id,
                tool: payload.tool_name.to_string(),
                input,
                has_asked: false,
            });
        }
        // These dialogs have no hook of their own.
        let is_dialog = match self.agent {
            Hooked::Codex => calls::is_question(&payload.tool_name),
            Hooked::Copilot => calls::is_plan(&payload.tool_name),
            _ => false,
        };
        if is_dialog {
            let ask = self.new_ask(&payload.tool_name, self::input(line), Value::Null, setting);
            self.show_in_terminal(ask, None, moments);
        }
    }

    fn after_tool<'a>(
        &mut self,
        line: &Line<'a>,
        setting: &Setting<'_>,
        moments: &mut Vec<Moment<'a>>,
    ) {
        let (payload, key) = (&line.payload, calls::key(&input(line)));
        let found = match &payload.tool_use_id {
            Some(id) => self.calls.iter().position(|call| call.id == **id),
            None => {
                let is_named = |call: &OpenCall| call.tool == *payload.tool_name;
                let same = self
                    .calls
                    .iter()
                    .position(|call| is_named(call) && calls::key(&call.input) == key);
                same.or_else(|| self.calls.iter().position(is_named))
            }
        };
        let known = found.map(|index| self.calls.remove(index).id);
        let id = known
            .unwrap_or_else(|| payload.tool_use_id.as_deref().unwrap_or(setting.name).to_owned());
        // A call from before a restart is not known, so the hook that was held for it names none.
        let is_forgotten = |ask: &&mut OpenAsk| {
            found.is_none() && ask.ask.call.is_none() && calls::key(&ask.input) == key
        };
        if let Some(ask) = self.asks.iter_mut().find(is_forgotten) {
            ask.ask.call = Some(id.clone());
        }
        self.settle(|ask| ask.ask.call.as_ref() == Some(&id), true, moments);
        self.unconfirmed.retain(|ask| ask.ask.call.as_ref() != Some(&id));
        let response: Value = leniently(payload.tool_response);
        let stage = match (line.event(), &response["error"]) {
            (Event::ToolFailed, _) => {
                let kind =
                    Value::from(if payload.is_interrupt { "interrupt" } else { "tool_error" });
                Stage::Failed(fault(&kind, &payload.error))
            }
            (_, error @ Value::Object(_)) => Stage::Failed(fault(error, &Value::Null)),
            _ => Stage::Completed {
                output: payload.tool_response,
                exit: exit(&response),
                todos: todos(line),
            },
        };
        moments.push(tool(&id, Some(payload.tool_name.clone()), payload.tool_input, stage));
    }

    /// A call of the batch that has had no end of its own was refused.
    fn after_batch(&mut self, batch: &Value, moments: &mut Vec<Moment<'_>>) {
        for id in calls::list(batch).iter().filter_map(|call| call["tool_use_id"].as_str()) {
            self.settle(|ask| ask.ask.call.as_deref() == Some(id), false, moments);
            self.refuse_call(Some(id.to_owned()), moments);
        }
    }

    fn asked(
        &mut self,
        hook: Id,
        line: &Line<'_>,
        setting: &Setting<'_>,
        moments: &mut Vec<Moment<'_>>,
    ) -> Held {
        let (payload, agent) = (&line.payload, self.agent);
        let suggestions = if agent == Hooked::Claude {
            payload.permission_suggestions.clone()
        } else {
            Value::Null
        };
        let mut ask = self.new_ask(&payload.tool_name, input(line), suggestions, setting);
        // The same hook, after its link was lost.
        self.asks.retain(|known| known.ask.id != ask.ask.id);
        ask.is_prompt_live = line.leaves_prompt_live(agent);
        let is_dialog = calls::is_question(&ask.tool) || calls::is_plan(&ask.tool);
        self.has_denials = line.denials;
        let can_answer = (agent == Hooked::Claude || !is_dialog) && !line.denials;
        if can_answer
            && (ask.is_prompt_live || setting.is_away)
            && self.asks.len() < limits::REQUESTS_PER_SESSION
        {
            moments.push(Moment::Ask(Box::new(ask.ask.clone())));
            self.asks.push(OpenAsk { hook: Some(hook), ..ask });
            return Held::Yes { replaces: None };
        }
        match agent {
            Hooked::Copilot if self.unconfirmed.len() < limits::REQUESTS_PER_SESSION => {
                self.unconfirmed.push(ask)
            }
            _ => self.show_in_terminal(ask, can_answer.then_some(AWAY), moments),
        }
        Held::No
    }

    fn notified(&mut self, line: &Line<'_>, setting: &Setting<'_>, moments: &mut Vec<Moment<'_>>) {
        let payload = &line.payload;
        match (self.agent, &*payload.notification_type) {
            (Hooked::Qwen, "idle_prompt") if self.owes_idle => self.owes_idle = false,
            // It can overtake the hook that tells of a failure.
            (Hooked::Qwen, "idle_prompt") if self.is_running && !self.is_asking() => {
                (self.ending, self.looks_left) = (Some(Outcome::Cancelled(Canceller::User)), 6);
            }
            // It comes after every turn, and is all that tells of one that Esc ended.
            (Hooked::Qwen, "idle_prompt") => {
                self.end_run(Outcome::Cancelled(Canceller::User), moments)
            }
            (Hooked::Copilot, "permission_prompt") => {
                let message = payload.message.as_deref().unwrap_or_default();
                let named = self
                    .unconfirmed
                    .iter()
                    .position(|ask| message.contains(&calls::key(&ask.input)));
                let mut ask = match named.or(self.unconfirmed.len().checked_sub(1)) {
                    Some(index) => self.unconfirmed.remove(index),
                    None => self.new_ask("", json!({ "message": message }), Value::Null, setting),
                };
                setting.name.clone_into(&mut ask.ask.id);
                self.show_in_terminal(ask, (!self.has_denials).then_some(AWAY), moments);
            }
            (Hooked::Copilot, "elicitation_dialog") | (Hooked::Gemini, "ToolPermission") => {
                let mut ask = self.new_ask("", payload.details.clone(), Value::Null, setting);
                if payload.details["fileDiff"].is_string() {
                    ask.ask.wants = calls::wants(&ask.tool, &payload.details, &Value::Null);
                }
                self.show_in_terminal(ask, None, moments);
            }
            _ => moments.push(Moment::Other),
        }
    }

    fn stopped<'a>(
        &mut self,
        hook: Id,
        line: &Line<'a>,
        setting: &Setting<'_>,
        moments: &mut Vec<Moment<'a>>,
    ) -> Held {
        let payload = &line.payload;
        // All that Gemini tells of a failure of its provider.
        let has_failed = self.agent == Hooked::Gemini
            && payload
                .last_assistant_message
                .is_some_and(|text| text.get() == r#""[no response text]""#);
        let said = |text| Said {
            id: owned(setting.name),
            message: Text::default(),
            text,
            is_finished: true,
        };
        moments.extend(
            payload
                .last_assistant_message
                .filter(|_| !has_failed)
                .map(said)
                .map(Box::new)
                .map(Moment::Said),
        );
        moments.extend(payload.input_tokens.map(|count| answer(setting.name.to_owned(), count, 0)));
        let is_delegated = |task: &Value| task["type"] == "subagent" && task["status"] == "running";
        // The work goes on in the background, and its result will begin another turn.
        if calls::list(&payload.background_tasks).iter().any(is_delegated) {
            return Held::No;
        }
        let no_reply = || Outcome::Failed(fault(&"no_response".into(), &Value::Null));
        self.ending = Some(if has_failed { no_reply() } else { Outcome::Finished });
        let is_listening = setting.is_away && !matches!(self.agent, Hooked::Claude | Hooked::Qwen);
        let held = self.wait_for_follow_up(hook, is_listening, setting);
        if self.log_file(setting.session).is_none() || matches!(held, Held::Told(..)) {
            self.finish_ending(moments);
        }
        held
    }

    /// An ask of the open call that it is about. Without a `tool`, the call says what is asked.
    pub(super) fn new_ask(
        &mut self,
        tool: &str,
        input: Value,
        suggestions: Value,
        setting: &Setting<'_>,
    ) -> OpenAsk {
        let key = calls::key(&input);
        let unasked = || self.calls.iter().enumerate().filter(|(_, call)| !call.has_asked);
        let same = unasked().find(|(_, call)| calls::key(&call.input) == key);
        let is_renamed = tool.is_empty() || self.agent == Hooked::Copilot;
        let index = same
            .or_else(|| unasked().rfind(|(_, call)| is_renamed || call.tool == tool))
            .map(|(index, _)| index);
        let call = index.filter(|_| self.agent != Hooked::Qwen).map(|index| &mut self.calls[index]);
        let (call, tool, input) = match call {
            Some(call) => {
                call.has_asked = true;
                let (tool, input) = if tool.is_empty() {
                    (call.tool.clone(), call.input.clone())
                } else {
                    (tool.to_owned(), input)
                };
                (Some(call.id.clone()), tool, input)
            }
            None => (None, tool.to_owned(), input),
        };
        let wants = calls::wants(&tool, &input, &suggestions);
        let ask =
            Ask { id: setting.name.to_owned(), call, message: None, wants, terminal_only: None };
        OpenAsk {
            ask,
            hook: None,
            tool,
            input,
            suggestions,
            is_prompt_live: false,
            was_shown: false,
            is_denied: false,
        }
    }

    fn show_in_terminal(
        &mut self,
        mut ask: OpenAsk,
        remedy: Option<&'static str>,
        moments: &mut Vec<Moment<'_>>,
    ) {
        moments.push(ask.leave_to_terminal(remedy));
        if self.asks.len() < limits::REQUESTS_PER_SESSION {
            self.asks.push(ask);
        }
    }

    pub(super) fn refuse_call(&mut self, call: Option<String>, moments: &mut Vec<Moment<'_>>) {
        for call in self.calls.extract_if(.., |open| Some(&open.id) == call.as_ref()) {
            let fault = Fault { kind: Some("denied".into()), is_refusal: true, ..Fault::default() };
            moments.push(tool(&call.id, None, None, Stage::Failed(fault)));
        }
    }
}

/// What a terminal needs to know of the rest of the machine.
pub(crate) struct Setting<'a> {
    pub(crate) session: &'a str,
    /// Unique to this hook or write, and the same if a hook is told again. It stands in for missing ids.
    pub(crate) name: &'a str,
    pub(crate) unix_millis: u64,
    pub(crate) random: [u64; 2],
    pub(crate) is_away: bool,
    pub(crate) takes_prompts: bool,
    /// Whether the ceiling lets a prompt's words be shown, and so stand in for a title.
    pub(crate) has_content: bool,
}

impl OpenAsk {
    fn leave_to_terminal(&mut self, remedy: Option<&'static str>) -> Moment<'static> {
        (self.hook, self.is_prompt_live) = (None, true);
        Moment::Ask(Box::new(self.ask.clone().for_terminal(remedy)))
    }
}
