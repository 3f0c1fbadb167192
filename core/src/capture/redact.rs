//! The redaction pipeline of AEP-0003 §9.4: secrets, configured values, home paths, then PII.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use crate::Redaction;

const SECRET: &str = "[REDACTED:secret]";
const PII: &str = "[REDACTED:pii]";

/// Each pattern hides its first group, or else all that it matches. They are searched one by one,
/// so that a match of one cannot use up the start of another's.
static SECRETS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"-----BEGIN[A-Z0-9\x20]+-----(?s:.*?)(?:-----END[A-Z0-9\x20]+-----|\z)
        | (?:AKIA|ASIA)[0-9A-Z]{16}
        | eyJ[\w-]+\.[\w-]+\.[\w-]*
        | \b(?:gh[pousr]_|github_pat_|glpat-|npm_|sk-|[sr]k_live_|AIza)[\w-]{16,}
        | \bxox[abeprs]-[\w-]{10,}",
        r"(?:Bearer\s+ | (?i:authorization)\W{1,4}(?i:bearer|basic|token)\s+)([\w.~+/=-]+)
        | (?i:bearer)\s+([\w.~+/=-]{12,})",
        r#"(?i:password|passwd|secret|api[_-]?key|token)(?i:[_-](?:access[_-])?key)?\\?["']?\s*[=:]\s*
        ((?:"[^"\n]*"|'[^'\n]*')?\S*)"#,
        r"://[^\s:/@]+:([^\s/@]+)@",
    ]
    .map(pattern)
});

static SECRET_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i:password|passwd|secret|(?:api|access|private|secret)[_-]?key|token|authorization|cookie)\z",
    )
});

/// A name cannot start with a dot: `/home/../etc` must not read as `~/etc`.
static HOMES: LazyLock<Regex> = LazyLock::new(|| pattern(r"/(?:home|Users)/\w[\w.-]*"));

static PERSONAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[\w.%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}
        | \+\d{1,3}[\x20.-]?\(?\d{1,4}\)?(?:[\x20.-]?\d{2,4}){3,4}
        | \(\d{3}\)\x20?\d{3}[\x20.-]\d{4}\b
        | \b\d{3}[.-]\d{3}[.-]\d{4}\b",
    )
});

fn pattern(source: &str) -> Regex {
    let mut builder = RegexBuilder::new(source);
    builder.unicode(false).ignore_whitespace(true).build().expect("the patterns are constants")
}

#[derive(Debug)]
pub(crate) struct Redactor(Redaction);

impl Redactor {
    pub(crate) fn new(mut rules: Redaction) -> Self {
        // A value from a CRLF file ends in a CR, and a tool's text is often JSON itself.
        let trimmed =
            rules.secrets.iter().map(|secret| secret.trim()).filter(|secret| !secret.is_empty());
        let forms = trimmed.flat_map(|secret| {
            let quoted = Value::from(secret).to_string();
            [secret.to_owned(), quoted[1..quoted.len() - 1].to_owned()]
        });
        rules.secrets = forms.collect();
        rules.secrets.dedup();
        rules.home = (rules.home.as_deref())
            .map(|home| home.trim_end_matches(['/', '\\']).to_owned())
            .filter(|home| !home.is_empty());
        Self(rules)
    }

