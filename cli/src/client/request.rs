//! A request as a person meets it.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use tapline_client::text::{duration, prose, since};
use tapline_client::{Answer, Choice, LineKind, Outcome, Request, time};

use super::output::{CAUTION, FAINT, STRONG, escaped, in_margin, shortened};

const SUBJECT_CHARACTERS: usize = 80;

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
            LineKind::Warning => CAUTION,
            LineKind::Added => AnsiColor::Green.on_default(),
            LineKind::Removed => AnsiColor::Red.on_default(),
            LineKind::Hunk => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        match role >= LineKind::Quoted {
            true => writeln!(out, "  {}", in_margin(style, &line))?,
            false => writeln!(out, "  {style}{line}{style:#}")?,
        }
    }
    Ok(())
}

/// A view that is partial must not pass for an empty inbox.
pub(super) fn none_waiting(doubts: &[String]) -> &'static str {
    if doubts.is_empty() { "Nothing is waiting." } else { "No request is in sight." }
}

/// A choice's label, and what it means.
pub(super) fn label(choice: &Choice) -> String {
    let name = if choice.label.is_empty() { &choice.id } else { &choice.label };
    prose(&choice.description.as_ref().map_or(name.clone(), |words| format!("{name}: {words}")))
}

/// What the agent was told, and about what: words alone can turn out to be a rejection.
pub(super) fn answered(outcome: &Outcome, sent: &Answer, request: Option<&Request>) -> String {
    let proof = if let Outcome::Done(proof) = outcome { proof.data() } else { Default::default() };
    let verb = match proof["answer"]["option"].as_str().or(sent.option.as_deref()) {
        Some("once" | "allow") => "Allowed once".to_owned(),
        Some("always") => "Always allowed".to_owned(),
        Some("reject" | "deny") => "Rejected".to_owned(),
        Some(option) => format!("Answered {option}"),
        None => "Answered".to_owned(),
    };
    let Some(request) = request else { return verb };
    let what = request.detail["command"].as_str().unwrap_or(request.prompt());
    let what = shortened(what.lines().next().unwrap_or_default(), SUBJECT_CHARACTERS);
    let place = request.names.project.as_ref().map(|project| format!(" in {project}"));
    format!("{verb}: `{what}`{}", place.unwrap_or_default())
}
