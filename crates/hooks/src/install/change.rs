//! One file's text before and after, and writing that in one step.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use similar::TextDiff;

use super::mark::Mark;
use crate::error::{Error, Mistake};
use crate::files::{self, BOM, resolved};

/// A file to change.
pub(super) struct Target {
    pub(super) path: PathBuf,
    /// The nearest folder above it that is not tapline's to remove.
    pub(super) base: PathBuf,
}

/// A planned change to one file. Nothing is written until it is applied.
#[derive(Debug, Clone)]
#[must_use]
pub struct Change {
    base: PathBuf,
    path: PathBuf,
    /// `None` is no file.
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
    pub(super) warning: Option<String>,
    pub(super) mark: Option<Mark>,
}

impl Change {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether everything would stay as it is.
    pub fn is_empty(&self) -> bool {
        self.before == self.after && self.mark.is_none()
    }

    /// What will keep tapline's hooks, or the user's own, from running afterwards, and its remedy.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// The change as a unified diff, which `git apply` takes.
    pub fn diff(&self) -> String {
        let name = self.path.strip_prefix(&self.base).unwrap_or(&self.path).display();
        let header = |side: &str, text: &Option<String>| match text {
            Some(_) => format!("{side}/{name}"),
            None => "/dev/null".to_owned(),
        };
        let [before, after] = [&self.before, &self.after].map(|text| text.as_deref().unwrap_or(""));
        TextDiff::from_lines(before, after)
            .unified_diff()
            .header(&header("a", &self.before), &header("b", &self.after))
            .to_string()
    }

    /// Writes the file whole or not at all, keeping its permissions and any link to it. A file
    /// that is removed takes the folders that it leaves empty with it.
    pub fn apply(&self) -> Result<(), Error> {
        self.write()?;
        self.mark.as_ref().map_or(Ok(()), Mark::apply)
    }

    fn write(&self) -> Result<(), Error> {
        if self.before == self.after {
            return Ok(());
        }
        if files::read_exact(&self.path)? != self.before {
            let path = self.path.display();
            return Err(Error::Refused(format!("{path} has just changed; try again")));
        }
        match &self.after {
            Some(text) => tapline_common::files::rewrite(&resolved(&self.path), text, 0o666),
            None => self.remove(),
        }
        .map_err(|error| Error::io(&self.path, error))
    }

    pub(super) fn read(Target { path, base }: Target) -> Result<Self, Error> {
        let before = files::read_exact(&path)?;
        Ok(Self { base, path, after: before.clone(), before, warning: None, mark: None })
    }

    /// Applies `editor` to the text behind any byte-order mark.
    pub(super) fn edit(
        &mut self,
        editor: impl FnOnce(Option<&str>) -> Result<Option<String>, Mistake>,
    ) -> Result<(), Error> {
        let before = self.before.as_deref();
        let mark = if before.is_some_and(|text| text.starts_with(BOM)) { BOM } else { "" };
        let text = before.map(|text| &text[mark.len()..]);
        let located = |mistake: Mistake| mistake.in_file(&self.path, text.unwrap_or_default(), 0);
        self.after = editor(text).map_err(located)?.map(|text| format!("{mark}{text}"));
        Ok(())
    }

    pub(super) fn leaves_base(&self) -> bool {
        let is_dangling = self.path.is_symlink() && !self.path.exists();
        is_dangling || !resolved(&self.path).starts_with(resolved(&self.base))
    }

    fn remove(&self) -> io::Result<()> {
        fs::remove_file(&self.path)?;
        for folder in self.path.ancestors().skip(1) {
            if folder == self.base || fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }
}
