//! A request as rules see it: raw, and in the same terms for every agent.

use serde_json::Value;

use crate::dialect;
use crate::dialect::values::{list, string, word};
use crate::facts::{Act, Change, Facts, File};
use crate::moment::Permission;

/// Parts of the names of the arguments that are taken for paths.
const PATH_WORDS: [&str; 7] = ["path", "file", "dir", "folder", "source", "dest", "target"];
/// What agents' search tools call the argument that narrows them.
const GLOBS: [&str; 3] = ["glob", "include", "include_pattern"];

/// What an agent asks to do.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Case {
    /// The agent's name in events.
    pub agent: String,
    /// The session's directory.
    pub project: Option<String>,
    /// Where the call runs, if it says.
    pub folder: Option<String>,
    /// Its kind.
    pub act: Act,
    /// The agent's own names for the permission and the tool.
    pub tools: Vec<String>,
    /// The shell line.
    pub command: Option<String>,
    /// What would be fetched.
    pub url: Option<String>,
    /// What would be read or written.
    pub paths: Vec<String>,
    /// The names to which a search is narrowed.
    pub glob: Option<String>,
    /// The call has arguments that may reach past its command, URL or paths.
    pub has_more: bool,
    /// Why no rule may allow it.
    pub doubt: Option<&'static str>,
}

impl Act {
    /// The kind of the tool that some agent calls so, or that is called as its kind is.
    pub fn of_tool(name: &str) -> Self {
        let mut kinds = Self::named(name).into_iter().chain(dialect::kinds_of_tool(name));
        kinds.find(|kind| *kind != Self::Other).unwrap_or_default()
    }
}

impl Case {
    /// A past request, from the data of its `x.tapline.attention.detail`. `None` for a question.
    pub fn recorded(agent: &str, project: Option<&str>, detail: &Value) -> Option<Self> {
        let file = |file: &Value| {
            File::new(word(&file["path"]), string(&file["to"]).map_or(Change::Edit, Change::Move))
        };
        let lacks = |part: &str| list(&detail["incomplete"]).any(|lack| lack == part);
        let facts = Facts {
            kind: Act::named(word(&detail["kind"]))?,
            tool: string(&detail["tool"]),
            folder: string(&detail["folder"]),
            command: string(&detail["command"]),
            url: string(&detail["url"]),
            paths: list(&detail["paths"]).filter_map(string).collect(),
            files: list(&detail["files"]).map(file).collect(),
            arguments: detail.get("arguments").cloned(),
            lacks_arguments: lacks("arguments"),
            ..Facts::default()
        };
        let mut asked = Permission::allow_or_deny(word(&detail["action"]), facts);
        asked.needs_person = detail["person_only"] == true;
        let case = Self::of(agent, project, &asked);
        let mut named = case.command.iter().chain(&case.url).chain(&case.paths);
        let is_hidden = lacks("capture")
            || named.any(|text| text.contains("[REDACTED:") || text.contains("[CUT:"));
        let hidden = is_hidden.then_some("the journal does not have all of it");
        Some(Self { doubt: hidden.or(case.doubt), ..case })
    }

    pub(crate) fn of(agent: &str, project: Option<&str>, asked: &Permission) -> Self {
        let Permission { action, facts, needs_person, .. } = asked;
        let act = facts.kind;
        // OpenCode's `doom_loop` names the tool that loops, and is no call of it.
        let tool = facts.tool.iter().filter(|tool| act != Act::Other && *tool != action);
        let tools: Vec<_> = [action.clone()].into_iter().chain(tool.cloned()).collect();
        let mut paths = facts.paths.clone();
        for file in &facts.files {
            paths.push(file.path.clone());
            if let Change::Move(to) = &file.change {
                paths.push(to.clone());
            }
        }
        facts.arguments.iter().for_each(|all| add_paths(all, false, &mut paths));
        let mut more = facts.arguments.iter();
        let is_foreign = |tool: &String| {
            ["powershell", "write_stdin"].iter().any(|name| tool.eq_ignore_ascii_case(name))
        };
        let doubts = [
            (*needs_person, "the agent lets only a person allow it"),
            (facts.lacks_arguments, "its arguments did not arrive"),
            (tools.iter().any(is_foreign), "it is not a line for a POSIX shell"),
        ];
        Self {
            agent: agent.to_owned(),
            project: project.map(str::to_owned),
            folder: facts.folder.clone(),
            act,
            command: facts.command.clone(),
            url: facts.url.clone(),
            glob: facts.arguments.as_ref().and_then(|all| {
                GLOBS.iter().find_map(|name| all[name].as_str()).map(str::to_owned)
            }),
            // An edit's other arguments say how its files change, but for this one of Codex's.
            has_more: more.any(|all| {
                act != Act::Edit || facts.files.is_empty() || !all["grantRoot"].is_null()
            }),
            doubt: doubts.into_iter().find_map(|(holds, doubt)| holds.then_some(doubt)),
            tools,
            paths,
        }
    }
}

/// serde_json nests no deeper than 128.
fn add_paths(value: &Value, is_named_so: bool, paths: &mut Vec<String>) {
    match value {
        Value::String(path) if is_named_so && !path.is_empty() && !path.contains('\n') => {
            paths.push(path.clone())
        }
        Value::Array(items) => items.iter().for_each(|item| add_paths(item, is_named_so, paths)),
        Value::Object(members) => members.iter().for_each(|(name, member)| {
            let name = name.to_ascii_lowercase();
            let is_text = name.ends_with("text") || name.ends_with("diff");
            add_paths(member, !is_text && PATH_WORDS.iter().any(|word| name.contains(word)), paths)
        }),
        _ => {}
    }
}
