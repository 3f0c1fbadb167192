//! Runs tapline's bridge on plain threads. It moves bytes and sleeps; every decision is
//! [`tapline_core`]'s. An `https` URL needs the cargo feature `tls`.
//!
//! ```no_run
//! use tapline_core::{Config, Mode, Profile};
//! use tapline_host::{Endpoint, Settings};
//!
//! let mut config = Config::new(Profile::OPENCODE);
//! config.bridge = Some(Mode::Primary);
//! let mut settings = Settings::new(config);
//! settings.agent = Some(Endpoint::new("http://127.0.0.1:4096")?.into());
//! settings.relay = Some(Endpoint::new("http://127.0.0.1:8787")?.with_token("secret").into());
//!
//! let adapter = tapline_blocking::Adapter::open(&settings)?;
//! adapter.stopper().on_signals()?;
//! adapter.run()?;
//! # Ok::<(), tapline_host::Error>(())
//! ```
//!
//! `examples/approve_blocking.rs` answers an agent through a [`Handle`], with no relay.

mod connect;
mod handle;
mod http;
mod links;
mod mailbox;
mod socket;
#[cfg(feature = "tls")]
mod tls;

use tapline_host::{Driver, Error, Settings};

pub use handle::Handle;
use links::Links;
use mailbox::Mailbox;
pub use mailbox::Stopper;

/// A bridge, ready to run.
#[derive(Debug)]
pub struct Adapter {
    driver: Driver,
    mailbox: Mailbox,
}

impl Adapter {
    /// Takes the journal and the port, and restores what was open.
    pub fn open(settings: &Settings) -> Result<Self, Error> {
        if settings.config.plugins {
            let fault = "the blocking runtime is a bridge only; run plugins on tapline-tokio";
            return Err(Error::setting("plugins", fault));
        }
        for address in settings.agent.iter().chain(&settings.relay) {
            let endpoint = address.resolve()?;
            if endpoint.uses_tls() && cfg!(not(feature = "tls")) {
                return Err(Error::setting(&endpoint.to_string(), connect::NO_TLS));
            }
        }
        let mut driver = Driver::open(settings)?;
        driver.listen()?;
        #[cfg(feature = "policy")]
        let driver = driver.with_policy();
        Ok(Self { driver, mailbox: Mailbox::new() })
    }

    /// Its events, and a way to give it commands, from other threads.
    pub fn handle(&mut self) -> Handle {
        Handle(self.driver.embedder_handle())
    }

    /// A handle that ends [`run`](Self::run) from another thread.
    pub fn stopper(&self) -> Stopper {
        self.mailbox.stopper.clone()
    }

    /// Runs on this thread until it is stopped and the last events have gone out.
    pub fn run(self) -> Result<(), Error> {
        let Self { mut driver, mailbox } = self;
        let reports = mailbox.reports.clone();
        driver.wake_with(move || reports.wake());
        let mut links = Links::new(mailbox);

        loop {
            while let Some(task) = driver.next_task() {
                match links.carry_out(task) {
                    Ok(true) => {}
                    Ok(false) => {
                        links.finish();
                        return Ok(());
                    }
                    Err(refusal) => driver.handle(Some(refusal)),
                }
            }
            driver.handle(links.wait(driver.deadline()));
        }
    }
}

#[cfg(all(test, not(feature = "tls")))]
mod tests {
    use tapline_core::{Config, Profile};
    use tapline_host::Endpoint;

    use super::*;

    #[test]
    fn without_tls_an_https_url_is_refused_with_the_remedy() {
        let mut settings = Settings::new(Config::new(Profile::OPENCODE));
        settings.relay = Some(Endpoint::new("https://127.0.0.1:1").unwrap().into());
        let message = Adapter::open(&settings).unwrap_err().to_string();
        assert!(message.contains("https://127.0.0.1:1") && message.contains("--features tls"));
    }
}
