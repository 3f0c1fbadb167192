//! A terminal's tool calls, whose start and end are matched even where hooks give them no id.

use serde_json::Value;

use super::asks::OpenAsk;
use super::payloads::{exit, fault, input, owned, todos, tool};
use super::terminal::{Setting, Terminal};
use super::waits::Source;
use super::{Event, Line, calls};
use crate::dialect::values::{leniently, list};
use crate::limits;
use crate::moment::{Fault, Stage};
use crate::profile::Hooked;

#[derive(Debug, Default)]
pub(super) struct OpenCall {
    pub(super) id: String,
    /// What its later hooks call it. Qwen has no id for a call until it has been allowed.
    pub(super) agents_id: Option<String>,
    /// In Unix milliseconds, unless that was before a restart.
    pub(super) began: Option<u64>,
    pub(super) tool: String,
    pub(super) input: Value,
    pub(super) has_asked: bool,
}

impl Terminal {
    pub(super) fn before_tool(&mut self, line: &Line<'_>, setting: &Setting<'_>) {
        let (payload, key) = (&line.payload, calls::key(&input(line)));
        let id = payload.tool_use_id.as_deref().unwrap_or(setting.name);
        // Qwen asks first, so this hook is the yes.
        let asked = || self.calls.iter().enumerate().filter(|(_, call)| call.agents_id.is_none());
        let same = asked().find(|(_, call)| calls::key(&call.input) == key);
        // What a trace or the journal has told lacks the arguments, or has them redacted.
        let is_recorded = |call: &OpenCall| {
            let is_its = |ask: &&OpenAsk| ask.ask.call.as_ref() == Some(&call.id);
            line.missed.is_some()
                || self.asks.iter().filter(is_its).any(|ask| ask.source != Source::Hook)
        };
        let alike =
            || asked().find(|(_, call)| call.tool == *payload.tool_name && is_recorded(call));
        if let Some(index) = same.or_else(alike).map(|(index, _)| index) {
            let call = Some(self.calls[index].id.clone());
            if !line.is_among_lost {
                self.calls[index].agents_id = Some(id.to_owned());
                return self.settle(|ask| ask.ask.call == call, true);
            }
            // The no, and another prompt, may be among what is lost.
            self.calls.remove(index);
            self.lapse(|ask| ask.ask.call == call);
        }
        self.open_call(id, Some(id), line, setting);
        // These dialogs have no hook of their own.
        let is_dialog = match self.agent {
            Hooked::Codex => calls::is_question(&payload.tool_name),
            Hooked::Copilot => calls::is_plan(&payload.tool_name),
            _ => false,
        };
        if is_dialog {
            let ask = self.new_ask(&payload.tool_name, input(line), setting);
            self.show_in_terminal(ask, None);
        }
    }

    /// Opens the call of a permission hook that comes before its call's own.
    pub(super) fn open_asking_call(&mut self, line: &Line<'_>, setting: &Setting<'_>) {
        // The same hook, after its link was lost.
        self.calls.retain(|call| call.id != setting.name);
        let key = calls::key(&input(line));
        if !self.calls.iter().any(|call| !call.has_asked && calls::key(&call.input) == key) {
            self.open_call(setting.name, None, line, setting);
        }
    }

    fn open_call(
        &mut self,
        id: &str,
        agents_id: Option<&str>,
        line: &Line<'_>,
        setting: &Setting<'_>,
    ) {
        self.moments.push(tool(id, Some(&line.payload), Stage::Intercepted, None));
        if self.calls.len() < limits::CALLS_PER_SESSION {
            self.calls.push(OpenCall {
                id: id.to_owned(),
                agents_id: agents_id.map(str::to_owned),
                began: Some(setting.unix_millis),
                tool: line.payload.tool_name.to_string(),
                input: input(line),
                has_asked: false,
            });
        }
    }

    pub(super) fn after_tool(&mut self, line: &Line<'_>, setting: &Setting<'_>) {
        let (payload, key) = (&line.payload, calls::key(&input(line)));
        let is_named = |call: &OpenCall| call.tool == *payload.tool_name;
        let is_same = |call: &OpenCall| match payload.tool_use_id.as_deref() {
            Some(id) => call.agents_id.as_deref() == Some(id),
            None => is_named(call) && calls::key(&call.input) == key,
        };
        // The journal knows a call that Qwen has asked about by another name.
        let is_renamed = |call: &OpenCall| self.agent == Hooked::Qwen && call.began.is_none();
        let is_alike =
            |call: &OpenCall| is_named(call) && (payload.tool_use_id.is_none() || is_renamed(call));
        let found = self.calls.iter().position(is_same).or(self.calls.iter().position(is_alike));
        let (known, began) =
            found.map(|index| self.calls.remove(index)).map(|call| (call.id, call.began)).unzip();
        let id = known
            .unwrap_or_else(|| payload.tool_use_id.as_deref().unwrap_or(setting.name).to_owned());
        // A call from before a restart is not known, so the hook that was held for it names none.
        let is_forgotten = |ask: &&mut OpenAsk| {
            found.is_none() && ask.ask.call.is_none() && calls::key(&ask.input) == key
        };
        if let Some(ask) = self.asks.iter_mut().find(is_forgotten) {
            ask.ask.call = Some(id.clone());
        }
        self.settle(|ask| ask.ask.call.as_ref() == Some(&id), true);
        self.unconfirmed.retain(|ask| ask.ask.call.as_ref() != Some(&id));
        let response: Value = leniently(payload.tool_response);
        let stage = match (line.event(), &response["error"]) {
            (Event::ToolFailed, _) => {
                let kind = if payload.is_interrupt { "interrupt" } else { "tool_error" };
                Stage::Failed(Fault::new(Some(kind), payload.error.as_str()))
            }
            (_, error @ Value::Object(_)) => Stage::Failed(fault(error, &Value::Null)),
            _ => {
                self.moments.extend(todos(line, &response));
                let output = owned(payload.tool_response);
                Stage::Completed { output, exit: exit(&response), todos: None }
            }
        };
        let millis = began.flatten().map(|began| setting.unix_millis.saturating_sub(began));
        self.moments.push(tool(&id, Some(payload), stage, millis));
    }

    /// A call of the batch that has had no end of its own was refused.
    pub(super) fn after_batch(&mut self, batch: &Value) {
        for id in list(batch).filter_map(|call| call["tool_use_id"].as_str()) {
            self.settle(|ask| ask.ask.call.as_deref() == Some(id), false);
            self.refuse_call(Some(id.to_owned()));
        }
    }

    pub(super) fn refuse_call(&mut self, call: Option<String>) {
        for call in self.calls.extract_if(.., |open| Some(&open.id) == call.as_ref()) {
            let fault = Fault { is_refusal: true, ..Fault::new(Some("denied"), None) };
            self.moments.push(tool(&call.id, None, Stage::Failed(fault), None));
        }
    }
}
