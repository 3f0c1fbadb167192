//! The redaction pipeline of AEP-0003 §9.4: secrets, configured values, home paths, then PII.
//!
//! It may hide, and must never mislead: people approve what it leaves. So what makes a text the
//! command, path, address or diff that it is stays in view, even in the middle of a secret.

mod credentials;
mod formats;
mod personal;
#[cfg(test)]
mod tests;
mod word;

use std::borrow::Cow;
use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use crate::Redaction;

const SECRET: &str = "[REDACTED:secret]";
const PII: &str = "[REDACTED:pii]";
/// A shorter line of a configured value, such as a brace, is no secret by itself.
const SECRET_LINE_BYTES: usize = 16;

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
        let text = replace(text.into(), |text| marked(self.secrets(text), SECRET));
        let text = replace(text, |text| personal::homes(text, self.0.home.as_deref()));
        match self.0.pii {
            true => replace(text, |text| marked(personal::contacts(text), PII)),
            false => text,
        }
    }

    /// Keys are structure and stay. Recursion is bounded by the 128 levels that parsing allows.
    pub(crate) fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Array(items) => {
                let mut follows_flag = false;
                for item in items {
                    let word = item.as_str();
                    let is_secret = follows_flag && word.is_some_and(word::may_be_secret);
                    follows_flag = word.is_some_and(credentials::is_secret_flag);
                    if is_secret { *item = SECRET.into() } else { self.value(item) }
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    if credentials::is_secret_key(key) && !member.is_null() && !member.is_boolean()
                    {
                        *member = SECRET.into();
                    } else {
                        self.value(member);
                    }
                }
            }
            _ => {}
        }
    }

    /// Patterns and configured values are both sought in the original, so neither breaks the other.
    fn secrets(&self, text: &str) -> Vec<Span> {
        let mut spans = formats::find(text);
        spans.extend(credentials::find(text));
        spans.extend(self.0.secrets.iter().flat_map(|secret| occurrences(secret, text)));
        spans
    }
}

fn pattern(source: &str) -> Regex {
    let mut builder = RegexBuilder::new(source);
    builder.unicode(false).ignore_whitespace(true).build().expect("the patterns are constants")
}

fn occurrences(needle: &str, text: &str) -> impl Iterator<Item = Span> {
    text.match_indices(needle).map(|(start, found)| start..start + found.len())
}

fn matches(pattern: &Regex, text: &str) -> impl Iterator<Item = Span> {
    let found = pattern.find_iter(text.as_bytes());
    found.map(|found| text.floor_char_boundary(found.start())..text.ceil_char_boundary(found.end()))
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

fn marked(spans: Vec<Span>, marker: &'static str) -> Vec<(Span, &'static str)> {
    spans.into_iter().map(|span| (span, marker)).collect()
}

/// Puts its marker in place of each span that `find` gives. Spans that overlap become one.
fn replace<'a>(
    text: Cow<'a, str>,
    find: impl Fn(&str) -> Vec<(Span, &'static str)>,
) -> Cow<'a, str> {
    let mut spans = find(&text);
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
