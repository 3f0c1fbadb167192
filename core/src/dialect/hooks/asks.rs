//! What a terminal asks of a person, and whether a hook is held for the answer.

use serde_json::{Value, json};

use super::payloads::input;
use super::terminal::{Held, Setting, Terminal};
use super::tools::OpenCall;
use super::waits::Source;
use super::{Event, Line, calls};
use crate::moment::{Ask, Canceller, Moment, Outcome, Text, Wants, plan_options};
use crate::policy::Denial;
use crate::profile::Hooked;
use crate::{Id, limits};

const AWAY: &str = "tapline away on";
/// The question that an MCP server's form is shown as.
const FORM: &str = "ask_user";

#[derive(Debug)]
pub(super) struct OpenAsk {
    pub(super) ask: Ask,
    pub(super) source: Source,
    /// The hook that is held for it.
    pub(super) hook: Option<Id>,
    pub(super) tool: String,
    pub(super) input: Value,
    pub(super) suggestions: Value,
    /// The mode to which the approval of a plan goes back.
    pub(super) earlier_mode: &'static str,
    pub(super) is_prompt_live: bool,
    is_subagents: bool,
    /// The agent has said that it waits for a person.
    pub(super) was_shown: bool,
    /// A deny has gone out, which the terminal may have beaten.
    pub(super) is_denied: bool,
}

impl OpenAsk {
    pub(super) fn new(ask: Ask, source: Source) -> Self {
        Self {
            ask,
            source,
            hook: None,
            tool: String::new(),
            input: Value::Null,
            suggestions: Value::Null,
            earlier_mode: "default",
            is_prompt_live: false,
            is_subagents: false,
            was_shown: false,
            is_denied: false,
        }
    }

    pub(super) fn leave_to_terminal(&mut self, remedy: Option<&'static str>) -> Moment<'static> {
        (self.hook, self.is_prompt_live) = (None, true);
        Moment::Ask(Box::new(Ask { terminal_only: Some(remedy), ..self.ask.clone() }))
    }
}

impl Terminal {
    pub(crate) fn is_asking(&self) -> bool {
        !self.asks.is_empty()
    }

    pub(super) fn is_asking_for_subagent(&self) -> bool {
        self.asks.iter().any(|ask| ask.is_subagents)
    }

    pub(super) fn asked(&mut self, hook: Id, line: &Line<'_>, setting: &Setting<'_>) -> Held {
        let (payload, agent) = (&line.payload, self.agent);
        if agent == Hooked::Qwen {
            self.open_asking_call(line, setting);
        }
        let mut ask = self.new_ask(&payload.tool_name, input(line), setting);
        if agent == Hooked::Claude {
            ask.suggestions = payload.permission_suggestions.clone();
            // A plan keeps its own options.
            if let Wants::Permission(asked) = &mut ask.ask.wants
                && !calls::is_plan(&ask.tool)
            {
                asked.grant(calls::grants(&ask.suggestions));
            }
        }
        ask.is_prompt_live = line.leaves_prompt_live(agent);
        ask.is_subagents = line.is_subagents();
        // It has come again only because the prompt was still up.
        ask.was_shown = line.again && ask.is_prompt_live;
        if line.missed.is_some() {
            ask.source = if line.closed { Source::Closed } else { Source::Record };
        }
        let is_dialog = calls::is_question(&ask.tool) || calls::is_plan(&ask.tool);
        self.has_denials = !line.can_allow() && line.missed.is_none();
        let can_answer = (agent == Hooked::Claude || !is_dialog) && line.can_allow();
        if can_answer && (ask.is_prompt_live || setting.is_away) && self.has_room() {
            self.moments.push(Moment::Ask(Box::new(ask.ask.clone())));
            self.asks.push(OpenAsk { hook: Some(hook), ..ask });
            return Held::Yes { replaces: None };
        }
        match agent {
            Hooked::Copilot if self.unconfirmed.len() < limits::REQUESTS_PER_SESSION => {
                self.unconfirmed.push(ask)
            }
            _ => self.show_in_terminal(ask, can_answer.then_some(AWAY)),
        }
        Held::No
    }

