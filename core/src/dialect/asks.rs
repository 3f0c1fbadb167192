//! Permissions and questions of every generation. The published types and the wire disagree on
//! their names, so a shape is told by the fields present.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{calls, leniently};
use crate::form::{self, Choice, Form, Kind};
use crate::moment::{Ask, Moment, ONCE_ALWAYS_REJECT, Permission, Text, Wants};

#[derive(Deserialize)]
pub(super) struct AskWire<'a> {
    id: String,
    #[serde(borrow, rename = "sessionID")]
    session: Text<'a>,
    #[serde(rename = "callID")]
    call: Option<String>,
    #[serde(alias = "source")]
    tool: Option<CallWire>,
    title: Option<String>,
    metadata: Option<&'a RawValue>,

    /// The name of what is asked: on 1.x and Kilo, on 1.0, and on 2.
    permission: Option<String>,
    #[serde(rename = "type")]
    early_action: Option<String>,
    action: Option<String>,
    #[serde(alias = "resources")]
    patterns: Option<Vec<String>>,
    #[serde(alias = "save")]
    always: Option<Vec<String>>,
    /// On 1.0, one pattern or a list: what `always` grants.
    pattern: Option<&'a RawValue>,

    questions: Option<Vec<QuestionWire>>,
    fields: Option<Vec<FieldWire>>,
    /// Of a suggestion.
    text: Option<String>,
    actions: Option<Vec<ChoiceWire>>,
}

#[derive(Default, Deserialize)]
struct CallWire {
    #[serde(rename = "callID", alias = "id")]
    call: Option<String>,
    #[serde(rename = "messageID")]
    message: Option<String>,
}

impl<'a> AskWire<'a> {
    /// The asking session and its ask.
    pub(super) fn read(mut self) -> (Text<'a>, Box<Ask>) {
        let metadata: Value = leniently(self.metadata);
        let wants = if let Some(questions) = self.questions.take() {
            Wants::Answers(read_questions(questions))
        } else if let Some(fields) = self.fields.take() {
            let is_question = metadata["kind"] == "question";
            let title = self.title.take().filter(|_| !is_question);
            Wants::Answers(read_form(title, fields, is_question))
        } else if let Some(actions) = self.actions.take() {
            Wants::Suggestion(suggestion(self.text.take(), actions))
        } else {
            Wants::Permission(Box::new(self.permission(&metadata)))
        };
        let CallWire { call, message } = self.tool.unwrap_or_default();
        let ask = Ask { message, ..Ask::new(self.id, call.or(self.call), wants) };
        (self.session, Box::new(ask))
    }

    fn permission(&mut self, metadata: &Value) -> Permission {
        let (action, grants_last, settles): (_, _, &[_]) =
            match (self.permission.take(), self.action.take()) {
                (Some(action), _) => (
                    action,
                    "in all sessions of this project, until the agent restarts",
                    &["always", "reject"],
                ),
                (_, Some(action)) => (action, "in this project, for good", &["always", "reject"]),
                _ => (self.early_action.take().unwrap_or_default(), "in this session", &["always"]),
            };
        let resources = self.patterns.take().unwrap_or_default();
        let one_pattern = leniently::<Option<String>>(self.pattern).map(|pattern| vec![pattern]);
        let path = metadata["filepath"].as_str().or(metadata["filePath"].as_str());
        let facts = calls::of_ask(&action, &resources, metadata);
        Permission {
            summary: facts.command.clone().or(self.title.take()).or(path.map(str::to_owned)),
            grants: self.always.take().or(one_pattern).unwrap_or_else(|| leniently(self.pattern)),
            options: ONCE_ALWAYS_REJECT,
            grants_last: Some(grants_last),
            settles,
            takes_reason: settles.contains(&"reject"),
            // Kilo answers 200 to any other allow of these, and goes on waiting.
            needs_person: metadata["skillShell"] == true || metadata["sandboxEscalation"] == true,
            read_call: calls::add_call,
            resources,
            ..Permission::allow_or_deny(&action, facts)
        }
    }
}

