//! A tool call, put together from its updates, and what it would do if it asks.

use std::borrow::Cow;

use agent_client_protocol_schema::{
    ContentBlock, Diff, PermissionOption, PermissionOptionId, PermissionOptionKind as OptionKind,
    ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::dialect::hooks::resolve;
use crate::dialect::values::{list, member, word};
use crate::facts::{Act, Change, Facts, File, hunks};
use crate::moment::{DENY, Exit, Fault, Permission, Stage, Text, Tool};

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) id: String,
    name: Option<String>,
    title: Option<String>,
    fields: ToolCall,
    /// Gemini gives no arguments. Its title for a command is that command, where others describe it.
    is_geminis: bool,
    pub(crate) is_refused: bool,
}

impl Call {
    pub(crate) fn new(id: String, is_geminis: bool) -> Self {
        let name = id.rsplit_once("__").filter(|_| is_geminis).map(|(name, _)| name.to_owned());
        let fields = ToolCall::new(id.clone(), "");
        Self { id, name, title: None, fields, is_geminis, is_refused: false }
    }

    /// What an update leaves out stays as it was.
    pub(crate) fn update(&mut self, ToolCallUpdate { mut fields, meta, .. }: ToolCallUpdate) {
        let named = meta.and_then(|meta| Some(meta.get("toolName")?.as_str()?.to_owned()));
        self.name = named.or(self.name.take());
        self.title = fields.title.take().or(self.title.take());
        self.fields.update(fields);
    }

