//! Puts any number of rows in order of time. Those that do not fit in memory wait in sorted runs,
//! in temporary files that have no name.

use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use itertools::Itertools;
use jiff::Timestamp;

use super::Row;
use crate::Error;

const RUN_BYTES: usize = if cfg!(test) { 2 << 10 } else { 4 << 20 };
/// So many runs are merged into one, which bounds the open files.
const RUNS: usize = 64;

type Run = Box<dyn BufRead>;

#[derive(Default)]
pub(super) struct Sorter {
    unsorted: Vec<(Timestamp, String)>,
    bytes: usize,
    runs: Vec<Run>,
}

/// The rows of an audit, oldest first. Those of one moment keep the order of their log.
pub type Rows = Box<dyn Iterator<Item = Result<Row, Error>>>;

impl Sorter {
    pub(super) fn add(&mut self, row: &Row) -> io::Result<()> {
        let line = serde_json::to_string(row)? + "\n";
        self.bytes += line.len();
        self.unsorted.push((row.time, line));
        if self.bytes >= RUN_BYTES {
            let run = self.take_sorted();
            self.runs.push(stored(|file| file.write_all(run.as_bytes()))?);
        }
        if self.runs.len() == RUNS {
            let mut rows = merged(std::mem::take(&mut self.runs));
            self.runs.push(stored(|file| {
                rows.try_for_each(|row| writeln!(file, "{}", serde_json::to_string(&row?)?))
            })?);
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Rows {
        let last = io::Cursor::new(self.take_sorted());
        self.runs.push(Box::new(last));
        Box::new(merged(self.runs).map(|row| row.map_err(Error::Sorting)))
    }

    fn take_sorted(&mut self) -> String {
        self.bytes = 0;
        self.unsorted.sort_by_key(|(time, _)| *time);
        self.unsorted.drain(..).map(|(_, line)| line).collect()
    }
}

/// A failure comes as soon as it is met, and of rows of one moment those of the earlier run.
fn merged(runs: Vec<Run>) -> impl Iterator<Item = io::Result<Row>> {
    let runs = runs.into_iter().enumerate().map(|(index, run)| {
        run.lines().map(move |line| Ok((index, serde_json::from_str::<Row>(&line?)?)))
    });
    let rank =
        |row: &io::Result<(usize, Row)>| row.as_ref().ok().map(|(index, row)| (row.time, *index));
    runs.kmerge_by(move |first, second| rank(first) < rank(second)).map_ok(|(_, row)| row)
}

fn stored(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Run> {
    let mut file = BufWriter::new(tempfile::tempfile()?);
    write(&mut file)?;
    let mut file = file.into_inner()?;
    file.rewind()?;
    Ok(Box::new(BufReader::new(file)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_are_merged_many_times_keep_every_row_and_the_order_of_ties() {
        let row = |number: i64| Row {
            time: Timestamp::from_second(number * 7919 % 101).unwrap(),
            session: number.to_string(),
            ..Row::default()
        };
        let (mut rows, mut sorter) = (Vec::from_iter((0..1500).map(row)), Sorter::default());
        for row in &rows {
            sorter.add(row).unwrap();
            assert!(sorter.runs.len() < RUNS && sorter.bytes < RUN_BYTES);
        }
        rows.sort_by_key(|row| row.time);
        assert_eq!(sorter.finish().map(Result::unwrap).collect::<Vec<_>>(), rows);
    }
}
