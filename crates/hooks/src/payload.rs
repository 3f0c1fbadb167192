//! An agent's payload, read into the one portable object that handlers get.
//!
//! Fields are decoded one by one, so that something odd elsewhere in a payload (deep nesting, half
//! a surrogate pair) cannot hide a tool call from a guard.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use serde_json::value::RawValue;

use crate::agent::{Agent, Quirk};
use crate::event::Event;
use crate::table::TOOL_FAILURE;
use crate::tool::{Tool, ToolKind};

const SESSION_FIELDS: &[&str] = &["session_id", "sessionId", "conversation_id"];
const PATH_FIELDS: &[&str] = &["file_path", "filePath", "path", "absolute_path", "notebook_path"];
const PATCH_FIELDS: &[&str] = &["command", "patchText", "patch", "input"];
const PATCH_HEADERS: &[&str] =
    &["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// What an agent sent on stdin. The default stands for one that could not be read.
#[derive(Default)]
pub(crate) struct Payload<'a> {
    native: Option<&'a RawValue>,
    fields: Fields<'a>,
}

#[derive(Serialize)]
struct Portable<'a> {
    agent: &'a str,
    event: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    paths: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
    native: Option<&'a RawValue>,
}

impl<'a> Payload<'a> {
    pub(crate) fn parse(text: &'a str) -> serde_json::Result<Self> {
        let text = text.trim_start_matches(crate::files::BOM).trim();
        let text = if text.is_empty() { "{}" } else { text };
        Ok(Self { fields: serde_json::from_str(text)?, native: Some(serde_json::from_str(text)?) })
    }

    pub(crate) fn has(&self, field: &str) -> bool {
        self.fields.raw(&[field]).is_some()
    }

    pub(crate) fn json_of(&self, field: &str) -> Option<&str> {
        self.fields.raw(&[field]).map(RawValue::get)
    }

    pub(crate) fn prompt(&self, agent: &Agent) -> Option<String> {
        let prompt = self.fields.text(&["prompt"])?;
        let has_prefix = agent.has(Quirk::PrefixesPrompt) && prompt.starts_with("<hook_context>");
        match prompt.split_once("</hook_context>\n\n") {
            Some((_, typed)) if has_prefix => Some(typed.to_owned()),
            _ => Some(prompt),
        }
    }

    pub(crate) fn tool(&self, agent: &Agent) -> Option<Tool> {
        Some(Tool::new(agent, self.fields.text(&["tool_name", "toolName"])?))
    }

    /// Whether this turn exists only because a stop was refused.
    pub(crate) fn follows_refused_stop(&self) -> bool {
        let flag = self.fields.raw(&["stop_hook_active", "loop_count"]);
        flag.is_some_and(|flag| !matches!(flag.get(), "false" | "0" | "null"))
    }

    /// The agent's own name for the event, where it says.
    pub(crate) fn native_event(&self) -> Option<String> {
        self.fields.text(&["hook_event_name"])
    }

    /// The folder in which the agent is working.
    pub(crate) fn folder(&self) -> Option<PathBuf> {
        self.fields.text(&["cwd"]).map(PathBuf::from)
    }

    /// The tool's shell command, and the absolute paths of its files.
    pub(crate) fn call(&self, agent: &Agent, root: &Path) -> (Option<String>, Vec<String>) {
        let kind = self.tool(agent).map(|tool| tool.kind);
        let raw_input = self.fields.raw(&["tool_input", "toolArgs"]);
        // Copilot sends a patch, and in older versions all arguments, as one string.
        let input_text = raw_input.and_then(decode_text);
        let input_json = input_text.as_deref().or(raw_input.map(RawValue::get));
        let input: Fields =
            input_json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();

        let mut paths = Vec::from_iter(input.text(PATH_FIELDS));
        if paths.is_empty() && kind == Some(ToolKind::Patch) {
            let patch = input.text(PATCH_FIELDS).or(input_text.clone());
            paths = patched_paths(&patch.unwrap_or_default());
        }
        let base = root.join(self.folder().unwrap_or_default());
        for path in &mut paths {
            *path = base.join(&path).to_string_lossy().into_owned();
        }
        (input.text(&["command", "cmd"]).filter(|_| kind == Some(ToolKind::Shell)), paths)
    }

    /// The line of JSON that a handler reads.
    pub(crate) fn portable(&self, agent: &Agent, event: Event, root: &Path) -> String {
        let tool = self.tool(agent);
        let (command, paths) = self.call(agent, root);
        let portable = Portable {
            agent: agent.name,
            event: event.name(),
            session: self.fields.text(SESSION_FIELDS),
            prompt: self.prompt(agent).filter(|_| event == Event::UserPromptSubmit),
            tool: tool.as_ref().map(|tool| tool.kind.names()[0]),
            tool_name: tool.as_ref().map(|tool| tool.name.as_str()),
            command,
            path: paths.first(),
            paths: &paths,
            failed: self.native_event().is_some_and(|name| name == TOOL_FAILURE),
            native: self.native,
        };
        serde_json::to_string(&portable).unwrap_or_default() + "\n"
    }
}

fn patched_paths(patch: &str) -> Vec<String> {
    let named = patch.lines().filter_map(|line| {
        PATCH_HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header))
    });
    named.map(|path| path.trim().to_owned()).collect()
}

/// A JSON object whose values are not yet decoded.
#[derive(Default, Deserialize)]
struct Fields<'a>(#[serde(borrow)] BTreeMap<ByteBuf, &'a RawValue>);

impl<'a> Fields<'a> {
    fn raw(&self, names: &[&str]) -> Option<&'a RawValue> {
        names.iter().find_map(|name| self.0.get(Bytes::new(name.as_bytes())).copied())
    }

    fn text(&self, names: &[&str]) -> Option<String> {
        self.raw(names).and_then(decode_text)
    }
}

/// A JSON string may hold half a surrogate pair, which JavaScript writes and `String` refuses.
fn decode_text(raw: &RawValue) -> Option<String> {
    // A list of numbers would also be read as bytes.
    let json = Some(raw.get()).filter(|json| json.starts_with('"'))?;
    Some(String::from_utf8_lossy(&serde_json::from_str::<ByteBuf>(json).ok()?).into_owned())
}
