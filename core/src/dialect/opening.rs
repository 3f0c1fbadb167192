//! The requests that open a session on OpenCode or Kilo, in which the agent asks before it acts.
//!
//! By default these agents allow everything. A session's own rules come after the agent's and the
//! last match wins, so the agent's are said again, with only each blanket allow made an ask.

use serde_json::{Value, json};

use super::Generation;
use super::routes::encode;
use super::values::{list, word};
use crate::refusal::Refusal;
use crate::tasks::{Task, TaskMode};
use crate::{Profile, Request};

/// The permissions of both generations. A subagent has none of its parent's rules, so it is asked for.
const ALWAYS_ASKED: [&str; 5] = ["bash", "shell", "webfetch", "task", "subagent"];

impl Generation {
    /// Lists the agents, the default first. That also loads the folder's plugins.
    pub(crate) fn agents(self, profile: &Profile, folder: &str) -> Request {
        match self {
            Self::Two => {
                Request::get(format!("/api/agent?location%5Bdirectory%5D={}", encode(folder)))
            }
            _ => Request::get("/agent").within(profile, Some(folder)),
        }
    }

    /// The request, and the settings that the session's first prompt has to name.
    pub(crate) fn open(
        self,
        profile: &Profile,
        task: &Task,
        agents: &Value,
    ) -> Result<(Request, Value), Refusal> {
        let (all, name) =
            if self == Self::Two { (&agents["data"], "id") } else { (agents, "name") };
        let mut usable = list(all).filter(|it| it["mode"] != "subagent" && it["hidden"] != true);
        let agent = usable.find(|it| task.mode != TaskMode::Plan || it[name] == "plan");
        let agent = agent.ok_or(Refusal::UNKNOWN_MODE)?;
        let unnamed = || Refusal::BAD_MODEL.because("write it as PROVIDER/MODEL");
        let model =
            task.model.as_deref().map(|it| it.split_once('/').ok_or_else(unnamed)).transpose()?;
        let rules = self.rules(agent, task.mode);
        let (request, body) = match self {
            Self::Two => {
                let model = model.map(|(provider, id)| json!({ "providerID": provider, "id": id }));
                let location = json!({ "directory": task.folder });
                let body = json!({ "location": location, "agent": agent[name], "model": model, "permissions": rules });
                (Request::get("/api/session"), body)
            }
            _ => (
                Request::get("/session").within(profile, Some(&task.folder)),
                json!({ "permission": rules }),
            ),
        };
        let mut request = Request { method: "POST", body: body.to_string(), ..request };
        request.headers.push(("content-type", "application/json".into()));
        let model = model.map(|(provider, id)| json!({ "providerID": provider, "modelID": id }));
        Ok((request, json!({ "agent": agent[name], "model": model })))
    }

    fn rules(self, agent: &Value, mode: TaskMode) -> Vec<Value> {
        let [all, what, pattern, effect] = match self {
            Self::Two => ["permissions", "action", "resource", "effect"],
            _ => ["permission", "permission", "pattern", "action"],
        };
        let mut rules = Vec::new();
        for asked in ALWAYS_ASKED.into_iter().chain((mode != TaskMode::Edits).then_some("edit")) {
            rules.push(json!({ what: asked, pattern: "*", effect: "ask" }));
            for rule in list(&agent[all]).filter(|rule| covers(word(&rule[what]), asked)) {
                let is_blanket = rule[pattern] == "*" && rule[effect] == "allow";
                let kept = if is_blanket { "ask" } else { word(&rule[effect]) };
                rules.push(json!({ what: asked, pattern: rule[pattern], effect: kept }));
            }
        }
        rules.dedup();
        rules
    }
}

/// The id in the answer to [`Generation::open`].
pub(crate) fn session(opened: &Value) -> Option<&str> {
    opened["id"].as_str().or(opened["data"]["id"].as_str())
}

fn covers(name: &str, permission: &str) -> bool {
    match name.split_once('*') {
        Some((start, end)) => permission.starts_with(start) && permission.ends_with(end),
        None => name == permission,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_blanket_allow_becomes_an_ask_and_every_deny_stays_in_its_place() {
        let rule = |what, pattern, action| json!({ "permission": what, "pattern": pattern, "action": action });
        let own = [
            rule("*", "*", "allow"),
            rule("bash", "rm *", "deny"),
            rule("ba*", "ls *", "allow"),
            rule("edit", "*", "deny"),
        ];
        let told = |mode, what: &str| {
            let rules = Generation::One.rules(&json!({ "permission": own }), mode);
            let rules = rules.iter().filter(|rule| rule["permission"] == what);
            Vec::from_iter(
                rules.map(|it| format!("{} {}", word(&it["action"]), word(&it["pattern"]))),
            )
        };
        assert_eq!(told(TaskMode::Ask, "bash"), ["ask *", "deny rm *", "allow ls *"]);
        assert_eq!(told(TaskMode::Plan, "edit"), ["ask *", "deny *"]);
        assert_eq!(told(TaskMode::Edits, "edit"), [""; 0]);
    }
}
