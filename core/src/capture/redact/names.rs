//! What a name says of its value.

use super::Pattern;

/// Every name that has a [`Kind`], among others, and the names of environment variables.
pub(super) static CANDIDATE: Pattern = Pattern::new(
    r"[\w.-]* (?i: pass | pwd | secret | token | key | auth | cred | pat | sig | salt ) [\w.-]*
    | \b[A-Z][A-Z0-9_]{2,}\b",
);

static PASSWORD: Pattern = Pattern::new(
    r"(?: (?i: password | passwd | passphrase | (?:[_.-]|\A(?:db|pg|ssh)?)pass | [_-]pwd )
    | [a-z]P(?:ass|wd) ) \z",
);

static SECRET: Pattern = Pattern::new(
    r"(?: (?i: (?:secret|token)(?:[_-]?(?:access[_-]?)?key(?:_base)?)? | _auth
    | (?:api|access|private|signing|encryption|master|account|service(?:[_-]?role)?)[_.-]?key )
    | _PAT ) \z",
);

const CREDENTIAL_WORDS: &str = "password passwd passphrase pass pwd secret secrets token tokens \
    key keys apikey auth authorization credential credentials creds pat sig signature salt";
/// A key that finds something, or that anyone may see.
const OPEN_WORDS: &str = "public pub publishable site cache sort primary foreign partition row \
    storage object bucket idempotency project issue routing host gpg";
/// How a name ends whose value is about a thing, and is not the thing.
const ABOUT_WORDS: &str = "id ids url uri path file dir name type hash sha sha1 sha256 sha512 \
    digest checksum commit rev ref version fingerprint arn uuid address chars alphabet";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A person may have chosen it, so it can be any word.
    Password,
    Secret,
    /// Such as `key`, which is a secret only if its value looks like one.
    Possible,
}

pub(super) fn kind(name: &str) -> Option<Kind> {
    if PASSWORD.is_match(name) {
        return Some(Kind::Password);
    }
    if SECRET.is_match(name) {
        return Some(Kind::Secret);
    }
    (speaks_of_credential(name) && !is_harmless(name)).then_some(Kind::Possible)
}

/// Whether a member or a flag of this name holds a secret, whatever that looks like.
pub(super) fn is_secret(name: &str) -> bool {
    let ends_with = |end| words(name).last().is_some_and(|last| last.eq_ignore_ascii_case(end));
    matches!(kind(name), Some(Kind::Password | Kind::Secret))
        || ["authorization", "cookie"].into_iter().any(ends_with)
}

pub(super) fn speaks_of_credential(name: &str) -> bool {
    words(name).any(|word| is_among(word, CREDENTIAL_WORDS))
}

pub(super) fn is_harmless(name: &str) -> bool {
    words(name).any(|word| is_among(word, OPEN_WORDS))
        || words(name).last().is_some_and(|last| is_among(last, ABOUT_WORDS))
}

/// As the names of environment variables are written.
pub(super) fn is_upper_case(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The words of `snake_case`, `camelCase` and the like.
pub(super) fn words(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|character: char| !character.is_ascii_alphanumeric());
        let is_edge = |pair: &[u8]| {
            !pair[1].is_ascii_alphanumeric()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        let end = rest.as_bytes().windows(2).position(is_edge).map_or(rest.len(), |at| at + 1);
        let word;
        (word, rest) = rest.split_at(end);
        Some(word).filter(|word| !word.is_empty())
    })
}
