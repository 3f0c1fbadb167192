//! The one queue on which the driving thread sleeps, and the handle that stops it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use tapline_host::Report;

/// A full queue stops the readers, so a burst waits in the sockets and not in memory.
const QUEUED_MESSAGES: usize = 16;

/// `None` says that the driver has work from another thread.
type Message = Option<Report>;

#[derive(Debug)]
pub(crate) struct Mailbox {
    receiver: Receiver<Message>,
    pub(crate) reports: Reports,
    pub(crate) stopper: Stopper,
}

/// Lets a link's thread report. It waits while the queue is full.
#[derive(Debug, Clone)]
pub(crate) struct Reports(SyncSender<Message>);

/// Stops an [`Adapter`](crate::Adapter), before or while it runs.
#[derive(Debug, Clone)]
pub struct Stopper {
    sender: SyncSender<Message>,
    /// A stop that found the queue full.
    is_overtaking: Arc<AtomicBool>,
}

impl Mailbox {
    pub(crate) fn new() -> Self {
        let (sender, receiver) = mpsc::sync_channel(QUEUED_MESSAGES);
        let stopper = Stopper { sender: sender.clone(), is_overtaking: Arc::default() };
        Self { receiver, reports: Reports(sender), stopper }
    }

    /// Gives `None` at the deadline, or when woken.
    pub(crate) fn wait(&self, deadline: Option<Instant>) -> Option<Report> {
        if self.stopper.is_overtaking.swap(false, Ordering::SeqCst) {
            return Some(Report::Stop);
        }
        let wait = deadline.map(|at| at.saturating_duration_since(Instant::now()));
        self.receiver.recv_timeout(wait.unwrap_or(Duration::MAX)).ok()?
    }
}

impl Reports {
    pub(crate) fn send(&self, report: Report) -> io::Result<()> {
        self.0.send(Some(report)).map_err(|_| io::Error::other("stopped"))
    }

    /// A full queue wakes the driving thread just as well.
    pub(crate) fn wake(&self) {
        drop(self.0.try_send(None));
    }
}

impl Stopper {
    /// Begins a clean stop, and returns at once. Calling it again does no harm.
    pub fn stop(&self) {
        if self.sender.try_send(Some(Report::Stop)).is_err() {
            self.is_overtaking.store(true, Ordering::SeqCst);
            // The queue may have emptied since, with the driving thread asleep on it.
            drop(self.sender.try_send(Some(Report::Stop)));
        }
    }

    /// Stops on SIGINT or SIGTERM, which are caught from this call on.
    pub fn on_signals(self) -> io::Result<()> {
        use signal_hook::consts::{SIGINT, SIGTERM};
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
        let watch = move || signals.forever().for_each(|_| self.stop());
        std::thread::Builder::new().name("tapline-signals".to_owned()).spawn(watch)?;
        Ok(())
    }
}