    pub(crate) fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = replace(text.into(), SECRET, |text| self.secrets(text));
        let text = replace(text, "~", |text| self.homes(text));
        match self.0.pii {
            true => replace(text, PII, |text| matches(&PERSONAL, text).collect()),
            false => text,
        }
    }

    /// Keys are structure and stay. Recursion is bounded by the 128 levels that parsing allows.
    pub(crate) fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(members) => {
                for (key, member) in members {
                    if SECRET_KEY.is_match(key.as_bytes())
                        && !member.is_null()
                        && !member.is_boolean()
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
    fn secrets(&self, text: &str) -> Vec<Range<usize>> {
        let patterned = SECRETS.iter().flat_map(|pattern| matches(pattern, text));
        let configured = self.0.secrets.iter().flat_map(|secret| occurrences(secret, text));
        patterned.chain(configured).collect()
    }

    fn homes(&self, text: &str) -> Vec<Range<usize>> {
        let in_name = |character: char| character.is_alphanumeric() || "_.-".contains(character);
        let configured = self.0.home.iter().flat_map(|home| occurrences(home, text));
        let homes = configured.chain(matches(&HOMES, text));
        homes
            .filter(|home| {
                !text[..home.start].ends_with(in_name) && !text[home.end..].starts_with(in_name)
            })
            .collect()
    }
}

fn occurrences(needle: &str, text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(needle).map(|(start, found)| start..start + found.len())
}

fn matches(pattern: &Regex, text: &str) -> impl Iterator<Item = Range<usize>> {
    pattern.captures_iter(text.as_bytes()).filter_map(|found| {
        let hidden = found.iter().skip(1).flatten().next().or(found.get(0))?;
        let range = text.floor_char_boundary(hidden.start())..text.ceil_char_boundary(hidden.end());
        (!range.is_empty()).then_some(range)
    })
}

/// Puts `marker` in place of each range that `find` gives. Ranges that overlap become one.
fn replace<'a>(
    text: Cow<'a, str>,
    marker: &str,
    find: impl Fn(&str) -> Vec<Range<usize>>,
) -> Cow<'a, str> {
    let mut ranges = find(&text);
    if ranges.is_empty() {
        return text;
    }
    ranges.sort_by_key(|range| range.start);
    let (mut replaced, mut done) = (String::new(), 0);
    for range in ranges {
        if range.start >= done {
            replaced.push_str(&text[done..range.start]);
            replaced.push_str(marker);
        }
        done = done.max(range.end);
    }
    replaced.push_str(&text[done..]);
    replaced.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(text: &str) -> String {
        let rules = Redaction {
            secrets: vec!["two words".into(), String::new()],
            home: Some("/root/".into()),
            pii: true,
        };
        Redactor::new(rules).text(text).into_owned()
    }

    #[test]
    fn secrets_are_hidden_whole() {
        for (text, expected) in [
            ("password=two words!", "password=[REDACTED:secret]!"),
            ("DB_PASSWORD='a b c' make", "DB_PASSWORD=[REDACTED:secret] make"),
            ("AWS_SECRET_ACCESS_KEY=abc", "AWS_SECRET_ACCESS_KEY=[REDACTED:secret]"),
            ("token: Bearer abc", "token: [REDACTED:secret] [REDACTED:secret]"),
            ("psql postgres://me:pw@db/x", "psql postgres://me:[REDACTED:secret]@db/x"),
            ("-----BEGIN EC PRIVATE KEY-----\nabc", "[REDACTED:secret]"),
            ("token=né é", "token=[REDACTED:secret] é"),
        ] {
            assert_eq!(redact(text), expected);
        }
    }

    #[test]
    fn a_configured_secret_is_found_without_its_line_end_and_inside_json() {
        let rules = Redaction { secrets: vec!["a\"b\\c\r".into()], ..Redaction::default() };
        let redacted = Redactor::new(rules).text(r#"a"b\c {"k":"a\"b\\c"}"#);
        assert_eq!(redacted, r#"[REDACTED:secret] {"k":"[REDACTED:secret]"}"#);
    }

    #[test]
    fn only_a_whole_home_becomes_a_tilde() {
        assert_eq!(redact("cp /root/a /home/bo/b"), "cp ~/a ~/b");
        for unchanged in ["/rootfs/a", "/srv/root/a", "/srv/home/bo", "/home/../etc"] {
            assert_eq!(redact(unchanged), unchanged);
        }
    }

    #[test]
    fn ordinary_commands_are_left_alone() {
        for command in [
            "npm i left-pad@1.3.0",
            "git log --since 2026-01-02",
            "grep max_tokens: task-runner-with-a-long-name",
        ] {
            assert_eq!(redact(command), command);
        }
    }
}
