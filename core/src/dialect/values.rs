//! Reads JSON whose shape is a tool's or a plugin's. What is missing or of another type is empty.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::form::{self, Choice};
use crate::moment::Text;

pub(super) fn leniently<'a, T: Default + Deserialize<'a>>(raw: Option<&'a RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

pub(crate) fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(super) fn counts<const N: usize>(object: &Value, names: [&str; N]) -> [u64; N] {
    names.map(|name| count(&object[name]))
}

pub(crate) fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub(super) fn text(value: &Value) -> Option<Text<'static>> {
    value.as_str().map(Text::owned)
}

/// The first of these members that is a string.
pub(super) fn member(object: &Value, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| string(&object[name]))
}

/// The options of a model's question, which it gets back by their labels.
pub(super) fn choices(question: &Value) -> Vec<Choice> {
    let options = list(&question["options"]);
    form::choices(options.map(|it| [&it["label"], &it["label"], &it["description"]].map(word)))
}
