//! Files and folders: reading what people have saved, and finding their project.

use std::path::{Path, PathBuf};

use tapline_common::files::{line_at, read_start, read_within};

use crate::error::Error;

const MAX_FILE_BYTES: u64 = 4 << 20;
pub(crate) const BOM: &str = "\u{feff}";

/// The file's exact text, or `None` if there is no such file.
pub(crate) fn read_exact(path: &Path) -> Result<Option<String>, Error> {
    let bytes = read_within(path, MAX_FILE_BYTES).map_err(|error| Error::io(path, error))?;
    bytes.map(String::from_utf8).transpose().map_err(|error| Error::Invalid {
        path: path.to_owned(),
        line: line_at(error.as_bytes(), error.utf8_error().valid_up_to()),
        message: "not UTF-8; save the file as UTF-8".to_owned(),
    })
}

/// The file's text without a byte-order mark and with LF line ends.
pub(crate) fn read_clean(path: &Path) -> Result<Option<String>, Error> {
    Ok(read_exact(path)?.map(|text| text.trim_start_matches(BOM).replace("\r\n", "\n")))
}

/// A guess at the text of a file that is too large, or in another encoding such as UTF-16.
pub(crate) fn read_roughly(path: &Path) -> String {
    let bytes = read_start(path, MAX_FILE_BYTES).unwrap_or_default();
    bytes.into_iter().filter(|byte| (1..128).contains(byte)).map(char::from).collect()
}

/// `path` with the links in its existing part followed.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|part| Some((part.canonicalize().ok()?, part)));
    let Some((mut real, part)) = existing else { return path.to_owned() };
    real.extend(path.strip_prefix(part).into_iter().flatten());
    real
}

/// The path in `variable`, unless it is relative and so names no one place.
pub(crate) fn named_by(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(variable)?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(std::env::home_dir()?.join(rest)),
        Err(_) => Some(path).filter(|path| path.is_absolute()),
    }
}

/// The path that `pattern` names in this environment, and the `~` or `$VARIABLE` that it starts at.
pub(crate) fn expanded(pattern: &str) -> Option<(PathBuf, PathBuf)> {
    let mut parts = Path::new(pattern).iter();
    let start = match parts.next()?.to_str()?.strip_prefix('$') {
        Some(variable) => named_by(variable)?,
        None => std::env::home_dir()?,
    };
    Some((start.iter().chain(parts).collect(), start))
}

/// The nearest folder at or above `start` that holds `tapline.toml` or `.specify`, or is the top
/// of a repository; failing that, `start`.
pub fn project_root(start: &Path) -> &Path {
    let marks = [crate::config::FILE_NAME, ".specify", ".git"];
    let is_root = |folder: &&Path| marks.iter().any(|mark| folder.join(mark).exists());
    start.ancestors().find(is_root).unwrap_or(start)
}
