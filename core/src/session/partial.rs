//! The reply that is being written. It goes out a few times a second, and is never journalled.

use std::time::Duration;

use super::SessionWriter;
use super::recent::fingerprint;
use crate::aep::{Capture, Severity};

const INTERVAL: Duration = Duration::from_millis(300);
/// Far more than is shown, so that redaction sees where a secret begins.
const KEPT_BYTES: usize = 16 * 1024;

#[derive(Debug, Default)]
pub(super) struct Partial {
    /// The fingerprint of the piece's id, where the agent also streams pieces that are no reply.
    piece: Option<u64>,
    text: String,
    /// When what has been added goes out.
    pub(super) due: Option<Duration>,
}

impl Partial {
    /// A piece of a reply has begun, or is told again with all its text so far, as a JSON string.
    pub(super) fn restart(&mut self, piece: &str, json: &str, writer: &SessionWriter<'_>) {
        *self = Self { piece: Some(fingerprint(piece)), due: self.due, ..Self::default() };
        if is_wanted(writer) {
            self.add(None, &serde_json::from_str::<String>(json).unwrap_or_default(), writer);
        }
    }

    pub(super) fn add(&mut self, piece: Option<&str>, more: &str, writer: &SessionWriter<'_>) {
        if !is_wanted(writer) || piece.is_some_and(|piece| Some(fingerprint(piece)) != self.piece) {
            return;
        }
        self.text.push_str(more);
        if self.text.len() > 2 * KEPT_BYTES {
            self.text.drain(..self.text.floor_char_boundary(self.text.len() - KEPT_BYTES));
        }
        if !more.is_empty() {
            self.due.get_or_insert(writer.after(INTERVAL));
        }
    }

    pub(super) fn expire(&mut self, writer: &mut SessionWriter<'_>) {
        if self.due.take_if(|due| *due <= writer.now()).is_some()
            && let Some(draft) = writer.mapper.partial_reply(settled(&self.text))
        {
            writer.show_progress(draft);
        }
    }
}

fn is_wanted(writer: &SessionWriter<'_>) -> bool {
    writer.mapper.gate().ceiling() >= Capture::Redacted && writer.wants(Severity::Info)
}

/// Without a last word or quotation that may go on, since redaction knows only a whole secret.
fn settled(text: &str) -> &str {
    let text = text.trim_end_matches(|letter: char| letter.is_ascii_graphic());
    let line = text.rfind('\n').map_or(0, |end| end + 1);
    let quote = text[line..].rfind(['"', '\'']).map(|at| line + at);
    let opening = quote.filter(|at| text[..*at].ends_with([' ', '=', ':', '(']));
    &text[..opening.unwrap_or(text.len())]
}
