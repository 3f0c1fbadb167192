//! The fields of a form (AEP-0006), and reading what a person types as a field's value.

use serde::Deserialize;
use serde_json::{Number, Value};

use crate::request::Choice;

/// One question of a form.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Field {
    /// Its name in an answer's `values`.
    pub id: String,
    /// The question.
    pub label: String,
    /// What can be picked, if it is a select.
    pub choices: Vec<Choice>,
    /// Whether it is a select that takes own words too.
    #[serde(rename = "other")]
    pub takes_own_words: bool,
    #[serde(rename = "type")]
    kind: String,
    required: bool,
    multi: bool,
    min: Option<f64>,
    max: Option<f64>,
}

impl Field {
    /// What it takes, in words.
    pub fn takes(&self) -> String {
        let mut words = String::from(match self.kind.as_str() {
            "boolean" => "true or false",
            "number" => "a number",
            "select" if self.multi => "one or more of the choices",
            "select" => "one of the choices",
            _ => "text",
        });
        if let Some(min) = self.min {
            words += &format!(", at least {min}");
        }
        if let Some(max) = self.max {
            words += &format!(", at most {max}");
        }
        if self.takes_own_words {
            words += ", or your own words";
        }
        if !self.required {
            words += "; optional";
        }
        words
    }

    /// The value that `typed` stands for, `Null` if it is left out, or `None` if it does not fit.
    pub fn read(&self, typed: &str) -> Option<Value> {
        if typed.is_empty() {
            return (!self.required).then_some(Value::Null);
        }
        match self.kind.as_str() {
            "boolean" => yes_or_no(typed).map(Value::Bool),
            "number" => self.read_number(typed),
            "select" => self.read_choices(typed),
            _ => Some(typed.into()),
        }
    }

    /// The value for `words` as words. A space keeps them from being read as a choice's id.
    pub fn own_words(&self, words: &str) -> Value {
        if self.kind != "select" {
            return self.read(words).unwrap_or_else(|| words.into());
        }
        let mut words = words.to_owned();
        while self.choices.iter().any(|choice| choice.id == words) {
            words.push(' ');
        }
        if self.multi { vec![words].into() } else { words.into() }
    }

    /// What a value says to the agent: choices by their labels, and words in quotes.
    pub fn spell(&self, value: &Value) -> String {
        match (value, self.choices.iter().find(|choice| *value == choice.id)) {
            (_, Some(choice)) if !choice.label.is_empty() => choice.label.clone(),
            (Value::Array(picks), _) => {
                picks.iter().map(|pick| self.spell(pick)).collect::<Vec<_>>().join(", ")
            }
            (Value::String(words), None) => format!("\"{}\"", words.trim()),
            _ => value.to_string(),
        }
    }

    fn read_number(&self, typed: &str) -> Option<Value> {
        let number: Number = typed.parse().ok()?;
        let range = self.min.unwrap_or(f64::MIN)..=self.max.unwrap_or(f64::MAX);
        range.contains(&number.as_f64()?).then_some(number.into())
    }

    fn read_choices(&self, typed: &str) -> Option<Value> {
        let own_words = self.takes_own_words.then(|| self.own_words(typed));
        if let Some(choice) = pick(&self.choices, typed) {
            let id = Value::from(choice.id.as_str());
            return Some(if self.multi { vec![id].into() } else { id });
        }
        if !self.multi {
            return own_words;
        }
        let mut ids = Vec::new();
        for word in typed.split([',', ' ']).filter(|word| !word.is_empty()) {
            match pick(&self.choices, word) {
                Some(choice) if ids.contains(&choice.id) => {}
                Some(choice) => ids.push(choice.id.clone()),
                None => return own_words,
            }
        }
        (!ids.is_empty()).then(|| ids.into())
    }
}

/// The choice with this number, counting from 1, or else with this id or label.
pub fn pick<'a>(choices: &'a [Choice], typed: &str) -> Option<&'a Choice> {
    let numbered =
        typed.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?));
    numbered
        .or_else(|| choices.iter().find(|choice| choice.id.eq_ignore_ascii_case(typed)))
        .or_else(|| choices.iter().find(|choice| choice.label.eq_ignore_ascii_case(typed)))
}

/// Reads `y`, `no`, `true` and the like.
pub fn yes_or_no(typed: &str) -> Option<bool> {
    match typed.to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(mut field: Value, typed: &str) -> Option<Value> {
        field["choices"] =
            json!([{ "id": "a", "label": "Red" }, { "id": "b", "label": "Sky blue" }]);
        Field::deserialize(field).unwrap().read(typed)
    }

    #[test]
    fn only_an_optional_field_may_be_left_out() {
        assert_eq!(read(json!({ "type": "string" }), ""), Some(Value::Null));
        assert_eq!(read(json!({ "type": "string", "required": true }), ""), None);
    }

    #[test]
    fn numbers_keep_their_form_and_their_range() {
        let field = json!({ "type": "number", "min": 1, "max": 5 });
        assert_eq!(read(field.clone(), "5"), Some(json!(5)));
        assert_eq!(read(field.clone(), "1.5"), Some(json!(1.5)));
        for typed in ["0", "6", "NaN", "three"] {
            assert_eq!(read(field.clone(), typed), None, "{typed}");
        }
    }

    #[test]
    fn choices_go_by_number_id_or_label() {
        for typed in ["2", "b", "sky blue"] {
            assert_eq!(read(json!({ "type": "select" }), typed), Some(json!("b")));
        }
        for typed in ["0", "3", "green", "1 2"] {
            assert_eq!(read(json!({ "type": "select" }), typed), None, "{typed}");
        }
        let several = json!({ "type": "select", "multi": true });
        assert_eq!(read(several.clone(), "2, 1 2"), Some(json!(["b", "a"])));
        assert_eq!(read(several, ","), None);
    }

    #[test]
    fn own_words_are_kept_whole() {
        let field = json!({ "type": "select", "other": true });
        assert_eq!(read(field, "green"), Some(json!("green")));
        let field = json!({ "type": "select", "other": true, "multi": true });
        assert_eq!(read(field, "1 more shade"), Some(json!(["1 more shade"])));
    }
}
