//! The commands for a reviewer. They read the journal, and need no relay.

mod audit;
mod csv;
mod export;
mod signed;
mod usage;

use std::cell::Cell;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use tapline_client::HubCopy;
use tapline_journal::Home;
use tapline_record::Reader;

use crate::client::moment;
use crate::client::output::{escaped, from_hub, note};

/// Further damaged lines are only counted.
const DAMAGE_NAMED: u64 = 20;
const NAME_CHARACTERS: usize = 48;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Audit(audit::Arguments),
    Usage(usage::Arguments),
    Export(export::Arguments),
}

#[derive(clap::Args)]
struct Period {
    /// Only from then on: a span back from now such as 2h or 7d, a date, or a time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only before then. A date means its start
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Timestamp>,
}

#[derive(clap::Args)]
struct Scope {
    #[command(flatten)]
    period: Period,
    /// Only this project, by its folder's name
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
}

#[derive(clap::Args)]
struct Layout {
    /// How to print it. JSON is one object a line
    #[arg(long, default_value = "table", default_value_if("json", "true", "json"))]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let outcome = match self {
            Self::Audit(arguments) => arguments.run(),
            Self::Usage(arguments) => arguments.run(),
            Self::Export(arguments) => arguments.run(),
        };
        note_export_troubles();
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

impl Period {
    /// As [`read`](Self::read), with the hub's sessions if this machine has joined one.
    fn read_with_hub<T>(&self, work: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let hub = from_hub(HubCopy::take(&Home::from_env()?, self.since, |_| true));
        self.read(|reader| work(&reader.beside(hub.as_ref().map(|hub| &hub.home))))
    }

    fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since >= until) {
            return Err(tapline_host::Error::setting("--until", "it is not after --since").into());
        }
        read_journal(self.since, self.until, work)
    }
}

impl Scope {
    fn is_all(&self) -> bool {
        self.period.since.or(self.period.until).is_none() && self.project.is_none()
    }

    fn has_project(&self, project: Option<&str>) -> bool {
        let wanted = self.project.as_deref();
        wanted.is_none() || wanted.map(str::to_lowercase) == project.map(str::to_lowercase)
    }
}

/// Reads a period of the journal, and says on standard error what could not be read.
pub(crate) fn read_journal<T>(
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    work: impl FnOnce(&Reader<'_>) -> Result<T>,
) -> Result<T> {
    let (home, damaged) = (Home::from_env()?, Cell::new(0));
    if !home.has_journal() {
        note(format_args!("there is no journal in {}", home.path().display()));
    }
    let on_damage = |fault| {
        if damaged.replace(damaged.get() + 1) < DAMAGE_NAMED {
            note(fault);
        }
    };
    let mut reader = Reader::new(&home, &on_damage);
    (reader.since, reader.until) = (since, until);
    let outcome = work(&reader);
    if damaged.get() > DAMAGE_NAMED {
        note(format_args!("skipped {} damaged lines in all", damaged.get()));
    }
    outcome
}

/// Few read a service's log, so the commands that a person does read say it too.
pub(crate) fn note_export_troubles() {
    Home::from_env().iter().flat_map(tapline_record::export_troubles).for_each(note);
}

/// Other people's text as a cell of a table, with a visible end if it is cut.
pub(crate) fn cell(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => {
            let more = text[end..].chars().count();
            format!("{}… ({more} more characters)", escaped(&text[..end]))
        }
        None => escaped(text),
    }
}
