//! Text that is safe in a file's name: encoded ids, hashes and secrets.

pub use base16ct::lower::encode_string as hex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};

const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// Leaves room for an extension within the 255 bytes that file systems allow.
const MAX_STEM_BYTES: usize = 200;

/// One path component, distinct for distinct ids. An id too long for that ends in `~` and its hash.
pub fn encode(session: &str) -> String {
    let mut stem = utf8_percent_encode(session, UNSAFE).to_string();
    if stem.len() > MAX_STEM_BYTES {
        stem.truncate(MAX_STEM_BYTES - 33);
        stem.push('~');
        stem.push_str(&digest(session));
    }
    stem
}

/// The id that [`encode`] made this name of, unless it was shortened.
pub fn decode(stem: &str) -> String {
    percent_decode_str(stem).decode_utf8_lossy().into_owned()
}

/// A short hash of a text, in hexadecimal.
pub fn digest(text: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(text)[..16])
}

/// What is stored in place of a secret. That has 192 random bits, so it needs no salt.
pub fn hash(secret: &str) -> String {
    hex(&Sha256::digest(secret))
}

/// A token or a code, in the form that redaction knows.
pub fn secret() -> std::io::Result<String> {
    let mut secret = [0; 24];
    getrandom::fill(&mut secret).map_err(std::io::Error::other)?;
    Ok(hex(&secret))
}

/// The bytes that these hexadecimal digits spell, if there are exactly so many.
pub fn unhex<const BYTES: usize>(text: &str) -> Option<[u8; BYTES]> {
    base16ct::mixed::decode_vec(text).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ordinary_id_is_its_own_name() {
        assert_eq!(encode("ses_4f2A-b"), "ses_4f2A-b");
    }

    #[test]
    fn a_path_stays_one_component() {
        assert_eq!(encode("../a b\n"), "%2E%2E%2Fa%20b%0A");
        assert_eq!(decode(&encode("../a b\n")), "../a b\n");
    }

    #[test]
    fn long_ids_fit_and_stay_distinct() {
        let (first, second) = (encode(&"é".repeat(300)), encode(&"é".repeat(301)));
        assert_eq!(first.len(), MAX_STEM_BYTES);
        assert_ne!(first, second);
    }
}
