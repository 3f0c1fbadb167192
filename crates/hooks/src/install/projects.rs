//! The projects that have been installed into. Each is a file in the state folder that holds its
//! path, so that installs running side by side need no lock.

use std::fs;
use std::path::{Path, PathBuf};

use tapline_common::names;
use tapline_journal::Home;

use crate::agent::Agent;
use crate::files::resolved;
use crate::place::is_registered;

const FOLDER: &str = "projects";

/// The projects in which `tapline install` has been run on this machine and that still have hooks
/// or the plugin, in order.
pub fn installed_projects(home: &Home) -> Vec<PathBuf> {
    let records = fs::read_dir(home.path().join(FOLDER)).into_iter().flatten().flatten();
    let roots = records.filter_map(|record| fs::read_to_string(record.path()).ok());
    let mut roots: Vec<_> =
        roots.map(PathBuf::from).filter(|root| root.is_absolute() && has_hooks(root)).collect();
    roots.sort();
    roots
}

pub(crate) fn contains(home: &Home, root: &Path) -> bool {
    record(home, root).exists()
}

pub(super) fn add(home: &Home, root: &Path) -> Result<(), tapline_journal::Error> {
    tapline_common::files::replace_unsynced(
        &record(home, root),
        resolved(root).to_string_lossy().as_bytes(),
    )
}

/// A record that cannot be removed is harmless, since it is checked when it is read.
pub(super) fn remove_if_unused(home: &Home, root: &Path) {
    if !has_hooks(root) {
        let _ = fs::remove_file(record(home, root));
        let _ = fs::remove_dir(home.path().join(FOLDER));
    }
}

fn has_hooks(root: &Path) -> bool {
    Agent::all().any(|agent| is_registered(agent, root))
}

fn record(home: &Home, root: &Path) -> PathBuf {
    home.path().join(FOLDER).join(names::digest(resolved(root).as_os_str().as_encoded_bytes()))
}
