//! Digests correlate content without carrying it (AEP-0003 §9.3).
//!
//! Whoever has a digest can try guesses against it. So content in which redaction would hide
//! something has none, at any ceiling: a request may show the rest of it, and leave little to guess.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Redactor;

/// Longer content has no digest either, since searching all of it would slow the mapping.
const LONGEST_CONTENT: usize = 4096;

/// The first 16 bytes of SHA-256 over the canonical form of `json`, which has sorted keys.
pub(super) fn digest(json: &str, redactor: &Redactor) -> Option<String> {
    let parsed = (json.len() <= LONGEST_CONTENT).then(|| serde_json::from_str::<Value>(json));
    let mut value = parsed?.ok().filter(|value| !redactor.finds_any(value))?;
    value.sort_all_objects();
    Some(digest_bytes(&serde_json::to_vec(&value).ok()?))
}

pub(crate) fn digest_bytes(bytes: &[u8]) -> String {
    let hash = Sha256::digest(bytes);
    format!("{:032x}", hash.iter().take(16).fold(0, |number, byte| number << 8 | u128::from(*byte)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_spelling_of_a_string_has_the_digest_of_its_canonical_one(
            pieces in prop::collection::vec(prop::sample::select(&[
                "a", "u", "/", "é", "\u{7f}", "\u{2028}", r"\\", r#"\""#, r"\/", r"\b", r"\f", r"\n",
                r"\r", r"\t", r"\u0041", r"\u001F", r"\u000a", r"\ud83d\ude00",
            ][..]), 0..6),
        ) {
            let json = format!("\"{}\"", pieces.concat());
            let canonical = json.parse::<Value>().unwrap().to_string();
            let redactor = Redactor::new(crate::Redaction::default());
            prop_assert_eq!(digest(&json, &redactor), Some(digest_bytes(canonical.as_bytes())));
        }
    }
}
