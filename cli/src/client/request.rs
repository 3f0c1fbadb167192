//! A request as a person meets it.

use std::io::{self, Write};

use jiff::Timestamp;
use tapline_client::{Inbox, Request, time};

use super::output::{self, CAUTION, FAINT, STRONG, escaped};

/// Who asks, since when, and the whole prompt, each line of which is marked as the agent's.
pub(super) fn show(request: &Request<'_>, inbox: &Inbox, out: &mut impl Write) -> io::Result<()> {
    let (agent, session) = (escaped(request.event.agent()), escaped(request.session()));
    write!(out, "{STRONG}{agent} {session}{STRONG:#}")?;
    if let Some(parent) = inbox.parent(request.event) {
        write!(out, ", a subagent of {}", escaped(parent))?;
    }
    if let Some(asked) = time(request.event) {
        let waited = Timestamp::now().duration_since(asked).try_into().unwrap_or_default();
        write!(out, ", waiting {}", output::duration(waited))?;
    }
    writeln!(out)?;
    for line in request.prompt().split('\n') {
        writeln!(out, "  {FAINT}|{FAINT:#} {}", escaped(line))?;
    }
    if let Some(omission) = request.omission() {
        writeln!(out, "  {CAUTION}warning:{CAUTION:#} {omission}")?;
    }
    if !request.is_answerable() {
        writeln!(out, "  This can be answered only in the agent itself.")?;
    }
    Ok(())
}
