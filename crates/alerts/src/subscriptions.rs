//! The browsers that want Web Push, one file each, and the addresses that may be pushed to.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hashlink::LruCache;
use http::Uri;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tapline_host::Preferences;
use tapline_journal::{Device, Grant, Home};
use web_push_native::p256::PublicKey;
use web_push_native::{Auth, WebPushBuilder};

use crate::alert::{Alert, Kind, id_of};
use crate::routes::Route;
use crate::routes::push::{Browser, Signatures, Signer};
use crate::store::{Folder, Store};
use crate::{Error, SharedStore, troubles};

/// The services of Chrome, Chromium, Firefox, Safari and Edge. A leading dot means any name under.
const KNOWN_SERVICES: [&str; 5] = [
    "fcm.googleapis.com",
    "jmt17.google.com",
    "updates.push.services.mozilla.com",
    ".push.apple.com",
    ".notify.windows.com",
];
const LONGEST_ENDPOINT: usize = 2048;
/// Past this, the device's oldest is dropped.
const MAX_OF_A_DEVICE: usize = 8;
/// Past this, a new one is refused.
const MAX_IN_ALL: usize = 128;
/// Apple refuses a signature whose contact is missing, or at `localhost`.
const USUAL_CONTACT: &str = "mailto:tapline@example.com";

/// A state folder's, or a fleet's, Web Push subscriptions.
#[derive(Clone)]
pub struct Push {
    pub(crate) store: Store,
    pub(crate) contact: String,
    pub(crate) signatures: Arc<Signatures>,
    services: Vec<String>,
    /// A hash of the owner's token, so that a new token ends what the old one subscribed.
    owner: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Subscription {
    pub(crate) endpoint: String,
    p256dh: String,
    auth: String,
    /// The id of the device, or the hash of the owner's token.
    holder: String,
    /// `None` for the owner.
    pub(crate) device: Option<String>,
    made: Timestamp,
    /// The device's, which never changes.
    #[serde(default)]
    grant: Grant,
}

impl Push {
    /// Reads the settings, and writes nothing. `token` is the owner's.
    pub fn new(preferences: &Preferences, token: &str) -> Result<Self, Error> {
        Ok(Self::shared(preferences, token, Arc::new(Folder(Home::from_env()?))))
    }

    /// As [`new`](Self::new), for a fleet. The [`Alerts`](crate::Alerts) that get it use its store too.
    pub fn shared(preferences: &Preferences, token: &str, store: Arc<dyn SharedStore>) -> Self {
        let push = &preferences.alerts.push;
        let services = KNOWN_SERVICES.into_iter().chain(push.services.iter().map(String::as_str));
        Self {
            store: Store(store),
            contact: push.contact.clone().unwrap_or(USUAL_CONTACT.to_owned()),
            signatures: Arc::new(LruCache::new(MAX_IN_ALL).into()),
            services: services.map(str::to_ascii_lowercase).collect(),
            owner: id_of(&[token]),
        }
    }

    /// The `applicationServerKey` that a browser subscribes with, in base64url.
    pub fn key(&self) -> io::Result<String> {
        Ok(Signer::open(&self.store).map_err(io::Error::other)?.public_key)
    }

