//! The record that a running relay leaves, so that the commands find its port.
//!
//! It is an empty file, named for the address and locked while the relay lives. The record of one
//! that was killed is therefore ignored, and the token is not sent to whatever has its port now.

use std::fs::{self, File, TryLockError};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::{Error, StateFolder};
use crate::files::{self, At, entries, read_value};
use crate::names;

const REPORTING: &str = "reporting-";
const IN_FLEET: &str = "fleet";

/// Says that a relay is running, until it is dropped or the process dies.
#[derive(Debug)]
pub struct RelayRecord {
    path: PathBuf,
    _lock: File,
}

impl StateFolder {
    /// Records that this process serves a relay, which this host reaches at `address`.
    pub fn record_relay(&self, address: SocketAddr) -> Result<RelayRecord, Error> {
        self.remove_dead(|path| address_of(path).is_some())?;
        self.hold(&names::encode(&address.to_string()))
    }

    /// Records that this process reports to a hub, and serves its own sessions at `address`.
    pub fn record_reporting(&self, address: SocketAddr) -> Result<RelayRecord, Error> {
        self.remove_dead(|path| standby_port_of(path).is_some())?;
        self.hold(&format!("{REPORTING}{}", address.port()))
    }

    /// Whether a process with this state folder reports to a hub.
    pub fn is_reporting(&self) -> bool {
        self.standby_port().is_some()
    }

    /// The loopback port at which a machine that reports to a hub serves its own sessions.
    pub fn standby_port(&self) -> Option<u16> {
        let paths = entries(&self.relays_folder()).ok()?;
        paths.iter().find_map(|path| standby_port_of(path).filter(|_| is_held(path)))
    }

    /// Records that the relay at `address` is one of a fleet, whose devices are not in this folder.
    pub fn record_fleet(&self, address: SocketAddr) -> Result<RelayRecord, Error> {
        self.hold(&fleet_record(address))
    }

    /// Whether the running relay at `address` is one of a fleet.
    pub fn is_in_fleet(&self, address: SocketAddr) -> bool {
        is_held(&self.relays_folder().join(fleet_record(address)))
    }

    /// The relays that are running with this state folder, the one that started first at the front.
    pub fn running_relays(&self) -> Result<Vec<SocketAddr>, Error> {
        let mut paths = entries(&self.relays_folder())?;
        paths.sort_by_cached_key(|path| fs::metadata(path).and_then(|file| file.modified()).ok());
        Ok(paths.iter().filter_map(|path| address_of(path).filter(|_| is_held(path))).collect())
    }

    /// Records where other devices reach the relay at `address`, or that they do not.
    pub fn set_public_url(&self, address: SocketAddr, url: Option<&str>) -> Result<(), Error> {
        let path = self.public_url_path(address);
        match url {
            Some(url) => files::replace(&path, format!("{url}\n")),
            None => files::remove(&path).map(drop),
        }
    }

    /// Where other devices reach the running relay, without a final slash.
    pub fn public_url(&self) -> Option<String> {
        let mut running = self.running_relays().ok()?.into_iter();
        running.find_map(|address| read_value(&self.public_url_path(address)).ok()?)
    }

    fn remove_dead(&self, is_of_kind: fn(&Path) -> bool) -> Result<(), Error> {
        let paths = entries(&self.relays_folder())?.into_iter();
        let dead = paths.filter(|path| is_of_kind(path) && !is_held(path));
        dead.for_each(|path| drop(fs::remove_file(path)));
        Ok(())
    }

    fn hold(&self, name: &str) -> Result<RelayRecord, Error> {
        let path = self.relays_folder().join(name);
        let file = files::staged(&path, "")?;
        file.as_file().lock().at(&path)?;
        Ok(RelayRecord {
            _lock: file.persist(&path).map_err(std::io::Error::from).at(&path)?,
            path,
        })
    }

    fn public_url_path(&self, address: SocketAddr) -> PathBuf {
        self.relays_folder().join(names::encode(&address.to_string()) + ".url")
    }

    fn relays_folder(&self) -> PathBuf {
        self.path().join("run").join("relays")
    }
}

impl Drop for RelayRecord {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.path));
        drop(fs::remove_file(self.path.with_extension("url")));
    }
}

fn fleet_record(address: SocketAddr) -> String {
    format!("{IN_FLEET}-{}", names::encode(&address.to_string()))
}

fn address_of(path: &Path) -> Option<SocketAddr> {
    names::decode(path.file_name()?.to_str()?).parse().ok()
}

fn standby_port_of(path: &Path) -> Option<u16> {
    path.file_name()?.to_str()?.strip_prefix(REPORTING)?.parse().ok()
}

fn is_held(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
