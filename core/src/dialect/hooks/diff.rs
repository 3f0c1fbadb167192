//! What a call would make of a file, as a diff against what the file holds.

use similar::TextDiff;

use crate::facts::{Change, File, Replacement, starts_empty};
use crate::limits::COMPARED_BYTES;

/// The time that a diff can take grows faster than its lines.
const MAX_LINES: usize = 50_000;
/// Each one passes over the whole file.
const MAX_REPLACEMENTS: usize = 100;

impl File {
    /// One whose call gives the hunks itself.
    pub(crate) fn of_hunks(path: String, hunks: String) -> Self {
        let change = if starts_empty(&hunks) { Change::Add } else { Change::Edit };
        Self { path, change, diff: Some(hunks), ..Self::default() }
    }

    /// Whether its call says too little of the change without the file itself.
    pub(crate) fn needs_comparing(&self) -> bool {
        self.change == Change::Edit && (self.content.is_some() || !self.replacements.is_empty())
    }

    /// There is no such file, so a call that gives a whole one creates it.
    pub(crate) fn find_absent(&mut self) {
        if let Some(content) = self.changed("") {
            (self.change, self.content, self.diff) = (Change::Add, Some(content), None);
        }
    }

    /// Returns whether they could be compared. If not, it stays as its call has told it.
    pub(crate) fn compare(&mut self, present: &[u8]) -> bool {
        let Some(present) = str::from_utf8(present).ok().filter(|text| !text.contains('\0')) else {
            return false;
        };
        // Agents match a file's lines whatever they end in, and keep those ends.
        let has_own_ends = self.replacements.iter().all(|edit| !edit.old.contains('\r'));
        let before = match self.content {
            None if has_own_ends => present.replace("\r\n", "\n"),
            _ => present.to_owned(),
        };
        let Some(after) = self.changed(&before) else { return false };
        if [&before, &after].iter().any(|text| text.lines().count() > MAX_LINES) {
            return false;
        }
        let hunks = TextDiff::from_lines(&before, &after).unified_diff().to_string();
        (self.diff, self.content) = (Some(hunks), None);
        true
    }

    /// `None` if the call does not fit the text, or makes too much of it.
    fn changed(&self, text: &str) -> Option<String> {
        match &self.content {
            Some(content) => (content.len() <= COMPARED_BYTES).then(|| content.clone()),
            None if self.replacements.len() > MAX_REPLACEMENTS => None,
            None => {
                self.replacements.iter().try_fold(text.to_owned(), |text, edit| edit.apply(&text))
            }
        }
    }
}

impl Replacement {
    fn apply(&self, text: &str) -> Option<String> {
        // Only an empty text has the empty string just once.
        let places = text.matches(&self.old).count();
        let fits = places == 1 || (places > 1 && self.is_everywhere && !self.old.is_empty());
        let bytes = text.len() - places * self.old.len() + places.saturating_mul(self.new.len());
        (fits && bytes <= COMPARED_BYTES).then(|| text.replace(&self.old, &self.new))
    }
}
