//! Runs tapline's bridge and plugin daemon on tokio. It moves bytes and sleeps; every decision is
//! [`tapline_core`]'s.
//!
//! ```no_run
//! use tapline_core::{Config, Mode, Profile};
//! use tapline_host::{Endpoint, Settings};
//!
//! # async fn example() -> Result<(), tapline_host::Error> {
//! let mut config = Config::new(Profile::OPENCODE);
//! config.bridge = Some(Mode::Primary);
//! let mut settings = Settings::new(config);
//! settings.agent = Some(Endpoint::new("http://127.0.0.1:4096")?.into());
//! settings.relay = Some(Endpoint::new("http://127.0.0.1:8787")?.with_token("secret").into());
//!
//! tapline_tokio::Adapter::open(&settings)?.run(tapline_tokio::stop_signal()?).await
//! # }
//! ```
//!
//! `examples/approve_tokio.rs` answers an agent through a [`Handle`], with no relay.

mod connect;
mod http;
mod links;
mod plugins;
mod socket;

use std::os::unix::net::UnixListener;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
pub use tapline_host::Handle;
use tapline_host::{Driver, Error, Report, Settings};
use tokio::sync::{Notify, mpsc};

use links::Links;

/// A full queue stops the readers, so a burst waits in the sockets and not in memory.
const QUEUED_REPORTS: usize = 16;

type Reports = mpsc::Sender<Report>;

/// A bridge, a plugin daemon or both, ready to run.
#[derive(Debug)]
pub struct Adapter {
    driver: Driver,
    plugins: Option<UnixListener>,
}

impl Adapter {
    /// Takes the journal and the ports, and restores what was open.
    pub fn open(settings: &Settings) -> Result<Self, Error> {
        let mut driver = Driver::open(settings)?.with_policy();
        Ok(Self { plugins: driver.listen()?, driver })
    }

    /// Its events, and a way to give it commands, from other tasks.
    pub fn handle(&mut self) -> Handle {
        self.driver.embedder_handle()
    }

    /// Runs until `stop` completes and the last events have gone out.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let Self { mut driver, plugins } = self;
        let (reports, mut reported) = mpsc::channel(QUEUED_REPORTS);
        let mut links = Links::new(reports);
        let woken = Arc::new(Notify::new());
        let wake = woken.clone();
        driver.wake_with(move || wake.notify_one());
        let mut plugins = plugins::PluginListener::new(plugins)?;
        let mut stop = pin!(stop.fuse());

        loop {
            while let Some(task) = driver.next_task() {
                if !links.carry_out(task) {
                    drop(reported);
                    links.finish().await;
                    return Ok(());
                }
            }

            let deadline = driver.deadline().map(tokio::time::Instant::from_std);
            let timer =
                tokio::time::sleep_until(deadline.unwrap_or_else(tokio::time::Instant::now));
            let plugin = plugins.accept(&mut links);
            let report = tokio::select! {
                report = reported.recv(), if !driver.is_congested() => report,
                () = woken.notified() => None,
                id = plugin => Some(Report::PluginConnected(id)),
                () = timer, if deadline.is_some() => None,
                () = &mut stop => Some(Report::Stop),
            };
            driver.handle(report);
        }
    }
}

/// Completes on SIGINT or SIGTERM, both of which are caught from this call on.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
