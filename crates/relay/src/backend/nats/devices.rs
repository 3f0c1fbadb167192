//! A fleet's devices and pairing codes, of whose secrets only hashes are stored.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tapline_journal::{Device, Error, Offer, Role};
use tokio::time::sleep;

use super::Member;
use super::log::{Entry, json};
use crate::Refusal;
use crate::backend::{
    Backend, Issued, Pairing, REVIEW_INTERVAL, Registry, Terms, device_refusal as refused,
};

/// Subscribers are sent the whole list of machines at each change.
const MAX_DEVICES: usize = 10_000;
/// How exact a device's last use is.
const USE_INTERVAL: Duration = Duration::from_secs(5 * 60);

/// The copy of the `devices` bucket.
#[derive(Default)]
pub(super) struct Devices {
    by_key: BTreeMap<String, Arc<Device>>,
    by_id: HashMap<String, Arc<Device>>,
    uses: HashMap<String, Use>,
    /// What [`Fleet`](super::Fleet) keeps for the alerts.
    pub(super) shared: BTreeMap<String, Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The hash of its token.
    id: String,
    #[serde(flatten)]
    device: Device,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Use {
    /// Unix time in seconds.
    at: i64,
    /// It emits by HTTP alone, so nothing tells whether it is away.
    posts: bool,
}

impl Devices {
    pub(super) fn has(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    pub(super) fn named(&self, name: &str) -> Option<&Arc<Device>> {
        self.by_key.get(&key_of(name))
    }

    pub(super) fn all(&self) -> Vec<Device> {
        let dated = |device: &Arc<Device>| {
            let mut device = Device::clone(device);
            device.last_used =
                self.uses.get(&device.id).and_then(|it| Timestamp::from_second(it.at).ok());
            device
        };
        self.by_key.values().map(dated).collect()
    }

    fn check_room(&self, name: &str) -> Result<(), Refusal> {
        if self.named(name).is_some() {
            return Err(refused(Error::NameTaken(name.to_owned())));
        }
        if self.by_id.len() >= MAX_DEVICES {
            let detail = format_args!("the limit is {MAX_DEVICES} devices; revoke one");
            return Err(Refusal::new("not-paired", detail));
        }
        Ok(())
    }

    fn take(&mut self, entry: &Entry<'_>) {
        match entry.key.split_once('.') {
            Some(("device", _)) => {
                if let Some(earlier) = self.by_key.remove(entry.key) {
                    self.by_id.remove(&earlier.id);
                }
                let Some(Stored { id, mut device }) = entry.json() else { return };
                device.id.clone_from(&id);
                let device = Arc::new(device);
                self.by_id.insert(id, device.clone());
                self.by_key.insert(entry.key.to_owned(), device);
            }
            Some(("use", id)) => match entry.json() {
                Some(used) => drop(self.uses.insert(id.to_owned(), used)),
                None => drop(self.uses.remove(id)),
            },
            Some(("shared", name)) => match entry.value {
                Some(value) => drop(self.shared.insert(name.into(), value.to_vec())),
                None => drop(self.shared.remove(name)),
            },
            _ => {}
        }
    }
}

impl Member {
    pub(super) async fn follow_devices(self: Arc<Self>) {
        let reset = |_| async {
            *self.devices.lock() = Devices::default();
            Ok(0)
        };
        self.logs.devices.follow(reset, |entry, _| self.devices.lock().take(&entry)).await;
    }

    /// `posts` says whether it emits by HTTP, if this use shows that.
    pub(super) async fn note_use(&self, device: &Device, posts: Option<bool>) {
        let at = Timestamp::now().as_second();
        let before = self.devices.lock().uses.get(&device.id).copied();
        let has_socket = || self.directory.lock().emitting_devices().contains(&device.id);
        let posted = before.is_some_and(|before| before.posts);
        let posts = match posts {
            Some(true) => posted || !has_socket(),
            Some(false) => false,
            None => posted,
        };
        let is_recent = before.is_some_and(|it| at.abs_diff(it.at) < USE_INTERVAL.as_secs());
        if (!is_recent || posts != posted) && self.readiness().is_ok() {
            let used = Use { at, posts };
            self.devices.lock().uses.insert(device.id.clone(), used);
            self.logs.devices.mention(&format!("use.{}", device.id), json(&used)).await;
        }
    }

