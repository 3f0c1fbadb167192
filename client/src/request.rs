//! An `attention.requested` as a person meets it: what it asks, and what can be answered.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tapline_core::aep::{Capture, Event};

use crate::command::Order;
use crate::form::Field;

/// AEP does not mark the options that refuse. Any but these is taken to allow.
const REFUSING_OPTIONS: [&str; 2] = ["reject", "deny"];

/// Something that an agent asks of a person.
pub struct Request<'a> {
    /// Its `attention.requested`.
    pub event: &'a Event,
    /// What can be chosen.
    pub options: Vec<Choice>,
    /// Its questions, if it is a form.
    pub fields: Vec<Field>,
    data: Value,
}

/// An option of a request, or a choice of a form's field.
#[derive(Deserialize)]
pub struct Choice {
    /// What an answer names.
    pub id: String,
    /// What a person reads.
    #[serde(default)]
    pub label: String,
}

/// An answer to a request.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Answer {
    /// The id of an option.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub option: Option<String>,
    /// Words, or the reason for a refusing option.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// A form's answers, by field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Map<String, Value>>,
}

impl<'a> Request<'a> {
    /// Reads an `attention.requested`.
    pub fn new(event: &'a Event) -> Self {
        let data = event.data();
        Self {
            event,
            options: Vec::deserialize(&data["options"]).unwrap_or_default(),
            fields: Vec::deserialize(&data["fields"]).unwrap_or_default(),
            data,
        }
    }

    /// The session that asks.
    pub fn session(&self) -> &'a str {
        self.event.session().unwrap_or_default()
    }

    /// Without `respond_via`, sending is the only way to know (AEP-0008), if there is a thing to send.
    pub fn is_answerable(&self) -> bool {
        match self.data["respond_via"].as_array() {
            Some(channels) => channels.iter().any(|channel| channel == "control"),
            None => !self.options.is_empty() || self.data["kind"] == "input",
        }
    }

    /// Why the prompt does not show all that is asked, if it does not.
    pub fn omission(&self) -> Option<&'static str> {
        if self.event.capture() < Capture::Redacted {
            Some("the prompt is incomplete: its emitter's capture level leaves out what is asked")
        } else if self.prompt().contains("[CUT:") {
            Some("the prompt is incomplete: part of it was cut")
        } else if self.prompt().contains("[REDACTED:") {
            Some("the prompt is incomplete: part of it was redacted")
        } else {
            None
        }
    }

    /// The omission, if `answer` would allow this request. Text that names an option is that option.
    pub fn blind_spot(&self, answer: &Answer) -> Option<&'static str> {
        let text = answer.text.as_deref().map(|text| text.trim().to_lowercase());
        let named = self.options.iter().find(|option| {
            [&option.id, &option.label].into_iter().any(|name| Some(name.to_lowercase()) == text)
        });
        let chosen = answer.option.as_ref().or(named.map(|option| &option.id))?;
        self.omission().filter(|_| !is_refusing(chosen))
    }

    /// What is asked, in words.
    pub fn prompt(&self) -> &str {
        self.data["prompt"].as_str().unwrap_or_default()
    }
}

impl Answer {
    /// The command that gives this answer.
    pub fn order<'a>(&self, session: &'a str, request: &'a str) -> Order<'a> {
        Order {
            kind: "control.attention.respond",
            session,
            run: None,
            request: Some(request),
            data: serde_json::json!({ "answer": self }),
            has_text: self.text.is_some() || self.values.is_some(),
        }
    }

    /// What was sent, to tell the person.
    pub fn summary(&self, request: &str) -> String {
        format!("{} to request {request}", self.option.as_deref().unwrap_or("your answer"))
    }
}

/// Whether the option with this id refuses.
pub fn is_refusing(option: &str) -> bool {
    REFUSING_OPTIONS.contains(&option)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::event;

    fn asking(capture: &str, prompt: &str) -> Event {
        let options = json!([{ "id": "once", "label": "Allow once" }, { "id": "reject" }]);
        let data = json!({ "kind": "permission", "prompt": prompt, "options": options });
        event(1, "attention.requested", json!({ "capture": capture, "data": data }))
    }

    #[test]
    fn a_prompt_is_incomplete_when_redacted_cut_or_not_captured() {
        let is_incomplete = |event| Request::new(&event).omission().is_some();
        assert!(is_incomplete(asking("redacted", "curl [REDACTED:secret]")));
        assert!(is_incomplete(asking("full", "echo [CUT: 9 bytes]")));
        assert!(is_incomplete(asking("metadata", "opencode requests permission: bash")));
        assert!(!is_incomplete(asking("redacted", "ls")));
    }

    #[test]
    fn only_an_answer_that_allows_is_blind() {
        let event = asking("metadata", "");
        let is_blind = |option: Option<&str>, text: Option<&str>| {
            let (option, text) = (option.map(str::to_owned), text.map(str::to_owned));
            Request::new(&event).blind_spot(&Answer { option, text, values: None }).is_some()
        };
        assert!(is_blind(Some("once"), None));
        assert!(is_blind(None, Some(" allow ONCE ")));
        assert!(!is_blind(Some("reject"), Some("once")));
        assert!(!is_blind(None, Some("use the staging server")));
    }

    #[test]
    fn respond_via_has_the_last_word() {
        let is_answerable = |data| {
            Request::new(&event(1, "attention.requested", json!({ "data": data }))).is_answerable()
        };
        assert!(is_answerable(json!({ "respond_via": ["oob", "control"] })));
        assert!(!is_answerable(json!({ "respond_via": ["oob"], "options": [{ "id": "allow" }] })));
        assert!(is_answerable(json!({ "options": [{ "id": "allow" }] })));
        assert!(!is_answerable(json!({ "kind": "permission" })));
    }
}
