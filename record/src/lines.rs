//! Reading a log forwards, while its writer may be appending.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use tapline_core::aep::{EnvelopeError, Event, MAX_EVENT_BYTES, Severity};

use crate::error::if_present;

/// An event, with room for a byte order mark and a line ending.
const LONGEST_LINE: u64 = MAX_EVENT_BYTES as u64 + 8;
const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Lines {
    file: BufReader<File>,
    /// The offset after the last line that was given.
    end: u64,
    bytes: Vec<u8>,
}

#[cfg_attr(not(feature = "otlp"), expect(dead_code, reason = "the offsets are for its cursor"))]
pub(crate) struct Line<'a> {
    /// Its offsets in the file. Of a line past the limit, `bytes` is only the start.
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) bytes: &'a [u8],
}

impl Lines {
    /// `None` if retention has deleted it since it was listed, or it is no file.
    pub(crate) fn open(path: &Path, offset: u64) -> io::Result<Option<Self>> {
        if !if_present(path.metadata())?.is_some_and(|metadata| metadata.is_file()) {
            return Ok(None);
        }
        let Some(mut file) = if_present(File::open(path))? else { return Ok(None) };
        file.seek(SeekFrom::Start(offset))?;
        let file = BufReader::with_capacity(BUFFER_BYTES, file);
        Ok(Some(Self { file, end: offset, bytes: Vec::new() }))
    }

    /// A last line that is not whole is being written, or is torn and will be cut. It is the end.
    pub(crate) fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        self.bytes.clear();
        let mut length =
            self.file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.bytes)? as u64;
        if !self.bytes.ends_with(b"\n") {
            if length == LONGEST_LINE {
                length += self.file.skip_until(b'\n')? as u64;
            } else if !text(&self.bytes).is_ok_and(|text| Event::parse(text).is_ok()) {
                return Ok(None);
            }
        }
        let start = self.end;
        self.end += length;
        Ok(Some(Line { start, end: self.end, bytes: &self.bytes }))
    }

    /// Whether the end that [`next`](Self::next) has reached is such a line.
    pub(crate) fn ends_unfinished(&self) -> bool {
        !text(&self.bytes).is_ok_and(str::is_empty)
    }
}

impl Line<'_> {
    /// `None` for a blank line, and for an event below `lowest`. A command is never below it.
    pub(crate) fn event(&self, lowest: Severity) -> Result<Option<Event>, EnvelopeError> {
        let text = text(self.bytes)?;
        if text.is_empty() || (lowest > Severity::Debug && is_own_debug(text)) {
            return Ok(None);
        }
        let event = Event::parse(text)?;
        Ok((event.severity() >= lowest || event.is_command()).then_some(event))
    }
}

fn text(line: &[u8]) -> Result<&str, EnvelopeError> {
    if line.len() as u64 >= LONGEST_LINE {
        return Err(EnvelopeError::TooLarge);
    }
    let text = str::from_utf8(line).map_err(|error| EnvelopeError::Syntax(error.to_string()))?;
    Ok(text.trim_start_matches('\u{feff}').trim_ascii())
}

/// Streamed tokens are the bulk of a bridge's log, so they are told without being parsed.
fn is_own_debug(line: &str) -> bool {
    let envelope = line.split_once(r#""data""#).map_or(line, |(envelope, _)| envelope);
    envelope.contains(r#","severity":"debug","#) && envelope.contains(r#","seq":"#)
}
