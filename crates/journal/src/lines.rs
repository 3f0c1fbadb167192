//! Reading a file of lines from either end, while its writer may be appending.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use tapline_common::files::if_present;
use tapline_core::aep::{EnvelopeError, Event, MAX_EVENT_BYTES, Severity};

use crate::line_head::LineHead;

/// Above the longest line that is ever written.
pub(crate) const LONGEST_LINE: u64 = 2 * 1024 * 1024;
/// An event, with room for a byte order mark and a line ending.
const LONGEST_EVENT_LINE: usize = MAX_EVENT_BYTES + 8;
const BUFFER_BYTES: usize = 64 * 1024;
/// Most who read backwards want only the last line.
const FIRST_READ: u64 = 4096;
const LARGEST_READ: u64 = 256 * 1024;

/// A log's lines, in order.
#[derive(Debug)]
pub struct Lines {
    path: PathBuf,
    /// How many lines have been given.
    count: u64,
    reader: Forwards,
    is_needless: fn(&str) -> bool,
}

/// One line of a log.
#[derive(Debug)]
pub struct Line<'a> {
    /// The offset of its first byte.
    pub start: u64,
    /// The offset after its end.
    pub end: u64,
    /// Of a line past the limit, only the start.
    pub bytes: &'a [u8],
}

/// Every byte of a file, a line at a time. A line past the limit comes in pieces.
#[derive(Debug)]
pub(crate) struct Forwards {
    file: BufReader<File>,
    line: Vec<u8>,
    offset: u64,
    end: u64,
}

/// A file's lines without their ends, latest first. What follows the last line end comes first.
pub(crate) struct Backwards {
    file: Option<File>,
    /// Where `held` starts in the file.
    start: u64,
    held: Vec<u8>,
    /// How much of `held` is still to be given. `None` after the file's first line.
    left: Option<usize>,
    next_read: u64,
}

impl Lines {
    /// `None` if retention has deleted it since it was listed, or it is no file.
    pub fn open(path: &Path, offset: u64) -> io::Result<Option<Self>> {
        let Some((file, _)) = open_file(path)? else { return Ok(None) };
        let mut reader = Forwards::new(BufReader::with_capacity(BUFFER_BYTES, file));
        reader.seek(offset)?;
        Ok(Some(Self { path: path.to_owned(), count: 0, reader, is_needless: |_| false }))
    }

    /// Lets [`next_event`](Self::next_event) pass over events of some types without parsing them.
    pub fn skipping(self, is_needless: fn(&str) -> bool) -> Self {
        Self { is_needless, ..self }
    }

    /// A last line that is not whole is being written, or is torn and will be cut. It is the end.
    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        let reader = &mut self.reader;
        let Some(Line { start, bytes, .. }) = reader.next_line()? else { return Ok(None) };
        if !bytes.ends_with(b"\n") {
            if bytes.len() >= LONGEST_EVENT_LINE {
                reader.offset += reader.file.skip_until(b'\n')? as u64;
            } else if read_event(bytes, Severity::Debug).is_none() {
                // The rest of it may come, and would read as a line of its own.
                reader.end = reader.offset;
                return Ok(None);
            }
        }
        Ok(Some(Line { start, end: reader.offset, bytes: &reader.line }))
    }

    /// The next command or event of `lowest` and above, or a sentence about a line that is neither.
    pub fn next_event(&mut self, lowest: Severity) -> io::Result<Option<Result<Event, String>>> {
        let is_needless = self.is_needless;
        let read = |line: Line<'_>| match LineHead::own(line.bytes) {
            Some(head) if is_needless(&head.kind) => Ok(None),
            _ => line.event(lowest),
        };
        let fault = loop {
            self.count += 1;
            match self.next_line()?.map(read) {
                Some(Ok(None)) => {}
                Some(Ok(Some(event))) => return Ok(Some(Ok(event))),
                Some(Err(fault)) => break format!("a damaged line: {fault}"),
                None if text(&self.reader.line).is_ok_and(str::is_empty) => return Ok(None),
                None => break "an unfinished last line".to_owned(),
            }
        };
        Ok(Some(Err(format!("{}:{}: skipped {fault}", self.path.display(), self.count))))
    }
}

impl Line<'_> {
    /// `None` for a blank line, and for an event below `lowest`. A command is never below it.
    pub fn event(&self, lowest: Severity) -> Result<Option<Event>, EnvelopeError> {
        let text = text(self.bytes)?;
        if text.is_empty() || is_debug_below(self.bytes, lowest) {
            return Ok(None);
        }
        parse(text, lowest)
    }
}

impl Forwards {
    pub(crate) fn new(file: BufReader<File>) -> Self {
        Self { file, line: Vec::new(), offset: 0, end: u64::MAX }
    }

    /// Reads what lies between two offsets.
    pub(crate) fn open(path: &Path, start: u64, end: u64) -> io::Result<Self> {
        let mut reader = Self::new(BufReader::with_capacity(BUFFER_BYTES, File::open(path)?));
        reader.seek(start)?;
        Ok(Self { end, ..reader })
    }

