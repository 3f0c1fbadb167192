//! The journal's two threads, so that a slow disk never holds up the one that drives the machine.
//!
//! One appends and reads, in order. The other syncs, all that is waiting at once, so events go on
//! being appended and sent while a command waits for the disk.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tapline_core::{Channel, Id, Record};
use tapline_journal::{Checkpoint, Error, sync_logs};

use crate::journals::Journals;
use crate::spawn;
use crate::waker::{DriverWaker, Reporter};

/// With this much unwritten, the runtime is asked to stop reading.
const CONGESTED_BYTES: u64 = 1 << 20;
/// With this much, a runtime that reads on is made to wait.
const MOST_BYTES: u64 = 8 << 20;
const JOB_OVERHEAD: u64 = 128;
const JOBS_PER_BATCH: usize = 256;
/// A further command is refused.
const WAITING_SYNCS: usize = 1024;

#[derive(Debug)]
pub(crate) enum Job {
    Append {
        record: Record,
        sync: Option<Id>,
    },
    Locate {
        channel: Channel,
        session: Arc<str>,
        directory: Arc<str>,
    },
    Read {
        id: Id,
        channel: Channel,
        session: Arc<str>,
        offset: u64,
    },
    /// A sync has failed, so recovery is to be reported.
    NoteFailure,
    /// The last try for what the disk has refused, and the sealing of all.
    Flush,
}

#[derive(Debug)]
pub(crate) enum Outcome {
    /// The journal has stopped taking appends, or takes them again.
    State(Result<(), Error>),
    Synced(Vec<Id>, Result<(), Error>),
    Read(Id, Result<Vec<u8>, Error>),
    /// To be emitted, so that another machine can hold it.
    Checkpoint(Checkpoint),
    /// Every job up to this mark is done.
    Reached(u64),
}

/// Dropping it waits for the jobs, and so frees the journal's locks.
#[derive(Debug)]
pub(crate) struct Writer {
    jobs: Option<Sender<(Job, u64)>>,
    outcomes: Receiver<Outcome>,
    thread: Option<JoinHandle<()>>,
    /// Marks count the bytes of all jobs so far.
    submitted: u64,
    reached: u64,
}

impl Writer {
    pub(crate) fn start(journals: Journals, waker: DriverWaker) -> io::Result<Self> {
        let ((jobs, queued), (reporter, outcomes)) = (mpsc::channel(), waker.channel());
        let (syncs, waiting) = mpsc::sync_channel(WAITING_SYNCS);
        let sync_reporter = reporter.clone();
        spawn("tapline-sync", move || sync(&waiting, &sync_reporter))?;
        let thread = spawn("tapline-journal", move || write(journals, &queued, &syncs, &reporter))?;
        Ok(Self { jobs: Some(jobs), outcomes, thread: Some(thread), submitted: 0, reached: 0 })
    }

    pub(crate) fn submit(&mut self, job: Job) {
        self.submitted += JOB_OVERHEAD;
        if let Job::Append { record, .. } = &job {
            self.submitted += record.json().len() as u64;
        }
        drop(self.jobs.as_ref().map(|jobs| jobs.send((job, self.submitted))));
    }

    pub(crate) fn next_outcome(&mut self) -> Option<Outcome> {
        let outcome = match self.submitted - self.reached {
            ..MOST_BYTES => self.outcomes.try_recv().ok()?,
            _ => self.outcomes.recv().ok()?,
        };
        if let Outcome::Reached(mark) = outcome {
            self.reached = mark;
        }
        Some(outcome)
    }

    /// The mark that is reached once all that has been submitted is done.
    pub(crate) fn mark(&self) -> u64 {
        self.submitted
    }

    pub(crate) fn has_reached(&self, mark: u64) -> bool {
        self.reached >= mark
    }

    pub(crate) fn is_congested(&self) -> bool {
        self.submitted - self.reached >= CONGESTED_BYTES
    }

    /// Lets it be dropped while the disk hangs.
    pub(crate) fn abandon(&mut self) {
        self.thread.take();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs = None;
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn write(
    mut journals: Journals,
    jobs: &Receiver<(Job, u64)>,
    syncs: &SyncSender<(Id, PathBuf)>,
    reporter: &Reporter<Outcome>,
) {
    loop {
        let wait = journals.deadline().map(|at| at.saturating_duration_since(Instant::now()));
        let first = match jobs.recv_timeout(wait.unwrap_or(Duration::MAX)) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        if journals.tend() {
            reporter.report(Outcome::State(Ok(())));
        }
        journals.checkpoints().into_iter().for_each(|it| reporter.report(Outcome::Checkpoint(it)));
        let mut reached = None;
        for (job, mark) in first.into_iter().chain(jobs.try_iter()).take(JOBS_PER_BATCH) {
            if let Some(outcome) = carry_out(job, &mut journals, syncs) {
                reporter.report(outcome);
            }
            reached = Some(Outcome::Reached(mark));
        }
        reached.into_iter().for_each(|outcome| reporter.report(outcome));
    }
}

fn carry_out(
    job: Job,
    journals: &mut Journals,
    syncs: &SyncSender<(Id, PathBuf)>,
) -> Option<Outcome> {
    match job {
        Job::Append { record, sync: None } => {
            return journals.append(&record).err().map(|error| Outcome::State(Err(error)));
        }
        Job::Append { record, sync: Some(id) } => {
            let result = match journals.append_to_sync(&record) {
                Ok(Some(log)) => match syncs.try_send((id, log)) {
                    // The other thread tells how it went.
                    Ok(()) => return None,
                    Err(_) => Err(Error::Stalled),
                },
                nothing_to_sync => nothing_to_sync.map(drop),
            };
            return Some(Outcome::Synced(vec![id], result));
        }
        Job::Read { id, channel, session, offset } => {
            return Some(Outcome::Read(id, journals.read(channel, &session, offset)));
        }
        Job::Locate { channel, session, directory } => journals.locate(channel, session, directory),
        Job::NoteFailure => journals.note_failure(),
        Job::Flush => {
            if !journals.flush() {
                tracing::error!("stopping with lines that the journal could not take");
            }
            journals.seal();
        }
    }
    None
}

fn sync(waiting: &Receiver<(Id, PathBuf)>, reporter: &Reporter<Outcome>) {
    while let Ok(first) = waiting.recv() {
        let group = std::iter::once(first).chain(waiting.try_iter()).take(WAITING_SYNCS);
        let (ids, logs): (Vec<Id>, BTreeSet<PathBuf>) = group.unzip();
        reporter.report(Outcome::Synced(ids, sync_logs(&logs)));
    }
}
