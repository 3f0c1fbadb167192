//! Where a secret's value ends, and which of it may be hidden.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Span, before, matches, pattern};

/// A shell ends a bare word at any of these.
const OPERATORS: &str = ";&|<>()`";

/// A variable or a path names a secret without being one, and the reader needs to know which.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\A(?: \$[A-Z_][A-Z0-9_]* | \$\{\w+\} | \$\{\{ [\w.\x20]* \}* | id=\w+,.*
        | (?:~|\.\.?|\$HOME)/[\w./*-]* | /[a-z0-9_./*-]* | /(?:home|Users)/[\w./*-]* )\z",
    )
});

/// What stays in view within a value: quotes are no proof that `eval` or `ssh` will not run it.
static SYNTAX: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\?[;&|<>`'"]+\x20* | /(?:\.\./)+"#));

/// Whether the word after a flag could be its secret, and not the next flag or a reference.
pub(super) fn may_be_secret(word: &str) -> bool {
    !word.starts_with('-') && !REFERENCE.is_match(word.as_bytes())
}

/// The value that starts at `start`, without its quotes. It never passes the end of its line.
pub(super) fn extent(text: &str, start: usize) -> Span {
    let rest = &text[start..];
    for quote in ["\"", "'", "\\\"", "$'"] {
        let Some(inner) = rest.strip_prefix(quote) else { continue };
        let (quote, from) = (quote.trim_start_matches('$'), start + quote.len());
        if closes_quote(before(text, start), quote, inner) {
            return start..start;
        }
        return from..from + quoted_length(inner, quote).unwrap_or_else(|| bare_length(inner));
    }
    start..start + bare_length(rest)
}

/// A value up to its first substitution. That runs, so it shows, and so does all after it.
pub(super) fn literal(text: &str, value: Span) -> &str {
    let whole = &text[value];
    let backticks = whole.find('`').filter(|first| whole.rfind('`') != Some(*first));
    &whole[..whole.find("$(").into_iter().chain(backticks).min().unwrap_or(whole.len())]
}

/// The parts of a value to hide.
pub(super) fn hidden(text: &str, value: Span) -> Vec<Span> {
    let literal = literal(text, value.clone());
    if REFERENCE.is_match(literal.as_bytes()) {
        return Vec::new();
    }
    let mut from = 0;
    let gaps = matches(&SYNTAX, literal).chain(std::iter::once(literal.len()..literal.len()));
    gaps.map(|gap| value.start + std::mem::replace(&mut from, gap.end)..value.start + gap.start)
        .collect()
}

/// As in `grep 'token=' a; rm 'b'`, where what lies between the quotes is no value.
fn closes_quote(earlier: &str, quote: &str, later: &str) -> bool {
    let line = earlier.rsplit('\n').next().unwrap_or_default();
    let is_open = line.rsplit_once(quote).is_some_and(|(lead, _)| lead.ends_with([' ', '(']));
    is_open && later.starts_with(ends_word)
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || OPERATORS.contains(character)
}

fn quoted_length(inner: &str, quote: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (at, character) in inner.char_indices().take_while(|(_, character)| *character != '\n') {
        if !is_escaped && inner[at..].starts_with(quote) {
            return Some(at);
        }
        is_escaped = !is_escaped && character == '\\' && quote == "\"";
    }
    None
}

fn bare_length(rest: &str) -> usize {
    let mut characters = rest.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        let next = characters.peek().map_or('\n', |(_, next)| *next);
        let is_end = match character {
            '\\' if "\r\nn\"".contains(next) || rest[at + 1..].starts_with("$(") => true,
            '\\' => characters.next().is_none(),
            '$' => next == '(',
            '"' | '\'' => !next.is_alphanumeric(),
            ',' => next.is_whitespace(),
            _ => ends_word(character),
        };
        if is_end {
            return at;
        }
    }
    rest.len()
}
