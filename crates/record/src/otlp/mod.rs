//! Sends the journal to an OpenTelemetry collector as OTLP/HTTP logs.
//!
//! | The collector's answer | What follows |
//! |---|---|
//! | 2xx | The cursor moves on. Records that a partial success rejects are counted, and not sent again |
//! | None, 429, 502, 503 or 504 | The batch is sent again, after a growing pause or `Retry-After` |
//! | 413 | The batch is halved. A single event counts as bad data |
//! | 400 or 422 | The batch counts as bad data, and the next is sent |
//! | Any other, or a web page | The export keeps its place, and starts from there again after a longer pause |
//!
//! The last row departs from OTLP, whose clients drop such a batch: a wrong key would cost the whole journal.

mod batch;
mod collector;
mod cursor;
mod file;
mod follower;
mod messages;
mod settings;
mod status;
mod tls;

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use follower::Follower;
use settings::Settings;
use status::Status;
use tapline_host::{Error, Preferences};
use tapline_journal::Home;

/// A collector that hangs holds up a stop for this long. What it has not taken goes after the next start.
const LAST_WAIT: Duration = Duration::from_secs(3);

/// Follows the journal on a thread of its own. Dropping it sends what is left, for up to 3 seconds.
pub struct Exporter {
    stop: Sender<()>,
    stopped: Receiver<()>,
}

/// Why a pass over the logs ended early.
enum Halt {
    /// The batch may be sent again, after this pause at least.
    Outage(String, Duration),
    /// It is not to be sent again as things are, though nothing is wrong with the events.
    Refusal(String),
    Disk(tapline_journal::Error),
    SmallerBatches,
}

impl Exporter {
    /// `None` if no collector is named. Where only variables name one, they may be meant for another
    /// program, so a mistake in them stops the export alone, and is told as its trouble.
    pub fn start(home: Home, preferences: &Preferences) -> Result<Option<Self>, Error> {
        let settings = match Settings::read(preferences) {
            Ok(Some(settings)) => settings,
            Err(mistake) if preferences.file.export.otlp.endpoint.is_some() => return Err(mistake),
            unusable => {
                Status::leave_off(&home, unusable.err());
                return Ok(None);
            }
        };
        let ((stop, stopping), (running, stopped)) = (mpsc::channel(), mpsc::channel());
        std::thread::Builder::new().name("export".into()).spawn(move || {
            Follower::run(home, settings, &stopping);
            drop(running);
        })?;
        Ok(Some(Self { stop, stopped }))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.stop.send(()).ok();
        self.stopped.recv_timeout(LAST_WAIT).ok();
    }
}
