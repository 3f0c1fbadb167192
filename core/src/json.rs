//! Writes JSON objects straight to text, so that no event needs a tree.

use serde::Serialize;

/// The members of an object, without its braces. An empty one allocates nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Object(String);

impl Object {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// `None` unless `json` is an object.
    pub(crate) fn parse(json: &str) -> Option<Self> {
        let one_line = serde_json::from_str::<serde_json::Value>(json).ok()?.to_string();
        Some(Self(one_line.strip_prefix('{')?.strip_suffix('}')?.to_owned()))
    }

    pub(crate) fn text(mut self, key: &str, value: &str) -> Self {
        push_text(self.key(key), value);
        self
    }

    pub(crate) fn maybe_text(self, key: &str, value: Option<impl AsRef<str>>) -> Self {
        match value {
            Some(value) => self.text(key, value.as_ref()),
            None => self,
        }
    }

    pub(crate) fn count(mut self, key: &str, value: u64) -> Self {
        push_count(self.key(key), value);
        self
    }

    pub(crate) fn maybe_count(self, key: &str, value: Option<u64>) -> Self {
        match value {
            Some(value) => self.count(key, value),
            None => self,
        }
    }

    pub(crate) fn value(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let json = serde_json::to_string(value);
        self.key(key).push_str(json.as_deref().unwrap_or("null"));
        self
    }

    pub(crate) fn maybe_value(self, key: &str, value: Option<impl Serialize>) -> Self {
        match value {
            Some(value) => self.value(key, &value),
            None => self,
        }
    }

    /// A member that is there only when it is true.
    pub(crate) fn flag(self, key: &str, is_set: bool) -> Self {
        if is_set { self.value(key, &true) } else { self }
    }

    /// A list that is there only when it has items.
    pub(crate) fn any(self, key: &str, items: &[impl Serialize]) -> Self {
        if items.is_empty() { self } else { self.value(key, items) }
    }

    pub(crate) fn object(mut self, key: &str, inner: &Self) -> Self {
        inner.write(self.key(key));
        self
    }

    pub(crate) fn maybe_object(self, key: &str, inner: Option<Self>) -> Self {
        match inner {
            Some(inner) => self.object(key, &inner),
            None => self,
        }
    }

    pub(crate) fn list(mut self, key: &str, items: impl Iterator<Item = Self>) -> Self {
        let out = self.key(key);
        out.push('[');
        for (index, item) in items.enumerate() {
            if index > 0 {
                out.push(',');
            }
            item.write(out);
        }
        out.push(']');
        self
    }

    pub(crate) fn members(&self) -> &str {
        &self.0
    }

    pub(crate) fn write(&self, out: &mut String) {
        out.push('{');
        out.push_str(&self.0);
        out.push('}');
    }

    pub(crate) fn finish(&self) -> String {
        format!("{{{}}}", self.0)
    }

    /// Keys are the program's own, so they need no escaping.
    fn key(&mut self, key: &str) -> &mut String {
        if self.0.is_empty() {
            self.0.reserve(128);
        } else {
            self.0.push(',');
        }
        self.0.push('"');
        self.0.push_str(key);
        self.0.push_str("\":");
        &mut self.0
    }
}

pub(crate) fn push_text(out: &mut String, text: &str) {
    if is_plain(text.as_bytes()) {
        out.push('"');
        out.push_str(text);
        out.push('"');
    } else {
        out.push_str(&serde_json::to_string(text).unwrap_or_default());
    }
}

/// Whether these bytes stand for themselves in a JSON string. Inlined for an id of known length,
/// it is no longer vectorised.
#[inline(never)]
pub(crate) fn is_plain(bytes: &[u8]) -> bool {
    // An id is checked as two blocks that overlap, with no loop.
    match (bytes.first_chunk::<16>(), bytes.last_chunk::<16>()) {
        (Some(first), Some(last)) if bytes.len() <= 32 => !(has_escape(first) | has_escape(last)),
        _ => !has_escape(bytes),
    }
}

/// No early exit, so that the loop is vectorised.
#[inline(always)]
fn has_escape(bytes: &[u8]) -> bool {
    bytes
        .iter()
        .fold(false, |found, &byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

pub(crate) fn push_count(out: &mut String, count: u64) {
    out.push_str(itoa::Buffer::new().format(count));
}
