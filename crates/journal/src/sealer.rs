//! The thread that seals a channel's logs and keeps their index, so that no append waits for a sync.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::Error;
use crate::index::Index;
use crate::seal::Seal;

const FIRST_ROUND: Duration = Duration::from_secs(1);
/// Each round adds a checkpoint, which is kept as long as the logs are.
const NEXT_ROUND: Duration = Duration::from_secs(5);
const REST_AFTER: Duration = Duration::from_secs(30);

/// Dropping it waits until all is sealed.
#[derive(Debug)]
pub(crate) struct Sealer {
    wakes: Option<SyncSender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Sealer {
    pub(crate) fn start(seal: &Arc<Seal>, index: &Arc<Index>) -> io::Result<Self> {
        let ((wakes, woken), seal, index) = (mpsc::sync_channel(1), seal.clone(), index.clone());
        let log = tracing::dispatcher::get_default(Clone::clone);
        let thread = thread::Builder::new().name("tapline-seal".to_owned()).spawn(move || {
            tracing::dispatcher::with_default(&log, || keep(&seal, &index, &woken));
        })?;
        Ok(Self { wakes: Some(wakes), thread: Some(thread) })
    }

    /// Tells it that the seal may have stopped resting.
    pub(crate) fn wake(&self) {
        self.wakes.as_ref().map(|wakes| wakes.try_send(()));
    }
}

impl Drop for Sealer {
    fn drop(&mut self) {
        self.wakes = None;
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn keep(seal: &Seal, index: &Index, woken: &Receiver<()>) {
    let (mut did_seal, mut did_index) = (chore("seal"), chore("index"));
    let mut busy_at = Instant::now();
    let mut round_at = (!seal.is_resting()).then(|| busy_at + FIRST_ROUND);
    loop {
        let wait = round_at.map(|at| at.saturating_duration_since(Instant::now()));
        match woken.recv_timeout(wait.unwrap_or(Duration::MAX)) {
            Err(RecvTimeoutError::Disconnected) => break,
            Ok(()) => {
                // No line may outlast a power cut without the word that lines follow.
                drop(seal.sync());
                round_at.get_or_insert(Instant::now() + FIRST_ROUND);
            }
            Err(RecvTimeoutError::Timeout) => {
                if !seal.is_complete() {
                    busy_at = Instant::now();
                }
                let is_quiet = busy_at.elapsed() >= REST_AFTER;
                did_seal(if is_quiet { seal.rest() } else { seal.round() });
                if index.is_due() || (is_quiet && index.is_behind()) {
                    did_index(index.refresh());
                }
                round_at = (!seal.is_resting()).then(|| Instant::now() + NEXT_ROUND);
            }
        }
    }
    did_seal(seal.rest());
    if index.is_behind() {
        did_index(index.refresh());
    }
}

/// Takes the outcomes of work that is tried again and again, and tells of a failure once.
fn chore(verb: &'static str) -> impl FnMut(Result<(), Error>) {
    let mut is_failing = false;
    move |outcome| {
        if let (Err(error), false) = (&outcome, is_failing) {
            tracing::warn!("cannot {verb} the journal for now: {error}");
        }
        is_failing = outcome.is_err();
    }
}
