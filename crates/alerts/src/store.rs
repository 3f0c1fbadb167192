//! What the alerts store: files in the state folder's `alerts/`, which only their owner can read,
//! or values in the store of a fleet.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tapline_common::files::{self, At};
use tapline_journal::{Device, Error, Home, SharedStore};

/// A [`SharedStore`] whose values are JSON, or keys.
#[derive(Clone, derive_more::Deref)]
pub(crate) struct Store(pub(crate) Arc<dyn SharedStore>);

pub(crate) struct Folder(pub(crate) Home);

impl Store {
    #[cfg(test)]
    pub(crate) fn at(folder: &std::path::Path) -> Self {
        Self(Arc::new(Folder(Home::new(folder))))
    }

    /// The values within `folder` that can be read.
    pub(crate) fn load_all<T: DeserializeOwned>(&self, folder: &str) -> Vec<T> {
        self.names(&format!("{folder}/")).iter().filter_map(|name| self.load(name)).collect()
    }

    /// `None` too if it cannot be read.
    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&self.read(name).ok()??).ok()
    }

    pub(crate) fn save(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        self.write(name, Some(&serde_json::to_vec(value).unwrap_or_default()))
    }

    /// A key, made now if there is none. `parse` gives `None` for one that is damaged.
    pub(crate) fn key<Key>(
        &self,
        name: &str,
        make: fn() -> io::Result<Vec<u8>>,
        parse: fn(&[u8]) -> Option<Key>,
    ) -> Result<Key, Error> {
        let path = self.path(name);
        if self.read(name)?.is_none() {
            self.create(name, &make().at(&path)?)?;
        }
        let damaged = || io::Error::other("it is damaged; delete it, and a new one is made");
        self.read(name)?.as_deref().and_then(parse).ok_or_else(damaged).at(&path)
    }
}

impl SharedStore for Folder {
    fn is_on_duty(&self) -> bool {
        true
    }

    fn has_device(&self, id: &str) -> bool {
        self.0.has_device(id)
    }

    fn devices(&self) -> Vec<Device> {
        self.0.devices().unwrap_or_default()
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let files = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let files = files.filter(|file| file.path().extension().is_some());
        files.map(|file| format!("{folder}{}", file.file_name().display())).collect()
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let path = self.path(name);
        files::if_present(fs::read(&path)).at(&path)
    }

    fn write(&self, name: &str, value: Option<&[u8]>) -> Result<(), Error> {
        match value {
            Some(value) => files::replace(&self.path(name), value),
            None => files::remove(&self.path(name)).map(drop),
        }
    }

    fn create(&self, name: &str, value: &[u8]) -> Result<(), Error> {
        files::create(&self.path(name), value)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("alerts").join(name)
    }
}
