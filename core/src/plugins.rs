//! The connected plugins, one for each agent process, and the directories that each serves.

use std::collections::BTreeMap;

use crate::framing::Lines;
use crate::outside::Outside;
use crate::{Id, limits};

#[derive(Debug, Default)]
pub(crate) struct Plugin {
    pub(crate) lines: Lines,
    /// With whether the plugin has a route for answering questions there.
    directories: BTreeMap<String, bool>,
}

#[derive(Debug, Default)]
pub(crate) struct Plugins(BTreeMap<Id, Plugin>);

impl Plugins {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn ids(&self) -> Vec<Id> {
        self.0.keys().copied().collect()
    }

    pub(crate) fn get_mut(&mut self, id: Id) -> Option<&mut Plugin> {
        self.0.get_mut(&id)
    }

    pub(crate) fn connect(&mut self, id: Id, outside: &mut Outside) {
        if self.0.len() == limits::PLUGINS {
            outside.refuse("a plugin", limits::PLUGINS, "agent processes");
            return outside.close(id);
        }
        self.0.entry(id).or_default();
    }

    pub(crate) fn disconnect(&mut self, id: Id) {
        self.0.remove(&id);
    }

    pub(crate) fn serve(
        &mut self,
        id: Id,
        directory: &str,
        answers_questions: bool,
        outside: &mut Outside,
    ) {
        let Some(Plugin { directories, .. }) = self.0.get_mut(&id) else { return };
        if directories.len() == limits::DIRECTORIES || directory.len() > limits::DIRECTORY_BYTES {
            return outside.refuse(
                "a plugin's directory",
                limits::DIRECTORIES,
                "directories of ordinary length",
            );
        }
        directories.insert(directory.to_owned(), answers_questions);
    }

    pub(crate) fn release(&mut self, id: Id, directory: &str) {
        if let Some(plugin) = self.0.get_mut(&id) {
            plugin.directories.remove(directory);
        }
    }

    /// `None` if this plugin does not serve the directory.
    pub(crate) fn answers_questions(&self, id: Id, directory: Option<&str>) -> Option<bool> {
        self.0.get(&id)?.directories.get(directory?).copied()
    }

    pub(crate) fn serving(&self, directory: Option<&str>) -> Option<Id> {
        self.0.keys().copied().find(|id| self.answers_questions(*id, directory).is_some())
    }
}
