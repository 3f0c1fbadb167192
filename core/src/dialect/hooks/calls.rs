//! What the tool calls of the agents with hooks would do.

use serde_json::{Value, json};

use crate::dialect::values::{choices, list, member, word};
use crate::facts::{Act, Change, Facts, File, Replacement, hunks, replacement};
use crate::form::{Form, Kind, label};
use crate::moment::{Permission, Wants};
use crate::profile::Hooked;

const FOLDERS: [&str; 4] = ["directory", "dir_path", "workdir", "cwd"];
const PATHS: [&str; 5] = ["file_path", "filePath", "absolute_path", "notebook_path", "path"];

pub(super) fn is_question(tool: &str) -> bool {
    ["AskUserQuestion", "ask_user_question", "ask_user", "request_user_input"].contains(&tool)
}

pub(super) fn is_plan(tool: &str) -> bool {
    kind(tool) == Act::Plan
}

/// What tells a call from another that is open beside it, where hooks give it no id.
pub(super) fn key(input: &Value) -> String {
    member(input, &["command"])
        .or_else(|| member(input, &PATHS))
        .unwrap_or_else(|| input.to_string())
}

/// Some versions of Copilot give the arguments as a string, of JSON or of a patch.
pub(crate) fn unquoted(input: Value) -> Value {
    let Value::String(text) = input else { return input };
    text.parse().unwrap_or_else(|_| json!({ "input": text }))
}

/// `folder` is the one that the call's hook names, which an earlier `cd` may have changed.
pub(super) fn wants(agent: Hooked, tool: &str, input: &Value, folder: Option<&str>) -> Wants {
    let asked = permission(agent, tool, input, folder);
    asked.map_or_else(|| Wants::Answers(questions(input)), Wants::Permission)
}

/// What a call would ask, if it asked. `None` for a question.
pub(crate) fn permission(
    agent: Hooked,
    tool: &str,
    input: &Value,
    folder: Option<&str>,
) -> Option<Box<Permission>> {
    if is_question(tool) {
        return None;
    }
    let facts = facts(agent, tool, input, folder);
    let summary =
        facts.command.clone().or(member(input, &PATHS).filter(|_| facts.kind != Act::Other));
    Some(Box::new(Permission { summary, ..Permission::allow_or_deny(tool, facts) }))
}

/// `suggestions` are what Claude Code would save on "always", which is offered only if all that it
/// would do can be said.
pub(super) fn grants(suggestions: &Value) -> Vec<String> {
    list(suggestions).map(grant).collect::<Option<_>>().unwrap_or_default()
}

fn facts(agent: Hooked, tool: &str, input: &Value, folder: Option<&str>) -> Facts {
    let argument = |names: &[&str]| member(input, names);
    let mut facts = Facts { kind: kind(tool), tool: Some(tool.to_owned()), ..Facts::default() };
    facts.folder = folder.map(str::to_owned);
    match facts.kind {
        Act::Shell => {
            facts.command = argument(&["command"]);
            if let Some(own) = argument(&FOLDERS).filter(|own| !own.is_empty()) {
                facts.folder = Some(resolve(&own, folder));
            }
            facts.description = argument(&["description"]);
            if agent == Hooked::Codex {
                note_network_access(&mut facts);
            }
        }
        Act::Edit if tool == "apply_patch" => {
            facts.files = patch(&argument(&["command", "input"]).unwrap_or_default());
        }
        Act::Edit => facts.files.extend(argument(&PATHS).map(|path| file(path, input))),
        Act::Read => facts.paths.extend(argument(&PATHS)),
        Act::Fetch => facts.url = argument(&["url"]),
        Act::Subagent => {
            facts.description = argument(&["description"]);
            let kind = argument(&["subagent_type", "agent_type", "agent_name"]).unwrap_or_default();
            facts.subagent = argument(&["prompt", "message"]).map(|task| (kind, task));
        }
        Act::Plan => facts.plan = argument(&["plan", "summary"]),
        Act::Other => {}
    }
    let changes_its_reach = ["replace_all", "allow_multiple", "dangerouslyDisableSandbox"];
    if !facts.tell_enough() || changes_its_reach.iter().any(|flag| input[flag] == true) {
        facts.arguments = Some(input.clone()).filter(|input| !input.is_null());
    }
    facts
}

/// `path` as it is seen from `folder`.
pub(crate) fn resolve(path: &str, folder: Option<&str>) -> String {
    match folder.filter(|_| !path.starts_with(['/', '~'])) {
        Some(folder) => {
            format!("{}/{}", folder.trim_end_matches('/'), path.trim_start_matches("./"))
        }
        None => path.to_owned(),
    }
}