    /// A rule has stopped a call in its hook, so nobody is asked.
    pub(super) fn note_denial(&mut self, line: &Line<'_>, setting: &Setting<'_>) {
        match line.event() {
            Event::BeforeTool => self.before_tool(line, setting),
            _ if self.agent == Hooked::Qwen => self.open_asking_call(line, setting),
            _ => {}
        }
        let ask = self.new_ask(&line.payload.tool_name, input(line), setting).ask;
        let (call, rulings) = (ask.call.clone(), line.denied.iter().map(Denial::ruling));
        self.moments.extend(rulings.map(|ruling| Moment::Denied(Box::new((ask.clone(), ruling)))));
        self.refuse_call(call);
    }

    pub(super) fn notified(&mut self, line: &Line<'_>, setting: &Setting<'_>) {
        let payload = &line.payload;
        match (self.agent, &*payload.notification_type) {
            (Hooked::Qwen, "idle_prompt") if self.owes_idle => self.owes_idle = false,
            // It can overtake the hook that tells of a failure.
            (Hooked::Qwen, "idle_prompt") if self.is_running && !self.is_asking() => {
                (self.ending, self.looks_left) = (Some(self.silent_end()), 6);
            }
            // It comes after every turn, and is all that tells of one that Esc ended.
            (Hooked::Qwen, "idle_prompt") => self.end_run(self.silent_end()),
            // An ask rule has brought up the prompt, for a call that Qwen's settings allow.
            (Hooked::Qwen, "permission_prompt")
                if !self.is_asking() && self.calls.iter().any(|call| !call.has_asked) =>
            {
                let ask = self.new_ask("", Value::Null, setting);
                self.show_in_terminal(ask, None);
            }
            // Claude's sandbox asks about the network by this alone.
            (Hooked::Claude | Hooked::Qwen, "permission_prompt" | "agent_needs_input") => {
                self.found_waiting(setting.name, payload.message.as_deref())
            }
            (Hooked::Copilot, "permission_prompt") => {
                let message = payload.message.as_deref().unwrap_or_default();
                let is_named = |ask: &OpenAsk| message.contains(&calls::key(&ask.input));
                let named = self.unconfirmed.iter().position(is_named);
                let mut ask = match named.or(self.unconfirmed.len().checked_sub(1)) {
                    Some(index) => self.unconfirmed.remove(index),
                    None => self.new_ask("", json!({ "message": message }), setting),
                };
                setting.name.clone_into(&mut ask.ask.id);
                self.show_in_terminal(ask, (!self.has_denials).then_some(AWAY));
            }
            (Hooked::Copilot, "elicitation_dialog") | (Hooked::Gemini, "ToolPermission") => {
                let mut ask = self.new_ask("", payload.details.clone(), setting);
                if payload.details["fileDiff"].is_string() {
                    let folder = self.folder.as_deref();
                    ask.ask.wants = calls::wants(self.agent, &ask.tool, &payload.details, folder);
                }
                self.show_in_terminal(ask, None);
            }
            _ => self.moments.push(Moment::Other),
        }
    }

    pub(super) fn form_opened(&mut self, line: &Line<'_>, setting: &Setting<'_>) {
        let question = json!({ "message": line.payload.message.as_deref() });
        let ask = self.new_ask(FORM, question, setting);
        self.show_in_terminal(ask, None);
    }

    pub(super) fn form_closed(&mut self, line: &Line<'_>) {
        self.settle(|ask| ask.tool == FORM, line.payload.action == "accept");
    }

    /// A held hook has ended by itself. Unless it `gave_up`, the agent ended it because the person said no.
    pub(crate) fn lose(&mut self, hook: Id, gave_up: bool) {
        self.waiter.take_if(|waiter| *waiter == hook);
        let Some(ask) = self.asks.iter_mut().find(|ask| ask.hook == Some(hook)) else { return };
        if gave_up {
            self.moments.push(ask.leave_to_terminal(None));
        } else {
            self.settle(|ask| ask.hook == Some(hook), false);
            // It may also be the agent's own end, which its last hook or its process will show.
            if self.asks.is_empty() {
                self.end_run(Outcome::Cancelled(Canceller::User));
            }
        }
    }

