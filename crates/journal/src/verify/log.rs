//! One log against its chain, and the chain against the heads that were signed.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use tapline_common::files::{At, if_present};

use super::Tampering;
use crate::Error;
use crate::lines::{Forwards, open_file};
use crate::seal::{Head, Link, head, mark};

/// How far on a line is looked for, to tell one that has moved from one that has changed.
const LOOK_AHEAD: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Checked {
    pub(super) lines: u64,
    pub(super) bytes: u64,
    pub(super) late_lines: u64,
    /// The lines after the sealed ones.
    pub(super) further_lines: u64,
    pub(super) fault: Option<(u64, Tampering)>,
}

pub(super) fn check(log: &Path, chain: &Path, heads: &[Head]) -> Result<Checked, Error> {
    let mut checked = Checked::default();
    let Some((file, _)) = open_file(log).at(log)? else {
        checked.fault = (!heads.is_empty()).then_some((1, Tampering::Deleted));
        return Ok(checked);
    };
    let (links, is_whole) = signed_links(chain, heads).at(chain)?;
    let mut span = Vec::new();
    for (index, (link, is_late)) in links.iter().enumerate() {
        span.clear();
        span.reserve(link.bytes.min(1 << 20) as usize);
        (&file).take(link.bytes).read_to_end(&mut span).at(log)?;
        if head(&span) != link.digest {
            let expected = links[index..].iter().flat_map(|(link, _)| link.marks());
            let (skipped, kind) = locate(log, checked.bytes, link.lines(), expected).at(log)?;
            checked.fault = Some((checked.lines + skipped + 1, kind));
            return Ok(checked);
        }
        checked.lines += link.lines();
        checked.bytes += link.bytes;
        checked.late_lines += if *is_late { link.lines() } else { 0 };
    }
    if is_whole {
        checked.further_lines = count_lines(BufReader::new(file)).at(log)?;
    } else {
        checked.fault = Some((checked.lines + 1, Tampering::Chain));
    }
    Ok(checked)
}

/// The links that the heads vouch for, each with whether it was made from the disk. Also gives
/// whether every head was found.
fn signed_links(chain: &Path, heads: &[Head]) -> io::Result<(Vec<(Link, bool)>, bool)> {
    let mut lines = if_present(Forwards::open(chain, 0, u64::MAX))?;
    let (mut links, mut previous) = (Vec::new(), String::new());
    for signed in heads {
        let mut new = Vec::new();
        while previous != signed.hash {
            let line = lines.as_mut().map_or(Ok(None), Forwards::next_line)?;
            let text = line.and_then(|line| line.bytes.strip_suffix(b"\n"));
            let link = text.and_then(|text| serde_json::from_slice::<Link>(text).ok());
            let (Some(text), Some(link)) = (text, link.filter(|it| it.previous == previous)) else {
                return Ok((links, false));
            };
            previous = head(text);
            new.push((link, signed.links.is_none()));
        }
        // The writer builds on the chain as it finds it, so others' links can lie under its own.
        if signed.links.is_some_and(|count| count != new.len()) {
            return Ok((links, false));
        }
        links.append(&mut new);
    }
    Ok((links, true))
}

/// How many lines of the span at `offset` are right, and what is wrong with the next.
fn locate(
    log: &Path,
    offset: u64,
    span_lines: u64,
    expected: impl Iterator<Item = u32>,
) -> io::Result<(u64, Tampering)> {
    let length = log.metadata()?.len();
    let (mut lines, mut found) = (Forwards::open(log, offset, length)?, Vec::new());
    let expected: Vec<u32> = expected.take(span_lines as usize + LOOK_AHEAD).collect();
    while found.len() < expected.len() + LOOK_AHEAD
        && let Some(line) = lines.next_line()?
    {
        // A last line without its end has been cut short.
        if line.bytes.ends_with(b"\n") || line.end < length {
            found.push(mark(line.bytes));
        }
    }
    let right = expected.iter().zip(&found).take_while(|(it, other)| it == other).count();
    let kind = match (&expected[right..], &found[right..]) {
        _ if right as u64 >= span_lines => return Ok((0, Tampering::Disguised)),
        ([due, expected @ ..], [here, found @ ..]) => {
            match (found.contains(due), expected.contains(here)) {
                // A copy of a later line leaves that line in its place.
                (true, true) if !found.contains(here) => Tampering::Reordered,
                (true, _) => Tampering::Inserted,
                (false, true) if !found.contains(here) => Tampering::Removed,
                (false, _) => Tampering::Edited,
            }
        }
        _ => Tampering::Cut,
    };
    Ok((right as u64, kind))
}

fn count_lines(mut reader: impl BufRead) -> io::Result<u64> {
    let mut count = 0;
    while reader.skip_until(b'\n')? > 0 {
        count += 1;
    }
    Ok(count)
}
