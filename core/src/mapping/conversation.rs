//! Prompts and replies (AEP-0007).

use super::{Draft, Mapper};
use crate::aep::Severity;
use crate::capture;
use crate::json::Object;

/// Of a reply that is being written, only this much of the end goes out each time.
const PARTIAL_BYTES: usize = 4096;

impl Mapper {
    /// `text` ends between two words.
    pub(crate) fn partial_reply(&self, text: &str) -> Option<Draft<'static>> {
        let (gate, text) = (self.gate(), self.redactor.after_cutting(text));
        let text = gate.text(Some(text.trim_end()).filter(|text| !text.is_empty()))?;
        let start = text.ceil_char_boundary(text.len().saturating_sub(PARTIAL_BYTES));
        let data = Object::new().text("text", &text[start..]).flag("truncated", start > 0);
        let draft = Draft::new("x.tapline.message.partial", Severity::Debug, data, &gate);
        Some(Draft { is_transient: true, ..draft })
    }

    /// `None` where the ceiling keeps the text out: the events of runs tell the rest.
    pub(crate) fn message<'a>(&self, id: &'a str, is_users: bool, text: &str) -> Option<Draft<'a>> {
        let (gate, id) = (self.gate(), capture::name(id));
        let data = Object::new()
            .text("message_id", id)
            .text("text", &gate.text(Some(text))?)
            .count("chars", text.chars().count() as u64)
            .flag("truncated", gate.has_cut());
        let kind = if is_users { "message.user.submitted" } else { "message.agent.replied" };
        Some(Draft::new(kind, Severity::Info, data, &gate).about(id))
    }
}
