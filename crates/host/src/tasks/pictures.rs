//! The pictures of prompts, for an agent that takes them only as files. Each is kept for a day.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tapline_common::files;
use tapline_journal::Home;

use super::Result;

const FOLDER: &str = "pictures";
const KEPT: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn store(home: &Home, name: &str, base64: &str) -> Result<PathBuf> {
    let path = home.path().join(FOLDER).join(name);
    files::replace_unsynced(&path, BASE64_STANDARD.decode(base64)?)?;
    Ok(std::path::absolute(path)?)
}

pub(super) fn remove_old(home: &Home) {
    let age = |path: &PathBuf| fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
    let all = files::entries(&home.path().join(FOLDER)).unwrap_or_default();
    all.iter().filter(|path| age(path) > Some(KEPT)).for_each(|path| drop(fs::remove_file(path)));
}
