//! What a value's own characters say of it.

use super::Pattern;

/// A variable, a path, a link, a version or a blank to fill in: no secret, whatever its name says.
static STAND_IN: Pattern = Pattern::new(
    r"\A(?: \$[A-Z_][A-Z0-9_]* | \$[a-z_]*(?:pass|pw|secret|token|key)[a-z_]* | \$\d | %[A-Z_]+%
    | \$\{ [\w.]+ (?: :?\?[^}]* | :?- )? \}? | \$?\{\{ [^}]* \}* | [\#$]?\{ [\w.()\[\]!?]* \}
    | <[\w\x20.-]+> | <%.* | %[a-z] | %\(\w+\)s | \[(?:REDACTED|FILTERED)[\w:]*\] | id=\w+,.*
    | [\^~>=]*\d{1,3}\.\d{1,3}\.\d{1,3} | https?://[^@?]*
    | [*.]{3,} | (?i: x{3,} | (?:your|insert|replace)[_\x20-][a-z_\x20-]+ | change[_-]?(?:me|this) | [a-z_-]+[_-]here )
    | (?:~|\.\.?|\$HOME)/[\w./*-]* | /[a-z0-9_./*-]* | /(?:home|Users)/[\w./*-]* )\z",
);

/// Words of programming languages, and the short ones of prose.
const KEYWORDS: &str = "null nil none undefined true false yes no on off read write inherit \
    string str bytes text int integer number bool boolean any unknown object char varchar void \
    u8 u32 u64 i32 i64 usize optional required await async new function fn func lambda if match \
    not typeof yield try self this def mut impl dyn the an is to for of in or and with as";

pub(super) fn is_stand_in(value: &str) -> bool {
    STAND_IN.is_match(value)
}

pub(super) fn is_keyword(word: &str) -> bool {
    super::names::is_among(word, KEYWORDS)
}

pub(super) fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether it has only the characters that keys and tokens are written in.
pub(super) fn is_token(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_.~:%-".contains(&byte))
}

/// Whether a generator made it, and not a person: letters, capitals and digits keep taking turns.
pub(super) fn is_random(value: &str) -> bool {
    if value.len() < 12 || !is_token(value) || value.contains("://") {
        return false;
    }
    // A capital that starts a word is no turn, and neither is anything after a separator.
    let is_turn = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    };
    let turns = value.as_bytes().windows(2).filter(is_turn).count();
    // Without digits, a name in camel case takes as many turns, but has few capitals.
    let capitals = value.bytes().filter(u8::is_ascii_uppercase).count();
    let has_digit = has_digit(value);
    turns >= 3
        && if has_digit { turns * 6 >= value.len().min(64) } else { capitals * 3 >= value.len() }
}

/// Words for a person to read, such as a form's label or its translation.
pub(super) fn is_label(value: &str) -> bool {
    let is_sentence = value.starts_with(char::is_uppercase) && value.contains(' ');
    let is_foreign = value.chars().any(|letter| !letter.is_ascii() && letter.is_alphabetic());
    ((is_sentence || is_foreign) && !has_digit(value))
        || (is_sentence && value.split(' ').count() > 4)
}
