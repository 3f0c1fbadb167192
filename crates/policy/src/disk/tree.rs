//! Goes through a folder as a program such as `grep -r` would, but only where it matters.

use std::collections::{BTreeSet, VecDeque};

use glob::Pattern;

use super::ignore::Ignores;
use super::{Disk, exact, loose};
use crate::shell::alternatives;
use crate::surroundings::{Entry, Place};

const MAX_ALTERNATIVES: usize = 64;

/// What a program takes of a tree. The default is all but what links lead to.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sieve {
    pub(crate) follows_links: bool,
    pub(crate) skips_hidden: bool,
    pub(crate) skips_ignored: bool,
    /// The last that matches a file decides. If none does, it is taken unless the first takes.
    files: Vec<(bool, Option<Pattern>)>,
    skipped_folders: Vec<Pattern>,
    has_globs: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Filter {
    Only,
    /// The same, but what is ignored, and hidden folders, stay left out.
    Type,
    Except,
    ExceptFolders,
}

/// Whether a folder could have what is looked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Interest {
    None,
    Some,
    /// A pattern names it or something in it, so it is seen first, however large the tree.
    OnTheWay,
}

impl Sieve {
    /// In doubt about a glob, more is taken.
    pub(crate) fn add(&mut self, filter: Filter, glob: &str) {
        let name = glob.strip_prefix("**/").unwrap_or(glob);
        match filter {
            Filter::Only | Filter::Type => {
                self.has_globs |= matches!(filter, Filter::Only);
                for glob in alternatives(&glob.to_lowercase(), MAX_ALTERNATIVES) {
                    let name = glob.rsplit('/').next().filter(|it| !it.contains('{'));
                    self.files.push((true, Some(loose(name.unwrap_or("*")))));
                }
            }
            Filter::Except => self.files.push((false, exact(name))),
            Filter::ExceptFolders => self.skipped_folders.extend(exact(name.trim_end_matches('/'))),
        }
    }

    fn takes(&self, path: &str, name: &str, is_folder: bool, ignores: &Ignores) -> bool {
        let folded = name.to_lowercase();
        let chosen = self.files.iter().rev().find_map(|(takes, glob)| {
            glob.as_ref()?.matches(if *takes { &folded } else { name }).then_some(*takes)
        });
        match (is_folder, chosen) {
            (_, Some(true)) if self.has_globs && self.skips_hidden => true,
            (true, _) if self.skipped_folders.iter().any(|it| it.matches(name)) => false,
            (_, Some(true)) if self.has_globs => true,
            (false, Some(false)) => false,
            (false, None) if self.files.first().is_some_and(|(takes, _)| *takes) => false,
            _ if ignores.keep(name) => true,
            _ if self.skips_hidden && name.starts_with('.') && (is_folder || chosen.is_none()) => {
                false
            }
            _ => !(self.skips_ignored && ignores.leave_out(path, name, is_folder)),
        }
    }
}

impl Disk<'_> {
    pub(crate) fn is_in_repository(&self, place: &Place) -> bool {
        Ignores::above(&format!("{}/", place.real[0]), self.around).is_in_repository
    }

    /// Gives `take` each file that `is_wanted`, until it has enough, and returns the links that were
    /// followed. `interest` and `is_wanted` get paths in lower case.
    pub(crate) fn walk(
        &self,
        root: &Place,
        sieve: &Sieve,
        interest: impl Fn(&str) -> Interest,
        is_wanted: impl Fn(&str) -> bool,
        mut take: impl FnMut(&str) -> bool,
    ) -> Vec<Place> {
        let interest = |path: &str| match interest(&path.to_lowercase()) {
            Interest::None if sieve.follows_links => Interest::Some,
            interest => interest,
        };
        let (around, start, mut links) = (self.around, &root.real[0], Vec::new());
        let is_file = !start.is_empty() && (around.look)(start) != Entry::Folder;
        if is_file || interest(start) == Interest::None {
            return links;
        }
        let reads_ignores = sieve.skips_ignored || sieve.skips_hidden;
        let ignores =
            if reads_ignores { Ignores::above(start, around) } else { Ignores::default() };
        let (mut open, mut targets) = (VecDeque::from([(start.clone(), ignores)]), BTreeSet::new());
        while let Some((folder, ignores)) = open.pop_front() {
            let entries = self.list(&folder);
            let has = |name: &str| reads_ignores && entries.iter().any(|(it, _)| it == name);
            let ignores = ignores.with(&folder, has, around);
            for (name, entry) in &entries {
                let path = format!("{folder}/{name}");
                let takes = |is_folder| sieve.takes(&path, name, is_folder, &ignores);
                match entry {
                    Entry::Folder => match interest(&path) {
                        Interest::Some if takes(true) => open.push_back((path, ignores.clone())),
                        Interest::OnTheWay if takes(true) => {
                            open.push_front((path, ignores.clone()))
                        }
                        _ => {}
                    },
                    Entry::Link(_) if sieve.follows_links => {
                        let Some(place) = around.place(&path, None) else { continue };
                        let is_folder = (around.look)(&place.real[0]) == Entry::Folder;
                        if takes(is_folder) && targets.insert(place.real[0].clone()) {
                            open.extend(
                                is_folder.then(|| (place.real[0].clone(), ignores.clone())),
                            );
                            links.push(place);
                        }
                    }
                    Entry::Link(_) => {}
                    _ if is_wanted(&path.to_lowercase()) && takes(false) && take(&path) => {
                        return links;
                    }
                    _ => {}
                }
            }
        }
        links
    }
}
