//! The socket at which plugins connect.

use std::io;
use std::time::Duration;

use tapline_core::Id;
use tapline_host::{LinkError, Report};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use crate::Reports;
use crate::links::{LINGER, Links, Outgoing};

/// Out of descriptors, `accept` fails at once and would spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(200);

pub(crate) struct PluginListener {
    listener: Option<UnixListener>,
    accepted: u32,
}

impl PluginListener {
    pub(crate) fn new(listener: Option<std::os::unix::net::UnixListener>) -> io::Result<Self> {
        let listener = listener.map(|listener| {
            listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener))
        });
        Ok(Self { listener: listener.transpose()?, accepted: 0 })
    }

    /// Waits for the next plugin. Cancelling the wait loses none.
    pub(crate) async fn accept(&mut self, links: &mut Links) -> Id {
        let Some(listener) = &self.listener else { return std::future::pending().await };
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                continue;
            };
            self.accepted = self.accepted.wrapping_add(1);
            let id = Id::plugin(self.accepted);
            links.start(id, LINGER, |reports, outgoing| converse(id, stream, reports, outgoing));
            return id;
        }
    }
}

async fn converse(
    id: Id,
    mut stream: UnixStream,
    reports: Reports,
    mut outgoing: Outgoing,
) -> Result<(), LinkError> {
    let (mut reader, mut writer) = stream.split();
    let reading = async {
        let mut buffer = vec![0; 16 * 1024];
        while let Ok(length @ 1..) = reader.read(&mut buffer).await {
            drop(reports.send(Report::Data(id, buffer[..length].to_vec())).await);
        }
    };
    // A failed write does not end the link: an agent that has exited may have left lines unread.
    let writing = async {
        while let Some(text) = outgoing.recv().await {
            drop(writer.write_all(text.as_bytes()).await);
        }
    };
    tokio::select! {
        () = reading => {}
        () = writing => {}
    }
    Ok(())
}
