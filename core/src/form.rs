//! Questions as AEP-0006 forms: their fields, and checking an answer against them.
//!
//! Fields and choices get their position as id, since the vendor's names are the model's text.

use serde_json::{Map, Value};

use crate::capture::Gate;

#[derive(Debug, Clone)]
pub(crate) struct Form {
    pub(crate) title: Option<String>,
    pub(crate) fields: Vec<Field>,
    /// False when a part of it can only be done outside, such as a sign-in.
    pub(crate) answerable: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Field {
    pub(crate) id: String,
    /// The vendor's name for it. Without names, answers go back as a list of lists.
    pub(crate) key: Option<String>,
    pub(crate) label: String,
    pub(crate) required: bool,
    pub(crate) kind: Kind,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Text,
    Boolean,
    Number { min: Option<f64>, max: Option<f64>, whole: bool },
    Select { choices: Vec<Choice>, multi: bool, other: bool },
}

#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub(crate) id: String,
    pub(crate) label: String,
    /// What the vendor gets, which redaction never touches.
    pub(crate) value: String,
    /// It may be empty.
    pub(crate) description: String,
}

/// From each one's label, value and description.
pub(crate) fn choices(options: impl Iterator<Item = [impl Into<String>; 3]>) -> Vec<Choice> {
    let numbered = options.zip(1_usize..).map(|(option, position)| {
        let [label, value, description] = option.map(Into::into);
        Choice { id: position.to_string(), label, value, description }
    });
    numbered.collect()
}

pub(crate) fn label(heading: &str, text: &str) -> String {
    Vec::from_iter([heading, text].into_iter().filter(|part| !part.is_empty())).join(": ")
}

impl Form {
    pub(crate) fn new(title: Option<String>) -> Self {
        Self { title, fields: Vec::new(), answerable: true }
    }

    pub(crate) fn add(&mut self, key: Option<&str>, label: String, required: bool, kind: Kind) {
        let id = (self.fields.len() + 1).to_string();
        self.fields.push(Field { id, key: key.map(str::to_owned), label, required, kind });
    }

    /// The answers as the vendor takes them, or what is wrong with `values`.
    pub(crate) fn reply(&self, values: &Map<String, Value>) -> Result<Value, String> {
        if values.keys().any(|id| self.field(id).is_none()) {
            return Err("values names a field that the form does not have".to_owned());
        }
        let (mut named, mut listed) = (Map::new(), Vec::new());
        for field in &self.fields {
            let answer = match values.get(&field.id) {
                Some(value) => field.accept(value).map(Some),
                None if field.required => Err("needs an answer"),
                None => Ok(None),
            };
            match (&field.key, answer.map_err(|fault| format!("field {} {fault}", field.id))?) {
                (Some(key), answer) => named.extend(answer.map(|answer| (key.clone(), answer))),
                (None, Some(Value::Array(many))) => listed.push(many),
                (None, answer) => listed.push(answer.into_iter().collect()),
            }
        }
        Ok(if listed.is_empty() { named.into() } else { listed.into() })
    }

    /// `values` within a capture ceiling: typed text is content, and choice ids are not.
    pub(crate) fn gate(&self, values: &Map<String, Value>, gate: &Gate<'_>) -> Map<String, Value> {
        let gated = values.iter().filter_map(|(id, value)| {
            let value = match self.field(id)?.is_structural(value) {
                true => value.clone(),
                false => gate.value(value.clone())?,
            };
            Some((id.clone(), value))
        });
        gated.collect()
    }

    fn field(&self, id: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.id == id)
    }
}

impl Field {
    fn accept(&self, value: &Value) -> Result<Value, &'static str> {
        match (&self.kind, value) {
            (Kind::Text, Value::String(_)) | (Kind::Boolean, Value::Bool(_)) => Ok(value.clone()),
            (Kind::Number { min, max, whole }, Value::Number(number)) => {
                let number = number.as_f64().unwrap_or_default();
                if min.is_some_and(|min| number < min) || max.is_some_and(|max| number > max) {
                    Err("is out of range")
                } else if *whole && number.fract() != 0.0 {
                    Err("takes a whole number")
                } else {
                    Ok(value.clone())
                }
            }
            (Kind::Select { multi: true, .. }, Value::Array(picks))
                if picks.is_empty() && self.required =>
            {
                Err("needs an answer")
            }
            (Kind::Select { multi: true, .. }, Value::Array(picks)) => {
                picks.iter().map(|pick| self.pick(pick)).collect()
            }
            (Kind::Select { multi: true, .. }, pick) => Ok(Value::Array(vec![self.pick(pick)?])),
            (Kind::Select { .. }, pick) => self.pick(pick),
            (Kind::Text, _) => Err("takes text"),
            (Kind::Boolean, _) => Err("takes true or false"),
            (Kind::Number { .. }, _) => Err("takes a number"),
        }
    }

    fn pick(&self, pick: &Value) -> Result<Value, &'static str> {
        let takes_text = matches!(self.kind, Kind::Select { other: true, .. });
        match (self.choice(pick), pick.as_str()) {
            (Some(choice), _) => Ok(choice.value.as_str().into()),
            // A sender tells own words that look like an id from that id by a space after them.
            (None, Some(text)) if takes_text && !text.trim().is_empty() => Ok(text.trim().into()),
            _ => Err("takes the id of one of its choices"),
        }
    }

    fn choice(&self, pick: &Value) -> Option<&Choice> {
        let Kind::Select { choices, .. } = &self.kind else { return None };
        choices.iter().find(|choice| *pick == choice.id)
    }

    fn is_structural(&self, value: &Value) -> bool {
        match value {
            Value::Bool(_) | Value::Number(_) => true,
            Value::Array(picks) => picks.iter().all(|pick| self.choice(pick).is_some()),
            pick => self.choice(pick).is_some(),
        }
    }
}
