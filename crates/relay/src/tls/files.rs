//! A certificate in two PEM files, which are looked at for each handshake.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tapline_common::tls::{key_pair, read_pem};
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;

/// The chain's and the key's text, or why they cannot be read.
type Texts = Result<[Vec<u8>; 2], String>;

#[derive(derive_more::Debug)]
pub(super) struct Files {
    paths: [PathBuf; 2],
    /// What the files last held, and the last pair that could be used.
    #[debug(skip)]
    current: Mutex<(Texts, Arc<CertifiedKey>)>,
}

impl Files {
    pub(super) fn load(chain: &Path, key: &Path) -> Result<Self, String> {
        let paths = [chain.to_owned(), key.to_owned()];
        let texts = read(&paths);
        let pair = parse(&paths, &texts)?;
        Ok(Self { paths, current: Mutex::new((texts, pair)) })
    }

    /// The name that another device is likeliest to reach.
    pub(super) fn host_name(&self) -> Option<String> {
        let pair = self.refresh();
        let certificate = webpki::EndEntityCert::try_from(pair.cert.first()?).ok()?;
        let names = certificate.valid_dns_names().filter(|name| !name.starts_with('*'));
        names.min_by_key(|name| *name == "localhost").map(str::to_owned)
    }

    /// A renewal writes one file and then the other, so a pair that does not fit changes nothing.
    pub(super) fn refresh(&self) -> Arc<CertifiedKey> {
        let (seen, pair) = &mut *self.current.lock();
        let texts = read(&self.paths);
        if texts != *seen {
            match parse(&self.paths, &texts) {
                Ok(new) => {
                    *pair = new;
                    tracing::info!("the relay has reloaded {}", self.paths[0].display());
                }
                Err(fault) => tracing::warn!("{fault}; the relay keeps its earlier certificate"),
            }
            *seen = texts;
        }
        pair.clone()
    }
}

impl ResolvesServerCert for Files {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.refresh())
    }
}

fn read([chain, key]: &[PathBuf; 2]) -> Texts {
    Ok([read_pem(chain)?, read_pem(key)?])
}

fn parse(paths: &[PathBuf; 2], texts: &Texts) -> Result<Arc<CertifiedKey>, String> {
    key_pair(paths, texts.as_ref()?).map(Arc::new)
}
