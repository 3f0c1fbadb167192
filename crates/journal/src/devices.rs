//! Named tokens. Each is a file in `devices`, named for the token's hash and dated by its last use.
//!
//! A relay keeps no copy of them, so adding or deleting one takes effect at once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tapline_common::files::{self, At, entries, if_present, read_value};
use tapline_common::state::{MAX_DEVICES, MAX_NAME_BYTES};

use crate::{Error, Grant, Home, Role, names};

/// The record gives these names to the owner's token, an alert's button, and the rules.
const RESERVED_NAMES: [&str; 3] = ["owner", "ntfy", "policy"];

/// The holder of a named token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device {
    /// The hash of its token.
    #[serde(skip)]
    pub id: String,
    /// What the record calls it.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// What else its token has, or lacks.
    #[serde(flatten)]
    pub grant: Grant,
    /// When it traded a code for its token, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paired: Option<Timestamp>,
    /// When a relay last took its token. Only an [`entry`](Self::entry) has it in writing.
    #[serde(default, skip_serializing)]
    pub last_used: Option<Timestamp>,
}

impl Device {
    /// A new device and its token, for a store other than a state folder, which must see to it that
    /// no two names are the same in lower case.
    pub fn issue(name: &str, role: Role, grant: Grant) -> Result<(Self, String), Error> {
        check_name(name)?;
        let token = secret()?;
        let (id, name) = (Self::id_of(&token), name.into());
        Ok((Self { id, name, role, grant, paired: None, last_used: None }, token))
    }

    /// Whether it reports sessions of its own.
    pub fn is_machine(&self) -> bool {
        self.role == Role::Agent || self.grant.reports
    }

    /// Whether the record gives its name to something else. An earlier release allowed `policy`.
    pub fn has_reserved_name(&self) -> bool {
        check_name(&self.name).is_err()
    }

    /// The [`id`](Self::id) of the device that has this token.
    pub fn id_of(token: &str) -> String {
        names::hash(token)
    }

    /// All that it sends has this `source`, or one below it.
    pub fn source(&self) -> String {
        format!("aep://{}/device", self.name)
    }

    /// How a list of devices shows it, with its source and its last use.
    pub fn entry(&self) -> Value {
        let mut entry = json!(self);
        entry["source"] = self.source().into();
        entry["last_used"] = self.last_used.map(|time| format!("{time:.0}")).into();
        entry
    }

    /// The name of the device that `source` belongs to. Any other source is the owner's.
    pub fn name_in(source: &str) -> Option<&str> {
        let mut parts = source.strip_prefix("aep://")?.split('/');
        parts.next().filter(|_| parts.next() == Some("device"))
    }
}

impl Home {
    /// Makes a device and its token, which is not stored and cannot be had again.
    pub fn add_device(
        &self,
        name: &str,
        role: Role,
        grant: Grant,
    ) -> Result<(Device, String), Error> {
        let _lock = self.lock_devices()?;
        self.check_new_name(name)?;
        self.store_device(Device::issue(name, role, grant)?)
    }

    /// Every device, by name. A file that cannot be understood admits nobody, and is left out.
    pub fn devices(&self) -> Result<Vec<Device>, Error> {
        let mut devices = Vec::new();
        for path in entries(&self.devices_folder())? {
            devices.extend(read_device(&path)?);
        }
        devices.sort_by(|first, second| first.name.cmp(&second.name));
        Ok(devices)
    }

    /// The device whose token this is.
    pub fn device_with_token(&self, token: &str) -> Result<Option<Device>, Error> {
        read_device(&self.device_path(&names::hash(token)))
    }

    /// Whether the device with this [`id`](Device::id) has not been revoked.
    pub fn has_device(&self, id: &str) -> bool {
        self.device_path(id).exists()
    }

    /// Notes that the device is in use now.
    pub fn note_use(&self, device: &Device) -> Result<(), Error> {
        let path = self.device_path(&device.id);
        let file = if_present(File::options().write(true).open(&path)).at(&path)?;
        file.map_or(Ok(()), |file| file.set_modified(SystemTime::now())).at(&path)
    }

    /// Deletes a device, and returns it.
    pub fn revoke_device(&self, name: &str) -> Result<Device, Error> {
        let device = self.devices()?.into_iter().find(|it| it.name.eq_ignore_ascii_case(name));
        let device = device.ok_or_else(|| Error::NoDevice(name.to_owned()))?;
        files::remove(&self.device_path(&device.id))?;
        files::sync_folder(&self.devices_folder())?;
        Ok(device)
    }

    /// Held while a name is checked and taken.
    pub(crate) fn lock_devices(&self) -> Result<File, Error> {
        files::lock(&self.state_folder()?.join("devices.lock"))
    }

    pub(crate) fn check_new_name(&self, name: &str) -> Result<(), Error> {
        check_name(name)?;
        let devices = self.devices()?;
        if devices.iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
            return Err(Error::NameTaken(name.to_owned()));
        }
        if devices.len() >= MAX_DEVICES { Err(Error::TooManyDevices) } else { Ok(()) }
    }

    pub(crate) fn store_device(
        &self,
        (device, token): (Device, String),
    ) -> Result<(Device, String), Error> {
        let path = self.device_path(&device.id);
        let file = files::staged(&path, format!("{}\n", json!(device)))?;
        file.as_file().set_modified(SystemTime::UNIX_EPOCH).at(&path)?;
        files::put_in_place(file, &path)?;
        Ok((device, token))
    }

    fn device_path(&self, id: &str) -> PathBuf {
        self.devices_folder().join(names::encode(id) + ".json")
    }

    fn devices_folder(&self) -> PathBuf {
        self.path().join("devices")
    }
}

pub(crate) fn secret() -> Result<String, Error> {
    names::secret().at(Path::new("the system's random bytes"))
}

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    if !is_name(name) {
        return Err(Error::DeviceName);
    }
    match RESERVED_NAMES.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
        true => Err(Error::NameTaken(name.to_owned())),
        false => Ok(()),
    }
}

/// A name is the host of a `source`, and a word on a command line.
fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(is_name_character)
}

pub(crate) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}

fn read_device(path: &Path) -> Result<Option<Device>, Error> {
    let id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
    let Some(id) = id else { return Ok(None) };
    let device = read_value(path)?.and_then(|text| serde_json::from_str::<Device>(&text).ok());
    Ok(device.filter(|device| is_name(&device.name)).map(|device| {
        let modified = fs::metadata(path).and_then(|file| file.modified()).ok();
        let last_used = modified.filter(|time| *time > SystemTime::UNIX_EPOCH);
        let last_used = last_used.and_then(|time| time.try_into().ok());
        Device { id: id.to_owned(), last_used, ..device }
    }))
}
