//! The running requests and connections, one thread each.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ::http::Request;
use tapline_core::Id;
use tapline_host::{Endpoint, LinkError, Report, Task};

use crate::connect::{Connection, Line};
use crate::mailbox::{Mailbox, Reports};
use crate::{http, socket};

/// How long a closed connection has to send what was queued on it.
const LINGER: Duration = Duration::from_millis(500);

/// Dropping it ends the thread's blocked read or write.
struct Link {
    line: Line,
    /// Needs no bound of its own: the machine limits what it has sent and not had confirmed.
    outgoing: Option<mpsc::Sender<Arc<str>>>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.line.cut();
    }
}

pub(crate) struct Links {
    mailbox: Mailbox,
    open: BTreeMap<Id, Link>,
    lingering: BTreeMap<Id, (Instant, Link)>,
}

impl Links {
    pub(crate) fn new(mailbox: Mailbox) -> Self {
        Self { mailbox, open: BTreeMap::new(), lingering: BTreeMap::new() }
    }

    /// Returns whether to go on, or the report of a task that cannot be begun.
    pub(crate) fn carry_out(&mut self, task: Task) -> Result<bool, Report> {
        match task {
            Task::Http(id, request) => {
                self.start(id, *request, None, move |request, connection, reports| {
                    let exchanged = http::exchange(id, request, connection, reports);
                    exchanged.map_err(|error| LinkError::broken(error.into_io()))
                })?;
            }
            Task::Connect(id, request) => {
                let (outgoing, queued) = mpsc::channel();
                self.start(id, *request, Some(outgoing), move |request, connection, reports| {
                    socket::converse(id, request, connection, reports, queued)
                        .map_err(LinkError::broken)
                })?;
            }
            Task::Send(id, text) => {
                if let Some(outgoing) = self.open.get(&id).and_then(|link| link.outgoing.as_ref()) {
                    // A thread that has ended has reported that already.
                    drop(outgoing.send(text));
                }
            }
            Task::Close(id) => self.close(id),
            Task::ConnectLocal(id, _) => {
                return Err(Report::Unreachable(id, "this runtime has no Unix sockets".to_owned()));
            }
            Task::Exit => return Ok(false),
        }
        Ok(true)
    }

    /// Waits for a report, at most until `deadline`.
    pub(crate) fn wait(&mut self, deadline: Option<Instant>) -> Option<Report> {
        let deadline = self.lingering.values().map(|(until, _)| *until).chain(deadline).min();
        let report = self.mailbox.wait(deadline);
        if let Some(id) = report.as_ref().and_then(Report::finished) {
            self.open.remove(&id);
            self.lingering.remove(&id);
        }
        self.lingering.retain(|_, (until, _)| Instant::now() < *until);
        report
    }

    pub(crate) fn finish(mut self) {
        while let Some(&id) = self.open.keys().next() {
            self.close(id);
        }
        while !self.lingering.is_empty() {
            self.wait(None);
        }
    }

    fn close(&mut self, id: Id) {
        if let Some(mut link) = self.open.remove(&id)
            && link.outgoing.take().is_some()
        {
            self.lingering.insert(id, (Instant::now() + LINGER, link));
        }
    }

    /// Connects to the request's server, and then does `work`.
    fn start<Body: Send + 'static>(
        &mut self,
        id: Id,
        request: Request<Body>,
        outgoing: Option<mpsc::Sender<Arc<str>>>,
        work: impl FnOnce(Request<Body>, Box<dyn Connection>, &Reports) -> Result<(), LinkError>
        + Send
        + 'static,
    ) -> Result<(), Report> {
        let (line, reports) = (Line::default(), self.mailbox.reports.clone());
        let link = Link { line: line.clone(), outgoing };
        let run = move || {
            let connection = Endpoint::of(&request).and_then(|server| line.connect(server));
            reports.send(Report::ended(id, connection.and_then(|it| work(request, it, &reports))))
        };
        let spawned = thread::Builder::new().name("tapline-link".to_owned()).spawn(run);
        spawned.map_err(|error| Report::ended(id, Err(LinkError::Local(error))))?;
        self.open.insert(id, link);
        Ok(())
    }
}
