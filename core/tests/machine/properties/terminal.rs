//! The reference model of an agent with hooks: what waits, what can be answered, which hooks are held
//! and what they print, with prompts and rules, step by step.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use tapline_core::Id;
use tapline_core::policy::Decision;

use crate::hooks::agent;
use crate::sim::commands::{choose, send};
use crate::sim::{Host, rules, text};

/// A step that the agent could not take just then is skipped.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    Type,
    /// With what the rules say of it, if one matches.
    Ask(Option<Decision>),
    /// These name a call by how many were made after it, so that they also hit ended ones.
    AllowInTerminal(usize),
    Answer(usize, bool),
    GiveUp(usize),
    Stop,
    Send,
    Away(bool),
    Restart,
}

pub(super) fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => Just(Step::Type),
        4 => Just(Step::Ask(None)),
        2 => select(&[Decision::Allow, Decision::Deny, Decision::Ask][..]).prop_map(|it| Step::Ask(Some(it))),
        2 => (0..3_usize).prop_map(Step::AllowInTerminal),
        4 => (0..3_usize, any::<bool>()).prop_map(|(age, allows)| Step::Answer(age, allows)),
        1 => (0..3_usize).prop_map(Step::GiveUp),
        3 => Just(Step::Stop),
        2 => Just(Step::Send),
        2 => any::<bool>().prop_map(Step::Away),
        1 => Just(Step::Restart),
    ]
}

/// All that the model and the machine must agree on.
#[derive(Debug, Default, PartialEq)]
struct View {
    is_running: bool,
    /// By call: whether its hook is held, and so whether it can be answered from elsewhere.
    waiting: BTreeMap<usize, bool>,
    has_waiter: bool,
    printed: Vec<String>,
    accepted: usize,
    decided_by_rule: usize,
    prompts_sent: usize,
}

/// Claude's prompt stays live under a held hook. Codex's does not.
#[derive(Default)]
struct Model {
    view: View,
    keeps_prompt: bool,
    is_away: bool,
    has_session: bool,
    has_queued_prompt: bool,
    calls: usize,
}

impl Model {
    fn call(&self, age: usize) -> Option<usize> {
        self.calls.checked_sub(age + 1)
    }

    /// False if the step is skipped.
    fn apply(&mut self, step: Step) -> bool {
        let may_hold = self.keeps_prompt || self.is_away;
        let held = |age| self.view.waiting.get(&self.call(age)?).copied();
        match step {
            // Nobody can type while Codex's stop hook is held.
            Step::Type if !self.view.is_running && (self.keeps_prompt || !self.view.has_waiter) => {
                (self.view.is_running, self.has_session) = (true, true);
            }
            // A rule answers whether or not the person is away.
            Step::Ask(Some(decision @ (Decision::Allow | Decision::Deny)))
                if self.view.is_running =>
            {
                self.answer(self.calls, decision == Decision::Allow);
                self.view.decided_by_rule += 1;
                self.calls += 1;
            }
            Step::Ask(_) if self.view.is_running => {
                self.view.waiting.insert(self.calls, may_hold);
                self.calls += 1;
            }
            Step::AllowInTerminal(age) if held(age).is_some_and(|is| !is || self.keeps_prompt) => {
                self.view.waiting.remove(&(self.calls - age - 1));
            }
            Step::GiveUp(age) if held(age) == Some(true) => {
                self.view.waiting.insert(self.calls - age - 1, false);
            }
            Step::Answer(age, allows) if held(age) == Some(true) => {
                self.answer(self.calls - age - 1, allows)
            }
            Step::Answer(age, _) => return self.call(age).is_some(),
            Step::Stop if self.view.is_running && self.view.waiting.is_empty() => {
                (self.view.is_running, self.view.has_waiter) = (false, may_hold);
                if std::mem::take(&mut self.has_queued_prompt) {
                    self.wake();
                }
            }
            Step::Send if self.has_session => {
                let can_wait = self.view.is_running && may_hold;
                if !self.has_queued_prompt && (self.view.has_waiter || can_wait) {
                    self.view.accepted += 1;
                    self.has_queued_prompt = !self.view.has_waiter;
                    self.view.has_waiter.then(|| self.wake());
                }
            }
            Step::Away(is_away) => {
                (self.is_away, self.view.accepted) = (is_away, self.view.accepted + 1);
                if !is_away && !self.keeps_prompt {
                    self.view.waiting.values_mut().for_each(|is_held| *is_held = false);
                    (self.view.has_waiter, self.has_queued_prompt) = (false, false);
                }
            }
            Step::Restart => self.has_queued_prompt = false,
            _ => return false,
        }
        true
    }

    fn answer(&mut self, call: usize, allows: bool) {
        self.view.waiting.remove(&call);
        self.view.accepted += 1;
        self.view.printed.push(format!("{} {call}", if allows { "allow" } else { "deny" }));
    }

    fn wake(&mut self) {
        self.view.prompts_sent += 1;
        (self.view.is_running, self.view.has_waiter) = (true, false);
        self.view.printed.push("prompt".to_owned());
    }
}

/// A hook that is still running. It has a call, or else waits for a prompt.
struct Running {
    link: Id,
    call: Option<usize>,
    line: Value,
    payload: Value,
}

struct Terminal {
    host: Host,
    hooks: Vec<Running>,
    calls: Vec<Value>,
    printed: Vec<String>,
}