    /// A call that a cancel has cut off is `completed` to some agents.
    pub(crate) fn tool(&self, turn: &str, is_asking: bool, is_cut_off: bool) -> Tool<'static> {
        let raw = |value: &Value| to_raw_value(value).ok().map(Cow::Owned);
        let output = self.fields.raw_output.clone().unwrap_or_else(|| self.words().into());
        let is_whole = is_asking || self.input().is_some() || self.is_geminis;
        let stage = match self.fields.status {
            ToolCallStatus::Completed => {
                let codes = [&output["exitCode"], &output["contents"][0]["exitCode"]];
                let code = codes.into_iter().find_map(Value::as_i64);
                let exit = if is_cut_off { Exit::Killed } else { Exit::with(code) };
                Stage::Completed { output: raw(&output), exit, todos: None }
            }
            ToolCallStatus::Failed => {
                let message = member(&output, &["message"]).unwrap_or(self.words());
                let fault = Fault::new(is_cut_off.then_some("interrupted"), Some(&message));
                Stage::Failed(Fault { is_refusal: self.is_refused, ..fault })
            }
            ToolCallStatus::Pending if !is_whole => Stage::Named,
            _ => Stage::Running,
        };
        let told = || match self.command() {
            Some(command) => json!({ "command": command }),
            None => json!({ "title": self.title }),
        };
        Tool {
            call: Text::owned(&self.id),
            message: Some(Text::owned(turn)),
            subagent: None,
            name: Some(Text::owned(self.name())),
            arguments: raw(&self.input().cloned().unwrap_or_else(told)),
            stage,
            millis: None,
        }
    }

    pub(crate) fn permission(&self, folder: &str, options: &[PermissionOption]) -> Permission {
        let facts = self.facts(folder);
        // After a plan, an agent's "always" chooses a mode, which may be one that never asks.
        let always =
            options.iter().find(|it| it.kind == OptionKind::AllowAlways && facts.kind != Act::Plan);
        let grants = always.map(|option| format!("what the agent calls \"{}\"", option.name));
        let path = facts.paths.first().filter(|_| facts.kind != Act::Other);
        let title = self.title.as_deref().unwrap_or_default();
        let summary = match facts.tell_enough() {
            true => facts.command.as_ref().or(path).cloned(),
            false => Some(format!("{title} {}", self.words()).trim().to_owned()),
        };
        let mut asked = Permission::allow_or_deny(self.name(), facts);
        asked.grant(Vec::from_iter(grants));
        let options = option(options, "allow").map_or(DENY, |_| asked.options);
        Permission { summary, options, takes_reason: false, ..asked }
    }

    fn facts(&self, folder: &str) -> Facts {
        let input = self.input().unwrap_or(&Value::Null);
        let locations = self.fields.locations.iter();
        let mut facts = Facts {
            paths: locations.map(|it| it.path.to_string_lossy().into_owned()).collect(),
            description: member(input, &["description"]),
            ..Facts::default()
        };
        match self.fields.kind {
            ToolKind::Execute => {
                (facts.kind, facts.command) = (Act::Shell, self.command());
                facts.paths.clear();
                facts.folder = member(input, &["directory", "dir_path", "workdir", "cwd"]);
                if self.is_geminis {
                    read_explanation(&self.words(), &mut facts);
                }
                facts.folder =
                    facts.folder.filter(|it| !it.is_empty()).map(|it| resolve(&it, Some(folder)));
            }
            ToolKind::Edit | ToolKind::Move => {
                (facts.kind, facts.files) = (Act::Edit, self.files(input, facts.paths.first()))
            }
            ToolKind::Delete => {
                let deleted = facts.paths.iter().map(|path| File::new(path, Change::Delete));
                (facts.kind, facts.files) = (Act::Edit, deleted.collect());
            }
            ToolKind::Read => facts.kind = Act::Read,
            ToolKind::Fetch => (facts.kind, facts.url) = (Act::Fetch, member(input, &["url"])),
            ToolKind::SwitchMode => {
                let said = Some(self.words()).filter(|words| !words.is_empty());
                (facts.kind, facts.plan) =
                    (Act::Plan, member(input, &["plan", "summary"]).or(said));
            }
            _ => {}
        }
        if !facts.tell_enough() {
            facts.arguments = self.input().cloned();
        }
        facts
    }

    /// Copilot has the whole change only among the arguments.
    fn files(&self, input: &Value, location: Option<&String>) -> Vec<File> {
        if let Some((diff, path)) = hunks(word(&input["diff"])).zip(location) {
            return vec![File::of_hunks(path.clone(), diff)];
        }
        let compared = |content: &ToolCallContent| {
            let ToolCallContent::Diff(Diff { path, old_text, new_text, .. }) = content else {
                return None;
            };
            let mut file = File::new(path.to_string_lossy(), Change::Edit);
            file.content = Some(new_text.clone());
            match old_text.as_deref().filter(|text| !text.is_empty()) {
                Some(old) => drop(file.compare(old.as_bytes())),
                None => file.change = Change::Add,
            }
            Some(file)
        };
        self.fields.content.iter().filter_map(compared).collect()
    }

    fn command(&self) -> Option<String> {
        let input = self.input().unwrap_or(&Value::Null);
        match &input["command"] {
            _ if self.fields.kind != ToolKind::Execute => None,
            words @ Value::Array(_) => shlex::try_join(list(words).map(word)).ok(),
            _ if self.is_geminis => self.title.clone(),
            _ => member(input, &["command", "cmd"]).or_else(|| {
                let lines = input["commands"].as_array()?.iter().map(Value::as_str);
                Some(lines.collect::<Option<Vec<_>>>()?.join("\n"))
            }),
        }
    }

    /// A name is metadata, which a title is not.
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(match self.fields.kind {
            ToolKind::Execute => "shell",
            ToolKind::Edit | ToolKind::Move | ToolKind::Delete => "edit",
            ToolKind::Read => "read",
            ToolKind::Search => "search",
            ToolKind::Fetch => "fetch",
            ToolKind::SwitchMode => "plan",
            _ => "tool",
        })
    }

    fn input(&self) -> Option<&Value> {
        self.fields.raw_input.as_ref().filter(|it| !it.is_null() && **it != json!({}))
    }

    fn words(&self) -> String {
        let texts = self.fields.content.iter().filter_map(|content| match content {
            ToolCallContent::Content(inner) => match &inner.content {
                ContentBlock::Text(text) => Some(&*text.text),
                _ => None,
            },
            _ => None,
        });
        Vec::from_iter(texts).join("\n")
    }
}

/// Gemini's `[in FOLDER] (DESCRIPTION)`. The model writes both, so a second bracket leaves open
/// where the folder ends. As an argument, the whole then keeps any rule from allowing the call.
fn read_explanation(explanation: &str, facts: &mut Facts) {
    let explanation = explanation.trim_end_matches(" [background]");
    let (place, rest) = explanation.split_once(']').unwrap_or_default();
    facts.folder = place.strip_prefix("[in ").map(str::to_owned);
    facts.description =
        rest.strip_prefix(" (").and_then(|it| it.strip_suffix(')')).map(str::to_owned);
    if facts.folder.is_some() && rest.contains(']') {
        facts.arguments = Some(json!({ "where": explanation }));
    }
}

/// The agent's id for one of tapline's answers. Ids differ between agents, and kinds do not.
pub(crate) fn option(options: &[PermissionOption], decision: &str) -> Option<PermissionOptionId> {
    let kind = match decision {
        "allow" => OptionKind::AllowOnce,
        "always" => OptionKind::AllowAlways,
        _ => OptionKind::RejectOnce,
    };
    // Qwen offers the mode from before a plan as one more way to allow it once.
    let mut fitting = options.iter().filter(|option| option.kind == kind);
    let usual = fitting.clone().find(|option| &*option.option_id.0 == "proceed_once");
    usual.or(fitting.next()).map(|option| option.option_id.clone())
}
