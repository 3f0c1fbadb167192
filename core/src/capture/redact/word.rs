//! Where a secret's value ends, and which of it may be hidden.

use super::{Pattern, Span, before, looks};

/// A shell ends a bare word at any of these.
const OPERATORS: &str = ";&|<>()`";

/// How far a search goes from where it starts, so that all searches together stay linear.
pub(super) const LONGEST_SEARCHED: usize = 4096;

/// One word of a shell's command, after the blanks before it. A redirection's signs count as one.
static ARGUMENT: Pattern = Pattern::new(
    r#"\A(?:[\x20\t]|\\\r?\n)* (?:<<<)?
    (?: '[^'\n]*' | "(?:[^"\\\n]|\\.)*" | \\[^\r\n] | [^\s;&|<>()`'"\\] )*"#,
);

/// What stays in view within a value: quotes are no proof that `eval` or `ssh` will not run it.
static SYNTAX: Pattern = Pattern::new(r#"\\?[;&|<>`'"]+\x20* | /(?:\.\./)+"#);

/// Whether the word after a flag could be its secret, and not the next flag or a reference.
pub(super) fn may_be_secret(word: &str) -> bool {
    !word.starts_with('-')
        && word.contains(char::is_alphanumeric)
        && !looks::is_stand_in(word)
        && !looks::is_keyword(word)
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

/// The value at each start. No byte is read as part of two.
pub(super) fn values(
    text: &str,
    starts: impl Iterator<Item = usize>,
) -> impl Iterator<Item = Span> {
    let mut read_to = 0;
    starts.filter_map(move |start| {
        let value = (start >= read_to).then(|| extent(text, start))?;
        // What follows a substitution shows, so it is searched again.
        read_to = value.start + literal(text, value.clone()).len();
        Some(value)
    })
}

/// The words from `start` to the end of their command, with their quotes.
pub(super) fn arguments(text: &str, mut start: usize) -> impl Iterator<Item = Span> {
    std::iter::from_fn(move || {
        let found = &text[start..][ARGUMENT.spans(&text[start..]).next()?];
        let word = found.trim_start_matches([' ', '\t', '\\', '\r', '\n']);
        start += found.len();
        (!word.is_empty()).then_some(start - word.len()..start)
    })
}

pub(super) fn unquoted(text: &str, word: Span) -> Span {
    let rest = text[word.clone()].trim_start_matches(['"', '\'']);
    word.end - rest.len()..word.end - rest.len() + rest.trim_end_matches(['"', '\'']).len()
}

/// A value up to its first substitution. That runs, so it shows, and so does all after it.
pub(super) fn literal(text: &str, value: Span) -> &str {
    let opens_at_end = text[value.clone()].ends_with('$') && text[value.end..].starts_with('(');
    let whole = &text[value.start..value.end - usize::from(opens_at_end)];
    let backticks = whole.find('`').filter(|first| whole.rfind('`') != Some(*first));
    &whole[..whole.find("$(").into_iter().chain(backticks).min().unwrap_or(whole.len())]
}

/// The parts of a value to hide.
pub(super) fn hidden(text: &str, value: Span) -> Vec<Span> {
    let literal = literal(text, value.clone());
    if looks::is_stand_in(literal) {
        return Vec::new();
    }
    let mut from = 0;
    let gaps = SYNTAX.spans(literal).chain(std::iter::once(literal.len()..literal.len()));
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
