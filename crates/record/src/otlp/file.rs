//! Batches as the lines of a file. Encoding costs more than reading, so every processor takes a part.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::thread::{self, JoinHandle};

use tapline_core::aep::{Capture, Event};

use super::batch::{BATCH_EVENTS, Batch};

/// Of the events' own JSON. A collector's line reader has a limit, of 1 MiB unless it is told otherwise.
const LINE_BYTES: usize = 128 << 10;

pub(crate) struct FileLines {
    ceiling: Capture,
    batch: Batch,
    /// In the order of their lines.
    encoders: VecDeque<JoinHandle<serde_json::Result<String>>>,
    processors: usize,
}

impl FileLines {
    pub(crate) fn new(ceiling: Capture) -> Self {
        let processors = thread::available_parallelism().map_or(1, usize::from);
        Self { ceiling, batch: Batch::default(), encoders: VecDeque::new(), processors }
    }

    /// May give an earlier line.
    pub(crate) fn add(&mut self, event: Event) -> io::Result<Option<String>> {
        if !self.batch.has_room(&event, BATCH_EVENTS, LINE_BYTES) {
            self.encode()?;
        }
        self.batch.add(event);
        if self.encoders.len() > self.processors { self.earliest() } else { Ok(None) }
    }

    /// Gives the lines that are left, one with each call.
    pub(crate) fn finish(&mut self) -> io::Result<Option<String>> {
        self.encode().and_then(|()| self.earliest())
    }

    fn encode(&mut self) -> io::Result<()> {
        let (batch, ceiling) = (std::mem::take(&mut self.batch), self.ceiling);
        if !batch.events.is_empty() {
            let encode =
                move || serde_json::to_string(&batch.into_request(ceiling, &BTreeMap::new()));
            self.encoders.push_back(thread::Builder::new().spawn(encode)?);
        }
        Ok(())
    }

    fn earliest(&mut self) -> io::Result<Option<String>> {
        let joined = self.encoders.pop_front().map(JoinHandle::join).transpose();
        Ok(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).transpose()?)
    }
}
