//! A request as a person meets it.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use tapline_client::text::{duration, prose, since};
use tapline_client::{Answer, Choice, Outcome, Request, Role, time};

use super::output::{CAUTION, FAINT, STRONG, escaped};

/// Who asks, since when, and what. Each line of the agent's own is marked as such.
pub(super) fn show(request: &Request, fold: usize, out: &mut impl Write) -> io::Result<()> {
    let mut origin = format!("{} {}", request.event.agent(), request.session());
    if let Some(parent) = &request.names.parent {
        origin += &format!(", a subagent of {parent}");
    }
    if let Some(asked) = time(&request.event) {
        origin += &format!(", waiting {}", duration(since(asked)));
    }
    if let Some(host) = &request.names.host {
        origin += &format!(" on {host}");
    }
    match request.names.heading().as_deref().map(prose) {
        Some(name) => {
            writeln!(out, "{STRONG}{name}{STRONG:#}\n  {FAINT}{}{FAINT:#}", escaped(&origin))?
        }
        None => writeln!(out, "{STRONG}{}{STRONG:#}", escaped(&origin))?,
    }
    for (role, line) in request.lines(fold) {
        let style = match role {
            Role::Warning => CAUTION,
            Role::Added => AnsiColor::Green.on_default(),
            Role::Removed => AnsiColor::Red.on_default(),
            Role::Hunk => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        let margin =
            if role >= Role::Quoted { format!("{FAINT}|{FAINT:#} ") } else { String::new() };
        writeln!(out, "  {margin}{style}{line}{style:#}")?;
    }
    Ok(())
}

/// A choice's label, and what it means.
pub(super) fn label(choice: &Choice) -> String {
    let name = if choice.label.is_empty() { &choice.id } else { &choice.label };
    prose(&choice.description.as_ref().map_or(name.clone(), |words| format!("{name}: {words}")))
}

/// What the agent was told: words alone can turn out to be a rejection.
pub(super) fn answered(outcome: &Outcome, sent: &Answer, request: &str) -> String {
    let proof = if let Outcome::Done(proof) = outcome { proof.data() } else { Default::default() };
    let option = proof["answer"]["option"].as_str().or(sent.option.as_deref());
    format!("{} to request {request}", option.unwrap_or("your answer"))
}
