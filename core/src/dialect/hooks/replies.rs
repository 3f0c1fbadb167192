//! What a hook must print for its agent to allow, deny, stop or go on.

use serde_json::{Value, json};

use super::asks::OpenAsk;
use super::{Event, Inbox, Line, calls};
use crate::dialect::Action;
use crate::profile::Hooked;

const DENIED: &str = "The user denied this.";
const STOPPED: &str = "The user stopped this run.";

#[derive(Debug, Default)]
pub(crate) struct Output {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    pub(crate) code: u8,
}

impl From<Value> for Output {
    fn from(json: Value) -> Self {
        Self { stdout: json.to_string(), ..Self::default() }
    }
}

/// The answer to a held ask.
pub(super) fn answer(agent: Hooked, ask: &OpenAsk, action: &Action) -> Output {
    let decision = match action {
        Action::Decide { decision: "always", .. } => {
            json!({ "behavior": "allow", "updatedPermissions": ask.suggestions })
        }
        // Claude Code ignores a bare allow of a plan.
        Action::Decide { decision, .. } if calls::is_plan(&ask.tool) && *decision != "deny" => {
            let mode = match *decision {
                "accept-edits" => "acceptEdits",
                "ask-edits" => "default",
                _ => ask.earlier_mode,
            };
            let mode = json!({ "type": "setMode", "mode": mode, "destination": "session" });
            json!({ "behavior": "allow", "updatedInput": ask.input, "updatedPermissions": [mode] })
        }
        Action::Decide { decision: "allow", .. } => json!({ "behavior": "allow" }),
        Action::Answer { answers: Some(Value::Object(answers)), .. } => {
            let joined = answers.iter().map(|(question, answer)| {
                let picks = answer.as_array().map_or(std::slice::from_ref(answer), Vec::as_slice);
                (
                    question.clone(),
                    Vec::from_iter(picks.iter().filter_map(Value::as_str)).join(", "),
                )
            });
            let input = json!({ "questions": ask.input["questions"], "answers": joined.collect::<Value>() });
            json!({ "behavior": "allow", "updatedInput": input })
        }
        Action::Decide { reason: Some(reason), .. } => return denial(agent, reason),
        _ => return denial(agent, DENIED),
    };
    permission(agent, decision)
}

/// Whether hooks can end a run at all. Codex's can only refuse its calls, one after another.
pub(super) fn can_cancel(agent: Hooked) -> bool {
    agent != Hooked::Codex
}

/// What a permission hook prints to stop the run, and whether that alone does it.
pub(super) fn deny_and_stop(agent: Hooked) -> (Output, bool) {
    let stops = matches!(agent, Hooked::Claude | Hooked::Copilot);
    let mut decision = json!({ "behavior": "deny", "message": STOPPED });
    if stops {
        decision["interrupt"] = true.into();
    }
    (permission(agent, decision), stops)
}

/// The same for any hook. `None` if this one can do nothing towards it.
pub(super) fn stop(agent: Hooked, line: &Line<'_>) -> Option<(Output, bool)> {
    let mut halt = json!({ "continue": false, "stopReason": STOPPED });
    let stops = match (agent, line.event()) {
        (_, Event::Permission) => return Some(deny_and_stop(agent)),
        // Without the deny the tool still runs.
        (Hooked::Claude, Event::BeforeTool) => {
            halt["hookSpecificOutput"] = json!({
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": STOPPED,
            });
            true
        }
        (Hooked::Claude, Event::AfterTool | Event::AfterBatch) => true,
        (Hooked::Gemini, Event::BeforeTool | Event::AfterTool) => true,
        // That fails the tool. The prompt's hook fires again after its result, and can end the turn.
        (Hooked::Qwen, Event::BeforeTool) => false,
        (Hooked::Qwen, Event::Prompt) if line.payload.submitted_prompt.is_none() => true,
        _ => return None,
    };
    Some((halt.into(), stops && !line.is_subagents()))
}

/// What a hook that waits at the end of a turn gives, to begin the next.
pub(super) fn follow_up(agent: Hooked, text: &str) -> Output {
    match agent {
        Hooked::Claude => Output { stderr: text.to_owned(), code: 2, ..Output::default() },
        _ => json!({ "decision": "block", "reason": text }).into(),
    }
}

/// The lines that give a message to a session of Claude Code or Qwen Code. `id` is random.
pub(super) fn message(agent: Hooked, inbox: &Inbox, to: &str, text: &str, id: [u64; 2]) -> String {
    let mut proof = json!({ "type": "auth", "token": inbox.token });
    let mut message = json!({ "type": "user", "message": { "role": "user", "content": text } });
    if agent == Hooked::Qwen {
        (proof["msgV"], message["msgV"]) = (1.into(), 1.into());
        (message["msgId"], message["toSessionId"]) = (uuid(id).into(), to.into());
    }
    format!("{proof}\n{message}\n")
}

fn uuid(random: [u64; 2]) -> String {
    let digits = format!("{:016x}{:016x}", random[0], random[1]);
    let part = |start, end| &digits[start..end];
    format!("{}-{}-4{}-8{}-{}", part(0, 8), part(8, 12), part(13, 16), part(17, 20), part(20, 32))
}

/// What a permission hook prints to refuse.
pub(crate) fn denial(agent: Hooked, reason: &str) -> Output {
    permission(agent, json!({ "behavior": "deny", "message": reason }))
}

fn permission(agent: Hooked, decision: Value) -> Output {
    match agent {
        Hooked::Copilot => decision,
        _ => json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } }),
    }
    .into()
}
