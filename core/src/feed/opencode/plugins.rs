//! The plugins: a link for each agent process, and the directories that each serves.
//!
//! A link mostly ends because its agent has, so its loss closes what was open, as a guess.

use std::collections::BTreeMap;

use crate::Id;
use crate::dialect::plugin::Routes;
use crate::effects::Effects;
use crate::framing::Lines;
use crate::limits::{DIRECTORIES, DIRECTORY_BYTES, PLUGINS};

#[derive(Debug, Default)]
pub(super) struct Plugin {
    pub(super) lines: Lines,
    pub(super) directories: BTreeMap<String, Routes>,
}

#[derive(Debug, Default)]
pub(super) struct Plugins {
    pub(super) connected: BTreeMap<Id, Plugin>,
    pub(super) are_served: bool,
}

impl Plugins {
    pub(super) fn has(&self, link: Id) -> bool {
        self.connected.contains_key(&link)
    }

    pub(super) fn connect(&mut self, link: Id, effects: &mut Effects) {
        if self.connected.len() == PLUGINS {
            effects.refuse("a plugin", PLUGINS, "agent processes");
        } else if self.are_served {
            self.connected.entry(link).or_default();
            return;
        }
        effects.close(link);
    }

    /// `None` unless the plugin serves the directory.
    pub(super) fn routes(&self, link: Id, directory: Option<&str>) -> Option<Routes> {
        self.connected.get(&link)?.directories.get(directory?).copied()
    }

    pub(super) fn serving(&self, directory: Option<&str>) -> Option<Id> {
        let directory = directory?;
        let serving = self.connected.iter().find(|(_, it)| it.directories.contains_key(directory));
        serving.map(|(link, _)| *link)
    }
}

impl Plugin {
    pub(super) fn serve(&mut self, directory: &str, routes: Routes, effects: &mut Effects) {
        let is_full = self.directories.len() == DIRECTORIES;
        if (is_full && !self.directories.contains_key(directory))
            || directory.len() > DIRECTORY_BYTES
        {
            let unit = "directories of ordinary length";
            return effects.refuse("a plugin's directory", DIRECTORIES, unit);
        }
        self.directories.insert(directory.to_owned(), routes);
    }
}
