//! What the alerts need of a store. A relay's fleet offers it, and neither crate knows the other.

use std::path::PathBuf;

use crate::{Device, Error};

/// Small named values and the devices, as several processes share them. Its calls may block.
pub trait SharedStore: Send + Sync {
    /// Whether this process is the one to send alerts now.
    fn is_on_duty(&self) -> bool;
    /// Whether the device with this id has not been revoked.
    fn has_device(&self, id: &str) -> bool;
    /// Every device.
    fn devices(&self) -> Vec<Device>;
    /// The names that have a value, within a folder such as `push/`.
    fn names(&self, folder: &str) -> Vec<String>;
    /// The value of this name.
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error>;
    /// Stores a value whole or not at all, or with `None` deletes it.
    fn write(&self, name: &str, value: Option<&[u8]>) -> Result<(), Error>;
    /// Stores a value unless there is one. Processes that race then read the same.
    fn create(&self, name: &str, value: &[u8]) -> Result<(), Error>;
    /// Where a value is, for an error to say.
    fn path(&self, name: &str) -> PathBuf;
}
