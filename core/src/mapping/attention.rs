//! Requests for a person, and their ends.

use serde_json::{Map, Value};

use super::{Draft, Mapper};
use crate::aep::Severity;
use crate::capture::{self, Gate};
use crate::form::{Field, Form, Kind};
use crate::json::Object;
use crate::moment::{Ask, Carrier, Permission, Wants};

/// The ids and labels of a permission's answers. The last one refuses.
pub(crate) type Options = &'static [(&'static str, &'static str)];

pub(crate) const REPLY_OPTIONS: Options =
    &[("once", "Allow once"), ("always", "Always allow"), ("reject", "Reject")];
/// A hook can only allow or deny: it has no way to say "always".
pub(crate) const HOOK_OPTIONS: Options = &[("allow", "Allow"), ("deny", "Deny")];

/// How a request says that it can be answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answering {
    Undeclared,
    Control,
    /// Only in the agent's own interface.
    Elsewhere,
}

/// What only the session can add to a permission's prompt.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Detail<'a> {
    /// The whole command of the call that asks.
    pub(crate) command: Option<&'a str>,
}

/// A person's answer, before any gate.
#[derive(Debug, Clone, Default)]
pub(crate) struct Answer {
    pub(crate) option: Option<String>,
    pub(crate) text: Option<String>,
    /// Only the form can tell which of the values are typed text.
    pub(crate) values: Option<(Form, Map<String, Value>)>,
}

impl Answer {
    pub(crate) fn within(&self, gate: &Gate<'_>) -> Object {
        let answer = Object::new()
            .maybe_text("option", self.option.as_deref().map(capture::name))
            .maybe_text("text", gate.text(self.text.as_deref()));
        match &self.values {
            Some((form, values)) => answer.value("values", &form.gate(values, gate)),
            None => answer,
        }
    }
}

impl Mapper {
    pub(crate) fn request<'a>(
        &self,
        ask: &'a Ask<'_>,
        answering: Answering,
        detail: Option<Detail<'_>>,
    ) -> Draft<'a> {
        let gate = self.attention_gate();
        let (subject, data) = match &ask.wants {
            Wants::Permission(asked) => {
                (capture::name(&asked.action), self.permission(asked, answering, detail, &gate))
            }
            Wants::Answers(form) => (&*ask.id, self.form(form, &gate)),
        };
        let data = match answering {
            Answering::Undeclared => data,
            Answering::Control => data.value("respond_via", &["control"]),
            Answering::Elsewhere => data.value("respond_via", &["oob"]),
        };
        Draft::new("attention.requested", Severity::Notice, data, &gate).about(subject)
    }

    pub(crate) fn answered(&self, answer: &Answer, by: &str) -> Draft<'static> {
        let gate = self.attention_gate();
        let data = Object::new()
            .object("answer", &answer.within(&gate))
            .text("by", capture::name(by))
            .text("via", "control");
        Draft::new("attention.answered", Severity::Notice, data, &gate)
    }

    pub(crate) fn resolved(&self, resolution: &str) -> Draft<'static> {
        let data = Object::new().text("resolution", resolution);
        Draft::new("attention.resolved", Severity::Notice, data, &self.attention_gate())
    }

    pub(crate) fn timed_out(&self) -> Draft<'static> {
        Draft::new("attention.timeout", Severity::Notice, Object::new(), &self.attention_gate())
    }

    fn permission(
        &self,
        asked: &Permission<'_>,
        answering: Answering,
        detail: Option<Detail<'_>>,
        gate: &Gate<'_>,
    ) -> Object {
        let action = capture::name(&asked.action);
        let summary = asked.summary.as_deref().or(detail.and_then(|detail| detail.command));
        let unsaid = asked
            .resources
            .iter()
            .filter(|resource| !summary.is_some_and(|all| all.contains(&***resource)));
        let what = lines(summary.into_iter().chain(unsaid.map(|resource| &**resource)));

        // The parts are gated apart, so that neither a cut nor a redaction in one hides the other.
        let prompt = match gate.text(Some(&what)) {
            None => format!("{} requests permission: {action}", self.agent),
            Some(what) if what.is_empty() => format!("Permission requested: {action}"),
            Some(what) => format!("Permission requested: {action} — {what}"),
        };
        let offers_always =
            detail.is_some() && asked.carrier != Carrier::Hook && !asked.grants.is_empty();
        let grants = offers_always
            .then(|| asked.grants.iter().map(|grant| &**grant).collect::<Vec<_>>().join(", "));
        let prompt = match gate.text(grants.as_deref()) {
            Some(grants) => format!("{prompt}\n\"Always allow\" grants: {grants}"),
            None => prompt,
        };

        let data = Object::new().text("kind", "permission").text("prompt", &prompt);
        if answering != Answering::Control {
            return data;
        }
        let options = if asked.carrier == Carrier::Hook { HOOK_OPTIONS } else { REPLY_OPTIONS };
        data.list(
            "options",
            options.iter().map(|(id, label)| Object::new().text("id", id).text("label", label)),
        )
    }

    fn form(&self, form: &Form, gate: &Gate<'_>) -> Object {
        let count = form.fields.len();
        let prompt = gate.text(form.title.as_deref()).unwrap_or_else(|| {
            format!("{} asks {count} question{}", self.agent, if count == 1 { "" } else { "s" })
                .into()
        });
        let fields = form.fields.iter().map(|field| field_spec(field, gate));
        Object::new().text("kind", "form").text("prompt", &prompt).list("fields", fields)
    }
}

fn lines<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    parts.collect::<Vec<_>>().join("\n")
}

fn field_spec(field: &Field, gate: &Gate<'_>) -> Object {
    let labelled = |id: &str, label: &str| {
        Object::new().text("id", id).text("label", gate.text(Some(label)).as_deref().unwrap_or(id))
    };
    let flag = |spec: Object, key, set: bool| if set { spec.value(key, &true) } else { spec };
    let spec = flag(labelled(&field.id, &field.label), "required", field.required);
    match &field.kind {
        Kind::Text => spec.text("type", "string"),
        Kind::Boolean => spec.text("type", "boolean"),
        Kind::Number { min, max, .. } => [("min", min), ("max", max)].into_iter().fold(
            spec.text("type", "number"),
            |spec, (key, bound)| match bound {
                Some(bound) => spec.value(key, bound),
                None => spec,
            },
        ),
        Kind::Select { choices, multi, other } => {
            flag(flag(spec.text("type", "select"), "multi", *multi), "other", *other)
                .list("choices", choices.iter().map(|choice| labelled(&choice.id, &choice.label)))
        }
    }
}
