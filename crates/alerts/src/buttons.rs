//! A button's secret: a signature of one request and one option, which is good for nothing else.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::hmac;

use crate::Error;
use crate::store::Store;

const NAME: &str = "button.key";
const KEY_BYTES: usize = 32;

/// The key is stored, so that a button outlives a restart.
pub(crate) struct Buttons(hmac::Key);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Press<'a> {
    pub(crate) alert: &'a str,
    pub(crate) option: &'a str,
    pub(crate) request: &'a str,
}

impl Buttons {
    pub(crate) fn open(store: &Store) -> Result<Self, Error> {
        let make = || {
            let mut key = vec![0; KEY_BYTES];
            getrandom::fill(&mut key)?;
            Ok(key)
        };
        let key = store.key(NAME, make, |key| <[u8; KEY_BYTES]>::try_from(key).ok())?;
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &key)))
    }

    pub(crate) fn secret(&self, alert: &str, request: &str, option: &str) -> String {
        let claim = format!("{alert}.{option}.{request}");
        format!("{claim}.{}", BASE64.encode(hmac::sign(&self.0, claim.as_bytes())))
    }

    /// `None` for anything that [`secret`](Self::secret) did not make.
    pub(crate) fn verify<'a>(&self, secret: &'a str) -> Option<Press<'a>> {
        let (claim, signature) = secret.rsplit_once('.')?;
        hmac::verify(&self.0, claim.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        let mut parts = claim.splitn(3, '.');
        Some(Press { alert: parts.next()?, option: parts.next()?, request: parts.next()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_good_for_its_request_option_and_state_folder_alone() {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let open = |index: usize| Buttons::open(&Store::at(folders[index].path())).unwrap();
        let secret = open(0).secret("id", "req.1", "reject");
        let press = Press { alert: "id", option: "reject", request: "req.1" };
        assert_eq!(open(0).verify(&secret), Some(press));
        assert_eq!(open(1).verify(&secret), None);
        for (from, to) in [(".reject.", ".once."), ("req.1", "req.2"), (&*secret, "")] {
            assert_eq!(open(0).verify(&secret.replace(from, to)), None);
        }
        std::fs::write(folders[0].path().join("alerts/button.key"), "").unwrap();
        assert!(Buttons::open(&Store::at(folders[0].path())).is_err());
    }
}
