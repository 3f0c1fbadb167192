//! The spelling rules of AEP-0001 for types, attribute names and formatted values.

const CATEGORIES: [&str; 13] = [
    "agent",
    "assessment",
    "attention",
    "control",
    "delegation",
    "error",
    "message",
    "progress",
    "resource",
    "run",
    "session",
    "state",
    "tool",
];

pub(crate) fn is_type(text: &str) -> bool {
    match text.split_once('.') {
        Some(("x", rest)) => rest.split_once('.').is_some_and(|(vendor, rest)| {
            vendor.split('-').all(|part| part.bytes().all(is_token_byte))
                && !vendor.is_empty()
                && rest.contains('.')
                && are_tokens(rest)
        }),
        Some((category, rest)) => CATEGORIES.contains(&category) && are_tokens(rest),
        None => false,
    }
}

pub(crate) fn is_command(kind: &str) -> bool {
    match kind.strip_prefix("x.") {
        Some(rest) => rest.split_once('.').is_some_and(|(_, rest)| rest.starts_with("control.")),
        None => matches!(
            kind,
            "control.attention.respond" | "control.cancel" | "control.pause" | "control.resume"
        ),
    }
}

pub(crate) fn are_tokens(text: &str) -> bool {
    let mut tokens = text.as_bytes().split(|byte| *byte == b'.');
    tokens.all(|token| !token.is_empty() && token.iter().copied().all(is_token_byte))
}

fn is_token_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')
}

pub(super) fn is_attribute_name(name: &str) -> bool {
    (1..=20).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
}

/// jiff also takes ISO 8601 forms that RFC 3339 does not, so the layout is checked too.
pub(super) fn timestamp(text: &str) -> Option<jiff::Timestamp> {
    let bytes = text.as_bytes();
    let has_zone = matches!(bytes, [.., b'Z' | b'z'] | [.., b'+' | b'-', _, _, b':', _, _]);
    let has_layout = matches!(
        bytes,
        [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b't', _, _, b':', _, _, b':', _, _, ..]
    );
    text.parse().ok().filter(|_| has_layout && has_zone)
}

pub(super) fn is_uri(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    })
}

pub(super) fn is_traceparent(text: &str) -> bool {
    text.split('-').map(str::len).eq([2, 32, 16, 2])
        && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
}
