//! The running requests and connections, one task each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tapline_core::Id;
use tapline_host::{LinkError, Report, Task};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::connect::connect;
use crate::{Reports, http, socket};

/// How long a closed connection has to send what was queued on it.
pub(crate) const LINGER: Duration = Duration::from_millis(500);

/// Needs no bound of its own: the machine limits what it has sent and not had confirmed.
pub(crate) type Outgoing = mpsc::UnboundedReceiver<Arc<str>>;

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
            Task::Http(id, request) => self.start(id, Duration::ZERO, |reports, _| async move {
                let connection = connect(&request).await?;
                http::exchange(id, *request, connection, &reports).await.map_err(LinkError::Broken)
            }),
            Task::Connect(id, request) => self.start(id, LINGER, |reports, outgoing| {
                socket::converse(id, *request, reports, outgoing)
            }),
            Task::ConnectLocal(id, path) => self.start(id, LINGER, |reports, outgoing| {
                socket::converse_locally(id, path, reports, outgoing)
            }),
            // A task that has ended has reported that already.
            Task::Send(id, text) => drop(self.open.get(&id).map(|link| link.outgoing.send(text))),
            Task::Close(id) => drop(self.open.remove(&id)),
            Task::Exit => return false,
        }
        true
    }

    pub(crate) async fn finish(mut self) {
        self.open.clear();
        while self.tasks.join_next().await.is_some() {}
    }

    pub(crate) fn start<Work: Future<Output = Result<(), LinkError>> + Send + 'static>(
        &mut self,
        id: Id,
        linger: Duration,
        work: impl FnOnce(Reports, Outgoing) -> Work,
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
