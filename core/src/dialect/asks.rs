//! Permissions and questions of every generation. The published types and the wire disagree on
//! their names, so a shape is told by the fields present.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::leniently;
use crate::form::{Choice, Field, Form, Kind, position_id};
use crate::moment::{Ask, Carrier, Moment, Permission, Text, Wants};

#[derive(Deserialize)]
pub(super) struct AskWire<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    #[serde(rename = "sessionID")]
    session: Text<'a>,
    #[serde(rename = "callID")]
    call: Option<Text<'a>>,
    #[serde(alias = "source")]
    tool: Option<CallWire<'a>>,
    title: Option<Text<'a>>,
    metadata: Option<&'a RawValue>,

    permission: Option<Text<'a>>,
    #[serde(rename = "type", alias = "action")]
    action: Option<Text<'a>>,
    #[serde(alias = "resources")]
    patterns: Option<Vec<Text<'a>>>,
    #[serde(alias = "save")]
    always: Option<Vec<Text<'a>>>,
    /// On 1.0, one pattern or a list: what `always` grants.
    pattern: Option<&'a RawValue>,

    questions: Option<Vec<QuestionWire>>,
    fields: Option<Vec<FieldWire>>,
}

#[derive(Default, Deserialize)]
struct CallWire<'a> {
    #[serde(borrow, rename = "callID", alias = "id")]
    call: Option<Text<'a>>,
    #[serde(rename = "messageID")]
    message: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Metadata<'a> {
    #[serde(borrow)]
    command: Option<Text<'a>>,
    #[serde(alias = "filePath")]
    filepath: Option<Text<'a>>,
    kind: Option<Text<'a>>,
}

impl<'a> AskWire<'a> {
    /// The asking session and its ask.
    pub(super) fn read(self, carrier: Carrier) -> (Text<'a>, Box<Ask<'a>>) {
        let metadata: Metadata<'a> = leniently(self.metadata);
        let wants = if let Some(questions) = self.questions {
            let fields = questions.into_iter().enumerate().map(QuestionWire::read).collect();
            Wants::Answers(Form { title: None, fields, answerable: true })
        } else if let Some(fields) = self.fields {
            let is_question = metadata.kind.as_deref() == Some("question");
            Wants::Answers(read_form(self.title.filter(|_| !is_question), fields, is_question))
        } else {
            let one_pattern: Option<Text<'a>> = leniently(self.pattern);
            let grants = self.always.or(one_pattern.map(|pattern| vec![pattern]));
            Wants::Permission(Permission {
                action: self.permission.or(self.action).unwrap_or_default(),
                summary: metadata.command.or(self.title).or(metadata.filepath),
                resources: self.patterns.unwrap_or_default(),
                grants: grants.unwrap_or_else(|| leniently(self.pattern)),
                carrier,
            })
        };
        let CallWire { call, message } = self.tool.unwrap_or_default();
        (self.session, Box::new(Ask { id: self.id, call: call.or(self.call), message, wants }))
    }
}

#[derive(Deserialize)]
pub(super) struct ReplyWire<'a> {
    #[serde(borrow, rename = "sessionID")]
    session: Text<'a>,
    #[serde(rename = "requestID", alias = "permissionID", alias = "id")]
    request: Text<'a>,
    #[serde(alias = "response", alias = "answers", alias = "answer")]
    reply: Option<Value>,
}

impl<'a> ReplyWire<'a> {
    pub(super) fn read(self, name: &str) -> (Text<'a>, Moment<'a>) {
        let moment = match name.ends_with(".replied") {
            true => {
                Moment::Replied { request: self.request, reply: self.reply.unwrap_or_default() }
            }
            false => Moment::Declined { request: self.request },
        };
        (self.session, moment)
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

impl QuestionWire {
    fn read((index, question): (usize, Self)) -> Field {
        Field {
            id: position_id(index),
            key: None,
            label: label(question.header, question.question),
            required: true,
            kind: Kind::Select {
                choices: choices(question.options),
                multi: question.multiple.unwrap_or(false),
                other: question.custom.unwrap_or(true),
            },
        }
    }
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

fn read_form(title: Option<Text<'_>>, wire: Vec<FieldWire>, is_question: bool) -> Form {
    let mut form = Form {
        title: title.map(|title| title.0.into_owned()),
        fields: Vec::new(),
        answerable: true,
    };
    for (index, field) in wire.into_iter().enumerate() {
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
        form.fields.push(Field {
            id: position_id(index),
            label: label(field.title.or_else(|| Some(field.key.clone())), field.description),
            key: Some(field.key),
            required: field.required.unwrap_or(is_question) && !is_conditional,
            kind,
        });
    }
    form
}

#[derive(Deserialize)]
struct ChoiceWire {
    label: String,
    value: Option<String>,
}

fn choices(options: Vec<ChoiceWire>) -> Vec<Choice> {
    let choices = options.into_iter().enumerate().map(|(index, ChoiceWire { label, value })| {
        Choice { id: position_id(index), value: value.unwrap_or_else(|| label.clone()), label }
    });
    choices.collect()
}

fn label(heading: Option<String>, text: Option<String>) -> String {
    let parts: Vec<_> =
        [heading, text].into_iter().flatten().filter(|part| !part.is_empty()).collect();
    parts.join(": ")
}
