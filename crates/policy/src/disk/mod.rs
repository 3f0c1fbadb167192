//! The files that a glob or a walk would reach, found within one bound for each request.

mod ignore;
mod tree;

use std::cell::Cell;

use glob::{MatchOptions, Pattern};

use crate::surroundings::{Entry, Place, Surroundings};
pub(crate) use tree::{Filter, Interest, Sieve};

/// Names read for one request. A folder costs as much as this many of them.
const MAX_ENTRIES: usize = 50_000;
const FOLDER_COST: usize = 8;
const MAX_MATCHES: usize = 4096;
pub(crate) const WILDCARDS: [char; 3] = ['*', '?', '['];
pub(crate) const BY_NAME: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

pub(crate) struct Disk<'a> {
    pub(crate) around: &'a Surroundings,
    entries_left: Cell<usize>,
    has_missed: Cell<bool>,
}

impl<'a> Disk<'a> {
    pub(crate) fn new(around: &'a Surroundings) -> Self {
        Self { around, entries_left: Cell::new(MAX_ENTRIES), has_missed: Cell::new(false) }
    }

    /// Whether there may be files that it has not seen.
    pub(crate) fn has_missed(&self) -> bool {
        self.has_missed.get()
    }

    /// All that bash or zsh could put in the place of a glob, and perhaps more.
    pub(crate) fn matches(&self, glob: &str, from: Option<&Place>) -> Vec<String> {
        let place = |path: &str| self.around.place(if path.is_empty() { "." } else { path }, from);
        let list = |path: &str| place(path).map(|it| self.list(&it.real[0])).unwrap_or_default();
        let (mut found, mut parts) = (vec![String::new()], glob.split('/').peekable());
        while let Some(part) = parts.next() {
            let end = if parts.peek().is_some() { "/" } else { "" };
            if !part.contains(WILDCARDS) {
                found.iter_mut().for_each(|path| path.extend([part, end]));
                continue;
            }
            // To zsh, `**/` is any number of folders.
            let is_deep = part.starts_with("**") && !end.is_empty();
            let (pattern, mut open) = (loose(part), std::mem::take(&mut found));
            if is_deep {
                found.clone_from(&open);
            }
            while let Some(folder) = open.pop().filter(|_| found.len() <= MAX_MATCHES) {
                let dots = [".", ".."].map(|name| (name.to_owned(), Entry::Folder));
                for (name, entry) in list(&folder).into_iter().chain(dots) {
                    let is_hidden = name.starts_with('.') && !part.starts_with('.');
                    let is_dead_end = entry == Entry::File && !end.is_empty();
                    if !is_hidden && !is_dead_end && pattern.matches(&name) {
                        found.push([&folder, &name, end].concat());
                        if is_deep && (entry == Entry::Folder || part.starts_with("***")) {
                            open.extend(found.last().cloned());
                        }
                    }
                }
            }
            self.has_missed.set(self.has_missed() || found.len() > MAX_MATCHES);
            found.truncate(MAX_MATCHES);
        }
        if !glob.rsplit('/').next().is_some_and(|last| last.contains(WILDCARDS)) {
            let is_there = |it: Place| (self.around.look)(&it.real[0]) != Entry::Missing;
            found.retain(|path| place(path).is_none_or(is_there));
        }
        found.sort();
        found
    }

    fn list(&self, folder: &str) -> Vec<(String, Entry)> {
        let left = self.entries_left.get();
        let folder = if folder.is_empty() { "/" } else { folder };
        let entries = if left == 0 { Vec::new() } else { (self.around.list)(folder, left) };
        let is_odd = entries.iter().any(|(_, entry)| *entry == Entry::Unknown);
        self.has_missed.set(self.has_missed() || entries.len() >= left || is_odd);
        self.entries_left.set(left.saturating_sub(entries.len() + FOLDER_COST));
        entries
    }
}

/// Matches at least the names that the glob does, whatever a program makes of its brackets.
fn loose(glob: &str) -> Pattern {
    let start = glob.find(['[', '\\']).unwrap_or(glob.len());
    let end = glob.rfind(']').filter(|end| *end > start && !glob.contains('\\'));
    let middle = if start < glob.len() { "*" } else { "" };
    let rest = end.map_or("", |end| &glob[end + 1..]);
    let rest = if rest.contains('[') { "" } else { rest };
    let mut letters = Vec::from_iter([&glob[..start], middle, rest].concat().chars());
    letters.dedup_by(|next, last| (*next, *last) == ('*', '*'));
    Pattern::new(&String::from_iter(letters)).unwrap_or_default()
}

/// Matches no name that the glob does not, or is `None`.
fn exact(glob: &str) -> Option<Pattern> {
    Pattern::new(glob).ok().filter(|_| !glob.contains(['[', '\\', '{']))
}
