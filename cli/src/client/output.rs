//! Showing other people's text on a terminal, where it must stay text.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tapline_client::text::cut;
pub(crate) use tapline_client::text::{escaped, escaped_json, keeping_tabs, prose};

pub(super) const SESSION_HELP: &str =
    "The session: the start of its id, its project, or words of its title";
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

pub(super) const CAPTURE_REMEDY: &str = "tapline keeps titles and the conversation only when \
    started with --capture redacted, or with capture = \"redacted\" in config.toml";

/// One line on standard error.
pub(crate) fn note(message: impl Display) {
    writeln!(io::stderr(), "tapline: {}", escaped(&message.to_string())).ok();
}

/// Says on standard error why a view is partial, if it is.
pub(super) fn doubts(doubts: &[String]) {
    doubts.iter().for_each(|doubt| note(format_args!("this view is partial: {doubt}")));
}

/// The start of `text` on one line, with a visible end if it is cut.
pub(super) fn shortened(text: &str, characters: usize) -> String {
    prose(&cut(text, characters))
}

/// `time` in the local zone, in a `strftime` format.
pub(crate) fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

/// The colour of a line of a diff.
pub(super) fn diff_style(line: &str) -> Style {
    match line.as_bytes().first() {
        Some(b'+') => AnsiColor::Green.on_default(),
        Some(b'-') => AnsiColor::Red.on_default(),
        Some(b'@' | b'*') => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    }
}

/// An escaped line of an agent's. The margin keeps it from passing for a line of tapline's.
pub(super) fn in_margin(style: Style, line: &str) -> String {
    format!("{FAINT}|{FAINT:#} {style}{line}{style:#}")
}

/// `text` as one word that can be pasted into a shell.
pub(super) fn quoted(text: &str) -> String {
    shlex::try_quote(&escaped(text)).unwrap_or_default().into_owned()
}

/// Whether the reader of standard output has gone, which a write would show only with an event.
pub(super) fn is_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

/// What a joined machine has from its hub. If it has nothing, the person is told.
pub(crate) fn from_hub<T: Default>(outcome: Result<T, tapline_client::Error>) -> T {
    let tell = |error: &_| note(format_args!("the other machines' sessions are missing: {error}"));
    outcome.inspect_err(tell).unwrap_or_default()
}
