//! Secrets that are known by their own form, wherever they stand.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Span, matches, pattern, starts_line};

/// A JWT needs its payload or a real signature, or else a host's name could pass for one.
static KEYS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:AKIA|ASIA)[0-9A-Z]{16}
        | eyJ[\w-]+\.(?:eyJ[\w-]+\.[\w-]* | [\w-]+\.[\w-]{16,})
        | \b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|AIza)[\w-]{16,}
        | \b(?:npm|hf)_[A-Za-z0-9]{16,}
        | \bxox[abeprs]-[\w-]{10,}",
    )
});

static PEM_EDGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"-----(?:BEGIN|END)[A-Z0-9\x20]+-----"));

/// The length of the token that tapline makes. No usual hash has it.
const TOKEN_DIGITS: usize = 48;

pub(super) fn find(text: &str) -> Vec<Span> {
    let mut spans: Vec<_> = matches(&KEYS, text).collect();
    let hex = runs(text, 0..text.len(), |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    spans.extend(hex.filter(|run| run.len() == TOKEN_DIGITS));

    let mut edges = matches(&PEM_EDGE, text).peekable();
    while let Some(edge) = edges.next() {
        if text[edge.clone()].starts_with("-----BEGIN") {
            let end = edges.peek().map_or(text.len(), |next| next.start);
            spans.extend(pem_body(text, edge.end..end));
        }
        spans.push(edge);
    }
    spans
}

/// Only the base64, line by line: anything at all can be written between a block's two edges.
fn pem_body(text: &str, body: Span) -> Vec<Span> {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let lines = runs(text, body.clone(), is_base64).map(|run| {
        let is_mark = text[run.clone()].starts_with('+') && starts_line(text, run.start);
        let is_escape = text[..run.start].ends_with('\\');
        run.start + usize::from(is_mark || is_escape)..run.end
    });
    // A listing numbers its lines, and source code joins them with `+`.
    let is_data =
        |run: &Span| !text[run.clone()].bytes().all(|byte| b"+0123456789".contains(&byte));
    let mut lines = lines.filter(is_data).peekable();

    let (mut hidden, mut hidden_to) = (Vec::new(), Some(body.start));
    while let Some(run) = lines.next() {
        let has = |test: fn(&u8) -> bool| text[run.clone()].as_bytes().iter().any(test);
        let is_full = has(u8::is_ascii_uppercase)
            && (run.len() >= 40 || (run.len() >= 16 && has(u8::is_ascii_digit)));
        let is_last = lines.peek().is_none()
            && hidden_to.is_some_and(|end| !text[end..run.start].contains([';', '&']));
        hidden_to = (is_full || is_last).then_some(run.end);
        hidden.extend(hidden_to.map(|_| run));
    }
    hidden
}

/// The longest stretches of `within` whose bytes all pass the test, which only ASCII may pass.
fn runs(text: &str, within: Span, test: impl Fn(u8) -> bool) -> impl Iterator<Item = Span> {
    let mut at = within.start;
    let bytes = &text.as_bytes()[..within.end];
    std::iter::from_fn(move || {
        let start = at + bytes[at..].iter().position(|byte| test(*byte))?;
        at = start + bytes[start..].iter().take_while(|byte| test(**byte)).count();
        Some(start..at)
    })
}
