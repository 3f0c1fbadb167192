//! The line that opens a seal's file once retention has dropped its oldest checkpoints.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tapline_common::files::At;

use super::{Checkpoint, Head, LogName};
use crate::Error;
use crate::home::file_length;
use crate::lines::Forwards;

/// Less is not worth writing the file anew.
const LEAST_BYTES_TO_DROP: u64 = 32 * 1024;

/// What still counts of the dropped checkpoints. A later checkpoint signs its hash.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Opening {
    /// How many checkpoints it stands for.
    #[serde(rename = "dropped")]
    pub(crate) count: u64,
    /// The head of the last of them.
    pub(crate) previous: String,
    /// Their heads of the logs that are still kept.
    pub(crate) heads: BTreeMap<LogName, Vec<Head>>,
    /// The number and digest of each other seal's checkpoint that they named last.
    pub(crate) others: BTreeMap<String, (u64, String)>,
    pub(crate) removed_logs: u64,
    pub(crate) torn_lines: u64,
    pub(crate) lost_lines: u64,
}

/// The size of the part of a seal's file that is older than `age`, if dropping it is worthwhile.
/// The last checkpoint is never in it.
pub(crate) fn expired_bytes(path: &Path, age: Duration) -> Result<Option<u64>, Error> {
    let (Some(length), Ok(oldest)) = (file_length(path)?, Timestamp::now().checked_sub(age)) else {
        return Ok(None);
    };
    let (mut lines, mut end, mut saved) = (Forwards::open(path, 0, length).at(path)?, 0, 0);
    while let Some(line) = lines.next_line().at(path)?.filter(|line| line.end < length) {
        match Checkpoint::parse(line.bytes).and_then(|(it, _)| it.time.parse::<Timestamp>().ok()) {
            Some(time) if time < oldest => saved += line.end - line.start,
            // An earlier opening.
            None if end == 0 => {}
            _ => break,
        }
        end = line.end;
    }
    Ok((saved >= LEAST_BYTES_TO_DROP.max(length / 4)).then_some(end))
}
