//! What a relay's fleet offers to work that must be done once, as sending alerts must.

use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use tokio::runtime::Handle;

use super::Member;
use crate::Refusal;
use crate::backend::Backend;

/// Tells which relay leads, and keeps small named values that every relay can read.
///
/// A name has ASCII letters, digits, `-`, `_`, `/` and inner dots. A write blocks, so call it off
/// the relay's runtime.
#[derive(Clone)]
pub struct Fleet {
    pub(super) member: Arc<Member>,
    pub(super) runtime: Handle,
}

impl Fleet {
    pub(crate) fn backend(&self) -> Arc<dyn Backend> {
        self.member.clone()
    }

    /// At most one relay leads at a time. When it dies, another does within 20 seconds.
    pub fn is_leader(&self) -> bool {
        self.member.health.lock().leads()
    }

    /// Whether the device with this id has not been revoked.
    pub fn has_device(&self, id: &str) -> bool {
        self.member.devices.lock().has(id)
    }

    /// Every device, as far as this relay has heard.
    pub fn devices(&self) -> Vec<tapline_journal::Device> {
        self.member.devices.lock().all()
    }

    /// The names that have a value.
    pub fn names(&self) -> Vec<String> {
        self.member.devices.lock().shared.keys().cloned().collect()
    }

    /// The value, as far as this relay has heard.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        self.member.devices.lock().shared.get(name).cloned()
    }

    /// Stores a value, or with `None` deletes it.
    pub fn write(&self, name: &str, value: Option<&[u8]>) -> io::Result<()> {
        let (member, key, value) =
            (self.member.clone(), key(name)?, value.map(Bytes::copy_from_slice));
        self.wait(async move {
            member.logs.devices.reach(member.logs.devices.put(&key, value).await?).await
        })
    }

    /// Stores a value unless there is one. Relays that race then [`read`](Self::read) the same.
    pub fn create(&self, name: &str, value: &[u8]) -> io::Result<()> {
        let (member, key, value) = (self.member.clone(), key(name)?, Bytes::copy_from_slice(value));
        self.wait(async move {
            member.logs.devices.create(&key, value).await?;
            member.logs.devices.catch_up().await
        })
    }

    /// A runtime that has stopped drops the work, which ends the wait.
    fn wait(
        &self,
        work: impl Future<Output = Result<(), Refusal>> + Send + 'static,
    ) -> io::Result<()> {
        let (done, outcome) = std::sync::mpsc::channel();
        self.runtime.spawn(async move { done.send(work.await).ok() });
        let outcome = outcome.recv().map_err(|_| io::Error::other("the relay has stopped"))?;
        outcome.map_err(|refusal| io::Error::other(refusal.detail))
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Fleet").field("relay", &self.member.id).finish_non_exhaustive()
    }
}

fn key(name: &str) -> io::Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_/".contains(&byte);
    match name.split('.').all(|part| !part.is_empty() && part.bytes().all(is_allowed)) {
        true => Ok(format!("shared.{name}")),
        false => Err(io::Error::new(io::ErrorKind::InvalidInput, "the name cannot be a key")),
    }
}
