//! Prompts and replies (AEP-0007).

use super::{Draft, Mapper};
use crate::aep::Severity;
use crate::capture;
use crate::json::Object;

impl Mapper {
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
