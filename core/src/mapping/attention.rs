//! Requests for a person, and their ends.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::detail::Setting;
use super::{Draft, Mapper};
use crate::aep::Severity;
use crate::capture::{self, Gate};
use crate::facts::{Change, Facts};
use crate::form::{Choice, Field, Form, Kind};
use crate::json::Object;
use crate::limits;
use crate::moment::{Ask, Permission, Wants};
use crate::policy::Ruling;

/// An answer, before any gate.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Answer<'a> {
    pub(crate) option: Option<&'a str>,
    pub(crate) text: Option<&'a str>,
    /// Only the form can tell which of the values are typed text.
    pub(crate) values: Option<(&'a Form, &'a Map<String, Value>)>,
}

impl Answer<'_> {
    pub(crate) fn within(self, gate: &Gate<'_>) -> Object {
        Object::new()
            .maybe_text("option", self.option.map(capture::name))
            .maybe_text("text", gate.text(self.text))
            .maybe_value("values", self.values.map(|(form, values)| form.gate(values, gate)))
    }
}

/// How a request ended.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Resolution<'a> {
    /// An option's id, or `allowed`, `answered` or `declined`. `None` if nobody is known to have decided.
    pub(crate) decision: Option<&'static str>,
    /// Where the decision was made, if that is known, and by whom.
    pub(crate) via: Option<&'static str>,
    pub(crate) by: Option<&'a str>,
    pub(crate) ruling: Option<&'a Ruling>,
    /// tapline lost sight of it.
    pub(crate) is_inferred: bool,
}

impl Mapper {
    /// Its prompt says in words all that the detail says, for consumers that know only AEP.
    /// `respond_via` is `control`, or `oob` if only the agent's own interface can answer it.
    pub(crate) fn request<'a>(
        &self,
        ask: &'a Ask,
        respond_via: Option<&str>,
        setting: &Setting<'_>,
    ) -> Draft<'a> {
        let gate = self.attention_gate();
        let (subject, data) = match &ask.wants {
            Wants::Permission(asked) => {
                (capture::name(&asked.action), self.permission(asked, setting, &gate))
            }
            Wants::Answers(form) | Wants::Suggestion(form) => {
                (&*ask.id, self.form(form, setting, &gate))
            }
        };
        let data = data.any("respond_via", respond_via.as_slice());
        Draft::new("attention.requested", Severity::Notice, data, &gate).about(subject)
    }

    pub(crate) fn answered(
        &self,
        answer: Answer<'_>,
        by: &str,
        ruling: Option<&Ruling>,
    ) -> Draft<'static> {
        let gate = self.attention_gate();
        let data =
            Object::new().object("answer", &answer.within(&gate)).text("by", capture::name(by));
        // AEP's `via` has no word for a rule.
        let data = match ruling {
            Some(ruling) => data.text("rule", &ruling.rule),
            None => data.text("via", "control"),
        };
        Draft::new("attention.answered", Severity::Notice, data, &gate)
    }

    pub(crate) fn resolved(&self, resolution: Resolution<'_>) -> Draft<'static> {
        let is_answered = resolution.decision.is_some_and(|decision| decision != "declined");
        let ruling = resolution.ruling;
        let by_people = if is_answered { "answered" } else { "dismissed" };
        let data = Object::new()
            .text("resolution", ruling.map_or(by_people, |_| "auto"))
            .maybe_text("decision", resolution.decision)
            .maybe_text("via", ruling.map(Ruling::via).or(resolution.via))
            .maybe_text("by", resolution.by.map(capture::name))
            .maybe_text("rule", ruling.map(|ruling| &ruling.rule))
            .maybe_text("digest", ruling.map(|ruling| &ruling.digest))
            .flag("inferred", resolution.is_inferred);
        Draft::new("attention.resolved", Severity::Notice, data, &self.attention_gate())
    }

    pub(crate) fn timed_out(&self) -> Draft<'static> {
        Draft::new("attention.timeout", Severity::Notice, Object::new(), &self.attention_gate())
    }

    fn permission(&self, asked: &Permission, setting: &Setting<'_>, gate: &Gate<'_>) -> Object {
        let action = capture::name(&asked.action);
        let what = in_words(asked, setting, &self.attention_gate().sharing(limits::TEXT_BYTES));
        let mut prompt = match gate.text(Some("")) {
            None => format!("{} requests permission: {action}", self.profile.name),
            Some(_) if what.is_empty() => format!("Permission requested: {action}"),
            Some(_) => format!("Permission requested: {action} — {what}"),
        };
        prompt += &setting.in_words(gate);
        let offers_always = asked.offers_always() && !asked.grants.is_empty();
        if let Some(grants) = gate.text(offers_always.then(|| asked.grants.join(", ")).as_deref()) {
            prompt += &format!("\n\"Always allow\" grants: {grants}");
        }

        let data = Object::new().text("kind", "permission").text("prompt", &prompt);
        let options = asked
            .options
            .iter()
            .map(|(id, label)| Object::new().text("id", id).text("label", label));
        if setting.is_answerable { data.list("options", options) } else { data }
    }

    fn form(&self, form: &Form, setting: &Setting<'_>, gate: &Gate<'_>) -> Object {
        let (agent, count) = (self.profile.name, form.fields.len());
        let prompt = gate.text(form.title.as_deref()).unwrap_or_else(|| {
            format!("{agent} asks {count} question{}", if count == 1 { "" } else { "s" }).into()
        });
        let prompt = prompt.into_owned() + &setting.in_words(gate);
        let fields = form.fields.iter().map(|field| field_spec(field, gate));
        Object::new().text("kind", "form").text("prompt", &prompt).list("fields", fields)
    }
}

