//! The host's part in starting work: the programs that a machine runs, and the folders they run in.
//!
//! Each has threads of its own, since any of them can take minutes.

mod folders;
mod past;
mod pictures;
mod programs;
mod server;
mod trust;
mod worktrees;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use tapline_core::{Groundwork, Id, Program};

use self::programs::Running;
use crate::answers::{Answers, Failed};
use crate::waker::DriverWaker;
use crate::{Report, Settings, Task, spawn};

/// A full queue stops the readers, so a burst waits in the pipes and not in memory.
const QUEUED_REPORTS: usize = 16;

/// The machine is told only the text of a failure.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Debug)]
pub(crate) struct Launcher {
    settings: Arc<Settings>,
    running: BTreeMap<Id, Running>,
    reporter: Reporter,
    reports: Receiver<Report>,
    answers: Answers,
}

#[derive(Debug, Clone)]
struct Reporter(SyncSender<Report>, DriverWaker);

impl Launcher {
    pub(crate) fn new(
        settings: Arc<Settings>,
        answers: Answers,
        waker: DriverWaker,
    ) -> Option<Self> {
        settings.config.starting.as_ref()?;
        let (sender, reports) = sync_channel(QUEUED_REPORTS);
        let reporter = Reporter(sender, waker);
        Some(Self { settings, running: BTreeMap::new(), reporter, reports, answers })
    }

    pub(crate) fn spawn(&mut self, id: Id, program: &Program) {
        match programs::start(id, program, self.reporter.clone()) {
            Ok(running) => drop(self.running.insert(id, running)),
            Err(error) => {
                let name = program.command.first().map_or("", String::as_str);
                let cause = io::Error::other(format!("cannot run {name}: {error}"));
                self.answers.report((id, Err(Failed::NotThere(cause))));
            }
        }
    }

    pub(crate) fn prepare(&self, id: Id, work: Groundwork) {
        let settings = self.settings.clone();
        let found = move || folders::carry_out(work, &settings).map_err(io::Error::other);
        self.answers.find(id, move || Ok(found()?.to_string().into()));
    }

    /// Carries out a task that is about one of its programs, and returns whether it was.
    pub(crate) fn takes(&mut self, task: &Task) -> bool {
        match task {
            Task::Send(id, text) => self.running.get(id).map(|it| it.write(text.clone())).is_some(),
            Task::Close(id) => self.running.remove(id).map(Running::end).is_some(),
            Task::Http(..) | Task::Connect(..) | Task::ConnectLocal(..) | Task::Exit => false,
        }
    }

    /// No more than were waiting, so that a program which never pauses starves nothing.
    pub(crate) fn take_reports(&mut self) -> Vec<Report> {
        let reports = Vec::from_iter(self.reports.try_iter().take(QUEUED_REPORTS));
        for id in reports.iter().filter_map(Report::finished) {
            self.running.remove(&id);
        }
        reports
    }
}

impl Reporter {
    fn report(&self, report: Report) {
        drop(self.0.send(report));
        self.1.wake();
    }
}

fn in_background(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn("tapline-task", work).map(drop)
}