    /// Takes a browser's `PushSubscription`, for this device, or else the owner.
    /// [`ErrorKind::InvalidInput`] puts the fault on the device, and [`ErrorKind::NotConnected`] says
    /// that its push service has ended it.
    pub fn subscribe(&self, device: Option<&Device>, json: &Value) -> io::Result<()> {
        let refused = |fault| io::Error::new(ErrorKind::InvalidInput, fault);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let new = Subscription {
            endpoint: text(&json["endpoint"]),
            p256dh: text(&json["keys"]["p256dh"]),
            auth: text(&json["keys"]["auth"]),
            holder: self.holder(device).to_owned(),
            device: device.map(|device| device.name.clone()),
            grant: device.map(|device| device.grant.clone()).unwrap_or_default(),
            made: Timestamp::now(),
        };
        self.builder(&new).map_err(refused)?;
        if troubles::of(&self.store, &new.id()).is_some_and(|it| it.is_unsubscribed) {
            let fault =
                "the push service has ended this subscription; the browser must make a new one";
            return Err(io::Error::new(ErrorKind::NotConnected, fault));
        }
        let earlier = troubles::all(&self.store).into_iter();
        for ended in earlier.filter(|it| it.is_unsubscribed && it.route == new.route_name()) {
            troubles::forget(&self.store, &ended);
        }
        let mut others = self.stored();
        others.retain(|other| other.endpoint != new.endpoint);
        let (total, is_same) = (others.len(), |other: &&Subscription| other.device == new.device);
        match others.iter().filter(is_same).rev().nth(MAX_OF_A_DEVICE - 1) {
            Some(oldest) => self.remove(oldest)?,
            None if total < MAX_IN_ALL => {}
            None => {
                let fault = format!("{MAX_IN_ALL} browsers get alerts already; revoke a device");
                return Err(refused(fault));
            }
        }
        self.store.save(&new.name(), &new).map_err(io::Error::other)
    }

    /// Drops the subscription with this endpoint, if it is this device's.
    pub fn unsubscribe(&self, device: Option<&Device>, endpoint: &str) -> io::Result<()> {
        let is_it =
            |each: &&Subscription| each.endpoint == endpoint && each.holder == self.holder(device);
        self.stored().iter().filter(is_it).try_for_each(|each| self.remove(each))
    }

    pub(crate) fn routes(&self) -> Vec<Arc<dyn Route>> {
        let wanted = self.stored().into_iter().filter(|each| self.is_wanted(each));
        let browser =
            |subscription| Browser { push: self.clone(), subscription, ended: <_>::default() };
        wanted.map(|subscription| Arc::new(browser(subscription)) as _).collect()
    }

    /// Whether it is still stored, and its token still holds.
    pub(crate) fn is_wanted(&self, subscription: &Subscription) -> bool {
        let holds = match subscription.device {
            Some(_) => {
                !subscription.grant.has_lapsed() && self.store.has_device(&subscription.holder)
            }
            None => subscription.holder == self.owner,
        };
        holds && matches!(self.store.read(&subscription.name()), Ok(Some(_)))
    }

    pub(crate) fn remove(&self, subscription: &Subscription) -> io::Result<()> {
        self.store.write(&subscription.name(), None).map_err(io::Error::other)
    }

    /// The only way to an endpoint: a device chose it, so it must be a push service's.
    pub(crate) fn builder(&self, subscription: &Subscription) -> Result<WebPushBuilder, String> {
        let endpoint = Some(&subscription.endpoint).filter(|url| url.len() <= LONGEST_ENDPOINT);
        let endpoint = endpoint.and_then(|url| url.parse::<Uri>().ok());
        let endpoint = endpoint.filter(|url| url.scheme_str() == Some("https"));
        let endpoint = endpoint.ok_or("the endpoint must be an https URL of at most 2048 bytes")?;
        let place = endpoint.authority().map(|place| place.as_str().to_ascii_lowercase());
        let place = place.unwrap_or_default();
        let is_at = |service: &String| match service.starts_with('.') {
            true => place.ends_with(service) && !place.contains(['@', ':']),
            false => place == *service,
        };
        if !self.services.iter().any(is_at) {
            return Err(format!(
                "{place} is no known push service; alerts.push.services in config.toml adds one"
            ));
        }
        let decode = |text: &str| BASE64.decode(text.trim_end_matches('=')).unwrap_or_default();
        let key = PublicKey::from_sec1_bytes(&decode(&subscription.p256dh)).ok();
        let auth = <[u8; 16]>::try_from(decode(&subscription.auth)).ok();
        let (key, auth) = key.zip(auth).ok_or("its keys are not those of RFC 8291")?;
        Ok(WebPushBuilder::new(endpoint, key, Auth::from(auth)))
    }

    fn holder<'a>(&'a self, device: Option<&'a Device>) -> &'a str {
        device.map_or(&self.owner, |device| &device.id)
    }

