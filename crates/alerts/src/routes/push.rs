//! Web Push to one browser: encrypted by RFC 8291, and signed by RFC 8292.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hashlink::LruCache;
use http::{HeaderValue, Uri};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};
use tapline_common::lock;
use tapline_journal::Error;

use super::{Fault, Route};
use crate::Push;
use crate::alert::Alert;
use crate::http::{PATIENCE, origin, send};
use crate::store::Store;
use crate::subscriptions::Subscription;

const KEY_NAME: &str = "push.key";
/// How long a service keeps a push for a device that is off, and how long its signature holds.
const LIFE: Duration = Duration::from_secs(12 * 3600);
/// Apple asks that a signature be made at most once an hour.
const REUSE_SECONDS: i64 = 6 * 3600;
/// What fits in a push beside the longest alert.
const MAX_ENDED: usize = 20;
/// Safari and Firefox end a subscription whose pushes show nothing, as a withdrawal does.
const MUST_SHOW: [&str; 2] = [".apple.com", ".mozilla.com"];

pub(crate) struct Browser {
    pub(crate) push: Push,
    pub(crate) subscription: Subscription,
    /// The alerts that are over, of which a browser that gets no withdrawals hears with the next.
    pub(crate) ended: Mutex<VecDeque<String>>,
}

/// Each service's latest `Authorization`, and when it was made.
pub(crate) type Signatures = Mutex<LruCache<String, (Timestamp, String)>>;

/// The store's VAPID key.
pub(crate) struct Signer {
    key: EncodingKey,
    pub(crate) public_key: String,
}

impl Route for Browser {
    fn name(&self) -> String {
        self.subscription.route_name()
    }

    fn id(&self) -> String {
        self.subscription.id()
    }

    fn wants(&self, alert: &Alert) -> bool {
        !alert.is_minor && self.subscription.covers(alert)
    }

    fn deliver(&self, alert: &Alert) -> Result<(), Fault> {
        let Alert { id, kind, title, body, request, .. } = alert;
        lock(&self.ended).retain(|ended| ended != id);
        let message = json!({
            "id": id, "kind": kind, "title": title, "body": body, "fragment": alert.fragment(),
            "ended": *lock(&self.ended),
        });
        self.post(id, &message, if request.is_some() { "high" } else { "normal" })
    }

    fn withdraw(&self, id: &str) -> Result<(), Fault> {
        let service = origin(&self.subscription.endpoint.parse().unwrap_or_default());
        if !MUST_SHOW.iter().any(|name| service.ends_with(name)) {
            return self.post(id, &json!({ "id": id, "kind": "withdrawn" }), "normal");
        }
        // Each push repeats them, since a service may drop any while the device is off.
        let mut ended = lock(&self.ended);
        ended.push_front(id.to_owned());
        ended.truncate(MAX_ENDED);
        Ok(())
    }
}

impl Browser {
    /// A push that is not yet delivered is replaced by a later one with the same `topic`.
    fn post(&self, topic: &str, message: &Value, urgency: &str) -> Result<(), Fault> {
        let Self { push, subscription, .. } = self;
        if !push.is_wanted(subscription) {
            return Err(Fault::Unsubscribed("it is no longer subscribed".to_owned()));
        }
        let builder = push.builder(subscription).map_err(Fault::Refused)?;
        let built = builder.with_valid_duration(LIFE).build(message.to_string());
        let mut request = built.map_err(refused)?;
        let signer = Signer::open(&push.store).map_err(refused)?;
        let signature = signer.authorization(push, request.uri(), Timestamp::now())?;
        let headers = [("authorization", &*signature), ("topic", topic), ("urgency", urgency)];
        for (name, value) in headers {
            request.headers_mut().insert(name, HeaderValue::from_str(value).map_err(refused)?);
        }
        match send(Ok(request), PATIENCE) {
            Err(Fault::Gone(why)) => {
                push.remove(subscription).map_err(refused)?;
                Err(Fault::Unsubscribed(format!("{why}, so the subscription is dropped")))
            }
            outcome => outcome.map(drop),
        }
    }
}

impl Signer {
    pub(crate) fn open(store: &Store) -> Result<Self, Error> {
        let make = || {
            let made = EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new());
            Ok(made.map_err(|_| io::Error::other("no random bytes"))?.as_ref().to_vec())
        };
        store.key(KEY_NAME, make, |pkcs8| {
            let pair = EcdsaKeyPair::from_pkcs8(&P256, pkcs8, &SystemRandom::new()).ok()?;
            let public_key = BASE64.encode(pair.public_key());
            Some(Self { key: EncodingKey::from_ec_der(pkcs8), public_key })
        })
    }

    fn authorization(&self, push: &Push, endpoint: &Uri, now: Timestamp) -> Result<String, Fault> {
        let (mut signatures, service) = (lock(&push.signatures), origin(endpoint));
        if let Some((made, header)) = signatures.get(&service)
            && (0..REUSE_SECONDS).contains(&now.duration_since(*made).as_secs())
            && header.ends_with(&self.public_key)
        {
            return Ok(header.clone());
        }
        let expiry = now.as_second().saturating_add_unsigned(LIFE.as_secs());
        let claims = json!({ "aud": service, "exp": expiry, "sub": push.contact });
        let token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &self.key);
        let header = format!("vapid t={}, k={}", token.map_err(refused)?, self.public_key);
        signatures.insert(service, (now, header.clone()));
        Ok(header)
    }
}

fn refused(error: impl ToString) -> Fault {
    Fault::Refused(error.to_string())
}
