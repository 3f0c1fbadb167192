//! Capture gating (AEP-0003 §9): free text reaches an event only through a [`Gate`].

mod digest;
mod redact;

use std::borrow::Cow;
use std::cell::Cell;

use serde_json::Value;

pub(crate) use digest::{digest, digest_bytes};
pub(crate) use redact::Redactor;

use crate::aep::Capture;
use crate::limits::{ID_BYTES, TEXT_BYTES};

/// The ceiling of one event. It notes whether content passed, so the event can declare its level.
#[derive(Debug)]
pub(crate) struct Gate<'a> {
    ceiling: Capture,
    redactor: &'a Redactor,
    passed: Cell<bool>,
}

impl<'a> Gate<'a> {
    pub(crate) fn new(ceiling: Capture, redactor: &'a Redactor) -> Self {
        Self { ceiling, redactor, passed: Cell::new(false) }
    }

    pub(crate) fn ceiling(&self) -> Capture {
        self.ceiling
    }

    /// The level that the event honours.
    pub(crate) fn honoured(&self) -> Capture {
        if self.passed.get() { self.ceiling } else { self.ceiling.min(Capture::Metadata) }
    }

    /// Text is redacted before it is cut, so that a cut cannot split a secret's pattern.
    pub(crate) fn text<'text>(&self, text: Option<&'text str>) -> Option<Cow<'text, str>> {
        let text = match self.ceiling {
            Capture::None | Capture::Metadata => return None,
            Capture::Redacted => self.redactor.text(text?),
            Capture::Full => Cow::Borrowed(text?),
        };
        self.passed.set(true);
        if text.len() <= TEXT_BYTES {
            return Some(text);
        }
        let kept = &text[..text.floor_char_boundary(TEXT_BYTES)];
        Some(format!("{kept}[CUT: {} more bytes]", text.len() - kept.len()).into())
    }

    /// A value that is too large becomes the start of its own JSON, as a string.
    pub(crate) fn value(&self, mut value: Value) -> Option<Value> {
        match self.ceiling {
            Capture::None | Capture::Metadata => return None,
            Capture::Redacted => self.redactor.value(&mut value),
            Capture::Full => {}
        }
        self.passed.set(true);
        let whole = match value {
            Value::String(text) => text,
            _ => match value.to_string() {
                json if json.len() <= TEXT_BYTES => return Some(value),
                json => json,
            },
        };
        Self::new(Capture::Full, self.redactor).text(Some(&whole)).map(Value::from)
    }
}

/// A vendor's word for a metadata field, such as a tool's name, at a length fit for one.
pub(crate) fn name(word: &str) -> &str {
    match &word[..word.floor_char_boundary(ID_BYTES)] {
        "" => "unknown",
        name => name,
    }
}
