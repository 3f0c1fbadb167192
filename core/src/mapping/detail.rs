//! What a request would approve, as structure.
//!
//! It rides in an event of its own because AEP takes unknown members of a core payload for metadata,
//! which a relay lets through a lower ceiling.

use std::collections::BTreeMap;

use super::{Draft, Mapper};
use crate::aep::Severity;
use crate::capture::{self, Gate};
use crate::facts::{Change, Facts, File};
use crate::form::{Form, Kind};
use crate::json::Object;
use crate::limits;
use crate::moment::{Ask, AskKind, Permission, Wants};

pub(crate) const DETAIL: &str = "x.tapline.attention.detail";
/// A title or a project's name is a line, however long the agent made it.
const NAME_BYTES: usize = 1024;

/// Where a request comes from, and what can be done about it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Setting<'a> {
    pub(crate) directory: Option<&'a str>,
    pub(crate) title: Option<&'a str>,
    pub(crate) is_answerable: bool,
    /// The flags that would make it so.
    pub(crate) remedy: Option<&'static str>,
}

impl Setting<'_> {
    /// Where a call runs, unless that is the session's own folder.
    pub(super) fn other_folder<'a>(&self, facts: &'a Facts) -> Option<&'a str> {
        facts.folder.as_deref().filter(|folder| Some(*folder) != self.directory)
    }

    /// Lines for the end of a prompt.
    pub(super) fn in_words(&self, gate: &Gate<'_>) -> String {
        let line = |(name, text): (&str, Option<String>)| {
            let text = text?.replace(char::is_control, " ");
            Some(format!("\n{name}: {}", &text[..text.floor_char_boundary(NAME_BYTES)]))
        };
        let (project, task) =
            (gate.project(self.directory), gate.text(self.title).map(String::from));
        [("Project", project), ("Task", task)].into_iter().filter_map(line).collect()
    }
}