/// Kilo's offer of a next step. The person is shown the prompt that each action would send.
fn suggestion(text: Option<String>, actions: Vec<ChoiceWire>) -> Form {
    let choices = form::choices(actions.into_iter().enumerate().map(|(index, action)| {
        [action.label, index.to_string(), label(action.description, action.prompt)]
    }));
    let kind = Kind::Select { choices, multi: false, other: false };
    let mut form = Form::new(Some("A suggestion for what to do next".into()));
    form.add(None, text.unwrap_or_default(), true, kind);
    form
}

#[derive(Deserialize)]
pub(super) struct ReplyWire<'a> {
    #[serde(borrow, rename = "sessionID")]
    session: Text<'a>,
    #[serde(rename = "requestID", alias = "permissionID", alias = "id")]
    request: Text<'a>,
    #[serde(alias = "response", alias = "answers", alias = "answer")]
    reply: Option<Value>,
    /// Of a suggestion's action.
    index: Option<u64>,
}

impl<'a> ReplyWire<'a> {
    pub(super) fn read(self, name: &str) -> (Option<Text<'a>>, Moment<'a>) {
        let reply = self.reply.or(self.index.map(|index| json!([[index.to_string()]])));
        let is_answered = name.ends_with(".replied") || name.ends_with(".accepted");
        let reply = is_answered.then(|| reply.unwrap_or_default());
        (Some(self.session), Moment::Settled { request: self.request, reply })
    }
}

#[derive(Deserialize)]
struct QuestionWire {
    question: Option<String>,
    header: Option<String>,
    #[serde(default)]
    options: Vec<ChoiceWire>,
    multiple: Option<bool>,
    custom: Option<bool>,
}

fn read_questions(questions: Vec<QuestionWire>) -> Form {
    let mut form = Form::new(None);
    for QuestionWire { question, header, options, multiple, custom } in questions {
        let (multi, other) = (multiple.unwrap_or(false), custom.unwrap_or(true));
        let kind = Kind::Select { choices: choices(options), multi, other };
        form.add(None, label(header, question), true, kind);
    }
    form
}

#[derive(Deserialize)]
struct FieldWire {
    key: String,
    #[serde(rename = "type")]
    kind: String,
    title: Option<String>,
    description: Option<String>,
    required: Option<bool>,
    options: Option<Vec<ChoiceWire>>,
    custom: Option<bool>,
    /// A number, or the word for an infinite one.
    #[serde(default)]
    minimum: Value,
    #[serde(default)]
    maximum: Value,
    /// Conditions under which the field is shown, which a flat form cannot express.
    when: Option<Vec<Value>>,
}

fn read_form(title: Option<String>, wire: Vec<FieldWire>, is_question: bool) -> Form {
    let mut form = Form::new(title);
    for field in wire {
        let kind = match (field.kind.as_str(), field.options) {
            (kind @ ("string" | "multiselect"), Some(options)) => Kind::Select {
                choices: choices(options),
                multi: kind == "multiselect",
                other: field.custom.unwrap_or(false),
            },
            ("string", None) => Kind::Text,
            ("boolean", _) => Kind::Boolean,
            (kind @ ("number" | "integer"), _) => Kind::Number {
                min: field.minimum.as_f64(),
                max: field.maximum.as_f64(),
                whole: kind == "integer",
            },
            _ => {
                form.answerable = false;
                Kind::Text
            }
        };
        let is_conditional = field.when.is_some_and(|conditions| !conditions.is_empty());
        let required = field.required.unwrap_or(is_question) && !is_conditional;
        let label = label(field.title.or_else(|| Some(field.key.clone())), field.description);
        form.add(Some(&field.key), label, required, kind);
    }
    form
}

#[derive(Deserialize)]
struct ChoiceWire {
    label: String,
    value: Option<String>,
    description: Option<String>,
    prompt: Option<String>,
}

fn choices(options: Vec<ChoiceWire>) -> Vec<Choice> {
    form::choices(options.into_iter().map(|ChoiceWire { label, value, description, .. }| {
        [label.clone(), value.unwrap_or(label), description.unwrap_or_default()]
    }))
}

fn label(heading: Option<String>, text: Option<String>) -> String {
    form::label(&heading.unwrap_or_default(), &text.unwrap_or_default())
}
