//! The hooks that run before a call: what they tell of it, and what they print to stop it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::hooks::{self, Event};
use super::{calls, text};
use crate::Profile;
use crate::facts::{Act, Facts};
use crate::moment::Permission;
use crate::policy::Screen;
use crate::profile::Hooked;

/// Only what a judgement needs, so that nothing odd in the rest of a payload can hide the call.
#[derive(Deserialize)]
pub(crate) struct Call {
    #[serde(rename = "cwd")]
    pub(crate) folder: Option<String>,
    #[serde(default, alias = "toolName")]
    tool_name: String,
    #[serde(default, alias = "toolArgs", alias = "toolInput")]
    tool_input: Value,
    #[serde(rename = "tool_use_id")]
    pub(crate) id: Option<String>,
}

impl Screen {
    /// `None` unless the agent's hook of this name can stop a call.
    pub fn of(profile: &Profile, event: &str) -> Option<Self> {
        let event = Event::named(event);
        matches!(event, Event::BeforeTool | Event::Permission)
            .then(|| Self { profile: *profile, is_request: event == Event::Permission })
    }

    pub(crate) fn deny(&self, reason: &str) -> String {
        match self.profile.hooked().filter(|_| self.is_request) {
            Some(agent) => hooks::denial(agent, reason).stdout,
            None => self.decide("deny", reason),
        }
    }

    /// `None` if the hook cannot bring up a prompt. Codex 0.177 fails one that tries, and runs the call.
    pub(crate) fn ask(&self, reason: &str) -> Option<String> {
        (!self.is_request && self.profile.hooked() != Some(Hooked::Codex))
            .then(|| self.decide("ask", reason))
    }

    pub(crate) fn precedes_ask(&self) -> bool {
        self.profile.hooked() == Some(Hooked::Qwen) && self.is_request
    }

    /// Whether the agent's own prompt comes before this hook, if it comes at all.
    pub fn follows_prompt(&self) -> bool {
        self.profile.hooked() == Some(Hooked::Qwen) && !self.is_request
    }

    fn decide(&self, decision: &str, reason: &str) -> String {
        let mut said =
            json!({ "permissionDecision": decision, "permissionDecisionReason": reason });
        match self.profile.hooked() {
            // The plugin calls a courier as a hook would.
            None | Some(Hooked::Gemini) => json!({ "decision": decision, "reason": reason }),
            Some(Hooked::Copilot) => said,
            Some(Hooked::Claude | Hooked::Codex | Hooked::Qwen) => {
                said["hookEventName"] = "PreToolUse".into();
                json!({ "hookSpecificOutput": said })
            }
        }
        .to_string()
    }
}

impl Call {
    pub(crate) fn read(payload: &[u8]) -> Option<Self> {
        serde_json::from_str(&text(payload).ok()?).ok()
    }

    pub(crate) fn in_line(json: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Line {
            payload: Call,
        }
        serde_json::from_str(json).ok().map(|Line { payload }| payload)
    }

    /// What it would ask, if it asked. `None` for a question.
    pub(crate) fn permission(&self, profile: &Profile) -> Option<Box<Permission>> {
        let Self { folder, tool_name: tool, tool_input: input, .. } = self;
        if let Some(agent) = profile.hooked() {
            let input = hooks::unquoted(input.clone());
            return hooks::permission(agent, tool, &input, folder.as_deref());
        }
        let mut facts =
            Facts { kind: calls::kind(tool), tool: Some(tool.clone()), ..Facts::default() };
        if let Some(patch) = input["patchText"].as_str().filter(|_| facts.kind == Act::Edit) {
            // Its patches have Codex's form.
            facts.files = hooks::patch(patch);
        }
        calls::add_call(&mut facts, tool, input.clone());
        let summary = facts.files.first().map(|file| &file.path).or(facts.paths.first()).cloned();
        let asked = Permission { summary, ..Permission::allow_or_deny(tool, facts) };
        (tool != "question").then(|| Box::new(asked))
    }
}
