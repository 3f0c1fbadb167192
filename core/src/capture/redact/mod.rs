//! The redaction pipeline of AEP-0003 §9.4: secrets, configured values, home paths, then PII.
//!
//! It may hide, and must never mislead: people approve what it leaves. So what makes a text the
//! command, path, address or diff that it is stays in view, even in the middle of a secret.

mod assignments;
mod credentials;
mod formats;
mod looks;
mod names;
mod pattern;
mod personal;
mod stores;
#[cfg(test)]
mod tests;
mod word;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use self::pattern::Pattern;
use crate::Redaction;
use crate::limits::{ID_BYTES, TITLE_BYTES};

const SECRET: &str = "[REDACTED:secret]";
const PII: &str = "[REDACTED:pii]";
/// A shorter line of a configured value, such as a brace, is no secret by itself.
const SECRET_LINE_BYTES: usize = 16;

/// No pattern finds a secret or a contact in a text that has none of these. Most have none.
static SIGNS: Pattern = Pattern::new(
    r"(?i: pass(?:[^e]|\z) | pat(?:[^h]|\z) | pwd | secret | token | key | auth | cred | sig | salt
        | bearer | cookie | identified | env | vault | variable | hook | xox | xapp | eyJ )
    | [@=~] | (?:\A|\s)-\S | ----- | [\w-]{16} | [\w+/]{32} | \d{4} | \+\d",
);

type Span = Range<usize>;

#[derive(Debug)]
pub(crate) struct Redactor(Redaction);

impl Redactor {
    pub(crate) fn new(mut rules: Redaction) -> Self {
        // A value from a CRLF file ends in a CR, a tool's text is often JSON itself, and a diff
        // puts a mark before each line.
        let trimmed =
            rules.secrets.iter().map(|secret| secret.trim()).filter(|secret| !secret.is_empty());
        let forms = trimmed.flat_map(|secret| {
            let quoted = Value::from(secret).to_string();
            let lines =
                secret.lines().map(str::trim).filter(|line| line.len() >= SECRET_LINE_BYTES);
            lines
                .chain([secret, &quoted[1..quoted.len() - 1]])
                .map(str::to_owned)
                .collect::<Vec<_>>()
        });
        rules.secrets = forms.collect();
        rules.secrets.dedup();
        rules.home = (rules.home.as_deref())
            .map(|home| home.trim_end_matches(['/', '\\']).to_owned())
            .filter(|home| !home.is_empty());
        Self(rules)
    }

    pub(crate) fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = self.without_secrets(text);
        let homes = personal::homes(&text, self.0.home.as_deref());
        self.without_contacts(replace(text, homes))
    }

    pub(crate) fn value(&self, value: &mut Value) {
        redact_value(value, &|text| self.text(text));
    }

    /// The text without its secrets and contacts, and with its home folders.
    pub(crate) fn conceal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.without_contacts(self.without_secrets(text))
    }

    /// The path without those configured values that would be cut in two with it.
    pub(super) fn before_splitting<'a>(&self, path: &'a str) -> Cow<'a, str> {
        let secrets = self.0.secrets.iter().filter(|secret| secret.contains(['/', '\\']));
        hide(path.into(), secrets.flat_map(|secret| occurrences(secret, path)).collect(), SECRET)
    }

    /// A title at a length fit to keep. A secret that the cut would split is hidden first.
    pub(crate) fn shortened(&self, title: &str) -> String {
        let start = &title[..title.floor_char_boundary(TITLE_BYTES)];
        let start = if start.len() > ID_BYTES { self.without_secrets(start) } else { start.into() };
        start[..start.floor_char_boundary(ID_BYTES)].to_owned()
    }

    /// A text that was cut between two words, without the first words of a configured value.
    pub(crate) fn after_cutting<'a>(&self, mut text: &'a str) -> &'a str {
        let starts = self.0.secrets.iter().flat_map(|secret| {
            let gaps = secret.match_indices(|letter: char| !letter.is_ascii_graphic());
            gaps.flat_map(|(at, gap)| [&secret[..at], &secret[..at + gap.len()]])
        });
        let starts = Vec::from_iter(starts.filter(|start| !start.is_empty()));
        while let Some(rest) = starts.iter().rev().find_map(|start| text.strip_suffix(start)) {
            text = rest;
        }
        text
    }

    /// Whether [`conceal`](Self::conceal) would change any of it. It is quick for most values.
    pub(crate) fn finds_any(&self, value: &Value) -> bool {
        self.has_signs(value) && {
            let mut redacted = value.clone();
            redact_value(&mut redacted, &|text| self.conceal(text));
            redacted != *value
        }
    }

    fn has_signs(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => {
                SIGNS.is_match(text) || self.0.secrets.iter().any(|secret| text.contains(secret))
            }
            Value::Array(items) => items.iter().any(|item| self.has_signs(item)),
            Value::Object(members) => {
                (members.iter()).any(|(key, member)| SIGNS.is_match(key) || self.has_signs(member))
            }
            _ => false,
        }
    }

    fn without_contacts<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        let contacts = if self.0.pii { personal::contacts(&text) } else { Vec::new() };
        hide(text, contacts, PII)
    }

    /// Patterns and configured values are both sought in the original, so neither breaks the other.
    fn without_secrets<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans = formats::find(text);
        let values = [assignments::find, credentials::find, stores::find].map(|find| find(text));
        spans.extend(values.into_iter().flatten().flat_map(|value| word::hidden(text, value)));
        spans.extend(self.0.secrets.iter().flat_map(|secret| occurrences(secret, text)));
        hide(text.into(), spans, SECRET)
    }
}

