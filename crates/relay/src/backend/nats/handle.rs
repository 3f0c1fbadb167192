//! What a relay's fleet offers to work that must be done once, as sending alerts must.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use tapline_common::files::At;
use tapline_journal::{Device, Error, SharedStore};
use tokio::runtime::Handle;

use super::Member;
use crate::Refusal;

/// Tells which relay leads, and keeps small named values, as far as this relay has heard.
///
/// A name has ASCII letters, digits, `-`, `_`, `/` and inner dots. A write blocks, so call it off
/// the relay's runtime.
#[derive(Clone, derive_more::Debug)]
#[debug("Fleet {{ relay: {:?}, .. }}", member.id)]
pub struct Fleet {
    pub(super) member: Arc<Member>,
    pub(super) runtime: Handle,
}

impl SharedStore for Fleet {
    /// At most one relay leads at a time. When it dies, another does within 20 seconds.
    fn is_on_duty(&self) -> bool {
        self.member.health.lock().leads()
    }

    fn has_device(&self, id: &str) -> bool {
        self.member.devices.lock().has(id)
    }

    fn devices(&self) -> Vec<Device> {
        self.member.devices.lock().all()
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let devices = self.member.devices.lock();
        devices.shared.keys().filter(|name| name.starts_with(folder)).cloned().collect()
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.member.devices.lock().shared.get(name).cloned())
    }

    fn write(&self, name: &str, value: Option<&[u8]>) -> Result<(), Error> {
        let (member, key) = (self.member.clone(), self.key(name)?);
        let value = value.map(Bytes::copy_from_slice);
        self.wait(name, async move {
            member.logs.devices.reach(member.logs.devices.put(&key, value).await?).await
        })
    }

    fn create(&self, name: &str, value: &[u8]) -> Result<(), Error> {
        let (member, key) = (self.member.clone(), self.key(name)?);
        let value = Bytes::copy_from_slice(value);
        self.wait(name, async move {
            member.logs.devices.create(&key, value).await?;
            member.logs.devices.catch_up().await
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("the fleet's {name}").into()
    }
}

impl Fleet {
    fn key(&self, name: &str) -> Result<String, Error> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_/".contains(&byte);
        match name.split('.').all(|part| !part.is_empty() && part.bytes().all(is_allowed)) {
            true => Ok(format!("shared.{name}")),
            false => Err(io::Error::other("the name cannot be a key")).at(&self.path(name)),
        }
    }

    /// A runtime that has stopped drops the work, which ends the wait.
    fn wait(
        &self,
        name: &str,
        work: impl Future<Output = Result<(), Refusal>> + Send + 'static,
    ) -> Result<(), Error> {
        let (done, outcome) = std::sync::mpsc::channel();
        self.runtime.spawn(async move { done.send(work.await.map_err(|it| it.detail)).ok() });
        let outcome = outcome.recv().unwrap_or(Err("the relay has stopped".to_owned()));
        outcome.map_err(io::Error::other).at(&self.path(name))
    }
}