impl Mapper {
    pub(crate) fn detail(&self, ask: &Ask, setting: &Setting<'_>) -> Draft<'static> {
        // What is hidden in a name makes no request incomplete.
        let names = self.attention_gate().sharing(2 * NAME_BYTES + limits::DIRECTORY_BYTES);
        let gate = self.attention_gate().sharing(limits::DETAIL_BYTES);
        let names_no_folder = ask.permission().is_some_and(|asked| {
            setting.other_folder(&asked.facts).is_none() && !asked.facts.lacks_arguments
        });
        let data = Object::new()
            .text("host", capture::name(&self.host))
            .maybe_text("project", names.project(setting.directory))
            .maybe_text("task", names.text(setting.title))
            .maybe_text("folder", names.text(setting.directory.filter(|_| names_no_folder)))
            .maybe_text("call_id", ask.call.as_deref().map(capture::name))
            .maybe_text("remedy", setting.remedy.filter(|_| !setting.is_answerable));
        let (data, lacks) = match &ask.wants {
            Wants::Permission(asked) => {
                let lacks = match asked.facts.files.len() > limits::FILES_PER_REQUEST {
                    true => Some("cut"),
                    false => (!asked.facts.tell_enough()).then_some("arguments"),
                };
                (self.permission_detail(data, asked, setting, &gate), lacks)
            }
            Wants::Answers(form) | Wants::Suggestion(form) => {
                let data = data
                    .text("kind", "question")
                    .flag("declinable", setting.is_answerable)
                    .flag("optional", ask.kind() == AskKind::Suggestion);
                (with_choices(data, form, &gate), None)
            }
        };
        let mut omissions = gate.omissions();
        omissions.extend(lacks.filter(|lack| !omissions.contains(lack)));
        let draft = Draft::new(DETAIL, Severity::Notice, data.any("incomplete", &omissions), &gate);
        Draft { capture: draft.capture.max(names.honoured()), ..draft }
    }

    fn permission_detail(
        &self,
        data: Object,
        asked: &Permission,
        setting: &Setting<'_>,
        gate: &Gate<'_>,
    ) -> Object {
        let facts @ Facts { tool, command, description, paths, url, .. } = &asked.facts;
        let kind = facts.kind.as_str();
        let always = asked.offers_always().then(|| self.always(asked));
        let paths = paths.iter().take(limits::FILES_PER_REQUEST);
        let command = command.as_deref().or(asked.summary.as_deref().filter(|_| kind == "command"));
        let subagent = |(kind, task): &(String, String)| {
            let data = Object::new().text("type", &gate.text(Some(kind))?);
            Some(data.text("prompt", &gate.text(Some(task))?))
        };
        // The short texts go first, so that a long one cannot leave them no room.
        let data = data
            .text("kind", kind)
            .text("tool", capture::name(tool.as_ref().unwrap_or(&asked.action)))
            .text("action", capture::name(&asked.action))
            .maybe_text("access", facts.access())
            .any("settles", asked.settles)
            .flag("person_only", asked.needs_person)
            .maybe_text("folder", gate.text(setting.other_folder(facts)))
            .maybe_text("always", gate.text(always.as_deref()))
            .maybe_text("url", gate.text(url.as_deref()))
            .any("paths", &Vec::from_iter(paths.filter_map(|path| gate.text(Some(path)))))
            .maybe_text("command", gate.text(command))
            .maybe_text("description", gate.text(description.as_deref()))
            .maybe_value("reasons", (!asked.takes_reason).then_some(false))
            .maybe_object("subagent", facts.subagent.as_ref().and_then(subagent))
            .maybe_text("plan", gate.text(facts.plan.as_deref()));
        with_files(data, &facts.files, gate)
            .maybe_value("arguments", facts.arguments.clone().and_then(|all| gate.value(all)))
    }

    fn always(&self, asked: &Permission) -> String {
        let Permission { action, grants, .. } = asked;
        let Some(lasts) = self.profile.grants_last.or(asked.grants_last) else {
            return format!("Allows {}.", grants.join(", and "));
        };
        match &grants[..] {
            [] => "Allows this request. The agent names nothing that it would remember.".to_owned(),
            _ if grants.iter().any(|grant| grant == "*") => {
                format!("Allows every `{action}` request, whatever it is for, {lasts}.")
            }
            _ => format!(
                "Allows every `{action}` request that matches `{}`, {lasts}.",
                grants.join("` or `")
            ),
        }
    }
}

fn with_files(data: Object, files: &[File], gate: &Gate<'_>) -> Object {
    let named = files.iter().take(limits::FILES_PER_REQUEST).filter_map(|file| {
        let (change, to) = match &file.change {
            Change::Edit => ("edit", None),
            Change::Add => ("add", None),
            Change::Delete => ("delete", None),
            Change::Move(to) => ("move", Some(to.as_str())),
        };
        let named =
            Object::new().text("path", &gate.text(Some(&file.path))?).text("change", change);
        Some((named.maybe_text("to", gate.text(to)), file))
    });
    // Every file is named before any takes room for its text.
    let named: Vec<_> = named.collect();
    let whole = |(named, file): (Object, &File)| {
        let named = named.maybe_text("diff", gate.text(file.diff.as_deref()));
        named.maybe_text("content", gate.text(file.content.as_deref()))
    };
    if named.is_empty() { data } else { data.list("files", named.into_iter().map(whole)) }
}

fn with_choices(data: Object, form: &Form, gate: &Gate<'_>) -> Object {
    let mut described = BTreeMap::<_, BTreeMap<_, _>>::new();
    for field in &form.fields {
        let Kind::Select { choices, .. } = &field.kind else { continue };
        for choice in choices.iter().filter(|choice| !choice.description.is_empty()) {
            if let Some(text) = gate.text(Some(&choice.description)) {
                described.entry(&field.id).or_default().insert(&choice.id, text);
            }
        }
    }
    if described.is_empty() { data } else { data.value("choices", &described) }
}
