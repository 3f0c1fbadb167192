//! Runs the machine's errands and queries on other threads, since a file or a socket can be slow.

pub(crate) mod process;
mod terminals;
mod unattended;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tapline_core::{Errand, Id, Query, QueryKind};
use tapline_journal::Home;

use crate::answers::{Answer, Answers, Failed};
use crate::{Settings, spawn};
use unattended::Unattended;
pub(crate) use unattended::stored_schedule;

const PART_BYTES: u64 = 256 * 1024;
/// Past this many, as behind a disk that hangs, an errand fails at once.
const WAITING: usize = 1024;

/// Carries out an [`Errand::Tally`] of a session in a folder, as a run starts at this time or else ends.
pub type Tallier = fn(&Home, &str, &Path, Option<SystemTime>) -> io::Result<Option<Value>>;

/// A kind of query, and what finds its answer in the state folder or says why it cannot.
pub type Answerer = (QueryKind, fn(&Home, &Query) -> Result<Value, String>);

type Queue = SyncSender<(Id, Errand)>;

#[derive(Debug)]
pub(crate) struct Errands {
    settings: Arc<Settings>,
    quick: Queue,
    /// git can take seconds, for which no hook's errand may wait.
    tallies: Option<Queue>,
    answers: Answers,
}

impl Errands {
    pub(crate) fn start(settings: Arc<Settings>, answers: Answers) -> io::Result<Self> {
        let queue = || {
            let (queue, errands) = sync_channel(WAITING);
            let (mut unattended, answers) = (Unattended::new(settings.clone()), answers.clone());
            let work = move || {
                for (id, errand) in errands {
                    answers.report((id, run(errand, &mut unattended)));
                }
            };
            spawn("errands", work).map(|_| queue)
        };
        let (quick, tallies) = (queue()?, settings.tally.map(|_| queue()).transpose()?);
        Ok(Self { settings, quick, tallies, answers })
    }

    pub(crate) fn ask(&self, id: Id, errand: Errand) {
        let tallies = self.tallies.as_ref().filter(|_| matches!(errand, Errand::Tally { .. }));
        // A look that was not taken must not pass for one that found nothing.
        let is_write = matches!(errand, Errand::Tell { .. });
        let failed = if is_write { Failed::NotThere } else { Failed::Midway };
        if tallies.unwrap_or(&self.quick).try_send((id, errand)).is_err() {
            let cause = io::Error::other("too many errands are waiting");
            self.answers.report((id, Err(failed(cause))));
        }
    }

    /// The machine limits how many are under way.
    pub(crate) fn query(&self, id: Id, query: Query) {
        let answerer = self.settings.queries.iter().find(|(kind, _)| kind.name == query.name);
        let Some((&(_, answer), home)) = answerer.zip(self.settings.home.clone()) else { return };
        self.answers.find(id, move || {
            let found = answer(&home, &query).inspect_err(|cause| {
                tracing::warn!("cannot answer a {} query: {}", query.name, cause.escape_debug());
            });
            Ok(found.map_err(io::Error::other)?.to_string().into())
        });
    }
}

fn run(errand: Errand, unattended: &mut Unattended) -> Answer {
    match errand {
        Errand::Terminal { process, folder } => unattended.terminal(process, folder),
        Errand::StayAwake { seconds } => unattended.stay_awake(seconds),
        Errand::StoreSchedule { text } => unattended.store_schedule(&text),
        Errand::Read { path, offset } => read(&path, offset).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Failed::NotThere(error),
            _ => Failed::Midway(error),
        }),
        Errand::Probe { process } => {
            process::find(process).map(|()| Vec::new()).map_err(Failed::NotThere)
        }
        Errand::Age { process } => {
            process::find(process).map_err(Failed::NotThere)?;
            Ok(process::age(process).map(|seconds| seconds.to_string()).unwrap_or_default().into())
        }
        Errand::Children { process } => Ok(process::children(process)?.to_string().into()),
        Errand::Terminate { process, with_group } => {
            process::terminate(process, with_group).map(|()| Vec::new()).map_err(Failed::NotThere)
        }
        Errand::Tally { session, directory, run_started } => {
            tally(&unattended.settings, &session, Path::new(&*directory), run_started)
        }
        Errand::Tell { path, text } => {
            let mut socket = UnixStream::connect(path).map_err(Failed::NotThere)?;
            socket.set_write_timeout(Some(Duration::from_secs(2))).map_err(Failed::NotThere)?;
            socket.write_all(text.as_bytes())?;
            Ok(Vec::new())
        }
    }
}

fn tally(settings: &Settings, session: &str, folder: &Path, run_started: Option<u64>) -> Answer {
    let (Some(home), Some(tally)) = (&settings.home, settings.tally) else { return Ok(Vec::new()) };
    let started = run_started.map(|millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis));
    let totals = tally(home, session, folder, started).inspect_err(|error| {
        let cause = error.to_string();
        tracing::warn!("cannot tell what {session:?} has changed: {}", cause.escape_debug());
    })?;
    Ok(totals.map(|totals| totals.to_string()).unwrap_or_default().into())
}

fn read(path: &str, offset: u64) -> io::Result<Vec<u8>> {
    // Opening anything else could wait for ever.
    if !std::fs::metadata(path)?.is_file() {
        return Err(ErrorKind::Unsupported.into());
    }
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    file.take(PART_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_breaks_off_is_not_said_never_to_have_been_sent() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("inbox").to_str().unwrap().to_owned();
        let settings = Settings::new(tapline_core::Config::new(tapline_core::Profile::OPENCODE));
        let errand = Errand::Tell { path: path.clone(), text: "x".repeat(16 << 20) };
        let tell = || run(errand.clone(), &mut Unattended::new(settings.clone().into()));
        assert!(matches!(tell(), Err(Failed::NotThere(_))));
        let listener = std::os::unix::net::UnixListener::bind(&path).unwrap();
        std::thread::spawn(move || listener.accept().unwrap().0.read_exact(&mut [0]));
        assert!(matches!(tell(), Err(Failed::Midway(_))));
    }
}