    /// The person is back, so no hook may hide the prompt any more.
    pub(crate) fn come_back(&mut self) {
        if self.agent != Hooked::Claude {
            (self.waiter, self.follow_up) = (None, None);
        }
        let is_hidden = |ask: &&mut OpenAsk| ask.hook.is_some() && !ask.is_prompt_live;
        if self.agent != Hooked::Copilot {
            let hidden = self.asks.iter_mut().filter(is_hidden);
            return self.moments.extend(hidden.map(|ask| ask.leave_to_terminal(Some(AWAY))));
        }
        // Its own rules come next, and may well not ask.
        for ask in self.asks.extract_if(.., |ask| is_hidden(&ask)) {
            self.moments.push(Moment::Settled { request: Text::owned(&ask.ask.id), reply: None });
            self.unconfirmed.push(OpenAsk { hook: None, ..ask });
        }
        self.unconfirmed.truncate(limits::REQUESTS_PER_SESSION);
    }

    /// The terminal has answered these asks.
    pub(super) fn settle(&mut self, is_it: impl Fn(&OpenAsk) -> bool, is_yes: bool) {
        for OpenAsk { ask, .. } in self.asks.extract_if(.., |ask| is_it(ask)).collect::<Vec<_>>() {
            let reply = match ask.form() {
                Some(_) => is_yes.then_some(Value::Null),
                None => Some(if is_yes { "allowed" } else { "deny" }.into()),
            };
            self.moments.push(Moment::Settled { request: Text::owned(&ask.id), reply });
            self.refuse_call(ask.call.filter(|_| !is_yes));
        }
    }

    /// An ask of the open call that it is about. Without a `tool`, the call says what is asked.
    pub(super) fn new_ask(&mut self, tool: &str, input: Value, setting: &Setting<'_>) -> OpenAsk {
        // The same hook, after its link was lost.
        let known = self.asks.extract_if(.., |known| known.ask.id == setting.name).last();
        let known = known.and_then(|known| known.ask.call);
        let key = calls::key(&input);
        let is_same = |call: &OpenCall| !call.has_asked && calls::key(&call.input) == key;
        let is_renamed = tool.is_empty() || self.agent == Hooked::Copilot;
        let is_alike = |call: &OpenCall| !call.has_asked && (is_renamed || call.tool == tool);
        let index = (self.calls.iter().position(|call| Some(&call.id) == known.as_ref()))
            .or_else(|| self.calls.iter().position(is_same))
            .or_else(|| self.calls.iter().rposition(is_alike));
        let (call, tool, input) = match index.map(|index| &mut self.calls[index]) {
            Some(call) => {
                call.has_asked = true;
                // A trace or the journal has told of it without its arguments.
                if call.input.is_null() && !tool.is_empty() {
                    call.input = input.clone();
                }
                let (tool, input) = match tool {
                    "" if call.input.is_null() => (call.tool.clone(), input),
                    "" => (call.tool.clone(), call.input.clone()),
                    _ => (tool.to_owned(), input),
                };
                (Some(call.id.clone()), tool, input)
            }
            None => (None, tool.to_owned(), input),
        };
        let mut wants = calls::wants(self.agent, &tool, &input, self.folder.as_deref());
        let (earlier_mode, options) = plan_options(self.whereabouts.mode.as_deref());
        if let Wants::Permission(asked) = &mut wants
            && self.agent == Hooked::Claude
            && calls::is_plan(&tool)
        {
            asked.options = options;
        }
        let ask = Ask::new(setting.name.to_owned(), call, wants);
        OpenAsk { tool, input, earlier_mode, ..OpenAsk::new(ask, Source::Hook) }
    }

    pub(super) fn show_in_terminal(&mut self, mut ask: OpenAsk, remedy: Option<&'static str>) {
        self.moments.push(ask.leave_to_terminal(remedy));
        if self.has_room() {
            self.asks.push(ask);
        }
    }

    fn has_room(&self) -> bool {
        self.asks.len() < limits::REQUESTS_PER_SESSION
    }
}
