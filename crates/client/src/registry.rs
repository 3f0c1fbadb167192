//! A relay's devices, which the owner manages through it.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tapline_common::Endpoint;
use tapline_journal::{Device, Grant, Role};

use crate::{Error, Socket, http};

const MAX_REPLY_BYTES: u64 = 8 << 20;

/// The devices of a relay, or of its fleet. That takes the owner's token.
#[derive(Debug)]
pub struct Registry(Endpoint);

impl Registry {
    /// Checks that the relay can be reached, and takes the token.
    pub fn open(relay: Endpoint) -> Result<Self, Error> {
        // A socket says best why it cannot.
        Socket::open(relay.clone())?;
        Ok(Self(relay))
    }

    /// Every device, by name.
    pub fn devices(&self) -> Result<Vec<Device>, Error> {
        #[derive(Deserialize)]
        struct List {
            devices: Vec<Device>,
        }

        let List { devices } = self.call("GET", "/devices", None)?;
        Ok(devices)
    }

    /// Makes a device and its token, which cannot be had again.
    pub fn add(&self, name: &str, role: Role, grant: &Grant) -> Result<(Device, String), Error> {
        #[derive(Deserialize)]
        struct Issued {
            #[serde(flatten)]
            device: Device,
            token: String,
        }

        let Issued { device, token } =
            self.call("POST", "/devices", Some(terms(Some(name), Some(role), grant)))?;
        Ok((device, token))
    }

    /// Deletes a device, and returns it once every relay that answers has closed it out.
    pub fn revoke(&self, name: &str) -> Result<Device, Error> {
        let path = format!("/devices/{}", http::encoded(name));
        self.call("DELETE", &path, None)
    }

    /// Makes a pairing code, and gives it with where other devices reach the fleet.
    pub fn offer(
        &self,
        name: Option<&str>,
        role: Option<Role>,
        grant: &Grant,
    ) -> Result<(String, Endpoint), Error> {
        #[derive(Deserialize)]
        struct Offer {
            code: String,
            public_url: Option<String>,
        }

        let Offer { code, public_url } =
            self.call("POST", "/codes", Some(terms(name, role, grant)))?;
        Ok((code, Endpoint::new(&public_url.unwrap_or_else(|| self.0.url("")))?))
    }

    fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: Option<Value>,
    ) -> Result<T, Error> {
        let Self(relay) = self;
        let (status, reply) = http::call(relay, method, path, body, MAX_REPLY_BYTES)?;
        let reply: Value = reply.unwrap_or_default();
        let fault =
            || Error::Refused(format!("the relay at {relay} manages no devices ({status})"));
        match reply["detail"].as_str() {
            Some(detail) if status == 400 => Err(Error::Usage(detail.to_owned())),
            Some(detail) => Err(Error::Refused(detail.to_owned())),
            None => T::deserialize(&reply).map_err(|_| fault()),
        }
    }
}

fn terms(name: Option<&str>, role: Option<Role>, grant: &Grant) -> Value {
    let mut terms = json!(grant);
    (terms["name"], terms["role"]) = (json!(name), json!(role));
    terms
}
