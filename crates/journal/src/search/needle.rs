//! Finds the lines of a log that may hold a text, in any case, without parsing the others.

use std::io::{self, Read};

use memchr::memmem::Finder;

use crate::lines::LONGEST_LINE;

/// It stays in the processor's cache between being read, folded and searched.
const CHUNK_BYTES: u64 = 64 * 1024;
/// A shorter part of the text is on too many lines.
const ANCHOR_BYTES: usize = 3;
/// Of an excerpt, on each side of the match.
const CONTEXT_CHARACTERS: usize = 60;

pub(super) struct Needle {
    folded: String,
    /// A line that has the text has one of these, once its ASCII letters are in lower case.
    anchors: Vec<Finder<'static>>,
}

impl Needle {
    pub(super) fn new(text: &str) -> Self {
        let folded: String = text.chars().map(lower).collect();
        let has_other_case = |letter: char| !letter.is_ascii() && letter.is_lowercase();
        let mut anchors = Vec::from_iter(folded.split(has_other_case).map(str::to_owned));
        anchors.sort_by_key(|anchor| std::cmp::Reverse(anchor.len()));
        anchors.truncate(1);
        if anchors[0].len() < ANCHOR_BYTES {
            // Every spelling of the first two letters.
            anchors = folded.chars().take(2).fold(vec![String::new()], |starts, letter| {
                let upper = letter.to_uppercase().filter(|_| has_other_case(letter)).take(1);
                let cases = Vec::from_iter(upper.chain([letter]));
                let longer = |start| cases.iter().map(move |case| format!("{start}{case}"));
                starts.iter().flat_map(longer).collect()
            });
        }
        let finder = |anchor: String| {
            let quoted = serde_json::Value::from(anchor).to_string();
            Finder::new(&quoted[1..quoted.len() - 1]).into_owned()
        };
        Self { folded, anchors: anchors.into_iter().map(finder).collect() }
    }

    /// Gives `take` each line that may have the text, and the offset of that line's end.
    pub(super) fn scan(
        &self,
        mut log: impl Read,
        mut take: impl FnMut(&[u8], u64),
    ) -> io::Result<()> {
        let (mut chunk, mut folded, mut offset) = (Vec::new(), Vec::new(), 0);
        loop {
            chunk.reserve(CHUNK_BYTES as usize);
            let is_over = log.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0;
            let whole = match memchr::memrchr(b'\n', &chunk) {
                Some(end) => end + 1,
                None if is_over || chunk.len() as u64 > LONGEST_LINE => chunk.len(),
                None => continue,
            };
            folded.clear();
            folded.extend(chunk[..whole].iter().map(u8::to_ascii_lowercase));
            let mut found =
                Vec::from_iter(self.anchors.iter().flat_map(|it| it.find_iter(&folded)));
            found.sort_unstable();
            let mut end = 0;
            for at in found {
                if at >= end {
                    let start = memchr::memrchr(b'\n', &folded[..at]).map_or(0, |it| it + 1);
                    end = memchr::memchr(b'\n', &folded[at..]).map_or(whole, |it| at + it + 1);
                    take(&chunk[start..end], offset + end as u64);
                }
            }
            if is_over {
                return Ok(());
            }
            chunk.drain(..whole);
            offset += whole as u64;
        }
    }

    /// The words around its first match in `text`, on one line.
    pub(super) fn excerpt(&self, text: &str) -> Option<String> {
        let folded: String = text.chars().map(lower).collect();
        let at = folded[..folded.find(&self.folded)?].chars().count();
        let start = at.saturating_sub(CONTEXT_CHARACTERS);
        let length = at - start + self.folded.chars().count() + CONTEXT_CHARACTERS;
        let mut rest = text.chars().skip(start);
        let part: String = rest.by_ref().take(length).collect();
        let [before, after] =
            [start > 0, rest.next().is_some()].map(|is| if is { "…" } else { "" });
        Some(format!("{before}{}{after}", Vec::from_iter(part.split_whitespace()).join(" ")))
    }
}

/// One character for one, so that places in the folded text are those of the text.
fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}
