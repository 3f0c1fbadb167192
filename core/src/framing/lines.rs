//! Lines that end in LF, CRLF or CR.

use super::{TooLarge, recycle};
use crate::limits::FRAME_BYTES;

#[derive(Debug, Default)]
pub(crate) struct Lines {
    partial: Vec<u8>,
    /// `partial` holds the line last returned.
    returned: bool,
    after_carriage_return: bool,
    skipping: bool,
}

impl Lines {
    /// Whether the next byte begins a line.
    pub(super) fn is_between_lines(&self) -> bool {
        (self.returned || self.partial.is_empty()) && !self.skipping && !self.after_carriage_return
    }

    /// Takes the next line off `input`. One that lies whole in `input` is not copied.
    pub(crate) fn next<'a, 'input: 'a>(
        &'a mut self,
        input: &mut &'input [u8],
    ) -> Option<Result<&'a [u8], TooLarge>> {
        if std::mem::take(&mut self.returned) {
            recycle(&mut self.partial);
        }
        while let Some(&first) = input.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                *input = &input[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', input);
            let (part, rest) = input.split_at(end.unwrap_or(input.len()));
            self.after_carriage_return = rest.first() == Some(&b'\r');
            *input = rest.get(1..).unwrap_or_default();

            if self.skipping {
                self.skipping = end.is_none();
            } else if self.partial.len() + part.len() > FRAME_BYTES {
                recycle(&mut self.partial);
                self.skipping = end.is_none();
                return Some(Err(TooLarge));
            } else if end.is_some() && self.partial.is_empty() {
                return Some(Ok(part));
            } else {
                self.partial.extend_from_slice(part);
                if end.is_some() {
                    self.returned = true;
                    return Some(Ok(&self.partial));
                }
            }
        }
        None
    }
}
