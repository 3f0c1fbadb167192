//! A checkpoint: what is signed, and the body that its digest stands for.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tapline_common::files::At;

use super::{LogName, PublicKey};
use crate::Error;
use crate::lines::{Forwards, Line};

/// A signed statement of all that a seal had covered at one time. Kept on another machine, it shows
/// whether the journal up to then was rewritten, even by someone who has the key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// A channel's name, or `@devices` for all of a hub's copies.
    pub seal: String,
    /// Its place among that seal's checkpoints, from 1.
    pub number: u64,
    /// When it was made, by that machine's clock.
    pub time: String,
    /// The hash of the checkpoint before and of its own body.
    pub digest: String,
    /// Ed25519, in hexadecimal.
    pub signature: String,
    /// The public key, in a checkpoint that is sent away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// What has changed since the checkpoint before.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Body {
    /// The last round whose links are all signed.
    pub(super) round: u64,
    /// Its writer took the checkpoint before from the disk, on trust.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) start: bool,
    /// Every line is sealed, and none is written before the next checkpoint.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) closed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) heads: BTreeMap<LogName, Head>,
    /// Logs that retention is about to delete, with their sizes.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) removed: BTreeMap<LogName, u64>,
    /// Logs whose torn last line was cut, with the bytes cut.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) torn: BTreeMap<LogName, u64>,
    /// Lines that the disk refused for too long.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lost: u64,
    /// The number and digest of the last checkpoint of each other seal.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) others: BTreeMap<String, (u64, String)>,
    /// The hash of the opening that is about to replace the oldest checkpoints.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) opening: Option<String>,
}

/// The last link of a log's chain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) hash: String,
    /// How many links are new. `None` if lines were sealed as they were found on disk.
    pub(crate) links: Option<usize>,
}

impl Checkpoint {
    /// The type of the event whose data is a checkpoint.
    pub const EVENT: &str = "x.tapline.seal.checkpoint";

    /// Reads a JSONL file of checkpoints, or of events of which some carry one. Each comes with its
    /// line's number. A file with none is an error.
    pub(crate) fn read_all(path: &Path) -> Result<Vec<(u64, Self)>, Error> {
        let wrong = |line, fault| Error::Checkpoints { path: path.to_owned(), line, fault };
        let mut lines = Forwards::open(path, 0, u64::MAX).at(path)?;
        let (mut held, mut number) = (Vec::new(), 0);
        while let Some(Line { bytes, .. }) = lines.next_line().at(path)? {
            number += 1;
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
            if text.is_empty() {
                continue;
            }
            let json: Value =
                serde_json::from_slice(text).map_err(|_| wrong(number, "this is not JSON"))?;
            let checkpoint = match json["type"].as_str() {
                Some(Self::EVENT) => Self::deserialize(&json["data"]),
                Some(_) => continue,
                None => Self::deserialize(&json),
            };
            held.push((number, checkpoint.map_err(|_| wrong(number, "this is no checkpoint"))?));
        }
        if held.is_empty() { Err(wrong(1, "the file holds no checkpoint")) } else { Ok(held) }
    }

    /// A line of a seal's file, and its body as it was written.
    pub(crate) fn parse(line: &[u8]) -> Option<(Self, &str)> {
        #[derive(Deserialize)]
        struct Stored<'a> {
            #[serde(flatten)]
            checkpoint: Checkpoint,
            #[serde(borrow)]
            body: &'a RawValue,
        }
        let Stored { checkpoint, body } = serde_json::from_slice(line).ok()?;
        Some((checkpoint, body.get()))
    }

    pub(crate) fn is_signed_by(&self, key: &PublicKey) -> bool {
        key.has_signed(&self.signed_text(), &self.signature)
    }

    pub(super) fn signed_text(&self) -> String {
        let Self { seal, number, time, digest, .. } = self;
        format!("tapline-seal-1\n{seal}\n{number}\n{time}\n{digest}\n")
    }
}

/// `previous` is the head of the checkpoint before, or empty.
pub(crate) fn digest(previous: &str, body: &str) -> String {
    super::head([previous, body].concat().as_bytes())
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
