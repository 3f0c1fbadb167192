//! Showing other people's text on a terminal, where it must stay text.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
pub(crate) use tapline_client::text::{duration, escaped, escaped_json};

pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

/// One line on standard error.
pub(crate) fn note(message: impl Display) {
    writeln!(io::stderr(), "tapline: {}", escaped(&message.to_string())).ok();
}

/// `text` as one word that can be pasted into a shell.
pub(super) fn quoted(text: &str) -> String {
    shlex::try_quote(&escaped(text)).unwrap_or_default().into_owned()
}

/// Whether the reader of standard output has gone, which a write would show only with an event.
#[cfg(unix)]
pub(super) fn is_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
pub(super) fn is_closed() -> bool {
    false
}