/// Keys are structure and stay. Recursion is bounded by the 128 levels that parsing allows.
fn redact_value(value: &mut Value, redact_text: &impl Fn(&str) -> Cow<'_, str>) {
    match value {
        Value::String(text) => *text = redact_text(text).into_owned(),
        Value::Array(items) => {
            redact_arguments(items);
            items.iter_mut().for_each(|item| redact_value(item, redact_text));
        }
        Value::Object(members) => {
            let name = ["name", "key"].iter().find_map(|key| members.get(*key)?.as_str());
            let names_secret = name.is_some_and(names::is_secret);
            for (key, member) in members {
                let is_named = names::is_secret(key) || (names_secret && key == "value");
                let is_key =
                    member.as_str().is_some_and(looks::is_random) && names::kind(key).is_some();
                if is_key || (is_named && !member.is_null() && !member.is_boolean()) {
                    *member = SECRET.into();
                } else {
                    redact_value(member, redact_text);
                }
            }
        }
        _ => {}
    }
}

/// A list of words may be a command, in which one word says what the next is.
fn redact_arguments(items: &mut [Value]) {
    let Some(words) = items.iter().map(Value::as_str).collect::<Option<Vec<_>>>() else { return };
    // One word stays one word, and keeps its length.
    let words = words.iter().map(|word| word.replace([' ', '\t', '\n', '"', '\''], "_"));
    let line = words.collect::<Vec<_>>().join(" ");
    let mut values = credentials::flag_values(&line);
    values.extend(stores::find(&line));
    values.sort_by_key(|value| value.start);
    let (mut values, mut start) = (values.into_iter().peekable(), 0);
    for item in items {
        let Value::String(word) = item else { continue };
        let end = start + word.len();
        let within = std::iter::from_fn(|| values.next_if(|value| value.start <= end));
        let within = within.map(|value| value.start - start..value.end.min(end) - start);
        let hidden = within.flat_map(|value| word::hidden(word, value)).collect();
        *word = hide(word.as_str().into(), hidden, SECRET).into_owned();
        start = end + 1;
    }
}

fn occurrences(needle: &str, text: &str) -> impl Iterator<Item = Span> {
    text.match_indices(needle).map(|(start, found)| start..start + found.len())
}

/// Whether a `+` or `-` here could be a diff's mark.
fn starts_line(text: &str, at: usize) -> bool {
    at == 0 || text.as_bytes()[at - 1] == b'\n'
}

/// The end of what precedes `at`: enough for a command, and little enough to keep the work linear.
fn before(text: &str, at: usize) -> &str {
    &text[text.ceil_char_boundary(at.saturating_sub(512))..at]
}

/// What precedes `at` in its own word.
fn word_before(text: &str, at: usize) -> &str {
    before(text, at).rsplit(char::is_whitespace).next().unwrap_or_default()
}

/// Whether `at` is between a URL's scheme and its path.
fn is_in_authority(text: &str, at: usize) -> bool {
    let authority = word_before(text, at).rsplit_once("://");
    authority.is_some_and(|(_, start)| !start.contains(['/', '?', '#', ';', '&', '"', '\'', ',']))
}

fn hide<'a>(text: Cow<'a, str>, spans: Vec<Span>, marker: &str) -> Cow<'a, str> {
    replace(text, spans.into_iter().map(|span| (span, marker)).collect())
}

/// Puts its marker in place of each span. Spans that overlap become one.
fn replace<'a>(text: Cow<'a, str>, mut spans: Vec<(Span, &str)>) -> Cow<'a, str> {
    spans.retain(|(span, _)| !span.is_empty());
    if spans.is_empty() {
        return text;
    }
    spans.sort_by_key(|(span, _)| span.start);
    let (mut replaced, mut done) = (String::new(), 0);
    for (span, marker) in spans {
        if span.start >= done {
            replaced.push_str(&text[done..span.start]);
            replaced.push_str(marker);
        }
        done = done.max(span.end);
    }
    replaced.push_str(&text[done..]);
    replaced.into()
}
