//! The journal in other tools' formats, as AEP-0005 defines them.

mod ocsf;

use std::io;

use serde_json::{Map, Value};
use tapline_core::aep::{Capture, Event, Severity};
use tapline_core::downlevel::within_ceiling;

use crate::values::time;
use crate::{Error, Reader};

/// What each line of an export is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Format {
    /// A batch of OTLP/JSON log records on each line.
    #[cfg(feature = "otlp")]
    Otlp,
    /// Sessions, tool calls and requests, in OCSF 1.8.0.
    Ocsf,
    /// AEP events.
    Jsonl,
}

impl Reader<'_> {
    /// Gives `write` each line, log by log, and returns how many records they hold. It has the
    /// commands and the events of `lowest` and above, and no content past `ceiling`.
    pub fn export(
        &self,
        format: Format,
        ceiling: Capture,
        lowest: Severity,
        mut write: impl FnMut(&str) -> io::Result<()>,
    ) -> Result<u64, Error> {
        let line_of = match format {
            Format::Jsonl => within_ceiling,
            Format::Ocsf => ocsf::line,
            #[cfg(feature = "otlp")]
            Format::Otlp => return self.export_otlp(ceiling, lowest, write),
        };
        self.count_records(lowest, |event| match line_of(&event, ceiling) {
            Some(line) => write(&line).map(|()| 1),
            None => Ok(0),
        })
    }

    /// Gives `export` each event of the period, and sums the records that it makes of them.
    pub(crate) fn count_records(
        &self,
        lowest: Severity,
        mut export: impl FnMut(Event) -> io::Result<u64>,
    ) -> Result<u64, Error> {
        let (mut count, is_needless) = (0, |_: &str| false);
        self.read(&self.sessions()?, lowest, is_needless, |_, events| {
            for event in events.filter(|event| self.covers(time(event))) {
                count += export(event).map_err(Error::Output)?;
            }
            Ok(())
        })?;
        Ok(count)
    }
}

/// What OTLP and OCSF may carry of a payload: all of it or nothing, as AEP's fixtures pin it.
pub(crate) fn surviving_data(event: &Event, ceiling: Capture) -> Map<String, Value> {
    let survives = event.capture() <= ceiling && event.capture() > Capture::None;
    match survives.then(|| event.data()) {
        Some(Value::Object(members)) => members,
        _ => Map::new(),
    }
}
