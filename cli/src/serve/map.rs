//! `tapline map`: a recorded event stream in, AEP out.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use tapline_core::{Config, Effect, Mode, Profile, Record, Replay};
use tapline_host::{Settings, profile_parser};

const EXAMPLES: &str = "\
The agent's version is told from the frames. Times come from the recording, so the same file gives
the same output. AEP_CAPTURE and the other capture variables apply.

Examples:
  tapline map --primary session.sse
  curl -sN http://127.0.0.1:4096/global/event | tapline map --primary
  tapline map --primary --profile kilocode kilo.sse";

/// Turn a recorded event stream into AEP events, one a line
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Emit core events, as a primary bridge would. Without it, only the companion's x.* events
    #[arg(long)]
    primary: bool,
    /// The agent that was recorded
    #[arg(long, default_value = "opencode", value_parser = profile_parser())]
    profile: &'static Profile,
    /// The body of the agent's event stream [default: standard input]
    file: Option<PathBuf>,
}

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut config = Config::new(*self.profile);
        config.bridge = Some(if self.primary { Mode::Primary } else { Mode::Companion });
        let replay = Replay::new(Settings::capture_from_env(config)?);
        let mut out = BufWriter::new(io::stdout().lock());
        let mapped = map(replay, self.file.as_deref().filter(|path| *path != "-"), |records| {
            records.iter().try_for_each(|record| writeln!(out, "{}", record.json()))?;
            out.flush()
        });
        match mapped {
            Err(error)
                if error.downcast_ref().map(io::Error::kind) != Some(ErrorKind::BrokenPipe) =>
            {
                Err(error)
            }
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

/// Maps `file`, or else standard input, and hands over the events of each part as it is read.
pub(crate) fn map(
    mut replay: Replay,
    file: Option<&Path>,
    mut take: impl FnMut(Vec<Record>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let name = file.map_or("standard input".to_owned(), |path| format!("{path:?}"));
    let unreadable = || format!("cannot read {name}");
    let mut input: Box<dyn BufRead> = match file {
        Some(path) => Box::new(BufReader::with_capacity(
            64 * 1024,
            File::open(path).with_context(unreadable)?,
        )),
        None => Box::new(io::stdin().lock()),
    };
    loop {
        let part = input.fill_buf().with_context(unreadable)?;
        let length = part.len();
        if length == 0 {
            replay.finish();
        } else {
            replay.feed(part);
        }
        let mut records = Vec::new();
        while let Some(effect) = replay.poll_effect() {
            match effect {
                Effect::Emit(record) => records.push(record),
                Effect::Notice(notice) => tracing::warn!("{name}: {}", notice.message),
                _ => {}
            }
        }
        take(records)?;
        if length == 0 {
            break;
        }
        input.consume(length);
    }
    ensure!(
        replay.frames_read() > 0,
        "{name} holds no events; expected the body of an agent's event stream, in UTF-8, with lines such as `data: {{\"type\":...}}`"
    );
    Ok(())
}
