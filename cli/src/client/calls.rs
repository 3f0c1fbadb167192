//! Reads the arguments and results of tools, which each agent spells in its own way.

use serde_json::Value;
use similar::TextDiff;

const PATHS: [&str; 5] = ["file_path", "filePath", "absolute_path", "notebook_path", "path"];
const PATCH: &str = "*** Begin Patch";
const PROMPT: &str = "$ ";
const OUTPUTS: [&str; 7] =
    ["stdout", "stderr", "output", "llmContent", "textResultForLlm", "text", "content"];

/// A call's heading, and the lines under it: an edit as a diff, or the rest of a long command.
pub(super) fn read(tool: &str, arguments: &Value) -> (String, Vec<String>) {
    let lines = |text: &str| Vec::from_iter(text.lines().map(str::to_owned));
    let script = member(arguments, &["command", "patchText", "input"]);
    if let Some(patch) = script.and_then(|script| script.trim_start().strip_prefix(PATCH)) {
        return (tool.to_owned(), lines(patch.trim().trim_end_matches("*** End Patch")));
    }
    if let Some(changes) = arguments["changes"].as_array() {
        let change = |change: &Value| {
            let [path, diff] = ["path", "diff"].map(|name| change[name].as_str().unwrap_or(""));
            // Codex gives the whole of a file that it adds or deletes, without marks.
            let mark = match change["kind"]["type"].as_str() {
                Some("add") => "+",
                Some("delete") => "-",
                _ => "",
            };
            let marked = diff.lines().map(|line| format!("{mark}{line}"));
            Vec::from_iter([format!("*** {path}")].into_iter().chain(marked))
        };
        return (tool.to_owned(), changes.iter().flat_map(change).collect());
    }
    if let Some(path) = member(arguments, &PATHS) {
        let edits =
            arguments["edits"].as_array().map_or(std::slice::from_ref(arguments), Vec::as_slice);
        return (format!("{tool} {path}"), edits.iter().flat_map(diff).collect());
    }
    if let Some(command) = arguments["command"].as_str() {
        let (first, rest) = command.split_once('\n').unwrap_or((command, ""));
        return (
            format!("{PROMPT}{first}"),
            rest.lines().map(|line| format!("  {line}")).collect(),
        );
    }
    let subject = member(arguments, &["description", "url", "pattern", "query"]);
    let json = arguments.as_object().filter(|it| !it.is_empty()).map(|_| arguments.to_string());
    let subject = subject.map(str::to_owned).or(json);
    (subject.map_or(tool.to_owned(), |subject| format!("{tool} {subject}")), Vec::new())
}

/// Whether a heading, perhaps after a subagent's name, is a shell command's.
pub(super) fn is_command(heading: &str) -> bool {
    heading.starts_with(PROMPT) || heading.contains(&format!("] {PROMPT}"))
}

/// A result's lines as a terminal would have left them, without escape codes.
pub(super) fn output(result: &Value) -> Vec<String> {
    match result {
        Value::String(text) => {
            // A progress bar writes over its own line.
            let lines = text.trim_end().lines().filter_map(|line| line.rsplit('\r').next());
            lines.map(|line| anstream::adapter::strip_str(line).to_string()).collect()
        }
        Value::Array(parts) => parts.iter().flat_map(output).collect(),
        Value::Object(_) => OUTPUTS.iter().flat_map(|name| output(&result[name])).collect(),
        _ => Vec::new(),
    }
}

/// A replacement, or a whole file's content, with a mark before each line.
fn diff(edit: &Value) -> Vec<String> {
    let old = member(edit, &["old_string", "oldString", "old_str"]).unwrap_or_default();
    let new = member(edit, &["new_string", "newString", "new_str", "content", "file_text"]);
    let [old, new] = [old, new.unwrap_or_default()].map(|text| Vec::from_iter(text.lines()));
    let diff = TextDiff::from_slices(&old, &new);
    diff.iter_all_changes().map(|change| format!("{}{}", change.tag(), change.value())).collect()
}

fn member<'a>(object: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| object[name].as_str())
}
