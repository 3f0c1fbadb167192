//! The index's file. Each line has a checksum that includes its number, so damage is noticed.
//!
//! It holds a stamp of the logs' folder, the entries that any start needs, and then all, latest
//! first.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::Entry;
use crate::lines::Forwards;
use crate::seal::mark;

/// A file of another version is rebuilt.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    /// When a log was last added or deleted.
    stamp: Option<SystemTime>,
    open: usize,
    all: usize,
}

pub(super) struct Reader {
    lines: Forwards,
    number: u32,
    left: usize,
    pub(super) stamp: Option<SystemTime>,
    pub(super) open: Vec<Entry>,
}

impl Reader {
    /// `None` if it is missing or damaged.
    pub(super) fn open(path: &Path) -> Option<Self> {
        let lines = Forwards::new(BufReader::new(File::open(path).ok()?));
        let mut reader = Self { lines, number: 0, left: 0, stamp: None, open: Vec::new() };
        let header = reader.read::<Header>().filter(|header| header.version == VERSION)?;
        reader.open = (0..header.open).map(|_| reader.read()).collect::<Option<_>>()?;
        Some(Self { left: header.all, stamp: header.stamp, ..reader })
    }

    fn read<Value: for<'a> Deserialize<'a>>(&mut self) -> Option<Value> {
        let line = self.lines.next_line().ok()??;
        let (sum, json) = line.bytes.strip_suffix(b"\n")?.split_at_checked(8)?;
        self.number = self.number.wrapping_add(1);
        let sum = u32::from_str_radix(str::from_utf8(sum).ok()?, 16).ok()?;
        serde_json::from_slice(json).ok().filter(|_| sum == mark(json) ^ self.number)
    }
}

/// An item is `None` where the file is damaged.
impl Iterator for Reader {
    type Item = Option<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(self.read())
    }
}

/// Replaces the file. It is not synced, since it can be rebuilt. `all` has `count` entries.
pub(super) fn write(
    path: &Path,
    stamp: Option<SystemTime>,
    open: &[Entry],
    count: usize,
    all: impl Iterator<Item = Entry>,
) -> io::Result<()> {
    // One name, so that crashes leave no heap of them.
    let staged = tempfile::TempPath::try_from_path(path.with_extension("new"))?;
    let file = tapline_common::files::appending().open(&staged)?;
    file.set_len(0)?;
    let (mut file, mut number) = (BufWriter::new(NamedTempFile::from_parts(file, staged)), 0u32);
    let mut put = |json: String| {
        number = number.wrapping_add(1);
        writeln!(file, "{:08x}{json}", mark(json.as_bytes()) ^ number)
    };
    put(serde_json::to_string(&Header { version: VERSION, stamp, open: open.len(), all: count })?)?;
    open.iter().cloned().chain(all).try_for_each(|entry| put(serde_json::to_string(&entry)?))?;
    file.into_inner()?.persist(path)?;
    Ok(())
}
