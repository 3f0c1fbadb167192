//! Batches as the lines of a file. Encoding costs more than reading, so every processor takes a part.

use std::collections::{BTreeMap, VecDeque};
use std::{io, mem, panic, thread};

use tapline_core::aep::{Capture, Severity};

use super::batch::{BATCH_EVENTS, Batch};
use crate::{Error, Reader};

/// Of the events' own JSON. A collector's line reader has a limit, of 1 MiB unless it is told otherwise.
const LINE_BYTES: usize = 128 << 10;

impl Reader<'_> {
    pub(crate) fn export_otlp(
        &self,
        ceiling: Capture,
        lowest: Severity,
        mut write: impl FnMut(&str) -> io::Result<()>,
    ) -> Result<u64, Error> {
        let processors = thread::available_parallelism().map_or(1, usize::from);
        let (mut batch, mut encoders) = (Batch::default(), VecDeque::new());
        // Starts on a batch, and writes the earliest lines until only so many are `pending`.
        let mut encode = |batch: Batch, pending: usize| -> io::Result<()> {
            if !batch.events.is_empty() {
                let request = move || batch.into_request(ceiling, &BTreeMap::new());
                let line = move || serde_json::to_string(&request());
                encoders.push_back(thread::Builder::new().spawn(line)?);
            }
            for encoder in encoders.drain(..encoders.len().saturating_sub(pending)) {
                write(&encoder.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?)?;
            }
            Ok(())
        };
        let count = self.count_records(lowest, |event| {
            if !batch.has_room(&event, BATCH_EVENTS, LINE_BYTES) {
                encode(mem::take(&mut batch), processors)?;
            }
            batch.add(event);
            Ok(1)
        })?;
        encode(batch, 0).map(|()| count).map_err(Error::Output)
    }
}