    pub(crate) fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.file.seek_relative(offset.wrapping_sub(self.offset).cast_signed())?;
        self.offset = offset;
        Ok(())
    }

    pub(crate) fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        let (start, most) = (self.offset, self.end.saturating_sub(self.offset).min(LONGEST_LINE));
        self.line.clear();
        self.offset += self.file.by_ref().take(most).read_until(b'\n', &mut self.line)? as u64;
        Ok((self.offset > start).then_some(Line { start, end: self.offset, bytes: &self.line }))
    }
}

impl Backwards {
    /// Reads what lies before the offset `end`. A file that has been deleted is empty.
    pub(crate) fn open(path: &Path, end: u64) -> io::Result<Self> {
        let (file, length) = open_file(path)?.unzip();
        let start = length.unwrap_or(0).min(end);
        Ok(Self { file, start, held: Vec::new(), left: Some(0), next_read: FIRST_READ })
    }

    /// The next earlier line, with its offset. Of a line past the limit, only the start.
    pub(crate) fn previous_line(&mut self) -> io::Result<Option<(u64, &[u8])>> {
        let Some(left) = self.left else { return Ok(None) };
        self.held.truncate(left);
        self.left = memchr::memrchr(b'\n', &self.held);
        while self.left.is_none() && self.read_earlier()? {
            self.left = memchr::memrchr(b'\n', &self.held);
        }
        let begins = self.left.map_or(0, |end| end + 1);
        Ok(Some((self.start + begins as u64, &self.held[begins..])))
    }

    /// The next earlier command or event of `lowest` and above. Damaged lines are passed over.
    pub(crate) fn previous_event(&mut self, lowest: Severity) -> io::Result<Option<(u64, Event)>> {
        while let Some((offset, line)) = self.previous_line()? {
            if let Some(event) = read_event(line, lowest) {
                return Ok(Some((offset, event)));
            }
        }
        Ok(None)
    }

    /// False at the start of the file.
    fn read_earlier(&mut self) -> io::Result<bool> {
        let Some(file) = self.file.as_mut().filter(|_| self.start > 0) else { return Ok(false) };
        if self.held.len() as u64 > LONGEST_LINE {
            self.held.clear();
        }
        let length = self.next_read.min(self.start);
        self.next_read = (self.next_read * 4).min(LARGEST_READ);
        self.start -= length;
        let mut earlier = Vec::with_capacity(length as usize + self.held.len());
        file.seek(SeekFrom::Start(self.start))?;
        file.take(length).read_to_end(&mut earlier)?;
        earlier.append(&mut self.held);
        self.held = earlier;
        Ok(true)
    }
}

/// The last line that has its line end, without that.
pub(crate) fn last_line(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut file = Backwards::open(path, u64::MAX)?;
    let _unfinished = file.previous_line()?;
    Ok(file.previous_line()?.map(|(_, line)| line.to_vec()))
}

/// The last event that has a position, of any severity.
pub(crate) fn last_event(path: &Path) -> io::Result<Option<Event>> {
    let mut log = Backwards::open(path, u64::MAX)?;
    while let Some((_, event)) = log.previous_event(Severity::Debug)? {
        if event.position().is_some() {
            return Ok(Some(event));
        }
    }
    Ok(None)
}

/// As [`Line::event`], but `None` for a damaged line too.
pub(crate) fn read_event(line: &[u8], lowest: Severity) -> Option<Event> {
    if is_debug_below(line, lowest) { None } else { parse(text(line).ok()?, lowest).ok()? }
}

/// A file and its size. It is `None` if nothing is there, or a folder.
pub(crate) fn open_file(path: &Path) -> io::Result<Option<(File, u64)>> {
    let Some(found) = if_present(path.metadata())?.filter(|it| it.is_file()) else {
        return Ok(None);
    };
    Ok(if_present(File::open(path))?.map(|file| (file, found.len())))
}

/// Debug events are the bulk of a bridge's log, so tapline's own are told without being parsed.
fn is_debug_below(line: &[u8], lowest: Severity) -> bool {
    lowest > Severity::Debug
        && LineHead::own(line).is_some_and(|head| head.severity() == Severity::Debug)
}

fn parse(text: &str, lowest: Severity) -> Result<Option<Event>, EnvelopeError> {
    let event = Event::parse(text)?;
    Ok((event.severity() >= lowest || event.is_command()).then_some(event))
}

fn text(line: &[u8]) -> Result<&str, EnvelopeError> {
    if line.len() >= LONGEST_EVENT_LINE {
        return Err(EnvelopeError::TooLarge);
    }
    let text = str::from_utf8(line).map_err(|error| EnvelopeError::Syntax(error.to_string()))?;
    Ok(text.trim_start_matches('\u{feff}').trim_ascii())
}