/// The parts are gated apart, so that a redaction in one cannot hide the next.
fn in_words(asked: &Permission, setting: &Setting<'_>, gate: &Gate<'_>) -> String {
    let facts @ Facts { command, url, files, arguments, .. } = &asked.facts;
    let mut lines = Vec::new();
    let mut say = |lead: &str, text: &str| {
        if !gate.has_cut() {
            lines.extend(gate.text(Some(text)).map(|text| format!("{lead}{text}")));
        }
    };
    let summary = asked.summary.as_ref().or(command.as_ref()).or(url.as_ref());
    let is_unsaid = |resource: &&String| {
        !summary.is_some_and(|all| all.contains(*resource))
            && (*resource != "*" || arguments.is_none())
    };
    summary
        .into_iter()
        .chain(asked.resources.iter().filter(is_unsaid))
        .for_each(|text| say("", text));
    if let (Some(access), Some(tool)) = (facts.access(), &facts.tool) {
        say(&format!("To {access} outside the project, with the tool "), tool);
    }
    setting.other_folder(facts).into_iter().for_each(|folder| say("Runs in: ", folder));
    facts.subagent.iter().for_each(|(_, task)| say("Its task: ", task));
    facts.plan.iter().for_each(|plan| say("", plan));
    for file in files {
        match &file.change {
            Change::Edit if files.len() == 1 && summary.is_some() => {}
            Change::Edit => say("Edits ", &file.path),
            Change::Add => say("Creates ", &file.path),
            Change::Delete => say("Deletes ", &file.path),
            Change::Move(to) => say("Moves ", &format!("{} to {to}", file.path)),
        }
        file.diff.iter().chain(&file.content).for_each(|text| say("", text.trim_end()));
    }
    lines.extend(arguments.clone().and_then(|value| gate.value(value)).map(|value| match value {
        Value::String(text) => text,
        value => value.to_string(),
    }));
    lines.join("\n")
}

fn field_spec(field: &Field, gate: &Gate<'_>) -> Object {
    let label = gate.text(Some(&field.label));
    let spec =
        Object::new().text("id", &field.id).text("label", label.as_deref().unwrap_or(&field.id));
    let spec = spec.flag("required", field.required);
    match &field.kind {
        Kind::Text => spec.text("type", "string"),
        Kind::Boolean => spec.text("type", "boolean"),
        Kind::Number { min, max, .. } => {
            spec.text("type", "number").maybe_value("min", *min).maybe_value("max", *max)
        }
        Kind::Select { choices, multi, other } => {
            let labelled = choices.iter().zip(labels(choices, gate));
            let choices = labelled
                .map(|(choice, label)| Object::new().text("id", &choice.id).text("label", &label));
            spec.text("type", "select")
                .flag("multi", *multi)
                .flag("other", *other)
                .list("choices", choices)
        }
    }
}

/// Choices that redaction makes look alike get their number, and an address its two initials.
fn labels(choices: &[Choice], gate: &Gate<'_>) -> Vec<String> {
    let gated =
        |choice: &Choice| gate.text(Some(&choice.label)).map_or(choice.id.clone(), String::from);
    let labels: Vec<_> = choices.iter().map(gated).collect();
    let mut counts = BTreeMap::<&str, usize>::new();
    labels.iter().for_each(|label| *counts.entry(label).or_default() += 1);
    let distinct = choices.iter().zip(&labels).map(|(choice, label)| {
        if counts[label.as_str()] == 1 || *label == choice.label {
            return label.clone();
        }
        let address = choice.label.split([' ', '<', '(']).find_map(|word| word.split_once('@'));
        let initials =
            address.filter(|_| !label.contains("[REDACTED:secret]")).and_then(|(name, host)| {
                Some(format!(": {}…@{}…", name.chars().next()?, host.chars().next()?))
            });
        format!("{label} (choice {}{})", choice.id, initials.unwrap_or_default())
    });
    distinct.collect()
}
