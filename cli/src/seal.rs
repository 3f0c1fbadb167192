//! `tapline verify` and `tapline backup`, which work on the journal's seal and need no relay.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tapline_journal::{Home, PublicKey, Verification};

use crate::client::output::{self, escaped, escaped_json};

/// The check could not be made.
const EXIT_TROUBLE: u8 = 2;
const LISTED_UNSEALED: usize = 10;
/// Far above a key as an editor saves it.
const KEY_FILE_BYTES: u64 = 1024;

const EXAMPLES: &str = "\
Exits with 0 if all that is sealed is intact, with 1 and LOG:LINE if it is not, and with 2 if it
cannot tell. Whoever can read the state folder's key can seal a forgery: only checkpoints that were
kept elsewhere show that.

Examples:
  tapline verify                                         Check this machine's journal
  tail -qn1 ~/.aep/seals/*.jsonl > held.jsonl            Take checkpoints, to keep elsewhere
  tapline verify --key seal.pub --checkpoints held.jsonl Check against what you kept
  tapline verify audit.txt --key KEY                     Check a signed audit, on any machine
  AEP_HOME=copy tapline verify --strict                  Check a copy, which must be all sealed";

/// Check that the journal has not been altered since it was sealed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A file from `tapline audit --signed`, to check in place of the journal
    #[arg(conflicts_with_all = ["checkpoints", "strict", "json"])]
    file: Option<PathBuf>,
    /// The public key, or a file with it [default: seal.pub in the state folder]
    #[arg(long, value_name = "KEY")]
    key: Option<PathBuf>,
    /// Checkpoints that were kept elsewhere, or events that carry them, as JSONL; repeatable
    #[arg(long, value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    /// Also fail if any line is unsealed, or was lost while the disk failed
    #[arg(long)]
    strict: bool,
    /// Print the outcome as one JSON object
    #[arg(long)]
    json: bool,
}

/// Copy the journal and its seal so that the copy verifies, even while tapline runs
#[derive(clap::Args)]
pub(crate) struct Backup {
    /// A new or empty folder. It gets no token and no private key
    folder: PathBuf,
}

impl Backup {
    pub(crate) fn run(self) -> ExitCode {
        back_up(&self.folder).unwrap_or_else(report_trouble)
    }
}

impl Arguments {
    pub(crate) fn run(self) -> ExitCode {
        self.verify().unwrap_or_else(report_trouble)
    }

    fn verify(self) -> Result<ExitCode> {
        if let Some(file) = &self.file {
            return verify_document(file, self.key);
        }
        let (home, key) = (Home::from_env()?, self.key.as_deref().map(read_key).transpose()?);
        let report = home.verify(key, &self.checkpoints)?;
        if report.findings.is_empty() && !home.has_journal() && report.checkpoints == 0 {
            bail!("{} has no journal; set AEP_HOME to a state folder", home.path().display());
        }
        let is_whole = report.unsealed.is_empty() && report.lost_lines == 0;
        let passes = report.findings.is_empty() && (is_whole || !self.strict);
        let mut out = anstream::stdout().lock();
        let printed = match self.json {
            true => {
                let mut json = serde_json::to_value(&report)?;
                json["ok"] = passes.into();
                writeln!(out, "{}", escaped_json(&json.to_string()))
            }
            false => print(&report, &mut out),
        };
        // A reader that has gone does not change the verdict.
        match printed {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        }
    }
}

fn verify_document(file: &Path, key: Option<PathBuf>) -> Result<ExitCode> {
    let own = || Some(Home::from_env().ok()?.path().join("seal.pub")).filter(|path| path.exists());
    let key = read_key(&key.or_else(own).context("name the signer's public key with --key")?)?;
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let is_intact = String::from_utf8(bytes).is_ok_and(|text| key.has_signed_document(&text));
    let verdict = match is_intact {
        true => "Intact: this file is as it was signed",
        false => "Not intact: this file was changed, or was not signed",
    };
    writeln!(io::stdout(), "{verdict} with the key {key}.").ok();
    Ok(if is_intact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn back_up(folder: &Path) -> Result<ExitCode> {
    let home = Home::from_env()?;
    if !home.has_journal() {
        bail!("{} has no journal; set AEP_HOME to a state folder", home.path().display());
    }
    let report = home.back_up(folder)?.verify(None, &[])?;
    let mut out = anstream::stdout().lock();
    writeln!(out, "Copied the journal to {}.", escaped(&folder.to_string_lossy())).ok();
    print(&report, &mut out).ok();
    Ok(if report.findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report_trouble(error: anyhow::Error) -> ExitCode {
    output::note(format_args!("{error:#}"));
    EXIT_TROUBLE.into()
}

fn read_key(given: &Path) -> Result<PublicKey> {
    if let Some(key) = given.to_str().and_then(|text| text.parse().ok()) {
        return Ok(key);
    }
    let read = || io::read_to_string(io::Read::take(std::fs::File::open(given)?, KEY_FILE_BYTES));
    let fault = || format!("--key {} is neither a public key nor a file with one", given.display());
    read().with_context(fault)?.parse().with_context(fault)
}

fn print(report: &Verification, out: &mut impl Write) -> io::Result<()> {
    for finding in &report.findings {
        writeln!(out, "{}", escaped(&finding.to_string()))?;
    }
    for (log, lines) in report.unsealed.iter().take(LISTED_UNSEALED) {
        writeln!(out, "{}: {} unsealed", escaped(&log.to_string_lossy()), count(*lines, "line"))?;
    }
    let (logs, lines) = (count(report.logs, "log"), count(report.lines, "sealed line"));
    let checkpoints = count(report.checkpoints, "checkpoint");
    match report.findings.len() as u64 {
        0 if report.lines == 0 => writeln!(out, "Nothing is sealed yet, in {logs}.")?,
        0 => writeln!(out, "Intact: {lines} in {logs}, under {checkpoints}.")?,
        files => writeln!(out, "Not intact: the check fails in {}.", count(files, "file"))?,
    }
    let unsealed = report.unsealed.iter().map(|(_, lines)| lines).sum();
    let late = "sealed late: written by an earlier release, or before a crash or a disk failure";
    for (number, noun, remark) in [
        (unsealed, "line", "unsealed, for which nothing vouches"),
        (report.late_lines, "line", late),
        (report.removed_logs, "log", "deleted by retention"),
        (report.torn_lines, "torn line", "cut after a crash"),
        (report.lost_lines, "line", "lost while the disk failed"),
        (report.held, "checkpoint", "from elsewhere confirmed"),
    ] {
        if number > 0 {
            writeln!(out, "  {} {remark}", count(number, noun))?;
        }
    }
    if !report.open.is_empty() {
        let seals = escaped(&report.open.join(", "));
        writeln!(out, "  still being written, or not stopped cleanly: {seals}")?;
    }
    report.key.iter().try_for_each(|key| writeln!(out, "  public key {key}"))
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
