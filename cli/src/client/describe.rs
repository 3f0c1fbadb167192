//! One event as a line for a person.

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use tapline_client::text::prose;
use tapline_client::{describe, time};
use tapline_core::aep::{Event, Severity};

use super::output::{CAUTION, FAINT, STRONG, escaped, in_margin, keeping_tabs, local};

/// Longer details are cut, and say so. `--json` has them whole.
const MAX_DETAIL_CHARACTERS: usize = 400;

/// The event's time in the local zone, in a `strftime` format.
pub(super) fn local_time(event: &Event, format: &str) -> String {
    time(event).map_or_else(|| escaped(event.time()), |time| local(time, format))
}

/// Its type, in colour, and what matters of its payload.
pub(super) fn summary(event: &Event) -> String {
    let (style, kind) = (style(event), event.kind());
    let details = describe(event);
    if details.is_empty() {
        return format!("{style}{kind}{style:#}");
    }
    let prosaic = ["message.", "progress.", "session.", "x.tapline.session.", "x.tapline.control."];
    let escape =
        if prosaic.iter().any(|family| kind.starts_with(family)) { prose } else { escaped };
    let mut shown = escape(&details.chars().take(MAX_DETAIL_CHARACTERS).collect::<String>());
    if let hidden @ 1.. = details.chars().skip(MAX_DETAIL_CHARACTERS).count() {
        shown += &format!(" {CAUTION}[{hidden} more characters]{CAUTION:#}");
    }
    format!("{style}{kind:19}{style:#}  {shown}")
}

/// As [`summary`], but a prompt or a reply is whole, on lines of its own.
pub(super) fn in_full(event: &Event) -> String {
    let data = event.data();
    if !(event.kind().starts_with("message.") && data["text"].is_string()) {
        return summary(event);
    }
    let lines = message(&data).map(|line| format!("\n    {line}"));
    format!("{STRONG}{}{STRONG:#}{}", event.kind(), String::from_iter(lines))
}

/// The lines of a prompt or a reply.
pub(super) fn message(data: &Value) -> impl Iterator<Item = String> {
    let lines = data["text"].as_str().unwrap_or_default().lines();
    let warning = format!("{CAUTION}warning: part of it was cut{CAUTION:#}");
    let lines = lines.map(|line| in_margin(Style::new(), &keeping_tabs(line, prose)));
    lines.chain((data["truncated"] == true).then_some(warning))
}

/// Older emitters report a cancel as an error of the agent's too.
pub(super) fn is_misleading(event: &Event) -> bool {
    event.kind().ends_with(".session.error") && event.data()["type"] == "MessageAbortedError"
}

fn style(event: &Event) -> Style {
    let data = event.data();
    let is_doubtful = data["inferred"] == true || event.subject() == Some("will-try");
    match (event.kind(), event.severity()) {
        ("attention.requested" | "x.tapline.feed.lost" | "x.tapline.feed.restored", _) => CAUTION,
        ("x.tapline.command.ended", _) => CAUTION,
        _ if is_doubtful => CAUTION,
        ("tool.failed", _) if data["error"]["type"] == "interrupted" => Style::new(),
        ("tool.completed", _) if data["status"].is_string() => AnsiColor::Yellow.on_default(),
        ("control.rejected" | "run.failed", _) | (_, Severity::Error | Severity::Critical) => {
            AnsiColor::Red.on_default()
        }
        (_, Severity::Warning) => AnsiColor::Yellow.on_default(),
        ("run.finished", _) => AnsiColor::Green.on_default(),
        _ if event.is_command() => AnsiColor::Magenta.on_default(),
        (_, Severity::Notice) => AnsiColor::Cyan.on_default(),
        (_, Severity::Debug) => FAINT,
        _ => Style::new(),
    }
}
