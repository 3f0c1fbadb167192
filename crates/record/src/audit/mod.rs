//! Who decided what: a row for each request, command and refusal by a guard.

mod fold;
mod row;
mod sender;
mod sorter;
mod wording;

use fold::Fold;
pub use row::Row;
pub use sorter::Rows;
use sorter::Sorter;
use tapline_core::aep::Severity;

use crate::place::Place;
use crate::values::is_conversation;
use crate::{Error, Reader};

impl Reader<'_> {
    /// The rows for which `is_wanted` holds, oldest first.
    pub fn audit(&self, is_wanted: impl Fn(&Row) -> bool) -> Result<Rows, Error> {
        let mut sorter = Sorter::default();
        let mut keep = |row: Row| match self.covers(row.time) && is_wanted(&row) {
            true => sorter.add(&row).map_err(Error::Sorting),
            false => Ok(()),
        };
        self.read(&self.sessions()?, Severity::Info, is_conversation, |log, events| {
            let mut fold = Fold::new(Place::of(log, self.home));
            for event in events {
                fold.apply(&event);
                std::iter::from_fn(|| fold.overflow()).try_for_each(&mut keep)?;
            }
            fold.finish().try_for_each(&mut keep)
        })?;
        Ok(sorter.finish())
    }
}