    /// The oldest first. Those of revoked devices are dropped on the way.
    fn stored(&self) -> Vec<Subscription> {
        let is_dropped = |each: &Subscription| {
            each.device.is_some() && !self.is_wanted(each) && self.remove(each).is_ok()
        };
        let mut stored = self.store.load_all("push");
        stored.retain(|each| !is_dropped(each));
        stored.sort_by_key(|each| each.made);
        stored
    }
}

impl Subscription {
    fn name(&self) -> String {
        format!("push/{}.json", id_of(&[&self.endpoint]))
    }

    /// A narrow token hears only of its own sessions, and no device of its own pairing.
    pub(crate) fn covers(&self, alert: &Alert) -> bool {
        let is_within =
            |(source, project): &(String, Option<_>)| self.grant.covers(source, project.as_deref());
        let is_reached = alert.kind == Kind::Test || alert.origin.as_ref().is_some_and(is_within);
        (is_reached || !self.grant.is_narrow()) && alert.id != id_of(&[&self.holder])
    }

    pub(crate) fn route_name(&self) -> String {
        format!("push to {}", self.device.as_deref().unwrap_or("owner"))
    }

    /// Changes with anything that a delivery depends on.
    pub(crate) fn id(&self) -> String {
        id_of(&[&self.endpoint, &self.p256dh, &self.auth, &self.holder])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn push(folder: &tempfile::TempDir, owner: &str) -> Push {
        let services = KNOWN_SERVICES.into_iter().chain(["push.test:8443"]).map(str::to_owned);
        let (store, contact) = (Store::at(folder.path()), String::new());
        let (services, signatures) = (services.collect(), Arc::new(LruCache::new(1).into()));
        Push { store, contact, signatures, services, owner: owner.to_owned() }
    }

    /// Stores it, and sends nothing.
    fn subscribe(push: &Push, endpoint: &str) -> io::Result<()> {
        let keys = json!({ "p256dh": push.key()?, "auth": BASE64.encode([7; 16]) });
        push.subscribe(None, &json!({ "endpoint": endpoint, "keys": keys }))
    }

    #[test]
    fn only_https_at_a_push_service_is_taken() {
        let folder = tempfile::tempdir().unwrap();
        let push = push(&folder, "a");
        let taken = ["fcm.googleapis.com", "web.push.apple.com", "PUSH.test:8443"];
        for place in taken {
            subscribe(&push, &format!("https://{place}/x?y")).unwrap();
        }
        let refused = [
            "http://push.test:8443/x",
            "https://push.test/x",
            "https://a.push.test:8443/x",
            "https://fcm.googleapis.com.other.test/x",
            "https://fcm.googleapis.com@other.test/x",
            "https://other.test/.push.apple.com",
            "https://other.test#.push.apple.com",
            "",
        ];
        for endpoint in refused {
            let error = subscribe(&push, endpoint).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput, "{endpoint}");
        }
        assert!(push.subscribe(None, &json!({ "endpoint": "https://push.test:8443/" })).is_err());
        assert_eq!(push.routes().len(), taken.len());
    }

    #[test]
    fn subscriptions_are_bounded_and_belong_to_their_token() {
        let folder = tempfile::tempdir().unwrap();
        let (push, later) = (push(&folder, "a"), push(&folder, "b"));
        for number in 0..MAX_OF_A_DEVICE + 3 {
            subscribe(&push, &format!("https://push.test:8443/{number}")).unwrap();
        }
        let last = format!("https://push.test:8443/{}", MAX_OF_A_DEVICE + 2);
        let (phone, _) =
            Device::issue("phone", tapline_journal::Role::Viewer, Grant::default()).unwrap();
        push.unsubscribe(Some(&phone), &last).unwrap();
        assert_eq!((push.routes().len(), later.routes().len()), (MAX_OF_A_DEVICE, 0));
        push.unsubscribe(None, &last).unwrap();
        assert_eq!(push.routes().len(), MAX_OF_A_DEVICE - 1);
    }
}
