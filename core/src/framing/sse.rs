//! The `data` of server-sent events, as the WHATWG standard frames it. Other fields are ignored.

use super::{Lines, TooLarge, recycle};
use crate::limits::FRAME_BYTES;

#[derive(Debug, Default)]
pub(crate) struct Frames {
    lines: Lines,
    data: Vec<u8>,
    /// `data` holds the frame last returned.
    returned: bool,
    past_first_line: bool,
    skipping: bool,
}

impl Frames {
    /// Takes the next frame's data off `input`.
    pub(crate) fn next<'a, 'input: 'a>(
        &'a mut self,
        input: &mut &'input [u8],
    ) -> Option<Result<&'a [u8], TooLarge>> {
        if std::mem::take(&mut self.returned) {
            recycle(&mut self.data);
        }
        if input.is_empty() {
            return None;
        }
        let is_between_frames = self.past_first_line && self.data.is_empty() && !self.skipping;
        if is_between_frames
            && self.lines.is_between_lines()
            && let Some((data, rest)) = split_plain_frame(input)
        {
            *input = rest;
            return Some(Ok(data));
        }
        loop {
            let mut line = self.lines.next(input)?;
            if !std::mem::replace(&mut self.past_first_line, true) {
                line = line.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
            }
            match line {
                Ok([]) if self.data.is_empty() => self.skipping = false,
                Ok([]) => {
                    self.returned = true;
                    return Some(Ok(&self.data));
                }
                _ if self.skipping => {}
                Ok(line) if self.data.len() + line.len() <= FRAME_BYTES => {
                    if let Some(value) = line.strip_prefix(b"data:") {
                        if !self.data.is_empty() {
                            self.data.push(b'\n');
                        }
                        self.data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
                    }
                }
                _ => {
                    recycle(&mut self.data);
                    self.skipping = true;
                    return Some(Err(TooLarge));
                }
            }
        }
    }
}

/// The data of a frame that lies whole at the start of `input` as agents write it, and what follows.
/// Nearly all do, and need no copy.
fn split_plain_frame(input: &[u8]) -> Option<(&[u8], &[u8])> {
    const FIELD: &[u8] = b"data: ";
    let line = input.strip_prefix(FIELD)?;
    let (data, rest) = line.split_at(memchr::memchr2(b'\n', b'\r', line)?);
    let fits = !data.is_empty() && FIELD.len() + data.len() <= FRAME_BYTES;
    fits.then_some((data, rest.strip_prefix(b"\n\n")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Result<String, TooLarge>> {
        let (mut framer, mut found) = (Frames::default(), Vec::new());
        for mut chunk in chunks {
            while let Some(frame) = framer.next(&mut chunk) {
                found.push(frame.map(|data| String::from_utf8(data.to_vec()).unwrap()));
            }
        }
        found
    }

    #[test]
    fn every_line_end_and_split_gives_the_same_frames() {
        let clean =
            "\u{feff}data: one\n\n: comment\n\nevent: x\ndata:two\ndata:  é\nid: 1\n\ndata: torn";
        for line_end in ["\n", "\r\n", "\r"] {
            let stream = clean.replace('\n', line_end);
            for split in 0..=stream.len() {
                let (first, second) = stream.as_bytes().split_at(split);
                assert_eq!(frames([first, second]), [Ok("one".into()), Ok("two\n é".into())]);
            }
        }
    }

    #[test]
    fn whole_frames_read_as_they_do_byte_by_byte() {
        let stream = "data: a\n\ndata: b\n\ndata: \n\ndata: c\ndata: d\n\n: data: e\n\ndata: f\r\rdata: g\n\n\n";
        let expected = ["a", "b", "c\nd", "f", "g"].map(|data| Ok(data.to_owned()));
        assert_eq!(frames(stream.as_bytes().chunks(1)), expected);
        for split in 0..=stream.len() {
            let (first, second) = stream.as_bytes().split_at(split);
            assert_eq!(frames([first, second]), expected);
        }
    }

    #[test]
    fn an_oversized_frame_is_refused_once_and_the_next_is_read() {
        let filler = vec![b'x'; FRAME_BYTES / 2 + 1];
        let one_line: [&[u8]; 5] =
            [b"data: ", &filler, &filler, &filler, b"\ndata: rest\n\ndata: next\n\n"];
        let two_lines: [&[u8]; 5] =
            [b"data: ", &filler, b"\ndata: ", &filler, b"\n\ndata: next\n\n"];
        assert_eq!(frames(one_line), [Err(TooLarge), Ok("next".into())]);
        assert_eq!(frames(two_lines), [Err(TooLarge), Ok("next".into())]);
    }
}
