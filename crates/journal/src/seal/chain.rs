//! A log's chain: a line for each span of the log, which holds the hash of the line before.

use std::io;
use std::path::Path;

use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::Head;
use crate::lines::{Forwards, last_line};
use crate::log::Log;
use crate::names::hex;

/// BLAKE3 reaches its speed on a buffer of this size.
pub(super) const SPAN_BYTES: usize = 64 * 1024;

/// A line of a chain.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Link {
    pub(crate) previous: String,
    /// The round that was to sign it.
    pub(super) round: u64,
    /// The offset in the log after the span.
    pub(super) end: u64,
    pub(crate) bytes: u64,
    pub(crate) digest: String,
    /// Eight hexadecimal digits for each line.
    marks: String,
}

/// Whole lines of a log, hashed. It takes half the room of its link.
#[derive(Debug)]
struct Span {
    end: u64,
    bytes: u64,
    digest: Hash,
    marks: Vec<u8>,
}

/// Lines on their way to being spans.
#[derive(Debug, Default)]
pub(super) struct Spans {
    /// The offset of the first.
    pub(super) start: u64,
    end: u64,
    text: Vec<u8>,
    marks: Vec<u8>,
    done: Vec<Span>,
    /// Whether the lines were read from the disk, and not taken as they were written.
    is_late: bool,
}

impl Link {
    pub(crate) fn lines(&self) -> u64 {
        self.marks.len() as u64 / 8
    }

    pub(crate) fn marks(&self) -> impl Iterator<Item = u32> {
        let read = |digits| u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        self.marks.as_bytes().chunks(8).filter_map(read)
    }
}

impl Spans {
    pub(super) fn at(start: u64) -> Self {
        Self { start, end: start, ..Self::default() }
    }

    /// The lines of a log between two offsets.
    pub(super) fn read(log: &Path, start: u64, end: u64) -> io::Result<Self> {
        let mut lines = Forwards::open(log, start, end)?;
        let mut spans = Self { is_late: true, ..Self::at(start) };
        while let Some(line) = lines.next_line()? {
            spans.add(line.bytes, line.end);
        }
        spans.settle();
        Ok(spans)
    }

    /// Takes a line, with its line end, after which the log is `end` bytes long.
    pub(super) fn add(&mut self, line: &[u8], end: u64) {
        self.end = end;
        self.text.extend_from_slice(line);
        self.marks.extend(mark(line).to_be_bytes());
        if self.text.len() >= SPAN_BYTES {
            self.hash();
        }
    }

    /// The bytes that it holds of lines that are not hashed yet.
    pub(super) fn held(&self) -> usize {
        self.text.len()
    }

    /// Hashes what it holds, and gives back the room.
    pub(super) fn settle(&mut self) {
        self.hash();
        (self.text, self.marks) = Default::default();
        self.done.shrink_to_fit();
    }

    /// Adds them to a chain, and returns its head.
    pub(super) fn link(mut self, path: &Path, round: u64) -> io::Result<Head> {
        self.hash();
        let mut chain = Log::open(path, None)?;
        let mut previous = last_line(path)?.map(|line| head(&line)).unwrap_or_default();
        let (links, mut lines) = ((!self.is_late).then_some(self.done.len()), String::new());
        for Span { end, bytes, digest, marks } in self.done {
            let (digest, marks) = (digest.to_string(), hex(&marks));
            let line = serde_json::to_string(&Link { previous, round, end, bytes, digest, marks })?;
            previous = head(line.as_bytes());
            lines.extend([&line, "\n"]);
        }
        chain.append(lines.as_bytes())?;
        Ok(Head { hash: previous, links })
    }

    fn hash(&mut self) {
        if !self.text.is_empty() {
            let (bytes, digest) = (self.text.len() as u64, blake3::hash(&self.text));
            self.done.push(Span { end: self.end, bytes, digest, marks: self.marks.clone() });
            self.text.clear();
            self.marks.clear();
        }
    }
}

/// The name of a link or a checkpoint, given without its line end.
pub(crate) fn head(line: &[u8]) -> String {
    blake3::hash(line).to_hex().to_string()
}

/// A checksum, which tells which line of a span has changed. That one has, only the hash proves.
pub(crate) fn mark(line: &[u8]) -> u32 {
    let (words, rest) = line.as_chunks::<8>();
    let last = rest.iter().fold(0, |word, byte| word << 8 | u64::from(*byte));
    let (mut sum, mut sum_of_sums) = (last, line.len() as u64);
    for word in words {
        sum = sum.wrapping_add(u64::from_le_bytes(*word));
        sum_of_sums = sum_of_sums.wrapping_add(sum);
    }
    let mix = |word: u64| (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(sum) ^ sum_of_sums) >> 32) as u32
}
