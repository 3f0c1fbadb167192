//! The library's tests: envelopes, `tapline.toml` and the installer.

mod config;
mod envelopes;
mod generated;
mod install;
mod properties;
mod table;

use std::fs;
use std::path::{Path, PathBuf};

use tapline_hooks::{Agent, Installer, PluginShape};
use tempfile::TempDir;

struct Project {
    root: TempDir,
    installer: Installer,
    agent: &'static Agent,
    path: PathBuf,
}

impl Project {
    fn new(name: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let installer = Installer::project(root.path()).with_plugin_shape(PluginShape::Object);
        let agent = agent(name);
        Self { path: installer.path(agent).unwrap(), root, installer, agent }
    }

    fn install(&self) -> String {
        self.installer.install(self.agent).unwrap().apply().unwrap();
        fs::read_to_string(&self.path).unwrap()
    }

    fn uninstall(&self) -> Option<String> {
        self.installer.uninstall(self.agent).unwrap().apply().unwrap();
        fs::read_to_string(&self.path).ok()
    }
}

fn agent(name: &str) -> &'static Agent {
    Agent::named(name).unwrap()
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
