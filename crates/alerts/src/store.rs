//! What the alerts store: files in the state folder's `alerts/`, which only their owner can read,
//! or values in the store of a fleet.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tapline_common::files::{self, At};
use tapline_journal::{Device, Home};

use crate::Error;

/// Named values that several relays share in place of a state folder. Its calls may block.
pub trait SharedStore: Send + Sync {
    /// Whether this process is the one to send alerts now.
    fn is_on_duty(&self) -> bool;
    /// Whether the device with this id has not been revoked.
    fn has_device(&self, id: &str) -> bool;
    /// Every device.
    fn devices(&self) -> Vec<Device>;
    /// The names that have a value.
    fn names(&self) -> Vec<String>;
    /// The value of this name.
    fn read(&self, name: &str) -> Option<Vec<u8>>;
    /// Stores a value, or with `None` deletes it.
    fn write(&self, name: &str, value: Option<&[u8]>) -> io::Result<()>;
    /// Stores a value unless there is one.
    fn create(&self, name: &str, value: &[u8]) -> io::Result<()>;
}

#[derive(Clone)]
pub(crate) enum Store {
    Folder(Home),
    Shared(Arc<dyn SharedStore>),
}

impl Store {
    #[cfg(test)]
    pub(crate) fn at(folder: &std::path::Path) -> Self {
        Self::Folder(Home::new(folder))
    }

    pub(crate) fn is_on_duty(&self) -> bool {
        match self {
            Self::Folder(_) => true,
            Self::Shared(shared) => shared.is_on_duty(),
        }
    }

    pub(crate) fn has_device(&self, id: &str) -> bool {
        match self {
            Self::Folder(home) => home.has_device(id),
            Self::Shared(shared) => shared.has_device(id),
        }
    }

    pub(crate) fn devices(&self) -> Vec<Device> {
        match self {
            Self::Folder(home) => home.devices().unwrap_or_default(),
            Self::Shared(shared) => shared.devices(),
        }
    }

    /// The values within `folder` that can be read.
    pub(crate) fn load_all<T: DeserializeOwned>(&self, folder: &str) -> Vec<T> {
        let names: Vec<_> = match self {
            Self::Folder(_) => {
                let files = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
                let files = files.filter(|file| file.path().extension().is_some());
                files.map(|file| format!("{folder}/{}", file.file_name().display())).collect()
            }
            Self::Shared(shared) => {
                let within = format!("{folder}/");
                shared.names().into_iter().filter(|name| name.starts_with(&within)).collect()
            }
        };
        names.iter().filter_map(|name| self.load(name)).collect()
    }

    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&self.read(name)?).ok()
    }

    /// `None` too if it cannot be read.
    pub(crate) fn read(&self, name: &str) -> Option<Vec<u8>> {
        match self {
            Self::Folder(_) => fs::read(self.path(name)).ok(),
            Self::Shared(shared) => shared.read(name),
        }
    }

    /// Whole or not at all.
    pub(crate) fn save(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let (path, bytes) = (self.path(name), serde_json::to_vec(value).unwrap_or_default());
        match self {
            Self::Folder(_) => Ok(files::replace(&path, bytes)?),
            Self::Shared(shared) => Ok(shared.write(name, Some(&bytes)).at(&path)?),
        }
    }

    pub(crate) fn remove(&self, name: &str) -> Result<(), Error> {
        let path = self.path(name);
        let removed = match self {
            Self::Folder(_) => fs::remove_file(&path)
                .or_else(|error| if path.exists() { Err(error) } else { Ok(()) }),
            Self::Shared(shared) => shared.write(name, None),
        };
        Ok(removed.at(&path)?)
    }

    /// The value, made now if there is none. Processes that race agree on one.
    pub(crate) fn key(
        &self,
        name: &str,
        make: fn() -> io::Result<Vec<u8>>,
    ) -> Result<Vec<u8>, Error> {
        let path = self.path(name);
        let read = match self {
            Self::Folder(_) => {
                if !path.exists() {
                    files::create(&path, make()?)?;
                }
                fs::read(&path)
            }
            Self::Shared(shared) => {
                if shared.read(name).is_none() {
                    shared.create(name, &make()?).at(&path)?;
                }
                shared.read(name).ok_or(ErrorKind::NotFound.into())
            }
        };
        Ok(read.at(&path)?)
    }

    pub(crate) fn damaged(&self, name: &str) -> Error {
        let cause = io::Error::other("it is damaged; delete it, and a new one is made");
        tapline_journal::Error::Io { path: self.path(name), cause }.into()
    }

    /// In a fleet, it is only for errors.
    fn path(&self, name: &str) -> PathBuf {
        match self {
            Self::Folder(home) => home.path().join("alerts").join(name),
            Self::Shared(_) => format!("the fleet's {name}").into(),
        }
    }
}