impl Terminal {
    fn play(&mut self, step: Step, model: &Model, number: usize) {
        let (command, call) = (format!("c{number}"), |age| model.call(age).unwrap());
        match step {
            Step::Type => self.fire("UserPromptSubmit", None, json!({ "prompt": "Go" })),
            Step::Ask(verdict) => {
                let (call, verdict) = (call(0), verdict.map_or("none", Decision::as_str));
                self.calls.push(json!({
                    "tool_name": "Bash", "tool_use_id": format!("call_{call}"),
                    "tool_input": { "command": format!("touch {call} {verdict}") },
                }));
                self.fire("PreToolUse", None, self.calls[call].clone());
                self.fire("PermissionRequest", Some(call), self.calls[call].clone());
            }
            Step::AllowInTerminal(age) => {
                self.fire("PostToolUse", None, self.calls[call(age)].clone())
            }
            Step::Answer(age, allows) => {
                let request = self.requests()[&call(age)]["id"].clone();
                let option = if allows { "once" } else { "reject" };
                self.host.command(&choose(&command, text(&request), option));
            }
            Step::GiveUp(age) => {
                let hook = self.hooks.extract_if(.., |hook| hook.call == Some(call(age))).next();
                self.host.tell(hook.unwrap().link, json!({ "kind": "gone" }));
            }
            Step::Stop => {
                self.fire("Stop", None, json!({}));
                if model.keeps_prompt {
                    self.start(json!({ "event": "Stop", "waiter": true }), None, json!({}));
                }
            }
            Step::Send => self.host.command(&send(&command, "Go on")),
            Step::Away(is_away) => self.host.set_away(is_away),
            Step::Restart => {
                self.host.restart();
                for Running { call, mut line, payload, .. } in std::mem::take(&mut self.hooks) {
                    line["again"] = true.into();
                    self.start(line, call, payload);
                }
            }
        }
        self.let_hooks_end();
        // A request that was open through a restart ends on its call's word, after a short wait.
        if matches!(step, Step::Restart | Step::AllowInTerminal(_)) {
            self.host.watch(3, true, None);
        }
    }

    fn fire(&mut self, event: &str, call: Option<usize>, payload: Value) {
        self.start(json!({ "event": event }), call, payload);
    }

    fn start(&mut self, mut line: Value, call: Option<usize>, payload: Value) {
        if line["id"].is_null() {
            line["id"] = format!("hook_{}", self.host.effects.len()).into();
        }
        let link = self.host.hook(line.clone(), payload.clone());
        self.hooks.push(Running { link, call, line, payload });
    }

    fn let_hooks_end(&mut self) {
        while let Some(index) = self.hooks.iter().position(|hook| !self.host.is_held(hook.link)) {
            let Running { link, call, .. } = self.hooks.remove(index);
            if self.host.last_sent(link).unwrap()["id"].is_null() {
                continue;
            }
            let output = self.host.printed(link);
            let behaviour = text(&output["hookSpecificOutput"]["decision"]["behavior"]);
            assert!(call.is_some() || output.to_string().contains("Go on"), "{output}");
            self.printed.push(call.map_or("prompt".into(), |call| format!("{behaviour} {call}")));
        }
    }

    /// The latest request of each call.
    fn requests(&self) -> BTreeMap<usize, &Value> {
        let call = |request: &Value| {
            let (_, rest) = text(&request["data"]["prompt"]).split_once("touch ").unwrap();
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        self.host.all("attention.requested").into_iter().map(|it| (call(it), it)).collect()
    }

    fn view(&self) -> View {
        let kinds = Vec::from_iter(self.host.events.iter().map(|event| text(&event["type"])));
        let count = |kind| kinds.iter().filter(|other| **other == kind).count();
        let (mut open, resolved) = (self.requests(), self.host.all("attention.resolved"));
        let ended = Vec::from_iter(resolved.iter().map(|end| text(&end["subject"])));
        open.retain(|_, request| !ended.contains(&text(&request["id"])));
        assert_eq!(open.len(), count("attention.requested") - resolved.len());
        let waiting = open.into_iter().map(|(call, request)| {
            let is_held = self.hooks.iter().any(|hook| hook.call == Some(call));
            assert_eq!(request["data"]["respond_via"] != json!(["oob"]), is_held, "{request}");
            (call, is_held)
        });
        assert_eq!(count("run.cancelled") + count("run.failed"), 0);
        View {
            is_running: count("run.started") > count("run.finished"),
            waiting: waiting.collect(),
            has_waiter: self.hooks.iter().any(|hook| hook.call.is_none()),
            printed: self.printed.clone(),
            accepted: count("control.accepted"),
            decided_by_rule: resolved.iter().filter(|end| end["data"]["via"] == "policy").count(),
            prompts_sent: count("x.tapline.input.sent"),
        }
    }
}

pub(super) fn play(name: &str, steps: &[Step]) {
    let mut model = Model { keeps_prompt: name == "claude-code", ..Model::default() };
    let mut host = agent(name);
    host.enforce(rules::policy(|case| {
        let is_named =
            |it: &Decision| case.command.as_ref().is_some_and(|line| line.ends_with(it.as_str()));
        [Decision::Allow, Decision::Deny, Decision::Ask].into_iter().find(is_named)
    }));
    let mut terminal = Terminal { host, hooks: Vec::new(), calls: Vec::new(), printed: Vec::new() };
    for (number, step) in steps.iter().enumerate() {
        if model.apply(*step) {
            terminal.play(*step, &model, number);
            assert_eq!(terminal.view(), model.view, "at step {number}, {step:?}");
        }
    }
}
