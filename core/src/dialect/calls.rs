//! What OpenCode's and Kilo's asks and tool calls would do.

use serde_json::Value;

use super::values::member;
use crate::facts::{Act, Change, Facts, File, hunks, replacement, starts_empty};

/// What an ask tells by itself.
pub(super) fn of_ask(action: &str, resources: &[String], metadata: &Value) -> Facts {
    let mut facts = Facts {
        kind: kind(action),
        is_outside: action == "external_directory",
        ..Facts::default()
    };
    let path = member(metadata, &["filepath", "filePath"]);
    facts.command = member(metadata, &["command"]);
    // Kilo asks for the commands of a skill all at once.
    if let Some(commands) = metadata["commands"].as_array() {
        facts.command = Some(Vec::from_iter(commands.iter().filter_map(Value::as_str)).join("\n"));
    }
    match (facts.kind, metadata["files"].as_array()) {
        (Act::Edit, Some(files)) => facts.files = files.iter().map(file).collect(),
        (Act::Edit, None) => facts.files.extend(path.map(|_| file(metadata))),
        (Act::Fetch, _) => facts.url = member(metadata, &["url"]),
        (kind, _) if kind == Act::Read || facts.is_outside => {
            facts.paths = path.map_or_else(|| resources.to_vec(), |path| vec![path]);
        }
        _ => {}
    }
    facts
}

pub(super) fn add_call(facts: &mut Facts, tool: &str, arguments: Value) {
    let argument = |names: &[&str]| member(&arguments, names);
    if facts.is_outside {
        facts.kind = kind(tool);
    }
    let path = argument(&["filePath", "path"]);
    let mut says_all = kind(tool) == facts.kind;
    match facts.kind {
        _ if !says_all => {}
        Act::Shell => {
            facts.command = facts.command.take().or(argument(&["command"]));
            facts.folder = argument(&["workdir", "cwd"]);
            facts.description = argument(&["description"]);
        }
        Act::Edit => {
            let replaced = argument(&["oldString"]).zip(argument(&["newString"]));
            if facts.files.is_empty() {
                facts.files.extend(path.map(|path| File::new(path, Change::Edit)));
            }
            if let [file] = &mut facts.files[..] {
                match argument(&["content"]) {
                    Some(content) if file.diff.is_none() || file.change == Change::Add => {
                        (file.content, file.diff) = (Some(content), None);
                    }
                    _ if file.diff.is_some() => {}
                    _ => {
                        file.diff = replaced.map(|(old, new)| replacement(&old, &new));
                        says_all = arguments["replaceAll"] != true;
                    }
                }
            }
        }
        Act::Read if tool == "read" => {
            facts.paths = path.map_or(facts.paths.clone(), |path| vec![path])
        }
        Act::Fetch => facts.url = facts.url.take().or(argument(&["url"])),
        Act::Subagent => {
            facts.description = argument(&["description"]);
            facts.subagent = argument(&["subagent_type", "agent"]).zip(argument(&["prompt"]));
        }
        Act::Read | Act::Plan | Act::Other => says_all = false,
    }
    if !says_all || !facts.tell_enough() {
        facts.arguments = Some(arguments);
    }
}

/// Of a tool, or of the permission that has its name.
pub(super) fn kind(name: &str) -> Act {
    match name {
        "bash" | "shell" | "background_process" => Act::Shell,
        "edit" | "write" | "patch" | "apply_patch" | "multiedit" => Act::Edit,
        "read" | "list" | "glob" | "grep" => Act::Read,
        "webfetch" => Act::Fetch,
        "task" | "subagent" => Act::Subagent,
        _ => Act::Other,
    }
}

fn file(wire: &Value) -> File {
    let diff = member(wire, &["patch", "diff"]).as_deref().and_then(hunks);
    let change = match (member(wire, &["movePath"]), member(wire, &["type", "status"]).as_deref()) {
        (Some(to), _) => Change::Move(to),
        (_, Some("add" | "added")) => Change::Add,
        (_, Some("delete" | "deleted")) => Change::Delete,
        (_, None) if diff.as_deref().is_some_and(starts_empty) || wire["exists"] == false => {
            Change::Add
        }
        _ => Change::Edit,
    };
    let path = member(wire, &["filePath", "filepath", "file"]).unwrap_or_default();
    File { path, change, diff, content: member(wire, &["content"]), ..File::default() }
}