    pub(super) async fn review_devices(&self) {
        loop {
            let emitting = self.directory.lock().emitting_devices();
            let mut in_use = Vec::new();
            let departed = {
                let (devices, mut hub) = (self.devices.lock(), self.hub.lock());
                hub.retain_devices(|connected| {
                    in_use.extend(devices.by_id.get(&connected.id).cloned());
                    devices.has(&connected.id)
                });
                let posters = devices.uses.iter().filter(|(_, used)| used.posts);
                posters
                    .filter_map(|(id, _)| devices.by_id.get(id))
                    .for_each(|it| hub.note_post(it));
                let all = devices.all();
                hub.review_machines(&all, &emitting, Timestamp::now());
                hub.departed(&all)
            };
            // Another relay may just have added one of them.
            if !departed.is_empty() && self.logs.devices.catch_up().await.is_ok() {
                let all = self.devices.lock().all();
                let mut hub = self.hub.lock();
                let confirmed = hub.departed(&all);
                confirmed.intersection(&departed).for_each(|name| hub.store.drop_work_of(name));
            }
            for device in in_use {
                self.note_use(&device, emitting.contains(&device.id).then_some(false)).await;
            }
            sleep(REVIEW_INTERVAL).await;
        }
    }

    async fn store_device(&self, (device, token): Issued) -> Result<Issued, Refusal> {
        self.logs.devices.catch_up().await?;
        self.devices.lock().check_room(&device.name)?;
        let (key, stored) = (key_of(&device.name), Stored { id: device.id.clone(), device });
        if self.logs.devices.create(&key, json(&stored)).await?.is_none() {
            self.logs.devices.catch_up().await?;
            return Err(refused(Error::NameTaken(stored.device.name)));
        }
        Ok((stored.device, token))
    }
}

#[async_trait]
impl Registry for Member {
    async fn identify(&self, token: &str) -> Result<Option<Arc<Device>>, Refusal> {
        let id = Device::id_of(token);
        if !self.devices.lock().has(&id) {
            // Another relay may just have made it.
            self.readiness()?;
            self.logs.devices.catch_up().await?;
        }
        let Some(device) = self.devices.lock().by_id.get(&id).cloned() else { return Ok(None) };
        self.note_use(&device, None).await;
        Ok(Some(device))
    }

    fn is_revoked(&self, device: &Device) -> bool {
        !self.devices.lock().has(&device.id)
    }

    async fn list(&self) -> Result<Vec<Device>, Refusal> {
        self.logs.devices.catch_up().await?;
        Ok(self.devices.lock().all())
    }

    async fn add(&self, terms: Terms<String, Role>) -> Result<Issued, Refusal> {
        let issued = Device::issue(&terms.name, terms.role, terms.grant).map_err(refused)?;
        self.store_device(issued).await
    }

    async fn revoke(&self, name: String) -> Result<Device, Refusal> {
        let device = self.list().await?.into_iter().find(|it| it.name.eq_ignore_ascii_case(&name));
        let device = device.ok_or_else(|| refused(Error::NoDevice(name)))?;
        self.logs.devices.put(&key_of(&device.name), None).await?;
        self.spread_devices().await;
        self.logs.devices.put(&format!("use.{}", device.id), None).await.ok();
        Ok(device)
    }

    async fn offer(&self, Terms { name, role, grant }: Terms) -> Result<String, Refusal> {
        let (offer, code) = Offer::new(name.as_deref(), role, grant).map_err(refused)?;
        self.logs.devices.catch_up().await?;
        name.map(|name| self.devices.lock().check_room(&name)).transpose()?;
        self.logs.live.put(&code_key(&code), Some(json(&offer))).await?;
        Ok(code)
    }

    async fn redeem(&self, pairing: Pairing) -> Result<Option<Issued>, Refusal> {
        self.readiness()?;
        let key = code_key(&pairing.code);
        let (offer, revision) = self.logs.live.get(&key).await?;
        let offer = offer.and_then(|offer| serde_json::from_slice::<Offer>(&offer).ok());
        let Some(offer) = offer.filter(Offer::is_current) else { return Ok(None) };
        self.logs.devices.catch_up().await?;
        let free_name =
            || offer.name(&pairing.name, |name| self.devices.lock().named(name).is_some());
        let mut name = free_name();
        self.devices.lock().check_room(&name)?;
        if self.logs.live.swap(&key, None, revision).await?.is_none() {
            return Ok(None);
        }
        // Machines that join at once may suggest the same name.
        loop {
            let issued = offer.issue(&name, pairing.machine).map_err(refused)?;
            match (self.store_device(issued).await, free_name()) {
                (Err(refusal), next) if refusal.code == "not-paired" && next != name => name = next,
                (outcome, _) => return outcome.map(Some),
            }
        }
    }
}

/// Names are the same in any case, and a key's dots divide it.
fn key_of(name: &str) -> String {
    format!("device.{}", name.to_ascii_lowercase().replace('.', "="))
}

fn code_key(code: &str) -> String {
    format!("code.{}", Device::id_of(code))
}
