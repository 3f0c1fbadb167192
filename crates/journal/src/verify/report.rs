//! What a check of the journal found.

use std::path::PathBuf;

use serde::Serialize;

/// The outcome of [`Home::verify`](crate::Home::verify).
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The first fault of each file. If there is none, all that is sealed is as it was.
    pub findings: Vec<Finding>,
    /// The public key that was used.
    pub key: Option<String>,
    /// The logs that were read.
    pub logs: u64,
    /// The sealed lines that were found intact.
    pub lines: u64,
    /// Their size.
    pub bytes: u64,
    /// Those of them that were sealed as found on disk: older lines, and those before a crash.
    pub late_lines: u64,
    /// The logs that end in lines which no checkpoint covers yet, and how many.
    pub unsealed: Vec<(PathBuf, u64)>,
    /// The seals whose writer is at work, or did not stop cleanly.
    pub open: Vec<String>,
    /// The checkpoints in the state folder.
    pub checkpoints: u64,
    /// The checkpoints from elsewhere that it agrees with.
    pub held: u64,
    /// The logs that retention has deleted.
    pub removed_logs: u64,
    /// The torn last lines that were cut.
    pub torn_lines: u64,
    /// The lines that a failing disk never took.
    pub lost_lines: u64,
}

/// A place where the journal is not as it was sealed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{}:{line}: {kind}", path.display())]
#[non_exhaustive]
pub struct Finding {
    /// A log, a file of its seal, or a file of checkpoints from elsewhere.
    pub path: PathBuf,
    /// The first line that is affected, counted from 1.
    pub line: u64,
    /// What has happened there.
    pub kind: Tampering,
}

/// A way in which a file differs from its seal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Tampering {
    /// The line is not the one that was written.
    #[error("this line was edited")]
    Edited,
    /// The line was not written by tapline.
    #[error("this line was inserted")]
    Inserted,
    /// The line belongs further on.
    #[error("lines were reordered, from this one on")]
    Reordered,
    /// A line is missing before this one.
    #[error("a line was removed here")]
    Removed,
    /// The log ends early.
    #[error("the tail was cut, from this line on")]
    Cut,
    /// The file is gone.
    #[error("this was deleted")]
    Deleted,
    /// A span's hash differs, though each of its lines has the right checksum.
    #[error("this line or one soon after it was edited, keeping its checksum")]
    Disguised,
    /// The log's chain is not the one that was signed.
    #[error("the log's hash chain was altered or deleted, from this line on")]
    Chain,
    /// The checkpoint cannot be read, or does not follow from the one before.
    #[error("this checkpoint or the one before it was altered")]
    Checkpoint,
    /// The checkpoint was not signed with the key.
    #[error("this checkpoint was not signed with the key")]
    Signature,
    /// The checkpoint vouches for one that the state folder lacks, or has in another form.
    #[error("the journal was rewritten or rolled back since this checkpoint")]
    Rewritten,
    /// The checkpoint is older than all that retention has kept, and so confirms nothing.
    #[error("retention has dropped this checkpoint, so check against a newer one")]
    Expired,
}