/// Codex asks for a connection under the name of the command that wants it. As an argument, the
/// host keeps a rule for that command from allowing it.
fn note_network_access(facts: &mut Facts) {
    let description = facts.description.as_deref().unwrap_or_default();
    if let Some(target) = description.strip_prefix("network-access ") {
        facts.arguments = Some(json!({ "networkAccess": target }));
        facts.description = Some(format!("Network access to {target}, for this command"));
    }
}

pub(crate) fn kind(tool: &str) -> Act {
    match tool.to_ascii_lowercase().replace('_', "").as_str() {
        "bash" | "shell" | "powershell" | "monitor" | "runshellcommand" => Act::Shell,
        "write" | "writefile" | "create" | "edit" | "multiedit" | "replace" | "applypatch" => {
            Act::Edit
        }
        "read" | "readfile" | "view" => Act::Read,
        "webfetch" => Act::Fetch,
        "agent" | "task" | "invokeagent" | "spawnagent" => Act::Subagent,
        "exitplanmode" => Act::Plan,
        _ => Act::Other,
    }
}

fn file(path: String, input: &Value) -> File {
    if let Some(diff) = member(input, &["diff", "fileDiff"]).as_deref().and_then(hunks) {
        return File::of_hunks(path, diff);
    }
    let replaced = |edit: &Value| {
        Some(Replacement {
            old: member(edit, &["old_string", "old_str"])?,
            new: member(edit, &["new_string", "new_str"])?,
            is_everywhere: edit["replace_all"] == true || edit["allow_multiple"] == true,
        })
    };
    let edits = input["edits"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    let replacements: Vec<_> =
        edits.iter().map(replaced).collect::<Option<_>>().unwrap_or_default();
    let diff = replacements
        .iter()
        .map(|edit| replacement(&edit.old, &edit.new))
        .reduce(|all, more| all + &more);
    let content = member(input, &["content", "file_text"]).filter(|_| diff.is_none());
    File { path, change: Change::Edit, diff, content, replacements }
}

/// Codex's own form of patch.
pub(crate) fn patch(text: &str) -> Vec<File> {
    let mut files: Vec<File> = Vec::new();
    for line in text.lines() {
        let header = line.trim().strip_prefix("*** ").filter(|_| !line.starts_with(['+', '-']));
        match (header.map(|it| it.split_once(": ").unwrap_or((it, ""))), files.last_mut()) {
            (Some(("Add File", path)), _) => files.push(File::new(path, Change::Add)),
            (Some(("Delete File", path)), _) => files.push(File::new(path, Change::Delete)),
            (Some(("Update File", path)), _) => files.push(File::new(path, Change::Edit)),
            (Some(("Begin Patch" | "End Patch" | "End of File", _)), _) | (_, None) => {}
            (Some(("Move to", to)), Some(file)) => file.change = Change::Move(to.to_owned()),
            (_, Some(file)) => {
                let start = if line.starts_with("@@") { "" } else { "@@\n" };
                file.diff.get_or_insert_with(|| start.to_owned()).extend([line, "\n"]);
            }
        }
    }
    files
}

fn questions(input: &Value) -> Form {
    let mut form = Form::new(member(input, &["message", "question"]));
    for asked in list(&input["questions"]) {
        let (question, multi) = (word(&asked["question"]), asked["multiSelect"] == true);
        let kind = Kind::Select { choices: choices(asked), multi, other: true };
        form.add(Some(question), label(word(&asked["header"]), question), true, kind);
    }
    form
}

/// One of Claude Code's permission updates, as a clause after "Allows".
fn grant(update: &Value) -> Option<String> {
    let lasts = match update["destination"].as_str()? {
        "session" | "cliArg" => "in this session",
        "localSettings" => "in this project, for good",
        "projectSettings" => "in this project, for good and for everyone who shares it",
        "userSettings" => "in every project, for good",
        _ => return None,
    };
    let rule = |rule: &Value| {
        let tool = rule["toolName"].as_str()?;
        let only = rule["ruleContent"].as_str();
        Some(only.map_or(format!("every `{tool}` call"), |only| format!("`{tool}({only})`")))
    };
    let folder = |folder: &Value| Some(format!("access to `{}`", folder.as_str()?));
    let what: Vec<_> = match (update["type"].as_str()?, update["mode"].as_str()) {
        ("addRules", _) if update["behavior"] == "allow" => {
            list(&update["rules"]).map(rule).collect()
        }
        ("addDirectories", _) => list(&update["directories"]).map(folder).collect(),
        ("setMode", Some("acceptEdits")) => {
            Some(vec!["every edit and file command without asking".to_owned()])
        }
        _ => None,
    }?;
    Some(format!("{} {lasts}", what.join(" and ")))
}
