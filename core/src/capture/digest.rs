//! Digests correlate content without carrying it (AEP-0003 §9.3).

use serde_json::Value;
use sha2::{Digest, Sha256};

/// The first 16 bytes of SHA-256 over the canonical form of `json`, which has sorted keys. JSON that
/// is nested too deeply to have one is taken as it is.
pub(crate) fn digest(json: &str) -> String {
    let value = (!is_canonical_string(json)).then(|| serde_json::from_str::<Value>(json).ok());
    let Some(mut value) = value.flatten() else { return digest_bytes(json.as_bytes()) };
    value.sort_all_objects();
    digest_bytes(&serde_json::to_vec(&value).unwrap_or_default())
}

pub(crate) fn digest_bytes(bytes: &[u8]) -> String {
    let hash = Sha256::digest(bytes);
    format!("{:032x}", hash.iter().take(16).fold(0, |number, byte| number << 8 | u128::from(*byte)))
}

/// A tool's output is mostly one. Only `\u` and `\/` spell a character that has another spelling.
fn is_canonical_string(json: &str) -> bool {
    let bytes = json.as_bytes();
    json.starts_with('"')
        && memchr::memchr_iter(b'\\', bytes)
            .all(|at| !matches!(bytes.get(at + 1), Some(b'u' | b'/')))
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
            prop_assert_eq!(digest(&json), digest_bytes(canonical.as_bytes()));
        }
    }
}
