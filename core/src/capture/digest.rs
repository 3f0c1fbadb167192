//! Digests correlate content without carrying it (AEP-0003 §9.3).

use serde_json::Value;
use sha2::{Digest, Sha256};

/// The first 16 bytes of SHA-256 over the canonical JSON of `value`, whose keys it sorts.
pub(crate) fn digest(value: &mut Value) -> String {
    value.sort_all_objects();
    digest_bytes(&serde_json::to_vec(value).unwrap_or_default())
}

pub(crate) fn digest_bytes(bytes: &[u8]) -> String {
    let hash = Sha256::digest(bytes);
    format!("{:032x}", hash.iter().take(16).fold(0, |number, byte| number << 8 | u128::from(*byte)))
}
