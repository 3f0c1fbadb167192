//! The running requests and connections, one task each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tapline_core::Id;
use tapline_host::{LinkError, Report, Task};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::{Reports, http, socket};

/// How long a closed connection has to send what was queued on it.
const LINGER: Duration = Duration::from_millis(500);

/// Needs no bound of its own: the machine limits what it has sent and not had confirmed.
pub(crate) type Outgoing = mpsc::UnboundedReceiver<Arc<str>>;

/// What a link's task does.
pub(crate) trait Work: Future<Output = Result<(), LinkError>> + Send + 'static {}

impl<F: Future<Output = Result<(), LinkError>> + Send + 'static> Work for F {}

/// Dropping it ends the task.
struct Link {
    outgoing: mpsc::UnboundedSender<Arc<str>>,
    alive: oneshot::Sender<()>,
}

pub(crate) struct Links {
    reports: Reports,
    open: BTreeMap<Id, Link>,
    tasks: JoinSet<()>,
}

impl Links {
    pub(crate) fn new(reports: Reports) -> Self {
        Self { reports, open: BTreeMap::new(), tasks: JoinSet::new() }
    }

    /// Returns whether to go on.
    pub(crate) fn carry_out(&mut self, task: Task) -> bool {
        match task {
            Task::Http(id, request) => {
                self.start(id, Duration::ZERO, |reports, _| http::exchange(id, *request, reports))
            }
            Task::Connect(id, request) => self
                .connect(id, |reports, outgoing| socket::converse(id, *request, reports, outgoing)),
            Task::ConnectLocal(id, path) => self.connect(id, |reports, outgoing| {
                socket::converse_locally(id, path, reports, outgoing)
            }),
            // A task that has ended has reported that already.
            Task::Send(id, text) => drop(self.open.get(&id).map(|link| link.outgoing.send(text))),
            Task::Close(id) => drop(self.open.remove(&id)),
            Task::Exit => return false,
        }
        true
    }

    pub(crate) fn connect<W: Work>(&mut self, id: Id, work: impl FnOnce(Reports, Outgoing) -> W) {
        self.start(id, LINGER, work);
    }

    pub(crate) async fn finish(mut self) {
        self.open.clear();
        while self.tasks.join_next().await.is_some() {}
    }

    fn start<W: Work>(
        &mut self,
        id: Id,
        linger: Duration,
        work: impl FnOnce(Reports, Outgoing) -> W,
    ) {
        while self.tasks.try_join_next().is_some() {}
        self.open.retain(|_, link| !link.alive.is_closed());

        let (outgoing, queued) = mpsc::unbounded_channel();
        let (alive, dropped) = oneshot::channel();
        self.open.insert(id, Link { outgoing, alive });
        let (reports, work) = (self.reports.clone(), Box::pin(work(self.reports.clone(), queued)));
        let closed = async move {
            drop(dropped.await);
            if !linger.is_zero() {
                tokio::time::sleep(linger).await;
            }
        };
        self.tasks.spawn(async move {
            tokio::select! {
                biased;
                () = closed => {}
                ending = work => drop(reports.send(Report::ended(id, ending)).await),
            }
        });
    }
}
