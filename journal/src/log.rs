//! One open log file, which always ends in a whole line.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde_json::value::RawValue;

use crate::private;

/// Above the longest line that is ever written.
pub(crate) const LONGEST_LINE: u64 = 2 * 1024 * 1024;

#[derive(Debug)]
pub(crate) struct Log {
    file: File,
    length: u64,
}

impl Log {
    /// Opens or creates the log, and cuts a last line that a crash has torn.
    /// One that still has its `whole_length`, at which it was closed, need not be read for that.
    pub(crate) fn open(path: &Path, whole_length: Option<u64>) -> io::Result<Self> {
        let file = private::appending().open(path)?;
        let mut log = Self { length: file.metadata()?.len(), file };
        if whole_length != Some(log.length) && !matches!(log.tail(1)?[..], [] | [b'\n']) {
            let tail = log.tail(LONGEST_LINE)?;
            let last_line = tail.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
            let json = last_line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(last_line);
            if serde_json::from_slice::<&RawValue>(json).is_ok() {
                log.append(b"\n")?;
            } else {
                log.length -= last_line.len() as u64;
                log.file.set_len(log.length)?;
            }
        }
        Ok(log)
    }

    /// One `write`, so that a reader never sees half a line. A part left by a full disk is cut.
    pub(crate) fn append(&mut self, line: &[u8]) -> io::Result<()> {
        self.file.write_all(line).inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length += line.len() as u64;
        Ok(())
    }

    pub(crate) fn length(&self) -> u64 {
        self.length
    }

    fn tail(&mut self, most: u64) -> io::Result<Vec<u8>> {
        let mut tail = vec![0; self.length.min(most) as usize];
        self.file.seek(SeekFrom::Start(self.length - tail.len() as u64))?;
        self.file.read_exact(&mut tail)?;
        Ok(tail)
    }
}
