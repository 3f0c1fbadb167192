//! What can be wrong with a word or a file, said in one line.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tapline_common::files::line_at;

/// A file that could not be used. It is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file has a mistake in it.
    #[error("{}:{line}: {message}", path.display())]
    #[non_exhaustive]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line of the mistake, from 1.
        line: usize,
        /// What is wrong there.
        message: String,
    },
    /// What was asked for cannot be done here. The text names the remedy.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn io(path: &Path, cause: io::Error) -> Self {
        Self::Io { path: path.to_owned(), cause }
    }
}

/// A mistake at a byte offset of some text.
#[derive(Debug)]
pub(crate) struct Mistake {
    offset: usize,
    message: String,
}

impl Mistake {
    pub(crate) fn at(offset: usize, message: impl ToString) -> Self {
        Self { offset, message: message.to_string() }
    }

    pub(crate) fn in_file(self, path: &Path, text: &str, lines_before: usize) -> Error {
        let line = lines_before + line_at(text.as_bytes(), self.offset);
        Error::Invalid { path: path.to_owned(), line, message: self.message }
    }
}

impl From<toml_edit::TomlError> for Mistake {
    fn from(error: toml_edit::TomlError) -> Self {
        Self::at(start(error.span()), error.message().replace('\n', "; "))
    }
}

/// The offset of something that the TOML parser has read.
pub(crate) fn start(span: Option<Range<usize>>) -> usize {
    span.map_or(0, |span| span.start)
}

/// A word that is not one of those allowed. Its message offers the nearest that is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown {kind} {word:?}; did you mean {nearest:?}?")]
pub struct UnknownWord {
    kind: &'static str,
    word: String,
    nearest: &'static str,
}

impl UnknownWord {
    pub(crate) fn new(
        kind: &'static str,
        word: &str,
        valid: impl IntoIterator<Item = &'static str>,
    ) -> Self {
        let word: String = word.chars().take(64).collect();
        let likeness = |valid: &str| strsim::jaro_winkler(&word.to_lowercase(), valid);
        let nearest =
            valid.into_iter().max_by(|left, right| likeness(left).total_cmp(&likeness(right)));
        Self { kind, nearest: nearest.unwrap_or_default(), word }
    }
}
