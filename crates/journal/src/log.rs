//! One open log file, which always ends in a whole line.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde_json::value::RawValue;
use tapline_common::files;

use crate::lines::Backwards;

#[derive(Debug)]
pub(crate) struct Log {
    file: File,
    pub(crate) length: u64,
    /// How many bytes were cut as it was opened.
    pub(crate) torn: u64,
}

impl Log {
    /// Opens or creates the log, and cuts a last line that a crash has torn.
    /// One that still has its `whole_length`, at which it was closed, need not be read for that.
    pub(crate) fn open(path: &Path, whole_length: Option<u64>) -> io::Result<Self> {
        let file = files::appending().open(path)?;
        let mut log = Self { length: file.metadata()?.len(), file, torn: 0 };
        if whole_length != Some(log.length)
            && !log.ends_whole()?
            && let Some((start, last_line)) = Backwards::open(path, log.length)?.previous_line()?
        {
            let json = last_line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(last_line);
            if serde_json::from_slice::<&RawValue>(json).is_ok() {
                log.append(b"\n")?;
            } else {
                (log.torn, log.length) = (log.length - start, start);
                log.file.set_len(start)?;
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

    fn ends_whole(&self) -> io::Result<bool> {
        let mut last = [b'\n'];
        if self.length > 0 {
            self.file.read_exact_at(&mut last, self.length - 1)?;
        }
        Ok(last == [b'\n'])
    }
}
