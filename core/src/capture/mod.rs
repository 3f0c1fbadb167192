//! Capture gating (AEP-0003 §9): free text reaches an event only through a [`Gate`].

#[cfg(test)]
pub(crate) mod corpora;
mod digest;
mod redact;

use std::borrow::Cow;
use std::cell::Cell;

use serde_json::Value;

pub(crate) use digest::digest_bytes;
pub(crate) use redact::Redactor;

use crate::aep::Capture;
use crate::limits::{ID_BYTES, TEXT_BYTES};

/// Of a longer text only this much is redacted, since the rest is cut anyway.
const SEARCHED_BYTES: usize = 2 * TEXT_BYTES;
/// A secret that the end of the search splits must stay this far behind the cut.
const MARGIN_BYTES: usize = TEXT_BYTES / 2;

/// The ceiling of one event. It notes whether content passed, so the event can declare its level.
#[derive(Debug)]
pub(crate) struct Gate<'a> {
    ceiling: Capture,
    redactor: &'a Redactor,
    passed: Cell<bool>,
    /// How much more text the event may take.
    room: Cell<usize>,
    has_cut: Cell<bool>,
    has_redacted: Cell<bool>,
}

impl<'a> Gate<'a> {
    pub(crate) fn new(ceiling: Capture, redactor: &'a Redactor) -> Self {
        let [passed, has_cut, has_redacted] = [false; 3].map(Cell::new);
        Self { ceiling, redactor, passed, room: Cell::new(usize::MAX), has_cut, has_redacted }
    }

    /// For an event with many texts, which share `bytes`.
    pub(crate) fn sharing(self, bytes: usize) -> Self {
        Self { room: Cell::new(bytes), ..self }
    }

    /// Why what has passed so far may not be the whole.
    pub(crate) fn omissions(&self) -> Vec<&'static str> {
        let reasons = [
            (self.ceiling < Capture::Redacted, "capture"),
            (self.has_cut.get(), "cut"),
            (self.has_redacted.get(), "redacted"),
        ];
        reasons.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)).collect()
    }

    pub(crate) fn has_cut(&self) -> bool {
        self.has_cut.get()
    }

    pub(crate) fn ceiling(&self) -> Capture {
        self.ceiling
    }

    /// The level that the event honours.
    pub(crate) fn honoured(&self) -> Capture {
        if self.passed.get() { self.ceiling } else { self.ceiling.min(Capture::Metadata) }
    }

    /// `None` for content about which a digest could give something away.
    pub(crate) fn digest(&self, json: &str) -> Option<String> {
        digest::digest(json, self.redactor)
    }

    /// Text is redacted before it is cut, so that a cut cannot split a secret's pattern.
    pub(crate) fn text<'text>(&self, text: Option<&'text str>) -> Option<Cow<'text, str>> {
        let (text, unsearched) = match self.ceiling {
            Capture::None | Capture::Metadata => return None,
            Capture::Redacted => self.redact_start(text?),
            Capture::Full => (Cow::Borrowed(text?), 0),
        };
        Some(self.fit(text, unsearched))
    }

    /// The name of the project in `directory`, which may be part of a secret that only the whole shows.
    pub(crate) fn project(&self, directory: Option<&str>) -> Option<String> {
        let directory = match self.ceiling {
            Capture::Redacted => self.redactor.before_splitting(directory?),
            Capture::None | Capture::Metadata | Capture::Full => directory?.into(),
        };
        self.text(crate::project_name(&directory)).map(String::from)
    }

    /// A value that is too large becomes the start of its own JSON, as a string.
    pub(crate) fn value(&self, mut value: Value) -> Option<Value> {
        let mut unsearched = 0;
        match self.ceiling {
            Capture::None | Capture::Metadata => return None,
            Capture::Redacted => {
                unsearched = self.shorten(&mut value);
                self.redactor.value(&mut value)
            }
            Capture::Full => {}
        }
        Some(match value {
            Value::String(text) => self.fit(text.into(), unsearched).into(),
            _ => {
                let json = value.to_string();
                match self.fit(json.as_str().into(), unsearched) {
                    Cow::Borrowed(_) => value,
                    Cow::Owned(cut) => cut.into(),
                }
            }
        })
    }

    /// At least as much of the text as can be shown, and the number of bytes after that.
    fn redact_start<'text>(&self, text: &'text str) -> (Cow<'text, str>, usize) {
        let (start, rest) = text.split_at(text.floor_char_boundary(SEARCHED_BYTES));
        match self.redactor.text(start) {
            shown if rest.is_empty() || shown.len() >= TEXT_BYTES + MARGIN_BYTES => {
                (shown, rest.len())
            }
            _ => (self.redactor.text(text), 0),
        }
    }

    /// Drops from each string what need not be redacted, and returns how many bytes that was.
    fn shorten(&self, value: &mut Value) -> usize {
        match value {
            Value::String(text) if text.len() > SEARCHED_BYTES => {
                let (_, rest) = self.redact_start(text);
                text.truncate(text.len() - rest);
                rest
            }
            Value::Array(items) => items.iter_mut().map(|item| self.shorten(item)).sum(),
            Value::Object(members) => members.values_mut().map(|it| self.shorten(it)).sum(),
            _ => 0,
        }
    }

    fn fit<'text>(&self, text: Cow<'text, str>, unsearched: usize) -> Cow<'text, str> {
        let kept = &text[..text.floor_char_boundary(TEXT_BYTES.min(self.room.get()))];
        self.passed.set(true);
        self.room.update(|room| room - kept.len());
        self.has_redacted.update(|has| has || kept.contains("[REDACTED:"));
        if kept.len() == text.len() {
            return text;
        }
        self.has_cut.set(true);
        format!("{kept}[CUT: {} more bytes]", text.len() - kept.len() + unsearched).into()
    }
}

/// A vendor's word for a metadata field, such as a tool's name, at a length fit for one.
pub(crate) fn name(word: &str) -> &str {
    match &word[..word.floor_char_boundary(ID_BYTES)] {
        "" => "unknown",
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_projects_name_shows_no_part_of_a_secret_that_has_a_slash() {
        let secrets = vec!["first/second".to_owned(), r"third\".to_owned()];
        let redactor = Redactor::new(crate::Redaction { secrets, ..crate::Redaction::default() });
        let name = |ceiling, folder| Gate::new(ceiling, &redactor).project(Some(folder)).unwrap();
        assert_eq!(name(Capture::Redacted, "/srv/first/second"), "[REDACTED:secret]");
        assert_eq!(name(Capture::Redacted, r"/srv/third\"), "[REDACTED:secret]");
        assert_eq!(name(Capture::Redacted, "/srv/first/second/shop"), "shop");
        assert_eq!(name(Capture::Full, "/srv/first/second"), "second");
    }

    #[test]
    fn a_secret_at_the_end_of_the_search_is_hidden_where_redaction_brings_it_into_view() {
        let secrets = vec!["x".repeat(SEARCHED_BYTES - 10), "split-by-the-search".to_owned()];
        let text = secrets.join(" ");
        let redactor = Redactor::new(crate::Redaction { secrets, ..crate::Redaction::default() });
        let gate = Gate::new(Capture::Redacted, &redactor);
        let hidden = "[REDACTED:secret] [REDACTED:secret]";
        assert_eq!(gate.text(Some(&text)).unwrap(), hidden);
        assert_eq!(gate.value(Value::from([text])), Some(Value::from([hidden])));
    }
}
