//! The state folder's copy of the events of devices' sessions.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use tapline_core::aep::{Capture, Event, Severity};
use tapline_journal::{Device, GuestLogs, Home};
use tokio::sync::watch;

use crate::downlevel;

/// With this much waiting for the disk, further events are left out of the copy.
const BACKLOG_BYTES: usize = 16 << 20;
const PRUNE_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// From the first line that is not sealed.
const SEAL_AFTER: Duration = Duration::from_secs(5);

/// A session's source, and an event of it.
type Line = (String, Event);

pub(crate) struct Archive {
    lines: Sender<Line>,
    backlog: Arc<AtomicUsize>,
    is_behind: bool,
}

impl Archive {
    /// Starts the thread that writes. It holds `running` until it has written all.
    pub(crate) fn start(
        home: Home,
        retention: Option<Duration>,
        running: watch::Receiver<()>,
    ) -> Option<Self> {
        let (lines, waiting) = mpsc::channel();
        let archive = Self { lines, backlog: Arc::default(), is_behind: false };
        let backlog = archive.backlog.clone();
        let started = std::thread::Builder::new().name("archive".into()).spawn(move || {
            write(GuestLogs::new(home), &waiting, &backlog, retention);
            drop(running);
        });
        started.inspect_err(warn_of_loss).is_ok().then_some(archive)
    }

    /// Copies an event of the session that `source` emits, if that is a device.
    pub(crate) fn keep(&mut self, source: &str, event: &Event) {
        if Device::name_in(source).is_none() {
            return;
        }
        // What a person typed is kept only as the machine repeats it, redacted and within its ceiling.
        let kept = match event.position() {
            Some(_) => (event.severity() > Severity::Debug).then(|| event.clone()),
            None => downlevel::lower(event, event.capture().min(Capture::Metadata))
                .and_then(|json| Event::parse(&json).ok()),
        };
        let Some(event) = kept else { return };
        let was_behind = self.is_behind;
        self.is_behind = self.backlog.load(Relaxed) > BACKLOG_BYTES;
        if !self.is_behind {
            self.backlog.fetch_add(event.json().len(), Relaxed);
            self.lines.send((source.to_owned(), event)).ok();
        } else if !was_behind {
            warn_of_loss(&"the disk is too slow");
        }
    }
}

fn write(
    mut logs: GuestLogs,
    waiting: &Receiver<Line>,
    backlog: &AtomicUsize,
    retention: Option<Duration>,
) {
    let (mut prune_at, mut is_failing) = (Instant::now(), false);
    let mut seal_at: Option<Instant> = None;
    loop {
        if seal_at.take_if(|at| *at <= Instant::now()).is_some()
            && let Err(error) = logs.seal()
        {
            tracing::warn!("cannot seal other machines' sessions for now: {error}");
        }
        if prune_at <= Instant::now() {
            prune_at = Instant::now() + PRUNE_INTERVAL;
            if let Some(Err(error)) = retention.map(|age| logs.prune(age)) {
                tracing::warn!("cannot delete other machines' old sessions: {error}");
            }
        }
        let wait = seal_at.unwrap_or(prune_at).saturating_duration_since(Instant::now());
        match waiting.recv_timeout(wait) {
            Ok((source, event)) => {
                seal_at.get_or_insert(Instant::now() + SEAL_AFTER);
                let appended = logs.append(&source, &event);
                backlog.fetch_sub(event.json().len(), Relaxed);
                if let (Err(error), false) = (&appended, is_failing) {
                    warn_of_loss(error);
                }
                is_failing = appended.is_err();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn warn_of_loss(cause: &impl std::fmt::Display) {
    tracing::warn!(
        "other machines' events are missing from this journal, though not from their own: {cause}"
    );
}
