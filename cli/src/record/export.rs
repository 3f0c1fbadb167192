//! `tapline export`.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tapline_core::aep::{Capture, Severity};
use tapline_record::{Error, Format};

use super::Period;
use crate::client::output::{escaped_json, note};

const EXAMPLES: &str = "\
The sessions follow one another, each in its own order. No text leaves the journal unless --capture
says so. To send events to a collector as they happen, give `tapline up` this in config.toml:

  [export.otlp]
  endpoint = \"https://collector.example.org:4318\"

Examples:
  tapline export --format ocsf --since 1d --output day.jsonl
  tapline export --format jsonl --capture redacted | gzip > journal.jsonl.gz";

/// Write the journal as OpenTelemetry logs, OCSF records or AEP events
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Each is JSON, one value a line
    #[arg(long)]
    format: Format,
    #[command(flatten)]
    period: Period,
    /// The most content to let out: none, metadata, redacted or full
    #[arg(long, value_name = "LEVEL", default_value = "metadata")]
    capture: Capture,
    /// Only this level and above, and every command
    #[arg(long, value_name = "LEVEL", default_value = "debug")]
    severity: Severity,
    /// Write this file, whole or not at all, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let Some(path) = &self.output else { return self.write(io::stdout().lock()).map(drop) };
        let count = self.save(path).with_context(|| format!("cannot write {}", path.display()))?;
        note(format_args!("wrote {count} records to {}", path.display()));
        Ok(())
    }

    /// A link is followed, and a pipe or a device is written to as it is.
    fn save(&self, path: &Path) -> Result<u64> {
        let path = match path.metadata() {
            Ok(found) if found.is_file() => path.canonicalize()?,
            Ok(_) => return self.write(std::fs::File::create(path)?),
            Err(error) if error.kind() == ErrorKind::NotFound => std::path::absolute(path)?,
            Err(error) => return Err(error.into()),
        };
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        let count = self.write(&mut file)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(count)
    }

    fn write(&self, out: impl Write) -> Result<u64> {
        let mut out = BufWriter::new(out);
        let count = self.period.read(|reader| {
            let line = |json: &str| writeln!(out, "{}", escaped_json(json));
            match reader.export(self.format, self.capture, self.severity, line) {
                Err(Error::Output(cause)) => Err(cause.into()),
                outcome => Ok(outcome?),
            }
        })?;
        out.flush()?;
        Ok(count)
    }
}
